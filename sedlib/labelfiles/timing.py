"""Which columns of a table hold its times, and in what unit."""

import re
from collections.abc import Collection
from functools import partial

from sedlib.labelfiles.cells import quoted
from sedlib.labelfiles.layouts import TimeHeading, time_heading
from sedlib.labelfiles.sheet import Sheet, UnknownFormat

TimeColumn = tuple[int, TimeHeading]  # its place, and what its heading says
_EVERYDAY_WORDS = (
    "from",
    "to",
    "stop",
    "finish",
    "xmin",
    "xmax",
    "t0",
    "t1",
)  # times only as a pair of numbers
_LOOKS_TIMED = re.compile(r"onset|offset|^(start|begin|end)|(start|begin|end|stop)(time)?(m?s|sec)?$")
_LOOKS_OTHERWISE = re.compile(r"freq|hz|date|day|year|lat|lon|utc|zone|endemic|endanger|weekend|friend")


def find_times(sheet: Sheet, roles: Collection[str]) -> dict[str, TimeColumn]:
    """The ``onset``, and the ``offset`` or else the ``duration``; or nothing. The sheet has some `roles`."""
    if not sheet.layout.timed:
        return {}
    found: dict[str, list[TimeColumn]] = {"onset": [], "offset": [], "duration": []}
    for place, time in enumerate(map(time_heading, sheet.keys)):
        if time:
            found[time.role].append((place, time))
    if {time.unit for _, time in found["onset"]} >= {60.0, 1.0}:
        raise ValueError(f"{sheet.where}: the onset has columns of minutes and of seconds; give it in one")
    doubt = partial(_doubt, sheet)
    onset, duration = (min(found[role], key=doubt, default=None) for role in ("onset", "duration"))
    if onset and onset[1].word != "onset":  # beside a start and an end, an offset is something else
        found["offset"].sort(key=lambda column: column[1].word == "offset")
    offset = min(found["offset"], key=doubt, default=None)
    if (
        offset
        and offset[1].word == "offset"
        and duration
        and (not onset or not sheet.holds_numbers(onset[0]))
    ):
        onset, offset = offset, None  # it is how far into the file the sound starts

    if onset and onset[1].word in _EVERYDAY_WORDS and not sheet.holds_numbers(onset[0]):
        return {}
    if onset and duration and (not offset or doubt(duration)[:2] < doubt(offset)[:2]):
        return _checked(sheet, {"onset": onset, "duration": duration}, roles)
    if onset and offset:
        return _checked(sheet, {"onset": onset, "offset": offset}, roles)
    if (lone := onset or offset) and lone[1].word not in _EVERYDAY_WORDS:
        kind = ValueError if "filename" in roles or sheet.holds_numbers(lone[0]) else UnknownFormat
        raise kind(f"{sheet.where}: the header has no {'offset' if onset else 'onset'} column")
    _refuse_unread(sheet)
    return {}


def _doubt(sheet: Sheet, column: TimeColumn) -> tuple[bool, ...]:
    """Clock times, samples and the times of a longer stretch come last."""
    place, time = column
    return not sheet.holds_numbers(place), time.unit == 0, bool(time.of), time.word != "onset"


def _checked(sheet: Sheet, times: dict[str, TimeColumn], roles: Collection[str]) -> dict[str, TimeColumn]:
    (start, first), (end, second) = times.values()
    if "filename" not in roles and sheet.values(start) and not sheet.holds_numbers(start):
        kind = ValueError if "label" in roles else UnknownFormat
        raise kind(f"{sheet.where}: {quoted(sheet.header[start])} holds no numbers of seconds")
    for place, time in times.values():
        if time.unit == 0:
            raise ValueError(
                f"{sheet.where}: cannot use {quoted(sheet.header[place])}, which counts samples or frames; "
                "give the times in seconds, as onset and offset"
            )
    units = {first.unit, second.unit}
    if None in units and units - {None, 1.0}:
        raise ValueError(
            f"{sheet.where}: only one of {quoted(sheet.header[start])} and {quoted(sheet.header[end])} "
            "states its unit; state both"
        )
    return times


def _refuse_unread(sheet: Sheet) -> None:
    """To read a table as tags would pass over any times that it has under other names."""
    numeric = [
        key
        for place, key in enumerate(sheet.keys)
        if sheet.holds_numbers(place) and not sheet.is_binary(place)
    ]
    suspects = [key for key in numeric if _LOOKS_TIMED.search(key) and not _LOOKS_OTHERWISE.search(key)]
    if {"time", "duration"} <= set(numeric):
        suspects = ["time", "duration"]
    if len(suspects) > 1 or any(key.startswith(("onset", "offset", "start", "begin")) for key in suspects):
        heading = sheet.header[sheet.keys.index(suspects[0])]
        raise ValueError(
            f"{sheet.where}: cannot use {quoted(heading)}; name the times onset and offset, in seconds"
        )
