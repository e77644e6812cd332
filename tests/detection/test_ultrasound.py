"""The sample rate keeps bats' calls, and a detector says when a file lacks its band."""

from dataclasses import replace

import numpy as np
import pytest
import soxr
from scipy import signal
from scipy.io import wavfile

from sedlib import Detector, log_mel
from sedlib.data.bands import Band, audible_classes, measure_bands, presumed_band
from sedlib.data.own.survey import choose_sample_rate, mel_at, survey
from sedlib.fitting.command import fit

RATE = 384000


def recording(onsets, sweep, *, seconds=0.005, faint=None, rate=RATE, length=1.0, seed=0):
    """Noise, with a call that sweeps between two frequencies at each onset, over a `faint` lower sweep."""
    waveform = np.random.default_rng(seed).normal(0, 0.002, round(length * rate))
    time = np.arange(round(seconds * rate)) / rate
    call = signal.chirp(time, sweep[0], seconds, sweep[1])
    if faint:
        call += 0.1 * signal.chirp(time, faint[0], seconds, faint[1])
    for onset in onsets:
        waveform[round(onset * rate) :][: len(call)] += 0.2 * call * signal.windows.tukey(len(call), 0.2)
    return waveform.astype(np.float32)


def chosen(tmp_path, waveform, rate):
    wavfile.write(tmp_path / "a.wav", rate, waveform)
    return choose_sample_rate([survey(tmp_path / "a.wav", 99)])


@pytest.mark.parametrize("seconds", [0.002, 0.01])
@pytest.mark.parametrize("calls", [3, 30])
@pytest.mark.parametrize(
    ("sweep", "faint", "own", "expected"),
    [
        ((84e3, 68e3), (42e3, 34e3), 384000, 192000),
        ((84e3, 68e3), (14e3, 12e3), 384000, 192000),
        ((111e3, 109e3), None, 384000, 256000),
        ((111e3, 109e3), None, 250000, 256000),
        ((150e3, 40e3), None, 500000, 384000),
        ((212e3, 205e3), None, 500000, 500000),
        ((40e3, 30e3), None, 384000, 96000),
    ],
)
def test_the_sample_rate_keeps_the_calls(tmp_path, sweep, faint, own, expected, calls, seconds):
    waveform = recording(np.linspace(0.099, 0.899, calls), sweep, seconds=seconds, faint=faint, rate=own)
    assert chosen(tmp_path, waveform, own) == expected


def test_clicks_and_harmonics_raise_no_rate(tmp_path):
    clicks = recording([], (1, 1))
    clicks[1000::20_000] = 0.9
    time = np.arange(RATE) / RATE
    harmonics = sum(np.sin(2 * np.pi * 5000 * n * time) / n for n in range(1, 20)) * (time % 0.2 < 0.05)
    assert chosen(tmp_path, clicks, RATE) == 32000
    assert chosen(tmp_path, recording([], (1, 1)) + 0.2 * harmonics.astype(np.float32), RATE) == 32000


def test_a_loud_low_chorus_hides_no_call(tmp_path):
    time = np.arange(RATE) / RATE
    chorus = 0.5 * np.sin(2 * np.pi * 4500 * time) * (time % 0.1 < 0.06)
    waveform = recording([0.12, 0.32, 0.52], (111e3, 109e3)) + chorus.astype(np.float32)
    assert chosen(tmp_path, waveform, RATE) == 256000


def train(folder, **options):
    (folder / "audio").mkdir()
    rows = ["filename\tonset\toffset\tevent_label"]
    for index in range(12):
        onsets = [0.05 + 0.01 * index, 0.3]
        waveform = recording(onsets, (84e3, 68e3), faint=(42e3, 34e3), length=0.5, seed=index)
        wavfile.write(folder / f"audio/{index}.wav", RATE, waveform)
        rows += [f"{index}.wav\t{onset}\t{onset + 0.005}\tbat" for onset in onsets]
    (folder / "times.tsv").write_text("\n".join(rows))
    lines = []
    fit(folder / "audio", folder / "times.tsv", folder / "model", say=lines.append, batch_size=8, **options)
    return Detector.load(folder / "model"), "\n".join(lines)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tmp_path_factory.mktemp("bats"), steps=60)


def night(path, rate):
    waveform = recording([0.2, 0.5, 0.8], (84e3, 68e3), faint=(42e3, 34e3), seed=99)
    wavfile.write(path, rate, soxr.resample(waveform, RATE, rate))
    return path


def test_a_trained_detector_finds_the_calls(trained, tmp_path):
    detector, account = trained
    assert "Sample rate 192000 Hz, which keeps the sounds up to 96 kHz" in account
    found = detector.detect(night(tmp_path / "a.wav", RATE))
    assert list(found.onset) == pytest.approx([0.2, 0.5, 0.8], abs=0.025)


def test_a_rate_that_loses_calls_has_a_note(tmp_path):
    account = train(tmp_path, steps=2, sample_rate=96000)[1]
    assert "reach above 48 kHz, where this rate hears nothing: 24;" in account


def test_a_file_that_lacks_the_band_is_refused(trained, tmp_path):
    for detector in (trained[0], replace(trained[0], bands=None)):
        with pytest.raises(ValueError, match=r"a\.wav: it lacks the detector's band: .* above 16 kHz"):
            detector.detect(night(tmp_path / "a.wav", 32000))
        with pytest.raises(ValueError, match="the waveform: it lacks the detector's band"):
            detector.detect(np.zeros(32000), 32000)
        with pytest.warns(UserWarning, match=r"a\.wav: .* may lack most of the band .*: bat"):
            detector.detect(night(tmp_path / "a.wav", 96000))


def test_a_class_s_band_begins_where_its_sound_does():
    mel, features, active = mel_at(96000, 50, 2), [], []
    for index, sweep in enumerate(2 * [(3000, 4000), (30e3, 35e3), (40e3, 40e3)]):
        onset, seconds = (0, 1) if index % 3 == 2 else (0.4, 0.2)  # the last is steady
        waveform = recording([onset], sweep, seconds=seconds, rate=96000, seed=index)
        features.append(log_mel(waveform, 96000, mel=mel).numpy())
        active.append(np.zeros((100, 4), dtype=bool))
        active[-1][round(100 * onset) : round(100 * (onset + seconds)), index % 3] = True
    *bands, unseen = measure_bands(features, active, mel)
    for band, start in zip(bands, (3000, 30e3, 40e3), strict=True):
        assert 0.8 * start < band.lowest <= band.strong <= start
    assert unseen == bands[0]


def test_only_the_classes_out_of_reach_are_left_out():
    notes, bands = [], [Band(500, 600), Band(30e3, 35e3)]
    assert audible_classes(["owl", "bat"], bands, "a", 96000, notes.append).all() and not notes
    assert audible_classes(["owl", "bat"], bands, "a", 8000, notes.append).tolist() == [True, False]
    assert len(notes) == 1 and notes[0].endswith("not detected: bat")


@pytest.mark.parametrize(("own", "rate"), [(32000, 8000), (48000, 8000), (96000, 44100), (192000, 96000)])
def test_a_model_with_no_bands_takes_any_likely_file(own, rate):
    assert audible_classes(["bird"], [presumed_band(own)], "a", rate, lambda line: None).all()
