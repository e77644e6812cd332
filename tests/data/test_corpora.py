import numpy as np
import pytest
from conftest import needs

from sedlib.data import esc10, load_corpus, synthetic
from sedlib.data.corpus import label_statistics
from sedlib.data.mixer import Soundscapes
from sedlib.data.sources import Kind, Source
from sedlib.labels import events_to_frames, events_to_tags
from sedlib.recipe import Recipe

both = pytest.mark.parametrize("name", ["synthetic", pytest.param("esc10", marks=needs("esc10"))])


def tone(*spans, seconds=4):
    time = np.arange(16000 * seconds) / 16000
    return np.sin(2 * np.pi * 2000 * time) * sum(gain * ((a <= time) & (time < b)) for a, b, gain in spans)


def test_the_energy_rule_bridges_short_pauses_and_drops_faint_sound():
    source = Source("", tone((0.5, 1, 1), (1.1, 1.5, 0.1), (2, 2.5, 0.03), (3, 3.5, 1)))
    np.testing.assert_allclose(source.runs, [(50, 150), (300, 350)], atol=2)
    with pytest.raises(ValueError, match="hush: no sound"):
        Source("hush", np.zeros(16000))


@pytest.mark.parametrize("sustained", [False, True])
def test_a_sound_is_heard_where_its_events_say_and_nowhere_else(sustained):
    sources = [[Source("", tone((0, 1, 1), (2, 3.5, 1)))]]
    split = Soundscapes([Kind("tone", 1, 3, sustained=sustained)], lambda: sources, 20, 0)
    for index in np.flatnonzero(split.tags):
        waveform, events, _ = split.mix(index)
        level = abs(np.fft.rfft(waveform.reshape(-1, 160))[:, 20])  # at 2 kHz, every 10 ms
        active = events_to_frames(events, 1000, 1, 100)[:, 0]
        assert level[~active].max() < 0.5 * np.median(level[active]) < np.quantile(level[active], 0.25)


@both
def test_mixtures_agree_with_their_tags_and_never_clip(name):
    for split in load_corpus(name).splits.values():
        for index in range(25):
            waveform, events, _ = split.mix(index)
            assert waveform.shape == (160000,) and 0 < abs(waveform).max() < 1
            assert np.array_equal(events_to_tags(events, 10), split.tags[index])
            assert all(0 <= onset < offset <= 10 for onset, offset, _ in events)


def test_a_mixture_depends_on_its_index_and_not_on_the_size_of_the_split():
    small, large = (load_corpus("synthetic", held_out=n).splits["test"] for n in (10, 600))
    assert np.array_equal(small.mix(7).waveform, large.mix(7).waveform)
    assert not np.array_equal(small.mix(7).waveform, small.mix(8).waveform)
    assert len(list(small)) == 10


@both
def test_no_source_crosses_splits(name):
    splits = load_corpus(name).splits
    heard = {key: {s.name for sources in split.sources() for s in sources} for key, split in splits.items()}
    assert (
        not heard["train"] & heard["validation"]
        and not (heard["train"] | heard["validation"]) & heard["test"]
    )
    assert heard["shifted"] == heard["test"] and heard["shifted_validation"] == heard["validation"]


def test_esc10_folds_share_no_freesound_recording():
    paths = [[path for paths in esc10.files(split) for path in paths] for split in esc10.FOLDS]
    ids = [{path.split("-")[-2] for path in split} for split in paths]
    assert [len(split) for split in paths] == [240, 80, 80] and len(set.union(*ids)) == sum(map(len, ids))


@both
def test_classes_differ_in_frequency_and_length(name):
    splits = load_corpus(name).splits
    train, test = splits["train"].tags.mean(axis=0), splits["test"].tags.mean(axis=0)
    assert train.max() > 8 * train.min() and test.max() < 1.5 * test.min()
    coverage = label_statistics([splits["test"].mix(i).events for i in range(200)], [10] * 200, 10, 10)[
        "coverage"
    ]
    assert coverage.max() > 4 * coverage.min()
    assert (
        splits["train"].tags.sum(axis=0).min() > Recipe.steps * Recipe.batch_size / 10
    )  # none comes round again


def test_label_statistics_worked_by_hand():
    found = label_statistics([[(0, 4, 0), (2, 3, 1)], [(5, 6, 0)], []], [10, 10, 10], 2, 0.3)
    assert found.pop("frequency") == pytest.approx([2 / 3, 1 / 3])
    assert found.pop("coverage") == pytest.approx([0.25, 0.1])
    assert found.pop("class_seconds") == pytest.approx([2.5, 1])
    expected = {
        "events_a_clip": 1,
        "one_event": 1 / 3,
        "event_seconds": 2,
        "polyphony": 1.2,
        "adjacent": 2 / 3,
        "coinciding": 5 / 6,  # all but the boundary at 0 s share an edge, with frames of 3.3 s
        "pollution": (15 / 25 + 9 / 29) / 2,
    }
    assert found == pytest.approx(expected)


def test_built_in_sounds_are_repeatable_and_varied():
    for label in range(len(synthetic.KINDS)):
        assert np.array_equal(synthetic.sound(label, 0), synthetic.sound(label, 0))
        assert not np.allclose(synthetic.sound(label, 0), synthetic.sound(label, 1), atol=0.05)


def test_a_missing_corpus_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="sedlib fetch esc10"):
        esc10.sources("test")


@needs("esc10")
def test_every_recording_has_a_credit():
    assert all("freesound.org" in esc10.credit(path) for paths in esc10.files("test") for path in paths)


@pytest.mark.parametrize("name", ["test", "shifted"])
def test_an_outline_is_the_clip_without_its_sound(name):
    split = load_corpus("synthetic").splits[name]
    assert all(split.outline(i) == (len(split[i].features), split[i].events) for i in range(12))


def test_sparse_soundscapes_pollute_few_frames():
    splits = [load_corpus("synthetic", sparse=sparse).splits["test"] for sparse in (False, True)]
    busy, sparse = (
        label_statistics([s.outline(i)[1] for i in range(200)], [10] * 200, 10, 10)["pollution"]
        for s in splits
    )
    assert splits[1].tags.sum(axis=1).max() == 1 and sparse < busy / 3
