"""Muon (Jordan et al. 2024): momentum whose every update is first made nearly orthogonal.

It reaches a given loss in fewer steps than Adam, which is worth most on two cores. `torch.optim.Muon` takes
no convolution kernels and works in bfloat16, which many CPUs only emulate.
"""

from collections.abc import Iterable

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """For the weight matrices and kernels of hidden layers. Updates are scaled to the size of AdamW's."""

    def __init__(self, parameters: Iterable[Tensor], *, lr: float = 1e-3, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the parameters from their gradients, with Nesterov momentum."""
        for group in self.param_groups:
            for weight in group["params"]:
                if "average" not in self.state[weight]:
                    self.state[weight]["average"] = torch.zeros_like(weight)
                average = self.state[weight]["average"]
                average.lerp_(weight.grad, 1 - group["momentum"])
                update = orthogonalise(weight.grad.lerp(average, group["momentum"]).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Keep a matrix's singular vectors and bring its singular values near 1, in five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x
