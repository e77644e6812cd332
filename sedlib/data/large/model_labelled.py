"""A corpus whose labels a network made, for the clips of another corpus. See `sedlib.labelling`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from sedlib.data.corpus import Clip, Corpus, Split, outline
from sedlib.data.large.index import Index, Stored, load_indices, read_about
from sedlib.labels import Event

FILE = "model_labels.npz"


@dataclass(eq=False)
class Relabelled:
    """The clips at some `rows` of a split, with the events at the same `places` of an index."""

    split: Split
    rows: np.ndarray
    index: Index
    places: np.ndarray
    classes: int

    @cached_property
    def tags(self) -> sparse.csr_array:
        """``(clips, class)``, boolean."""
        return self.index.tags(self.classes)[self.places]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Clip:
        return Clip(self.split[int(self.rows[index])].features, self.index.events(self.places[index]))

    def waveform(self, index: int) -> np.ndarray:
        """The audio of one clip, if the split has audio."""
        return self.split.waveform(int(self.rows[index]))  # type: ignore[attr-defined]

    def outline(self, index: int) -> tuple[int, list[Event]]:
        """The number of feature frames and the events of one clip."""
        return outline(self.split, int(self.rows[index]))[0], self.index.events(self.places[index])


def clip_names(split: Split) -> np.ndarray:
    """What stays the same about each clip when others come and go: its video, or else its number."""
    return split.index.names if isinstance(split, Stored) else np.arange(len(split)).astype("S")


def labels_file(name: str) -> Path | None:
    """The file of model labels in the folder `name`, if it has one."""
    path = Path(name).expanduser() / FILE
    return path if path.is_file() else None


def model_labelled_corpus(path: Path, source: Corpus) -> Corpus:
    """The clips of the `source` that a file of model labels lists."""
    about, splits, notes = read_about(path), dict[str, Split](), []
    for name, index in load_indices(path)[0].items():
        _, rows, places = np.intersect1d(clip_names(source.splits[name]), index.names, return_indices=True)
        order = places.argsort()
        splits[name] = Relabelled(
            source.splits[name], rows[order], index, places[order], len(about["classes"])
        )
        if gone := len(index.names) - len(rows):
            notes.append(f"{name}: {gone:,} of the labelled clips are no longer in {about['corpus']}")
    return Corpus(tuple(about["classes"]), source.mel, splits, notes=(*about["notes"], *notes))
