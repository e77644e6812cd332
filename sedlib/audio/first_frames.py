"""Telling why the timestamps of an Ogg or FLAC file start late.

A piece that was cut from a longer stream starts at its first sound. A file whose first frames are damaged
starts at 0 s. FFmpeg reports both alike; only the second has bytes between its headers and that sound.
"""

from pathlib import Path
from typing import BinaryIO

from sedlib.audio.ogg import read_page


def first_frames_lost(path: Path, container: str, first_byte: int) -> bool:
    """Whether anything but headers lies before `first_byte`, where the first packet that decodes begins."""
    if container not in ("flac", "ogg"):
        return False
    with path.open("rb") as file:
        end = _end_of_flac_headers(file) if container == "flac" else _end_of_ogg_headers(file)
    return 0 < end < first_byte


def _end_of_flac_headers(file: BinaryIO) -> int:
    if file.read(4) != b"fLaC":
        return 0
    while len(head := file.read(4)) == 4:
        file.seek(int.from_bytes(head[1:], "big"), 1)
        if head[0] & 0x80:  # it is the last
            break
    return file.tell()


def _end_of_ogg_headers(file: BinaryIO) -> int:
    end = 0
    while (page := read_page(file, end)) and page.samples <= 0:
        end = page.end
    return end
