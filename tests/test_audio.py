import numpy as np
import pytest
import torch
from media import encode
from scipy.io import wavfile

from sedlib import log_mel
from sedlib.audio import load_audio, stream_audio
from sedlib.features import Mel
from sedlib.streaming import stream_features, windows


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


def test_damage_in_the_middle_is_not_passed_over(tmp_path):
    whole = bytearray(encode(tmp_path / "a.m4a", tone(16000, 10), 16000).read_bytes())
    whole[len(whole) // 2 : len(whole) // 2 + 3000] = b"\xff" * 3000
    (tmp_path / "a.m4a").write_bytes(whole)
    with pytest.raises(ValueError, match=r"a\.m4a: is damaged after \d s"):
        load_audio(tmp_path / "a.m4a", 16000)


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
    causes = {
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
