"""Each extractor against its makers' code, and against a click."""

import hashlib
import http.server
import shutil
import threading
from functools import partial

import numpy as np
import pytest
import soxr
import torch
import torchvggish
from torchvggish.torchvggish import _vgg
from transformers import BertConfig, WhisperConfig, WhisperFeatureExtractor, WhisperModel

from sedlib import log_mel
from sedlib.embeddings import Extractor, SoundNet, SoundNetLayer, VGGish, Whisper, load_extractor
from sedlib.embeddings.extractor import VERSION
from sedlib.embeddings.smearing import leakage, smear
from sedlib.embeddings.soundnet import VARIANTS

RATE = 16000


def noise(seconds, seed=0, rate=RATE):
    return np.random.default_rng(seed).normal(0, 0.01, round(seconds * rate)).astype("f")


class Level(Extractor):
    """The mean of the samples in each 20 ms, and then over `span` such frames."""

    name, sample_rate, hop, size, core, margin = "level", RATE, 320, 1, 50, 200

    def __init__(self, span=1):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.full((1, 1, span), 1 / span))

    def forward(self, waveform):
        return torch.conv1d(waveform.view(1, -1, self.hop).mean(dim=2), self.weights, padding="same").T


@pytest.fixture(scope="module")
def vggish(tmp_path_factory):
    """torchvggish with random weights, and a checkpoint of them."""
    torch.manual_seed(0)
    theirs, path = _vgg(postprocess=False), tmp_path_factory.mktemp("vggish") / "weights.pth"
    for weights in (p for p in theirs.parameters() if p.ndim > 1):
        weights.data *= 2.5  # or the signal fades, and the biases alone decide
    torch.save(theirs.state_dict(), path)
    return theirs, load_extractor("vggish", str(path))


def response(extractor, seconds, frame_rate, rate=RATE, length=4):
    """How much a click changes each frame."""
    quiet = noise(length, rate=rate)
    click = quiet.copy()
    click[round(seconds * rate)] = 0.9
    before, after = (extractor.embed(x, rate, frame_rate) for x in (quiet, click))
    return (after - before).norm(dim=1).numpy()


@pytest.mark.parametrize("seconds", [0.05, 0.97, 1.01, 2.35, 3.99])
@pytest.mark.parametrize(("frame_rate", "rate"), [(50, RATE), (20, 44100), (10, RATE)])
def test_whisper_hears_a_click_in_its_frame(whisper, seconds, frame_rate, rate):
    if abs(seconds * frame_rate % 1 - 0.5) > 0.45:  # on an edge between frames
        seconds += 0.5 / frame_rate
    assert response(whisper, seconds, frame_rate, rate).argmax() == int(seconds * frame_rate)


def test_vggish_hears_a_click_in_the_windows_that_are_centred_around_it(vggish):
    assert np.flatnonzero(response(vggish[1], 1.05, 10, length=2) > 1e-4).tolist() == list(range(6, 15))


@pytest.mark.parametrize("layer", range(5, 9))
@pytest.mark.parametrize("variant", VARIANTS)
def test_soundnet_s_frames_are_centred_on_their_own_samples(variant, layer):
    """With equal, positive weights and no biases, a click's response is symmetrical about it."""
    network = SoundNet(variant, [2])
    for name, weights in network.named_parameters():
        weights.data.fill_(0.3 / weights[0].numel() if weights.ndim > 1 else float("norm.weight" in name))
    extractor = SoundNetLayer(network, layer)
    click, frame = torch.zeros(21 * extractor.hop), 10
    middle = frame * extractor.hop + extractor.hop // 2
    click[middle - 1 : middle + 1] = 1
    with torch.no_grad():
        heard = extractor(click).sum(dim=1)
    assert len(heard) == 21 and heard[frame] > 0
    assert float(heard @ torch.arange(21.0) / heard.sum()) == pytest.approx(frame, abs=0.01)


