"""The records of a chapter's experiments: found where they exist, and trained where they do not."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from sedlib.distributed import Team
from sedlib.report.configuration import Configuration
from sedlib.report.pretraining import pretrain
from sedlib.report.recording import Run, record_run, records_folder
from sedlib.report.records import PUBLISHED, Record, find_records
from sedlib.report.runs import train_and_score
from sedlib.report.sharing import Job, Schedule, scratch_folder
from sedlib.report.trials import try_commands
from sedlib.storage import atomic, cache_folder
from sedlib.system.devices import resolve_device

# For each kind of configuration, what a run does.
_WORK: dict[str, Callable[[Any, Run], dict]] = {
    "experiment": train_and_score,
    "trial": try_commands,
    "pretraining": pretrain,
}
# Set by the chapter runner, for the kernels that it starts.
PUBLISHED_ONLY = "SEDLIB_PUBLISHED_ONLY"  # building the book: a missing record is an error
STAGING = "SEDLIB_STAGING"  # reproducing: the folder of the records that have been retrained so far


class Results(dict[str, list[Record]]):
    """For each system's name, its records, one a seed."""

    def over_seeds(self, system: str, path: str) -> np.ndarray:
        """One entry of each of a system's records, stacked along a first axis."""
        return np.array([record[path] for record in self[system]])

    @property
    def corpus(self) -> str:
        """The name of the corpus, or the names of the corpora."""
        names = sorted({Path(r["config.corpus"]).name for rs in self.values() for r in rs})
        if len(names) < 2:
            return "".join(names)
        return f"{', '.join(names[:-1])} and {names[-1]}"

    def source(self, *, seeds: int | None = None) -> str:
        """Where these numbers come from, for a caption: ``"Recorded on esc10, 5 seeds"``."""
        records = [record for records in self.values() for record in records]
        origins = " and ".join(sorted({record.origin for record in records})).capitalize()
        seeds = seeds or len({record["seed"] for record in records})
        noun = "seeds" if seeds > 1 else "seed"
        return f"{origins} on {self.corpus}, {seeds} {noun}"


def joint_source(*results: Results, seeds: int | None = None) -> str:
    """`Results.source` for several experiments at once."""
    records = [records for found in results for records in found.values()]
    return Results({str(i): system for i, system in enumerate(records)}).source(seeds=seeds)


def get_results(
    systems: Mapping[str, Configuration],
    *,
    seeds: Sequence[int],
    device: str = "auto",
    retrain: bool = False,
    needs: str = "config",
) -> Results:
    """A record for each system and seed: the published one, or else yours from the cache, or else a new one.

    With `retrain`, all are trained afresh. Runs go one to a core, or one after another on a GPU; under
    ``torchrun``, all its processes train each run together. Runs that draw the same soundscapes mix them
    once. A record from before the entry `needs` was measured is passed over.
    """
    team = Team.join(resolve_device(device))
    settled = {name: configuration.settled() for name, configuration in systems.items()}
    jobs = list(dict.fromkeys((configuration, seed) for seed in seeds for configuration in settled.values()))
    places = _places(retrain)
    known = team.follow([_look_up(job, places, needs) for job in jobs])  # machines may have different caches
    found = {job: record for job, record in zip(jobs, known, strict=True) if record}
    if missing := [job for job in jobs if job not in found]:
        if os.environ.get(PUBLISHED_ONLY):
            names = ", ".join(configuration.run_name(seed) for configuration, seed in missing)
            raise FileNotFoundError(
                f"No published record for {names}. `make reproduce` trains and publishes."
            )
        workers = min(len(missing), _most_workers(device, team))
        print(f"Training {len(missing)} of {len(jobs)} runs, {workers} at a time.", flush=True)
        found |= _train(missing, workers, device, team)
    for note in dict.fromkeys(note for record in found.values() for note in record.data.get("notes", ())):
        print(note)
    return Results(
        {name: [found[configuration, seed] for seed in seeds] for name, configuration in settled.items()}
    )


def copy_record(path: Path, folder: Path) -> None:
    """Copy a record into a folder, atomically."""
    with atomic(folder / path.name) as scratch:
        shutil.copyfile(path, scratch)


def _staging() -> Path | None:
    return Path(os.environ[STAGING]) if os.environ.get(STAGING) else None


def _places(retrain: bool) -> dict[str, Path]:
    """The folders to look in, in order, by the origin of their records."""
    if os.environ.get(PUBLISHED_ONLY):
        return {"recorded": PUBLISHED}
    if not retrain:
        return {"recorded": PUBLISHED, "cached": records_folder()}
    staging = _staging()
    return {"live": staging} if staging else {}


def _look_up(job: Job, places: dict[str, Path], needs: str) -> Record | None:
    for origin, folder in places.items():
        records = find_records(folder, *job, origin)
        if records and needs in records[0].data:
            return records[0]
    return None


def _most_workers(device: str, team: Team) -> int:
    if team.size > 1 or resolve_device(device).type != "cpu":
        return 1
    return joblib.cpu_count(only_physical_cores=True)


def _train(jobs: Sequence[Job], workers: int, device: str, team: Team) -> dict[Job, Record]:
    found = {}
    with scratch_folder() as root:
        schedule = Schedule(jobs, workers, root)
        tasks = [
            joblib.delayed(_do)(job, device, team, cache_folder(), schedule.folder(job), _staging())
            for job in schedule.order
        ]
        records = joblib.Parallel(workers, batch_size=1, return_as="generator")(tasks)
        for job, record in zip(schedule.order, records, strict=True):
            schedule.finish(job)
            found[job] = record
            seconds = record["provenance.training_seconds"]
            print(f"{len(found)}/{len(jobs)}  {record.path.stem}  {seconds:.0f} s", flush=True)
    return found


def _do(job: Job, device: str, team: Team, cache: Path, shared: Path | None, staging: Path | None) -> Record:
    """One run, in a worker. The folders are passed in, since a reused worker's environment is out of date."""
    os.environ["SEDLIB_CACHE"] = str(cache)
    configuration, seed = job
    record = record_run(_WORK[configuration.kind], configuration, seed, device, team=team, shared=shared)
    if staging and team.leads:
        copy_record(record.path, staging)
    return record
