"""Cross-entropy losses on frame logits: from tags through pooling, from times, and SLAT.

All are computed in at least float32, and ignore whatever the padding holds. None waits for a GPU, provided
that `lengths` are on the host, and that labels are either boolean or on the host.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.masks import Lengths, at_least_float32, fill_padding, frame_mask, host_mask, send
from sedlib.pooling import MANY_CLASSES, check_method, pooled, within

# In float32, a pooled probability between these gives `log y` and `log(1 - y)` to about five places.
_LOWEST, _HIGHEST = 1e-10, 0.99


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

    Nothing is clamped. Where ``y`` itself would round to 0 or 1 the pooling is done on logarithms, so the
    loss is finite and keeps its gradient.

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
        negatives = len(tags) - positives
        present = present * (negatives / positives.clamp_min(1)).clamp_max(1)
    return -(tags * present + (1 - tags) * absent).mean()


def strong_loss(logits: Tensor, active: Tensor, *, lengths: Lengths = None) -> Tensor:
    """Cross-entropy against frame labels, averaged over real frames and classes.

    `logits` and `active` are both ``(batch, time, class)``.
    """
    mask = host_mask(logits, lengths)
    z = at_least_float32(logits)
    return _frame_loss(z, _targets("active", active, z, mask), mask)


def slat_loss(logits: Tensor, tags: Tensor, *, lengths: Lengths = None) -> Tensor:
    """Strong labelling assumption training (section 3.1.4): every frame takes the tags of its clip.

    `logits` is ``(batch, time, class)`` and `tags` is ``(batch, class)``.
    """
    mask = host_mask(logits, lengths)
    z = at_least_float32(logits)
    tags = _targets("tags", tags, z[:, 0])
    return _frame_loss(z, tags[:, None].expand_as(z), mask)


def log_pooled(
    logits: Tensor, method: str, attention_logits: Tensor | None, lengths: Lengths
) -> tuple[Tensor, Tensor]:
    """``log y`` and ``log(1 - y)``, each ``(batch, class)``, for the arguments of `mil_loss`."""
    check_method(method, logits, attention_logits, "attention_logits")
    mask = frame_mask(logits, lengths)
    z = at_least_float32(logits)
    if method == "max":
        top = fill_padding(z, mask, -torch.inf).max(dim=1).values
        return F.logsigmoid(top), F.logsigmoid(-top)
    if attention_logits is not None:
        attention_logits = attention_logits.to(z.dtype)
    if z.shape[2] >= MANY_CLASSES and z.is_cpu:  # a GPU would have to stop and say which are extreme
        return _pool_probabilities(z, method, attention_logits, mask)
    return _pool_logarithms(z, method, attention_logits, mask)


def _pool_logarithms(z: Tensor, method: str, log_w: Tensor | None, mask: Tensor) -> tuple[Tensor, Tensor]:
    """``log y`` and ``log(1 - y)``, which are right for any finite logits."""
    z = fill_padding(z, mask)
    if method == "noisy_or":  # y is summed over which frame is the first active one
        silent = F.logsigmoid(-z) * mask
        none_before = F.pad(silent[:, :-1].cumsum(dim=1), (0, 0, 1, 0))
        first_active = fill_padding(F.logsigmoid(z) + none_before, mask, -torch.inf)
        return first_active.logsumexp(dim=1), silent.sum(dim=1)

    # y is the weighted average of y_i, and 1 - y that of 1 - y_i.
    if log_w is None:
        log_w = _log_weights(z, method)
    log_w = fill_padding(log_w, mask, -torch.inf).log_softmax(dim=1)
    present = (log_w + F.logsigmoid(z)).logsumexp(dim=1)
    absent = (log_w + F.logsigmoid(-z)).logsumexp(dim=1)
    return present, absent


def _log_weights(z: Tensor, method: str) -> Tensor:
    """``log w_i`` for the linear and exponential softmax, and for the plain average."""
    if method == "linear":
        return F.logsigmoid(z)
    if method == "exponential":
        return z.sigmoid()
    return torch.zeros_like(z)


def _pool_probabilities(z: Tensor, method: str, log_w: Tensor | None, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The same, several times as fast: only the pairs of a clip and a class that need logarithms get them."""
    real = fill_padding(z, mask, -torch.inf)
    if method == "noisy_or":
        absent = F.logsigmoid(-real).sum(dim=1)
        y = -absent.expm1()
        moderate = y > _LOWEST
    else:
        weights = None if log_w is None else fill_padding(log_w, mask, -torch.inf).softmax(dim=1)
        y = pooled(real.sigmoid(), method, weights, mask)
        moderate = (y > _LOWEST) & (y < _HIGHEST)
        absent = (1 - y).where(moderate, 1.0).log()
    present = y.where(moderate, 1.0).log()
    if moderate.all():
        return present, absent

    clips, classes = (~moderate).nonzero(as_tuple=True)

    def extremes(frames: Tensor) -> Tensor:  # each pair becomes a clip of one class
        return frames[clips, :, classes, None]

    on, off = _pool_logarithms(extremes(z), method, None if log_w is None else extremes(log_w), mask[clips])
    return present.index_put((clips, classes), on[:, 0]), absent.index_put((clips, classes), off[:, 0])


def _frame_loss(z: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    """The mean cross-entropy of the real frames, given their `mask` on the host."""
    z = fill_padding(z, send(mask, z.device))
    losses = F.binary_cross_entropy_with_logits(z, targets, reduction="none")
    real = send(mask.flatten().nonzero()[:, 0], z.device)
    return losses.flatten(0, 1).index_select(0, real).mean()


def _targets(name: str, labels: Tensor, like: Tensor, mask: Tensor | None = None) -> Tensor:
    """`labels`, checked inside any `mask`, with the shape, type and device of `like`."""
    labels = torch.as_tensor(labels)
    if labels.shape != like.shape:
        raise ValueError(f"{name} must have shape {tuple(like.shape)}; got {tuple(labels.shape)}")
    if labels.dtype == torch.bool:
        return send(labels, like.device).to(like.dtype)
    targets = labels.to(like.dtype)
    if mask is not None:
        targets = fill_padding(targets, send(mask, targets.device))
    if not within(targets, 0, 1):
        raise ValueError(f"{name} must lie in [0, 1]")
    return send(targets, like.device)
