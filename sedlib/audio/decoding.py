"""Opening a file's first sound track, and decoding it into blocks that keep their timestamps.

PyAV's resampler is not used, since each one keeps threads until the garbage collector runs.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sedlib.audio.blocks import BLOCK, Block, Note
from sedlib.audio.first_frames import first_frames_lost
from sedlib.audio.headers import mended, read_header
from sedlib.audio.ogg import Decoded, restamped
from sedlib.system.opening import check_readable

if TYPE_CHECKING:
    import av

# FFmpeg's names of the containers that store times. For any other, it makes them up by counting.
_TIMED = {"asf", "avi", "flac", "flv", "matroska", "mov", "mpeg", "mpegts", "mxf", "nut", "ogg"}
_BROADCAST = {"flv", "mpeg", "mpegts"}  # their clocks start anywhere
_COUNTED = {"flac", "mov"}  # their headers give the track's length
_SHORTFALL = 0.5  # seconds by which a track may end early without a note
_JITTER = 0.015  # seconds by which a healthy file's timestamps may stray; less than a frame of AAC or Opus
_PRIMING = 0.15  # seconds, at most, that a decoder holds back at the start
_JOINTS = (b"ID3", b"TAG", b"APETAGEX", b"OpusHead", b"OpusTags")  # what lies between files that were joined
_ATTACHED_PICTURE = 1 << 10  # in a stream's disposition
_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


@contextmanager
def open_track(path: Path, note: Note) -> Iterator["Track"]:
    """A file's first sound track. What is wrong with the file, now or as it is decoded, is a ValueError."""
    import av

    try:
        check_readable(path)
    except OSError as error:
        raise ValueError(str(error)) from None
    if not path.stat().st_size:
        raise ValueError(f"{path}: the file is empty")
    track = None
    try:
        with ExitStack() as stack:
            container = _open(path, stack, note)
            if not container.streams.audio:
                raise ValueError(f"{path}: the file has no sound track")
            track = Track(path, container, note)
            yield track
    except (av.FFmpegError, OSError) as error:
        where = "cannot be read as audio"
        if track and track.seconds:
            where = f"is damaged after {track.seconds:.0f} s"
        raise ValueError(f"{path}: {where} ({error.strerror})") from None


def _open(path: Path, stack: ExitStack, note: Note) -> "av.container.InputContainer":
    import av

    # A playlist may name addresses, and a relative name with a colon looks like one.
    source: Any = str(path.absolute())
    options = {"protocol_whitelist": "file"}
    file = stack.enter_context(path.open("rb"))
    if header := read_header(file):
        source = mended(file, header, note) or source
        # One large packet is enough to tell whether the samples are a codec's in disguise.
        options |= {"max_probe_packets": "1", "max_size": str(BLOCK)}
    # Tags need not be UTF-8. From version 19, PyAV allows for that, and no longer has this option.
    lenient: dict = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    return stack.enter_context(av.open(source, "r", options=options, **lenient))


