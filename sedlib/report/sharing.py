"""Which runs draw the same clips, the order to train them in, and the folders in which they share them."""

import shutil
import uuid
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path

from sedlib.report.configuration import Configuration
from sedlib.storage import cache_folder, claimed

Job = tuple[Configuration, int]  # a run that is still to be done, by its settings and its seed


class Schedule:
    """The `order` of some jobs for so many `workers`, and a folder inside `root` for each group of them.

    The jobs of a group draw the same clips. Groups are taken as many at a time as there are workers, and the
    first job of each goes first. So each worker mixes other clips, and few folders are full at any time.
    """

    def __init__(self, jobs: Sequence[Job], workers: int, root: Path) -> None:
        groups = _groups(jobs)
        self.order: list[Job] = []
        for start in range(0, len(groups), workers):
            for turn in zip_longest(*groups[start : start + workers]):
                self.order += [job for job in turn if job is not None]

        self._folders: dict[Job, Path] = {}
        for number, group in enumerate(groups):
            if len(group) > 1:
                folder = root / str(number)
                folder.mkdir()
                self._folders |= dict.fromkeys(group, folder)

    def folder(self, job: Job) -> Path | None:
        """Where a job shares its clips; None if no other draws them."""
        return self._folders.get(job)

    def finish(self, job: Job) -> None:
        """Note that a job is done. The last of a group takes its folder with it."""
        folder = self._folders.pop(job, None)
        if folder and folder not in self._folders.values():
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A new folder in the cache for the length of the block, so that no clip outlives its code or data."""
    remove_abandoned()
    folder = _root() / uuid.uuid4().hex
    folder.parent.mkdir(parents=True, exist_ok=True)
    with claimed(folder):
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned() -> None:
    """Remove the scratch folders of processes that were killed. A living one holds the claim to its own."""
    for folder in _root().glob("[!.]*"):
        with suppress(OSError), claimed(folder):
            shutil.rmtree(folder)


def _root() -> Path:
    return cache_folder() / "mixed"


def _groups(jobs: Sequence[Job]) -> list[list[Job]]:
    groups: dict[Hashable, list[Job]] = {}
    for configuration, seed in jobs:
        drawn = configuration.mixed_clips() or configuration
        groups.setdefault((drawn, seed), []).append((configuration, seed))
    return list(groups.values())