def test_soundnet_has_the_sizes_that_its_papers_give():
    original = SoundNet("original")
    assert [layer.size for layer in original.layers] == [16, 32, 64, 128, 256, 512, 1024, 1401]
    assert original.sample_rate / original.hop() == pytest.approx(1 / 3, abs=0.01)
    assert SoundNetLayer(original, 8).embed(noise(10), RATE).shape == (100, 1401)
    for variant in list(VARIANTS)[1:]:
        layers = [SoundNetLayer(SoundNet(variant), n) for n in range(5, 9)]
        assert {layer.embed(noise(1), RATE).shape for layer in layers} == {(10, 128)}


def test_vggish_is_torchvggish(vggish):
    theirs, ours = vggish
    waveform = noise(2) + 0.2 * np.sin(np.arange(2 * RATE) ** 2 / 30000, dtype="f")
    embeddings = ours.embed(waveform, RATE)
    for frame in (5, 12):
        centre = 1600 * frame + 800
        with torch.no_grad():
            expected = theirs(torchvggish.waveform_to_examples(waveform[centre - 7800 : centre + 7800], RATE))
        torch.testing.assert_close(embeddings[frame], expected[0], atol=1e-3, rtol=1e-3)
    assert (embeddings[5] - embeddings[12]).abs().max() > 0.1


def test_a_vggish_checkpoint_is_checked_and_runs_no_code(tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    monkeypatch.setattr(VGGish, "__init__", lambda self: small(self))

    def small(self):
        Extractor.__init__(self)
        self.weight = torch.nn.Parameter(torch.zeros(2))

    torch.save(Trap(), tmp_path / "trap")
    torch.save({"other": torch.ones(1)}, tmp_path / "other")
    (tmp_path / "page").write_text("<html>")
    for name in ("trap", "other", "page"):
        with pytest.raises(ValueError, match="not a checkpoint of torchvggish"):
            VGGish.load(str(tmp_path / name))
    assert not (tmp_path / "sprung").exists()

    torch.save({"weight": torch.ones(2)}, tmp_path / "vggish-00000000.pth")
    right = f"vggish-{hashlib.sha256((tmp_path / 'vggish-00000000.pth').read_bytes()).hexdigest()[:8]}.pth"
    shutil.copy(tmp_path / "vggish-00000000.pth", tmp_path / right)
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path / "data"))
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            assert VGGish.load(f"http://127.0.0.1:{server.server_port}/{right}").weight.tolist() == [1, 1]
            with pytest.raises(OSError, match="checksum"):
                VGGish.load(f"http://127.0.0.1:{server.server_port}/vggish-00000000.pth")
        finally:
            server.shutdown()
    (kept,) = (tmp_path / "data/vggish").iterdir()
    assert kept.stat().st_mode == (tmp_path / "page").stat().st_mode  # both follow the umask


