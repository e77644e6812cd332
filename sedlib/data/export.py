"""A corpus of the book, written out as a user's would be: a folder of audio, and tables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from sedlib.data.corpus import Corpus
from sedlib.data.mixer import Soundscapes
from sedlib.data.recordings import Recordings
from sedlib.labelfiles import ClipLabels, NamedEvent, write_table

# The kinds of label that the clips take in turn, in each table.
TABLES = {
    "tags": ("tags",),
    "order": ("order",),
    "times": ("times",),
    "mixed": ("times", *["order"] * 3, *["tags"] * 6),
}


def export(corpus: Corpus, split: str, folder: Path, clips: int) -> None:
    """Write up to so many `clips` of a split as WAV files, and their labels beside them.

    ``tags.tsv``, ``order.tsv`` and ``times.tsv`` each label every clip. Of every ten clips in ``mixed.tsv``,
    one has times, three have order and six have tags.
    """
    source = corpus.splits[split]
    if not isinstance(source, Soundscapes | Recordings):
        raise ValueError(
            "this corpus gives features and no audio; run `sedlib train` on its files themselves"
        )
    folder.mkdir(parents=True, exist_ok=True)
    labels = {}
    for index in range(min(clips, len(source))):
        name, events = f"{split}_{index:03}.wav", _events(source, index)
        samples = np.rint(32767 * source.waveform(index).clip(-1, 1)).astype(np.int16)
        wavfile.write(folder / name, source.mel.sample_rate, samples)
        labels[name] = [NamedEvent(onset, offset, corpus.classes[label]) for onset, offset, label in events]
    for table, kinds in TABLES.items():
        rows = {name: ClipLabels(kinds[i % len(kinds)], e) for i, (name, e) in enumerate(labels.items())}
        write_table(folder / f"{table}.tsv", rows)


def _events(source: Soundscapes | Recordings, index: int) -> Sequence[tuple[float, float, int]]:
    return source.outline(index)[1] if isinstance(source, Soundscapes) else source.excerpts[index].events
