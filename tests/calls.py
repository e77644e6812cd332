"""Recordings like a naturalist's: clips of unequal length, with brief calls, one of them rare and high."""

import numpy as np
from scipy import signal
from scipy.io import wavfile

from sedlib.labelfiles import ClipLabels, NamedEvent, write_table

RATE = 32000
# The pitch at the start and at the end in Hz, the length in seconds, and the share of clips.
CALLS = {"hoot": (700, 600, 0.3, 0.5), "<b>$x$": (2000, 3000, 0.1, 0.35), "tsip": (12000, 10000, 0.05, 0.12)}


def call(name):
    start, end, seconds, _ = CALLS[name]
    time = np.arange(round(seconds * RATE)) / RATE
    return signal.chirp(time, start, seconds, end) * signal.windows.tukey(len(time), 0.2)


def background(seconds, rng):
    noise = signal.lfilter([1], [1, -rng.uniform(0.3, 0.9)], rng.normal(size=round(seconds * RATE)))
    return 0.005 * noise / noise.std()


def recording(rng, names=None, seconds=None):
    waveform, events = background(seconds or rng.uniform(1, 4), rng), []
    names = [name for name, (*_, share) in CALLS.items() if rng.random() < share] if names is None else names
    for name in names:
        sound = call(name)
        start = rng.integers(len(waveform) - len(sound))
        waveform[start : start + len(sound)] += rng.uniform(0.02, 0.1) * sound
        events.append(NamedEvent(start / RATE, (start + len(sound)) / RATE, name))
    return waveform.astype(np.float32), sorted(events)


def write_calls(folder, clips, seed=0):
    """Audio in `folder`, and a table of each kind beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, labels = np.random.default_rng(seed), {}
    for index in range(clips):
        waveform, labels[f"{index:03}.wav"] = recording(rng)
        wavfile.write(folder / f"{index:03}.wav", RATE, (32767 * waveform).astype(np.int16))
    for known in ("tags", "order", "times"):
        write_table(folder.parent / f"{known}.tsv", {n: ClipLabels(known, e) for n, e in labels.items()})
    return labels
