"""Scoring one label file against another: what ``sedlib evaluate`` does."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sedlib.event_metrics import event_counts, segment_counts
from sedlib.labelfiles import ClipLabels, InputError
from sedlib.labelfiles.names import pair_names
from sedlib.labelfiles.read import Paths, as_paths, gather_labels
from sedlib.labels import Event, events_to_tags
from sedlib.metrics import Counts, count_errors

LEVELS = ("tagging", "segment", "event")


def evaluate(
    reference: Paths, estimate: Paths, *, segment: float = 1.0, collar: float = 0.2
) -> dict[str, Any]:
    """Tagging, segment and event scores of the clips that the reference lists, as in ``evaluate --json``.

    A clip that the estimate lacks has no detections. Segments and events are scored on the clips that have
    times in both. `segment` and `collar` are in seconds. The result also has ``notes`` on what was read.
    """
    for name, value, least in (("segment", segment, 0.001), ("collar", collar, 0)):
        if not least <= value < math.inf:
            raise ValueError(f"the {name} must be a number of seconds, {least} or more; got {value}")
    true, found = gather_labels(reference), gather_labels(estimate)
    paired = pair_names(true, found.clips)
    true_name, found_name = as_paths(reference)[0], as_paths(estimate)[0]
    problems = list(dict.fromkeys(true.problems + found.problems))
    if not problems and not true.clips:
        problems.append(f"{true_name}: the reference lists no clips")
    if not problems and found.classes and not paired:
        example = next(iter(found.clips))
        problems.append(f"{found_name}: none of its clips, such as {example}, is in {true_name}")
    if problems:
        raise InputError(problems)
    found.note("clips that the reference lacks, left out", sorted(found.clips.keys() - set(paired.values())))
    found.note(
        "clips that it lacks, taken to have no events", [name for name in true.clips if name not in paired]
    )

    nothing = ClipLabels(next((clip.known for clip in found.clips.values()), "times"), [])
    found.clips = {name: found.clips[paired[name]] if name in paired else nothing for name in true.clips}
    found.note("classes that the reference lacks", sorted(set(found.classes) - set(true.classes)))
    classes = sorted({*true.classes, *found.classes})
    numbers = {name: number for number, name in enumerate(classes)}
    guessed, real = ([clip.numbered(numbers) for clip in side.clips.values()] for side in (found, true))
    timed = [true.clips[name].known == found.clips[name].known == "times" for name in true.clips]
    counts = count_levels(guessed, real, timed, len(classes), segment=segment, collar=collar)
    return describe(counts, classes) | {
        "clips": len(timed),
        "timed_clips": sum(timed),
        "segment_seconds": segment,
        "collar_seconds": collar,
        "notes": [f"reference: {n}" for n in true.notes] + [f"estimate: {n}" for n in found.notes],
    }


def count_levels(
    found: Sequence[Sequence[Event]],
    true: Sequence[Sequence[Event]],
    timed: Sequence[bool],
    classes: int,
    *,
    segment: float = 1.0,
    collar: float = 0.2,
) -> dict[str, Counts]:
    """The errors in tagging every clip, and in the segments and events of any `timed` ones."""
    tags = ([events_to_tags(events, classes) for events in side] for side in (found, true))
    counts = {"tagging": count_errors(*tags)}
    if any(timed):
        found, true = (
            [events for events, has in zip(side, timed, strict=True) if has] for side in (found, true)
        )
        counts["segment"] = segment_counts(found, true, classes, segment=segment)
        counts["event"] = event_counts(found, true, classes, collar=collar)
    return counts


def describe(counts: Mapping[str, Counts], classes: Sequence[str]) -> dict[str, Any]:
    """For each level, its scores as fractions, its counts, and the same for each of its ``classes``.

    A level that was not counted, and a score that is undefined, is None.
    """

    def numbers(c: Counts, names: str) -> dict[str, Any]:
        scores = {name: None if math.isnan(value := getattr(c, name)) else value for name in names.split()}
        return scores | {name: int(np.sum(getattr(c, name))) for name in ("tp", "fp", "fn")}

    described: dict[str, Any] = dict.fromkeys(LEVELS)
    for level, c in counts.items():
        each = (Counts(c.tp[[i]], c.fp[[i]], c.fn[[i]]) for i in range(len(classes)))
        described[level] = numbers(
            c, "f1 macro_f1 precision recall error_rate substitutions deletions insertions"
        )
        described[level]["classes"] = {
            name: numbers(own, "f1 precision recall") for name, own in zip(classes, each, strict=True)
        }
    return described


def score_text(scores: Mapping[str, Any], extra: Mapping[str, Sequence[str]] | None = None) -> str:
    """`describe`'s scores as a table in percent. `extra` has more columns, with a cell for each class."""
    levels, extra = {level: scores[level] for level in LEVELS if scores[level]}, extra or {}

    def percents(parts: Sequence[Mapping[str, float | None]], key: str) -> list[str]:
        return ["-" if (value := part[key]) is None else f"{100 * value:.1f}" for part in parts]

    rows = [["", *(f"{level} F1" for level in levels), "clips", *extra]]
    for i, (name, tagging) in enumerate(scores["tagging"]["classes"].items()):
        f1 = percents([level["classes"][name] for level in levels.values()], "f1")
        rows.append(
            [name, *f1, str(tagging["tp"] + tagging["fn"]), *(column[i] for column in extra.values())]
        )
    rows += [[""], ["all classes", *levels]]
    totals = {"micro F1": "f1", "macro F1": "macro_f1", "precision": "precision", "recall": "recall"}
    for title, key in (totals | {"error rate": "error_rate"}).items():
        rows.append([title, *percents(list(levels.values()), key)])
    first, widths = max(len(row[0]) for row in rows), [len(heading) + 2 for heading in rows[0][1:]]
    return "\n".join(
        (row[0].ljust(first) + "".join(map(str.rjust, row[1:], widths))).rstrip() for row in rows
    )
