"""What every kind of run goes through: it is named, locked, stamped and written as a record in the cache."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

import torch
from filelock import FileLock

from sedlib.distributed import ALONE, Team
from sedlib.report.configuration import Configuration
from sedlib.report.fingerprinting import fingerprint
from sedlib.report.provenance import provenance_of
from sedlib.report.records import Record, find_record, write_record
from sedlib.storage import cache_folder
from sedlib.system.devices import resolve_device
from sedlib.training.stepping import one_thread

WEIGHTS = "weights.safetensors"  # in a run's folder
Settings = TypeVar("Settings", bound=Configuration)


@dataclass(frozen=True)
class Run:
    """What the work of a run is given beside its configuration.

    It keeps its files in `folder`, resumes from `checkpoint` if it can, and adds the seconds that it took to
    `provenance`. `shared` is a folder for the mixed clips that other runs draw too.
    """

    seed: int
    device: torch.device
    team: Team
    folder: Path
    checkpoint: Path
    provenance: dict
    shared: Path | None


def record_run(
    work: Callable[[Settings, Run], dict],
    configuration: Settings,
    seed: int,
    device: str = "auto",
    *,
    team: Team = ALONE,
    shared: Path | None = None,
    again: bool = True,
) -> Record:
    """Do some `work` on one thread, and write what it returns as the record of a configuration and a seed.

    A second process that wants the same run waits. Of a `team`, the first process alone writes, and every one
    returns the record. Unless it is to be done `again`, a run whose weights are in the cache is not repeated.
    """
    if team.size > 1 and not configuration.distributed:
        raise ValueError(
            "the commands and SoundNet train in one process; execute this chapter without torchrun"
        )
    configuration = configuration.settled()
    path = records_folder() / f"{configuration.run_name(seed)}.json"
    folder = run_folder(path)
    with FileLock(folder / "lock") if team.leads else nullcontext(), one_thread():
        if not again:
            earlier = find_record(records_folder(), configuration, seed, "cached")
            if earlier and (run_folder(earlier.path) / WEIGHTS).exists():
                return earlier
        where = resolve_device(device)
        provenance = provenance_of(where) | {"processes": team.size}
        # Named after the code, so that a run never starts under one version and ends under another.
        checkpoint = folder / f"checkpoint-{fingerprint(work.__module__)}.pt"
        contents = work(configuration, Run(seed, where, team, folder, checkpoint, provenance, shared))
        if team.leads:
            write_record(path, asdict(configuration), {"seed": seed, "provenance": provenance, **contents})
            for stale in folder.glob("checkpoint-*.pt"):
                stale.unlink()
    return team.follow(Record(path, "live") if team.leads else None)  # type: ignore[return-value]


def records_folder() -> Path:
    """Where your own records are."""
    return cache_folder() / "records"


def run_folder(record: Path) -> Path:
    """Where the run behind one of your records keeps its weights and other files."""
    return cache_folder() / "runs" / record.stem
