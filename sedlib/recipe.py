"""What a training run is told to do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from sedlib.checks import check_count, one_of
from sedlib.data.batches import Batch
from sedlib.losses import mil_loss, slat_loss, strong_loss
from sedlib.models import CRNN, PRESETS, Outputs, build_model
from sedlib.pooling import POOLINGS

# Each loss reads only the kind of label that it is allowed.
LOSSES: dict[str, Callable[[Outputs, Batch, "Recipe"], Tensor]] = {
    "mil": lambda out, batch, recipe: mil_loss(
        out.logits, batch.tags, recipe.pooling, attention_logits=out.attention_logits, lengths=out.lengths
    ),
    "slat": lambda out, batch, recipe: slat_loss(out.logits, batch.tags, lengths=out.lengths),
    "strong": lambda out, batch, recipe: strong_loss(out.logits, batch.active, lengths=out.lengths),
}
SCHEDULES = ("one_cycle", "plateau", "constant")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A network, a loss and how to minimise it. The defaults are the book's recipe.

    Parameters
    ----------
    loss
        ``"mil"`` or ``"slat"`` learns from tags, ``"strong"`` from times.
    pooling
        Used by the MIL loss, and by every system to score clips and segments.
    network, output_bias
        Passed to `sedlib.build_model`.
    steps, batch_size
        The number of updates, and of clips in each.
    optimizer
        ``"adam"``, or ``"muon"`` for Muon on the hidden weights and Adam on the rest.
    learning_rate, weight_decay
        The highest rate of the schedule, and the decoupled decay.
    schedule
        ``"one_cycle"`` rises for a tenth of the steps and then falls along a cosine to 0; ``"plateau"``
        multiplies the rate by `decay` after three validations with no new lowest loss; ``"constant"`` does
        neither.
    max_gradient
        The gradient's norm is clipped to this; 0 for no clipping.
    balance
        Give the classes equal turns in the batches.
    augment
        Bend and equalise each example's spectrum.
    validations
        How many times the run is validated and saved, evenly spaced.
    keep
        ``"best"`` ends with the weights that had the highest validation mAP, ``"last"`` with the last.
    """

    loss: str = "mil"
    pooling: str = "linear"
    network: str = "small"
    output_bias: float = -2.0
    steps: int = 1200
    batch_size: int = 16
    optimizer: str = "muon"
    learning_rate: float = 1e-2
    weight_decay: float = 0.05
    schedule: str = "one_cycle"
    decay: float = 0.5
    max_gradient: float = 1.0
    balance: bool = True
    augment: bool = True
    validations: int = 10
    keep: str = "best"

    def __post_init__(self) -> None:
        one_of("loss", self.loss, LOSSES)
        one_of("pooling", self.pooling, POOLINGS)
        one_of("network", self.network, PRESETS)
        one_of("optimizer", self.optimizer, ("adam", "muon"))
        one_of("schedule", self.schedule, SCHEDULES)
        one_of("keep", self.keep, ("best", "last"))
        if self.pooling == "attention" and self.loss != "mil":
            raise ValueError("attention weights are only learned with loss='mil'")
        for name in ("steps", "batch_size", "validations"):
            check_count(name, getattr(self, name))
        for name in ("learning_rate", "weight_decay", "decay", "max_gradient"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} must be 0 or more; got {getattr(self, name)}")
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # from a sweep; a checkpoint or a record takes plain numbers
                object.__setattr__(self, name, value.item())

    def build(self, classes: int, bands: int) -> CRNN:
        """The untrained network."""
        attention = self.pooling == "attention"
        return build_model(
            self.network, classes=classes, bands=bands, attention=attention, output_bias=self.output_bias
        )

    def loss_of(self, outputs: Outputs, batch: Batch) -> Tensor:
        """The loss of a network's outputs on a batch."""
        return LOSSES[self.loss](outputs, batch, self)
