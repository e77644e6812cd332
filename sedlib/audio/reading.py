"""From a file to one channel of samples, at the times that a player shows."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

import numpy as np
import soxr

from sedlib.audio.blocks import Block, Note
from sedlib.audio.channels import to_mono
from sedlib.audio.decoding import open_track
from sedlib.audio.timing import Timeline


def stream_audio(
    path: str | Path, sample_rate: int | None = None, *, note: Note = warnings.warn
) -> Generator[tuple[np.ndarray, int], None, None]:
    """Decode a file piece by piece and mix its channels; yields ``(samples,)`` and their rate in Hz.

    The rate is `sample_rate`, or by default the file's own. A fault that can be made good, such as a dropout
    or an unfinished header, is passed to `note` once the file has been read. Any other is a ValueError.
    Either is one line that begins with the path.
    """
    path, notes = Path(path), list[str]()
    rate = 0
    with closing(_blocks(path, notes.append)) as blocks:
        for own_rate, run in groupby(blocks, lambda block: block.rate):  # it may change on the way
            rate = rate or sample_rate or own_rate
            for piece in resample((block.samples[0] for block in run), own_rate, rate):
                yield piece, rate
    if not rate:
        raise ValueError(f"{path}: the file has no samples")
    for line in dict.fromkeys(notes):
        note(f"{path}: {line}")


def load_audio(path: str | Path, sample_rate: int, *, note: Note = warnings.warn) -> np.ndarray:
    """Decode a file, mix its channels and resample to `sample_rate` Hz; returns ``(samples,)``.

    `note` gets a line on each fault that was made good, such as a dropout.
    """
    pieces, rates = zip(*stream_audio(path, note=note), strict=True)
    return soxr.resample(np.concatenate(pieces), rates[0], sample_rate)


def resample(pieces: Iterable[np.ndarray], rate: int, new_rate: int) -> Iterator[np.ndarray]:
    """Bring a waveform that comes in pieces, each ``(samples,)`` in float32, from `rate` to `new_rate` Hz."""
    if rate == new_rate:
        yield from pieces
        return
    resampler = soxr.ResampleStream(rate, new_rate, 1)
    taken = given = 0
    for piece in pieces:
        resampled = resampler.resample_chunk(piece)
        taken += len(piece)
        given += len(resampled)
        yield resampled
    left = taken * new_rate // rate - given  # rounded down, so that nothing lies past the end
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)[:left]


def _blocks(path: Path, note: Note) -> Generator[Block, None, None]:
    with open_track(path, note) as track:
        blocks = to_mono(track.blocks(), note)
        if track.timed:
            blocks = Timeline(track.origin, track.tolerance, note).place(blocks)
        yield from blocks
