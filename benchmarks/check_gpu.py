"""`make check-gpu`: try the book and the commands on a GPU, with no data and no network, and write a report.

With the device ``cpu`` it is a rehearsal, in which every part runs at its smallest size. Each part has a
process of its own, so that one which fails, hangs or fills the GPU does not stop the next.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import torch
from loops import ADAM, ours, plain

import sedlib
from sedlib.data import load_corpus
from sedlib.data.corpus import Corpus, TaggedClip
from sedlib.data.export import export
from sedlib.features import Mel
from sedlib.report.provenance import provenance_of
from sedlib.system.devices import resolve_device

ROOT = Path(__file__).resolve().parents[1]
AUDIOSET_CLASSES = 527
FINDING = "found.txt"  # where a part leaves its sentence for the report


def python(module: str, *arguments: object) -> None:
    """Run a module as a command, and end this part if it fails."""
    status = subprocess.run([sys.executable, "-m", module, *map(str, arguments)]).returncode
    if status:
        sys.exit(f"`{module}` ended with status {status}.")


def gpu_tests(device: torch.device) -> str:
    """The tests that have ``gpu`` or ``cuda`` in their names. Those that need a GPU skip without one."""
    results = Path("tests.xml").absolute()
    chosen = "(gpu or cuda) and not check_gpu"
    with chdir(ROOT):
        python("pytest", "tests", "-k", chosen, f"--junitxml={results}", "-p", "no:cacheprovider")
    suite = ElementTree.parse(results).find("testsuite")
    skipped = int(suite.get("skipped"))
    return f"{int(suite.get('tests')) - skipped} passed, and {skipped} were skipped."


def train_and_detect(device: torch.device) -> str:
    """Train on built-in sounds, and detect in others. `sedlib detect` always runs on the CPU."""
    clips, steps = (100, 300) if device.type == "cuda" else (20, 4)
    corpus = load_corpus("synthetic", held_out=clips // 5)
    export(corpus, "train", Path("old"), clips)
    export(corpus, "test", Path("new"), clips // 5)
    model = "model.safetensors"
    python("sedlib", "train", "old", "old/mixed.tsv", "--out", model, "--steps", steps, "--device", device)
    python("sedlib", "detect", model, "new", "--out", "events.tsv")
    f1 = sedlib.evaluate("new/times.tsv", "events.tsv")["segment"]["f1"]
    return f"{steps} steps on {clips} clips with mixed labels; segment F1 {f1:.1%} on {clips // 5} others."


class Noise:
    """A split of AudioSet's form: ten seconds of 64 bands, which are noise, and one tag a clip."""

    def __init__(self, clips: int) -> None:
        self.features = torch.normal(-40.0, 10.0, (clips, 400, 64))
        self.tags = np.eye(AUDIOSET_CLASSES, dtype=bool)[np.arange(clips) % AUDIOSET_CLASSES]

    def __len__(self) -> int:
        return len(self.tags)

    def __getitem__(self, index: int) -> TaggedClip:
        return TaggedClip(self.features[index], [sedlib.Event(0.0, 10.0, int(index) % AUDIOSET_CLASSES)])


def talnet(device: torch.device) -> str:
    """The full-width network in our loop and in a plain one. A smaller GPU gets a smaller batch."""
    steps, size = 2, 2
    if device.type == "cuda":
        torch.cuda.set_device(device)
        large = torch.cuda.get_device_properties(device).total_memory > 30e9
        steps, size = 200, 250 if large else 32
    classes = tuple(f"sound {number}" for number in range(AUDIOSET_CLASSES))
    corpus = Corpus(classes, Mel(), {"train": Noise(4 * size), "validation": Noise(2)})
    recipe = replace(ADAM, network="talnet", steps=steps, batch_size=size)
    mine = ours(corpus, recipe, device)
    memory = f" in {torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if device.type == "cuda" else ""
    peer = plain(corpus, recipe, device)
    return (
        f"{steps} steps of {size} clips: {mine:,.1f} clips/s{memory}; "
        f"a plain loop: {peer:,.1f}; {mine / peer:.2f} times as fast."
    )


def chapter(device: torch.device) -> str:
    """Chapter 5 at the quick scale, whose records must say that they were trained on this device."""
    parameters = {"corpus": "synthetic", "scale": "quick", "retrain": True, "device": device}
    options = [word for pair in parameters.items() for word in ("-p", *pair)]
    python("papermill", ROOT / "notebooks/05_five_poolings.ipynb", "out.ipynb", "--log-output", *options)
    page = Path("out.ipynb").read_text("utf-8")
    if "Live on synthetic, 1 seed" not in page or "Recorded on" in page:
        raise ValueError("the chapter does not show the runs that it trained")
    records = [json.loads(path.read_bytes()) for path in Path("cache/records").glob("*.json")]
    devices = {record["provenance"]["device"] for record in records}
    if devices != {provenance_of(device)["device"]}:
        raise ValueError(f"the runs were trained on {devices}")
    seconds = sum(record["provenance"]["training_seconds"] for record in records)
    return f"{len(records)} runs, which trained for {seconds:.0f} s in all."


