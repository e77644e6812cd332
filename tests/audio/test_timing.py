"""Times are those that a player shows, whatever is missing or late."""

import re
import tracemalloc

import numpy as np
import pytest
from media import encode, loud_edges, retimed, two_tones

from sedlib.audio import ignore, load_audio, stream_audio
from sedlib.audio.blocks import Block
from sedlib.audio.timing import Timeline

RATE = 48000
EDGES = np.array([1, 2, 4, 5])
SHORT_PAGES = {"page_duration": "200000"}  # microseconds


def heard(path):
    notes = []
    edges = loud_edges(load_audio(path, 8000, note=notes.append), 8000)
    assert all(note.startswith(f"{path}: ") and "\n" not in note for note in notes)
    return edges, notes


def near(edges):
    return pytest.approx(list(edges), abs=0.035)  # some containers do not record their codec's delay


def overwritten(path, place, count):
    data = bytearray(path.read_bytes())
    data[place : place + count] = bytes(count)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "ts", "ogg", "opus", "flac", "mp3", "aac", "m4a"])
def test_a_healthy_file_has_no_notes(tmp_path, suffix):
    path = encode(tmp_path / f"a.{suffix}", two_tones(RATE), RATE, channels=2)
    assert heard(path) == (near(EDGES), [])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "ts", "opus"])