def test_whisper_on_30_seconds_is_that_of_transformers(whisper):
    waveform = np.pad(noise(29) * np.hanning(29 * RATE).astype("f"), RATE // 2)
    theirs = WhisperModel.from_pretrained(whisper.name).encoder
    inputs = WhisperFeatureExtractor()(waveform, sampling_rate=RATE, return_tensors="pt").input_features
    levels = log_mel(waveform, RATE, mel=whisper.mel)
    levels = levels.clamp_min(levels.max() - 80)
    with torch.no_grad():
        expected = theirs(inputs, output_hidden_states=True).hidden_states
        for layer, ours in ((1, whisper), (2, load_extractor("whisper", layer=2))):
            torch.testing.assert_close(ours.encode(levels), expected[layer][0], atol=2e-3, rtol=1e-3)


def test_whisper_hears_only_its_own_window_at_any_gain(whisper, monkeypatch):
    waveform, other = noise(4), noise(4)
    other[round(2.25 * RATE) :] = noise(1.75, 1)
    plain = whisper.embed(waveform, RATE)
    assert torch.equal(whisper.embed(other, RATE)[:20], plain[:20])
    torch.testing.assert_close(whisper.embed(10 * waveform, RATE), plain, atol=1e-4, rtol=0)
    heard = []
    monkeypatch.setattr(whisper, "encode", lambda x: heard.append(len(x)) or Whisper.encode(whisper, x))
    assert whisper.embed(noise(0.3), RATE).shape == (3, 384) and heard == [30]


def test_what_whisper_computes_changes_only_with_the_version(whisper):
    """Stores are named after `VERSION`, and would go on serving the old values."""
    embeddings = whisper.embed(np.sin(np.arange(2 * RATE) ** 2 / 30000) + noise(2), RATE)
    assert (VERSION, embeddings.abs().sum().item()) == (1, pytest.approx(4400.45, rel=1e-4))


def test_a_folder_gives_a_whisper_of_its_own_size_and_never_random_weights(tmp_path):
    shape = dict(d_model=12, encoder_layers=8, decoder_layers=1, num_mel_bins=128)
    model = WhisperModel(WhisperConfig(**shape, encoder_ffn_dim=8, decoder_ffn_dim=8)).half()
    model.save_pretrained(tmp_path / "mine")
    mine = load_extractor("whisper", str(tmp_path / "mine"))
    assert (mine.name, mine.shape["encoder_layers"], mine.embed(noise(1), RATE).shape) == (
        "mine",
        2,
        (10, 12),
    )
    assert mine.digest() != load_extractor("whisper", str(tmp_path / "mine"), 3).digest()
    with pytest.raises(ValueError, match=r"layer must be one of 1, 2, .* 8; got 9"):
        load_extractor("whisper", str(tmp_path / "mine"), 9)

    model.save_pretrained(
        tmp_path / "part", state_dict={k: v for k, v in model.state_dict().items() if "conv2" not in k}
    )
    BertConfig().save_pretrained(tmp_path / "bert")
    weights = tmp_path / "mine/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    for name, message in (("part", "lacks some"), ("bert", "not a Whisper"), ("mine", "damaged")):
        with pytest.raises(ValueError, match=message):
            load_extractor("whisper", str(tmp_path / name))


@pytest.mark.parametrize("frame_rate", [5, 7, 20, 50, 100])
def test_frames_are_means_over_their_own_time_however_the_audio_arrives(frame_rate):
    ramp = np.linspace(1, 2, round(9.03 * RATE), dtype="f")
    whole = Level().embed(ramp, RATE, frame_rate)[:, 0].numpy()
    centres = (np.arange(np.ceil(9.03 * frame_rate)) + 0.5) / frame_rate
    assert len(whole) == len(centres)
    np.testing.assert_allclose(whole[:-2], 1 + centres[:-2] / 9.03, atol=0.0051 / 9.03)
    pieces = np.array_split(ramp, 37)
    assert np.array_equal(np.concatenate(list(Level().stream(pieces, frame_rate)))[:, 0], whole)


def test_silence_is_zero_and_bad_input_is_refused(whisper):
    waveform = np.r_[noise(0.5), np.random.default_rng(0).integers(-1, 2, RATE) / 2**15]
    assert whisper.embed(waveform, RATE).any(dim=1).tolist() == [True] * 5 + [False] * 10
    assert len(whisper.embed(soxr.resample(noise(1.01), RATE, 44100), 44100)) == 11
    for bad in (np.zeros((2, 100)), np.zeros(100, int), np.zeros(0), np.full(9, np.nan)):
        with pytest.raises(ValueError, match="waveform"):
            whisper.embed(bad, RATE)
    with pytest.raises(ValueError, match="at least 5 frames"):
        whisper.embed(waveform, RATE, 3)


def test_the_smear_of_a_running_mean_is_a_twelfth_of_its_width():
    clips = [np.full(10 * RATE, level, "f") for level in (1, 2)]
    assert smear(leakage(Level(), clips, RATE)) == pytest.approx([0])
    level = Level(151)
    level.forward = lambda x: Level.forward(level, x) / Level.forward(level, torch.ones_like(x))
    assert smear(leakage(level, clips, RATE)) == pytest.approx([3.02 / 12], rel=0.01)
