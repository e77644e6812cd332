"""Recordings of single sounds: when each is active, and the excerpts that are cut from it."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sedlib.data.noise import RATE
from sedlib.labels import frames_to_events, merge_events

SECONDS = 10  # of a soundscape, and so of the longest excerpt
# The energy rule. A source is active within RANGE_DB of its loudest 50 ms; shorter pauses than GAP count too.
RANGE_DB, GAP = 25, 0.25
BLOCKS = 100  # a second: events start and stop on a grid of 10 ms
BLOCK = RATE // BLOCKS
_SHORTEST = 5  # blocks
_FADE = np.linspace(0, 1, BLOCK, dtype=np.float32)


class Kind(NamedTuple):
    """How a class turns up in soundscapes.

    `weight` is its relative frequency in training, `seconds` the median length of an excerpt, and `repeats`
    the most excerpts in a clip. A `sustained` sound may start anywhere in its source and loops; any other
    starts at an onset. `gain`, in dB, is added to its level.
    """

    name: str
    weight: float
    seconds: float
    repeats: int = 1
    sustained: bool = False
    gain: float = 0.0


class Source:
    """A recording of one sound at 16 kHz; every 10 ms, its `power` and whether it is `active`."""

    def __init__(self, name: str, waveform: np.ndarray) -> None:
        self.name = name
        self.blocks = waveform[: len(waveform) // BLOCK * BLOCK].astype(np.float32).reshape(-1, BLOCK)
        self.blocks[[0, -1]] *= [_FADE, _FADE[::-1]]  # loops without a click
        self.power = ndimage.uniform_filter1d(np.square(self.blocks).mean(axis=1), _SHORTEST)
        loud = self.power > self.power.max() * 10 ** (-RANGE_DB / 10)
        self.active = np.zeros_like(loud)
        for event in merge_events(frames_to_events(loud[:, None], 1), gap=GAP * BLOCKS):
            self.active[int(event.onset) : int(event.offset)] = event.offset - event.onset >= _SHORTEST
        self.runs = _runs(self.active)
        self._active_blocks = np.flatnonzero(self.active)
        if not self.runs:
            raise ValueError(f"{name}: no sound to mix")

    def choose(self, kind: Kind, rng: np.random.Generator) -> tuple[np.ndarray, list[tuple[int, int]]]:
        """The blocks of a random excerpt, and its active runs."""
        length = round(min(max(kind.seconds * rng.lognormal(0, 0.4), 0.3), SECONDS) * BLOCKS)
        # Any active block is as likely as another, so longer runs are picked more often.
        anchor = int(self._active_blocks[rng.integers(len(self._active_blocks))])
        first, end = next(run for run in self.runs if anchor < run[1])
        if kind.sustained:
            rows = (min(anchor, end - _SHORTEST) + np.arange(length)) % len(self.active)
        else:
            rows = np.arange(first, min(first + length, len(self.active)))
        return rows, _runs(self.active[rows])

    def excerpt(self, rows: np.ndarray, runs: list[tuple[int, int]]) -> np.ndarray:
        """The sound of a chosen excerpt, of unit power where active and silent elsewhere."""
        blocks = np.zeros((runs[-1][1], BLOCK), dtype=np.float32)
        for first, end in runs:
            blocks[first:end] = self.blocks[rows[first:end]]
            blocks[first] *= _FADE
            blocks[end - 1] *= _FADE[::-1]
        sound = blocks.ravel()
        return sound / np.sqrt(sound @ sound / (BLOCK * sum(end - first for first, end in runs)))


def _runs(active: np.ndarray) -> list[tuple[int, int]]:
    """The first block and the end of each active run that is long enough to be an event."""
    padded = np.concatenate([[False], active, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    runs = zip(edges[::2], edges[1::2], strict=True)
    return [(first, end) for first, end in runs if end - first >= _SHORTEST]
