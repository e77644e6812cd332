"""Choosing where to compute. A GPU counts only if PyTorch can run a kernel on it."""

import logging
import os
import re
import warnings
from functools import cache

import torch
import torch.nn.functional as F


def resolve_device(device: str) -> torch.device:
    """The device called ``"cpu"``, ``"cuda:N"``, ``"cuda"`` for a GPU that works, or ``"auto"``.

    ``"auto"`` is ``"cuda"`` if any GPU works, and otherwise the CPU. Under ``torchrun``, each process takes
    the GPU of its local rank. A GPU that is asked for and cannot run is a ValueError that gives the cause.
    """
    if device == "cpu":
        return torch.device("cpu")
    if not re.fullmatch(r"auto|cuda(:[0-9]+)?", str(device)):
        raise ValueError(f"device must be one of auto, cpu, cuda, cuda:N; got {device!r}")

    faults = []
    for index in _candidates(str(device)):
        fault = _fault(index)
        if not fault:
            return torch.device("cuda", index)
        faults.append(fault)

    count = _count()
    working = [f"cuda:{index}" for index in range(count) if not _fault(index)]
    if device == "auto" and not working:  # or else one process of a team would be on the CPU alone
        if count:
            _note_once(f"Using the CPU, since no GPU can run: {faults[0]}")
        return torch.device("cpu")
    choices = ", ".join(["auto", "cpu", *working])
    raise ValueError(f"device {device!r} cannot run: {faults[0]}. On this machine, choose from {choices}")


def _candidates(device: str) -> list[int]:
    """The GPUs that a name may stand for, best first."""
    if device.startswith("cuda:"):
        return [int(device.removeprefix("cuda:"))]
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        return [int(os.environ.get("LOCAL_RANK", 0))]
    current = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
    return [current, *(index for index in range(_count()) if index != current)]


def _count() -> int:
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count()


def _fault(index: int) -> str:
    """Why a GPU cannot be used, in one line; empty if it can."""
    count = _count()
    if count == 0:
        return (
            "PyTorch finds no GPU" if torch.backends.cuda.is_built() else "this PyTorch is for the CPU only"
        )
    if index >= count:
        return f"there is no GPU {index}"
    try:
        with warnings.catch_warnings(action="ignore"):  # they say at length what the error says
            _run_kernel(torch.device("cuda", index))
    except Exception as error:  # PyTorch has several types for a failure to start CUDA
        return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    return ""


def _run_kernel(device: torch.device) -> None:
    """A convolution, since cuDNN may lack a card that PyTorch has. Reading the result waits for any error."""
    ones = torch.ones(1, 1, 3, 3, device=device)
    F.conv2d(ones, ones).item()


@cache
def _note_once(text: str) -> None:
    logging.getLogger(__name__).warning(text)
