"""The loss of ``sedlib train``: one for clips with tags, order or times, and for sounds of any length."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sedlib.alignment.realignment import frame_spectra, realign
from sedlib.data.batches import Batch
from sedlib.data.corpus import Clip
from sedlib.labels import Event, events_to_sequence
from sedlib.learned_pooling import family_weights
from sedlib.losses import mil_loss, strong_loss
from sedlib.masks import send
from sedlib.models.crnn import CRNN, Outputs
from sedlib.objectives.loss import LossOptions
from sedlib.objectives.ordered import guessed_frames
from sedlib.pooling import running_mean

STEADY_FRAMES = 15  # in the running mean of a steady output; at 20 a second, a deviation of 0.2 s
BETA = 0.5  # of the power pooling of a steady output
MIL_WEIGHT = 0.1  # beside realignment
TOGETHER = 20_000  # frames


def mixed_loss(out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    """The sum of a loss for each kind of label, each a mean over the clips that have it (section 4.6).

    The logits are ``(batch, time, 2 * class)``: a *sharp* output for each class, then a *steady* one, which
    is averaged over time before it is used. Max pooling lets the first find a call of a frame or two, and the
    average keeps the second from marking only the clearest frames of a long sound.

    ======= ================================================ =========================================
    Known   Sharp                                            Steady
    ======= ================================================ =========================================
    times   frame cross-entropy                              the same
    order   that against the realigned frames, and a tenth   the same
            of even MIL by linear softmax
    tags    MIL by max, and even MIL by linear softmax       even MIL by max, and by power pooling
    ======= ================================================ =========================================
    """
    losses = []
    for kind in sorted(set(batch.known)):
        rows = [row for row, known in enumerate(batch.known) if known == kind]
        sizes, chosen = out.lengths[rows], send(torch.tensor(rows), out.logits.device)
        sharp, steady = _outputs(out.logits[chosen], sizes)
        frames = partial(strong_loss, lengths=sizes)
        even = partial(mil_loss, tags=batch.tags[chosen], lengths=sizes, even=True)
        if kind == "times":
            losses += [frames(z, batch.active[chosen]) for z in (sharp, steady)]
        elif kind == "order":
            sequences = [batch.sequences[row] for row in rows]
            spectra = frame_spectra(batch.features, batch.stride, lengths=batch.lengths)[chosen]
            targets = guessed_frames((sharp + steady) / 2, sizes, sequences, spectra, options)
            losses += [frames(z, targets) + MIL_WEIGHT * even(z, method="linear") for z in (sharp, steady)]
        else:
            power = family_weights(steady, 0.0, BETA)
            losses += [even(sharp, method="max", even=False), even(sharp, method="linear")]
            losses += [even(steady, method="max"), even(steady, method="attention", attention_logits=power)]
    return torch.stack(losses).sum()


@torch.no_grad()
def align_clips(network: CRNN, clips: Sequence[Clip], frame_rate: float) -> list[list[Event]]:
    """Each clip's events, with the times that a network of this loss gives their order.

    `frame_rate` is that of the network's output. The clips' own times count only for their order. The
    network is trusted as much as the Gaussian model, which is fitted to about `TOGETHER` frames at a time.
    """
    stride, found = network.architecture.stride, {}
    frames = sum(len(clip.features) for clip in clips)
    count = min(len(clips), math.ceil(frames / (stride * TOGETHER)))
    for first in range(count):
        rows = range(first, len(clips), count)
        features = [clips[row].features[None] for row in rows]
        outputs = (network(x.to(network.mean.device)).cpu() for x in features)
        logits = [torch.cat(_outputs(z, None)).mean(dim=0) for z in outputs]
        spectra = pad_sequence([frame_spectra(x, stride)[0] for x in features], batch_first=True)
        sequences, lengths = [events_to_sequence(clips[row].events) for row in rows], list(map(len, logits))
        aligned = realign(pad_sequence(logits, True), sequences, spectra, lengths=lengths, trust=1.0)
        for row, sequence, alignment in zip(rows, sequences, aligned, strict=True):
            found[row] = alignment.events(sequence, frame_rate)
    return [found[row] for row in range(len(clips))]


def _outputs(logits: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    sharp, steady = logits.chunk(2, dim=2)
    return sharp, running_mean(steady, STEADY_FRAMES, lengths=lengths)
