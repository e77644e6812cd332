"""Noise with a chosen spectrum, for backgrounds and for the built-in sounds."""

from collections.abc import Callable

import numpy as np

RATE = 16000  # Hz, of every source and soundscape
Spectrum = Callable[[np.ndarray], np.ndarray]


def band(centre: float, octaves: float) -> Spectrum:
    """A bell curve on a logarithmic frequency axis, `octaves` wide (one deviation) around `centre` Hz."""
    return lambda hz: np.exp(-0.5 * (np.log2(np.maximum(hz, 1e-3) / centre) / octaves) ** 2)


def falling(slope: float) -> Spectrum:
    """An amplitude that falls from 100 Hz on: white for a `slope` of 0, pink for 0.5 and brown for 1."""
    return lambda hz: np.maximum(hz, 100) ** -slope


def shaped_noise(seconds: float, amplitude: Spectrum, rng: np.random.Generator) -> np.ndarray:
    """Gaussian noise of unit power with the given `amplitude` at each frequency. It loops without a seam."""
    samples = round(seconds * RATE)
    hz = np.fft.rfftfreq(samples, 1 / RATE)
    noise = np.fft.irfft(rng.normal(size=2 * len(hz)).view(complex) * amplitude(hz), samples)
    return noise / noise.std()
