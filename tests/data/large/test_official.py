import csv
import math
import os
import shutil

import numpy as np
import pytest
import torch
from youtube import CLASSES, tones, videos, write_both

from sedlib import Event, build_model, data, log_mel
from sedlib.audio import load_audio
from sedlib.data import load_corpus
from sedlib.data.large import official, official_labels
from sedlib.data.large.official_labels import DCASE_CLASSES
from sedlib.evaluation import Predictions
from sedlib.labelfiles import InputError
from sedlib.labelling import COMMON_EVENTS, common_events, label_corpus
from sedlib.labels import events_to_sequence, events_to_tags
from sedlib.report.experiment import Experiment
from sedlib.report.runs import rescore, run
from sedlib.training.loop import load_clips, train

TINY = {"steps": 2, "batch_size": 4, "validations": 1, "n_fft": 4096}


def anew(name):
    """The corpus as a new process would find it."""
    official._listing.cache_clear()
    data._load.cache_clear()
    return load_corpus(name)


def names(split):
    return {name.decode() for name in split.index.names}


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("official")
    write_both(folder / "data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEDLIB_DATA", str(folder / "data"))
        patch.setenv("SEDLIB_CACHE", str(folder / "cache"))
        anew("audioset"), anew("dcase2017")
    return folder


@pytest.fixture
def root(extracted, tmp_path, monkeypatch):
    """A copy of the data and of its store, as on another machine."""
    shutil.copytree(extracted, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path / "data"))
    data._load.cache_clear()
    return tmp_path / "data"


def test_clips_have_their_own_features_and_labels(root):
    splits = anew("dcase2017").splits
    assert {name: len(split) for name, split in splits.items()} == dict(
        train=108, validation=12, test=17, evaluation=17
    )
    features, events = splits["test"][4]
    expected = log_mel(load_audio(root / "dcase2017/audio/YY-000000004_30.000_40.000.wav", 16000), 16000)
    torch.testing.assert_close(features[:40], expected, atol=0.04, rtol=0)
    assert len(features) == 400 and (features[40:] == -100).all()
    assert events == [Event(0, 0.5, 1), Event(0, 0.5, 4)]
    assert (splits["test"][0].known, splits["train"][0].known) == ("times", "tags")
    assert splits["test"].tags[[4]].nonzero()[1].tolist() == [1, 4]


def test_missing_short_and_unusable_clips_are_counted_and_later_picked_up(root, cache):
    files = sorted(root.glob("dcase2017/audio/YY-*"))
    shutil.rmtree(cache)
    files[0].unlink()
    files[1].write_bytes(b"<html>Video unavailable</html>")
    for file, seconds in zip(files[2:5], (12, 10.05, 10), strict=True):
        tones(file, seconds=seconds)
    corpus = anew("dcase2017")
    assert "test: 14 of 17 clips are used, 12 of them under 9.9 s; 1 are missing and 2 unusable" in str(
        corpus.notes
    )
    assert corpus.splits["test"].places[:3, 2].tolist() == [400, 400, 40]
    before, settled = names(corpus.splits["validation"]), Experiment(corpus="dcase2017", **TINY).settled()
    for file in files[:3]:
        tones(file)
    corpus = anew("dcase2017")
    assert len(corpus.splits["test"]) == 17 and names(corpus.splits["validation"]) == before
    assert Experiment(corpus="dcase2017", **TINY).settled() != settled


def test_features_and_runs_outlive_the_audio_and_its_dates(root):
    before, experiment = anew("audioset").splits["test"], Experiment(corpus="audioset", **TINY).settled()
    os.utime(root / "dcase2017/audio/YY-000000004_30.000_40.000.wav", (0, 0))
    shutil.rmtree(root / "audioset/audio")
    after = anew("audioset").splits["test"]
    assert len(after) == 34 and torch.equal(after[3].features, before[3].features)
    assert Experiment(corpus="audioset", **TINY).settled() == experiment


def test_a_file_serves_only_the_excerpt_that_it_is_named_after(root, cache):
    shutil.rmtree(cache)
    files = sorted(root.glob("dcase2017/audio/YY-*"))
    renamed = {
        "dcase2017/Y-000000000.wav": True,
        "dcase2017/Y-000000001_30000_40000.WAV": True,
        "audioset/YY-000000002_30.0-40.0.wav": True,
        "dcase2017/Y-000000003_130.000_140.000.wav": False,
        "audioset/Y-000000004.wav": False,  # AudioSet may list another excerpt of that video
        "dcase2017/y-000000005.wav": False,
    }
    for file, name in zip(files, renamed, strict=False):
        file.rename(root / name)
    tones(root / "dcase2017/YY-000000000.wav", seconds=12)  # the whole video, beside its excerpt
    corpus = anew("dcase2017")
    assert [f"Y-00000000{i}_30" in names(corpus.splits["test"]) for i in range(6)] == list(renamed.values())
    assert corpus.notes[-1].startswith("2 audio files are of no listed excerpt")


