"""The real frames of a padded batch, as the layers of a network need them.

Sizes stay on the CPU, so that no layer waits for a GPU to say which frames are real.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor

from sedlib.masks import send

Count = TypeVar("Count", int, Tensor)


def strided(frames: Count, stride: int) -> Count:
    """``ceil(frames / stride)``: what a stride leaves of so many frames."""
    return (frames + stride - 1) // stride


class RealFrames:
    """Which of `time` frames belong to clips of these `sizes`. Each form is made on the `device` once."""

    def __init__(self, sizes: Sequence[int], time: int, device: torch.device) -> None:
        self.sizes, self.time, self.device = sizes, time, device

    @property
    def padded(self) -> bool:
        """Whether any frame is not real."""
        return min(self.sizes) < self.time

    @cached_property
    def mask(self) -> Tensor:
        """``(batch, time)``, boolean."""
        if self.padded:
            return send(self._host_mask(), self.device)
        return torch.ones(len(self.sizes), self.time, dtype=torch.bool, device=self.device)

    @cached_property
    def places(self) -> tuple[Tensor, ...]:
        """The clip and the time of each real frame, as an index."""
        return send(self._host_mask().nonzero(), self.device).unbind(dim=1)

    def _host_mask(self) -> Tensor:
        return torch.arange(self.time) < torch.tensor(self.sizes)[:, None]
