"""A corpus with less to train on: fewer clips, or clips that are mixed from fewer recordings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from sedlib.data.corpus import Clip, Corpus
from sedlib.data.mixer import Soundscapes
from sedlib.data.sources import Source

_MOST_IN_MEMORY = 4000  # clips


class Subset:
    """The clips of a split at some `rows`."""

    def __init__(self, split: Any, rows: np.ndarray) -> None:
        self.split, self.rows, self.tags = split, rows, split.tags[rows]
        self._clip = lru_cache(_MOST_IN_MEMORY)(split.__getitem__)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Clip:
        return self._clip(int(self.rows[index]))

    def waveform(self, index: int) -> np.ndarray:
        """The audio of one clip, if the split has audio."""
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
    return replace(corpus, splits=corpus.splits | {"train": Subset(split, rows)})
