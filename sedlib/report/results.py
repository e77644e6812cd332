"""The records of a chapter's experiments: found where they exist, and trained where they do not."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import joblib
import numpy as np

from sedlib.distributed import Team
from sedlib.report.experiment import Experiment, Trial
from sedlib.report.pretraining import Pretraining, run_pretraining
from sedlib.report.records import PUBLISHED, Record, find_record
from sedlib.report.runs import run
from sedlib.report.trials import run_trial
from sedlib.storage import atomic, cache_folder
from sedlib.system.devices import resolve_device

Run = Experiment | Trial | Pretraining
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
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    def source(self, *, seeds: int | None = None) -> str:
        """Where these numbers come from, for a caption: ``"Recorded on esc10, 5 seeds"``."""
        records = [record for records in self.values() for record in records]
        origins = " and ".join(sorted({record.origin for record in records})).capitalize()
        seeds = seeds or len({record["seed"] for record in records})
        return f"{origins} on {self.corpus}, {seeds} seed{'s' * (seeds > 1)}"


def joint_source(*results: Results, seeds: int | None = None) -> str:
    """`Results.source` for several experiments at once."""
    records = [records for found in results for records in found.values()]
    return Results({str(i): system for i, system in enumerate(records)}).source(seeds=seeds)


def get_results(
    systems: Mapping[str, Run],
    *,
    seeds: Sequence[int],
    device: str = "auto",
    retrain: bool = False,
    needs: str = "config",
) -> Results:
    """A record for each system and seed: the published one, or else yours from the cache, or else a new one.

    With `retrain`, all are trained afresh. Runs go one to a core, or one after another on a GPU; under
    ``torchrun``, all its processes train each run together. A record from before the entry `needs` was
    measured is passed over.
    """
    staging = Path(os.environ[STAGING]) if os.environ.get(STAGING) else None
    if os.environ.get(PUBLISHED_ONLY):
        places = {"recorded": PUBLISHED}
    elif retrain:
        places = {"live": staging} if staging else {}
    else:
        places = {"recorded": PUBLISHED, "cached": cache_folder() / "records"}

    team = Team.join(resolve_device(device))
    found: dict[tuple[Run, int], Record] = {}
    runs = dict.fromkeys((experiment, seed) for seed in seeds for experiment in systems.values())
    for key in runs:
        candidates = (find_record(folder, *key, origin) for origin, folder in places.items())
        if record := next((r for r in candidates if r and needs in r.data), None):
            found[key] = record
    known = team.follow([found.get(key) for key in runs])  # machines may have different caches
    found = {key: record for key, record in zip(runs, known, strict=True) if record}
    if missing := [key for key in runs if key not in found]:
        if os.environ.get(PUBLISHED_ONLY):
            names = ", ".join(experiment.run_name(seed) for experiment, seed in missing)
            raise FileNotFoundError(
                f"No published record for {names}. `make reproduce` trains and publishes."
            )
        cores = joblib.cpu_count(only_physical_cores=True) if resolve_device(device).type == "cpu" else 1
        jobs = min(cores, len(missing)) if team.size == 1 else 1
        print(f"Training {len(missing)} of {len(runs)} runs, {jobs} at a time.", flush=True)
        parallel = joblib.Parallel(jobs, batch_size=1, return_as="generator")
        records = parallel(
            joblib.delayed(_run)(*key, device, cache_folder(), staging, team) for key in missing
        )
        for count, (key, record) in enumerate(zip(missing, records, strict=True), 1):
            found[key] = record
            seconds = record["provenance.training_seconds"]
            print(f"{count}/{len(missing)}  {record.path.stem}  {seconds:.0f} s", flush=True)
    for note in dict.fromkeys(note for record in found.values() for note in record.data.get("notes", ())):
        print(note)
    return Results(
        {name: [found[experiment, seed] for seed in seeds] for name, experiment in systems.items()}
    )


def copy_record(path: Path, folder: Path) -> None:
    """Copy a record into a folder, atomically."""
    with atomic(folder / path.name) as scratch:
        shutil.copyfile(path, scratch)


def _run(experiment: Run, seed: int, device: str, cache: Path, staging: Path | None, team: Team) -> Record:
    """The cache is passed in, since a reused worker's environment is out of date."""
    os.environ["SEDLIB_CACHE"] = str(cache)  # for the feature store
    if isinstance(experiment, Experiment):
        record = run(experiment, seed, device, cache=cache, team=team)
    elif team.size > 1:
        raise ValueError(
            "the commands and SoundNet train in one process; execute this chapter without torchrun"
        )
    elif isinstance(experiment, Trial):
        record = run_trial(experiment, seed, device, cache=cache)
    else:
        record = run_pretraining(experiment, seed, device)
    if staging and team.leads:
        copy_record(record.path, staging)
    return record
