"""What label files say about clips, and what is wrong with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sedlib.labels import Event, events_to_sequence, merge_events

KINDS = ("tags", "order", "times")  # each says more than the one before


class InputError(ValueError):
    """All the `problems` that were found with some files. Each is a line that names a file and a cause."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__(problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class NamedEvent(NamedTuple):
    """One occurrence of the class named `label`, from `onset` to `offset` in seconds."""

    onset: float
    offset: float
    label: str


@dataclass
class ClipLabels:
    """The `events` of a clip, of which the ``"tags"``, the ``"order"`` or the ``"times"`` are `known`.

    Under order, an event's times are the places of its boundaries in the sequence; under tags they are 0 and
    1. `where` is the file and line that first mention the clip.
    """

    known: str
    events: list[NamedEvent]
    where: str = ""

    @property
    def tags(self) -> set[str]:
        """The classes that occur."""
        return {event.label for event in self.events}

    def numbered(self, numbers: dict[str, int]) -> list[Event]:
        """The events, with each class's number in place of its name."""
        return [Event(onset, offset, numbers[label]) for onset, offset, label in self.events]

    def merged(self) -> "ClipLabels":
        """The same, with overlapping events of one class joined, and sorted by onset."""
        names = sorted(self.tags)
        events = merge_events(self.numbered({name: number for number, name in enumerate(names)}))
        return ClipLabels(self.known, [NamedEvent(a, b, names[c]) for a, b, c in events], self.where)

    def sequence(self) -> list[tuple[str, bool]]:
        """The boundaries in order: each one's class, and whether it is an offset."""
        names = sorted(self.tags)
        tokens = events_to_sequence(self.numbered({name: number for number, name in enumerate(names)}))
        return [(names[token // 2], bool(token % 2)) for token in tokens]


@dataclass
class Labels:
    """The labels of `clips`, by name. `notes` say what was changed in reading them."""

    clips: dict[str, ClipLabels] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that occur, sorted."""
        return tuple(sorted({event.label for clip in self.clips.values() for event in clip.events}))

    def note(self, what: str, places: Sequence[str]) -> None:
        """Note that something happened at some places, if it did."""
        if places:
            self.notes.append(f"{what}: {len(places):,} ({places[0]}{', ...' * (len(places) > 1)})")

    def check(self) -> "Labels":
        """Raise the problems, if there are any, as an `InputError`."""
        if self.problems:
            raise InputError(self.problems)
        return self
