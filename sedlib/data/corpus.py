"""What training and scoring need of a corpus."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from sedlib.features import Mel
from sedlib.labels import Event, events_to_sequence, events_to_tags, merge_events


class Clip(NamedTuple):
    """The `features` of a clip, ``(frames, bands)``, and its reference `events`."""

    features: Tensor
    events: list[Event]

    @property
    def known(self) -> str:
        """What is known of the events: their ``"times"``, their ``"order"``, or only their ``"tags"``."""
        return "times"


class OrderedClip(Clip):
    """A clip whose events' times mean nothing but the order of their boundaries."""

    known = "order"


class TaggedClip(Clip):
    """A clip whose events' times mean nothing."""

    known = "tags"


CLIPS = {"tags": TaggedClip, "order": OrderedClip, "times": Clip}


class Split(Protocol):
    """Clips by index. Their `tags`, ``(clips, class)``, are known without loading any of them.

    The tags are a boolean array, or for a large corpus a sparse one of SciPy's.
    """

    @property
    def tags(self) -> Any: ...
    def __hash__(self) -> int: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Clip: ...


def outline(split: Split, index: int) -> tuple[int, list[Event]]:
    """The number of feature frames and the events of one clip; without its features, if the split can."""
    if hasattr(split, "outline"):
        return split.outline(index)
    features, events = split[index]
    return len(features), events


def has_times(clips: Sequence[Clip] | Split) -> bool:
    """Whether the events of every clip have times."""
    return all(clips[index].known == "times" for index in range(len(clips)))


@dataclass(frozen=True)
class Corpus:
    """Class names, the settings of the features, and the splits by name.

    Every corpus has ``train``, ``validation`` and ``test``. Soundscapes add ``shifted`` and
    ``shifted_validation``: the test and validation sources under other recording conditions.
    `targets` are classes to be scored on their own as well, on ``target_validation`` and ``target_test``.
    `notes` say which of a user's clips were left out, and why.
    """

    classes: tuple[str, ...]
    mel: Mel
    splits: dict[str, Split]
    targets: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()


def label_statistics(
    clips: Sequence[Sequence[Event]], seconds: Sequence[float], classes: int, frame_rate: float
) -> dict:
    """Describe the events of clips that last `seconds` each, as the thesis's Table 4.2 and Fig. 3.8 do.

    ``frequency`` is the share of clips that hold a class, and ``coverage`` the share of their time that it
    fills. ``polyphony`` is the mean number of active classes while any is. ``adjacent`` is the share of
    events whose offset directly follows their onset in the boundary sequence. ``coinciding`` is the share of
    boundaries whose nearest edge between frames, at `frame_rate`, is another's too. ``pollution`` is the
    share of a class's inactive time that lies in clips that hold it, averaged over classes (section 3.1.4).
    ``class_seconds`` is the mean length of each class's events.
    """
    clips = [merge_events(events) for events in clips]
    events = [event for clip in clips for event in clip]
    lengths = np.array([event.offset - event.onset for event in events])
    tags = np.array([events_to_tags(clip, classes) for clip in clips])
    filled = np.bincount([event.label for event in events], lengths, minlength=classes)
    sounding = [event for clip in clips for event in merge_events(e._replace(label=0) for e in clip)]
    pairs = [pair for clip in clips for pair in pairwise(events_to_sequence(clip))]
    edges = Counter((i, round(t * frame_rate)) for i, clip in enumerate(clips) for e in clip for t in e[:2])
    tagged = np.asarray(seconds) @ tags
    with np.errstate(invalid="ignore"):
        coverage, pollution = filled / tagged, (tagged - filled) / (sum(seconds) - filled)
        class_seconds = filled / np.bincount([event.label for event in events], minlength=classes)
    return {
        "frequency": tags.mean(axis=0),
        "coverage": coverage,
        "class_seconds": class_seconds,
        "events_a_clip": len(events) / len(clips),
        "one_event": np.mean([len(clip) == 1 for clip in clips]),
        "event_seconds": lengths.mean(),
        "polyphony": lengths.sum() / sum(event.offset - event.onset for event in sounding),
        "adjacent": sum(a % 2 == 0 and b == a + 1 for a, b in pairs) / len(events),
        "coinciding": sum(count for count in edges.values() if count > 1) / (2 * len(events)),
        "pollution": np.nanmean(pollution),
    }
