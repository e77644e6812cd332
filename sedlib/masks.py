"""Which frames of a padded batch are real."""

from collections.abc import Sequence

import torch
from torch import Tensor

Lengths = Tensor | Sequence[int] | None


def frame_mask(frames: Tensor, lengths: Lengths) -> Tensor:
    """Mark the real frames of a padded ``(batch, time, any)`` tensor; returns ``(batch, time, 1)``."""
    if not isinstance(frames, Tensor):
        raise TypeError(f"expected a torch tensor; got {type(frames).__name__}")
    if frames.ndim != 3 or frames.shape[1] == 0:
        raise ValueError(f"expected (batch, time, class) with at least one frame; got {tuple(frames.shape)}")
    batch, time, _ = frames.shape
    if lengths is None:
        return frames.new_ones(batch, time, 1, dtype=torch.bool)
    lengths = torch.as_tensor(lengths, device=frames.device)
    if lengths.shape != (batch,) or lengths.is_floating_point() or ((lengths < 1) | (lengths > time)).any():
        raise ValueError(f"lengths must be {batch} frame counts from 1 to {time}; got {lengths.tolist()}")
    return (torch.arange(time, device=frames.device) < lengths[:, None])[..., None]
