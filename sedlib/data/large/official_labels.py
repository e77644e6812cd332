"""The official label files of DCASE 2017 task 4 and of AudioSet, and the thesis's splits of them.

A clip is named after its YouTube video and its start, as ``-5QrBL6MzLg_60``. The two corpora take different
excerpts of a few videos, and no video is on both sides of a split.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sedlib.data.large.index import Index
from sedlib.labelfiles import InputError, read_labels
from sedlib.labelfiles.names import YOUTUBE, without_suffix
from sedlib.labelfiles.youtube import audioset_classes
from sedlib.labels import Event

# A tag that was given no times is an event of no length, as an `Index` stores it beside timed ones.
EventsByClip = dict[str, list[Event]]
DCASE_CLASSES = (
    "Train horn", "Air horn, truck horn", "Car alarm", "Reversing beeps", "Bicycle", "Skateboard",
    "Ambulance (siren)", "Fire engine, fire truck (siren)", "Civil defense siren", "Police car (siren)",
    "Screaming", "Car", "Car passing by", "Bus", "Truck", "Motorcycle", "Train",
)  # fmt: skip
DCASE_VALIDATION = 1142  # clips (section 3.1.4)
_WEAK, _STRONG = (f"groundtruth_{kind}_label_{{}}_set.csv" for kind in ("weak", "strong"))
DCASE_FILES = (
    _WEAK.format("training"),
    *(name.format(part) for part in ("testing", "evaluation") for name in (_WEAK, _STRONG)),
)
AUDIOSET_FILES = ("class_labels_indices.csv", "eval_segments.csv")
AUDIOSET_TRAINING = ("unbalanced_train_segments.csv", "balanced_train_segments.csv")


class Official(NamedTuple):
    """A corpus's `classes`, the events of its `splits`, those that are `timed`, and `notes` on them.

    `listed` has, for each corpus whose label files were read, the clips that they name.
    """

    classes: tuple[str, ...]
    splits: dict[str, EventsByClip]
    timed: tuple[str, ...]
    notes: list[str]
    listed: dict[str, set[str]]
    targets: tuple[int, ...] = ()


def clip_name(video: str, start: float) -> str:
    """The name of the excerpt from `start` seconds."""
    return f"{video}_{start:.12g}"


def video_of(name: str) -> str:
    """The ID of a clip's video."""
    return name[:11]


def dcase2017(folder: Path, classes: tuple[str, ...] = DCASE_CLASSES) -> Official:
    """Training clips less a balanced validation set, the public test set, and the evaluation set."""
    splits = {}
    for split, part in (("test", "testing"), ("evaluation", "evaluation")):
        tags, times = (_read(folder / name.format(part), classes) for name in (_WEAK, _STRONG))
        # A tag that was given no times counts for tagging alone.
        for name, events in tags.items():
            timed = times.setdefault(name, [])
            timed += [Event(0, 0, e.label) for e in events if all(e.label != t.label for t in timed)]
        splits[split] = times
    train = _read(folder / _WEAK.format("training"), classes)
    listed = {"dcase2017": {*train, *splits["test"], *splits["evaluation"]}}
    notes = _keep_out(train, "DCASE 2017's test or evaluation set", *splits.values())
    # By the classes' own order, so that the same clips are drawn whichever list numbers them.
    tags = Index.of(train, timed=False).tags(len(classes))[:, [classes.index(c) for c in DCASE_CLASSES]]
    validation = _draw(train, tags, np.ones(len(DCASE_CLASSES)), DCASE_VALIDATION)
    return Official(
        classes, {"train": train, "validation": validation, **splits}, tuple(splits), notes, listed
    )


def audioset(folder: Path, dcase_folder: Path) -> Official:
    """As in section 3.3.1. The 17 targets are validated and tested on DCASE 2017's clips."""
    listing = folder / AUDIOSET_FILES[0]
    classes = tuple(audioset_classes(listing).values())
    if absent := [name for name in DCASE_CLASSES if name not in classes]:
        raise InputError([f"{listing}: it does not list {absent[0]!r}; use the official file as it is"])
    other, test = dcase2017(dcase_folder, classes), _read(folder / AUDIOSET_FILES[1], classes)
    train: EventsByClip = {}
    for name in AUDIOSET_TRAINING:
        if (folder / name).exists():
            train |= _read(folder / name, classes)
    dcase, listed = other.splits, other.listed | {"audioset": {*train, *test}}
    shared = {*map(video_of, dcase["validation"])} - {*map(video_of, test)}
    validation = {name: events for name, events in train.items() if video_of(name) in shared}
    aside = dcase["validation"], dcase["test"], dcase["evaluation"]
    notes = _keep_out(train, "DCASE 2017's validation, test or evaluation set", *aside)
    notes += _keep_out(train, "the evaluation set", test)
    wanted, tags = (Index.of(clips, timed=False).tags(len(classes)) for clips in (test, train))
    validation |= _draw(train, tags, wanted.sum(axis=0), len(test) - len(validation))
    splits = {"train": train, "validation": validation, "test": test}
    splits |= {"target_validation": dcase["validation"], "target_test": dcase["test"]}
    return Official(
        classes, splits, ("target_test",), notes, listed, tuple(map(classes.index, DCASE_CLASSES))
    )


def _read(path: Path, classes: Sequence[str]) -> EventsByClip:
    """A label file's events by clip, in an order that does not depend on that of its rows."""
    numbers, clips = {name: number for number, name in enumerate(classes)}, {}
    labelled, seen = read_labels(path).clips, set()
    for name in sorted(labelled):
        clip, video = labelled.pop(name), YOUTUBE.fullmatch(without_suffix(name))
        if not video:
            raise InputError([f"{clip.where}: {name} is not named after a YouTube video and two times"])
        if unknown := sorted(clip.tags - numbers.keys()):
            raise InputError([f"{clip.where}: {unknown[0]!r} is not one of the corpus's classes"])
        if video[1] in seen:
            raise InputError([f"{clip.where}: the video {video[1]} is listed under two names"])
        seen.add(video[1])
        events = clip.numbered(numbers)
        if clip.known == "tags":
            events = [Event(0, 0, event.label) for event in events]
        clips[clip_name(video[1], float(video[2]))] = events
    return clips


def _keep_out(train: EventsByClip, what: str, *others: Mapping[str, object]) -> list[str]:
    videos = {video_of(name) for other in others for name in other}
    shared = [name for name in train if video_of(name) in videos]
    for name in shared:
        del train[name]
    if not shared:
        return []
    return [f"{len(shared):,} training clips are from videos in {what}, and are kept out of training"]


def _draw(train: EventsByClip, tags: sparse.csr_array, wanted: np.ndarray, size: int) -> EventsByClip:
    """Move `size` clips out of training, but no more than a tenth, always for the class furthest behind.

    Classes are `wanted` in some proportions, ``(class,)``. None is drawn for once it has given half.
    """
    names, rng, columns = list(train), np.random.default_rng(0), tags.tocsc()
    queues = [iter(rng.permutation(rows)) for rows in np.split(columns.indices, columns.indptr[1:-1])]
    taken = np.zeros(len(wanted))
    most = np.where(wanted > 0, np.diff(columns.indptr) // 2, 0)
    drawn: EventsByClip = {}
    while len(drawn) < min(size, len(names) // 10) and (taken < most).any():
        label = np.where(taken < most, taken / np.maximum(wanted, 1), np.inf).argmin()
        row = next(row for row in queues[label] if names[row] in train)
        drawn[names[row]] = train.pop(names[row])
        taken[tags.indices[tags.indptr[row] : tags.indptr[row + 1]]] += 1
    return drawn
