"""Six ways to turn frame probabilities ``y_i`` into one probability ``y`` for the clip.

`pool` checks its input and masks the padding. The functions below it are the equations themselves: they take
``(batch, time, class)``, with probabilities and weights of 0 in the padding, and return ``(batch, class)``.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.checks import check_count, one_of
from sedlib.masks import Lengths, frame_mask

POOLINGS = ("max", "noisy_or", "average", "linear", "exponential", "attention")


def pool(probs: Tensor, method: str, *, weights: Tensor | None = None, lengths: Lengths = None) -> Tensor:
    """Pool frame probabilities over time.

    ============= ================================= =====
    ``method``    ``y``                             Eq.
    ============= ================================= =====
    max           ``max y_i``                       3.1
    noisy_or      ``1 - Π (1 - y_i)``               3.3
    average       ``Σ y_i / n``                     3.13
    linear        ``Σ y_i² / Σ y_i``                3.14
    exponential   ``Σ y_i exp(y_i) / Σ exp(y_i)``   3.15
    attention     ``Σ y_i w_i / Σ w_i``             3.12
    ============= ================================= =====

    Parameters
    ----------
    probs : (batch, time, class), in [0, 1]
    method
        A name from the table.
    weights : (batch, time, class), not negative; for ``"attention"`` only, and need not sum to 1
    lengths : (batch,), the number of real frames in each clip

    Returns
    -------
    (batch, class), in [0, 1]; 0 where every weight is 0.

    Examples
    --------
    >>> pool(torch.tensor([[[0.0], [0.5], [0.5]]]), "linear")
    tensor([[0.5000]])
    """
    probs, weights = _masked(probs, method, weights, lengths)
    if method == "max":
        return probs.max(dim=1).values
    if method == "noisy_or":
        return noisy_or(probs)
    return weighted_average(probs, weights)


def noisy_or(probs: Tensor) -> Tensor:
    """The chance that at least one of independent frames is active (Eq. 3.3).

    Summed as the chances that frame ``i`` is the first active one, which keeps the tiny probabilities that
    ``1 - Π (1 - y_i)`` would round away.
    """
    none_before = F.pad((1 - probs[:, :-1]).cumprod(dim=1), (0, 0, 1, 0), value=1.0)
    total = (probs * none_before).sum(dim=1)
    return total - (total - 1).relu().detach()  # rounding may pass 1


def weighted_average(probs: Tensor, weights: Tensor) -> Tensor:
    """``Σ y_i w_i / Σ w_i`` (Eq. 3.12), or 0 where every weight is 0."""
    weights = weights / _nonzero(weights.detach().amax(dim=1, keepdim=True))  # against under- and overflow
    return (probs * weights).sum(dim=1) / _nonzero(weights.sum(dim=1))


def pool_gradient(
    probs: Tensor, method: str, *, weights: Tensor | None = None, lengths: Lengths = None
) -> Tensor:
    """``∂y/∂y_i`` in closed form, for the arguments of `pool`; returns ``(batch, time, class)``.

    Under max pooling, the first of several equal maxima takes the gradient.
    """
    y = pool(probs, method, weights=weights, lengths=lengths)[:, None]
    probs, w = _masked(probs, method, weights, lengths)
    total = _nonzero(w.sum(dim=1, keepdim=True))
    if method == "max":
        gradient = torch.zeros_like(probs).scatter(1, probs.argmax(dim=1, keepdim=True), 1.0)
    elif method == "noisy_or":  # the product of (1 - y_j) over the frames before i and after it
        silent = F.pad(1 - probs, (0, 0, 1, 1), value=1.0)
        gradient = silent.cumprod(dim=1)[:, :-2] * silent.flip(1).cumprod(dim=1).flip(1)[:, 2:]
    elif method == "linear":
        gradient = (2 * probs - y) / total  # Eq. 3.23
    elif method == "exponential":
        gradient = (1 - y + probs) * w / total  # Eq. 3.24
    else:
        gradient = w / total  # Eqs. 3.22 and 3.25
    return gradient * frame_mask(probs, lengths)


def attention_gradient(probs: Tensor, weights: Tensor, *, lengths: Lengths = None) -> Tensor:
    """``∂y/∂w_i = (y_i - y) / Σ w_j`` (Eq. 3.26); returns ``(batch, time, class)``."""
    probs, weights = _masked(probs, "attention", weights, lengths)
    y = weighted_average(probs, weights)[:, None]
    return (probs - y) / _nonzero(weights.sum(dim=1, keepdim=True)) * frame_mask(probs, lengths)


def pool_segments(probs: Tensor, method: str, frames: int, *, weights: Tensor | None = None) -> Tensor:
    """Pool each run of `frames` frames of one clip as a bag of its own (section 3.2.3).

    Takes ``(time, class)`` and returns ``(ceil(time / frames), class)``; the last segment may be short.
    """
    check_count("frames", frames)
    lengths = [len(segment) for segment in probs.split(frames)]

    def bags(values: Tensor) -> Tensor:
        return F.pad(values, (0, 0, 0, -len(values) % frames)).unflatten(0, (-1, frames))

    return pool(bags(probs), method, weights=None if weights is None else bags(weights), lengths=lengths)


def running_mean(frames: Tensor, width: int, *, lengths: Lengths = None) -> Tensor:
    """The mean of the real frames among the `width` around each, an odd number; ``(batch, time, class)``."""
    if width < 1 or width % 2 != 1:
        raise ValueError(f"width must be an odd number of frames; got {width}")
    mask = frame_mask(frames, lengths)
    total, count = (F.avg_pool1d(x.mT, width, 1, width // 2).mT for x in (frames * mask, mask.to(frames)))
    return total / _nonzero(count)


def check_method(method: str, frames: Tensor, attention: Tensor | None, name: str) -> None:
    """Refuse an unknown method, and an attention argument called `name` that does not go with it."""
    one_of("method", method, POOLINGS)
    if (method == "attention") != (attention is not None):
        raise ValueError(f"attention pooling needs {name}, and no other method takes them; got {method!r}")
    if attention is not None and attention.shape != frames.shape:
        raise ValueError(f"{name} must have shape {tuple(frames.shape)}; got {tuple(attention.shape)}")


def _masked(probs: Tensor, method: str, weights: Tensor | None, lengths: Lengths) -> tuple[Tensor, Tensor]:
    """Checked probabilities ``y_i`` and the method's weights ``w_i``, both 0 in the padding."""
    check_method(method, probs, weights, "weights")
    mask = frame_mask(probs, lengths)
    probs = probs.where(mask, 0.0)
    if not ((probs >= 0) & (probs <= 1)).all():
        raise ValueError("probs must lie in [0, 1]; apply a sigmoid to logits first")
    if weights is not None:
        weights = weights.where(mask, 0.0)
        if not ((weights >= 0) & weights.isfinite()).all():
            raise ValueError("weights must be finite and not negative; try a softmax over time")
        return probs, weights
    if method == "linear":
        return probs, probs
    return probs, (probs.exp() if method == "exponential" else torch.ones_like(probs)) * mask


def _nonzero(divisor: Tensor) -> Tensor:
    return divisor.where(divisor > 0, 1.0)
