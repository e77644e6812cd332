"""The labels of a large corpus as a few arrays, and the splits that read their features from a store."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch.nn.functional as F
from scipy import sparse

from sedlib.data.corpus import AnyClip, Clip, Split, TaggedClip
from sedlib.data.large.store import FORMAT, SECONDS, Store
from sedlib.labels import Event
from sedlib.storage import atomic, check_format


@dataclass(eq=False)
class Index:
    """Clips by their `names`. The events of clip ``i`` are the rows from ``edges[i]`` to ``edges[i + 1]``.

    `labels` is ``(events,)``. `times` is ``(events, 2)`` in seconds, or empty where only tags are known.
    """

    names: np.ndarray
    edges: np.ndarray
    labels: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, clips: Mapping[str, Sequence[Event]], *, timed: bool) -> "Index":
        """The index of some clips' events."""
        edges = np.cumsum([0, *map(len, clips.values())])
        labels = np.fromiter((e.label for events in clips.values() for e in events), np.int16)
        times = np.fromiter((e[:2] for events in clips.values() for e in events if timed), (float, 2))
        return cls(np.array(list(clips), "S"), edges, labels, times)

    def classes(self, index: int) -> list[int]:
        """One clip's classes."""
        return self.labels[self._rows(index)].tolist()

    def events(self, index: int) -> list[Event]:
        """One clip's events; none where only tags are known."""
        if not len(self.times):
            return []
        pairs = zip(self.times[self._rows(index)].tolist(), self.classes(index), strict=True)
        return [Event(onset, offset, label) for (onset, offset), label in pairs]

    def _rows(self, index: int) -> slice:
        return slice(*self.edges[index : index + 2])

    def tags(self, classes: int) -> sparse.csr_array:
        """``(clips, class)``, boolean."""
        parts = np.ones(len(self.labels), bool), self.labels.astype(np.int32), self.edges.astype(np.int32)
        tags = sparse.csr_array(parts, shape=(len(self.names), classes))
        tags.sum_duplicates()
        return tags


@dataclass(eq=False)
class Stored(Split):
    """A split whose features are in a `store`; `places` has each clip's shard, first frame and frames.

    A short clip is filled up with silence: a batch of unequal clips takes half as long again to train on.
    """

    store: Store
    shards: Sequence[str]
    places: np.ndarray
    index: Index
    classes: int
    known: str

    def __post_init__(self) -> None:
        self.tags = self.index.tags(self.classes)

    @property
    def frames(self) -> int:
        """The length of every clip."""
        return math.ceil(SECONDS * self.store.mel.sample_rate / self.store.mel.hop)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: int) -> AnyClip:
        shard, start, frames = self.places[index].tolist()
        features = self.store.read(self.shards[shard], start, frames)
        features = F.pad(features, (0, 0, 0, self.frames - frames), value=self.store.silence)
        if self.known == "tags":
            return TaggedClip(features, self.index.classes(index % len(self)))
        return Clip(features, self.index.events(index % len(self)))

    def outline(self, index: int) -> tuple[int, list[Event]]:
        """The number of feature frames and the events of one clip, without reading its features."""
        return self.frames, self.index.events(index)

    def names(self) -> np.ndarray:
        """Each clip's video and start."""
        return self.index.names


def save_indices(
    path: Path, about: dict[str, Any], indices: Mapping[str, Index], more: Iterable = (), *, overwrite: bool
) -> None:
    """Write some splits' indices, `more` named arrays and the facts `about` them to one ``.npz`` file."""
    arrays = {
        f"{split}.{key}": array for split, index in indices.items() for key, array in vars(index).items()
    }
    facts = json.dumps({"format": FORMAT, "splits": list(indices), **about})
    with atomic(path, overwrite=overwrite) as scratch:
        np.savez(scratch, about=facts, **arrays, **dict(more))


def read_about(path: Path) -> dict[str, Any]:
    """The facts in such a file, without its arrays."""
    try:
        with np.load(path) as file:
            about = json.loads(file["about"].item())
        version = about["format"]
    except (BadZipFile, ValueError, KeyError, EOFError):
        raise ValueError(f"{path} is damaged; delete it and make it again") from None
    check_format(path, version, FORMAT)
    return about


def load_indices(path: Path) -> tuple[dict[str, Index], dict[str, np.ndarray]]:
    """The indices in such a file, and its other arrays."""
    splits = read_about(path)["splits"]
    with np.load(path) as file:
        arrays = dict(file)
    indices = {split: Index(*(arrays.pop(f"{split}.{f.name}") for f in fields(Index))) for split in splits}
    return indices, arrays
