"""What a training run is told to do."""

import math
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from sedlib.architectures import PRESETS, Architecture
from sedlib.checks import check_count, one_of
from sedlib.ctl import RULES
from sedlib.data.batches import Batch
from sedlib.models import CRNN, Outputs
from sedlib.objectives import LOSSES, output_size
from sedlib.pooling import POOLINGS

SCHEDULES = ("one_cycle", "plateau", "plateau_map", "halving", "constant")
_ONLY_FOR = dict.fromkeys(("max_concurrence", "rule", "mil_weight"), "ctl")
_ONLY_FOR |= dict.fromkeys(("warm_start", "bag", "t_operator", "average"), "mil")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A network, a loss and how to minimise it. The defaults are the book's recipe.

    Parameters
    ----------
    loss
        ``"mil"`` or ``"slat"`` learns from tags, and ``"strong"`` from times. From order learn ``"ctl"``,
        ``"ctc"`` over boundaries, and ``"ctc_labels"`` over the events' classes, as for phonemes.
        ``"mixed"`` learns from whichever each clip has, and is the loss of ``sedlib train``.
    pooling
        Used by the MIL loss, and by every system to score clips and segments.
    max_concurrence, rule, mil_weight
        For CTL: the arguments of `sedlib.ctl_loss`, and the weight of a MIL loss added to it (section 4.4).
    warm_start
        For MIL: so many steps at the start use max pooling.
    bag
        For MIL: cut each clip's frames into bags of this many, whose tags come from the event times. This
        is for studying the length of a bag; 0, for whole clips, is the only value that needs no times.
    network, width, output_bias
        As in `sedlib.build_model`.
    batch_norm, dropout, t_operator, window
        Replace those of the network's `Architecture`; None keeps its batch normalisation as it is. With a
        t-operator, the MIL loss takes the network's own clip logits, and `pooling` only scores segments.
    steps, batch_size
        The number of updates, and of clips in each.
    optimizer
        ``"adam"``; ``"muon"`` for Muon on the hidden weights and Adam on the rest; or ``"sgd"``, with a
        Nesterov momentum of 0.9.
    learning_rate, weight_decay
        The highest rate of the schedule, and the decay: decoupled, but for SGD.
    schedule
        ``"one_cycle"`` rises for a tenth of the steps and then falls along a cosine to 0; ``"plateau"``
        multiplies the rate by `decay` after three validations with no new lowest loss, and
        ``"plateau_map"`` with no new highest mAP; ``"halving"`` halves it at each validation of the run's
        second half; ``"constant"`` does none of these.
    max_gradient, max_element
        The gradient's norm, and each of its elements, are clipped to these; 0 for no clipping.
    balance
        Give the classes equal turns in the batches.
    augment
        Bend and equalise each example's spectrum.
    overlay, low_pass, noise
        The shares of examples that get another clip added to them, that lose their highest bands, and that
        are replaced by steady noise with no events.
    jitter
        Move half of the examples one feature frame earlier, so that the network's stride meets both phases.
    validations
        How many times the run is validated and saved, evenly spaced.
    keep
        ``"best"`` ends with the weights that had the highest validation mAP, ``"last"`` with the last.
    average
        A record scores the mean prediction of the weights at so many last validations; 0 for the kept ones.
    """

    loss: str = "mil"
    pooling: str = "linear"
    max_concurrence: int = 1
    rule: str = "delta"
    mil_weight: float = 0.0
    warm_start: int = 0
    bag: int = 0
    network: str = "small"
    width: float = 1.0
    batch_norm: bool | None = None
    dropout: float = 0.0
    t_operator: str | None = None
    window: int = 24
    output_bias: float = -2.0
    steps: int = 1200
    batch_size: int = 16
    optimizer: str = "muon"
    learning_rate: float = 1e-2
    weight_decay: float = 0.05
    schedule: str = "one_cycle"
    decay: float = 0.5
    max_gradient: float = 1.0
    max_element: float = 0.0
    balance: bool = True
    augment: bool = True
    overlay: float = 0.0
    low_pass: float = 0.0
    noise: float = 0.0
    jitter: bool = False
    validations: int = 10
    keep: str = "best"
    average: int = 0

    def __post_init__(self) -> None:
        one_of("loss", self.loss, LOSSES)
        one_of("pooling", self.pooling, POOLINGS)
        one_of("rule", self.rule, RULES)
        one_of("network", self.network, PRESETS)
        one_of("optimizer", self.optimizer, ("adam", "muon", "sgd"))
        one_of("schedule", self.schedule, SCHEDULES)
        one_of("keep", self.keep, ("best", "last"))
        if self.pooling == "attention" and self.loss != "mil":
            raise ValueError("attention weights are only learned with loss='mil'")
        if self.pooling == "attention" and (self.warm_start or self.bag):
            raise ValueError("attention pooling takes no warm_start and no bag")
        if self.architecture.t_operator and (self.pooling == "attention" or self.warm_start or self.bag):
            raise ValueError("a t_operator takes no attention pooling, no warm_start and no bag")
        for name, loss in _ONLY_FOR.items():
            allowed = self.loss == loss or (self.loss, name) == ("mixed", "max_concurrence")
            if not allowed and getattr(self, name) != getattr(Recipe, name):
                raise ValueError(f"{name} is only for loss={loss!r}; got loss={self.loss!r}")
        for name in ("warm_start", "bag", "average"):
            if getattr(self, name) != 0:
                check_count(name, getattr(self, name))
        for name in ("steps", "batch_size", "validations", "max_concurrence"):
            check_count(name, getattr(self, name))
        for name in ("learning_rate", "weight_decay", "decay", "max_gradient", "max_element", "mil_weight"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} must be 0 or more; got {getattr(self, name)}")
        for name in ("overlay", "low_pass", "noise"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must lie in [0, 1]; got {getattr(self, name)}")
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # from a sweep; a checkpoint or a record takes plain numbers
                object.__setattr__(self, name, value.item())

    @property
    def architecture(self) -> Architecture:
        """The preset, with this recipe's changes to it."""
        preset = PRESETS[self.network].scaled(self.width)
        batch_norm = preset.batch_norm if self.batch_norm is None else self.batch_norm
        return replace(
            preset,
            batch_norm=batch_norm,
            dropout=self.dropout,
            t_operator=self.t_operator,
            window=self.window,
        )

    @property
    def stops(self) -> list[int]:
        """The numbers of steps after which a run is validated."""
        return sorted({math.ceil(self.steps * (i + 1) / self.validations) for i in range(self.validations)})

    def build(self, classes: int, bands: int) -> CRNN:
        """The untrained network, with the outputs that its loss needs for so many classes."""
        attention, outputs = self.pooling == "attention", output_size(self.loss, classes)
        return CRNN(self.architecture, outputs, bands, attention, self.output_bias)

    def at(self, step: int) -> "Recipe":
        """The recipe in force at a step, counted from 0."""
        return replace(self, pooling="max") if step < self.warm_start else self

    def loss_of(self, outputs: Outputs, batch: Batch) -> Tensor:
        """The loss of a network's outputs on a batch."""
        return LOSSES[self.loss](outputs, batch, self)
