from dataclasses import replace

import pytest

from sedlib.report.experiment import Experiment, Trial
from sedlib.report.sharing import Schedule, scratch_folder

LINEAR = Experiment()
MAX, UNBALANCED = replace(LINEAR, pooling="max"), replace(LINEAR, balance=False)


@pytest.mark.parametrize(
    "change",
    [{"corpus": "esc10"}, {"sparse": True}, {"n_fft": 4096}, {"feature_rate": 50}, {"clips": 100}],
)
def test_runs_on_other_clips_share_no_folder(tmp_path, change):
    jobs = [(replace(system, **own), 0) for own in ({}, change) for system in (LINEAR, MAX)]
    schedule = Schedule(jobs, 2, tmp_path)
    first, second, *others = map(schedule.folder, jobs)
    assert first == second and first.is_dir() and first not in others


def test_a_run_that_draws_its_clips_alone_stores_none(tmp_path):
    systems = LINEAR, UNBALANCED, Trial(corpus="synthetic", labels="tags"), Experiment(corpus="finch")
    jobs = [(system, seed) for seed in range(2) for system in systems]
    schedule = Schedule(jobs, 3, tmp_path)
    assert schedule.order == jobs and not any(map(schedule.folder, jobs))


def test_workers_start_on_different_clips_and_a_folder_goes_with_its_last_run(tmp_path):
    schedule = Schedule([(system, seed) for seed in range(3) for system in (LINEAR, MAX)], 2, tmp_path)
    assert schedule.order == [(LINEAR, 0), (LINEAR, 1), (MAX, 0), (MAX, 1), (LINEAR, 2), (MAX, 2)]
    left = []
    for job in schedule.order:
        schedule.finish(job)
        left.append(len(list(tmp_path.iterdir())))
    assert left == [3, 3, 2, 1, 1, 0]


def test_scratch_folders_go_after_a_failure_or_a_kill_but_not_while_in_use(cache):
    killed = cache / "mixed/killed/0"
    killed.mkdir(parents=True)
    (cache / "mixed/.killed.lock").touch()
    with pytest.raises(KeyboardInterrupt), scratch_folder() as first, scratch_folder() as second:
        assert sorted(cache.glob("mixed/[!.]*")) == sorted([first, second])
        raise KeyboardInterrupt
    assert not list(cache.glob("mixed/*"))
