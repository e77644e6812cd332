"""The optimisers and the schedules of learning rates that a `Recipe` can name."""

import math

import torch

from sedlib.embeddings import SoundNet
from sedlib.models.crnn import CRNN
from sedlib.recipe import Recipe
from sedlib.training.muon import Muon


def make_optimizers(model: CRNN | SoundNet, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Optimisers that between them hold every parameter. What a readout learns goes to Adam, undecayed."""
    hidden = model.hidden_weights() if recipe.optimizer == "muon" else []
    readout = [p for name, p in model.named_parameters() if name.startswith("readout.")]
    rest = [p for p in model.parameters() if not any(p is other for other in hidden + readout)]
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.SGD(rest, momentum=0.9, nesterov=True, weight_decay=recipe.weight_decay)
        if recipe.optimizer == "sgd"
        else torch.optim.AdamW(rest, weight_decay=recipe.weight_decay)
    ]
    if hidden:
        optimizers.append(Muon(hidden, weight_decay=recipe.weight_decay))
    if readout:
        optimizers.append(torch.optim.Adam(readout))
    return optimizers


def learning_rate(recipe: Recipe, step: int, history: list[dict[str, float]]) -> float:
    """The rate for a step, counted from 0, given the validations so far."""
    rate = recipe.learning_rate
    if recipe.schedule == "one_cycle":
        along = (step + 0.5) / recipe.steps
        if along < 0.1:
            return rate * (along / 0.1)
        return rate * ((1 + math.cos(math.pi * (along - 0.1) / 0.9)) / 2)
    if recipe.schedule == "halving":
        return rate / 2 ** max(0, len(history) + 1 - recipe.validations // 2)
    if recipe.schedule in ("plateau", "plateau_map"):
        lowest, waited = math.inf, 0
        for row in history:
            value = row["validation_loss"] if recipe.schedule == "plateau" else -row["map"]
            waited = 0 if value < lowest else waited + 1
            lowest = min(lowest, value)
            if waited == 3:
                rate, waited = rate * recipe.decay, 0
    return rate
