"""Audio of any length in bounded memory: in overlapping windows, and decoded ahead of its use."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np

from sedlib.audio.blocks import Note
from sedlib.audio.reading import resample, stream_audio


def windows(pieces: Iterable[np.ndarray], size: int, margin: int) -> Iterator[tuple[np.ndarray, int, int]]:
    """Regroup pieces along their first axis into windows that overlap.

    Yields a window, and the start and the end of its core. The cores have `size` items, but for the last, and
    tile the whole; a window adds `margin` items to each side, where there are so many.

    Examples
    --------
    >>> [(w.tolist(), a, b) for w, a, b in windows([np.arange(5)], 2, 1)]
    [([0, 1, 2], 0, 2), ([1, 2, 3, 4], 1, 3), ([3, 4], 1, 2)]
    """
    held: list[np.ndarray] = []
    start = length = 0
    for piece in pieces:
        held.append(piece)
        length += len(piece)
        while length >= start + size + margin:
            joined, end = held[0] if len(held) == 1 else np.concatenate(held), start + size
            yield joined[: end + margin], start, end
            held, start = [joined[max(0, end - margin) :]], min(end, margin)
            length = len(held[0])
    if length > start:
        yield np.concatenate(held), start, length


def read_ahead(
    path: str | Path,
    sample_rate: int,
    *,
    note: Note = warnings.warn,
    opened: Callable[[int], object] | None = None,
) -> Generator[np.ndarray, None, None]:
    """A file's waveform in pieces of 20 s. Another thread decodes the next while the caller uses the last.

    `opened` gets the file's own sample rate, in Hz, before the first piece is given, and `note` gets what
    `stream_audio` notes. Both are called in the caller's thread.
    """
    notes: list[str] = []
    with closing(stream_audio(path, note=notes.append)) as stream:
        first, own_rate = next(stream)
        if opened:
            opened(own_rate)
        waveform = resample(chain([first], (piece for piece, _ in stream)), own_rate, sample_rate)
        pieces = windows(waveform, 20 * sample_rate, 0)
        piece = next(pieces, None)
        if piece is not None and len(piece[0]) < 20 * sample_rate:  # all there is, so no thread is needed
            yield piece[0]
            piece = None
        while piece is not None:
            with ThreadPoolExecutor(1) as thread:
                coming = thread.submit(next, pieces, None)
                thread.shutdown(wait=False)  # so that it ends even if the caller never comes back
                yield piece[0]
            piece = coming.result()
    for line in notes:
        note(line)
