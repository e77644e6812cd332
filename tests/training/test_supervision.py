from dataclasses import replace
from pathlib import Path

import pytest
from stripes import Stripes, same_weights, stripes

from sedlib.data.batches import Sampler
from sedlib.data.corpus import CLIPS, as_split
from sedlib.data.recordings import Excerpt, Recordings
from sedlib.recipe import Recipe
from sedlib.training.loop import train
from sedlib.training.stepping import Stepper
from sedlib.training.supervision import check_training

TINY = Recipe(steps=2, batch_size=4, validations=1, balance=False)
TIMES = [{"loss": "strong"}, {"bag": 4}]
ORDER = [{"loss": name} for name in ("ctl", "ctc", "ctc_labels", "realign")]


def weakened(split, index, known):
    corpus = stripes()
    corpus.splits[split][index] = CLIPS[known](*corpus.splits[split][index])
    return corpus


@pytest.fixture
def steps(monkeypatch):
    """The steps that have been taken."""
    taken, take = [], Stepper.__call__

    def counted(self, batch, step, rate):
        taken.append(step)
        return take(self, batch, step, rate)

    monkeypatch.setattr(Stepper, "__call__", counted)
    return taken


class OnDemand:
    """A large split that makes each clip when it is asked for. One has only tags."""

    def __init__(self, tagged):
        self.clips, self.tagged, self.read = Stripes(10, 0), tagged, 0
        self.tags = self.clips.tags[[0] * 100_000]

    def __len__(self):
        return len(self.tags)

    def __getitem__(self, index):
        self.read += 1
        return CLIPS["tags" if index == self.tagged else "times"](*self.clips[index % 10])


@pytest.mark.parametrize("split", ["train", "validation"])
@pytest.mark.parametrize(
    ("change", "known"), [(c, "tags") for c in TIMES + ORDER] + [(c, "order") for c in TIMES]
)
def test_any_clip_that_says_too_little_is_named_before_training(split, change, known, steps):
    with pytest.raises(ValueError, match=f"\n{split} clip 23: it has only {known}$"):
        train(weakened(split, 23, known), replace(TINY, **change), device="cpu")
    assert not steps


@pytest.mark.parametrize(("loss", "known"), [("ctl", "order"), ("mil", "tags"), ("slat", "tags")])
def test_a_clip_that_says_enough_teaches_the_same(loss, known):
    corpora = (
        stripes(),
        weakened("train", Sampler(stripes().splits["train"].tags, 0, balance=False)[0], known),
    )
    assert same_weights(*(train(corpus, replace(TINY, loss=loss), device="cpu")[0] for corpus in corpora))


@pytest.mark.parametrize("change", ORDER)
def test_an_overlay_may_not_take_the_order_that_a_loss_needs(change):
    recipe = replace(TINY, overlay=0.5, **change)
    with pytest.raises(ValueError, match="train clip 7: an overlay takes its order; set overlay=0"):
        train(weakened("train", 7, "order"), recipe, device="cpu")
    check_training(as_split(stripes().splits["train"]), recipe)  # times outlast an overlay
    check_training(
        as_split(weakened("train", 7, "order").splits["train"]), replace(TINY, loss="mixed", overlay=0.5)
    )


@pytest.mark.parametrize("workers", [0, 1])
def test_a_large_split_is_not_read_ahead_and_its_bad_clip_is_never_learned(steps, workers):
    tagged = Sampler(OnDemand(None).tags, 0, balance=False)[6]
    split, corpus, recipe = OnDemand(tagged), stripes(), replace(TINY, loss="strong")
    check_training(as_split(split), recipe)
    assert split.read == 1
    corpus.splits["train"] = split
    with pytest.raises(ValueError, match=f"^loss='strong'.*\ntrain clip {tagged}: it has only tags$"):
        train(corpus, recipe, device="cpu", workers=workers)
    assert steps == [0]


def test_a_folder_s_clip_is_named_by_its_file_however_many_there_are():
    timed = Stripes(1, 0)[0]
    clips = [timed] * 3000 + [CLIPS["tags"](*timed)]
    excerpts = [Excerpt(f"{index}.wav", timed.events) for index in range(len(clips))]
    with pytest.raises(ValueError, match=r"train clip 3000 \(3000\.wav\): it has only tags"):
        check_training(Recordings(Path(), excerpts, 2, stripes().mel, clips), Recipe(loss="strong"))
