"""Log-mel features."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import soxr
import torch
import torch.nn.functional as F
from torch import Tensor

FLOOR_DB = -100.0
DITHER_DB = -65.0  # no band of a 16-bit file's dither is as loud
PROMINENT_DB = 15.0  # above the background; steady noise does not reach it by chance
NEARBY, RANGE_DB = 8, 80.0  # for `relative_levels`: frames to each side, and how far down it looks
_BLOCK = 100  # frames a transform on a CPU: few enough that their spectra stay in its cache


@dataclass(frozen=True)
class Mel:
    """Settings of the log-mel front end. The defaults are the thesis's (section 3.2.3, footnote 9).

    `sample_rate` is in Hz; `window`, `hop` and `n_fft` are in samples. The bands span 0 Hz to half the
    sample rate.
    """

    sample_rate: int = 16000
    window: int = 1024
    hop: int = 400
    n_fft: int = 4096
    bands: int = 64

    def __post_init__(self) -> None:
        if min(self.sample_rate, self.window, self.hop, self.bands) < 1 or self.n_fft < self.window:
            raise ValueError(f"settings must be positive, with n_fft at least the window; got {self}")

    @property
    def frame_rate(self) -> float:
        """Frames a second."""
        return self.sample_rate / self.hop

    def lower_edges(self) -> np.ndarray:
        """The frequency at which each band begins, in Hz; ``(bands,)``."""
        import librosa  # slow to import

        return librosa.mel_frequencies(self.bands + 2, fmax=self.sample_rate / 2)[:-2]

    def gapless(self) -> "Mel":
        """These settings; or if samples would fall between the windows, with windows of two hops."""
        window = self.window if self.hop <= self.window else 2 * self.hop
        return replace(self, window=window, n_fft=max(self.n_fft, window))


THESIS_MEL = Mel()


def log_mel(waveform: Tensor | np.ndarray, sample_rate: int, *, mel: Mel = THESIS_MEL) -> Tensor:
    """Power in mel bands, in decibels: ``10 log10(max(filters @ |STFT|², 1e-10))``.

    Frame ``i`` is a Hann window centred on sample ``i * hop``, with silence outside the clip, and the
    filters are librosa's. Audio at another rate than ``mel.sample_rate`` is first resampled, on the CPU and
    without a gradient.

    Parameters
    ----------
    waveform : (..., samples), floating point, full scale at ±1
    sample_rate
        Of `waveform`, in Hz.

    Returns
    -------
    (..., ceil(samples / hop), bands), on the waveform's device; 400 × 64 for 10 s at the default settings.

    Examples
    --------
    >>> log_mel(torch.zeros(441000), 44100).shape
    torch.Size([400, 64])
    """
    x = waveform if isinstance(waveform, Tensor) else torch.from_numpy(np.array(waveform))
    if not x.is_floating_point():
        raise ValueError(f"waveform must be floating point, with full scale at ±1; got {x.dtype}")
    if x.ndim == 0 or x.numel() == 0:
        raise ValueError(f"waveform has no samples; its shape is {tuple(x.shape)}")
    if x.ndim > 1 and x.shape[-1] <= 8 < x.shape[-2]:
        raise ValueError(f"samples must be the last axis, and channels come before it; got {tuple(x.shape)}")
    clips = x.reshape(-1, x.shape[-1]).to(torch.promote_types(x.dtype, torch.float32))
    if not clips.sum().isfinite():
        raise ValueError("waveform holds NaN or infinity")
    if sample_rate != mel.sample_rate:
        resampled = soxr.resample(clips.detach().cpu().numpy().T, sample_rate, mel.sample_rate)
        clips = torch.from_numpy(resampled.T).to(x.device)

    count = max(1, math.ceil(clips.shape[1] / mel.hop))
    before = mel.n_fft // 2 - (mel.n_fft - mel.window) // 2  # half a window, rounded as librosa does
    frames = F.pad(clips, (before, mel.window)).unfold(1, mel.window, mel.hop)[:, :count]
    window = torch.hann_window(mel.window, dtype=clips.dtype, device=x.device)
    filters = torch.as_tensor(_filters(mel), dtype=clips.dtype, device=x.device)
    power = []
    for clip in frames:
        for block in clip.split(_BLOCK if x.device.type == "cpu" else 100 * _BLOCK):
            squares = torch.view_as_real(torch.fft.rfft(block * window, n=mel.n_fft)).square()
            power.append((squares[..., 0] + squares[..., 1]) @ filters)
    decibels = 10 * torch.cat(power).clamp_min(10 ** (FLOOR_DB / 10)).log10()
    return decibels.reshape(*x.shape[:-1], count, mel.bands)


def audible(features: Tensor) -> Tensor:
    """Which frames of log-mel features, ``(frames, bands)``, are not digital silence; ``(frames,)``."""
    return features.amax(dim=1) > FLOOR_DB + 1


def loudest_nearby(features: Tensor) -> Tensor:
    """The level of the loudest band within `NEARBY` frames of each; ``(frames, bands) -> (frames, 1)``."""
    return F.max_pool1d(features.amax(dim=1)[None], 2 * NEARBY + 1, stride=1, padding=NEARBY).T


def relative_levels(features: Tensor) -> Tensor:
    """Log-mel features, ``(frames, bands)``, in dB under the loudest nearby."""
    return (features - loudest_nearby(features)).clamp_min(-RANGE_DB)


def background(levels: np.ndarray) -> np.ndarray:
    """Each band's lower quartile, of levels in dB, ``(frames, bands)``."""
    return np.partition(levels, len(levels) // 4, axis=0)[len(levels) // 4]


def lowest_evidence(levels: np.ndarray) -> np.ndarray:
    """For each frame of levels in dB, the band that must be kept, with those under it, to show its sounds.

    A passing sound stands above the background, and shows in the lowest band that does so half as far as any.
    A steady sound is part of the background, and shows where that rises above the bands just under it.
    """
    steady = background(levels)
    above, near = levels - steady, max(2, len(steady) // 8)
    most = above.max(axis=1, keepdims=True)
    passing = (above >= most / 2).argmax(axis=1) * (most[:, 0] > PROMINENT_DB)
    rises = [
        b for b in range(1, len(steady)) if steady[b] - steady[max(0, b - near) : b].min() > PROMINENT_DB
    ]
    return np.maximum(passing, max(rises, default=0))


@lru_cache
def _filters(mel: Mel) -> np.ndarray:
    import librosa  # slow to import

    return librosa.filters.mel(sr=mel.sample_rate, n_fft=mel.n_fft, n_mels=mel.bands).T.copy()
