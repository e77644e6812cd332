import shutil
from importlib import import_module
from pathlib import Path

import pytest

from sedlib.report import fingerprinting

EXPERIMENTS = "sedlib.report.runs"


def file_of(module):
    return Path(import_module(f"sedlib.{module}").__file__).relative_to(
        Path(fingerprinting.__file__).parents[1]
    )


def fingerprint(*modules):
    return fingerprinting.fingerprint.__wrapped__(*modules)


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package, which is the one that is digested."""
    copy = tmp_path / "sedlib"
    shutil.copytree(fingerprinting._PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__", "records"))
    monkeypatch.setattr(fingerprinting, "_PACKAGE", copy)
    return copy


def append(path, text="\nEDITED = 1\n"):
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def test_all_that_computes_a_run_is_covered(package):
    shared = (
        "report.experiment report.configuration report.pretraining report.measures report.runs training.loop"
    )
    deep = "ctl.kernel alignment.kernel data.mixer features embeddings.soundnet"
    covered = fingerprinting.sources([EXPERIMENTS])
    assert {package / file_of(module) for module in f"{shared} {deep}".split()} <= covered
    commands = {
        package / file_of(name)
        for name in ["report.trials", "fitting.command", "aligning", "detection.files", "scoring"]
    }
    assert commands <= fingerprinting.sources(fingerprinting.RUNS) and not commands & covered


@pytest.mark.parametrize("name", ["report/experiment.py", "**/registry/esc10.txt"])
def test_an_edit_to_what_a_run_computes_changes_it(package, name):
    before = fingerprint(), fingerprint(EXPERIMENTS)
    append(next(package.glob(name)))
    assert fingerprint() != before[0] and fingerprint(EXPERIMENTS) != before[1]


def test_nothing_else_changes_it(package):
    before = fingerprint()
    for module in ("cli", "book.building", "report.plots", "report.page", "report.verdicts", "report.claims"):
        append(package / file_of(module))
    append(package / "unused.py")
    path = package / file_of("training.loop")
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode())
    assert fingerprint() == before


@pytest.mark.parametrize(
    "line",
    [
        "import sedlib.new.part",
        "from sedlib.new import part",
        "from sedlib.new import x",
        "from ..new import x",
    ],
)
def test_a_new_module_counts_as_soon_as_it_is_imported(package, line):
    (package / "new").mkdir()
    append(package / "new/__init__.py", "from .part import x\n")
    append(package / "new/part.py", "x = 1\n")
    assert package / "new/part.py" not in fingerprinting.sources([EXPERIMENTS])
    append(package / "report/runs.py", f"\ndef later():\n    {line}\n")
    assert package / "new/part.py" in fingerprinting.sources([EXPERIMENTS])
