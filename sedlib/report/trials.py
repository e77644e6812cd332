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

from sedlib import aligning
from sedlib.audio import load_audio
from sedlib.data import load_corpus
from sedlib.data.export import export
from sedlib.data.streaming import file_features
from sedlib.detection.detector import Detector
from sedlib.event_metrics import event_counts, segment_counts
from sedlib.fitting.command import RECIPES
from sedlib.labelfiles import ClipLabels, Labels, read_labels
from sedlib.labels import Event
from sedlib.report.experiment import Trial
from sedlib.report.recording import Run
from sedlib.report.records import pack_picture

FINE = 0.01  # seconds; segments so short that they judge the boundaries


def try_commands(trial: Trial, run: Run) -> dict:
    """The work of a trial: export the corpus, and run the commands. The model stays in the run's folder."""
    folder, corpus = run.folder, load_corpus(trial.corpus)
    export(corpus, "test", folder / "test", trial.held_out)
    if trial.align:
        line = "align test test/order.tsv --out events.tsv"
    else:
        export(corpus, "train", folder / "train", trial.clips)
        line = f"train train train/{trial.labels}.tsv --out model.safetensors --features {trial.features}"
    line += f" --seed {run.seed} --device {run.device} --overwrite"
    if trial.steps:
        line += f" --steps {trial.steps}"
    started = perf_counter()
    contents: dict = {"account": _sedlib(line, folder)}
    run.provenance["training_seconds"] = perf_counter() - started
    contents["recipe"] = asdict(aligning.RECIPE if trial.align else RECIPES[trial.features])

    true = read_labels(folder / "test/times.tsv")
    if trial.align:
        contents["boundaries"] = _boundaries(read_labels(folder / "events.tsv"), true)
    else:
        _sedlib("detect model.safetensors test --out events.tsv --overwrite", folder)
        detector = Detector.load(folder / "model.safetensors")
        contents |= {"sample_rate": detector.mel.sample_rate, "frame_rate": detector.frame_rate}
        contents["copies"] = _copies(detector, folder / "test", true)
        if run.seed == 0:
            contents["example"] = _example(detector, folder / "test", true)
        shutil.rmtree(folder / "train")
    contents["scores"] = _evaluate(folder, 1) | {"fine": _evaluate(folder, FINE)["segment"]}
    shutil.rmtree(folder / "test")
    return contents


def _evaluate(folder: Path, segment: float) -> dict:
    return json.loads(_sedlib(f"evaluate test/times.tsv events.tsv --json --segment {segment}", folder))


def _sedlib(line: str, folder: Path) -> str:
    command = [sys.executable, "-m", "sedlib", *line.split()]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONUTF8": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise ValueError(done.stderr)
    return done.stdout


def _boundaries(found: Labels, true: Labels) -> dict:
    """How late the aligned boundaries are on average, and the median and 90th centile of the errors; in s."""

    def times(labels: Labels) -> np.ndarray:
        clips = (sorted(labels.clips[name].merged().events, key=lambda e: e.label) for name in true.clips)
        return np.array([event[:2] for events in clips for event in events])

    return {
        name: {"bias": late.mean(), "median": np.median(abs(late)), "p90": np.quantile(abs(late), 0.9)}
        for name, late in zip(("onset", "offset"), (times(found) - times(true)).T, strict=True)
    }


def _copies(detector: Detector, folder: Path, true: Labels) -> dict:
    """For changed copies of the first 60 test clips, the errors on fine segments.

    ``same`` is the event F1 against the original's detections, with both ends within two frames.
    """
    rate, names = detector.mel.sample_rate, list(true.clips)[:60]
    delay = round(1.3337 * rate)  # on no frame rate's grid
    changes = {
        "original": lambda x: x,
        "20 dB quieter": lambda x: np.rint(3276.7 * x) / 32767,
        "44.1 kHz": lambda x: soxr.resample(soxr.resample(x, rate, 44100), 44100, rate),
        "later": lambda x: np.pad(x, (delay, 10 * rate)),
        "cut at 4 kHz": lambda x: soxr.resample(soxr.resample(x, rate, 8000), 8000, rate),
    }
    numbers = {name: number for number, name in enumerate(sorted({*true.classes, *detector.classes}))}
    waveforms = [load_audio(folder / name, rate) for name in names]
    real = [true.clips[name].numbered(numbers) for name in names]
    found, errors = {}, {}
    for title, change in changes.items():
        late = delay / rate if title == "later" else 0.0
        clips = (detector.events(detector.scores([change(x)])) for x in waveforms)
        found[title] = [
            [Event(max(0, a - late), max(0, b - late), numbers[c]) for a, b, c in e] for e in clips
        ]
        counts = segment_counts(found[title], real, len(numbers), segment=FINE)
        same = event_counts(
            found[title], found["original"], len(numbers), collar=2 / detector.frame_rate, fraction=0
        )
        errors[title] = {"f1": counts.f1, "fp": counts.fp.sum(), "same": same.f1}
    return errors


def _example(detector: Detector, folder: Path, true: Labels) -> dict:
    """The first test clip, with its events as rows of an onset, an offset and a place in ``classes``."""
    name, clip = next(iter(true.clips.items()))
    features = file_features(folder / name, detector.mel)
    found = detector.events(detector.file_scores(folder / name))
    classes = sorted({*true.classes, *detector.classes})
    numbers = {name: number for number, name in enumerate(classes)}
    return {
        "seconds": len(features) / detector.mel.frame_rate,
        "spectrogram": pack_picture(F.adaptive_avg_pool2d(features[None], (min(300, len(features)), 32))[0]),
        "classes": classes,
        "events": clip.numbered(numbers),
        "detected": ClipLabels("times", found).numbered(numbers),
    }
