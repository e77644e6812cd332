"""The files from which an interrupted run resumes.

They are PyTorch's zip archives. Each part of one has a checksum, which `torch.load` does not look at.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch

from sedlib.storage import atomic


def save_checkpoint(path: Path, state: dict | list) -> None:
    """Write a state atomically. Python does the writing, so that a full disk is an OSError."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    with atomic(path) as scratch:
        scratch.write_bytes(buffer.getvalue())


def read_checkpoint(path: Path) -> Any:
    """The state in a file, on the CPU, if it is whole and its tensors are finite. Nothing in it runs."""
    content = path.read_bytes()
    with restoring(path):
        state = torch.load(_verified(content), "cpu", weights_only=True)
        if not isinstance(state, dict | list):
            raise TypeError(f"it holds a {type(state).__name__}")
        _check_finite(state)
    return state


@contextmanager
def restoring(path: Path) -> Iterator[None]:
    """Blame the checkpoint at `path` for whatever goes wrong in the block, but for a lack of memory."""
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # a wrong file can raise anything
        raise ValueError(
            f"{path} is damaged, or is not a checkpoint of this run; delete it to train from the start"
        ) from error


def check_history(history: Sequence[dict[str, float]], stops: Sequence[int]) -> None:
    """Refuse a history that is not of the first validations of a run with these `stops`."""
    steps = [row["step"] for row in history]
    if not steps or steps != list(stops[: len(steps)]):
        raise ValueError(f"it was saved at the steps {steps}")


def _verified(content: bytes) -> io.BytesIO:
    """A new archive of the parts that `zipfile` has checked, so that PyTorch reads those bytes alone."""
    copy = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(copy, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    copy.seek(0)
    return copy


def _check_finite(state: Any) -> None:
    """Tensors only: a score that is undefined is NaN in the history."""
    if isinstance(state, torch.Tensor) and not state.isfinite().all():
        raise ValueError("a tensor holds NaN or infinity")
    if isinstance(state, dict):
        state = list(state.values())
    if isinstance(state, list | tuple):
        for part in state:
            _check_finite(part)
