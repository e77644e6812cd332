"""Corpora of continuous recordings, whose clips come with their own labels."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sedlib.audio import ignore, load_audio
from sedlib.data.corpus import AnyClip, Clip, Corpus, Split, stack_tags
from sedlib.features import Mel, log_mel
from sedlib.labels import Event

SPLITS = ("train", "train", "train", "validation", "test")  # the files take turns


class Excerpt(NamedTuple):
    """The part of a file from `start` to `end` seconds, or to its end, with `events` timed from `start`.

    An excerpt with only tags has no events.
    """

    path: str
    events: list[Event]
    start: float = 0.0
    end: float | None = None


class Recordings(Split):
    """Excerpts of the files in a folder. Their `clips`, unless given, are computed at first use and kept."""

    in_memory = True

    def __init__(
        self, folder: Path, excerpts: Sequence[Excerpt], classes: int, mel: Mel, clips: Sequence[AnyClip] = ()
    ) -> None:
        self.folder, self.excerpts, self.mel = folder, excerpts, mel
        tags = [clip.tags for clip in clips]
        tags += [frozenset(label for _, _, label in excerpt.events) for excerpt in excerpts[len(clips) :]]
        self.tags = stack_tags(tags, classes)
        self._clips: dict[int, AnyClip] = dict(enumerate(clips))

    def __len__(self) -> int:
        return len(self.excerpts)

    def __getitem__(self, index: int) -> AnyClip:
        if index not in self._clips:
            features = log_mel(self.waveform(index), self.mel.sample_rate, mel=self.mel)
            self._clips[index] = Clip(features, self.excerpts[index].events)
        return self._clips[index]

    def waveform(self, index: int) -> np.ndarray:
        """The audio of one clip, at the features' sample rate."""
        (path, _, start, end), rate = self.excerpts[index], self.mel.sample_rate
        whole = _decode(self.folder / path, rate)
        return whole[round(start * rate) : None if end is None else round(end * rate)]

    def title(self, index: int) -> str:
        return f"{index} ({self.excerpts[index].path})"


def recorded_corpus(
    folder: Path, excerpts: Sequence[Excerpt], classes: Sequence[str], *, mel: Mel, held_out: int
) -> Corpus:
    """Split by file: of every five, in order of first mention, three train, one validates and one tests.

    A held-out split keeps its first `held_out` clips, if it has more.
    """
    paths = dict.fromkeys(excerpt.path for excerpt in excerpts)
    split_of = {path: SPLITS[number % len(SPLITS)] for number, path in enumerate(paths)}
    splits: dict[str, Split] = {}
    for name in dict.fromkeys(SPLITS):
        members = [excerpt for excerpt in excerpts if split_of[excerpt.path] == name]
        splits[name] = Recordings(
            folder, members if name == "train" else members[:held_out], len(classes), mel
        )
    return Corpus(tuple(classes), mel, splits)


@lru_cache(maxsize=1)  # neighbours often share a file
def _decode(path: Path, sample_rate: int) -> np.ndarray:
    return load_audio(path, sample_rate, note=ignore)  # a folder's notes are given when it is opened
