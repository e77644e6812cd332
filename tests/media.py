"""Writing audio and video files of many formats."""

import av
import numpy as np

CODECS = {
    ".wav": "pcm_s16le",
    ".flac": "flac",
    ".ogg": "vorbis",
    ".opus": "libopus",
    ".webm": "libopus",
    ".mp3": "mp3",
    **dict.fromkeys([".m4a", ".mp4", ".aac"], "aac"),
}


def encode(path, waveform, rate, *, channels=1, codec=None, video=False):
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[channels]
    with av.open(str(path), "w") as container:
        if video:
            picture = container.add_stream("mpeg4", rate=5, width=16, height=16)
        if waveform is not None:
            sound = container.add_stream(codec or CODECS[path.suffix], rate, {"strict": "-2"}, layout=layout)
            sound.bit_rate = min(128_000, 4 * rate) * channels
            frame = av.AudioFrame.from_ndarray(np.tile(waveform, (channels, 1)), "fltp", layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*sound.encode(frame), *sound.encode(None)])
        if video:
            container.mux([*picture.encode(av.VideoFrame(16, 16, "yuv420p")), *picture.encode(None)])
    return path
