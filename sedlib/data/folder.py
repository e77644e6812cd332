"""A user's own recordings: a folder of audio and its label files, checked against each other."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from tqdm import tqdm

from sedlib.audio.finding import SUFFIXES, find_files
from sedlib.data.survey import Survey, choose_frame_rate, choose_sample_rate, steady_seconds, survey
from sedlib.labelfiles import KINDS, ClipLabels, InputError, Labels
from sedlib.labelfiles.names import pair_names
from sedlib.labelfiles.read import LABEL_SUFFIXES, Paths, gather_labels

LONGEST = {"tags": 3600, "order": 600, "times": 24 * 3600}  # seconds in a file; only times let it be cut up
MAX_BOUNDARIES = 5000  # in a sequence
Result = TypeVar("Result")


@dataclass(frozen=True)
class Folder:
    """The `labels` of the recordings in `root`, by their paths inside it, and a survey of each."""

    root: Path
    labels: Labels
    surveys: dict[str, Survey]

    @property
    def seconds(self) -> float:
        """The length of all the audio."""
        return sum(found.seconds for found in self.surveys.values())

    def summary(self) -> list[str]:
        """What was found, and the notes on it, a line each."""
        kinds = Counter(clip.known for clip in self.labels.clips.values())
        sizes = f"{len(self.surveys):,} files, {self.seconds / 60:,.1f} minutes"
        counts = ", ".join(f"{kinds[kind]:,} with {kind}" for kind in KINDS if kinds[kind])
        notes = [f"Note: {note}" for note in self.labels.notes]
        return [f"{sizes}, {len(self.labels.classes)} classes; {counts}", *notes]

    def sample_rate(self) -> int:
        """The sample rate that suits the sounds, in Hz."""
        return choose_sample_rate(list(self.surveys.values()))

    def frame_rate(self) -> int:
        """Frames a second to suit the shortest class; for classes with no times, the audio tells."""
        lengths: dict[str, list[float]] = {}
        for clip in self.labels.clips.values():
            for onset, offset, label in clip.events if clip.known == "times" else ():
                lengths.setdefault(label, []).append(offset - onset)
        seconds = [float(np.median(values)) for values in lengths.values()]
        if len(lengths) < len(self.labels.classes):
            seconds.append(steady_seconds(list(self.surveys.values())))
        for name, clip in self.labels.clips.items():
            if clip.known == "order" and clip.events:  # every boundary must find a frame
                seconds.append(5 * self.surveys[name].seconds / len(clip.events))
        return choose_frame_rate(min(seconds))


def open_folder(root: Path, label_files: Paths, *, skip_missing: bool = False) -> Folder:
    """Read the labels and listen through the audio. An `InputError` lists all that is wrong with either.

    With `skip_missing`, a labelled file that is absent or cannot be read is left out, and counted.
    """
    given = gather_labels(label_files)
    labels = Labels(notes=given.notes, problems=given.problems)
    files = {path.relative_to(root).as_posix() for path in find_files(root)}
    if not files:
        labels.problems.append(
            f"{root}: {'it holds no audio files' if root.is_dir() else 'this is no folder'}"
        )
        labels.check()
    paired = pair_names(given, files)
    labels.clips = {found: given.clips[name] for name, found in paired.items()}
    missing = [f"{c.where}: {name} is not in {root}" for name, c in given.clips.items() if name not in paired]
    labels.note("audio files that have no labels, left out", sorted(files - labels.clips.keys()))
    labels.clips = dict(sorted(labels.clips.items()))  # so that the order of the rows changes nothing

    def listen(name: str) -> Survey | str:
        try:
            return survey(root / name, LONGEST[labels.clips[name].known])
        except ValueError as error:
            return str(error)

    results = dict(zip(labels.clips, in_threads(listen, list(labels.clips), "checking"), strict=True))
    surveys = {name: found for name, found in results.items() if isinstance(found, Survey)}
    unreadable = [found for found in results.values() if isinstance(found, str)]
    if skip_missing:
        labels.note("labelled files that are missing or unreadable, left out", missing + unreadable)
    else:
        if len(missing) > 50:
            missing[50:] = [f"{root} lacks {len(missing) - 50:,} more; --skip-missing leaves them out"]
        labels.problems += missing + unreadable
    labels.clips = {name: labels.clips[name] for name in surveys}
    _fit_to_audio(labels, surveys, root)
    if not labels.problems and not labels.classes:
        labels.problems.append(
            f"{root}: the labels give no event for any file here, so there is nothing to learn"
        )
    return Folder(root, labels.check(), surveys)


def timed_folder(path: str) -> Folder:
    """A folder that holds its own label files, for a chapter. Chapters score times, and so need them."""
    return _timed_folder(Path(path).expanduser().absolute(), contents_digest(path))


def contents_digest(path: str) -> str:
    """Changes with the name, size or date of any audio or label file in a folder."""
    files = find_files(Path(path).expanduser().absolute(), SUFFIXES | LABEL_SUFFIXES)
    facts = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]


@lru_cache(maxsize=1)
def _timed_folder(root: Path, contents: str) -> Folder:
    folder = open_folder(root, root)
    if untimed := [clip.where for clip in folder.labels.clips.values() if clip.known != "times"]:
        raise InputError(
            [
                f"{untimed[0]}: a chapter scores event times, and {len(untimed):,} clips have none; "
                "`sedlib train` learns without them"
            ]
        )
    return folder


def in_threads(function: Callable[[str], Result], items: Sequence[str], doing: str) -> list[Result]:
    """`map`, on as many threads as PyTorch uses, with a progress bar on a terminal."""
    pool = ThreadPoolExecutor(torch.get_num_threads())
    try:
        return list(
            tqdm(pool.map(function, items), doing, len(items), leave=False, unit="file", disable=None)
        )
    finally:
        pool.shutdown(cancel_futures=True)


def _fit_to_audio(labels: Labels, surveys: dict[str, Survey], root: Path) -> None:
    """Cut events at the end of their clip, and refuse clips that are past the limits."""
    cut, outside, timed = [], [], 0
    for name, clip in labels.clips.items():
        seconds = surveys[name].seconds
        if seconds > LONGEST[clip.known]:
            limit = f"{LONGEST[clip.known] // 60:,} minutes"
            labels.problems.append(
                f"{root / name}: a file labelled with {clip.known} may last {limit}; cut it up"
            )
        elif clip.known == "order" and 2 * len(clip.events) > MAX_BOUNDARIES:
            labels.problems.append(f"{clip.where}: a sequence may have {MAX_BOUNDARIES:,} boundaries")
        elif clip.known == "times":
            events, timed = clip.events, timed + len(clip.events)
            cut += [name for event in events if event.onset < seconds < event.offset - 0.001]
            outside += [clip.where for event in events if event.onset >= seconds]
            inside = [e._replace(offset=min(e.offset, seconds)) for e in events if e.onset < seconds]
            labels.clips[name] = ClipLabels("times", inside, clip.where)
    labels.note("events cut at the end of their clip", cut)
    labels.note("events that begin after the end of their clip, dropped", outside)
    if len(outside) > max(1, timed / 2):
        labels.problems.append(
            f"{outside[0]}: most events begin after their clip ends; are the times in seconds?"
        )
