"""Several processes that train one network together, as ``torchrun`` starts them."""

import atexit
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

Value = TypeVar("Value")
_PATIENCE = timedelta(hours=6)  # the others wait while the first validates and scores


@dataclass(frozen=True)
class Team:
    """This process's `rank` among `size` of them. The first, of rank 0, validates and writes the files."""

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device) -> "Team":
        """The processes that ``torchrun`` started with this one; without it, this one alone."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        if not dist.is_initialized():
            if device.type == "cuda":
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
            dist.init_process_group(
                "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE
            )
            atexit.register(dist.destroy_process_group)
        return cls(dist.get_rank(), dist.get_world_size())

    @property
    def leads(self) -> bool:
        """Whether this is the first process."""
        return self.rank == 0

    def follow(self, value: Value) -> Value:
        """The first process's `value`, in every process."""
        values = [value]
        if self.size > 1:
            dist.broadcast_object_list(values, device=torch.device("cpu"))
        return values[0]

    def read(self, reader: Callable[[], Value]) -> Value:
        """What `reader` gives the first process, in every process. If it refuses a file, they all do."""
        outcome: Any = None
        if self.leads:
            try:
                outcome = reader()
            except (ValueError, OSError) as error:
                outcome = error
        outcome = self.follow(outcome)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def total(self, values: Tensor) -> Tensor:
        """The sum over the processes, with a gradient."""
        return _Total.apply(values) if self.size > 1 else values


ALONE = Team()


class _Total(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _Total.apply(gradient)


class TeamBatchNorm(nn.BatchNorm2d):
    """Batch normalisation over all the processes' clips, so that their number does not change the result.

    `torch.nn.SyncBatchNorm` does the same, but only on GPUs.
    """

    def forward(self, x: Tensor) -> Tensor:
        """``(batch, maps, time, frequency)``, in and out."""
        if not self.training:
            return super().forward(x)
        wide = x.to(self.weight.dtype)
        variance, mean = (part.double() for part in torch.var_mean(wide, dim=(0, 2, 3), correction=0))
        moments = torch.stack([torch.ones_like(mean), mean, variance + mean**2]) * (x.numel() / x.shape[1])
        count, total, squares = _Total.apply(moments)
        mean = total / count
        variance = (squares / count - mean**2).clamp_min(0)
        with torch.no_grad():
            assert self.running_mean is not None and self.running_var is not None and self.momentum
            self.running_mean.lerp_(mean.to(wide), self.momentum)
            self.running_var.lerp_((variance * count / (count - 1)).to(wide), self.momentum)
        scale = self.weight * (variance + self.eps).rsqrt().to(wide)
        shift = self.bias - mean.to(wide) * scale
        return torch.addcmul(shift[:, None, None], wide, scale[:, None, None]).to(x.dtype)


def replace_norms(model: nn.Module, kind: type[nn.BatchNorm2d]) -> None:
    """Make every batch normalisation of a network one of this `kind`, with the state that it had."""
    for module in list(model.modules()):
        for name, old in module.named_children():
            if isinstance(old, nn.BatchNorm2d):
                new = kind(old.num_features).to(old.weight)
                new.load_state_dict(old.state_dict())
                setattr(module, name, new)
