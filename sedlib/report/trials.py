"""One run of a `Trial`: the commands themselves, from a folder of audio to a record."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from time import perf_counter

import numpy as np
import soxr
import torch.nn.functional as F
from filelock import FileLock

from sedlib.audio import load_audio
from sedlib.data import load_corpus
from sedlib.data.export import export
from sedlib.detector import Detector
from sedlib.event_metrics import segment_counts
from sedlib.fitting import RECIPE
from sedlib.labelfiles import ClipLabels, Labels, read_labels
from sedlib.report.experiment import Trial
from sedlib.report.records import Record, pack_picture, write_record
from sedlib.report.runs import provenance_of
from sedlib.streaming import file_features
from sedlib.training import resolve_device

FINE = 0.01  # seconds; segments so short that they judge the boundaries


def run_trial(trial: Trial, seed: int, device: str, *, cache: Path) -> Record:
    """Export the corpus, and run the commands on one thread. The model stays in ``runs`` in the cache."""
    name, provenance = trial.run_name(seed), provenance_of(resolve_device(device))
    folder, path = cache / "runs" / name, cache / "records" / f"{name}.json"
    folder.mkdir(parents=True, exist_ok=True)

    def sedlib(line: str) -> str:
        command = [sys.executable, "-m", "sedlib", *line.split()]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONUTF8": "1"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise ValueError(done.stderr)
        return done.stdout

    with FileLock(folder / "lock"):
        corpus = load_corpus(trial.corpus)
        export(corpus, "train", folder / "train", trial.clips)
        export(corpus, "test", folder / "test", trial.held_out)
        options = f"--seed {seed} --device {device} --overwrite" + f" --steps {trial.steps}" * bool(
            trial.steps
        )
        started = perf_counter()
        account = sedlib(f"train train train/{trial.labels}.tsv --out model.safetensors {options}")
        provenance["training_seconds"] = perf_counter() - started
        sedlib("detect model.safetensors test --out events.tsv --overwrite")
        scores = json.loads(sedlib("evaluate test/times.tsv events.tsv --json"))
        scores["fine"] = json.loads(sedlib(f"evaluate test/times.tsv events.tsv --json --segment {FINE}"))[
            "segment"
        ]

        detector, true = Detector.load(folder / "model.safetensors"), read_labels(folder / "test/times.tsv")
        contents = {
            "seed": seed,
            "provenance": provenance,
            "recipe": asdict(RECIPE),
            "account": account,
            "sample_rate": detector.mel.sample_rate,
            "frame_rate": detector.frame_rate,
            "scores": scores,
            "copies": _copies(detector, folder / "test", true),
        }
        if seed == 0:
            contents["example"] = _example(detector, folder / "test", true)
        write_record(path, asdict(trial), contents)
        for split in ("train", "test"):
            shutil.rmtree(folder / split)
    return Record(path, "live")


def _copies(detector: Detector, folder: Path, true: Labels) -> dict:
    """Errors on fine segments of the first 60 test clips, and of changed copies of them."""
    rate, names = detector.mel.sample_rate, list(true.clips)[:60]
    changes = {
        "original": lambda x: x,
        "20 dB quieter": lambda x: np.rint(3276.7 * x) / 32767,
        "20 dB louder": lambda x: 10 * x,
        "cut off at 4 kHz": lambda x: soxr.resample(soxr.resample(x, rate, 8000), 8000, rate),
        "with silence after": lambda x: np.pad(x, (0, 10 * rate)),
    }
    classes = sorted({*true.classes, *detector.classes})
    numbers = {name: number for number, name in enumerate(classes)}
    waveforms, errors = [load_audio(folder / name, rate) for name in names], {}
    real = [true.clips[name].numbered(numbers) for name in names]
    for title, change in changes.items():
        found = [ClipLabels("times", detector.events(detector.scores([change(x)]))) for x in waveforms]
        counts = segment_counts([clip.numbered(numbers) for clip in found], real, len(classes), segment=FINE)
        errors[title] = {"f1": counts.f1, "tp": counts.tp.sum(), "fp": counts.fp.sum(), "fn": counts.fn.sum()}
    return errors


def _example(detector: Detector, folder: Path, true: Labels) -> dict:
    """The first test clip, with its events as rows of an onset, an offset and a place in ``classes``."""
    name, clip = next(iter(true.clips.items()))
    features, found = (
        file_features(folder / name, detector.mel),
        detector.events(detector.file_scores(folder / name)),
    )
    classes = sorted({*true.classes, *detector.classes})
    numbers = {name: number for number, name in enumerate(classes)}
    return {
        "seconds": len(features) / detector.mel.frame_rate,
        "spectrogram": pack_picture(F.adaptive_avg_pool2d(features[None], (min(300, len(features)), 32))[0]),
        "classes": classes,
        "events": clip.numbered(numbers),
        "detected": ClipLabels("times", found).numbered(numbers),
    }
