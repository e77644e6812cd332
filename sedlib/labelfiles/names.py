"""Which file a label's name stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable

from sedlib.audio.finding import SUFFIXES
from sedlib.labelfiles.labels import Labels

# DCASE 2017 and DESED name a clip after a video and a place in it, with or without a Y in front.
YOUTUBE = re.compile(r"Y?([\w-]{11})_(\d+\.\d{3})_(\d+\.\d{3})")


class Names:
    """Finds names among `known` ones, which are paths with forward slashes.

    An exact match wins. Failing that, two names may differ in their extensions, in that one has more folders
    in front, in a YouTube clip's Y and times, and last of all in letter case.
    """

    def __init__(self, known: Iterable[str]) -> None:
        self.by_stem: dict[str, list[tuple[list[str], str, str]]] = defaultdict(list)
        for name in known:
            parts, suffix = _split(name)
            self.by_stem[parts[-1].casefold()].append((parts, suffix, name))

    def find(self, name: str) -> str | None:
        """The known name that this one stands for, or None. It is a ValueError if several fit equally."""
        parts, suffix = _split(name)
        stems = [parts[-1]]
        if clip := YOUTUBE.fullmatch(parts[-1]):
            whole = "_".join(clip.groups())
            stems += [whole, f"Y{whole}", clip[1], f"Y{clip[1]}"]
        fits = defaultdict(list)
        for rank, stem in enumerate(dict.fromkeys(stems)):
            for theirs, their_suffix, known in self.by_stem.get(stem.casefold(), ()):
                pairs = list(zip([stem, *parts[-2::-1]], theirs[::-1], strict=False))
                if all(a.casefold() == b.casefold() for a, b in pairs):
                    recased = any(a != b for a, b in pairs)
                    misfit = recased, rank, -len(pairs), len(parts) != len(theirs), suffix != their_suffix
                    fits[misfit].append(known)
        best = fits[min(fits)] if fits else [None]
        if len(best) > 1:
            raise ValueError(f"{name} could be {best[0]} or {best[1]}; give its folder and its extension")
        return best[0]


def pair_names(labels: Labels, known: Collection[str]) -> dict[str, str]:
    """The known name of each clip that has one; no two share it. Doubts are added to the labels' problems."""
    owners = {name: name for name in labels.clips if name in known}
    rest = Names(name for name in known if name not in owners)
    for name, clip in labels.clips.items():
        try:
            found = None if name in known else rest.find(name)
            if found and owners.setdefault(found, name) != name:
                raise ValueError(f"{name} and {owners[found]} both stand for {found}")
        except ValueError as error:
            labels.problems.append(f"{clip.where}: {error}")
    return {name: found for found, name in owners.items()}


def without_suffix(name: str) -> str:
    """A name without the extension of an audio file, if it has one."""
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and f"{dot}{suffix}".lower() in SUFFIXES else name


def _split(name: str) -> tuple[list[str], str]:
    name = unicodedata.normalize("NFC", name).replace("\\", "/")
    stem = without_suffix(name)
    parts = [part for part in stem.split("/") if part not in ("", ".", "..")]
    return parts or [""], name[len(stem) :].lower()
