"""Scoring many files at once, one to a core."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sedlib.audio import Note
from sedlib.storage import error_line, memory_for
from sedlib.system.threads import thread_pool

Item = TypeVar("Item")
_AHEAD = 256  # files that may be started before an earlier one has finished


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
    stop = threading.Event()

    def attempt(path: Path) -> Outcome:
        notes: list[str] = []
        try:
            with memory_for(path):
                return Outcome(work(path, Job(notes.append, stop)), "", notes)
        except (ValueError, OSError, MemoryError) as error:
            return Outcome(None, error_line(error), notes)

    started: deque[Future[Outcome]] = deque()
    with thread_pool(len(paths), spare=1) as pool:  # one core decodes
        try:
            for path in paths:
                with memory_for(path):  # a thread needs some
                    started.append(pool.submit(attempt, path))
                if len(started) > _AHEAD:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            stop.set()
