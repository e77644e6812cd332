import gc
import os
import threading
import time

import numpy as np
import pytest
import torch
from media import encode
from scipy.io import wavfile

from sedlib import log_mel
from sedlib.audio import load_audio, stream_audio
from sedlib.audio.windowing import read_ahead, windows
from sedlib.data.streaming import stream_features
from sedlib.features import Mel


def tone(rate, seconds=2):
    return (0.3 * np.sin(2 * np.pi * 440 * np.arange(seconds * rate) / rate)).astype(np.float32)


@pytest.mark.parametrize("channels", [1, 2, 3, 6, 8, 9, 16, 32])
def test_channels_are_averaged(tmp_path, channels):
    samples = np.random.default_rng(0).uniform(-1, 1, (70_000, channels)).astype(np.float32)
    wavfile.write(tmp_path / "a.wav", 8000, samples)
    np.testing.assert_allclose(load_audio(tmp_path / "a.wav", 8000), samples.mean(axis=1), atol=1e-6)


def test_a_stream_is_the_whole_file_resampled(tmp_path):
    wavfile.write(tmp_path / "a:b.wav", 44100, tone(44100, 5))
    pieces = [piece for piece, _ in stream_audio(tmp_path / "a:b.wav", 16000)]
    assert len(pieces) > 2
    np.testing.assert_allclose(np.concatenate(pieces), load_audio(tmp_path / "a:b.wav", 16000), atol=1e-5)


def test_a_file_cut_short_or_with_a_tag_at_its_end_is_read(tmp_path):
    whole = encode(tmp_path / "a.mp3", tone(16000), 16000).read_bytes()
    for data in (whole[:-50], whole + b"LYRICSBEGIN" + bytes(range(200))):
        (tmp_path / "b.mp3").write_bytes(data)
        assert len(load_audio(tmp_path / "b.mp3", 16000)) == pytest.approx(32000, abs=1500)


@pytest.mark.parametrize(
    "codec", ["pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_s64le", "pcm_f32le", "pcm_f64le"]
)
def test_every_depth_has_its_full_scale_at_one(tmp_path, codec):
    path = encode(tmp_path / "a.wav", tone(8000), 8000, codec=codec, channels=2)
    np.testing.assert_allclose(load_audio(path, 8000), tone(8000), atol=0.005 if codec == "pcm_u8" else 1e-4)


def test_eight_channels_in_planes_of_their_own_are_read(tmp_path):
    path = encode(tmp_path / "a.mkv", tone(8000), 8000, codec="wavpack", channels=8)
    np.testing.assert_allclose(load_audio(path, 8000), tone(8000), atol=0.005)


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="only Linux lists a process's threads")
def test_no_thread_outlives_its_file(tmp_path):
    good = encode(tmp_path / "a.flac", tone(8000, 70), 8000)
    wavfile.write(tmp_path / "bad.wav", 8000, np.r_[tone(8000, 50), np.float32("nan")])
    gc.collect()
    gc.disable()
    try:
        before, unfinished = len(os.listdir("/proc/self/task")), []
        for _ in range(5):
            load_audio(good, 8000)
            unfinished += [stream_audio(good), read_ahead(good, 8000)]
            next(unfinished[-2]), next(unfinished[-1])
            with pytest.raises(ValueError, match="NaN"):
                list(read_ahead(tmp_path / "bad.wav", 8000))
        deadline = time.monotonic() + 5  # a piece that is being read ahead is finished first
        while len(os.listdir("/proc/self/task")) > before and time.monotonic() < deadline:
            time.sleep(0.01)
        assert len(os.listdir("/proc/self/task")) <= before
    finally:
        gc.enable()


def test_a_note_is_a_warning_or_goes_to_the_caller_s_thread(tmp_path):
    wavfile.write(tmp_path / "a.wav", 8000, np.column_stack([tone(8000, 50), -tone(8000, 50)]))
    with pytest.warns(UserWarning, match=r"a\.wav: its channels have opposite signs"):
        load_audio(tmp_path / "a.wav", 8000)
    threads = []
    list(read_ahead(tmp_path / "a.wav", 8000, note=lambda line: threads.append(threading.current_thread())))
    assert threads == [threading.current_thread()]


def test_joined_mp3_files_are_one_recording(tmp_path):
    (tmp_path / "b.mp3").write_bytes(2 * encode(tmp_path / "a.mp3", tone(16000), 16000).read_bytes())
    assert len(load_audio(tmp_path / "b.mp3", 8000)) / 8000 == pytest.approx(4, abs=0.25)


def test_a_file_whose_rate_changes_keeps_its_length(tmp_path):
    parts = [encode(tmp_path / f"{rate}.aac", tone(rate), rate).read_bytes() for rate in (16000, 32000)]
    (tmp_path / "joined.aac").write_bytes(b"".join(parts))
    assert len(load_audio(tmp_path / "joined.aac", 8000)) / 8000 == pytest.approx(4, abs=0.25)


def test_each_kind_of_bad_file_is_named_with_its_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("no sound")
    wavfile.write(tmp_path / "header.wav", 8000, np.zeros(0, np.int16))
    wavfile.write(tmp_path / "nan.wav", 8000, np.full(100, np.nan, np.float32))
    encode(tmp_path / "mute.mp4", None, 0, video=True)
    (tmp_path / "folder.wav").mkdir()
    (tmp_path / "loop.wav").symlink_to("loop.wav")
    causes = {
        "folder.wav": "is a folder",
        "loop.wav": "leads back to itself",
        "empty.wav": "is empty",
        "text.wav": "cannot be read as audio",
        "header.wav": "no samples",
        "nan.wav": "NaN",
        "mute.mp4": "no sound track",
        "absent.wav": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
            load_audio(tmp_path / name, 8000)


@pytest.mark.parametrize("seed", range(30))
def test_windows_tile_the_whole_with_their_margins(seed):
    rng = np.random.default_rng(seed)
    total, size, margin = rng.integers(1, 60), rng.integers(1, 9), rng.integers(12)
    found = list(windows(np.split(np.arange(total), np.sort(rng.integers(total, size=5))), size, margin))
    assert np.concatenate([w[a:b] for w, a, b in found]).tolist() == list(range(total))
    for window, start, end in found:
        first, last = window[start], window[end - 1]
        assert window.tolist() == list(range(max(0, first - margin), min(total, last + 1 + margin)))


def test_streamed_features_are_those_of_the_whole():
    mel, samples = Mel(8000, 128, 40, 128, 20), np.random.default_rng(0).normal(size=400_001).astype("f")
    streamed = np.concatenate(list(stream_features(np.array_split(samples, 7), mel)))
    torch.testing.assert_close(torch.from_numpy(streamed), log_mel(samples, 8000, mel=mel))


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    path = tmp_path / "titled.wav"
    wavfile.write(path, 16000, np.full(1600, 1000, dtype=np.int16))
    plain, title = path.read_bytes(), b"LIST\x12\0\0\0INFOINAM\x06\0\0\0caf\xe9s\0"
    path.write_bytes(
        b"RIFF" + (len(plain) + len(title) - 8).to_bytes(4, "little") + plain[8:36] + title + plain[36:]
    )
    assert len(load_audio(path, 16000)) == 1600
