"""Whether clips have the kind of label that a loss learns from.

A clip with tags or order alone still holds events, whose times are made up. No loss may learn from those.
"""

from collections.abc import Sequence

from sedlib.data.batches import Batch, Sampler
from sedlib.data.corpus import Clip, Split
from sedlib.data.recordings import Recordings
from sedlib.labelfiles import KINDS
from sedlib.objectives import labels_needed, list_problems
from sedlib.recipe import Recipe

_MOST_READ = 2000  # clips that are read only to be checked


def check_training(split: Split, recipe: Recipe) -> None:
    """Refuse, by name, the training clips whose labels say too little.

    Of a large split that makes each clip on demand, only the first is read. `check_batch` sees the rest.
    """
    at_hand = isinstance(split, Sequence | Recordings) or len(split) <= _MOST_READ
    _check_split("train", split, len(split) if at_hand else 1, recipe, overlaid=recipe.overlay > 0)


def check_validation(clips: Sequence[Clip] | Split, recipe: Recipe) -> None:
    """The same for every validation clip, since their loss is reported and can steer the learning rate."""
    _check_split("validation", clips, len(clips), recipe, overlaid=False)


def check_batch(batch: Batch, positions: Sequence[int], sampler: Sampler, recipe: Recipe) -> None:
    """Refuse a batch, of the clips at some `positions` of the stream, if one's labels say too little."""
    for position, known in zip(positions, batch.known, strict=True):
        if _lacks(known, labels_needed(recipe)):
            cause = ", or an overlay took its order" if recipe.overlay else ""
            problem = f"train clip {sampler[position]}: it has only {known}{cause}"
            raise ValueError(list_problems(_heading(recipe), [problem]))


def _check_split(
    name: str, clips: Sequence[Clip] | Split, count: int, recipe: Recipe, *, overlaid: bool
) -> None:
    """Check the first `count` clips. A split whose clips are all of one kind may say so, as its `known`."""
    needs = labels_needed(recipe)
    if needs == "tags" or count == 0:
        return
    uniform = getattr(clips, "known", None)
    kinds = [uniform] if uniform else [clips[index].known for index in range(count)]
    all_alike = uniform or kinds == [kinds[0]] * len(clips)
    if name == "train" and all_alike and _lacks(kinds[0], needs):
        raise ValueError(f"{_learns(recipe)} here, and the corpus has only {kinds[0]}")

    problems = []
    for index, known in enumerate(kinds):
        if _lacks(known, needs):
            problems.append(f"{name} clip {_title(clips, index)}: it has only {known}")
        elif overlaid and known == "order":
            problems.append(f"{name} clip {_title(clips, index)}: an overlay takes its order; set overlay=0")
    if problems:
        raise ValueError(list_problems(_heading(recipe), problems))


def _lacks(known: str, needs: str) -> bool:
    return KINDS.index(known) < KINDS.index(needs)


def _title(clips: Sequence[Clip] | Split, index: int) -> str:
    return f"{index} ({clips.excerpts[index].path})" if isinstance(clips, Recordings) else str(index)


def _learns(recipe: Recipe) -> str:
    return f"loss={recipe.loss!r} learns from {labels_needed(recipe)}"


def _heading(recipe: Recipe) -> str:
    return f"{_learns(recipe)} here, and cannot use these clips. Leave them out, or use loss='mixed'."
