"""The training loss and the gradient's flow between two validations, read from the device in few copies."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sedlib.distributed import Team
from sedlib.training.gradient_flow import GROUPS, summarise_gradient

_MOST_UNREAD = 100  # steps on a GPU; a run whose loss is no longer finite stops within so many


class Step(NamedTuple):
    """What one process has of the step with some `number`, still on its device.

    Its `loss` is a mean over so many `terms`, of `all_terms` in the whole batch. `tally` is the
    `tally_gradient` of its clips, if they have one.
    """

    number: int
    loss: Tensor
    terms: int
    all_terms: int
    tally: Tensor | None


class Ledger:
    """Sums up steps. Every process of the `team` must make the same calls."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self._unread: list[Step] = []
        self._losses: list[float] = []
        self._tally = torch.zeros(len(GROUPS), 4, dtype=torch.float64)

    def add(self, step: Step) -> None:
        """Note a step. One on the CPU is read at once, since that costs nothing."""
        self._unread.append(step)
        if step.loss.is_cpu or len(self._unread) == _MOST_UNREAD:
            self._read()

    def totals(self) -> tuple[float, dict[str, float]]:
        """The mean loss of the whole batches, and their `summarise_gradient`."""
        if self._unread:
            self._read()
        return float(np.mean(self._losses)), summarise_gradient(self.team.total(self._tally))

    def _read(self) -> None:
        steps, self._unread = self._unread, []
        means = torch.stack([step.loss for step in steps]).cpu().double()
        sums = self.team.total(means * torch.tensor([step.terms for step in steps]))
        for step, total in zip(steps, sums.tolist(), strict=True):
            if not np.isfinite(total):
                raise FloatingPointError(
                    f"the loss is {total} at step {step.number}; lower the learning rate"
                )
            self._losses.append(total / step.all_terms)
        if tallies := [step.tally for step in steps if step.tally is not None]:
            self._tally += torch.stack(tallies).sum(dim=0).cpu()
