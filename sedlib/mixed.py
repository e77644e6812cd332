"""The loss of ``sedlib train``: one for clips with tags, order or times, and for sounds of any length."""

import torch
from torch import Tensor

from sedlib.ctl import ctl_loss
from sedlib.data.batches import Batch
from sedlib.losses import log_pooled, mil_loss, strong_loss
from sedlib.pooling import running_mean

STEADY = 11  # frames in the running mean of a steady output
CTL_WEIGHT = 0.1  # more makes events shorter, since CTL does not care how long they are


def mixed_loss(logits: Tensor, lengths: Tensor, batch: Batch, pooling: str, max_concurrence: int) -> Tensor:
    """The sum of a loss for each kind of label, each a mean over the clips that have it (section 4.6).

    `logits` is ``(batch, time, 2 * class)``: a *sharp* output for each class, then a *steady* one, which is
    averaged over time before it is used. Max pooling lets the first find a call of a frame or two, and the
    average keeps the second from marking only the clearest frames of a long sound.

    ======= ================================================ ====================
    Known   Sharp                                            Steady
    ======= ================================================ ====================
    times   frame cross-entropy                              frame cross-entropy
    tags    MIL by max, and `even_mil_loss` by `pooling`     `even_mil_loss`
    order   as for tags, and CTL                             as for tags
    ======= ================================================ ====================
    """
    sharp, steady = logits.chunk(2, dim=2)
    both = sharp, running_mean(steady, STEADY, lengths=lengths)
    timed, weak, ordered = (
        [row for row, known in enumerate(batch.known) if known in kinds]
        for kinds in (["times"], ["tags", "order"], ["order"])
    )
    losses = []
    if timed:
        losses += [strong_loss(z[timed], batch.active[timed], lengths=lengths[timed]) for z in both]
    if weak:
        losses.append(mil_loss(sharp[weak], batch.tags[weak], "max", lengths=lengths[weak]))
        losses += [even_mil_loss(z[weak], batch.tags[weak], pooling, lengths[weak]) for z in both]
    if ordered:
        probs, sequences = sharp[ordered].float().sigmoid(), [batch.sequences[row] for row in ordered]
        loss = ctl_loss(probs, sequences, lengths=lengths[ordered], max_concurrence=max_concurrence)
        losses.append(CTL_WEIGHT * loss)
    return torch.stack(losses).sum()


def even_mil_loss(logits: Tensor, tags: Tensor, pooling: str, lengths: Tensor) -> Tensor:
    """`sedlib.mil_loss`, with a class's positive clips weighted by ``min(1, negatives / positives)``.

    Otherwise a class that is in most clips is cheapest to mark everywhere. `tags` is boolean.
    """
    present, absent = log_pooled(logits, pooling, None, lengths)
    weight = ((~tags).sum(dim=0) / tags.sum(dim=0).clamp_min(1)).clamp_max(1)
    return -torch.where(tags, weight * present, absent).mean()
