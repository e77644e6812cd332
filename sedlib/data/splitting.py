"""From a user's folder to a corpus: long recordings cut up, and clips set aside."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sedlib.data.corpus import CLIPS, Clip, Corpus, Split
from sedlib.data.folder import Folder, in_threads
from sedlib.data.recordings import Excerpt, Recordings
from sedlib.embeddings import Extractor
from sedlib.features import Mel
from sedlib.labelfiles import KINDS, InputError
from sedlib.labels import Event, events_to_tags
from sedlib.streaming import file_features

PIECE = 10  # seconds; a recording with times is cut into pieces of about this length
MOST_HELD_OUT = 600  # files or clips, unless a rare class needs more


def folder_corpus(
    folder: Folder,
    mel: Mel,
    stride: int,
    *,
    seed: int,
    splits: Sequence[str],
    most: int | None = None,
    encoder: Extractor | None = None,
) -> Corpus:
    """Features for every clip, with a fifth of the clips set aside for each of the `splits` but ``train``.

    A file's clips stay together, unless they are over a tenth of all clips. Pieces start on a multiple of
    `stride` feature frames. A split that is set aside keeps the clips of at `most` so many files.
    With an `encoder`, the features are its embeddings.
    """
    classes = folder.labels.classes
    numbers = {name: number for number, name in enumerate(classes)}

    def load(name: str) -> list[tuple[Clip, Excerpt]]:
        labels = folder.labels.clips[name]
        whole = CLIPS[labels.known](file_features(folder.root / name, mel, encoder), labels.numbered(numbers))
        return _pieces(whole, name, mel.frame_rate, stride)

    files = in_threads(load, list(folder.labels.clips), "reading")
    total = sum(map(len, files))
    groups = [
        g for pieces in files for g in ([pieces] if 10 * len(pieces) <= total else [[p] for p in pieces])
    ]
    if splits and len(groups) < 5:
        raise InputError([f"{folder.root}: training needs at least 5 clips, and there are {len(groups)}"])
    traits = np.array([_traits([clip for clip, _ in group], len(classes)) for group in groups])
    rng, left, chosen = np.random.default_rng([seed, 2]), np.arange(len(groups)), {}
    for count, name in enumerate(splits):
        aside = set_aside(traits[left], 1 / (5 - count), rng)
        if not aside.any():
            raise InputError([f"{folder.root}: no class is in enough clips to spare one; each needs three"])
        chosen[name], left = left[aside][:most], left[~aside]

    def gather(members: np.ndarray) -> Split:
        clips, excerpts = zip(*(pair for member in members for pair in groups[member]), strict=True)
        return Recordings(folder.root, excerpts, len(classes), mel, clips)

    return Corpus(
        classes, mel, {name: gather(members) for name, members in {"train": left, **chosen}.items()}
    )


def set_aside(traits: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Choose about a `share` of the items, and of the holders of each trait, rarest first.

    Takes ``(items, trait)`` and returns ``(items,)``, both boolean. Every trait keeps more than half of its
    holders.
    """
    share, holders = min(share, MOST_HELD_OUT / len(traits)), traits.sum(axis=0)
    aside, taken = np.zeros(len(traits), dtype=bool), np.zeros_like(holders)
    for trait in np.argsort(holders, kind="stable"):
        for item in rng.permutation(np.flatnonzero(traits[:, trait] & ~aside)):
            if taken[trait] >= max(1, round(share * holders[trait])):
                break
            if (2 * (taken + 1) < holders)[traits[item]].all():
                aside[item], taken = True, taken + traits[item]
    return aside


def _traits(clips: Sequence[Clip], classes: int) -> np.ndarray:
    """The classes that a file holds; whether it holds none; and its kind of label."""
    tags = events_to_tags([event for clip in clips for event in clip.events], classes)
    return np.r_[tags, not tags.any(), [clips[0].known == kind for kind in KINDS]]


def _pieces(clip: Clip, name: str, frame_rate: float, stride: int) -> list[tuple[Clip, Excerpt]]:
    frames = len(clip.features)
    count = round(frames / frame_rate / PIECE)
    if clip.known != "times" or count < 2:
        return [(clip, Excerpt(name, clip.events))]
    size, pieces = stride * math.ceil(frames / count / stride), []
    times = np.array(clip.events).reshape(-1, 3)
    for first, last in pairwise([*range(0, frames, size), frames]):
        start, end = first / frame_rate, last / frame_rate
        inside = times[(times[:, 0] < end) & (times[:, 1] > start)].tolist()
        events = [Event(max(a, start) - start, min(b, end) - start, int(c)) for a, b, c in inside]
        pieces.append((Clip(clip.features[first:last], events), Excerpt(name, events, start, end)))
    return pieces