def test_what_is_absent_is_named(root, cache):
    shutil.rmtree(cache)
    shutil.rmtree(root / "dcase2017/audio")
    with pytest.raises(InputError, match=r"no clips for its train split; put the audio under .*dcase2017"):
        anew("dcase2017")
    (root / "dcase2017/groundtruth_weak_label_training_set.csv").unlink()
    with pytest.raises(FileNotFoundError, match=r"audioset needs .*weak_label_training_set\.csv"):
        anew("audioset")


def test_audioset_trains_on_no_held_out_clip_and_is_scored_on_the_17(root):
    dcase, corpus = anew("dcase2017").splits, anew("audioset")
    held = [split for splits in (dcase, corpus.splits) for name, split in splits.items() if name != "train"]
    assert all(not names(corpus.splits["train"]) & names(split) for split in held)
    assert names(dcase["validation"]) == names(corpus.splits["target_validation"])
    assert names(dcase["validation"]) < names(corpus.splits["validation"])
    assert (
        "46 training clips are from videos in DCASE 2017's validation, test or evaluation set"
        in corpus.notes[0]
    )

    record = run(Experiment(corpus="audioset", **TINY), 0)
    assert record["classes"] == list(CLASSES) and record["targets.classes"] == list(DCASE_CLASSES)
    assert list(record["scores.test.tags"]) == ["tagging"] and "missing" in record["notes"][-1]
    found = record["targets.tags.segment"]
    assert (found["tp"] + found["fn"]).tolist() == dcase["test"].tags.sum(axis=0).tolist()
    assert rescore(record).data["targets"] == record.data["targets"]


def test_dcase_tunes_nothing_on_the_clips_that_it_scores(root):
    record = run(Experiment(corpus="dcase2017", **TINY), 0)
    assert {"tags", "segments", "frames"} <= set(record["scores.test"])
    assert not {"segments", "frames"} & set(record["scores.evaluation"])
    assert math.isnan(record["corpus.event_seconds"]) and math.isnan(record["history.active_up"][0])
    for change in ({"loss": "strong"}, {"loss": "ctl"}, {"bag": 5}):
        with pytest.raises(ValueError, match="the corpus has only tags"):
            run(Experiment(corpus="dcase2017", **TINY, **change), 0)


def test_the_real_label_files_give_the_thesis_s_splits(reference, root):
    """AudioSet's training lists are not at hand, so DCASE's own clips stand in for them."""
    for name in ("dcase2017", "audioset"):
        shutil.copytree(reference / name, root / name, dirs_exist_ok=True, copy_function=shutil.copyfile)
    dcase = official_labels.dcase2017(root / "dcase2017").splits
    assert [len(clips) for clips in dcase.values()] == [50030, 1142, 488, 1103]
    counts = np.bincount([event.label for events in dcase["validation"].values() for event in events])
    assert counts.min() >= 67 and counts.max() < 2 * counts.min()
    assert sum(events_to_tags(events, 17).sum() for events in dcase["evaluation"].values()) == 1350

    clips = [*list(dcase["train"])[:3000], *dcase["validation"], *dcase["test"], *dcase["evaluation"]]
    rows = (f'{clip[:11]}, {clip[12:]}.000, {int(clip[12:]) + 10}.000, "/m/0k4j"\n' for clip in clips)
    (root / "audioset/unbalanced_train_segments.csv").write_text("".join(rows))
    for clip in [*clips[:3000:30], *clips[3000::50], *dcase["test"], "--4gqARaEJE"]:
        tones(root / f"audioset/audio/{clip}.wav", seconds=0.1)
    corpus = anew("audioset")
    assert len(corpus.classes) == 527 and tuple(corpus.classes[c] for c in corpus.targets) == DCASE_CLASSES
    assert names(corpus.splits["train"]) <= set(dcase["train"])
    assert corpus.notes[0].startswith("2,733 training clips") and " of 20,371 clips" in str(corpus.notes)
    test = corpus.splits["target_test"]
    events = [test.outline(i)[1] for i in range(len(test))]
    scored = Predictions([torch.zeros(100, 527)] * 488, None, events, 10, "max").only(corpus.targets)
    assert [scored.counts(level, 0).tp.sum() for level in ("tagging", "segment")] == [606, 4366]
    dog = corpus.splits["test"][0].tags
    assert {corpus.classes[label] for label in dog} == {"Animal", "Dog", "Domestic animals, pets", "Squeak"}


