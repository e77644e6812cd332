"""Reading label files. The manual's page on file formats describes them."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sedlib.audio.finding import SUFFIXES, find_files
from sedlib.labelfiles.labels import KINDS, ClipLabels, Labels
from sedlib.labelfiles.names import Names, without_suffix
from sedlib.labelfiles.rows import Said, add_rows
from sedlib.labelfiles.sheet import UnknownFormat, read_sheet

Paths = str | Path | Sequence[str | Path]
MAX_CLASSES = 5000
LABEL_SUFFIXES = frozenset({".txt", ".tsv", ".csv"})


def read_labels(paths: Paths) -> Labels:
    """Read label files, or folders of them. Overlapping events of one class are joined.

    An `InputError` lists every problem that the files have.
    """
    return gather_labels(paths).check()


def gather_labels(paths: Paths) -> Labels:
    """`read_labels`, with the problems left in the result, beside whatever could be read."""
    labels, unknown = Labels(), []
    said: Said = defaultdict(list)
    for root in as_paths(paths):
        files = find_files(root, LABEL_SUFFIXES) if root.is_dir() else [root]
        strangers = 0
        for path in files:
            try:
                relative = path.relative_to(root if root.is_dir() else root.parent)
                add_rows(read_sheet(path), relative, said, labels)
            except csv.Error as error:
                labels.problems.append(f"{path}, {error}")
            except ValueError as error:
                if root.is_dir() and isinstance(error, UnknownFormat) and not _lies_beside_audio(path):
                    unknown.append(str(path))
                    strangers += 1
                else:
                    labels.problems.append(str(error))
        if strangers == len(files):
            labels.problems.append(f"{root}: the folder holds no label files")
    labels.note("text files that hold no labels, passed over", unknown)
    _join_names(said, labels.problems)
    _settle(said, labels)
    _check_classes(labels)
    return labels


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def _lies_beside_audio(path: Path) -> bool:
    return any(path.with_suffix(suffix).exists() for suffix in SUFFIXES)


def _join_names(said: Said, problems: list[str]) -> None:
    """An Audacity or a Raven file names its clip without the extension that a table gives it."""
    bare = [name for name in said if without_suffix(name) == name]
    whole = Names(said.keys() - set(bare) if bare else ())
    for name in bare:
        try:
            if same := whole.find(name):
                said[same] += said.pop(name)
        except ValueError as error:
            problems.append(f"{said[name][0].where}: {error}")


def _settle(said: Said, labels: Labels) -> None:
    """One kind of label for each clip: the one that says most, which the others must not contradict."""
    empty, joined, several = [], [], []
    for name, parts in said.items():
        known = max((part.known for part in parts), key=KINDS.index)
        best = [part for part in parts if part.known == known]
        # A set, since Raven has a row for each view of a selection.
        events = sorted({event for part in best for event in part.events})
        clip = labels.clips[name] = ClipLabels(known, events, best[0].where)
        tags = clip.tags
        for part in parts:
            if extra := sorted(part.tags - tags):
                labels.problems.append(
                    f"{part.where}: {name} holds {extra[0]!r}, which has no {known} at {clip.where}"
                )
            elif part.known == known == "order" and part.sequence() != best[0].sequence():
                labels.problems.append(f"{part.where}: {name} has another sequence at {clip.where}")
        if known != "tags":
            labels.clips[name] = (best[0] if known == "order" else clip).merged()
        if known == "times":
            points = sum(event.onset == event.offset for event in events)
            empty += [name] * points
            joined += [name] * (len(events) - points - len(labels.clips[name].events))
        several += [name] * (len({part.where.rsplit(", line", 1)[0] for part in best}) > 1)
    labels.note("events of no length, dropped", empty)
    labels.note("events merged with another of their class that they overlap", joined)
    labels.note("clips with labels of one kind in several files, added up", several)


def _check_classes(labels: Labels) -> None:
    classes, spellings = labels.classes, defaultdict(list)
    for name in classes:
        spellings[name.casefold()].append(name)
    alike = [" and ".join(map(repr, names)) for names in spellings.values() if len(names) > 1]
    labels.note("classes that differ only in letter case, kept apart", alike)
    if len(classes) > MAX_CLASSES:
        where = next(iter(labels.clips.values())).where
        labels.problems.append(
            f"{where}: there are {len(classes):,} classes, and the limit is {MAX_CLASSES:,}"
        )
    known = set(classes)
    for name in classes:
        if len(parts := re.split(r" ?[,;|] ?", name)) > 1 and set(parts) <= known:
            where = next(clip.where for clip in labels.clips.values() if name in clip.tags)
            labels.problems.append(
                f"{where}: {name!r} may be one class or several; a list has commas, under event_labels"
            )
