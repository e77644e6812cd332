"""What each row of a label file says of a clip, in each of the formats."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from sedlib.labelfiles.cells import (
    is_list,
    quoted,
    read_class,
    read_event,
    read_sequence,
    read_tags,
    read_time,
)
from sedlib.labelfiles.labels import ClipLabels, Labels, NamedEvent
from sedlib.labelfiles.names import YOUTUBE, without_suffix
from sedlib.labelfiles.sheet import Sheet, is_number, read_text

Said = dict[str, list[ClipLabels]]  # what each row says of each clip
Found = list[tuple[str, list[NamedEvent]]]  # the kinds of label in a row, and their events
MAX_PROBLEMS = 200  # in one file
_RAVEN_NAME = re.compile(r"(\.table\.\d+)?(\.selections|(\.birdnet)?\.selection\.table)$", re.IGNORECASE)


def add_rows(sheet: Sheet, relative: Path, said: Said, labels: Labels) -> None:
    """Add what a file says to `said`, and its notes and problems to `labels`. `relative` may name a clip."""
    own_name = _RAVEN_NAME.sub("", relative.with_suffix("").as_posix())
    if sheet.form in ("audacity", "raven") and not (sheet.rows and "file" in sheet.columns):
        said[own_name].append(ClipLabels("times", [], str(sheet.path)))
    known = _class_names(sheet) if "ids" in sheet.columns else {}
    weak, listed = _is_weak(sheet), any(map(is_list, sheet.column("sequence")))
    if len(set(sheet.column("file"))) > 1 and "into_file" not in sheet.columns:
        raise ValueError(f"{sheet.path}: a Raven table of several files needs the column File Offset (s)")
    labels.note("label columns that are filled in and not used", sheet.unused)
    unlabelled, labelled, before = [], set(), len(labels.problems)
    for line, row in sheet.rows:
        where = f"{sheet.path}, line {line}"
        if len(labels.problems) - before >= MAX_PROBLEMS:
            raise ValueError(f"{where}: gave up on this file after {MAX_PROBLEMS} problems")
        if sheet.form == "audacity" and row[0] == "\\":  # the frequencies of the label above
            continue
        try:
            cells = sheet.cells(row)
            if "ids" in cells:
                name, found = _video_row(cells, known)
            elif "filename" not in cells:
                name, found = _selection(cells, own_name)
            else:
                name, found = _table_row(
                    cells | {"onset": "", "offset": ""} if weak and _place_in_video(cells) else cells, listed
                )
        except ValueError as error:
            labels.problems.append(f"{where}: {error}")
            continue
        if not found:
            unlabelled.append((name, where, bool(cells.get("onset") or cells.get("offset"))))
        for kind, events in found:
            said[name].append(ClipLabels(kind, events, where))
            labelled.add(name)

    columns = {"times": "onset", "order": "sequence"}
    kind = next((kind for kind, column in columns.items() if column in sheet.columns and not weak), "tags")
    for name, where, timed in unlabelled:
        if name not in labelled:
            said[name].append(ClipLabels(kind, [], where))
        elif timed:
            labels.problems.append(f"{where}: the event has no label")
    labels.note("rows with times and no label, read as no event", [w for _, w, timed in unlabelled if timed])
    labels.problems += _mixed_decimals(sheet)


def _table_row(cells: dict[str, str], listed: bool) -> tuple[str, Found]:
    if not (name := cells["filename"]):
        raise ValueError("the row has no filename")
    if re.search(r"[\x00-\x1f]", name):
        raise ValueError(f"the filename {quoted(name)} holds a tab, a line break or a control character")
    if folder := cells.get("folder"):  # or the whole path
        name = folder if folder.endswith(name) else f"{folder}/{name}"
    found = []
    if cells.get("label") and (cells.get("onset") or cells.get("offset")):
        found.append(("times", [read_event(cells["onset"], cells["offset"], cells["label"])]))
    elif cells.get("label"):
        found.append(("tags", [NamedEvent(0, 1, read_class(cells["label"]))]))
    if cells.get("sequence"):
        found.append(("order", read_sequence(cells["sequence"], listed)))
    if cells.get("tags"):
        found.append(("tags", read_tags(cells["tags"])))
    return name, found


def _selection(cells: dict[str, str], own_name: str) -> tuple[str, Found]:
    """An Audacity label or a Raven selection. Raven times a run of files as if they were one."""
    event = read_event(cells["onset"], cells["offset"], cells["label"])
    if cells.get("file") and "into_file" in cells:
        start = read_time(cells["into_file"], "file offset")
        event = event._replace(onset=start, offset=round(start + event.offset - event.onset, 9))
    return cells.get("file") or own_name, [("times", [event])]


def _video_row(cells: dict[str, str], known: dict[str, str]) -> tuple[str, Found]:
    start, end = (read_time(cells[column], column) for column in ("start", "end"))
    if not re.fullmatch(r"[\w-]+", cells["video"]):
        raise ValueError(f"{quoted(cells['video'])} is not a video's ID; a spreadsheet may have changed it")
    tags = [event._replace(label=known.get(event.label, event.label)) for event in read_tags(cells["ids"])]
    return f"{cells['video']}_{start:.3f}_{end:.3f}.wav", [("tags", tags)]


def audioset_classes(path: Path) -> dict[str, str]:
    """The name of each ID in AudioSet's ``class_labels_indices.csv``, in the order of its indices."""
    lines = read_text(path).strip().splitlines() or [""]
    header = lines[0].lower().replace(" ", "")
    rows = csv.DictReader(
        [header, *lines[1:]], delimiter=max(",;\t", key=header.count), skipinitialspace=True
    )
    try:
        listed = sorted((float(r["index"]), r["mid"].strip(), r["display_name"]) for r in rows if r["mid"])
        return {mid: read_class(name.strip()) for _, mid, name in listed}
    except (KeyError, ValueError, TypeError, AttributeError):
        raise ValueError(f"{path}: every class needs an index, a mid and a display_name") from None


