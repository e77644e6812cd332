"""A corpus whose labels a network made, for the clips of another corpus. See `sedlib.labelling`."""

from pathlib import Path

import numpy as np

from sedlib.data.corpus import Corpus, Split
from sedlib.data.large.index import Index, load_indices, read_about
from sedlib.data.subsets import NewLabels, Subset

FILE = "model_labels.npz"


def labels_file(name: str) -> Path | None:
    """The file of model labels in the folder `name`, if it has one."""
    path = Path(name).expanduser() / FILE
    return path if path.is_file() else None


def model_labelled_corpus(path: Path, source: Corpus) -> Corpus:
    """The clips of the `source` that a file of model labels lists."""
    about, splits, notes = read_about(path), dict[str, Split](), []
    for name, index in load_indices(path)[0].items():
        splits[name] = _relabelled(source.splits[name], index, len(about["classes"]))
        if gone := len(index.names) - len(splits[name]):
            notes.append(f"{name}: {gone:,} of the labelled clips are no longer in {about['corpus']}")
    return Corpus(tuple(about["classes"]), source.mel, splits, notes=(*about["notes"], *notes))


def _relabelled(split: Split, index: Index, classes: int) -> Subset:
    """The clips of a split that an index names, in its order and with its events."""
    _, rows, places = np.intersect1d(split.names(), index.names, return_indices=True)
    order = places.argsort()
    rows, places = rows[order], places[order]
    labels = NewLabels(index.tags(classes)[places], lambda row: index.events(places[row]))
    return Subset(split, rows, labels=labels)
