"""Training on embeddings: the store, SoundNet's source task, and ``sedlib train --features whisper``."""

import json
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import safetensors.torch
import soxr
import torch
from calls import RATE, background, recording, write_calls
from scipy import stats
from stripes import stripes
from youtube import write_both

from sedlib import Detector, data
from sedlib.cli import main
from sedlib.data import load_corpus, mel_for
from sedlib.data.large import official
from sedlib.data.own.copies import varied_copies
from sedlib.data.own.folder import open_folder
from sedlib.data.own.splitting import folder_corpus
from sedlib.data.own.survey import mel_at
from sedlib.distillation import Lessons, Teacher, distil
from sedlib.embeddings import SoundNet, SoundNetLayer
from sedlib.features import Mel
from sedlib.fitting.command import fit
from sedlib.recipe import Recipe
from sedlib.report.experiment import Experiment, configuration
from sedlib.report.pretraining import Pretraining, load_soundnet
from sedlib.report.results import get_results
from sedlib.training.loop import train

SOURCE = Pretraining(
    variant="SN-F", corpus="synthetic", teacher="logmel", clips=8, held_out=4, objects=4, scenes=2,
    steps=2, batch_size=2, validations=1,
)  # fmt: skip
TARGET = Experiment(
    features="soundnet", source=SOURCE, layer=6, network="fig_5_6", width=0.1, augment=False, dropout=0.2,
    clips=8, held_out=4, steps=2, batch_size=2, validations=1, shifted=False,
)  # fmt: skip
MEL = mel_for("synthetic", 1)


def counted(extractor):
    extractor.calls = []
    extractor.register_forward_hook(lambda module, *_: module.calls.append(1))
    return extractor


def test_embeddings_are_extracted_once_for_each_set_of_weights():
    first, other = (counted(SoundNetLayer(SoundNet("SN-F"), 5)) for _ in range(2))
    plain = load_corpus("synthetic", mel=MEL, clips=3).splits["train"]
    for extractor, clips, calls in ((first, 2, 2), (first, 3, 3), (first, 3, 3), (other, 3, 3)):
        clip = load_corpus("synthetic", mel=MEL, clips=clips, extractor=extractor).splits["train"][1]
        assert len(extractor.calls) == calls and clip.events == plain[1].events
    torch.testing.assert_close(clip.features, other.embed(plain.waveform(1), 16000), atol=1e-3, rtol=1e-3)
    with pytest.raises(ValueError, match="at their own rate"):
        load_corpus("synthetic", mel=Mel(32000, 2048, 3200), clips=2, extractor=first)


def test_an_official_corpus_goes_from_its_files_to_embeddings(tmp_path, monkeypatch):
    write_both(tmp_path / "data", size=60)
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path / "data"))
    official._listing.cache_clear(), data._load.cache_clear()
    extractor = SoundNetLayer(SoundNet("SN-F"), 5)
    split = load_corpus("dcase2017", mel=MEL, clips=5, extractor=extractor).splits["train"]
    assert len(split) == 5 and split[0].known == "tags" and split[0].features.shape == (100, 128)
    assert split[0].features.any(dim=1).tolist() == [True] * 10 + [False] * 90


def test_a_seed_draws_nested_recordings_and_leaves_the_other_splits_alone():
    def heard(recordings, seed):
        corpus = load_corpus("synthetic", held_out=4, clips=50, recordings=recordings, seed=seed)
        assert corpus.splits["test"] is load_corpus("synthetic", held_out=4).splits["test"]
        return {source.name for own in corpus.splits["train"].split.sources() for source in own}

    assert len(heard(1, 0)) == 10 and heard(1, 0) < heard(3, 0) != heard(3, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": "mfcc"}, "logmel, whisper, vggish, soundnet"),
        ({"layer": 4}, "5, 6, 7, 8"),
        ({"source": None}, "needs a source"),
        ({"features": "whisper"}, "takes no source"),
        ({"augment": True}, "no spectrum"),
        ({"network": "small"}, "no frequency axis"),
        ({"clips": 0}, "how many clips"),
        ({"corpus": "finch", "recordings": 2}, "synthetic, esc10"),
        ({"dropout": 1}, "dropout"),
    ],
)
def test_a_bad_experiment_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(TARGET, **change)