def _class_names(sheet: Sheet) -> dict[str, str]:
    """The name of each AudioSet ID: from the table itself, or from AudioSet's list if that lies beside it."""
    listing = sheet.path.with_name("class_labels_indices.csv")
    names = audioset_classes(listing) if listing.is_file() else {}
    for _, row in sheet.rows if sheet.form == "youtube" else ():
        # A comma inside a name has a space after it, and one between names has none.
        given, ids = re.split(",(?! )", "".join(row[3:4])), "".join(row[4:5]).split(",")
        if len(given) == len(ids) and all(given):
            names |= dict(zip(ids, given, strict=True))
    return names


def _is_weak(sheet: Sheet) -> bool:
    """In DCASE 2017's weak labels, the two times only repeat the clip's name. So may a few events."""
    if sheet.form not in ("dcase", "table") or "onset" not in sheet.columns:
        return False
    names = ("filename", "onset", "offset")
    rows = zip(*map(sheet.column, names), strict=True)
    places = [_place_in_video(dict(zip(names, row, strict=True))) for row in rows if is_number(row[1])]
    repeats = [place for place in places if place]
    return 2 * len(repeats) > len(places) and (sheet.form == "dcase" or any(start for start, _ in repeats))


def _place_in_video(cells: dict[str, str]) -> tuple[float, ...]:
    """A row's two times, if they are those in its YouTube clip's name."""
    clip = YOUTUBE.fullmatch(without_suffix(cells["filename"]).rpartition("/")[2])
    times = tuple(
        float(cell.replace(",", ".")) for cell in (cells["onset"], cells["offset"]) if is_number(cell)
    )
    return times if clip and times == (float(clip[2]), float(clip[3])) else ()


def _mixed_decimals(sheet: Sheet) -> Iterator[str]:
    """Where points and commas both occur, one of them may part thousands."""
    first: dict[str, tuple[int, str]] = {}
    places = [sheet.columns[name] for name in ("onset", "offset") if name in sheet.columns]
    for line, row in sheet.rows if places else ():
        for cell in (row[place] for place in places if place < len(row) and is_number(row[place])):
            first = {mark: (line, cell) for mark in ".," if mark in cell} | first
    if len(first) == 2:
        (_, one), (line, other) = sorted(first.values())
        yield f"{sheet.path}, line {line}: {other} and {one} use different decimal marks; use one throughout"
