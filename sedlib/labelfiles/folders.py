"""Labels with no label file: one folder a class."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from sedlib.audio.finding import find_audio
from sedlib.labelfiles.cells import quoted, read_class
from sedlib.labelfiles.labels import ClipLabels, Source, tag_events

NO_EVENTS = frozenset({"background", "noise", "other", "silence"})
_SPLIT = re.compile(r"(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?)(.?(set|data))?|fold.?\d+")


def read_class_folders(root: Path) -> Source:
    """Tag each audio file with the name of the folder, directly inside `root`, that it lies in or under."""
    source, inner = Source(root), defaultdict(set)
    for path in find_audio(root)[0].files:
        top, *below = path.relative_to(root).parts
        if not below:
            continue
        try:
            name = read_class(unicodedata.normalize("NFC", top))
        except ValueError as error:
            raise ValueError(f"{root / top}: {error}") from None
        tags = [] if name.casefold() in NO_EVENTS else [name]
        source.said[path.relative_to(root).as_posix()].append(
            ClipLabels("tags", tag_events(tags), str(root / top))
        )
        inner[top].update(below[:1] if len(below) > 1 else [""])
    _check_depth(root, inner)
    for top in inner:
        empty = top.strip().casefold() in NO_EVENTS
        source.notes["folders of clips with no events" if empty else "folders read as classes"].append(top)
    return source


def _check_depth(root: Path, inner: dict[str, set[str]]) -> None:
    """Refuse folders of sites or of splits, whose own subfolders may be the classes."""
    shared, owners = [], dict[str, str]()
    for top, names in inner.items():
        for name in names - {""}:
            numbered = re.search(r"\d", name) and not re.search(
                r"\d|^site", top.casefold()
            )  # a date or a site within a class
            outer = _SPLIT.fullmatch(top.casefold()) or top.casefold().startswith("site")
            if (
                name.casefold() in NO_EVENTS
                or (outer and len(names - {""}) > 1)
                or (owners.setdefault(name, top) != top and not numbered)
            ):
                shared.append(f"{top}/{name}")
    splits = [top for top in inner if _SPLIT.fullmatch(top.casefold())]
    if len(splits) > 1:
        raise ValueError(
            f"{root}: {quoted(splits[0])} and {quoted(splits[1])} seem to be splits, not classes"
        )
    if shared or (len(inner) == 1 and len(next(iter(inner.values())) - {""}) > 1):
        example = shared[0] if shared else next(f"{top}/{max(names)}" for top, names in inner.items())
        raise ValueError(
            f"{root}: cannot tell which folder of {quoted(example)} is the class; "
            "put each class's files directly in its folder, or give a table of labels"
        )
