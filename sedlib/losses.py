"""Cross-entropy losses on frame logits: from tags through pooling, from times, and SLAT.

All are computed in at least float32, and ignore whatever the padding holds.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.masks import Lengths, frame_mask
from sedlib.pooling import check_method

_MANY_CLASSES = 100  # with fewer, the loss is a negligible part of a step


def mil_loss(
    logits: Tensor,
    tags: Tensor,
    method: str,
    *,
    attention_logits: Tensor | None = None,
    lengths: Lengths = None,
    even: bool = False,
) -> Tensor:
    """``-t log y - (1 - t) log(1 - y)`` of the pooled probability (Eq. 3.4), averaged over clips and classes.

    The pooling is done on logarithms, so nothing is clamped: the loss is finite and keeps its gradient
    where ``y`` itself would round to 0 or 1.

    Parameters
    ----------
    logits : (batch, time, class); ``y_i = sigmoid(logits)``
    tags : (batch, class), in [0, 1]
    method
        As in `sedlib.pool`.
    attention_logits : (batch, time, class), for ``"attention"`` only; ``w_i = exp(attention_logits)``
    lengths : (batch,), the number of real frames in each clip
    even
        Weight each class's positive clips by ``min(1, negatives / positives)`` in the batch. Otherwise a
        class that is in most clips is cheapest to mark everywhere.

    Examples
    --------
    >>> mil_loss(torch.zeros(1, 100, 1), torch.zeros(1, 1), "noisy_or")
    tensor(69.3147)
    """
    present, absent = log_pooled(logits, method, attention_logits, lengths)
    tags = _targets("tags", tags, present)
    if even:
        positives = tags.sum(dim=0)
        present = present * ((len(tags) - positives) / positives.clamp_min(1)).clamp_max(1)
    return -(tags * present + (1 - tags) * absent).mean()


def log_pooled(
    logits: Tensor, method: str, attention_logits: Tensor | None, lengths: Lengths
) -> tuple[Tensor, Tensor]:
    """``log y`` and ``log(1 - y)``, each ``(batch, class)``, for the arguments of `mil_loss`."""
    check_method(method, logits, attention_logits, "attention_logits")
    z, mask = _masked(logits, lengths)
    if method == "linear" and z.shape[2] >= _MANY_CLASSES:
        # Σ y_i² and Σ y_i (1 - y_i) are much faster than logarithms, and serve unless they are tiny.
        y = z.sigmoid() * mask
        on, off = (y * y).sum(dim=1), (y * (-z).sigmoid()).sum(dim=1)
        if torch.minimum(on, off).min() > 1e-20:
            total = (on + off).log()
            return on.log() - total, off.log() - total
    if method == "max":
        top = z.where(mask, -torch.inf).max(dim=1).values
        present, absent = F.logsigmoid(top), F.logsigmoid(-top)
    elif method == "noisy_or":
        present, absent = _log_noisy_or(z, mask)
    else:
        if attention_logits is not None:
            log_w = attention_logits.to(z.dtype)
        elif method == "linear":
            log_w = F.logsigmoid(z)
        else:
            log_w = z.sigmoid() if method == "exponential" else torch.zeros_like(z)
        # y is the weighted average of y_i, and 1 - y that of 1 - y_i.
        log_w = log_w.where(mask, -torch.inf).log_softmax(dim=1)
        present, absent = ((log_w + F.logsigmoid(sign * z)).logsumexp(dim=1) for sign in (1, -1))
    return present, absent


def strong_loss(logits: Tensor, active: Tensor, *, lengths: Lengths = None) -> Tensor:
    """Cross-entropy against frame labels, averaged over real frames and classes.

    `logits` and `active` are both ``(batch, time, class)``.
    """
    z, mask = _masked(logits, lengths)
    losses = F.binary_cross_entropy_with_logits(z, _targets("active", active, z, mask), reduction="none")
    return losses[mask[..., 0]].mean()


def slat_loss(logits: Tensor, tags: Tensor, *, lengths: Lengths = None) -> Tensor:
    """Strong labelling assumption training (section 3.1.4): every frame takes the tags of its clip.

    `logits` is ``(batch, time, class)`` and `tags` is ``(batch, class)``.
    """
    z, _ = _masked(logits, lengths)
    return strong_loss(z, _targets("tags", tags, z[:, 0])[:, None].expand_as(z), lengths=lengths)


def _log_noisy_or(z: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """``log y`` and ``log(1 - y)``, with ``y`` summed over which frame is the first active one."""
    silent = F.logsigmoid(-z) * mask
    none_before = F.pad(silent[:, :-1].cumsum(dim=1), (0, 0, 1, 0))
    return (F.logsigmoid(z) + none_before).where(mask, -torch.inf).logsumexp(dim=1), silent.sum(dim=1)


def _masked(logits: Tensor, lengths: Lengths) -> tuple[Tensor, Tensor]:
    mask = frame_mask(logits, lengths)
    return logits.to(torch.promote_types(logits.dtype, torch.float32)).where(mask, 0.0), mask


def _targets(name: str, targets: Tensor, like: Tensor, mask: Tensor | None = None) -> Tensor:
    targets = torch.as_tensor(targets).to(like)
    if targets.shape != like.shape:
        raise ValueError(f"{name} must have shape {tuple(like.shape)}; got {tuple(targets.shape)}")
    if mask is not None:
        targets = targets.where(mask, 0.0)
    if not ((targets >= 0) & (targets <= 1)).all():
        raise ValueError(f"{name} must lie in [0, 1]")
    return targets
