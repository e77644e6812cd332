"""DCASE 2017 task 4 and AudioSet, whose audio and label files the user brings.

The first use extracts the features and writes an index of the splits. Later ones read only that index.
"""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock

from sedlib.audio.finding import SUFFIXES
from sedlib.data.corpus import Corpus, Split
from sedlib.data.large import official_labels
from sedlib.data.large.index import Index, Stored, load_indices, read_about, save_indices
from sedlib.data.large.official_labels import (
    AUDIOSET_FILES,
    AUDIOSET_TRAINING,
    DCASE_FILES,
    Official,
    clip_name,
    video_of,
)
from sedlib.data.large.store import SECONDS, Entry, Store
from sedlib.embeddings import Extractor
from sedlib.features import Mel
from sedlib.labelfiles import InputError
from sedlib.storage import cache_folder, data_folder

OFFICIAL = ("dcase2017", "audioset")
SHORT = SECONDS - 0.1
# A video's ID, perhaps after a Y, and before the excerpt's start and end.
_NAMES = [re.compile(rf"{y}([\w-]{{11}})(?:_(\d+\.?\d*)(?:[_-]\d+\.?\d*)?)?") for y in ("", "Y")]


def official_corpus(name: str, mel: Mel, extractor: Extractor | None) -> Corpus:
    """One of the two corpora. Its `notes` count the clips that are missing, unusable or short."""
    store, path = _ready(name, mel, extractor)
    about, (indices, places) = read_about(path), load_indices(path)
    classes, splits = tuple(about["classes"]), dict[str, Split]()
    for split, index in indices.items():
        known = "times" if split in about["timed"] else "tags"
        splits[split] = Stored(store, about["shards"], places[split], index, len(classes), known)
    return Corpus(classes, mel, splits, tuple(about["targets"]), tuple(about["notes"]))


def official_contents(name: str, mel: Mel) -> str:
    """A digest of the labels and the audio behind the features: the same wherever and whenever they lie."""
    return read_about(_ready(name, mel)[1])["contents"]


def _ready(name: str, mel: Mel, extractor: Extractor | None = None) -> tuple[Store, Path]:
    """The store and the index, brought up to date with the files."""
    store, listing = Store(cache_folder() / "features", mel, extractor), _listing(name, data_folder())
    path = store.folder / f"{name}.npz"
    with FileLock(store.folder / "lock"):
        about = read_about(path) if path.exists() else {}
        whole = all((store.folder / f"{shard}.npy").exists() for shard in about.get("shards", ()))
        if about.get("listing") != listing or not whole:
            _prepare(name, store, path, listing)
    return store, path


@cache  # AudioSet has two million files to look at
def _listing(name: str, root: Path) -> str:
    """A digest of the names, sizes and dates of the files, as this process first found them."""
    labels = [root / "dcase2017" / file for file in DCASE_FILES]
    if name == "audioset":
        training = [root / name / file for file in AUDIOSET_TRAINING]
        labels += [root / name / file for file in AUDIOSET_FILES]
        labels += [path for path in training if path.is_file()] or training[:1]
    if absent := [str(path) for path in labels if not path.is_file()]:
        raise FileNotFoundError(
            f"{name} needs its official label files, which you must download: {', '.join(absent)}. "
            "See 'Paper scale' in the manual; SEDLIB_DATA names the folder."
        )
    total = 0
    for file in chain(labels, *map(_audio_files, _folders(name, root))):
        found = os.stat(file)
        fact = ascii((os.path.basename(file), found.st_size, int(found.st_mtime), found.st_mode))
        total += int.from_bytes(hashlib.sha256(fact.encode()).digest()[:6])  # in any order
    return f"{total % 2**48:012x}"


def _folders(name: str, root: Path) -> list[Path]:
    """A corpus's own folder, and then the other's: nearly all of DCASE's clips are AudioSet's too."""
    return [root / corpus for corpus in sorted(OFFICIAL, key=name.__ne__) if (root / corpus).is_dir()]