def test_a_dropout_is_filled_with_silence(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    options = SHORT_PAGES if suffix == "opus" else None
    edges, (note,) = heard(retimed(path, two_tones(RATE), RATE, _dropout, options=options))
    assert edges == near(EDGES) and re.search(r"sound is missing for (0\.99|1\.0\d) s at 2\.[45]", note)


def _dropout(time):
    return None if 2.5 <= time < 3.5 else time


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("suffix", ["ogg", "opus", "flac", "m4a"])
def test_a_damaged_page_or_frame_moves_nothing(tmp_path, suffix, first):
    options = SHORT_PAGES if suffix in ("ogg", "opus") else None
    path = encode(tmp_path / f"a.{suffix}", two_tones(RATE), RATE, channels=2, options=options)
    data = path.read_bytes()
    starts = {"flac": data.find(b"\xff\xf8"), "m4a": data.find(b"mdat") + 4}
    start = starts.get(suffix) or data.find(b"OggS", data.find(b"OggS", 1) + 1)
    edges, notes = heard(overwritten(path, start if first else len(data) * 43 // 100, 1000))
    assert edges == near(EDGES) and notes


@pytest.mark.parametrize("codec", ["vorbis", "libopus", "flac"])
def test_the_page_after_a_lost_one_keeps_its_place(tmp_path, codec):
    """A sweep tells the time by its pitch: 500 Hz, and 400 Hz more for each second."""
    time = np.arange(round(4.7 * RATE)) / RATE
    sweep = 0.3 * np.sin(2 * np.pi * (500 * time + 200 * time**2)).astype(np.float32)
    data = encode(tmp_path / "a.ogg", sweep, RATE, channels=2, codec=codec).read_bytes()
    for page in list(re.finditer(b"OggS", data))[2:-1]:
        (tmp_path / "a.ogg").write_bytes(data)
        notes = []
        samples = load_audio(overwritten(tmp_path / "a.ogg", page.end() + 99, 20), 8000, note=notes.append)
        windows = samples[:36800].reshape(46, 800)
        times = (abs(np.fft.rfft(windows * np.hanning(800), 8000)).argmax(axis=1) - 500) / 400
        whole = windows.std(axis=1) > 0.2
        assert times[whole] == pytest.approx((np.arange(46)[whole] + 0.5) / 10, abs=0.03)
        assert whole.sum() > 30 and "silence" in notes[-1]


@pytest.mark.parametrize("suffix", ["mp3", "aac"])
def test_damage_that_cannot_be_timed_is_refused(tmp_path, suffix):
    path = encode(tmp_path / f"a.{suffix}", two_tones(RATE), RATE)
    with pytest.raises(ValueError, match=f"a.{suffix}: is damaged after [23] s"):
        heard(overwritten(path, path.stat().st_size * 43 // 100, 3000))


def test_a_file_that_ends_before_its_header_says_has_a_note(tmp_path):
    path = encode(tmp_path / "a.flac", two_tones(RATE), RATE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    edges, (note,) = heard(path)
    assert edges == near([1, 2]) and "cut short" in note


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "ts"])
def test_times_count_from_whichever_track_starts_first(tmp_path, suffix):
    path, sound = tmp_path / f"a.{suffix}", two_tones(RATE)
    edges, (note,) = heard(retimed(path, sound, RATE, lambda time: time + 1.5, video=0))
    assert edges == near(EDGES + 1.5) and "late" in note
    assert heard(retimed(path, sound, RATE, lambda time: time, video=1.6)) == (near(EDGES), [])


def test_sound_that_an_edit_list_cuts_off_is_left_out(tmp_path):
    path = retimed(tmp_path / "a.mp4", two_tones(RATE), RATE, lambda time: time - 0.5, video=0)
    assert heard(path)[0] == near(EDGES - 0.5)


@pytest.mark.parametrize("suffix", ["ts", "opus"])
def test_a_piece_of_a_broadcast_starts_at_zero(tmp_path, suffix):
    path = retimed(tmp_path / f"a.{suffix}", two_tones(RATE), RATE, lambda time: time + 500)
    assert heard(path) == (near(EDGES), [])


@pytest.mark.parametrize("suffix", ["ogg", "opus", "ts", "mp3"])
def test_joined_files_follow_each_other(tmp_path, suffix):
    path = encode(tmp_path / f"a.{suffix}", two_tones(RATE), RATE, channels=2)
    path.write_bytes(2 * path.read_bytes())
    edges, notes = heard(path)
    assert edges == pytest.approx([*EDGES, *EDGES + 7], abs=0.07) and not notes


def test_an_absurd_jump_is_not_followed(tmp_path):
    path = retimed(tmp_path / "a.mkv", two_tones(RATE), RATE, lambda time: time + 1e6 if time > 3 else time)
    edges, (note,) = heard(path)
    assert edges == near(EDGES) and "jump by 1,000,000 s" in note


def test_a_long_gap_takes_little_memory(tmp_path):
    path = retimed(tmp_path / "a.mkv", two_tones(RATE), RATE, lambda time: time + 1800 if time > 3 else time)
    tracemalloc.start()
    seconds = sum(len(piece) / rate for piece, rate in stream_audio(path, note=ignore))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seconds == pytest.approx(1807, abs=0.1) and peak < 10e6


def placed(times):
    """The value of each tenth of a second, where block ``i`` lasts that long and holds ``i + 1``."""
    blocks = [Block(np.full((1, 100), i + 1, np.float32), 1000, time) for i, time in enumerate(times)]
    notes = []
    found = Timeline(lambda first: first, 0.015, notes.append).place(blocks)
    return np.concatenate([block.samples[0] for block in found])[50::100].tolist(), notes


def test_jitter_and_a_stray_timestamp_change_nothing():
    times = np.arange(100) / 10 + np.r_[0, np.random.default_rng(0).uniform(-0.025, 0.025, 99)]
    times[[30, 60]] = 999, -999
    assert placed(times) == (list(range(1, 101)), [])


def test_an_overlap_is_dropped_and_gaps_that_are_close_are_each_filled():
    values, notes = placed(np.r_[0:10, 7:30, 32:34, 35:50] / 10)
    assert values == [*range(1, 11), *range(14, 34), 0, 0, 34, 35, 0, *range(36, 51)]
    assert notes == [
        "sound is missing for 0.30 s in 2 places, the first at 3.00 s; silence takes its place",
        "sound overlaps earlier sound for 0.30 s at 1.00 s, and is left out",
    ]
