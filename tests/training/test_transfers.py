"""What a step of training moves between the host and its device."""

from contextlib import nullcontext
from copy import deepcopy

import pytest
import torch
from pretend_device import DEVICE, Transfers
from stripes import Stripes

from sedlib.data.batches import collate
from sedlib.data.corpus import CLIPS
from sedlib.distributed import ALONE
from sedlib.recipe import Recipe
from sedlib.training.ledger import Ledger, Step
from sedlib.training.stepping import Stepper

DETECTOR = {"loss": "mixed", "network": "detector"}


@pytest.fixture(autouse=True)
def no_autocast(monkeypatch):
    """PyTorch has none for the pretend device."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())


# CTL and realignment run on the CPU: the first reads the probabilities, the second the logits and spectra.
@pytest.mark.parametrize(
    ("change", "known", "reads", "sent"),
    [
        ({}, "times", 0, 9),
        ({"bag": 4}, "times", 0, 10),
        ({"network": "gated", "width": 1 / 16, "t_operator": "max"}, "tags", 0, 14),
        ({"loss": "strong"}, "times", 0, 10),
        ({"loss": "ctc"}, "order", 0, 9),
        ({"loss": "ctl"}, "order", 1, 10),
        ({"loss": "realign"}, "order", 2, 12),
        (DETECTOR, "tags", 0, 9),
        (DETECTOR, "times", 0, 9),
        (DETECTOR, "order", 2, 14),
    ],
)
def test_a_step_waits_for_its_device_only_where_the_loss_runs_on_the_cpu(change, known, reads, sent):
    recipe = Recipe(optimizer="sgd", **change)
    clips = [CLIPS[known](clip.features[8:], clip.events) for clip in Stripes(3, 0)]
    batch, model = collate(clips, 2, 40, recipe.architecture.stride), recipe.build(2, 32)
    expected = Stepper(deepcopy(model), recipe, ALONE, False, 0)(batch, 0, 0.01)
    with Transfers() as transfers:
        stepper, ledger = Stepper(model.to(DEVICE), recipe, ALONE, False, 0), Ledger(ALONE)
        transfers.counts.clear()
        ledger.add(stepper(batch.to(DEVICE), 0, 0.01))
        assert transfers.counts["reads"] == reads and transfers.counts["sent"] <= sent
        assert ledger.totals()[0] == pytest.approx(expected.loss.item(), rel=1e-4)


def test_the_losses_of_many_steps_are_read_together_and_a_bad_one_is_named():
    with Transfers() as transfers:
        ledger = Ledger(ALONE)
        for number in range(150):
            ledger.add(Step(number, torch.tensor(float(number)).to(DEVICE), 3, 3, None))
        assert ledger.totals()[0] == 74.5 and transfers.counts["reads"] == 2
        for number, loss in enumerate([1.0, torch.inf, torch.nan], 150):
            ledger.add(Step(number, torch.tensor(loss).to(DEVICE), 3, 3, None))
        with pytest.raises(FloatingPointError, match="inf at step 151"):
            ledger.totals()
