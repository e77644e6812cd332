"""A few of a corpus's classes, as the 17 of DCASE 2017 are a few of AudioSet's 527 (section 3.3.2)."""

from collections.abc import Sequence

import numpy as np

from sedlib.data.corpus import Clip, Corpus, Split
from sedlib.labels import keep_classes


def target_classes(corpus: Corpus) -> list[int]:
    """The corpus's own `targets`, or else every third class."""
    return list(corpus.targets or range(0, len(corpus.classes), 3))


def target_split(corpus: Corpus, name: str) -> str:
    """The split in which the targets are validated or tested: one of their own, where there is one."""
    return f"target_{name}" if f"target_{name}" in corpus.splits else name


class Chosen:
    """The clips of a split that hold any of some `classes`, with labels for those alone, numbered afresh."""

    def __init__(self, split: Split, classes: Sequence[int]) -> None:
        self.split, self.classes = split, classes
        tags = split.tags[:, classes]
        self.indices = np.flatnonzero(tags.sum(axis=1))
        self.tags = tags[self.indices]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Clip:
        clip = self.split[int(self.indices[index])]
        return clip._replace(events=keep_classes(clip.events, self.classes))


def target_corpus(corpus: Corpus) -> Corpus:
    """What would have been collected for the targets alone. Other sounds still occur in it, unlabelled."""
    classes = target_classes(corpus)
    splits: dict[str, Split] = {
        name: Chosen(corpus.splits[target_split(corpus, name)], classes)
        for name in ("train", "validation", "test")
    }
    names = tuple(corpus.classes[c] for c in classes)
    return Corpus(names, corpus.mel, splits, tuple(range(len(classes))), corpus.notes)