def test_log_mel_frames_leave_no_audio_out_at_any_stride():
    mel = Experiment(network="fig_5_6").mel
    assert mel.frame_rate == 10 and mel.window >= mel.hop and Experiment().mel.window == 1024


def test_a_run_trains_its_source_once_and_is_found_again(cache):
    record = get_results({"a": TARGET}, seeds=[0], device="cpu")["a"][0]
    assert configuration(record["config"]) == TARGET and record["frame_rate"] == 10
    (source,) = get_results({"a": SOURCE}, seeds=[0])["a"]
    assert source.origin == "cached" and source["divergence.clips"].shape == (2, 4)
    assert get_results({"a": TARGET}, seeds=[0])["a"][0].origin == "cached"
    load_soundnet(SOURCE)
    assert json.loads(source.path.read_text()) == source.data

    stored = asdict(TARGET)
    del stored["source"]["dense"]  # as if it were added later
    assert TARGET.matches(stored) and not replace(TARGET, source=replace(SOURCE, dense=True)).matches(stored)


def test_dropout_repeats_to_the_bit_and_leaves_the_caller_s_random_numbers():
    recipe, state = Recipe(dropout=0.3, steps=2, batch_size=2, validations=1), torch.get_rng_state()
    losses = [train(stripes(), r)[1].history[0]["loss"] for r in (recipe, recipe, replace(recipe, dropout=0))]
    assert losses[0] == losses[1] != losses[2] and torch.equal(state, torch.get_rng_state())


def beeps():
    """One clip that is low for 5 s and then high, and targets that say which."""
    waveform = 0.1 * np.sin(2 * np.pi * np.cumsum(np.repeat([300, 3000], 80000)) / 16000).astype("f")
    return Lessons(lambda index: waveform, [[torch.eye(2).repeat_interleave(50, dim=0)]])


def test_the_divergence_is_scipy_s_at_the_rolled_keyframes():
    torch.manual_seed(0)
    network, targets = SoundNet("SN-C", [3]).eval(), torch.rand(100, 3).softmax(dim=1)
    waveform = beeps().waveform(0)
    with torch.no_grad():
        found = Lessons(lambda index: waveform, [[targets]]).divergence(network, [0], [40], [30, 80])
        q = network(torch.from_numpy(np.roll(waveform, 64000))[None])[0][0].exp()
    assert found.item() == pytest.approx(
        stats.entropy(targets[[90, 40]], q[[30, 80]], axis=1).mean(), rel=1e-3
    )


def test_soundnet_learns_from_two_keyframes_and_resumes_to_the_bit(tmp_path):
    def run(name, lessons):
        torch.manual_seed(0)
        recipe = Recipe(steps=24, batch_size=2, validations=2)
        return distil(
            SoundNet("SN-F", [2]), lessons, beeps(), recipe, dense=False, seed=0, checkpoint=tmp_path / name
        )

    def failing(index):
        if (tmp_path / "stopped").exists():
            raise KeyboardInterrupt
        return beeps().waveform(index)

    whole = run("whole", beeps())
    assert whole[-1]["validation_loss"] < np.log(2) / 3
    with pytest.raises(KeyboardInterrupt):
        run("stopped", replace(beeps(), waveform=failing))
    assert run("stopped", beeps()) == whole


def test_the_teacher_s_objects_follow_the_sound_and_not_the_place_in_the_clip():
    torch.manual_seed(0)
    loud, place = torch.rand(40, 100, 1) < 0.5, 10 * torch.randn(100, 6)
    clips = list(loud + place + 0.05 * torch.randn(40, 100, 6))
    objects, scenes = Teacher(clips, 2, 3)(clips[0])
    assert (objects.argmax(dim=1) == loud[0, :, 0]).sum() in (0, 100)
    assert scenes.shape == (100, 3) and (scenes == scenes[0]).all()


