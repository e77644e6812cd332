"""One run of an experiment, from training to its record in the cache."""

import hashlib
import platform
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from time import perf_counter

import torch
from filelock import FileLock
from safetensors.torch import load_file, save_file

from sedlib.data.corpus import Clip, label_statistics
from sedlib.evaluation import Predictions, predict
from sedlib.labels import Event
from sedlib.models import CRNN
from sedlib.objectives import class_count
from sedlib.report.experiment import Experiment
from sedlib.report.measures import example_clips, measure
from sedlib.report.records import FORMAT, Record, find_record, write_record
from sedlib.storage import atomic, cache_folder
from sedlib.training import load_clips, resolve_device, train

_PACKAGE = Path(__file__).parents[1]


def run(experiment: Experiment, seed: int, device: str = "auto", *, cache: Path | None = None) -> Record:
    """Train and score on one thread, resuming if the same run was interrupted.

    The record goes to ``records`` in the cache, and the weights and frame logits to ``runs``.
    """
    name, cache = experiment.run_name(seed), cache or cache_folder()
    folder, path = cache / "runs" / name, cache / "records" / f"{name}.json"
    folder.mkdir(parents=True, exist_ok=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with FileLock(folder / "lock"):
            # Named after the code, so that a run never starts under one version and ends under another.
            checkpoint = folder / f"checkpoint-{fingerprint()}.pt"
            write_record(path, asdict(experiment), _train_and_score(experiment, seed, device, checkpoint))
            for stale in folder.glob("checkpoint-*.pt"):
                stale.unlink()
    finally:
        torch.set_num_threads(threads)
    return Record(path, "live")


def load_model(experiment: Experiment, seed: int) -> CRNN:
    """The network of a run that you trained, from the cache."""
    weights = load_file(_run_folder(experiment, seed) / "weights.safetensors")
    model = experiment.build(
        class_count(experiment.loss, len(weights["classify.bias"])), len(weights["mean"])
    )
    model.load_state_dict(weights)
    return model.eval()


def load_predictions(experiment: Experiment, seed: int, split: str = "test") -> Predictions:
    """The output of a run that you trained, from the cache, to be scored in new ways."""
    saved = load_file(_run_folder(experiment, seed) / f"{split}.safetensors")
    lengths = saved["lengths"].tolist()
    rows = saved["events"].split(saved["event_counts"].tolist())
    return Predictions(
        list(saved["logits"].split(lengths)),
        list(saved["attention_logits"].split(lengths)) if "attention_logits" in saved else None,
        [[Event(onset, offset, int(label)) for onset, offset, label in clip.tolist()] for clip in rows],
        saved["frame_rate"].item(),
        experiment.pooling,
        experiment.loss,
    )


def rescore(record: Record) -> Record:
    """Measure a run again from its logits in the cache, and update its record there."""
    experiment, seed = Experiment(**record["config"]), record["seed"]
    cached = find_record(cache_folder() / "records", experiment, seed)
    if not cached or cached["provenance.date"] != record["provenance.date"]:
        raise FileNotFoundError(f"The run behind {record.path.name} is not in the cache; retrain it.")
    splits = experiment.load_corpus().splits
    predictions = {name: load_predictions(experiment, seed, name) for name in splits if name != "train"}
    contents = cached.data | measure(predictions)
    if "examples" in contents:
        contents["examples"] = example_clips(splits["test"], predictions["test"])
    contents["provenance"]["rescored"] = _commit()
    write_record(cached.path, contents.pop("config"), contents)
    return Record(cached.path, "cached")


@lru_cache
def fingerprint() -> str:
    """A digest of the code below the report layer: everything that training depends on."""
    files = sorted([*_PACKAGE.glob("*.py"), *_PACKAGE.glob("data/*.py"), *_PACKAGE.glob("labelfiles/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def _train_and_score(experiment: Experiment, seed: int, device: str, checkpoint: Path) -> dict:
    provenance = provenance_of(resolve_device(device))
    corpus = experiment.load_corpus()
    model, progress = train(corpus, experiment, seed=seed, device=device, checkpoint=checkpoint)
    _save(model.state_dict(), checkpoint.with_name("weights.safetensors"))

    started, rate = perf_counter(), corpus.mel.frame_rate
    predictions = {}
    for name, split in corpus.splits.items():
        if name != "train":
            predictions[name] = predict(model, _clips(split), experiment, rate)[0]
            _save_predictions(predictions[name], checkpoint.with_name(f"{name}.safetensors"))

    def statistics(name: str, *most: int) -> dict:
        clips, output_rate = _clips(corpus.splits[name], *most), predictions["test"].frame_rate
        seconds = [len(clip.features) / rate for clip in clips]
        found = label_statistics([clip.events for clip in clips], seconds, len(corpus.classes), output_rate)
        return found | {"clips": len(corpus.splits[name]), "clip_seconds": sum(seconds) / len(clips)}

    contents = {
        "seed": seed,
        "provenance": provenance,
        "classes": corpus.classes,
        "corpus": statistics("train", 2 * experiment.held_out),
        "held_out": {name: statistics(name) for name in ("validation", "test")},
        "frame_rate": predictions["test"].frame_rate,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "kept_step": progress.kept_step,
        "history": {key: [row[key] for row in progress.history] for key in progress.history[0]},
        **measure(predictions),
    }
    if seed == 0:
        contents["examples"] = example_clips(corpus.splits["test"], predictions["test"])
    provenance |= {"training_seconds": progress.seconds, "scoring_seconds": perf_counter() - started}
    return contents


# The runs in one process score the same clips.
_clips: Callable[..., list[Clip]] = lru_cache(maxsize=5)(load_clips)


def _save_predictions(found: Predictions, path: Path) -> None:
    """With their reference events, so that they can be scored whatever becomes of the corpus."""
    tensors = {
        "logits": torch.cat(found.logits),
        "lengths": torch.tensor([len(logits) for logits in found.logits]),
        "events": torch.tensor([event for clip in found.events for event in clip], dtype=torch.float64),
        "event_counts": torch.tensor([len(clip) for clip in found.events]),
        "frame_rate": torch.tensor(found.frame_rate, dtype=torch.float64),
    }
    if found.attention_logits:
        tensors["attention_logits"] = torch.cat(found.attention_logits)
    _save(tensors, path)


def _save(tensors: dict[str, torch.Tensor], path: Path) -> None:
    with atomic(path) as scratch:
        save_file({k: v.cpu().contiguous() for k, v in tensors.items()}, scratch, {"version": str(FORMAT)})


def _run_folder(experiment: Experiment, seed: int) -> Path:
    if record := find_record(cache_folder() / "records", experiment, seed):
        return cache_folder() / "runs" / record.path.stem
    raise FileNotFoundError(
        f"{experiment.run_name(seed)} has not been trained here. Published records hold no weights or "
        "logits: execute the chapter with retrain."
    )


def _commit() -> str:
    """The checkout's commit, marked if the library's code differs from it."""
    if not ((_PACKAGE.parent / ".git").exists() and shutil.which("git")):
        return "unknown"

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=_PACKAGE, capture_output=True, text=True)
        return done.stdout.strip()

    changed = git("status", "--porcelain", "--", "*.py")
    return (git("rev-parse", "--short=12", "HEAD") or "unknown") + "-dirty" * bool(changed)


def provenance_of(device: torch.device) -> dict:
    """The code, the packages, the device and the date of a run that starts now."""
    packages = ("sedlib", "torch", "numpy", "scipy", "librosa", "av", "soxr")
    return {
        "commit": _commit(),
        "code": fingerprint(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in packages}},
        "device": torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else f"cpu ({platform.machine()})",
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }
