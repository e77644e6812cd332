"""Listening through recordings, to choose the sample rate and the frame rate that suit them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import fft

from sedlib.audio import stream_audio
from sedlib.features import PROMINENT_DB, Mel, background, lowest_evidence

SAMPLE_RATES = (8000, 16000, 24000, 32000, 48000, 96000, 192000)
FRAME_RATES = (20, 50, 100)
_USUAL = 32000  # a higher rate needs sounds that lie wholly above 16 kHz
# The lower edge of each band that is surveyed, in Hz, and the upper edge of the last.
_EDGES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 10, 12, 15, 19, 23, 32, 45, 64, 96]) * 1000
_RATE, _LAGS = 100, 50  # the survey's frames a second, and the longest lag that it correlates
_FEW = 10  # frames; a click or two should decide nothing


@dataclass
class Survey:
    """What a recording of so many `seconds` holds.

    For each band, `lowest` counts the frames with a sound that no lower band shows. `covariance` is that of
    the prominent sound with itself, at lags of 10 ms.
    """

    seconds: float = 0.0
    sample_rate: int = 0
    lowest: np.ndarray = field(default_factory=lambda: np.zeros(len(_EDGES) - 1))
    covariance: np.ndarray = field(default_factory=lambda: np.zeros(_LAGS))


def survey(path: Path, longest: float) -> Survey:
    """Decode a whole file, and so check it; but stop once it is longer than `longest` seconds."""
    found = Survey()
    for block, found.sample_rate in _blocks(path):
        found.seconds += len(block) / found.sample_rate
        size = max(2, round(found.sample_rate / _RATE))
        if found.seconds > longest:
            break
        if len(block) < 4 * size:
            continue
        frames = block[: len(block) // size * size].reshape(-1, size) * np.hanning(size).astype(np.float32)
        starts = (_EDGES[:-1][_EDGES[:-1] < found.sample_rate / 2] / _RATE).astype(int)
        power = np.add.reduceat(abs(fft.rfft(frames)) ** 2, starts, axis=1) / np.diff(_EDGES)[: len(starts)]
        levels = 10 * np.log10(power + 1e-7 * power.max() + 1e-15)  # a loud sound's leakage is no sound
        found.lowest += np.bincount(lowest_evidence(levels), minlength=len(found.lowest))
        sound = np.maximum(levels - background(levels) - PROMINENT_DB / 2, 0)
        sound -= sound.mean(axis=0)
        found.covariance += [np.vdot(sound[lag:], sound[: max(0, len(sound) - lag)]) for lag in range(_LAGS)]
    return found


def choose_sample_rate(surveys: Sequence[Survey]) -> int:
    """The lowest rate that keeps the files' band up to 16 kHz, and any sound that lies wholly above."""
    own = max(s.sample_rate for s in surveys)
    least = min(own, max(_USUAL, 2 * needed_hz(surveys)))
    return next((rate for rate in SAMPLE_RATES if rate >= least), SAMPLE_RATES[-1])


def needed_hz(surveys: Sequence[Survey]) -> float:
    """The frequency up to which the audio must be kept for every sound to show."""
    return _EDGES[1:][np.sum([s.lowest for s in surveys], axis=0) >= _FEW].max(initial=0)


def steady_seconds(surveys: Sequence[Survey]) -> float:
    """How long prominent sound lasts: twice the lag at which its covariance has halved, as for a pulse.

    It is halved from the first lag, since a click or a crackle is seldom an event of its own.
    """
    covariance = np.sum([s.covariance for s in surveys], axis=0)
    fallen = np.flatnonzero(covariance < covariance[1] / 2)
    return 2 * (fallen[0] if len(fallen) else _LAGS) / _RATE


def choose_frame_rate(seconds: float) -> int:
    """The lowest rate that gives a sound of this length five frames, or else the highest."""
    return next((rate for rate in FRAME_RATES if rate * seconds >= 5), FRAME_RATES[-1])


def mel_at(sample_rate: int, frame_rate: float, stride: int) -> Mel:
    """Features for a network of this `stride` to give about so many frames a second."""
    hop = round(sample_rate / frame_rate / stride)
    window = max(2 * hop, round(0.016 * sample_rate))
    return Mel(sample_rate, window, hop, n_fft=max(256, 1 << (window - 1).bit_length()))


def _blocks(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    """About 10 s at a time, over which a background can be taken as steady."""
    pieces: list[np.ndarray] = []
    for piece, rate in stream_audio(path):
        pieces.append(piece)
        if sum(map(len, pieces)) >= 10 * rate:
            yield np.concatenate(pieces), rate
            pieces = []
    if pieces:
        yield np.concatenate(pieces), rate