@pytest.fixture(scope="module")
def trained(tmp_path_factory, whisper):
    folder, lines = tmp_path_factory.mktemp("whisper"), []
    write_calls(folder / "audio", 30)
    fit(
        folder / "audio",
        folder / "times.tsv",
        folder / "model",
        features="whisper",
        steps=40,
        say=lines.append,
    )
    return folder, "\n".join(lines)


def test_a_whisper_detector_finds_a_call_in_time_in_a_long_stream_with_no_hub(trained, monkeypatch):
    monkeypatch.setattr("transformers.WhisperModel.from_pretrained", None)
    detector, rng = Detector.load(trained[0] / "model"), np.random.default_rng(5)
    assert detector.encoder.name == "openai/whisper-tiny" and "wholly above 8 kHz" in trained[1]
    clip, ((onset, offset, _),) = recording(rng, ["hoot"], 3)
    waveform = np.r_[background(20.3, rng), clip, np.zeros(2 * RATE)]
    found = detector.detect(waveform, RATE).query("event_label == 'hoot'")
    assert found[["onset", "offset"]].to_numpy() - 20.3 == pytest.approx(np.array([[onset, offset]]), abs=0.1)
    assert detector.detect(np.zeros(RATE), RATE).empty
    assert detector.detect(soxr.resample(background(5, rng), RATE, 8000), 8000).empty

    whole = detector.encoder.embed(waveform[::2], 16000, detector.frame_rate)
    pieces, read = iter(np.array_split(waveform[::2].astype("f"), 50)), []
    monkeypatch.setattr("sedlib.detection.detector._WINDOW", 100)
    detector.smoothing[:] = 1
    for _, probs in detector.scores(pieces):
        read.append((probs, pieces.__length_hint__()))
    np.testing.assert_allclose(np.concatenate([p for p, _ in read]), detector.probabilities(whole), atol=1e-4)
    assert read[0][1] > 30  # most of the audio was still unread


@pytest.mark.parametrize(
    "change",
    [
        {"d_model": "384"},
        {"encoder_layers": 10**6},
        {"encoder_attention_heads": -6},
        {"d_model": 6 * 10**8},
        {"x": 1},
    ],
)
def test_a_damaged_encoder_is_a_clear_error(trained, tmp_path, change):
    with safetensors.safe_open(trained[0] / "model", "pt") as file:
        settings = json.loads(file.metadata()["sedlib.detector"])
    settings["encoder"]["shape"] |= change
    weights = safetensors.torch.load_file(trained[0] / "model")
    safetensors.torch.save_file(weights, tmp_path / "bad", {"sedlib.detector": json.dumps(settings)})
    with pytest.raises(ValueError, match="damaged"):
        Detector.load(tmp_path / "bad")


def test_varied_copies_keep_their_frames_in_place(trained, monkeypatch):
    monkeypatch.setattr("sedlib.data.own.copies._dulled", lambda waveform, share: waveform)
    extractor, folder = (
        SoundNetLayer(SoundNet("SN-F"), 5),
        open_folder(trained[0] / "audio", trained[0] / "times.tsv"),
    )
    split = folder_corpus(
        folder, mel_at(16000, 10, 1), 1, seed=0, splits=["validation"], encoder=extractor
    ).splits["validation"]
    for number, copy in enumerate(varied_copies(split, extractor)):
        clip = split[number // 2]
        assert copy.events == clip.events and copy.features.shape == clip.features.shape
        torch.testing.assert_close(copy.features[1:-2], clip.features[1:-2], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--layer 2", "are for --features whisper"),
        ("--features whisper --frame-rate 100", "5 to 50 frames"),
        ("--features whisper --sample-rate 32000", "sample rate of 16000"),
        ("--features whisper --layer 5", "1, 2, 3, 4"),
    ],
)
def test_bad_options_stop_the_command_before_it_reads_anything(whisper, tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        main(["train", "nowhere", "nothing", "--out", str(tmp_path / "model"), *options.split()])


def test_without_transformers_the_command_says_what_to_install(trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(SystemExit, match=r"\[transfer\]"):
        main(["detect", str(trained[0] / "model"), str(trained[0] / "audio"), "--out", "unwritten.tsv"])
