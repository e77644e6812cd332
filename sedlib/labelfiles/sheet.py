"""From a text file to rows of named cells: which separator, which header, and which format."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sedlib.audio.finding import SUFFIXES

MAX_BYTES = 250_000_000  # AudioSet's largest table has 101 MB
# The headings of each column, in lower case and without spaces or punctuation. The first present is used.
HEADINGS = {
    "filename": "filename file filenames audiofile audiofilename soundfile fname filepath path",
    "folder": "filepath path folder directory dir",
    "onset": "onset onsets onsetsec onsetseconds start starts starttime starttimes timestart tmin",
    "offset": "offset offsets offsetsec offsetseconds end ends endtime endtimes timeend tmax",
    "label": "eventlabel label species annotation commonname category class event",
    "tags": "eventlabels labels tags",
    "sequence": "sequence",
}
_RAVEN = {
    "onset": "begintimes",
    "offset": "endtimes",
    "label": "annotation species commonname eventlabel label class",
    "file": "beginfile beginpath",
    "into_file": "fileoffsets",
}
_FIXED = {  # the columns of the formats that have no header, or always the same
    "audacity": ("onset", "offset", "label"),
    "dcase": ("filename", "onset", "offset", "label"),
    "youtube": ("video", "start", "end", "names", "ids"),
    "audioset": ("video", "start", "end", "ids"),
}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_TIMING = re.compile("onset|offset|(start|begin|end)(time)?(m?s|sec|min|sample|frame)")


class UnknownFormat(ValueError):
    """A file is in none of the formats."""


@dataclass
class Sheet:
    """A file's `rows` after its header, each with its line number, and the place of each named column.

    `form` is ``"table"``, ``"raven"``, ``"audacity"``, ``"dcase"``, ``"youtube"`` or ``"audioset"``.
    """

    path: Path
    form: str
    columns: dict[str, int]
    width: int
    rows: list[tuple[int, list[str]]]
    unused: Sequence[str] = ()  # other columns that could be the labels

    def column(self, name: str) -> list[str]:
        """A column's cells; none, if there is no such column."""
        place = self.columns.get(name)
        return [] if place is None else [row[place] if place < len(row) else "" for _, row in self.rows]

    def cells(self, row: list[str]) -> dict[str, str]:
        """A row's cells by name. Those that it is too short for are empty."""
        if any(row[self.width :]):
            raise ValueError(
                f"the row has more than {self.width} cells; put quotes round any that holds the separator"
            )
        return {name: row[place] if place < len(row) else "" for name, place in self.columns.items()}


def read_sheet(path: Path) -> Sheet:
    """Read a file of labels, in whichever format it is."""
    text = read_text(path)
    if not text.strip():
        if path.suffix.lower() != ".txt":
            raise ValueError(f"{path}: the file is empty")
        return _fixed(path, "audacity", [])  # as Audacity writes a track with no labels
    for recognise in (_with_header, _without_header):
        for separator in "\t;,":
            start = list(islice(_rows(text[:100_000], separator, strict=False), 30))
            if recognise(path, start) and (sheet := recognise(path, _all_rows(path, text, separator))):
                return sheet
    raise UnknownFormat(
        f"{path}: found no header with filename, and event_labels, sequence or event_label; "
        "nor is this an Audacity, Raven, DCASE 2017 or AudioSet file"
    )


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, with its accents composed."""
    if not path.is_file():
        raise ValueError(f"{path}: there is no such file or folder")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path}: a label file may have at most {MAX_BYTES // 10**6} MB; split it")
    try:
        return unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path}: this is not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with a decimal point or a decimal comma."""
    return bool(_NUMBER.fullmatch(cell))


def _rows(text: str, separator: str, **options: object) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, **options)  # type: ignore[arg-type]
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(
            f"line {line}: a quotation mark is out of place, or a cell is too long ({error})"
        ) from None


