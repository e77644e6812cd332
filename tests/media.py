"""Writing audio and video files of many formats."""

from fractions import Fraction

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
    ".mkv": "aac",
    ".ts": "mp2",
    ".aiff": "pcm_s16be",
    **dict.fromkeys([".w64", ".caf"], "pcm_s16le"),
}


def encode(path, waveform, rate, *, channels=1, codec=None, video=False, options=None):
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[channels]
    with av.open(str(path), "w", options=options) as container:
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


def retimed(path, waveform, rate, moved, *, video=None, options=None):
    """Encode a waveform, with each packet of time ``t`` at ``moved(t)`` seconds, or left out if that is None.

    `video` is the time at which a video track starts, if there is one.
    """
    with av.open(str(path), "w", options=options) as container:
        sound = container.add_stream(CODECS[path.suffix], rate, {"strict": "-2"}, layout="mono")
        packets = []
        if video is not None:
            codec = "libvpx" if path.suffix == ".webm" else "mpeg4"
            picture = container.add_stream(codec, rate=25, width=16, height=16)
            for index in range(10):
                image = av.VideoFrame(16, 16, "yuv420p")
                image.pts, image.time_base = round(25 * video) + index, Fraction(1, 25)
                packets += picture.encode(image)
            packets += picture.encode(None)
        frame = av.AudioFrame.from_ndarray(waveform[None], "fltp", "mono")
        frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
        for packet in [*sound.encode(frame), *sound.encode(None)]:
            if (time := moved(float(packet.pts * packet.time_base))) is not None:
                packet.pts = packet.dts = round(time / packet.time_base)
                packets.append(packet)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def two_tones(rate, seconds=7):
    """Faint noise, with a tone at 1-2 s and at 4-5 s."""
    time = np.arange(seconds * rate) / rate
    sounding = ((time >= 1) & (time < 2)) | ((time >= 4) & (time < 5))
    noise = np.random.default_rng(0).normal(0, 0.003, len(time))
    return (noise + 0.3 * sounding * np.sin(2 * np.pi * 1000 * time)).astype(np.float32)


def loud_edges(waveform, rate):
    """The times in seconds at which a waveform becomes loud, and quiet again."""
    power = np.convolve(waveform**2, np.ones(rate // 100) / (rate // 100), "same")
    return (np.flatnonzero(np.diff(power > 0.02, prepend=False, append=False)) / rate).tolist()
