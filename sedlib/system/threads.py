"""Many small jobs on threads, which gains more than sharing each job among PyTorch's own threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def thread_pool(jobs: int, *, spare: int = 0) -> Iterator[ThreadPoolExecutor]:
    """A pool for so many `jobs`, on the cores that PyTorch would use. Jobs that have not begun end with it.

    If the jobs are fewer than the cores, each gets a share of them, less a `spare` number for its own use.
    """
    cores = torch.get_num_threads()
    workers = max(1, min(cores, jobs))
    torch.set_num_threads(max(1, cores // workers - spare))
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], doing: str) -> list[Result]:
    """`map`, on a `thread_pool`, with a progress bar on a terminal."""
    with thread_pool(len(items)) as pool:
        return list(tqdm(pool.map(function, items), doing, len(items), leave=False, disable=None))
