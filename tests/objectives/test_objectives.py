from dataclasses import replace

import pytest
import torch
from stripes import Stripes, same_weights, stripes

from sedlib import Event, ctl_loss, mil_loss, strong_loss
from sedlib.data.batches import collate
from sedlib.data.corpus import Clip, TaggedClip
from sedlib.evaluation import predict
from sedlib.models.crnn import CRNN, Outputs
from sedlib.models.padding import strided
from sedlib.objectives import LOSSES, Loss
from sedlib.recipe import Recipe
from sedlib.training.loop import train

TINY = Recipe(steps=2, batch_size=4, validations=1)
ORDER = ["ctl", "ctc", "ctc_labels"]


@pytest.fixture
def step():
    batch = collate(Stripes(6, 0), 2, 40, 4)
    logits = torch.randn(batch.active.shape, generator=torch.Generator().manual_seed(0))
    return Outputs(logits, None, strided(batch.lengths, 4)), batch


@pytest.mark.parametrize("loss", ORDER)
def test_order_is_learned(loss):
    recipe = Recipe(loss=loss, pooling="max", steps=120, batch_size=8, validations=1)
    found, _ = predict(train(stripes(), recipe, device="cpu")[0], Stripes(40, 2), recipe, 40)
    alone = [i for i, events in enumerate(found.events) if len(events) < 2]  # a best path cannot overlap
    right = [found.decode()[i] == [event.label for event in found.events[i]] for i in alone]
    assert sum(right) > 0.9 * len(right) > 20


@pytest.mark.parametrize("change", [{"loss": loss} for loss in ORDER] + [{"loss": "ctl", "mil_weight": 3.3}])
def test_order_losses_see_the_order_and_never_the_times(change):
    corpus, squeezed, mirrored = stripes(), stripes(), stripes()
    for clip in squeezed.splits["train"]:
        clip.events[:] = [Event(onset / 8, offset / 8, label) for onset, offset, label in clip.events]
    for clip in mirrored.splits["train"]:
        clip.events[:] = [Event(1 - offset, 1 - onset, label) for onset, offset, label in clip.events]
    recipe = replace(TINY, batch_size=16, **change)
    models = [train(c, recipe, device="cpu")[0] for c in (corpus, squeezed, mirrored)]
    assert same_weights(models[0], models[1]) and not same_weights(models[0], models[2])


def test_a_new_loss_is_one_entry(monkeypatch):
    def twice(out, batch, options):
        first, second = (
            strong_loss(z, batch.active, lengths=out.lengths) for z in out.logits.chunk(2, dim=2)
        )
        return first + options.mil_weight * second

    monkeypatch.setitem(
        LOSSES, "twice", Loss(twice, needs="times", outputs_a_class=2, options=("mil_weight",))
    )
    recipe = replace(TINY, loss="twice", mil_weight=0.5, network="local", steps=30, batch_size=8)
    model, corpus = train(stripes(), recipe, device="cpu")[0], stripes()
    found, _ = predict(model, Stripes(20, 2), recipe, 40)
    assert model.classify.out_features == 4 and found.probs[0].shape[1] == 2
    assert found.counts("frame", found.tune("frames")).f1 > 0.9

    with pytest.raises(
        ValueError, match="even is only for loss='mil' or 'ctl' or 'realign'; got loss='twice'"
    ):
        replace(recipe, even=True)
    corpus.splits["train"][3] = TaggedClip(*corpus.splits["train"][3])
    with pytest.raises(ValueError, match="loss='twice' learns from times"):
        train(corpus, recipe, device="cpu")


@pytest.mark.parametrize(("loss", "outputs"), [("mil", 5), ("mixed", 10), ("ctc", 11), ("ctc_labels", 6)])
def test_the_outputs_that_a_loss_needs(loss, outputs):
    assert LOSSES[loss].output_size(5) == outputs and LOSSES[loss].class_count(outputs) == 5


def test_a_stored_recipe_of_the_mixed_loss_may_have_a_concurrence(step):
    out, batch = step
    out = out._replace(logits=out.logits.repeat(1, 1, 2))
    assert Recipe(loss="mixed", max_concurrence=2).loss_of(out, batch) == Recipe(loss="mixed").loss_of(
        out, batch
    )


def test_ctl_and_mil_add_up(step):
    out, batch = step
    options = {"max_concurrence": 2, "rule": "product"}
    ctl = ctl_loss(out.logits.sigmoid(), batch.sequences, lengths=out.lengths, **options)
    mil = mil_loss(out.logits, batch.tags, "linear", lengths=out.lengths)
    torch.testing.assert_close(
        Recipe(loss="ctl", mil_weight=3.3, **options).loss_of(out, batch), ctl + 3.3 * mil
    )


@pytest.mark.parametrize("size", [1, 4, 1000])
def test_bags_are_pooled_one_by_one(step, size):
    out, batch = step
    losses = [
        mil_loss(bag[None], active.any(dim=0)[None], "noisy_or")
        for z, truth, n in zip(out.logits, batch.active, out.lengths, strict=True)
        for bag, active in zip(z[:n].split(size), truth[:n].split(size), strict=True)
    ]
    found = Recipe(pooling="noisy_or", bag=size).loss_of(out, batch)
    torch.testing.assert_close(found, torch.stack(losses).mean())


def test_a_warm_start_is_max_pooling_until_its_last_step():
    recipe = replace(TINY, steps=4, validations=4, keep="last", pooling="max")
    plain, warm = (
        [row["loss"] for row in train(stripes(), r, device="cpu")[1].history]
        for r in (recipe, replace(recipe, pooling="noisy_or", warm_start=2))
    )
    assert plain[:2] == warm[:2] and plain[2] != warm[2]


@pytest.mark.parametrize("loss", ORDER)
def test_impossible_sequences_are_all_named_before_the_first_step(loss, monkeypatch):
    corpus = stripes()
    crowded = Clip(torch.zeros(8, 32), [Event(i / 50, (i + 1) / 50, 0) for i in range(3)])
    corpus.splits["train"][63] = crowded
    corpus.splits["validation"][5] = Clip(torch.zeros(80, 32), [Event(0, 1, 2)])
    monkeypatch.setattr(CRNN, "outputs", None)
    with pytest.raises(
        ValueError, match=r"train clip 63: 2 frames cannot emit.*\nvalidation clip 5: .* no class 2"
    ):
        train(corpus, Recipe(loss=loss, balance=False), device="cpu")


def test_a_higher_concurrence_lets_a_crowded_clip_in():
    corpus = stripes()
    corpus.splits["validation"][0] = Clip(
        torch.zeros(8, 32), [Event(i / 50, (i + 1) / 50, 0) for i in range(3)]
    )
    assert train(corpus, replace(TINY, loss="ctl", max_concurrence=2), device="cpu")[1].kept_step == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mil_weight": 1}, "mil_weight is only for loss='ctl'"),
        ({"loss": "ctl", "bag": 5}, "bag is only for loss='mil'"),
        ({"loss": "ctl", "rule": "sum"}, "delta, product"),
        ({"loss": "ctl", "max_concurrence": 0}, "max_concurrence"),
        ({"loss": "ctl", "mil_weight": -1}, "mil_weight must be 0 or more"),
        ({"warm_start": -1}, "warm_start"),
        ({"pooling": "attention", "bag": 5}, "attention"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Recipe(**settings)


@pytest.mark.parametrize("change", [{"loss": "realign", "wary": 0.0}, {"warm_start": 10}])
def test_the_recipe_in_force_is_not_made_anew_at_every_step(change):
    recipe = Recipe(**change)
    assert recipe.at(1) is recipe.at(2)
