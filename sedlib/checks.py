"""Checks on arguments, shared by the public functions."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

Lengths = Tensor | Sequence[int] | None


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise a ValueError that lists the good values, unless `value` is one of them."""
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")


def check_count(name: str, value: Any) -> None:
    """Raise a ValueError unless `value` is a whole number, 1 or more."""
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more; got {value!r}")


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


def as_array(values: Any) -> np.ndarray:
    """A numpy array of a tensor on any device, an array or nested lists."""
    if isinstance(values, Tensor):
        values = (values.float() if values.dtype == torch.bfloat16 else values).detach().cpu()
    return np.asarray(values)


def as_binary(name: str, values: Any) -> np.ndarray:
    """A boolean array of values that are all 0 or 1."""
    array = as_array(values)
    binary = array.astype(bool, copy=False)
    if array.dtype != bool and (array != binary).any():
        raise ValueError(f"{name} must hold only 0 and 1")
    return binary


def scores_and_truth(scores: Any, truth: Any) -> tuple[np.ndarray, np.ndarray]:
    """Finite float scores and boolean truth, both ``(items, class)``."""
    scores, truth = as_array(scores), as_binary("truth", truth)
    if scores.ndim != 2 or scores.shape != truth.shape or scores.size == 0:
        raise ValueError(
            f"scores and truth must both be (items, class), not empty; got {scores.shape} and {truth.shape}"
        )
    if not np.isfinite(scores).all():
        raise ValueError("scores hold NaN or infinity")
    return scores.astype(np.result_type(scores, np.float32), copy=False), truth
