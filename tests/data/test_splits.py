import pickle

import numpy as np
import pytest
import torch
from stripes import Stripes, same_weights, stripes

from sedlib import Event
from sedlib.data.batches import collate
from sedlib.data.corpus import Clip, Split, TaggedClip, as_split, clip_statistics, has_times
from sedlib.data.large.index import Index
from sedlib.data.subsets import NewLabels, Subset
from sedlib.evaluation import predict
from sedlib.recipe import Recipe
from sedlib.training import train

FEATURES = torch.zeros(80, 32)
EVENTS = [Event(0.0, 1.0, 1), Event(0.5, 0.75, 0), Event(1.5, 2.0, 1)]


class Own:
    """The least that a split must have."""

    def __init__(self, clips):
        self.clips, self.tags = clips, clips.tags

    def __len__(self):
        return len(self.clips)

    def __getitem__(self, index):
        return self.clips[index]


def test_a_tagged_clip_keeps_the_classes_of_events_and_none_of_their_times():
    clip = TaggedClip(FEATURES, EVENTS)
    assert (
        clip.tags == TaggedClip(FEATURES, [1, 0]).tags == TaggedClip(FEATURES, events=EVENTS).tags == {0, 1}
    )
    assert not hasattr(clip, "events") and pickle.loads(pickle.dumps(clip)).tags == {0, 1}
    batch = collate([clip], 3, 40, 4)
    assert batch.tags.tolist() == [[True, True, False]] and batch.sequences == [[]] and not batch.active.any()
    with pytest.raises(ValueError, match="there is no class -1"):
        collate([TaggedClip(FEATURES, [-1])], 3, 40, 4)
    with pytest.raises(ValueError, match="numbers of classes"):
        TaggedClip(FEATURES, np.array([False, False, True]))


def test_tags_are_scored_as_tags_alone():
    recipe = Recipe()
    found, _ = predict(recipe.build(2, 32), [TaggedClip(FEATURES, [1])], recipe, 40)
    assert found.items["tagging"][1].tolist() == [[False, True]]
    assert not found.items["frame"][1].any() and found.timed_events == [[]]


def test_tags_have_a_frequency_and_no_other_statistic():
    timed, tagged = (clip_statistics([kind(FEATURES, EVENTS)], [2], 3, 10) for kind in (Clip, TaggedClip))
    assert {name: np.shape(value) for name, value in tagged.items()} == {
        n: np.shape(v) for n, v in timed.items()
    }
    assert tagged.pop("frequency").tolist() == [1, 1, 0]
    assert all(np.isnan(value).all() for value in tagged.values())


def test_an_index_of_tags_has_no_events():
    index = Index.of({"a": EVENTS[:2], "b": []}, timed=False)
    assert index.classes(0) == [1, 0] and index.events(0) == []


def test_a_split_of_one_s_own_trains():
    recipe, corpus = Recipe(loss="ctc", steps=2, batch_size=4, validations=1), stripes()
    corpus.splits.update({name: Own(split) for name, split in corpus.splits.items()})
    assert same_weights(train(corpus, recipe, device="cpu")[0], train(stripes(), recipe, device="cpu")[0])
    with pytest.raises(ValueError, match="no audio"):
        as_split(corpus.splits["train"]).waveform(0)


def test_a_split_that_knows_its_kind_of_label_is_not_read():
    class Unread(Own, Split):
        known = "times"
        __getitem__ = None

    assert has_times(Unread(Stripes(3, 0)))


@pytest.mark.parametrize("classes", [None, [1], [1, 0]])
@pytest.mark.parametrize("relabelled", [False, True])
def test_a_subset_s_tags_outline_and_clips_agree(classes, relabelled):
    whole, rows = Stripes(12, 0), np.array([7, 2, 9, 4])
    events = [EVENTS[: row % 3] if relabelled else whole[row].events for row in rows]
    tags = Index.of(dict(zip("abcd", events, strict=True)), timed=True).tags(2).toarray()
    labels = NewLabels(tags, events.__getitem__) if relabelled else None
    subset, kept = Subset(whole, rows, labels=labels, classes=classes), classes or [0, 1]
    assert len(subset) == 4 and (subset.tags == tags[:, kept]).all()
    for index, row in enumerate(rows):
        expected = [Event(a, b, kept.index(label)) for a, b, label in events[index] if label in kept]
        assert subset[index].features is whole[row].features and subset[index].events == expected
        assert subset.outline(index) == (len(whole[row].features), expected)


def test_a_subset_renumbers_tags():
    whole = Stripes(1, 0)
    whole[0] = TaggedClip(FEATURES, [1])
    assert Subset(whole, np.array([0]), classes=[1, 0])[0].tags == {0}


def test_a_plain_list_of_clips_can_validate():
    recipe, corpus = Recipe(loss="ctl", steps=2, batch_size=4, validations=1), stripes()
    split = corpus.splits["validation"]
    corpus.splits["validation"] = [split[index] for index in range(len(split))]
    listed, usual = (train(each, recipe, device="cpu")[1].history[0] for each in (corpus, stripes()))
    assert listed["validation_loss"] == usual["validation_loss"]
