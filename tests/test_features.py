import subprocess
import sys

import av
import librosa
import numpy as np
import pytest
import torch

from sedlib import log_mel
from sedlib.audio import load_audio, to_mp3
from sedlib.features import Mel


def noise(*shape):
    return np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32)


def by_librosa(waveform, mel):
    power = librosa.feature.melspectrogram(
        y=waveform,
        sr=mel.sample_rate,
        n_fft=mel.n_fft,
        win_length=mel.window,
        hop_length=mel.hop,
        n_mels=mel.bands,
    )
    return librosa.power_to_db(power, top_db=None).T[: -(-len(waveform) // mel.hop)]


@pytest.mark.filterwarnings("ignore:n_fft")
@pytest.mark.parametrize("samples", [160000, 16001, 800, 1])
@pytest.mark.parametrize(
    "mel", [Mel(), Mel(n_fft=1024), Mel(32000, 512, 160, 512, 40), Mel(8000, 201, 80, 256, 20)]
)
def test_equals_librosa(samples, mel):
    waveform = noise(samples) + np.sin(np.arange(samples, dtype=np.float32) / 5) / 2
    np.testing.assert_allclose(
        log_mel(waveform, mel.sample_rate, mel=mel), by_librosa(waveform, mel), atol=2e-3
    )


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 96000])
def test_other_rates_are_resampled_as_librosa_does(rate):
    waveform = noise(10 * rate)
    features = log_mel(torch.from_numpy(waveform), rate)
    expected = by_librosa(librosa.resample(waveform, orig_sr=rate, target_sr=16000), Mel())
    assert features.shape == (400, 64)
    np.testing.assert_allclose(features, expected, atol=0.02)


def test_leading_axes_and_precision_are_kept():
    batch = torch.from_numpy(noise(2, 3, 4000)).double()
    features = log_mel(batch, 16000)
    assert features.shape == (2, 3, 10, 64) and features.dtype == torch.float64
    torch.testing.assert_close(features[1, 2], log_mel(batch[1, 2], 16000))


def test_digital_silence_sits_on_the_floor():
    assert log_mel(torch.zeros(800), 16000).unique().tolist() == pytest.approx([-100])


@pytest.mark.parametrize(
    ("waveform", "message"),
    [
        (np.zeros(9, np.int16), "floating point"),
        (np.zeros(0), "no samples"),
        (np.full(9, np.nan), "NaN"),
        (np.zeros((500, 2)), "last axis"),
    ],
)
def test_bad_waveforms_are_refused(waveform, message):
    with pytest.raises(ValueError, match=message):
        log_mel(waveform, 16000)


def test_mp3_is_small_and_holds_the_sound(tmp_path):
    tone = np.sin(2 * np.pi * 440 * np.arange(160000) / 16000) / 2
    path = tmp_path / "tone.mp3"
    path.write_bytes(to_mp3(tone, 16000))
    with av.open(path) as container:
        assert container.format.name == "mp3" and path.stat().st_size < 55_000
    heard = load_audio(path, 16000)[1000:]  # encoders differ in how much of their delay they declare
    assert max(np.corrcoef(heard[lag:][:150000], tone[:150000])[0, 1] for lag in range(40)) > 0.99


def test_importing_sedlib_loads_nothing_heavy():
    code = "import sedlib, sys; print(*{'matplotlib', 'IPython', 'av', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
