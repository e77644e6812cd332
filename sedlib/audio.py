"""Decoding and encoding audio, through PyAV."""

import io
from pathlib import Path

import numpy as np
import soxr


def load_audio(path: str | Path, sample_rate: int) -> np.ndarray:
    """Decode a file, average its channels and resample to `sample_rate` Hz; returns ``(samples,)``."""
    import av

    try:
        with av.open(str(path)) as container:
            if not container.streams.audio:
                raise ValueError(f"{path}: the file has no sound track")
            to_float = av.AudioResampler(format="fltp")  # PyAV's own "mono" does not average the channels
            frames = [f for frame in container.decode(audio=0) for f in to_float.resample(frame)]
    except av.FFmpegError as error:
        raise ValueError(f"{path}: cannot be read as audio ({error.strerror})") from None
    if not frames:
        raise ValueError(f"{path}: the file has no samples")
    mono = np.concatenate([frame.to_ndarray().mean(axis=0) for frame in frames])
    return soxr.resample(mono, frames[0].sample_rate, sample_rate)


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
