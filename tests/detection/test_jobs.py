import threading
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch

from sedlib.detection.jobs import over_files
from sedlib.detection.smoothing import running_median


@pytest.fixture
def two_cores():
    cores = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(cores)


def test_files_are_worked_on_at_once_and_come_back_in_order(two_cores):
    second_done = threading.Event()

    def work(path, job):
        job.note(path.name)
        if path.name == "b":
            second_done.set()
            raise ValueError("b: no good")
        return second_done.wait(30)

    outcomes = list(over_files(work, [Path("a"), Path("b")]))
    assert outcomes == [(True, "", ["a"]), (None, "b: no good", ["b"])] and torch.get_num_threads() == 2


def test_a_caller_that_stops_waits_for_no_endless_file(two_cores):
    def work(path, job):
        return sum(job.watched(count() if path.name == "endless" else [1]))

    before = threading.active_count()
    outcomes = over_files(work, [Path("short"), Path("endless")])
    assert next(outcomes).result == 1
    outcomes.close()
    assert threading.active_count() == before


@pytest.mark.parametrize("frames", [1, 4, 60])
def test_each_class_has_its_own_median_with_silence_outside(frames):
    probs, widths = np.random.default_rng(0).random((frames, 5), dtype=np.float32), [3, 1, 9, 3, 25]
    for column, width, found in zip(probs.T, widths, running_median(probs, widths).T, strict=True):
        padded = np.pad(column, width // 2)
        assert found.tolist() == [np.median(padded[i : i + width]) for i in range(frames)]
