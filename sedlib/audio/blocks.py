"""What the stages of reading a file hand to each other."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

BLOCK = 1 << 16  # samples, roughly, in a block
Note = Callable[[str], object]  # takes a line on something that was amiss, and was dealt with


class Block(NamedTuple):
    """Unbroken `samples`, ``(channels, samples)`` in float32 with full scale at ±1, at `rate` Hz.

    `time` is the first sample's timestamp in seconds, if it has one.
    """

    samples: np.ndarray
    rate: int
    time: float | None = None

    @property
    def seconds(self) -> float:
        """How long the block lasts."""
        return self.samples.shape[1] / self.rate


def ignore(line: str) -> None:
    """Drop a note, as for a file that is read a second time."""
