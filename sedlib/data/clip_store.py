"""Mixed clips on disk, so that runs which draw the same ones mix each only once."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save

from sedlib.data.corpus import Clip
from sedlib.labels import Event
from sedlib.storage import atomic

MOST_BYTES = 2_500_000_000  # in one store; a run at the book's scale draws 2 GB of clips
SPARE_BYTES = 5_000_000_000  # of the disk, which is left for checkpoints and for everything else


@dataclass(frozen=True)
class ClipStore:
    """Clips by name, a file each in a `folder`, which any number of processes may read and add to at once.

    The store only saves time. A clip is made afresh if its file is missing or cut short, and is not kept if
    the store is full, the disk is nearly so, or the folder is gone. Whoever makes the folder sees to it that
    a name stands for one clip, and removes the folder.
    """

    folder: Path

    def clip(self, name: str, make: Callable[[], Clip]) -> Clip:
        """The clip of this name, to the bit: from its file, or else from `make`."""
        path = self.folder / name
        with suppress(OSError, SafetensorError):
            return _decoded(path.read_bytes())
        clip = make()
        with suppress(OSError):
            self._keep(path, _encoded(clip))
        return clip

    def _keep(self, path: Path, encoded: bytes) -> None:
        if shutil.disk_usage(self.folder).free < SPARE_BYTES:
            return
        # Every process appends a byte here for each clip that it keeps. A store's clips are of one size.
        with (self.folder / "count").open("ab") as count:
            if (count.tell() + 1) * len(encoded) > MOST_BYTES:
                return
            count.write(b".")
        with atomic(path) as scratch:
            scratch.write_bytes(encoded)


def _encoded(clip: Clip) -> bytes:
    return save({"features": clip.features.numpy(), "events": np.array(clip.events, dtype=np.float64)})


def _decoded(encoded: bytes) -> Clip:
    arrays = load(encoded)
    events = [Event(onset, offset, int(label)) for onset, offset, label in arrays["events"].tolist()]
    # A copy has PyTorch's own alignment in memory, on which the rounding of a matrix product can depend.
    return Clip(torch.from_numpy(arrays["features"]).clone(), events)
