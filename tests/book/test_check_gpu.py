"""`make check-gpu`, as far as it can be tried without a GPU."""

import importlib
import shutil
import subprocess
import sys

import pytest
import torch
from conftest import ROOT


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("check_gpu")


def program(code):
    return [sys.executable, "-c", code]


@pytest.mark.parametrize("device", [[], ["auto"], ["cuda:99"]])
def test_with_no_usable_gpu_it_says_so_and_fails(script, device, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(sys, "argv", ["check_gpu.py", *device, "--out", str(tmp_path / "out")])
    with pytest.raises(SystemExit, match=r"no GPU to check.*\n.*DEVICE=cpu"):
        script.main()
    assert not (tmp_path / "out").exists()


def test_it_goes_on_after_a_part_that_fails(script, tmp_path):
    commands = {
        "tests": program("print('so far'); raise MemoryError('a | b')"),
        "talnet": program(f"open({script.FINDING!r}, 'w').write('All is well.')"),
    }
    assert not script.check(torch.device("cpu"), commands, tmp_path)
    *_, failed, passed = (tmp_path / "report.md").read_text("utf-8").splitlines()
    assert "| FAILED |" in failed and failed.endswith("| MemoryError: a / b See tests.log. |")
    assert "| passed |" in passed and passed.endswith("| All is well. |")
    assert "so far" in (tmp_path / "tests.log").read_text("utf-8")


def test_a_part_that_hangs_is_stopped(script, tmp_path):
    hangs = program("import signal; signal.pause()")
    assert script.attempt(hangs, tmp_path / "log", 0.1) == (False, "It ran out of time.")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("make"), reason="there is no make")
def test_the_rehearsal_passes_every_part_and_says_what_it_is():
    command = ["make", "check-gpu", "DEVICE=cpu", f"VENV={sys.prefix}", "INSTALLED="]
    folder = ROOT / "_build/check-gpu-rehearsal"
    failed = subprocess.run(command, cwd=ROOT).returncode
    assert not failed, "\n".join(log.read_text("utf-8")[-3000:] for log in folder.glob("*.log"))
    report = (folder / "report.md").read_text("utf-8")
    assert report.startswith("# Rehearsal") and report.count("| passed |") == 4
