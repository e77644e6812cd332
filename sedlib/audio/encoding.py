"""Encoding audio for a page to play."""

import io

import numpy as np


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
