"""Reading an ``(items, class)`` array a class at a time."""

from collections.abc import Iterator

import numpy as np

_CLASSES, _ITEMS = 64, 512  # a block that fits the processor's cache


def columns(values: np.ndarray) -> Iterator[np.ndarray]:
    """A contiguous copy of each column. Read where it lies, a column would miss the cache at every item."""
    for first in range(0, values.shape[1], _CLASSES):
        some = values[:, first : first + _CLASSES]
        turned = np.empty(some.shape[::-1], values.dtype)
        for start in range(0, len(values), _ITEMS):
            turned[:, start : start + _ITEMS] = some[start : start + _ITEMS].T
        yield from turned
