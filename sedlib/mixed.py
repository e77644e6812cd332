"""The loss of ``sedlib train``: one for clips with tags, order or times, and for sounds of any length."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sedlib.alignment import frame_spectra, realign, realigned_targets
from sedlib.data.batches import Batch
from sedlib.data.corpus import Clip
from sedlib.labels import Event, events_to_sequence
from sedlib.learned_pooling import family_weights
from sedlib.losses import mil_loss, strong_loss
from sedlib.models import CRNN
from sedlib.pooling import running_mean

STEADY = 7  # frames in the running mean of a steady output; its deviation is 2 frames
BETA = 0.5  # of the power pooling of a steady output
MIL_WEIGHT = 0.1  # beside realignment
TOGETHER = 50_000  # frames, about, that share one Gaussian model in `align_clips`
K = dict(on="mean", sharp="old")


def mixed_loss(logits: Tensor, lengths: Tensor, batch: Batch, spectra: Tensor, **realignment: Any) -> Tensor:
    """The sum of a loss for each kind of label, each a mean over the clips that have it (section 4.6).

    `logits` is ``(batch, time, 2 * class)``: a *sharp* output for each class, then a *steady* one, which is
    averaged over time before it is used. Max pooling lets the first find a call of a frame or two, and the
    average keeps the second from marking only the clearest frames of a long sound. The last two arguments
    are those of `sedlib.alignment.realign`.

    ======= ================================================ =========================================
    Known   Sharp                                            Steady
    ======= ================================================ =========================================
    times   frame cross-entropy                              the same
    order   that against the realigned frames, and a tenth   the same
            of even MIL by linear softmax
    tags    MIL by max, and even MIL by linear softmax       even MIL by max, and by power pooling
    ======= ================================================ =========================================
    """
    sharp, steady = logits.chunk(2, dim=2)
    steady = running_mean(steady, STEADY, lengths=lengths)
    losses = []
    for kind in sorted(set(batch.known)):
        rows = [row for row, known in enumerate(batch.known) if known == kind]
        both, sizes = (sharp[rows], steady[rows]), lengths[rows]
        even = partial(mil_loss, tags=batch.tags[rows], lengths=sizes, even=True)
        if kind == "times":
            losses += [strong_loss(z, batch.active[rows], lengths=sizes) for z in both]
        elif kind == "order":
            sequences = [batch.sequences[row] for row in rows]
            z = {"mean": (both[0] + both[1]) / 2, "sharp": both[0], "steady": both[1]}[K["on"]]
            targets = realigned_targets(z, sequences, spectra[rows], lengths=sizes, **realignment)
            losses += [
                strong_loss(z, targets, lengths=sizes) + MIL_WEIGHT * even(z, method="linear") for z in both
            ]
        else:
            power = family_weights(both[1], 0.0, BETA)
            losses += [even(both[0], method="max", even=False), even(both[0], method="linear")]
            losses += [even(both[1], method="max"), even(both[1], method="attention", attention_logits=power)]
    return torch.stack(losses).sum()


@torch.no_grad()
def align_clips(
    network: CRNN, clips: Sequence[Clip], frame_rate: float, **realignment: Any
) -> list[list[Event]]:
    """Each clip's events, with the times that a network of this loss and `realign` give their order.

    `frame_rate` is that of the network's output. The clips' own times count only for their order.
    """
    stride, found = network.architecture.stride, {}
    count = -(-sum(len(clip.features) for clip in clips) // (stride * TOGETHER))
    for rows in (range(first, len(clips), count) for first in range(min(count, len(clips)))):
        features = [clips[row].features[None] for row in rows]
        outputs = [network(x.to(network.mean.device)).cpu().chunk(2, dim=2) for x in features]
        logits = [(sharp + running_mean(steady, STEADY))[0] / 2 for sharp, steady in outputs]
        spectra = [frame_spectra(x, stride)[0] for x in features]
        sequences = [events_to_sequence(clips[row].events) for row in rows]
        z, x = (pad_sequence(parts, batch_first=True) for parts in (logits, spectra))
        aligned = realign(z, sequences, x, lengths=[len(part) for part in logits], **realignment)
        for row, sequence, alignment in zip(rows, sequences, aligned, strict=True):
            found[row] = alignment.events(sequence, frame_rate)
    return [found[row] for row in range(len(clips))]
