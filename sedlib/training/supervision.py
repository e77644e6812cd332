"""Whether clips have the kind of label that a loss learns from, and sequences that it can emit."""

from collections.abc import Iterable, Sequence

from sedlib.data.batches import Batch, Sampler
from sedlib.data.corpus import AnyClip, Corpus, Split, kinds_of
from sedlib.labelfiles import LABEL_KINDS
from sedlib.labels import Event, events_to_sequence
from sedlib.models.padding import strided
from sedlib.recipe import Recipe

_MOST_READ = 2000  # clips that are read only to be checked


def check_training(split: Split, recipe: Recipe) -> None:
    """Refuse, by name, the training clips whose labels say too little.

    Of a large split that makes each clip on demand, only the first is read. `check_batch` sees the rest.
    """
    if recipe.needs == "tags":
        return
    at_hand = split.known or split.in_memory or len(split) <= _MOST_READ
    kinds = list(kinds_of(split)) if at_hand else [split[0].known]
    if at_hand and len(set(kinds)) == 1 and _lacks(kinds[0], recipe.needs):
        raise ValueError(f"{_learns(recipe)} here, and the corpus has only {kinds[0]}")
    _check_kinds("train", split, kinds, recipe, overlaid=recipe.overlay > 0)


def check_validation(split: Split, clips: Sequence[AnyClip] | Split, recipe: Recipe) -> None:
    """The same for all the `clips` of a validation split, since their loss can steer the learning rate."""
    if recipe.needs != "tags":
        _check_kinds("validation", split, kinds_of(clips), recipe, overlaid=False)


def check_batch(batch: Batch, positions: Sequence[int], sampler: Sampler, recipe: Recipe) -> None:
    """Refuse a batch, of the clips at some `positions` of the stream, if one's labels say too little."""
    for position, known in zip(positions, batch.known, strict=True):
        if _lacks(known, recipe.needs):
            cause = ", or an overlay took its order" if recipe.overlay else ""
            problem = f"train clip {sampler[position]}: it has only {known}{cause}"
            raise ValueError(_list_problems(_heading(recipe), [problem]))


def check_sequences(corpus: Corpus, recipe: Recipe, sampler: Sampler) -> None:
    """Refuse, by name, the clips whose order the network has too few frames to emit."""
    obstacle, stride = recipe.objective.obstacle, recipe.architecture.stride
    if obstacle is None:
        return

    def problem_of(feature_frames: int, events: list[Event]) -> str:
        if unknown := [label for _, _, label in events if label not in range(len(corpus.classes))]:
            return f"there is no class {unknown[0]}"
        return obstacle(events_to_sequence(events), strided(feature_frames, stride), recipe)

    drawn = sorted({sampler[position] for position in range(recipe.steps * recipe.batch_size)})
    problems = []
    for name, split in corpus.splits.items():
        indices: Iterable[int] = drawn if name == "train" else range(len(split))
        for index in indices:
            if problem := problem_of(*split.outline(index)):
                problems.append(f"{name} clip {split.title(index)}: {problem}")
    if problems:
        raise ValueError(_list_problems(f"loss={recipe.loss!r} cannot use these clips.", problems))


def _check_kinds(name: str, split: Split, kinds: Iterable[str], recipe: Recipe, *, overlaid: bool) -> None:
    """Check the first clips of a split, which have these `kinds` of label."""
    needs = recipe.needs
    problems = []
    for index, known in enumerate(kinds):
        if _lacks(known, needs):
            problems.append(f"{name} clip {split.title(index)}: it has only {known}")
        elif overlaid and known == "order":
            problems.append(f"{name} clip {split.title(index)}: an overlay takes its order; set overlay=0")
    if problems:
        raise ValueError(_list_problems(_heading(recipe), problems))


def _lacks(known: str, needs: str) -> bool:
    return LABEL_KINDS.index(known) < LABEL_KINDS.index(needs)


def _list_problems(heading: str, problems: list[str]) -> str:
    """A heading, and a line for each of the first ten problems."""
    lines = [heading, *problems[:10]]
    if len(problems) > 10:
        lines.append(f"and {len(problems) - 10} more")
    return "\n".join(lines)


def _learns(recipe: Recipe) -> str:
    return f"loss={recipe.loss!r} learns from {recipe.needs}"


def _heading(recipe: Recipe) -> str:
    return f"{_learns(recipe)} here, and cannot use these clips. Leave them out, or use loss='mixed'."