class Track:
    """The first sound track of an open file, of which so many `seconds` have been decoded.

    If it is `timed`, the file stores timestamps, which are good to within `tolerance` seconds.
    """

    def __init__(self, path: Path, container: "av.container.InputContainer", note: Note) -> None:
        self.path, self.container, self.note = path, container, note
        self.stream = container.streams.audio[0]
        if self.stream.codec_context is None:
            raise ValueError(f"{path}: there is no decoder for its sound track")
        self.stream.codec_context.thread_count = 1
        self.format = container.format.name.split(",")[0]
        self.timed = self.format in _TIMED
        self.tolerance = 0.001 if self.format == "flac" else _JITTER
        self.seconds = 0.0
        self._first_byte: int | None = None  # of the first packet that decodes
        self._starts_damaged = False

    def blocks(self) -> Iterator[Block]:
        """The frames, joined wherever their timestamps run on: they are too many to convert one by one."""
        import av

        queue, time, end = av.AudioFifo(), None, 0.0
        tick = float(self.stream.time_base or 0)  # seconds
        for frame in self._frames():
            stamp = frame.pts * tick if self.timed and frame.pts is not None else None
            jumps = stamp is not None and (time is None or abs(stamp - end) > self.tolerance)
            if jumps or queue.samples >= BLOCK:
                yield from self._drain(queue, time)
            frame.pts = None
            try:
                queue.write(frame)
            except ValueError:  # the rate or the channels have changed
                yield from self._drain(queue, time)
                queue, tick = av.AudioFifo(), float(self.stream.time_base or 0)
                queue.write(frame)
            if queue.samples == (samples := frame.samples):  # it begins a block
                time, end = stamp, stamp or 0.0
            seconds = samples / frame.sample_rate
            end += seconds
            self.seconds += seconds
        yield from self._drain(queue, time)
        if self.format in _COUNTED and time is not None:
            promised = _start(self.stream, 0) + (self.stream.duration or 0) * tick
            if promised - end > _SHORTFALL and _start(self.stream, 0) <= _PRIMING:
                self.note(
                    f"it is cut short or damaged, and its sound ends at {end:.1f} s of {promised:.1f} s"
                )

    def origin(self, first: float) -> float:
        """The timestamp at which a player shows 0 s, given that of the `first` sound; both in seconds."""
        own = first if self.format == "ogg" else _start(self.stream, first)
        films = [s for s in self.container.streams.video if not _is_cover(s)]
        origin = min([own, *(_start(film, math.inf) for film in films)])
        if self.format not in _BROADCAST:
            origin = max(origin, 0)  # what lies before 0 was cut off by an editor
        if origin > self.tolerance and first_frames_lost(self.path, self.format, self._first_byte or 0):
            return 0.0
        if origin > _PRIMING and self.format in ("matroska", "mov"):
            self.note(f"its timestamps begin at {origin:.2f} s, and times are counted from there")
        if 0 < first - own < _PRIMING and not self._starts_damaged:
            return origin + first - own
        return origin

    def _frames(self) -> Iterator["av.AudioFrame"]:
        with ExitStack() as stack:
            packets = self._packets()
            if self.format == "ogg":
                packets = restamped(packets, stack.enter_context(self.path.open("rb")), self.stream)
            for _, frames in packets:
                yield from frames

    def _packets(self) -> Iterator[Decoded]:
        """Each packet, decoded. One that is damaged is passed over only if no event moves by that."""
        import av

        damage, damaged_at = None, None
        for packet in self._demuxed():
            try:
                frames = self.stream.decode(packet)
            except av.FFmpegError as error:  # harmless at the very end: a tag, or a recording cut short
                if not bytes(packet).startswith(_JOINTS):
                    damage = error.with_traceback(None)
                continue
            if frames and self._first_byte is None:
                self._first_byte, self._starts_damaged = packet.pos or 0, damage is not None
            if frames and damage and packet.size:
                if not self.timed:
                    raise damage
                if damaged_at is None:
                    damaged_at = self.seconds
                damage = None
            yield packet.pos, frames
        if damage and self._first_byte is None:
            raise damage
        if damaged_at is not None:
            self.note(f"some of its sound is damaged and cannot be decoded, first after {damaged_at:.1f} s")

    def _demuxed(self) -> Iterator["av.Packet"]:
        with suppress(IndexError):  # PyAV raises it after the last packet, if a track has appeared on the way
            yield from self.container.demux(self.stream)

    def _drain(self, queue: "av.AudioFifo", time: float | None) -> Iterator[Block]:
        if (frame := queue.read()) is not None:
            samples = _as_floats(frame)
            if not np.isfinite(np.vdot(samples, samples)):  # far quicker than a look at each
                raise ValueError(f"{self.path}: the audio holds NaN or infinity")
            yield Block(samples, frame.sample_rate, time)


def _start(stream: "av.stream.Stream", default: float) -> float:
    if stream.start_time is None or stream.time_base is None:
        return default
    return float(stream.start_time * stream.time_base)


def _is_cover(stream: "av.stream.Stream") -> bool:
    disposition = getattr(stream, "disposition", 0)  # PyAV 14.0 lacks it
    return bool(getattr(disposition, "value", disposition) & _ATTACHED_PICTURE)


def _as_floats(frame: "av.AudioFrame") -> np.ndarray:
    """``(channels, samples)`` in float32, with full scale at ±1."""
    from av.audio.plane import AudioPlane

    kind, channels = np.dtype(_TYPES[frame.format.name.removesuffix("p")]), frame.layout.nb_channels
    # The frame's own list of planes runs past its end if there are eight or more.
    planes: list[Any] = [AudioPlane(frame, i) for i in range(channels if frame.format.is_planar else 1)]
    if frame.format.is_planar:
        samples = np.array([np.frombuffer(plane, kind, frame.samples) for plane in planes], dtype=np.float32)
    else:
        values = np.frombuffer(planes[0], kind, frame.samples * channels)
        samples = values.reshape(-1, channels).T.astype(np.float32, order="C")
    if kind.kind == "u":
        samples -= 128
    if kind.kind != "f":
        samples *= 2.0 ** (1 - 8 * kind.itemsize)
    return samples
