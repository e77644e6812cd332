"""From a user's folder to a corpus: long recordings cut up, and clips set aside."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from torch import Tensor

from sedlib.data.corpus import CLIPS, AnyClip, Clip, Corpus, Split, TaggedClip, known_events, stack_tags
from sedlib.data.own.folder import Folder
from sedlib.data.recordings import Excerpt, Recordings
from sedlib.data.streaming import file_features
from sedlib.embeddings import Extractor
from sedlib.features import Mel
from sedlib.labelfiles import LABEL_KINDS, InputError, Window
from sedlib.labelfiles.spans import Span, outside
from sedlib.labels import Event
from sedlib.storage import memory_for
from sedlib.system.threads import in_threads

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

    A file's clips stay together. Only where nothing is tested may those of a long file be parted, if they are
    over a tenth of all clips. Pieces start on a multiple of `stride` feature frames. A split that is set
    aside keeps the clips of at `most` so many files. With an `encoder`, the features are its embeddings.
    """
    classes = folder.labels.classes
    numbers = {name: number for number, name in enumerate(classes)}

    def load(name: str) -> list[tuple[AnyClip, Excerpt]]:
        labels = folder.labels.clips[name]
        with memory_for(folder.root / name):
            features = file_features(folder.root / name, mel, encoder)
        if labels.windows:
            return _windows(features, labels.windows, numbers, name, mel.frame_rate)
        whole = CLIPS[labels.known](features, labels.numbered(numbers))
        return _pieces(whole, labels.unknown, name, mel.frame_rate, stride)

    files = [pieces for pieces in in_threads(load, list(folder.labels.clips), "reading") if pieces]
    if "test" in splits and len(files) < 5:
        raise InputError(
            [
                f"{folder.root}: test clips must come from other recordings than training clips, "
                f"which takes at least 5 files; there are {len(files)}"
            ]
        )
    total, groups = sum(map(len, files)), []
    for pieces in files:
        if "test" in splits or 10 * len(pieces) <= total:
            groups.append(pieces)
        else:
            groups += [[piece] for piece in pieces]
    if len(groups) < (5 if splits else 1):
        raise InputError([f"{folder.root}: training needs at least 5 clips, and there are {len(groups)}"])
    traits = np.array([_traits([clip for clip, _ in group], len(classes)) for group in groups])
    rng, left, chosen = np.random.default_rng([seed, 2]), np.arange(len(groups)), {}
    for count, name in enumerate(splits):
        aside = set_aside(traits[left], 1 / (5 - count), rng)
        if not aside.any():
            items, least = ("files", "four") if "test" in splits else ("clips", "three")
            raise InputError(
                [f"{folder.root}: no class is in enough {items} to spare one; each needs {least}"]
            )
        chosen[name], left = left[aside][:most], left[~aside]

    def gather(members: np.ndarray) -> Split:
        clips, excerpts = zip(*(pair for member in members for pair in groups[member]), strict=True)
        return Recordings(folder.root, excerpts, len(classes), mel, clips)

    return Corpus(
        classes, mel, {name: gather(members) for name, members in {"train": left, **chosen}.items()}
    )


def has_long_files(folder: Folder) -> bool:
    """Whether any file is cut into pieces that are over a tenth of all the clips."""
    counts = [max(1, round(found.seconds / PIECE)) for found in folder.surveys.values()]
    return max(counts) > max(1, sum(counts) / 10)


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


def _traits(clips: Sequence[AnyClip], classes: int) -> np.ndarray:
    """The classes that a file holds; whether it holds none; and its kind of label."""
    tags = stack_tags([clip.tags for clip in clips], classes).any(axis=0)
    return np.r_[tags, not tags.any(), [clips[0].known == kind for kind in LABEL_KINDS]]


def _windows(
    features: Tensor, windows: Sequence[Window], numbers: dict[str, int], name: str, frame_rate: float
) -> list[tuple[AnyClip, Excerpt]]:
    """A tagged clip for each window of a file."""
    clips: list[tuple[AnyClip, Excerpt]] = []
    for start, end, tags in windows:
        first = min(round(start * frame_rate), len(features) - 1)
        last = max(round(end * frame_rate), first + 1)
        excerpt = Excerpt(name, [], first / frame_rate, last / frame_rate)
        clips.append((TaggedClip(features[first:last], [numbers[tag] for tag in tags]), excerpt))
    return clips


def _pieces(
    clip: AnyClip, unknown: Sequence[Span], name: str, frame_rate: float, stride: int
) -> list[tuple[AnyClip, Excerpt]]:
    """A file with times, cut into pieces that leave out its `unknown` spans."""
    frames = len(clip.features)
    if clip.known != "times" or (round(frames / frame_rate / PIECE) < 2 and not unknown):
        return [(clip, Excerpt(name, known_events(clip)))]
    cuts: list[tuple[int, int]] = []
    for start, end in outside(0, math.inf, unknown):
        first = stride * math.ceil(start * frame_rate / stride)
        last = math.floor(min(end * frame_rate, frames))
        if last - first >= 2 * stride:
            count = max(1, round((last - first) / frame_rate / PIECE))
            size = stride * math.ceil((last - first) / count / stride)
            cuts += pairwise([*range(first, last, size), last])

    times = np.array(clip.events).reshape(-1, 3)
    pieces: list[tuple[AnyClip, Excerpt]] = []
    for first, last in cuts:
        start, end = first / frame_rate, last / frame_rate
        inside = times[(times[:, 0] < end) & (times[:, 1] > start)].tolist()
        events = [Event(max(a, start) - start, min(b, end) - start, int(c)) for a, b, c in inside]
        pieces.append((Clip(clip.features[first:last], events), Excerpt(name, events, start, end)))
    return pieces
