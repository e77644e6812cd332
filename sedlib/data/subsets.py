"""Some rows of a split; and a corpus with fewer clips, or with clips mixed from fewer recordings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from sedlib.data.corpus import AnyClip, Clip, Corpus, Split, TaggedClip, Tags, as_split
from sedlib.data.mixer import Soundscapes
from sedlib.data.sources import Source
from sedlib.labels import Event, keep_classes

_MOST_IN_MEMORY = 4000  # clips


class NewLabels(NamedTuple):
    """The `tags` of some clips, and the `events` of each by its index, with their times."""

    tags: Tags
    events: Callable[[int], list[Event]]


class Subset(Split):
    """The clips of a split at some `rows`.

    Parameters
    ----------
    labels
        Replace the clips' own, row for row.
    classes
        Keep the labels of these alone, numbered afresh.
    remember
        Keep so many clips in memory once they are made.
    """

    def __init__(
        self,
        split: Split,
        rows: np.ndarray,
        *,
        labels: NewLabels | None = None,
        classes: Sequence[int] | None = None,
        remember: int = 0,
    ) -> None:
        self.split, self.rows, self.labels, self.classes = as_split(split), rows, labels, classes
        self.known = "times" if labels else self.split.known
        tags = labels.tags if labels else split.tags[rows]
        self.tags = tags if classes is None else tags[:, classes]
        self._clip = lru_cache(remember)(split.__getitem__)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> AnyClip:
        clip = self._clip(int(self.rows[index]))
        if self.labels:
            clip = Clip(clip.features, self.labels.events(index))
        if self.classes is None:
            return clip
        if isinstance(clip, TaggedClip):
            places = [place for place, label in enumerate(self.classes) if label in clip.tags]
            return TaggedClip(clip.features, places)
        return clip._replace(events=keep_classes(clip.events, self.classes))

    def outline(self, index: int) -> tuple[int, list[Event]]:
        frames, events = self.split.outline(int(self.rows[index]))
        if self.labels:
            events = self.labels.events(index)
        return frames, events if self.classes is None else keep_classes(events, self.classes)

    def waveform(self, index: int) -> np.ndarray:
        return self.split.waveform(int(self.rows[index]))


def smaller_corpus(corpus: Corpus, *, clips: int, recordings: int, seed: int) -> Corpus:
    """Keep so many training `clips`, drawn by the `seed`. The other splits stay whole.

    Of soundscapes, the first clips are kept, and the seed draws the `recordings` of each class that they are
    mixed from; 0 for all. With one seed, a smaller draw is part of a larger one.
    """
    split, rng = corpus.splits["train"], np.random.default_rng([seed, 3])
    if isinstance(split, Soundscapes):
        rows, whole = np.arange(min(clips, len(split))), split.sources

        def drawn() -> list[Sequence[Source]]:
            return [
                [own[i] for i in sorted(rng.permutation(len(own))[: recordings or None])] for own in whole()
            ]

        split = replace(split, sources=cache(drawn), size=len(rows))
    else:
        rows = np.sort(rng.permutation(len(split))[:clips])
    return replace(corpus, splits=corpus.splits | {"train": Subset(split, rows, remember=_MOST_IN_MEMORY)})
