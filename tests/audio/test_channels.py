"""Channels are averaged, unless they would cancel."""

import numpy as np
import pytest
from media import encode, loud_edges, two_tones
from scipy import signal
from scipy.io import wavfile

from sedlib.audio import load_audio
from sedlib.audio.channels import mix_waveform

RATE = 16000


def mixed(channels):
    notes = []
    return mix_waveform(np.array(channels), RATE, notes.append), notes


@pytest.mark.parametrize(
    ("gains", "gain"),
    [([1, -1], 1), ([0.7, -1], -1), ([1, -1, 1, -1], 1), ([1, -0.5, -0.5], 1), ([1, 0.8, -0.9], 0.9)],
)
def test_opposite_signs_give_the_sound_of_one_sign(tmp_path, gains, gain):
    wavfile.write(tmp_path / "a.wav", RATE, np.outer(two_tones(RATE), gains).astype(np.float32))
    notes = []
    samples = load_audio(tmp_path / "a.wav", RATE, note=notes.append)
    np.testing.assert_allclose(samples, gain * two_tones(RATE), atol=1e-6)
    assert len(notes) == 1 and "opposite signs" in notes[0]


def test_noise_hum_and_an_offset_do_not_hide_a_brief_opposed_call():
    time = np.arange(8 * RATE) / RATE
    call = 0.1 * np.sin(2 * np.pi * 3000 * time) * (abs(time - 5) < 0.05)
    common = 0.2 + 0.03 * np.sin(2 * np.pi * 100 * time)
    channels = np.random.default_rng(0).normal(0, 0.03, (2, len(time))) + common + [call, -call]
    samples, notes = mixed(channels)
    assert notes and any(np.allclose(samples, channel, atol=1e-6) for channel in channels)


@pytest.mark.parametrize("seconds", [11.25, 35])
def test_opposition_that_starts_late_is_found_without_a_click(seconds):
    sound = np.pad(two_tones(RATE), (round(seconds * RATE), 0))
    samples, _ = mixed([sound + 0.05, -sound - 0.02])
    assert loud_edges(samples, RATE) == pytest.approx(seconds + np.array([1, 2, 4, 5]), abs=0.01)
    assert abs(np.diff(samples[: round(seconds * RATE)])).max() < 1e-5


@pytest.mark.parametrize("pole", [0, 0.97, 0.999])
def test_ordinary_channels_give_exactly_their_mean(pole):
    noise = signal.lfilter([1], [1, -pole], np.random.default_rng(0).normal(0, 0.001, (3, 70 * RATE)))
    sound = np.tile(two_tones(RATE), 10)
    channels = (noise + np.outer([1, 0.3, 0], sound)).astype(np.float32)
    samples, notes = mixed(channels)
    np.testing.assert_array_equal(samples, (channels[0] + channels[1] + channels[2]) / 3)
    assert not notes


@pytest.mark.parametrize("samples", [1, 100, 1000])
def test_a_brief_or_silent_file_is_mixed(tmp_path, samples):
    path = encode(tmp_path / "a.wav", np.zeros(samples, np.float32), RATE, channels=2)
    assert load_audio(path, RATE).tolist() == [0] * samples
