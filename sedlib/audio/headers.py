"""Mending the header of a WAV, RF64, Wave64, AIFF or CAF file that its recorder did not finish.

These files are a series of chunks, each with a name and a size. A recorder writes the size of the chunk of
samples last, or now and then, so after a power cut it counts too few, and a decoder stops early.
"""

import io
import re
from typing import BinaryIO, Literal, NamedTuple

from sedlib.audio.blocks import Note


class Layout(NamedTuple):
    """How a format writes its chunks. Sizes and places are in bytes."""

    first: int  # where the first chunk begins
    samples: bytes  # the name of the chunk of samples
    order: Literal["little", "big"]
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counts_head: bool = False  # whether a chunk's size includes its own name and size


_WAV = Layout(12, b"data", "little")
_LAYOUTS = {  # by a file's first bytes
    b"RIFF....WAVE": _WAV,
    b"RF64....WAVE": _WAV,
    b"BW64....WAVE": _WAV,
    b"RIFX....WAVE": Layout(12, b"data", "big"),
    b"FORM....AIF[FC]": Layout(12, b"SSND", "big"),
    b"riff\x2e\x91": Layout(40, b"data", "little", 16, 8, alignment=8, counts_head=True),
    b"caff": Layout(8, b"data", "big", size_bytes=8, alignment=1),
}
_METADATA = re.compile(
    rb"LIST|list|[iI][dD]3 |guan|wamd|bext|iXML|axml|_PMX|cue |smpl|JUNK|junk|PAD |ANNO|COMM|MARK|NAME|info"
)
_TAGS = (b"ID3\2", b"ID3\3", b"ID3\4", b"TAG", b"APETAGEX")  # which programs append without a chunk
_TAIL = 1 << 20  # bytes at the end of a file in which metadata is looked for
_FEW = 64  # bytes that are too few to be either sound or padding
_PLACEHOLDER = 0x7F000000  # a size from here to 2³¹, or the greatest of all, is a program's "unknown"


class Header(NamedTuple):
    """Where the chunk of samples has its `start`, and the `end` that its size gives, in bytes.

    That size is written at `field`, in `width` bytes. In an 8-bit WAV, a zero byte is loud and not silence.
    """

    layout: Layout
    start: int
    end: int
    field: int
    width: int
    zero_is_silence: bool


def read_header(file: BinaryIO) -> Header | None:
    """The header of a file in one of these formats, and None for any other."""
    opening = file.read(16)
    layout = next((one for magic, one in _LAYOUTS.items() if re.match(magic, opening, re.DOTALL)), None)
    if layout is None:
        return None
    place, length = layout.first, file.seek(0, io.SEEK_END)
    bits = 16
    while place < length and (chunk := _chunk(file, place, layout)):
        name, start, end = chunk
        if name == b"fmt ":
            bits = int.from_bytes(_read(file, start + 14, 2), layout.order)
        if name == layout.samples:
            field, width = start - layout.size_bytes, layout.size_bytes
            if opening[12:] == b"ds64":  # RF64 keeps the size in a wider field
                field, width = 28, 8
                end = start + int.from_bytes(_read(file, field, width), "little")
            return Header(layout, start, end, field, width, bits > 8)
        place = end + -end % layout.alignment
    return None


def mended(file: BinaryIO, header: Header, note: Note) -> io.RawIOBase | None:
    """The file up to the true end of its samples, with a header that counts them; None if all is well."""
    layout, start, counted = header.layout, header.start, header.end - header.start
    length = file.seek(0, io.SEEK_END)
    if header.end == length:
        return None
    if header.end > length:
        end = _end_before_metadata(file, start, length, layout)
        if not (_PLACEHOLDER <= counted <= 2**31 or counted >= 2**32 - _FEW) and header.end - length > _FEW:
            note(f"it is cut short, and holds {(end - start) / counted:.0%} of what its header counts")
    else:
        end = _end_of_samples(file, header, length)
        if end > header.end:
            sizes = f"{counted:,} of its {end - start:,} bytes"
            note(f"its header counts only {sizes} of sound, as after a power cut; all are read")
        elif counted and not _ends_inside_chunk(file, header, length):
            return None  # FFmpeg would take a size of 0 for the rest of the file, and refuse half a chunk

    def size(value: int, width: int) -> bytes:
        return min(value, 256**width - 1).to_bytes(width, layout.order)

    head = layout.name_bytes + layout.size_bytes if layout.counts_head else 0
    patches = {header.field: size(head + end - start, header.width)}
    if layout.samples == b"SSND":  # only in AIFF does FFmpeg heed the size of the whole file
        patches[4] = size(end - 8, 4)
    return _Patched(file, end, patches)