def test_table_4_1_numbers_the_classes_that_it_names(reference):
    with (reference / "audioset/class_labels_indices.csv").open() as file:
        titles = [row["display_name"].lower() for row in csv.DictReader(file)]
    found = {group: [titles[c] for c in members] for group, members in COMMON_EVENTS.items()}
    assert len(found) == 35 and found.pop("child") == ["babbling"]
    assert found.pop("human") == ["breathing", "cough", "sneeze", "sniff"]
    assert [title[:4] for title in found.pop("tone")] == ["ping", "ding", "vehi", "air "]
    assert all(group in members[0] for group, members in found.items())


def test_a_group_is_active_where_any_of_its_classes_is():
    probs = np.array([[0.9, 0.9, 0, 0, 0.9], [0, 0.3, 0.3, 0, 0], [0.6, 0.6, 0.6, 0.4, 0.4]]).T
    events = common_events(probs, np.array([0.5, 0.3, 0.5]), {"both": [0, 1], "third": [2]}, 10)
    assert events == [(0, 0.3, 0), (0, 0.3, 1), (0.4, 0.5, 0)]
    assert events_to_sequence(events) == [0, 2, 1, 3, 0, 1]


def test_a_corpus_of_tags_becomes_one_of_times_and_order(root, tmp_path):
    recipe, out = Experiment(corpus="audioset", **TINY), tmp_path / "common"
    model = build_model("small", classes=19, convs=(), hidden=0, output_bias=10)  # hears each class's tone
    model.classify.weight.data.zero_()
    for label in (0, 1, 16):
        tones(tmp_path / "tone.wav", [label])
        band = log_mel(load_audio(tmp_path / "tone.wav", 16000), 16000)[10].argmax()
        model.classify.weight.data[17 - label, band] = 1
    groups = {"speech": [0], "horn": [17, 16], "train": [1]}
    with pytest.raises(ValueError, match="'sing' needs a class that audioset lacks"):
        label_corpus("audioset", model, recipe, recipe.mel, out)
    notes = label_corpus("audioset", model, recipe, recipe.mel, out, groups=groups)
    with pytest.raises(FileExistsError):
        label_corpus("audioset", model, recipe, recipe.mel, out, groups=groups)

    student = Experiment(corpus=str(out), loss="ctl", max_concurrence=3, **TINY)
    corpus = student.load_corpus()
    source = recipe.load_corpus().splits["test"]
    kept = [i for i, labels in enumerate(videos("e", 34).values()) if {0, 1, 16} & set(labels)]
    assert len(kept) == len(corpus.splits["test"]) and f"{len(kept)} of the 34" in notes[2]
    for i, clip in zip(kept, load_clips(corpus.splits["test"]), strict=True):
        assert torch.equal(clip.features, source[i].features)
        assert [event.label for event in clip.events if event.label] == [2 if i % 17 == 16 else 1]
        assert [event[:2] for event in clip.events if event.label] == [pytest.approx((0, 0.5), abs=0.06)]
    assert train(corpus, student)[0].classify.out_features == len(groups)

    last = corpus.splits["test"][len(kept) - 1]
    (root / f"audioset/audio/e/e{kept[0]:010}.wav").write_bytes(b"")
    anew("audioset")
    fewer = student.load_corpus()
    assert "test: 1 of the labelled clips are no longer in audioset" in fewer.notes
    again = fewer.splits["test"][len(kept) - 2]
    assert torch.equal(again.features, last.features) and again.events == last.events


def test_the_class_list_may_have_been_through_a_spreadsheet(root):
    before = official_labels.audioset(root / "audioset", root / "dcase2017")
    rows = [f" {name} ;{i}.0;/m/0{i}x;" for i, name in sorted(enumerate(CLASSES), key=lambda pair: pair[1])]
    text = "\r\n".join(["Display_name;index;mid;", *rows, ";;;"])
    (root / "audioset/class_labels_indices.csv").write_text(text, "utf-8-sig")
    assert official_labels.audioset(root / "audioset", root / "dcase2017") == before
