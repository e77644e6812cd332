"""Decoding and encoding audio, through PyAV."""

import io
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soxr

if TYPE_CHECKING:
    import av

_BLOCK = 1 << 16  # samples


def stream_audio(path: str | Path, sample_rate: int | None = None) -> Iterator[tuple[np.ndarray, int]]:
    """Decode a file piece by piece and average its channels; yields ``(samples,)`` and their rate in Hz.

    The rate is `sample_rate`, or by default the file's own. What is wrong with a file is a ValueError.
    """
    pieces = _decode(Path(path))
    first, rate = next(pieces, (None, 0))
    if first is None:
        raise ValueError(f"{path}: the file has no samples")
    if sample_rate is None or sample_rate == rate:
        yield from chain([(first, rate)], pieces)
        return
    resampler = soxr.ResampleStream(rate, sample_rate, 1)
    taken = given = 0
    for piece, _ in chain([(first, rate)], pieces):
        resampled = resampler.resample_chunk(piece)
        taken, given = taken + len(piece), given + len(resampled)
        yield resampled, sample_rate
    # Rounded down, so that nothing lies past the end of the file.
    yield resampler.resample_chunk(first[:0], last=True)[: taken * sample_rate // rate - given], sample_rate


def load_audio(path: str | Path, sample_rate: int) -> np.ndarray:
    """Decode a file, average its channels and resample to `sample_rate` Hz; returns ``(samples,)``."""
    pieces, rates = zip(*stream_audio(path), strict=True)
    return soxr.resample(np.concatenate(pieces), rates[0], sample_rate)


def _decode(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    import av

    if not path.is_file() or not path.stat().st_size:
        raise ValueError(f"{path}: {'the file is empty' if path.is_file() else 'there is no such file'}")
    samples, rate = 0, 0
    try:
        # A playlist may name addresses, and a relative name with a colon looks like one.
        local = {"protocol_whitelist": "file"}
        # Tags need not be UTF-8. From version 19, PyAV allows for that, and no longer has this option.
        lenient: dict = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
        with av.open(str(path.absolute()), options=local, **lenient) as container:
            if not container.streams.audio:
                raise ValueError(f"{path}: the file has no sound track")
            for frame in _blocks(container):
                rate = frame.sample_rate
                channels = frame.to_ndarray().reshape(frame.samples, -1)
                # PyAV's own "mono" does not average the channels.
                mono = sum(channels.T[1:], channels[:, 0]) / channels.shape[1]
                if not np.isfinite(mono).all():
                    raise ValueError(f"{path}: the audio holds NaN or infinity")
                samples += len(mono)
                yield mono, rate
    except av.FFmpegError as error:
        where = f"is damaged after {samples / rate:.0f} s" if samples else "cannot be read as audio"
        raise ValueError(f"{path}: {where} ({error.strerror})") from None


def _blocks(container: "av.container.InputContainer") -> Iterator["av.AudioFrame"]:
    """Long, interleaved, floating-point frames, all at the first one's rate."""
    import av

    rate = None
    for (own_rate, _, _), frames in groupby(_gathered(container), _form):
        converter = av.AudioResampler("flt", rate=(rate := rate or own_rate))
        for frame in chain(frames, [None]):
            yield from converter.resample(frame)


def _gathered(container: "av.container.InputContainer") -> Iterator["av.AudioFrame"]:
    """The first sound track's frames, joined: a codec's own are too many to convert one by one."""
    import av

    stream, queue, damage, decoded = container.streams.audio[0], av.AudioFifo(), None, False
    for packet in container.demux(stream):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError as error:  # harmless at the very end: a tag, or a recording cut short
            if not bytes(packet).startswith((b"ID3", b"TAG")):  # or where MP3 files were joined
                damage = error
            continue
        for frame in frames:
            if damage and packet.size:  # to pass over it would move every later event
                raise damage
            frame.pts, decoded = None, True
            try:
                queue.write(frame)
            except ValueError:  # the rate or the channels have changed
                yield from filter(None, [queue.read()])
                queue = av.AudioFifo()
                queue.write(frame)
            if queue.samples >= _BLOCK:
                yield from filter(None, [queue.read()])
    if damage and not decoded:
        raise damage
    yield from filter(None, [queue.read()])


def _form(frame: "av.AudioFrame") -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name


def to_mp3(waveform: np.ndarray, sample_rate: int) -> bytes:
    """Encode ``(samples,)``, full scale at ±1, as a 40 kbit/s MP3."""
    import av

    frame = av.AudioFrame.from_ndarray(waveform.astype(np.float32)[None], format="fltp", layout="mono")
    frame.sample_rate = sample_rate
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp3") as container:
        stream = container.add_stream("mp3", rate=sample_rate, layout="mono", bit_rate=40_000)
        assert isinstance(stream, av.AudioStream)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()
