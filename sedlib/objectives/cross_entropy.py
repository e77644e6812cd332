"""The cross-entropy losses on a batch: against the tags of clips, of bags of frames, or of single frames."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.data.batches import Batch
from sedlib.losses import mil_loss, slat_loss, strong_loss
from sedlib.masks import send
from sedlib.models.crnn import Outputs, TaggedOutputs
from sedlib.models.padding import strided
from sedlib.objectives.loss import LossOptions


def mil(out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    """Multiple instance learning: the pooled frames, or a t-operator's answer, against the tags."""
    if isinstance(out, TaggedOutputs):
        return F.binary_cross_entropy_with_logits(out.clip_logits.float(), batch.tags.float())
    if options.bag:
        return _mil_of_bags(out, batch, options)

    def pooled(method: str, weights: Tensor | None = None) -> Tensor:
        return mil_loss(
            out.logits, batch.tags, method, attention_logits=weights, lengths=out.lengths, even=options.even
        )

    if out.attention_logits is None:
        loss = pooled(options.pooling)
    else:
        loss = pooled("attention", out.attention_logits)
    return loss + pooled("max") if options.with_max else loss


def bag_count(lengths: Tensor, options: LossOptions) -> int:
    """The bags that `mil` makes of clips of these `lengths`."""
    return int(strided(lengths, options.bag).sum()) if options.bag else len(lengths)


def slat(out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    """Every frame against the tags of its clip."""
    return slat_loss(out.logits, batch.tags, lengths=out.lengths)


def strong(out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    """Every frame against the events that it overlaps."""
    return strong_loss(out.logits, batch.active, lengths=out.lengths)


def _mil_of_bags(out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    size, time = options.bag, out.logits.shape[1]
    lengths = (out.lengths[:, None] - torch.arange(0, time, size)).clamp(0, size).flatten()
    filled = send(lengths.nonzero()[:, 0], out.logits.device)

    def bags(frames: Tensor) -> Tensor:
        return F.pad(frames, (0, 0, 0, -time % size)).reshape(len(lengths), size, -1)[filled]

    tags = bags(batch.active).any(dim=1)
    return mil_loss(bags(out.logits), tags, options.pooling, lengths=lengths[lengths > 0])
