"""Writing label files."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sedlib.labelfiles.labels import LABEL_KINDS, ClipLabels, NamedEvent
from sedlib.storage import atomic

_COLUMNS = {"tags": ["event_labels"], "order": ["sequence"], "times": ["onset", "offset", "event_label"]}
_RAVEN = "Selection,View,Channel,Begin Time (s),End Time (s),Low Freq (Hz),High Freq (Hz),Annotation"


def write_table(path: Path, clips: Mapping[str, ClipLabels], *, overwrite: bool = True) -> None:
    """Write a native table, with the columns of each kind of label that occurs.

    It is tab-separated, unless its name ends in ``.csv``. A clip with no events gets a row with no label.
    A native table cannot hold windows or unknown spans, and a clip that has either is a ValueError.
    """
    if partial := [name for name, clip in clips.items() if clip.windows or clip.unknown]:
        raise ValueError(f"{path}: {partial[0]} has windows or unknown spans, which the table would lose")
    kinds = [kind for kind in LABEL_KINDS if any(clip.known == kind for clip in clips.values())] or ["times"]
    columns = ["filename", *(column for kind in kinds for column in _COLUMNS[kind])]
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    with (
        atomic(path, overwrite=overwrite) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns, delimiter=separator, lineterminator="\n")
        writer.writeheader()
        for name, clip in clips.items():
            for cells in _cells(clip) if clip.events else [[]]:
                writer.writerow({"filename": name, **dict(zip(_COLUMNS[clip.known], cells, strict=False))})


def write_audacity(path: Path, events: Sequence[NamedEvent], *, overwrite: bool = True) -> None:
    """Write one clip's events as an Audacity label track."""
    rows = [[_seconds(onset), _seconds(offset), label] for onset, offset, label in events]
    _write_lines(path, rows, overwrite)


def write_raven(path: Path, events: Sequence[NamedEvent], top_hz: float, *, overwrite: bool = True) -> None:
    """Write one clip's events as a Raven selection table, whose boxes reach from 0 to `top_hz`."""
    rows = [
        [str(number), "Spectrogram 1", "1", _seconds(onset), _seconds(offset), "0.0", f"{top_hz:.1f}", label]
        for number, (onset, offset, label) in enumerate(events, 1)
    ]
    _write_lines(path, [_RAVEN.split(","), *rows], overwrite)


def _cells(clip: ClipLabels) -> Iterable[list[str]]:
    if clip.known == "tags":
        return [[",".join(_tag(name) for name in sorted(clip.tags))]]
    if clip.known == "order":
        if unfit := [name for name in clip.tags if re.search("^/|>[ ,<]", name)]:
            raise ValueError(f"the class {unfit[0]!r} cannot stand in a sequence; rename it")
        return [[" ".join(f"<{'/' * offset}{name}>" for name, offset in clip.sequence())]]
    return ([_seconds(onset), _seconds(offset), label] for onset, offset, label in clip.events)


def _tag(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""')) if set(name) & set(',;"') or name[0] in "[{(" else name


def _seconds(time: float) -> str:
    """To the microsecond, with no needless zeros and no exponent."""
    whole, fraction = f"{time:.6f}".split(".")
    return f"{whole}.{fraction.rstrip('0'):0<3}"


def _write_lines(path: Path, rows: Iterable[list[str]], overwrite: bool) -> None:
    with atomic(path, overwrite=overwrite) as scratch:
        scratch.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
