"""The losses that a `Recipe` can name: what each reads from a batch, and what it asks of a network."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.alignment.realignment import frame_spectra, realigned_targets
from sedlib.ctc import ctc_loss, frames_needed
from sedlib.ctl.loss import ctl_loss
from sedlib.data.batches import Batch, Sampler
from sedlib.data.corpus import Corpus, outline
from sedlib.labels import Event, events_to_sequence, sequence_to_labels
from sedlib.losses import mil_loss, slat_loss, strong_loss
from sedlib.models.crnn import Outputs, TaggedOutputs
from sedlib.objectives.mixed import mixed_loss

if TYPE_CHECKING:
    from sedlib.recipe import Recipe

CTC_LOSSES = ("ctc", "ctc_labels")
_A_CLASS = {"ctc": 2, "mixed": 2}  # outputs; the other losses have one
_WEAK = ("mil", "slat", "mixed")  # tags are enough for these


def _mil(out: Outputs, batch: Batch, recipe: "Recipe") -> Tensor:
    if isinstance(out, TaggedOutputs):
        return F.binary_cross_entropy_with_logits(out.clip_logits.float(), batch.tags.float())
    if not recipe.bag:
        pooled = partial(mil_loss, out.logits, batch.tags, lengths=out.lengths, even=recipe.even)
        weights = out.attention_logits
        loss = pooled(recipe.pooling if weights is None else "attention", attention_logits=weights)
        return loss + pooled("max") if recipe.with_max else loss
    size, time = recipe.bag, out.logits.shape[1]
    lengths = (out.lengths[:, None] - torch.arange(0, time, size)).clamp(0, size).flatten()
    logits, active = (
        F.pad(frames, (0, 0, 0, -time % size)).reshape(len(lengths), size, -1)[lengths > 0]
        for frames in (out.logits, batch.active)
    )
    return mil_loss(logits, active.any(dim=1), recipe.pooling, lengths=lengths[lengths > 0])


def _ctl(out: Outputs, batch: Batch, recipe: "Recipe") -> Tensor:
    probs, most = out.logits.float().sigmoid(), recipe.max_concurrence
    loss = ctl_loss(probs, batch.sequences, lengths=out.lengths, max_concurrence=most, rule=recipe.rule)
    return loss + recipe.mil_weight * _mil(out, batch, recipe) if recipe.mil_weight else loss


def _realign(out: Outputs, batch: Batch, recipe: "Recipe") -> Tensor:
    spectra = frame_spectra(batch.features, recipe.architecture.stride, lengths=batch.lengths)
    targets = realigned_targets(
        out.logits, batch.sequences, spectra, lengths=out.lengths, widen=recipe.widen, **recipe.realignment
    )
    loss = strong_loss(out.logits, targets, lengths=out.lengths)
    return loss + recipe.mil_weight * _mil(out, batch, recipe) if recipe.mil_weight else loss


def _mixed(out: Outputs, batch: Batch, recipe: "Recipe") -> Tensor:
    spectra = frame_spectra(batch.features, recipe.architecture.stride, lengths=batch.lengths)
    return mixed_loss(out.logits, out.lengths, batch, spectra, widen=recipe.widen, **recipe.realignment)


def _ctc(out: Outputs, batch: Batch, recipe: "Recipe") -> Tensor:
    return ctc_loss(out.logits, [_tokens(recipe, s) for s in batch.sequences], lengths=out.lengths)


# Each loss reads only the kind of label that it is allowed.
LOSSES: dict[str, Callable[[Outputs, Batch, "Recipe"], Tensor]] = {
    "mil": _mil,
    "slat": lambda out, batch, recipe: slat_loss(out.logits, batch.tags, lengths=out.lengths),
    "strong": lambda out, batch, recipe: strong_loss(out.logits, batch.active, lengths=out.lengths),
    "ctl": _ctl,
    "realign": _realign,
    "ctc": _ctc,
    "ctc_labels": _ctc,
    "mixed": _mixed,
}


def loss_terms(recipe: "Recipe", lengths: Tensor) -> int:
    """What a loss is a mean over, for clips of so many output frames: bags, or frames."""
    if recipe.loss == "mil":
        return int((-(-lengths // recipe.bag)).sum()) if recipe.bag else len(lengths)
    return int(lengths.sum()) + len(lengths) * (recipe.loss == "ctl")


def output_size(loss: str, classes: int) -> int:
    """The outputs that a loss needs: one a class, two if mixed, or under CTC one a token and a blank."""
    return classes * _A_CLASS.get(loss, 1) + (loss in CTC_LOSSES)


def class_count(loss: str, outputs: int) -> int:
    """The inverse of `output_size`."""
    return (outputs - (loss in CTC_LOSSES)) // _A_CLASS.get(loss, 1)


def labels_needed(recipe: "Recipe") -> str:
    """The least that a recipe must know of every clip: its ``"tags"``, ``"order"`` or ``"times"``."""
    if recipe.loss == "strong" or recipe.bag:
        return "times"
    return "tags" if recipe.loss in _WEAK else "order"


def list_problems(heading: str, problems: list[str]) -> str:
    """A heading, and a line for each of the first ten problems."""
    lines = [heading, *problems[:10]]
    if len(problems) > 10:
        lines.append(f"and {len(problems) - 10} more")
    return "\n".join(lines)


def check_sequences(corpus: Corpus, recipe: "Recipe", sampler: Sampler) -> None:
    """Refuse, by name, the clips whose order the network has too few frames to emit."""
    if recipe.loss not in ("ctl", *CTC_LOSSES):
        return
    drawn = sorted({sampler[position] for position in range(recipe.steps * recipe.batch_size)})
    problems = []
    for name, split in corpus.splits.items():
        indices: Iterable[int] = drawn if name == "train" else range(len(split))
        for index in indices:
            if problem := _problem(*outline(split, index), len(corpus.classes), recipe):
                problems.append(f"{name} clip {index}: {problem}")
    if problems:
        raise ValueError(list_problems(f"loss={recipe.loss!r} cannot use these clips.", problems))


def _problem(feature_frames: int, events: list[Event], classes: int, recipe: "Recipe") -> str:
    if unknown := [label for _, _, label in events if label not in range(classes)]:
        return f"there is no class {unknown[0]}"
    frames = -(-feature_frames // recipe.architecture.stride)
    tokens = _tokens(recipe, events_to_sequence(events))
    if recipe.loss == "ctl" and len(tokens) > recipe.max_concurrence * (frames + 1):
        return (
            f"{frames} frames cannot emit {len(tokens)} boundaries; raise max_concurrence or the frame rate"
        )
    if recipe.loss != "ctl" and frames_needed(tokens) > frames:
        return f"{frames} frames cannot emit {len(tokens)} tokens; raise the frame rate"
    return ""


def _tokens(recipe: "Recipe", sequence: list[int]) -> list[int]:
    return sequence_to_labels(sequence) if recipe.loss == "ctc_labels" else sequence
