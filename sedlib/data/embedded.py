"""A corpus whose features are an extractor's embeddings, kept in the feature store."""

from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import torch

from sedlib.data.corpus import AnyClip, Corpus, Split
from sedlib.data.large.store import Entry, Store
from sedlib.embeddings import Extractor


class Embedded(Split):
    """A split that has audio, with a store's features in place of its own, extracted at first use."""

    def __init__(self, split: Split, store: Store) -> None:
        self.split, self.store, self.tags = split, store, split.tags
        self.known = split.known
        self._labels = cache(lambda index: split[index]._replace(features=torch.empty(0)))

    @cached_property
    def _entries(self) -> list[Entry]:
        return self.store.keep(self.split.waveform, len(self.split))

    def __len__(self) -> int:
        return len(self.split)

    def __getitem__(self, index: int) -> AnyClip:
        return self._labels(index)._replace(features=self.store.read(*self._entries[index][:3]))


def embedded_corpus(corpus: Corpus, extractor: Extractor, root: Path) -> Corpus:
    """The corpus with embeddings, one for each frame of its `mel`. `root` is the folder of the stores."""
    store = Store(root, corpus.mel, extractor)
    splits: dict[str, Split] = {name: Embedded(split, store) for name, split in corpus.splits.items()}
    return replace(corpus, splits=splits)
