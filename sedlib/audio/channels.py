"""Mixing channels into one, without letting them cancel each other.

The mix is their mean. But a channel that is wired with the opposite sign to a louder one would cancel it,
and is left out from where that shows.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from sedlib.audio.blocks import BLOCK, Block, Note

SPAN = 10.0  # seconds that are judged together
MOST_VALUES = 1 << 22  # in a span, which is shorter if the channels are many or the rate is high
WINDOW = 0.02  # seconds
SUSPECT, OPPOSED = -0.6, -0.85  # correlations; birdsong at spaced microphones reaches about -0.75
PROMINENT = 25  # times a frequency's background power, which steady noise does not reach by chance
FEW = 8  # such places in a spectrogram, at least, make a sound
# Where a window is sampled, as shares of its length. Uneven steps keep any pitch from looking constant.
_POINTS = np.sort(np.arange(96) ** 2 * (np.sqrt(5) - 1) / 2 % 1)


def to_mono(blocks: Iterable[Block], note: Note) -> Iterator[Block]:
    """The same blocks, each with one channel."""
    for channels, run in groupby(blocks, lambda block: len(block.samples)):
        if channels == 1:
            yield from run
        else:
            yield from _mixed(run, channels, note)


def mix_waveform(samples: np.ndarray, rate: int, note: Note) -> np.ndarray:
    """`to_mono` for a whole waveform at `rate` Hz: ``(channels, samples) -> (samples,)``, in float32."""
    parts = np.split(samples, range(BLOCK, samples.shape[1], BLOCK), axis=1)
    blocks = to_mono((Block(part.astype(np.float32), rate) for part in parts), note)
    return np.concatenate([block.samples[0] for block in blocks])


def _mixed(blocks: Iterable[Block], channels: int, note: Note) -> Iterator[Block]:
    kept = list(range(channels))
    held: list[Block] = []
    for span in _spans(blocks):
        agreeing = _agreeing(span, kept)
        yield from _faded(held, kept, agreeing)
        held, kept = span, agreeing
    yield from _faded(held, kept, kept)
    if len(kept) < channels:
        others = [str(channel + 1) for channel in range(channels) if channel not in kept]
        which = f"channel {others[0]} is" if len(others) == 1 else f"channels {', '.join(others)} are"
        note(f"its channels have opposite signs and would cancel, so {which} left out")


def _spans(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    span, seconds, values = [], 0.0, 0
    for block in blocks:
        span.append(block)
        seconds += block.seconds
        values += block.samples.size
        if seconds >= SPAN or values >= MOST_VALUES:
            yield span
            span, seconds, values = [], 0.0, 0
    if span:
        yield span


def _faded(span: Sequence[Block], before: list[int], after: list[int]) -> Iterator[Block]:
    """The mean of some channels, which passes over to that of others so slowly that nothing clicks."""
    total, done = sum(block.samples.shape[1] for block in span), 0
    for block in span:
        mono = _mean(block.samples, before)
        if after != before:
            share = (done + np.arange(len(mono), dtype=np.float32)) / total
            mono += share * (_mean(block.samples, after) - mono)
        done += len(mono)
        yield block._replace(samples=mono[None])


def _mean(samples: np.ndarray, channels: list[int]) -> np.ndarray:
    if len(channels) == 1:
        return samples[channels[0]].copy()
    total = samples[channels[0]] + samples[channels[1]]
    for channel in channels[2:]:
        total += samples[channel]
    total /= len(channels)
    return total


def _agreeing(span: Sequence[Block], kept: list[int]) -> list[int]:
    """Those of the `kept` channels that have no louder one opposed to them."""
    if len(kept) == 1 or not _suspect(span):
        return kept
    samples = np.concatenate([block.samples for block in span], axis=1)
    opposed, power = _opposed(samples, span[0].rate), samples.var(axis=1, dtype=np.float64)
    agreeing: list[int] = []
    for channel in sorted(kept, key=lambda channel: -power[channel]):
        if not opposed[channel, agreeing].any():
            agreeing.append(channel)
    return sorted(agreeing)


def _suspect(span: Sequence[Block]) -> bool:
    """Whether any channels may be opposed, by a look at a few samples that costs far less than `_opposed`."""
    covariances = np.concatenate([_covariances(block) for block in span])
    if not len(covariances):
        return False
    candidates = [covariances.mean(axis=0)]
    power = np.einsum("wcc->w", covariances)
    loud = power > 1.5 * np.sort(power)[len(power) // 4]
    if loud.sum() > 1 or power.max() > 2 * np.median(power):  # one may be a little louder by chance
        candidates.append(covariances[loud].mean(axis=0) - covariances[~loud].mean(axis=0))
    return any(_correlations(covariance).min() < SUSPECT for covariance in candidates)


def _covariances(block: Block) -> np.ndarray:
    """Between the channels, in each whole window; ``(windows, channels, channels)``."""
    windows = _windows(block.samples, block.rate)
    points = windows.take((windows.shape[2] * _POINTS).astype(int), axis=2)
    points -= np.einsum("cwp->cw", points)[:, :, None] / len(_POINTS)  # an offset is no sound
    return np.einsum("awp,bwp->wab", points, points)


def _opposed(samples: np.ndarray, rate: int) -> np.ndarray:
    """Which pairs are opposed, in all their sound or in what stands out of the background.

    Noise that differs between the channels, or hum that does not, would hide a brief call in the whole.
    Takes ``(channels, samples)`` and returns ``(channels, channels)``.
    """
    windows = _windows(samples, rate)
    taper = np.hanning(windows.shape[2]).astype(np.float32)
    spectra = np.fft.rfft(windows * taper)[:, :, 2:]  # the lowest bins hold any offset
    power = (abs(spectra) ** 2).sum(axis=0)
    prominent = power > PROMINENT * np.quantile(power, 0.25, axis=0)
    everything, sounds = spectra.reshape(len(samples), -1), spectra[:, prominent]
    opposed = _correlations((everything @ everything.conj().T).real) < OPPOSED
    if prominent.sum() >= FEW:
        opposed |= _correlations((sounds @ sounds.conj().T).real) < OPPOSED
    return opposed


def _windows(samples: np.ndarray, rate: int) -> np.ndarray:
    """The whole windows in ``(channels, samples)``, as ``(channels, windows, samples)``."""
    size = max(len(_POINTS), round(WINDOW * rate))
    count = samples.shape[1] // size
    return samples[:, : count * size].reshape(len(samples), count, size)


def _correlations(covariance: np.ndarray) -> np.ndarray:
    """``(channels, channels)``; 0 for a channel that is too faint to cancel another."""
    power = np.diag(covariance)
    scale = np.sqrt(np.where(power > max(power.max(), 0) / 100, power, np.inf))
    return covariance / np.outer(scale, scale)
