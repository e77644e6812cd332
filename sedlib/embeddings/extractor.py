"""The one interface of the networks that turn audio into embeddings."""

import hashlib
import math
from collections.abc import Iterable, Iterator

import numpy as np
import soxr
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedlib.audio.windowing import windows

VERSION = 1  # raise it with any change to what an extractor computes, or stores would serve the old values
SILENCE = 2.5 / 2**15  # no sample of a 16-bit file's dither is as large


class Extractor(nn.Module):
    """A frozen network that describes each stretch of `hop` samples, at `sample_rate` Hz, by `size` numbers.

    A subclass gives ``forward``: ``(samples,) -> (frames, size)``, where the samples fill whole frames, and
    frame ``i`` is centred on the middle of the samples from ``i * hop`` to ``(i + 1) * hop``.

    A recording is heard in windows. Each answers for `core` frames, and hears `margin` more to each side.
    """

    name: str
    sample_rate: int
    hop: int
    size: int
    core: int
    margin: int

    def embed(self, waveform: np.ndarray, sample_rate: int, frame_rate: float = 10) -> Tensor:
        """The embeddings of one clip, ``(samples,) -> (ceil(seconds * frame_rate), size)``, on the CPU.

        Frame ``i`` is the mean of the network's frames from ``i / frame_rate`` seconds to the next, and is
        all zeros if the audio is digital silence there.
        """
        waveform = np.asarray(waveform)
        if waveform.ndim != 1 or waveform.dtype.kind != "f" or not len(waveform):
            raise ValueError(
                f"waveform must be (samples,), floating point; got {waveform.dtype} {waveform.shape}"
            )
        if not np.isfinite(waveform).all():
            raise ValueError("waveform holds NaN or infinity")
        frames = count_frames(len(waveform) / sample_rate, frame_rate)
        if sample_rate != self.sample_rate:  # with a sample to spare, since the length is rounded
            waveform = np.pad(soxr.resample(waveform.astype("f"), sample_rate, self.sample_rate), (0, 1))
        return torch.from_numpy(np.concatenate(list(self.stream([waveform], frame_rate)))[:frames])

    def stream(self, pieces: Iterable[np.ndarray], frame_rate: float) -> Iterator[np.ndarray]:
        """`embed`, in bounded memory, for a waveform at `sample_rate` that comes in pieces."""
        lowest = self.sample_rate / (self.margin * self.hop)  # a longer frame would outrun its window
        if not frame_rate >= lowest:
            raise ValueError(f"{self.name} gives at least {lowest:.2g} frames a second; got {frame_rate:g}")
        offset = done = 0  # samples before this window's core, and frames given
        for window, start, end in windows(pieces, self.core * self.hop, self.margin * self.hop):
            samples = F.pad(torch.tensor(window, dtype=torch.float32), (0, -len(window) % self.hop))
            with torch.no_grad():
                own = self(samples.to(next(self.parameters()).device)).cpu()
            total = count_frames((offset + end - start) / self.sample_rate, frame_rate)
            edges = torch.arange(done, total + 1).double() * self.sample_rate / frame_rate - (offset - start)
            sounding = samples.abs().gt(SILENCE).float()[:, None]
            heard = average_between(sounding, edges) > 0
            yield (average_between(own, edges / self.hop) * heard).numpy()
            offset, done = offset + end - start, total

    def digest(self) -> str:
        """Changes with the weights, the settings and `VERSION`, and not with where they came from."""
        settings = VERSION, self.sample_rate, self.hop, self.core, self.margin, self.extra_repr()
        digest = hashlib.sha256(repr(settings).encode())
        for weights in self.state_dict().values():
            digest.update(weights.cpu().contiguous().numpy().tobytes())
        return digest.hexdigest()[:12]


def count_frames(seconds: float, frame_rate: float) -> int:
    """The frames that begin within so many seconds."""
    return math.ceil(round(seconds * frame_rate, 6))


def average_between(frames: Tensor, edges: Tensor) -> Tensor:
    """The mean of ``(frames, size)`` between each two `edges`, which count frames and may be fractions."""
    edges = edges.round(decimals=6).clamp(0, len(frames))[:, None]
    whole = edges.long().clamp_max(len(frames) - 1)
    rows, values = whole[:, 0], frames.double()
    areas = F.pad(values.cumsum(dim=0), (0, 0, 1, 0))[rows] + (edges - whole) * values[rows]
    return (areas.diff(dim=0) / edges.diff(dim=0).clamp_min(1e-6)).float()