class Part(NamedTuple):
    """A check, which returns a sentence. On a GPU it must end by a `deadline`, in seconds from the start."""

    title: str
    run: Callable[[torch.device], str]
    deadline: float


PARTS = {
    "tests": Part("The GPU tests", gpu_tests, 120),
    "commands": Part("`sedlib train` and `detect`", train_and_detect, 210),
    "talnet": Part("TALNet at full width", talnet, 320),
    "chapter": Part("Chapter 5, quick, through papermill", chapter, 460),
}


def attempt(command: list[str], log: Path, seconds: float | None) -> tuple[bool, str]:
    """Whether a command succeeds within so many `seconds`, and what it found, or how it failed.

    It runs in an empty folder, with a cache of its own and no data. What it prints goes to the `log`.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, log.open("wb") as output:
        places = {"SEDLIB_DATA": f"{scratch}/data", "SEDLIB_CACHE": f"{scratch}/cache"}
        environment = os.environ | places | {"HF_HUB_OFFLINE": "1"}
        process = subprocess.Popen(
            command, cwd=scratch, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            return False, "It ran out of time."
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)  # with all that it has started
                process.wait()
        if process.returncode == 0:
            return True, Path(scratch, FINDING).read_text("utf-8")
    lines = log.read_text("utf-8", errors="replace").strip().splitlines()
    return False, lines[-1] if lines else f"It ended with status {process.returncode}."


def heading(device: torch.device) -> list[str]:
    """The first lines of the report: what was checked, and on what."""
    about = provenance_of(device)
    versions = about["versions"]
    setting = (
        f"sedlib {versions['sedlib']} at commit {about['commit']}, with Python {versions['python']} "
        f"and PyTorch {torch.__version__}, on {about['date'][:10]}."
    )
    if device.type == "cpu":
        warning = "This is a rehearsal on the CPU, at the smallest sizes. It shows nothing about any GPU."
        return ["# Rehearsal of the GPU check", "", warning, "", setting]
    memory = torch.cuda.get_device_properties(device).total_memory / 1e9
    card = f"{about['device']} ({device}), with {memory:.0f} GB and CUDA {torch.version.cuda}."
    return ["# GPU check", "", card, "", setting]


def check(device: torch.device, commands: dict[str, list[str]], folder: Path) -> bool:
    """Run each part's command, and say whether all passed. The report is written again after each."""
    started = monotonic()
    folder.mkdir(parents=True, exist_ok=True)
    lines = [*heading(device), "", "| Part | Outcome | Seconds | Found |", "|---|---|---|---|"]
    report, failures = folder / "report.md", 0
    report.unlink(missing_ok=True)
    for name, command in commands.items():
        part, log, begun = PARTS[name], folder / f"{name}.log", monotonic()
        print(f"{part.title} ...", flush=True)
        seconds = started + part.deadline - begun if device.type == "cuda" else None
        passed, found = attempt(command, log, seconds)
        if not passed:
            failures += 1
            found += f" See {log.name}."
        cells = [part.title, "passed" if passed else "FAILED", f"{monotonic() - begun:.0f}", found]
        lines.append(f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |")
        report.write_text("\n".join(lines) + "\n", "utf-8")
    print("", *lines, "", f"The report and the logs are in {folder}.", sep="\n")
    return failures == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="auto", help="auto, cuda, cuda:N, or cpu to rehearse")
    parser.add_argument("--out", type=Path, help="the folder for the report (default: in _build)")
    parser.add_argument("--part", choices=PARTS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    try:  # "auto" must not fall back on the CPU
        device = resolve_device("cuda" if arguments.device == "auto" else arguments.device)
    except ValueError as error:
        sys.exit(f"There is no GPU to check: {error}.\n`make check-gpu DEVICE=cpu` rehearses without one.")
    if arguments.part:
        Path(FINDING).write_text(PARTS[arguments.part].run(device), "utf-8")
        return
    folder = arguments.out or ROOT / "_build" / (
        "check-gpu" if device.type == "cuda" else "check-gpu-rehearsal"
    )
    command = [sys.executable, str(Path(__file__).resolve()), str(device), "--part"]
    if not check(device, {name: [*command, name] for name in PARTS}, folder):
        sys.exit(1)


if __name__ == "__main__":
    main()
