"""Finding the audio files in folders, and naming them."""

import os
from collections.abc import Sequence
from pathlib import Path

_SUFFIXES = (
    "aac ac3 aif aifc aiff amr ape au caf flac m4a m4b mka mp2 mp3 oga ogg opus rf64 w64 wav wave wma wv "
    "3gp avi flv m4v mkv mov mp4 mpeg mpg mts ogv webm wmv"
)
SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())


def find_files(folder: Path, suffixes: frozenset[str] = SUFFIXES) -> list[Path]:
    """The audio and video files in a folder and under it, sorted; hidden ones are passed over."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and real not in seen)
        found += [Path(parent, name) for name in names if not name.startswith(".") and real not in seen]
        seen.add(real)  # a link may lead back
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def name_files(paths: Sequence[Path]) -> dict[str, Path]:
    """Files, and the audio files in folders, by name: a file's own, or its path inside its folder.

    If two would share a name, all are named from the folder that holds them all.
    """
    names: dict[Path, str] = {}
    for root in paths:
        files = find_files(root) if root.is_dir() else [root]
        if not files:
            raise ValueError(f"{root}: the folder holds no audio files")
        for path in files:
            name = path.relative_to(root).as_posix() if root.is_dir() else path.name
            names.setdefault(Path(os.path.abspath(path)), name)
    if len(set(names.values())) < len(names):
        common = os.path.commonpath(list(names))
        names = {path: path.relative_to(common).as_posix() for path in names}
    return {name: path for path, name in names.items()}
