"""The built-in corpus: ten sounds, generated with random variation.

Each function takes a random generator and returns 4 s at 16 kHz. Pitches and tempos overlap between classes,
so no class can be told by its frequency band alone.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from sedlib.data.noise import RATE, band, shaped_noise
from sedlib.data.sources import Kind, Source

_SECONDS = 4
_T = np.arange(_SECONDS * RATE) / RATE
_TAKES = {"train": range(60), "validation": range(60, 75), "test": range(75, 90)}


def siren(rng: Generator) -> np.ndarray:
    """Tonal and continuous: a pitch that wails, or flips between two notes."""
    sweep = np.sin(2 * np.pi * (rng.uniform(0.3, 2.0) * _T + rng.uniform()))
    sweep = np.tanh(30 * sweep) / 2 if rng.uniform() < 0.3 else sweep
    return _tone(
        rng.uniform(550, 1200) * 2 ** (rng.uniform(0.25, 0.5) * sweep), rng.uniform(0.2, 0.6) ** np.arange(4)
    )


def horn(rng: Generator) -> np.ndarray:
    """Tonal: a few blasts of two bright notes a third apart."""
    pitch, partials = rng.uniform(280, 520), rng.uniform(0.3, 1, 10) * rng.uniform(0.7, 0.9) ** np.arange(10)
    chord = _tone(pitch, partials) + _tone(pitch * rng.uniform(1.17, 1.28), partials)
    return chord * _pulses(rng.uniform(0.7, 1.6), rng.uniform(0.4, 0.8))


def beep(rng: Generator) -> np.ndarray:
    """Tonal and intermittent: an alarm that repeats one note."""
    note = _tone(rng.uniform(700, 3000), [1, 0, rng.uniform(0, 0.3)])
    return note * _pulses(rng.uniform(0.2, 0.9), rng.uniform(0.3, 0.6))


def phone(rng: Generator) -> np.ndarray:
    """Tonal and intermittent: an electronic ring, a fast trill between two notes."""
    trill = np.sin(2 * np.pi * rng.uniform(8, 18) * _T) > 0
    notes = rng.uniform(600, 1800) * np.where(trill, rng.uniform(1.15, 1.35), 1)
    return _tone(notes, [1, rng.uniform(0, 0.3), 0.3]) * _pulses(rng.uniform(1, 2), rng.uniform(0.5, 0.7))


def bird(rng: Generator) -> np.ndarray:
    """Tonal and intermittent: runs of quick chirps."""
    period, duty = rng.uniform(0.1, 0.3), rng.uniform(0.4, 0.7)
    glide = rng.choice([-1, 1]) * rng.uniform(0.4, 1.0) * (_T / period % 1) ** rng.uniform(0.6, 1.6)
    chirps = _tone(rng.uniform(1800, 3800) * 2**glide, [1, rng.uniform(0, 0.2)]) * _pulses(period, duty)
    return chirps * _pulses(period * rng.integers(5, 10), 0.65)


def bell(rng: Generator) -> np.ndarray:
    """Tonal and transient: strokes whose inharmonic partials die away, the high ones first."""
    pitch, ring = rng.uniform(400, 1500), rng.uniform(0.15, 0.5)
    ratios = np.array([1, 2.0, 2.76, 4.07, 5.4]) * rng.uniform(0.97, 1.03, 5)
    since = _T % rng.uniform(1.2, 4)
    partials = [_tone(pitch * r, [rng.uniform(0.3, 1)]) * np.exp(-since * r**0.5 / ring) for r in ratios]
    return np.sum(partials, axis=0)


def knock(rng: Generator) -> np.ndarray:
    """Noisy and transient: two to five raps on a door."""
    times = np.cumsum(rng.uniform(0.15, 0.3) * rng.uniform(0.9, 1.1, rng.integers(2, 6)))
    wood = shaped_noise(_SECONDS, band(rng.uniform(150, 500), 1.0), rng) + _tone(rng.uniform(100, 300), [2])
    return wood * _strikes(times, rng.uniform(0.01, 0.03), rng)


def clap(rng: Generator) -> np.ndarray:
    """Noisy and intermittent: one pair of hands."""
    times = np.cumsum(rng.uniform(0.2, 0.45) * rng.uniform(0.85, 1.15, 24))
    palms = shaped_noise(_SECONDS, band(rng.uniform(700, 2500), rng.uniform(0.6, 1.1)), rng)
    return palms * _strikes(times, rng.uniform(0.008, 0.025), rng)


def engine(rng: Generator) -> np.ndarray:
    """Tonal, noisy and continuous: cylinders that fire at a drifting rate."""
    firing = rng.uniform(28, 90) * np.exp(0.1 * shaped_noise(_SECONDS, band(0.4, 0.7), rng))
    exhaust = shaped_noise(_SECONDS, band(rng.uniform(250, 900), 1.2), rng)
    throb = np.exp(-4 * (np.cumsum(firing) / RATE % 1))
    return (
        _tone(firing, rng.uniform(0.2, 1, 12) / np.arange(1, 13) ** 0.5) + rng.uniform(1, 3) * exhaust * throb
    )


def rain(rng: Generator) -> np.ndarray:
    """Noisy and continuous: a hiss with single drops in it."""
    drops = _strikes(np.sort(rng.uniform(0, _SECONDS, rng.integers(60, 400))), 0.003, rng)
    return shaped_noise(_SECONDS, band(rng.uniform(1500, 5000), 1.3), rng) * (1 + rng.uniform(3, 8) * drops)


# Clean sounds stand out of noise far more than recordings do, and tones most of all: hence the gains.
_SOUNDS: dict[Kind, Callable[[Generator], np.ndarray]] = {
    Kind("siren", 3, 4.5, sustained=True, gain=-14): siren,
    Kind("horn", 10, 1.0, repeats=3, gain=-12): horn,
    Kind("beep", 5, 2.0, repeats=2, gain=-15): beep,
    Kind("phone", 1, 2.5, repeats=2, gain=-15): phone,
    Kind("bird", 7, 1.5, repeats=3, gain=-15): bird,
    Kind("bell", 1.5, 1.2, repeats=2, gain=-14): bell,
    Kind("knock", 2, 0.8, repeats=3, gain=-8): knock,
    Kind("clap", 2.5, 3.0, gain=-10): clap,
    Kind("engine", 14, 5.0, sustained=True, gain=-8): engine,
    Kind("rain", 1.2, 6.5, sustained=True, gain=-7): rain,
}
KINDS = tuple(_SOUNDS)


def sound(label: int, take: int) -> np.ndarray:
    """Take number `take` of a class: 4 s at 16 kHz with a peak of 0.5, the same at every call."""
    waveform = _SOUNDS[KINDS[label]](np.random.default_rng([label, take]))
    return (0.5 * waveform / abs(waveform).max()).astype(np.float32)


def sources(split: str) -> list[list[Source]]:
    """The takes of each class that belong to a split."""
    return [[Source(f"{k.name} {n}", sound(c, n)) for n in _TAKES[split]] for c, k in enumerate(KINDS)]


def _tone(hz: float | np.ndarray, partials: Sequence[float] | np.ndarray) -> np.ndarray:
    """Harmonics, with the given amplitudes, of a pitch that may change from sample to sample."""
    phase = (2 * np.pi * (np.cumsum(np.broadcast_to(hz, _T.shape)) / RATE % 1)).astype(np.float32)
    audible = [(k, float(a)) for k, a in enumerate(partials, 1) if k * np.max(hz) < RATE / 2]
    return sum((a * np.sin(k * phase) for k, a in audible), np.zeros_like(phase))


def _pulses(period: float, duty: float) -> np.ndarray:
    """An envelope that is on for the first `duty` of each `period`, with ramps of 10 ms."""
    since = _T % period
    return np.clip(np.minimum(since, duty * period - since) / 0.01, 0, 1)


def _strikes(times: np.ndarray, decay: float, rng: Generator) -> np.ndarray:
    """An envelope that jumps at each of the sorted `times` and falls with a time constant of `decay` s."""
    last = np.searchsorted(times, _T, side="right")
    return np.r_[0, rng.uniform(0.5, 1, len(times))][last] * np.exp((np.r_[0, times][last] - _T) / decay)
