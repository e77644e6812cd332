"""A few of a corpus's classes, as the 17 of DCASE 2017 are a few of AudioSet's 527 (section 3.3.2)."""

import numpy as np

from sedlib.data.corpus import Corpus, Split
from sedlib.data.subsets import Subset


def target_classes(corpus: Corpus) -> list[int]:
    """The corpus's own `targets`, or else every third class."""
    return list(corpus.targets or range(0, len(corpus.classes), 3))


def target_split(corpus: Corpus, name: str) -> str:
    """The split in which the targets are validated or tested: one of their own, where there is one."""
    return f"target_{name}" if f"target_{name}" in corpus.splits else name


def target_corpus(corpus: Corpus) -> Corpus:
    """What would have been collected for the targets alone. Other sounds still occur in it, unlabelled."""
    classes = target_classes(corpus)
    splits: dict[str, Split] = {}
    for name in ("train", "validation", "test"):
        split = corpus.splits[target_split(corpus, name)]
        holders = np.flatnonzero(split.tags[:, classes].sum(axis=1))
        splits[name] = Subset(split, holders, classes=classes)
    names = tuple(corpus.classes[c] for c in classes)
    return Corpus(names, corpus.mel, splits, tuple(range(len(classes))), corpus.notes)
