"""VGGish (Hershey et al. 2017), as the thesis uses it: a window of 960 ms every 0.1 s (section 5.1.1)."""

import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from pooch.utils import unique_file_name
from torch import Tensor, nn

from sedlib.embeddings.extractor import Extractor
from sedlib.storage import data_folder

# Google's weights, as torchvggish publishes them. The name ends in the start of the file's SHA-256.
ADDRESS = "https://github.com/harritaylor/torchvggish/releases/download/v0.1/vggish-10086976.pth"
RATE, WINDOW, HOP, N_FFT, BANDS = 16000, 400, 160, 512, 64
PATCH = 96  # frames of the spectrogram in a window


class VGGish(Extractor):
    """Six convolutions and three linear layers (Fig. 5.1), under the names that the public checkpoint uses.

    The embedding is the last layer's output after its ReLU. The PCA and the rounding to 8 bits that
    AudioSet's own embeddings went through are left out.
    """

    name, sample_rate, hop, size, core, margin = "vggish", RATE, 1600, 128, 100, 5

    def __init__(self) -> None:
        super().__init__()
        self.features, self.embeddings, maps = nn.Sequential(), nn.Sequential(), 1
        for block in ([64], [128], [256, 256], [512, 512]):
            for inputs, outputs in pairwise([maps, *block]):
                self.features.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()])
            self.features.append(nn.MaxPool2d(2))
            maps = block[-1]
        for inputs, outputs in pairwise([6 * 4 * maps, 4096, 4096, self.size]):
            self.embeddings.extend([nn.Linear(inputs, outputs), nn.ReLU()])

    @classmethod
    def load(cls, source: str) -> "VGGish":
        """From the path or the address of a checkpoint, which is read as weights only: nothing in it runs."""
        path = _download(source) if source.startswith(("https://", "http://")) else Path(source).expanduser()
        network = cls()
        try:
            network.load_state_dict(torch.load(path, "cpu", weights_only=True))
        except (pickle.UnpicklingError, RuntimeError, TypeError, EOFError, KeyError, IndexError):
            raise ValueError(f"{path}: this is not a checkpoint of torchvggish, or it is damaged") from None
        return network.eval()

    def forward(self, waveform: Tensor) -> Tensor:
        """``(samples,) -> (frames, 128)``, with silence outside the waveform."""
        overhang = (WINDOW + (PATCH - 1) * HOP - self.hop) // 2
        patches = spectrogram(F.pad(waveform, (overhang, overhang))).unfold(0, PATCH, self.hop // HOP).mT
        maps = torch.cat([self.features(some[:, None]) for some in patches.split(20)])
        return self.embeddings(maps.permute(0, 2, 3, 1).flatten(1))


def spectrogram(waveform: Tensor) -> Tensor:
    """VGGish's own front end, ``log(filters @ |STFT| + 0.01)``; ``(samples,) -> (frames, 64)``.

    Unlike `sedlib.log_mel`, it takes magnitudes and not power, and pads nothing. Its filters are triangles of
    height 1 on the scale ``log(1 + hz / 700)``, from 125 to 7,500 Hz.
    """
    frames = waveform.unfold(0, WINDOW, HOP) * torch.hann_window(WINDOW).to(waveform)
    bins = np.log1p(np.fft.rfftfreq(N_FFT, 1 / RATE) / 700)
    corners, step = np.linspace(np.log1p(125 / 700), np.log1p(7500 / 700), BANDS + 2, retstep=True)
    filters = np.maximum(0, 1 - abs(bins[:, None] - corners[1:-1]) / step)
    return (torch.fft.rfft(frames, N_FFT).abs() @ torch.from_numpy(filters).to(waveform) + 0.01).log()


def _download(address: str) -> Path:
    """Kept in the data folder. A name such as ``vggish-10086976.pth`` says how the SHA-256 must begin."""
    from sedlib.system.downloading import download, open_session  # nothing else here needs requests

    path = data_folder() / "vggish" / unique_file_name(address)
    promised = torch.hub.HASH_REGEX.search(address.rsplit("/", 1)[-1])
    with open_session() as session:
        download(session, address, path, promised[1] if promised else "")
    return path
