"""Which frames of a padded batch are real.

Lengths that are a list or a CPU tensor are checked on the host, so nothing here waits for a GPU.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

Lengths = Tensor | Sequence[int] | None


def frame_counts(frames: Tensor, lengths: Lengths) -> Tensor:
    """The checked `lengths` of a padded ``(batch, time, any)`` tensor; returns ``(batch,)``, on the CPU."""
    if not isinstance(frames, Tensor):
        raise TypeError(f"expected a torch tensor; got {type(frames).__name__}")
    if frames.ndim != 3 or frames.shape[1] == 0:
        raise ValueError(f"expected (batch, time, class) with at least one frame; got {tuple(frames.shape)}")
    batch, time, _ = frames.shape
    if lengths is None:
        return torch.full((batch,), time, device="cpu")
    counts = torch.as_tensor(lengths, device="cpu")
    if counts.shape != (batch,) or counts.is_floating_point() or ((counts < 1) | (counts > time)).any():
        raise ValueError(f"lengths must be {batch} frame counts from 1 to {time}; got {counts.tolist()}")
    return counts.long()


def host_mask(frames: Tensor, lengths: Lengths) -> Tensor:
    """Mark the real frames of a padded ``(batch, time, any)`` tensor; ``(batch, time, 1)``, on the CPU."""
    counts = frame_counts(frames, lengths)
    return (torch.arange(frames.shape[1], device="cpu") < counts[:, None])[..., None]


def frame_mask(frames: Tensor, lengths: Lengths) -> Tensor:
    """The same mask as `host_mask`, on the device of `frames`."""
    return send(host_mask(frames, lengths), frames.device)


def send(values: Tensor, device: torch.device) -> Tensor:
    """Move a tensor to a device. A plain copy to a CUDA device would first wait for all its queued work."""
    return values.to(device, non_blocking=device.type == "cuda")


def fill_padding(frames: Tensor, mask: Tensor, value: float = 0.0) -> Tensor:
    """`frames`, ``(batch, time, any)``, with `value` outside the `mask`. It may share their memory."""
    if not frames.is_cpu or not frames.is_contiguous():
        return frames.where(mask, value)
    # On a CPU, `where` takes longer than most of what follows it.
    padding = (~mask).flatten().nonzero()[:, 0]
    rows = frames.flatten(0, 1)
    if len(padding):
        rows = rows.index_fill(0, padding, value)
    return rows.view_as(frames)


def at_least_float32(frames: Tensor) -> Tensor:
    """Half precision has too few digits for a loss."""
    return frames.to(torch.promote_types(frames.dtype, torch.float32))
