"""A file whose header was never finished is read to its true end, and no further."""

import numpy as np
import pytest
from media import encode, loud_edges, two_tones

from sedlib.audio import load_audio

RATE = 16000


def chunk(name, contents):
    return name + len(contents).to_bytes(4, "little") + contents + bytes(len(contents) % 2)


ENDINGS = {
    "LIST": chunk(b"LIST", b"INFO" + chunk(b"ICMT", b"a night by the pond " * 40)),
    "id3": chunk(b"id3 ", b"ID3\3" + bytes(range(255))),
    "guan and wamd": chunk(b"guan", b"GUANO|Version: 1.0\n" * 9) + chunk(b"wamd", bytes(range(256))),
    "bext": chunk(b"bext", bytes(range(201)) * 3),
    "a tag": b"TAG" + bytes(range(125)),
}
HARMLESS = ENDINGS | {
    "zeros": bytes(50_000),
    "erased": b"\xff" * 50_000,
    "a maker's own, and zeros": chunk(b"olym", bytes(range(256)) * 9) + bytes(999),
    "cut short": ENDINGS["bext"][:300],
    "text": b"<recorder>by the pond</recorder>\n" * 9,
}


def read(path):
    notes = []
    return load_audio(path, RATE, note=notes.append), notes


def cut_off(path, counted, ending=b""):
    """Make a WAV file's header count so many bytes of samples."""
    data = bytearray(path.read_bytes())
    field = data.index(b"data") + 4
    data[4:8] = min(field - 4 + counted, 2**32 - 1).to_bytes(4, "little")
    data[field : field + 4] = counted.to_bytes(4, "little")
    path.write_bytes(data + ending)
    return path


@pytest.mark.parametrize("counted", [0, 44, 45, 65536])
@pytest.mark.parametrize("codec", ["pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le"])
def test_a_power_cut_loses_nothing(tmp_path, codec, counted):
    path = encode(tmp_path / "a.wav", two_tones(RATE), RATE, codec=codec, channels=2)
    whole = read(path)[0]
    samples, (note,) = read(cut_off(path, counted))
    np.testing.assert_array_equal(samples, whole)
    assert loud_edges(samples, RATE) == pytest.approx([1, 2, 4, 5], abs=0.01)
    assert note.startswith(f"{path}: its header counts only {counted:,} of")


def test_a_recording_keeps_the_silence_at_its_end(tmp_path):
    path = encode(tmp_path / "a.wav", np.pad(two_tones(RATE, 6), (0, RATE)), RATE)
    assert len(read(cut_off(path, 44))[0]) == 7 * RATE


@pytest.mark.parametrize(
    ("name", "options", "marker", "offset", "size"),
    [
        ("a.wav", {"rf64": "always"}, b"ds64", 16, (1000).to_bytes(8, "little")),
        ("a.wav", {"rf64": "always"}, b"ds64", 8, bytes(24)),
        ("a.w64", None, b"data", 16, (24).to_bytes(8, "little")),
        ("a.aiff", None, b"SSND", 4, (1008).to_bytes(4, "big")),
        ("a.aiff", None, b"SSND", 4, bytes(4)),
        ("a.caf", None, b"data", 4, (4).to_bytes(8, "big")),
    ],
)
def test_other_formats_of_chunks_are_mended_too(tmp_path, name, options, marker, offset, size):
    path = encode(tmp_path / name, two_tones(RATE), RATE, options=options)
    whole, notes = read(path)
    data = bytearray(path.read_bytes())
    field = data.index(marker) + offset
    data[field : field + len(size)] = size
    path.write_bytes(data)
    samples, (note,) = read(path)
    np.testing.assert_array_equal(samples, whole)
    assert not notes and "power cut" in note


def test_a_flac_file_needs_no_total(tmp_path):
    data = bytearray(encode(tmp_path / "a.flac", two_tones(RATE), RATE).read_bytes())
    data[22:42] = bytes(20)  # the count of samples, and their MD5
    (tmp_path / "a.flac").write_bytes(data)
    assert len(read(tmp_path / "a.flac")[0]) == 7 * RATE


@pytest.mark.parametrize("ending", HARMLESS)
@pytest.mark.parametrize("codec", ["pcm_u8", "pcm_s16le"])
def test_what_follows_a_finished_file_is_no_sound(tmp_path, codec, ending):
    path = encode(tmp_path / "a.wav", two_tones(RATE)[:-1], RATE, codec=codec)
    path.write_bytes(path.read_bytes() + HARMLESS[ending])
    samples, notes = read(path)
    assert len(samples) == 7 * RATE - 1 and not notes


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("counted", [0, 2000, 2**32 - 1])
def test_metadata_after_uncounted_samples_is_no_sound(tmp_path, counted, ending):
    path = encode(tmp_path / "a.wav", two_tones(RATE), RATE)
    assert len(read(cut_off(path, counted, ENDINGS[ending]))[0]) == 7 * RATE


@pytest.mark.parametrize(("codec", "byte"), [("pcm_u8", b"\0"), ("pcm_f32le", b"\xff")])
def test_space_that_was_set_aside_is_no_noise(tmp_path, codec, byte):
    path = encode(tmp_path / "a.wav", two_tones(RATE), RATE, codec=codec)
    assert len(read(cut_off(path, 0, byte * 40_000))[0]) == 7 * RATE


def test_a_file_with_metadata_and_no_samples_has_no_sound(tmp_path):
    data = encode(tmp_path / "a.wav", two_tones(RATE), RATE).read_bytes()
    (tmp_path / "a.wav").write_bytes(data[: data.index(b"data") + 8])
    with pytest.raises(ValueError, match="no samples"):
        read(cut_off(tmp_path / "a.wav", 0, ENDINGS["LIST"]))


def test_a_file_that_holds_less_than_its_header_counts_has_a_note(tmp_path):
    samples, (note,) = read(cut_off(encode(tmp_path / "a.wav", two_tones(RATE), RATE), 28 * RATE))
    assert len(samples) == 7 * RATE and note.endswith("holds 50% of what its header counts")
