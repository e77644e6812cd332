"""The true times of the Ogg page that follows a lost one.

A page records only the time at which it ends. FFmpeg mostly takes it to begin where the last one ended, which
would put the sound of the page after a gap before that gap.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

if TYPE_CHECKING:
    import av

Decoded = tuple[int | None, list["av.AudioFrame"]]  # where a packet begins in the file, and its frames
_HEAD = struct.Struct("<4sxBqII4xB")
_LAST_PAGE = 4  # among the flags
_SLACK = 0.05  # seconds; the two ways of counting may differ by a packet


class Page(NamedTuple):
    """Page `number` of the stream `serial`. Its last whole packet ends after so many `samples`.

    It is `unfinished` if a packet runs on into the next page. `end` is its own end in the file, in bytes.
    """

    serial: int
    number: int
    samples: int
    last: bool
    unfinished: bool
    end: int


def read_page(file: BinaryIO, place: int) -> Page | None:
    """The page that begins at a byte, if one does."""
    file.seek(place)
    head = file.read(_HEAD.size)
    if len(head) < _HEAD.size or not head.startswith(b"OggS"):
        return None
    _, flags, samples, serial, number, count = _HEAD.unpack(head)
    sizes = file.read(count)
    end = file.tell() + sum(sizes)
    return Page(serial, number, samples, bool(flags & _LAST_PAGE), sizes.endswith(b"\xff"), end)


def restamped(packets: Iterable[Decoded], file: BinaryIO, stream: "av.AudioStream") -> Iterator[Decoded]:
    """The same packets. On a page that does not follow the last, their timestamps count back from its end."""
    head = stream.codec_context.extradata or b""
    delay = int.from_bytes(head[10:12], "little") if head.startswith(b"OpusHead") else 0  # samples
    previous = None
    for place, run in groupby(packets, lambda packet: packet[0]):
        page, held = read_page(file, place or 0), list(run)
        if page and page.samples > 0:
            if previous is None:
                broken = not page.last  # the only page may end early on purpose
            else:
                broken = (page.serial, page.number) != (previous.serial, previous.number + 1)
            if broken:
                _count_back(held, page, delay)
            previous = page
        yield from held


def _count_back(packets: list[Decoded], page: Page, delay: int) -> None:
    whole = packets[:-1] if page.unfinished else packets
    start = page.samples - delay - sum(frame.samples for _, frames in whole for frame in frames)
    frames = [frame for _, frames in packets for frame in frames]
    if frames and abs((frames[0].pts or 0) - start) > _SLACK * frames[0].sample_rate:
        for frame in frames:
            frame.pts = start
            start += frame.samples