def _ends_inside_chunk(file: BinaryIO, header: Header, length: int) -> bool:
    place = header.end
    while place < length and (chunk := _chunk(file, place + -place % header.layout.alignment, header.layout)):
        place = chunk[2]
    return place > length


def _end_of_samples(file: BinaryIO, header: Header, length: int) -> int:
    """Where the samples end, in a file that goes on after those that its header counts."""
    layout = header.layout
    aligned = header.end + -header.end % layout.alignment
    if any(_is_metadata(file, place, length, layout) for place in (aligned, header.end)):
        return header.end
    end = _end_before_metadata(file, header.end, length, layout)
    unpadded = _end_before_padding(file, header.end, end)
    if unpadded - header.end < _FEW or re.fullmatch(rb"[\s -~]+", _read(file, header.end, 4096).strip(b"\0")):
        return header.end
    padding = _read(file, end - _FEW, _FEW)
    if padding == b"\xff" * _FEW or (padding == bytes(_FEW) and not header.zero_is_silence):
        return unpadded
    return end


def _end_before_metadata(file: BinaryIO, start: int, length: int, layout: Layout) -> int:
    """Where the metadata begins that ends the file, or `length` if there is none after `start`."""
    start = max(start, length - _TAIL)
    tail = _read(file, start, length - start)
    for match in _METADATA.finditer(tail):
        chunk = _chunk(file, start + match.start(), layout)
        if chunk and chunk[2] <= length and _is_metadata(file, start + match.start(), length, layout):
            return start + match.start()
    return length - 128 if tail[-128:].startswith(b"TAG") else length


def _is_metadata(file: BinaryIO, place: int, length: int, layout: Layout) -> bool:
    """Whether chunks or tags begin at a place, and not samples that happen to spell a name."""
    while not _read(file, place, 8).startswith(_TAGS):
        chunk = _chunk(file, place, layout)
        if chunk is None:
            return False
        name, _, end = chunk
        if _METADATA.fullmatch(name) and end - place < 16 * _TAIL:
            return True
        if end > length:
            return False
        if _end_before_padding(file, end, length) == end:
            return True
        place = end + -end % layout.alignment
    return True


def _end_before_padding(file: BinaryIO, start: int, end: int) -> int:
    """The end, from `start` on, of what is neither zeros nor the ones of erased flash memory."""
    while end > start:
        place = max(start, end - _TAIL)
        if kept := len(_read(file, place, end - place).rstrip(b"\0\xff")):
            return place + kept
        end = place
    return start


def _chunk(file: BinaryIO, place: int, layout: Layout) -> tuple[bytes, int, int] | None:
    """The name of the chunk at a place, and where its contents start and end; None if there is none."""
    width = layout.name_bytes + layout.size_bytes
    head = _read(file, place, width)
    if len(head) < width or not re.match(rb"[ -~]{4}", head):
        return None
    size = int.from_bytes(head[layout.name_bytes :], layout.order)
    if layout.counts_head:
        size = max(0, size - width)
    return head[:4], place + width, place + width + size


def _read(file: BinaryIO, place: int, count: int) -> bytes:
    file.seek(place)
    return file.read(count)


class _Patched(io.RawIOBase):
    """A view of a file's first `length` bytes, with `patches` laid over them at their places."""

    def __init__(self, file: BinaryIO, length: int, patches: dict[int, bytes]) -> None:
        self.file, self.length, self.place = file, length, 0
        self.head = bytearray(_read(file, 0, max(place + len(patch) for place, patch in patches.items())))
        for place, patch in patches.items():
            self.head[place : place + len(patch)] = patch

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.place = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self.place, io.SEEK_END: self.length}[whence]
        return self.place

    def read(self, size: int = -1) -> bytes:
        end = self.length if size < 0 else min(self.length, self.place + size)
        if end <= self.place:
            return b""
        patched = bytes(self.head[self.place : end])
        data = patched + _read(self.file, self.place + len(patched), end - self.place - len(patched))
        self.place += len(data)
        return data
