"""The contents of a cell: a time, a class, a list of tags or a sequence."""

import csv
import re
import unicodedata
from functools import lru_cache

from sedlib.labelfiles.labels import NamedEvent
from sedlib.labelfiles.sheet import is_number

MAX_SECONDS = 31 * 24 * 3600
MAX_NAME = 200  # characters in the name of a class
_TOKEN = re.compile(rf"<(/?)(.{{1,{MAX_NAME}}}?)>(?=[\s,<]|$)|([^\s,]+)")
_STRING = "'[^']*'|\"[^\"]*\""
_PYTHON_LIST = re.compile(rf"\[({_STRING}|[,\s])*\]")  # as pandas saves one


def read_time(cell: str, column: str) -> float:
    """Seconds, from a number with a decimal point or a decimal comma."""
    if not is_number(cell):
        raise ValueError(f"the {column} is {quoted(cell) if cell else 'empty'}, not a number of seconds")
    if not 0 <= (seconds := float(cell.replace(",", "."))) <= MAX_SECONDS:
        raise ValueError(f"the {column} is {quoted(cell)}; times run from 0 to {MAX_SECONDS:,} s (31 days)")
    return seconds


def read_event(onset: str, offset: str, label: str) -> NamedEvent:
    """An event, from its three cells."""
    event = NamedEvent(read_time(onset, "onset"), read_time(offset, "offset"), read_class(label))
    if event.offset < event.onset:
        raise ValueError(f"the offset, {offset}, is before the onset, {onset}")
    return event


@lru_cache(maxsize=4096)
def read_class(cell: str) -> str:
    """The name of a class, with each run of spaces made one."""
    if any(unicodedata.category(character) == "Cc" for character in cell):
        raise ValueError(f"the label {quoted(cell)} holds a tab, a line break or a control character")
    if not (name := " ".join(re.sub("[\u200b\ufeff]", "", cell).split())):
        raise ValueError("the event has no label")
    if len(name) > MAX_NAME:
        raise ValueError(f"the label {quoted(name)} has more than {MAX_NAME} characters")
    return name


def read_tags(cell: str) -> list[NamedEvent]:
    """Classes between commas, or else between semicolons. A name that holds either goes in quotes."""
    if _PYTHON_LIST.fullmatch(cell):
        return [NamedEvent(0, 1, read_class(name[1:-1])) for name in re.findall(_STRING, cell)]
    separator = "," if "," in cell or '"' in cell else ";"
    names = next(csv.reader([cell.replace("\n", separator)], delimiter=separator, skipinitialspace=True), [])
    return [NamedEvent(0, 1, read_class(name)) for name in names if name.strip()]


def read_sequence(cell: str, listed: bool) -> list[NamedEvent]:
    """``<dog> <speech> </dog> </speech>``. A name without brackets is an onset and its offset.

    If the column is `listed`, commas or semicolons part such names, and spaces do not.
    """
    tokens = _TOKEN.findall(cell)
    if _PYTHON_LIST.fullmatch(cell) or (listed and not any(name for _, name, _ in tokens)):
        tokens = [("", "", event.label) for event in read_tags(cell)]
    events, sounding = [], dict[str, list[int]]()
    for place, (closes, name, word) in enumerate(tokens):
        if word.count("<") != word.count(">"):
            raise ValueError(f"{quoted(word)} lacks a bracket")
        name = read_class(name or word)
        if not closes:
            sounding.setdefault(name, []).append(2 * place)
        if closes and not sounding.get(name):
            raise ValueError(f"</{name}> has no onset before it")
        if closes or word:
            events.append(NamedEvent(sounding[name].pop(), 2 * place + 1, name))
    if unclosed := [name for name, onsets in sounding.items() if onsets]:
        raise ValueError(f"<{unclosed[0]}> has no offset after it")
    return events


def is_list(cell: str) -> bool:
    """Whether a sequence is bare names with commas or semicolons between them."""
    return bool(re.search("[,;]", cell)) and not any(name for _, name, _ in _TOKEN.findall(cell))


def quoted(cell: str) -> str:
    """A cell for a message: on one line, and short."""
    return repr(cell if len(cell) <= 40 else f"{cell[:40]}...")
