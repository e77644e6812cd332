"""Finding the audio files in folders, and naming them."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


SUFFIXES = _suffixes(
    "aac ac3 aif aifc aiff amr ape au bwf caf flac m4a m4b mka mp2 mp3 oga ogg opus rf64 snd sph spx w64 wav "
    "wave weba wma wv 3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv webm wmv"
)
# Recorders' own formats, which only their makers' programs decode.
_RECORDERS = _suffixes("w4v wac sud dtg x3 x3a zc")
# What usually lies beside recordings, and is plainly not one.
_COMPANIONS = _suffixes("txt tsv csv textgrid json xml md pdf xls xlsx png jpg jpeg log ini db safetensors")
_SYSTEM_FOLDERS = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "__MACOSX", "@eaDir"}


@dataclass
class Listing:
    """The `files` that were looked for in a folder, the `others`, and a line for each `unreadable` one."""

    files: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def find_files(folder: Path, suffixes: Collection[str] = SUFFIXES) -> Listing:
    """List a folder and those under it, in order. Hidden files and the system's folders are passed over."""
    listing, seen = Listing(), set()

    def refused(error: OSError) -> None:
        listing.unreadable.append(f"{error.filename}: the folder cannot be read ({error.strerror})")

    for parent, folders, names in os.walk(folder, onerror=refused, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:  # a link has led back
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _SYSTEM_FOLDERS)
        for path in (Path(parent, name) for name in names if name[0] != "."):
            if path.suffix.lower() in suffixes:
                listing.files.append(path)
            elif path.suffix.lower() in _COMPANIONS or os.path.exists(path):
                listing.others.append(path)
            else:  # it may have led to a folder
                listing.unreadable.append(f"{path}: the link leads nowhere, or cannot be followed")
    listing.files.sort()
    listing.others.sort()
    return listing


def find_audio(folder: Path) -> tuple[Listing, list[str]]:
    """List a folder's audio and video, with notes on the files that might have been some.

    A file in a recorder's own format is unreadable, unless a converted copy lies beside it.
    """
    listing = find_files(folder)
    converted = {path.with_suffix("") for path in listing.files}
    strangers = defaultdict(list)
    for path in listing.others:
        suffix = path.suffix.lower()
        if suffix in _RECORDERS and path.with_suffix("") not in converted:
            listing.unreadable.append(
                f"{path}: only its recorder's software reads {suffix}; convert it to WAV"
            )
        elif suffix not in _COMPANIONS:
            strangers[suffix].append(path)
    notes = [
        f"files with {suffix or 'no extension'}, not taken for audio: {len(paths):,} ({first_of(paths)})"
        for suffix, paths in strangers.items()
    ]
    return listing, notes


def name_files(
    paths: Sequence[Path],
    *,
    note: Callable[[str], object] = warnings.warn,
    fail: Callable[[str], object] = warnings.warn,
) -> dict[str, Path]:
    """Files, and the audio files in folders, by name: a file's own, or its path inside its folder.

    If two would share a name, all are named from the folder that holds them all. `fail` gets a line for each
    part of a folder that is unreadable, and `note` one for each kind of file that is passed over.
    """
    names: dict[Path, str] = {}
    for root in paths:
        if not os.path.isdir(root):
            names.setdefault(Path(os.path.abspath(root)), root.name)
            continue
        listing, notes = find_audio(root)
        for line in notes:
            note(line)
        for line in listing.unreadable:
            fail(line)
        if not listing.files and not listing.unreadable:
            raise ValueError(f"{root}: the folder holds no audio files")
        for path in listing.files:
            names.setdefault(Path(os.path.abspath(path)), path.relative_to(root).as_posix())
    if len(set(names.values())) < len(names):
        common = os.path.commonpath(list(names))
        names = {path: path.relative_to(common).as_posix() for path in names}
    return {name: path for path, name in names.items()}


def first_of(items: Sequence[object]) -> str:
    """For a message: the first of some items, and a sign of any more."""
    return f"{items[0]}, ..." if len(items) > 1 else str(items[0])
