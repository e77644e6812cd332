"""Scoring many files at once, one to a core."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch

from sedlib.audio import Note
from sedlib.storage import error_line, memory_for

Item = TypeVar("Item")
_AHEAD = 16  # files for each thread that may be started before an earlier one has finished


class Outcome(NamedTuple):
    """The `result` for a file, or else the line of its `failure`; and the `notes` on it."""

    result: Any
    failure: str
    notes: list[str]


class Job:
    """What the work on one file is given: somewhere to put a `note`, and a way to be stopped."""

    def __init__(self, note: Note, stop: threading.Event) -> None:
        self.note, self._stop = note, stop

    def watched(self, blocks: Iterable[Item]) -> Iterator[Item]:
        """Pass on blocks until the caller has gone, so that Ctrl-C waits for no long file."""
        for block in blocks:
            if self._stop.is_set():
                raise CancelledError
            yield block


def over_files(work: Callable[[Path, Job], Any], paths: Sequence[Path]) -> Generator[Outcome, None, None]:
    """The outcome of some `work` on each file, in order. It takes as many cores as PyTorch would."""
    cores, stop = torch.get_num_threads(), threading.Event()
    workers = max(1, min(cores, len(paths)))

    def attempt(path: Path) -> Outcome:
        notes: list[str] = []
        try:
            with memory_for(path):
                return Outcome(work(path, Job(notes.append, stop)), "", notes)
        except (ValueError, OSError, MemoryError) as error:
            return Outcome(None, error_line(error), notes)

    torch.set_num_threads(max(1, cores // workers - 1))  # one core decodes
    pool, started = ThreadPoolExecutor(workers), deque[Future[Outcome]]()
    try:
        for path in paths:
            with memory_for(path):  # a thread needs some
                started.append(pool.submit(attempt, path))
            if len(started) > _AHEAD * workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