def _audio_files(folder: Path | str, above: tuple[str, ...] = ()) -> Iterator[os.DirEntry]:
    """Unlike `find_files`, this holds no list of them."""
    if (real := os.path.realpath(folder)) in above:  # a link may lead back
        return
    with os.scandir(folder) as entries:
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            if entry.is_dir():
                yield from _audio_files(entry.path, (*above, real))
            elif os.path.splitext(entry.name)[1].lower() in SUFFIXES and entry.is_file():
                yield entry


def _prepare(name: str, store: Store, path: Path, listing: str) -> None:
    root = data_folder()
    if name == "audioset":
        labels = official_labels.audioset(root / name, root / "dcase2017")
    else:
        labels = official_labels.dcase2017(root / name)
    files, strays = _match_files(name, root, labels)
    entries, chosen = store.extract(files), dict[str, Entry]()
    # The last wins: a usable file, then a faulty one, and only then the features of a file that is gone.
    for key in sorted(entries, key=lambda key: (key in files, not entries[key].fault, entries[key].shard)):
        if key in files or not entries[key].fault:
            chosen[key.split("/")[0]] = entries[key]

    shards = {shard: i for i, shard in enumerate(sorted({entry.shard for entry in chosen.values()}))}
    indices, places, notes, digest = {}, {}, labels.notes, hashlib.sha256(repr(labels.classes).encode())
    for split, clips in labels.splits.items():
        found = [chosen.get(clip) for clip in clips]
        notes.append(f"{split}: {_account(found, store.mel)}")
        usable = {clip: entry for clip, entry in zip(clips, found, strict=True) if entry and entry.frames}
        indices[split] = Index.of({clip: clips[clip] for clip in usable}, timed=split in labels.timed)
        places[split] = np.array([(shards[e.shard], e.start, e.frames) for e in usable.values()], np.int32)
        for array in (*vars(indices[split]).values(), np.array([e.checksum for e in usable.values()])):
            digest.update(array.tobytes())
    if strays:
        notes.append(f"{len(strays):,} audio files are of no listed excerpt (the first: {strays[0]})")
    if empty := [split for split in places if not len(places[split])]:
        advice = f"put the audio under {root / name}, each file named after its video, as ID.flac"
        raise InputError([f"{name} has no clips for its {empty[0]} split; {advice}", *notes])
    about: dict = {"listing": listing, "contents": digest.hexdigest()[:12], "classes": labels.classes}
    about |= {"targets": labels.targets, "timed": labels.timed, "notes": notes, "shards": list(shards)}
    save_indices(path, about, indices, places.items(), overwrite=True)


def _match_files(name: str, root: Path, labels: Official) -> tuple[dict[str, str], list[str]]:
    """The paths of the clips' files, by ``CLIP/FILE``; and the files in the corpus's folder that fit no clip.

    A name with no start stands for the excerpt that its own folder's corpus lists.
    """
    files, strays = dict[str, str](), []
    for folder in _folders(name, root):
        own = {video_of(clip): clip for clip in labels.listed.get(folder.name, ())}
        for file in sorted(entry.path for entry in _audio_files(folder)):
            stem, clips = os.path.splitext(os.path.basename(file))[0], list[str | None]()
            for match in filter(None, (pattern.fullmatch(stem) for pattern in _NAMES)):
                video, start = match.groups()  # in seconds or in milliseconds
                clips += (
                    [clip_name(video, float(start) / u) for u in (1, 1000)] if start else [own.get(video)]
                )
            if clip := next((c for c in clips if any(c in known for known in labels.listed.values())), None):
                files.setdefault(f"{clip}/{os.path.basename(file)}", file)
            elif folder.name == name:
                strays.append(file)
    return files, strays


def _account(entries: list[Entry | None], mel: Mel) -> str:
    def state(entry: Entry | None) -> str:
        if not entry or entry.fault:
            return "unusable" if entry else "missing"
        return "short" if entry.frames / mel.frame_rate < SHORT else "whole"

    count = Counter(map(state, entries))
    fault = next((f" (the first: {entry.fault})" for entry in entries if entry and entry.fault), "")
    return (
        f"{count['whole'] + count['short']:,} of {len(entries):,} clips are used, {count['short']:,} of them "
        f"under {SHORT:g} s; {count['missing']:,} are missing and {count['unusable']:,} unusable{fault}"
    )
