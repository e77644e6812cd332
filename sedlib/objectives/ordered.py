"""The losses on a batch that learn from the order of its boundaries, and the orders that they cannot emit."""

from collections.abc import Sequence

from torch import Tensor

from sedlib.alignment.realignment import frame_spectra, realigned_targets
from sedlib.ctc import ctc_loss, frames_needed
from sedlib.ctl.loss import ctl_loss
from sedlib.data.batches import Batch
from sedlib.labels import sequence_to_labels
from sedlib.losses import strong_loss
from sedlib.models.crnn import Outputs
from sedlib.objectives.cross_entropy import mil
from sedlib.objectives.loss import LossOptions


def ctl(out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    """Connectionist temporal localisation, and perhaps MIL beside it (section 4.4)."""
    loss = ctl_loss(
        out.logits.float().sigmoid(),
        batch.sequences,
        lengths=out.lengths,
        max_concurrence=options.max_concurrence,
        rule=options.rule,
    )
    return _with_mil(loss, out, batch, options)


def edge_count(lengths: Tensor, options: LossOptions) -> int:
    """The edges of the frames of clips of these `lengths`, at which `ctl` emits boundaries."""
    return int((lengths + 1).sum())


def ctl_obstacle(sequence: list[int], frames: int, options: LossOptions) -> str:
    """Why `ctl` cannot emit a sequence in so many frames; empty if it can."""
    if len(sequence) <= options.max_concurrence * (frames + 1):
        return ""
    return f"{frames} frames cannot emit {len(sequence)} boundaries; raise max_concurrence or the frame rate"


def realign(out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    """Every frame against the times that realignment guesses, and perhaps MIL beside it."""
    spectra = frame_spectra(batch.features, batch.stride, lengths=batch.lengths)
    targets = guessed_frames(out.logits, out.lengths, batch.sequences, spectra, options)
    return _with_mil(strong_loss(out.logits, targets, lengths=out.lengths), out, batch, options)


def guessed_frames(
    logits: Tensor, lengths: Tensor, sequences: Sequence[list[int]], spectra: Tensor, options: LossOptions
) -> Tensor:
    """`realigned_targets` under these options, ``(batch, time, class)``. They are on the CPU."""
    return realigned_targets(
        logits.detach().cpu(),
        sequences,
        spectra.cpu(),
        lengths=lengths,
        widen=options.widen,
        prior=options.prior,
        wary=options.wary > 0,
        refits=options.refits,
        trust=options.trust,
        least=options.least,
    )


def ctc(out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    """Connectionist temporal classification of the boundaries."""
    return ctc_loss(out.logits, batch.sequences, lengths=out.lengths)


def ctc_obstacle(sequence: list[int], frames: int, options: LossOptions) -> str:
    """Why `ctc` cannot emit a sequence in so many frames; empty if it can."""
    if frames_needed(sequence) <= frames:
        return ""
    return f"{frames} frames cannot emit {len(sequence)} tokens; raise the frame rate"


def ctc_labels(out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    """Connectionist temporal classification of the events' classes, as for phonemes."""
    labels = [sequence_to_labels(sequence) for sequence in batch.sequences]
    return ctc_loss(out.logits, labels, lengths=out.lengths)


def ctc_labels_obstacle(sequence: list[int], frames: int, options: LossOptions) -> str:
    """Why `ctc_labels` cannot emit the classes of a sequence in so many frames; empty if it can."""
    return ctc_obstacle(sequence_to_labels(sequence), frames, options)


def _with_mil(loss: Tensor, out: Outputs, batch: Batch, options: LossOptions) -> Tensor:
    return loss + options.mil_weight * mil(out, batch, options) if options.mil_weight else loss