def _all_rows(path: Path, text: str, separator: str) -> list[tuple[int, list[str]]]:
    try:
        try:
            return list(_rows(text, separator, strict=True))
        except csv.Error:
            if separator != "\t":
                raise
            return list(_rows(text, separator, quoting=csv.QUOTE_NONE))  # Audacity and Raven do not quote
    except csv.Error as error:
        raise ValueError(f"{path}, {error}") from None


def _with_header(path: Path, rows: list[tuple[int, list[str]]]) -> Sheet | None:
    for place, (line, row) in enumerate(rows[:30]):
        keys, below = [re.sub(r"[\W_]", "", cell.lower()) for cell in row], rows[place + 1 :]
        if keys[:4] == ["ytid", "startseconds", "endseconds", "positivelabels"]:
            return _fixed(path, "audioset", below)
        raven = "begintimes" in keys
        columns = _columns(keys, _RAVEN if raven else HEADINGS, below)
        if not raven and ("filename" not in columns or columns.keys() <= {"filename", "folder"}):
            continue
        where, timed = f"{path}, line {line}", "onset" in columns or "offset" in columns
        for name in ("onset", "offset", "label") if timed else ():
            if name not in columns and (name != "label" or (below and "tags" not in columns)):
                wanted = "Annotation, Species or Common Name" if raven else "event_label"
                raise ValueError(f"{where}: the header has no {wanted if name == 'label' else name} column")
        for column in columns.values():
            if keys.count(keys[column]) > 1:
                raise ValueError(f"{where}: two columns are named {row[column]!r}")
        unread = [cell for cell, key in zip(row, keys, strict=True) if _TIMING.match(key)]
        if unread and not timed:
            raise ValueError(
                f"{where}: cannot use {unread[0]!r}; name the times onset and offset, in seconds"
            )
        if timed and "label" not in columns and "tags" in columns:
            columns["label"] = columns.pop("tags")
        rivals = HEADINGS["label"].split() if "label" in columns else []
        unused = [
            f"{path}: {cell}, as {row[columns['label']]} is used"
            for other, (cell, key) in enumerate(zip(row, keys, strict=True))
            if key in rivals and other != columns["label"] and _filled(other, below)
        ]
        below = [entry for entry in below if entry[1] != row]  # the header again, where tables were joined
        return Sheet(path, "raven" if raven else "table", columns, len(row), below, unused)
    return None


def _columns(keys: list[str], headings: dict[str, str], rows: list[tuple[int, list[str]]]) -> dict[str, int]:
    """Of several columns that could serve, the first that holds anything."""
    columns = {}
    for name, choices in headings.items():
        if places := [keys.index(choice) for choice in choices.split() if choice in keys]:
            filled = (place for place in places if _filled(place, rows))
            columns[name] = next(filled, places[0])
    return columns


def _filled(place: int, rows: list[tuple[int, list[str]]]) -> bool:
    return any(place < len(row) and row[place] for _, row in rows)


def _without_header(path: Path, rows: list[tuple[int, list[str]]]) -> Sheet | None:
    for place, (_, row) in enumerate(rows[:30]):
        numbers = [is_number(cell) for cell in row[:3]]
        if numbers[:2] == [True, True] and not any(row[3:]):
            form = "audacity"
        elif numbers[1:] == [True, True] and len(row) > 3:
            ids = [cell.startswith(("/m/", "/t/", "/g/")) for cell in row[3:5]]
            form = "audioset" if ids[0] else "youtube" if ids[-1] else "dcase"
        else:
            continue
        # Only a title may be passed over: a row with a number or a file's name in it may be data.
        data = (n for n, (_, r) in enumerate(rows[:place]) if any(map(is_number, r)) or _names_audio(r[0]))
        return _fixed(path, form, rows[next(data, place) :])
    return None


def _names_audio(cell: str) -> bool:
    return Path(cell).suffix.lower() in SUFFIXES


def _fixed(path: Path, form: str, rows: list[tuple[int, list[str]]]) -> Sheet:
    return Sheet(
        path, form, {name: place for place, name in enumerate(_FIXED[form])}, len(_FIXED[form]), rows
    )
