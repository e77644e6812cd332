"""Batches for training: which clips, how they are augmented, and how they are padded.

Training reads one endless stream of examples. The example at each position depends only on the seed and that
position, so a run can resume at any step, and processes can share a batch, with no state to carry over.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sedlib.data.augment import band_limit, hiss, overlaid, recolour
from sedlib.data.corpus import CLIPS, AnyClip, Split, Tags, known_events, stack_tags
from sedlib.features import THESIS_MEL, Mel
from sedlib.labels import events_to_frames, events_to_sequence
from sedlib.masks import send


class Batch(NamedTuple):
    """Padded `features` with their `lengths`, and the three kinds of label.

    `tags` is ``(batch, class)``, `sequences` has a list of boundaries a clip, and `active` is
    ``(batch, time, class)`` at the network's output rate, which has `stride` feature frames to a frame.
    `known` says which of the three each clip really has.
    """

    features: Tensor
    lengths: Tensor
    tags: Tensor
    sequences: list[list[int]]
    active: Tensor
    known: tuple[str, ...]
    stride: int

    def to(self, device: torch.device) -> "Batch":
        """The same batch on a device, but for its lengths: they are read on the host."""
        features, tags, active = (send(part, device) for part in (self.features, self.tags, self.active))
        return self._replace(features=features, tags=tags, active=active)


def collate(clips: Sequence[AnyClip], classes: int, frame_rate: float, stride: int) -> Batch:
    """Pad clips of `frame_rate` feature frames a second, for a network with `stride` of them to an output."""
    lengths = [len(clip.features) for clip in clips]
    events = [known_events(clip) for clip in clips]
    active = np.zeros((len(clips), math.ceil(max(lengths) / stride), classes), dtype=bool)
    for row, length in enumerate(lengths):
        frames = math.ceil(length / stride)
        active[row, :frames] = events_to_frames(events[row], frames, classes, frame_rate / stride)
    return Batch(
        pad_sequence([clip.features for clip in clips], batch_first=True),
        torch.tensor(lengths),
        torch.from_numpy(stack_tags([clip.tags for clip in clips], classes)),
        [events_to_sequence(own) for own in events],
        torch.from_numpy(active),
        tuple(clip.known for clip in clips),
        stride,
    )


class Sampler:
    """The index of the clip at each position of the stream.

    With `balance`, the classes take turns, and each goes round its own clips in a fresh random order every
    time (section 3.2.3); clips with no tags are one more class. Without it, all the clips form one round.
    """

    def __init__(self, tags: Tags, seed: int, *, balance: bool) -> None:
        groups = [np.arange(tags.shape[0])]
        if balance:
            columns = sparse.csc_array(tags)
            groups = [*np.split(columns.indices, columns.indptr[1:-1]), np.flatnonzero(tags.sum(axis=1) == 0)]
        self.groups = [group for group in groups if len(group)]
        self.seed = seed
        self._orders: dict[int, tuple[int, np.ndarray]] = {}  # each group's latest round

    def __getitem__(self, position: int) -> int:
        turn, group = divmod(position, len(self.groups))
        lap, place = divmod(turn, len(self.groups[group]))
        if group not in self._orders or self._orders[group][0] != lap:
            rng = np.random.default_rng([self.seed, 0, group, lap])
            self._orders[group] = lap, rng.permutation(self.groups[group])
        return int(self._orders[group][1][place])


def examples(
    split: Split,
    sampler: Sampler,
    positions: Iterable[int],
    *,
    augment: bool,
    overlay: float = 0.0,
    low_pass: float = 0.0,
    noise: float = 0.0,
    jitter: bool = False,
    mel: Mel = THESIS_MEL,
) -> list[AnyClip]:
    """The training examples at some positions of the stream. The options are those of a `Recipe`."""
    clips = []
    for position in positions:
        clip = split[sampler[position]]
        rng = np.random.default_rng([sampler.seed, 1, position])
        if noise and rng.random() < noise:
            clip = CLIPS[clip.known](hiss(len(clip.features), mel, rng), [])
        if overlay and rng.random() < overlay:
            clip = overlaid(clip, split[int(rng.integers(len(split)))], rng)
        if jitter and rng.random() < 0.5:
            clip = clip._replace(features=torch.cat([clip.features[1:], clip.features[-1:]]))
        if augment:
            clip = clip._replace(features=recolour(clip.features, rng))
        if low_pass and rng.random() < low_pass:
            clip = clip._replace(features=band_limit(clip.features, rng))
        clips.append(clip)
    return clips
