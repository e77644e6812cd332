"""The official label files of DCASE 2017 task 4 and of AudioSet, and the thesis's splits of them.

A clip is known by the ID of its YouTube video, so no video is on both sides of a split.
"""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sedlib.data.index import Index
from sedlib.labelfiles import InputError, read_labels
from sedlib.labelfiles.names import YOUTUBE, without_suffix
from sedlib.labelfiles.sheet import read_text
from sedlib.labels import Event

Clips = dict[str, list[Event]]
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
    """A corpus's `classes`, the events of its `splits`, those that are `timed`, and `notes` on them."""

    classes: tuple[str, ...]
    splits: dict[str, Clips]
    timed: tuple[str, ...]
    notes: list[str]
    targets: tuple[int, ...] = ()


def dcase2017(folder: Path, classes: tuple[str, ...] = DCASE_CLASSES) -> Official:
    """Training clips less a balanced validation set, the public test set, and the evaluation set."""
    splits = {}
    for split, part in (("test", "testing"), ("evaluation", "evaluation")):
        tags, times = (_read(folder / name.format(part), classes) for name in (_WEAK, _STRONG))
        # A tag that was given no times is an event of no length: it counts for tagging alone.
        for video, events in tags.items():
            timed = times.setdefault(video, [])
            timed += [Event(0, 0, e.label) for e in events if all(e.label != t.label for t in timed)]
        splits[split] = times
    train = _read(folder / _WEAK.format("training"), classes)
    notes = _keep_out(train, "DCASE 2017's test or evaluation set", *splits.values())
    # By the classes' own order, so that the same clips are drawn whichever list numbers them.
    tags = Index.of(train, timed=False).tags(len(classes))[:, [classes.index(c) for c in DCASE_CLASSES]]
    validation = _draw(train, tags, np.ones(len(DCASE_CLASSES)), DCASE_VALIDATION)
    return Official(classes, {"train": train, "validation": validation, **splits}, tuple(splits), notes)


def audioset(folder: Path, dcase_folder: Path) -> Official:
    """As in section 3.3.1. The 17 targets are validated and tested on DCASE 2017's clips."""
    listing = folder / AUDIOSET_FILES[0]
    classes = tuple(
        row[2]
        for row in csv.reader(read_text(listing).splitlines())
        if row and row[0].isdecimal() and len(row) == 3
    )
    if absent := [name for name in DCASE_CLASSES if name not in classes]:
        raise InputError([f"{listing}: it does not list {absent[0]!r}; use the official file as it is"])
    dcase, test = dcase2017(dcase_folder, classes).splits, _read(folder / AUDIOSET_FILES[1], classes)
    train: Clips = {}
    for name in AUDIOSET_TRAINING:
        train |= _read(folder / name, classes) if (folder / name).exists() else {}
    validation = {
        video: train[video] for video in dcase["validation"] if video in train and video not in test
    }
    aside = dcase["validation"], dcase["test"], dcase["evaluation"]
    notes = _keep_out(train, "DCASE 2017's validation, test or evaluation set", *aside)
    notes += _keep_out(train, "the evaluation set", test)
    wanted, tags = (Index.of(clips, timed=False).tags(len(classes)) for clips in (test, train))
    validation |= _draw(train, tags, wanted.sum(axis=0), len(test) - len(validation))
    splits = {"train": train, "validation": validation, "test": test}
    splits |= {"target_validation": dcase["validation"], "target_test": dcase["test"]}
    return Official(classes, splits, ("target_test",), notes, tuple(map(classes.index, DCASE_CLASSES)))


def _read(path: Path, classes: Sequence[str]) -> Clips:
    """A label file's events by video, in an order that does not depend on that of its rows."""
    numbers, clips = {name: number for number, name in enumerate(classes)}, {}
    labelled = read_labels(path).clips
    for name in sorted(labelled):
        clip, video = labelled.pop(name), YOUTUBE.fullmatch(without_suffix(name))
        if not video:
            raise InputError([f"{clip.where}: {name} is not named after a YouTube video and two times"])
        if unknown := sorted(clip.tags - numbers.keys()):
            raise InputError([f"{clip.where}: {unknown[0]!r} is not one of the corpus's classes"])
        if video[1] in clips:
            raise InputError([f"{clip.where}: the video {video[1]} is listed with two different excerpts"])
        clips[video[1]] = clip.numbered(numbers)
    return clips


def _keep_out(train: Clips, what: str, *others: Mapping[str, object]) -> list[str]:
    count = sum(train.pop(video, None) is not None for other in others for video in other)
    return [f"{count:,} training clips are in {what}, and are kept out of training"] * bool(count)


def _draw(train: Clips, tags: sparse.csr_array, wanted: np.ndarray, size: int) -> Clips:
    """Move `size` clips out of training, but no more than a tenth, always for the class furthest behind.

    Classes are `wanted` in some proportions, ``(class,)``. None is drawn for once it has given half.
    """
    videos, rng, columns = list(train), np.random.default_rng(0), tags.tocsc()
    queues = [iter(rng.permutation(rows)) for rows in np.split(columns.indices, columns.indptr[1:-1])]
    taken, most = np.zeros(len(wanted)), np.diff(columns.indptr) // 2 * (wanted > 0)
    drawn: Clips = {}
    while len(drawn) < min(size, len(videos) // 10) and (taken < most).any():
        label = np.where(taken < most, taken / np.maximum(wanted, 1), np.inf).argmin()
        row = next(row for row in queues[label] if videos[row] in train)
        drawn[videos[row]] = train.pop(videos[row])
        taken[tags.indices[tags.indptr[row] : tags.indptr[row + 1]]] += 1
    return drawn
