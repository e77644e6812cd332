"""How `make` sets up its environment, with real virtual environments and a pip that is a stand-in."""

import os
import runpy
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="there is no make")

PIP = """
import os, signal, sys
if __name__ == "__main__":
    open("pip.log", "a").write("called\\n")
    if os.environ["PIP_DOES"] == "die":
        os.kill(os.getppid(), signal.SIGKILL)
    sys.exit(os.environ["PIP_DOES"] != "work")
"""
VERSION = "import sys\nsys.version_info = (3, {}, 0)\n"


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Install in a bare checkout. Modules in its root, which is on the path, hide those of Python."""
    (tmp_path / ".ci").mkdir()
    for name in ("Makefile", ".ci/install.py", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "pip.py").write_text(PIP)
    (tmp_path / "venv.py").write_text(
        "import os, sys; os.execv(sys.executable, [sys.executable, '-I', '-m', 'venv', '--without-pip', "
        "sys.argv[1]])"
    )
    monkeypatch.chdir(tmp_path)

    def run(pip="work", minor=11, **variables):
        (tmp_path / "sitecustomize.py").write_text(VERSION.format(minor))
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path), "PIP_DOES": pip}
        environment["PYTHONDONTWRITEBYTECODE"] = "1"  # or an earlier sitecustomize might be used
        settings = [f"{name}={value}" for name, value in variables.items()]
        command = [
            "make",
            f"{variables.get('VENV', '.venv')}/installed",
            f"PYTHON={sys.executable}",
            *settings,
        ]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def leave_broken(folder, *packages):
    """A virtual environment whose Python has gone."""
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/python").symlink_to(folder / "gone")
    (folder / "pyvenv.cfg").touch()
    (folder / "mine").touch()
    for name in ("pip", *packages):
        (folder / f"lib/python3.9/site-packages/{name}-1.0.dist-info").mkdir(parents=True)


@pytest.mark.parametrize("minor", [10, 15])
def test_the_wrong_python_is_told_so_before_anything_is_made(make, tmp_path, minor):
    done = make(minor=minor)
    assert done.returncode and "need Python 3.11 to 3.14" in done.stderr and f"is 3.{minor}." in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize("fault", ["fail", "die"])
def test_a_failed_first_install_does_not_stop_the_second(make, tmp_path, fault):
    assert make(pip=fault).returncode and not (tmp_path / ".venv/installed").exists()
    if fault == "die":
        (tmp_path / ".venv/half a package").touch()
    assert make().returncode == make().returncode == 0
    assert (tmp_path / "pip.log").read_text().count("called") == 2
    assert not {"half a package", "unfinished"} & set(os.listdir(tmp_path / ".venv"))


@pytest.mark.parametrize("complete", [False, True])
def test_a_broken_environment_of_ours_is_replaced(make, tmp_path, complete):
    leave_broken(tmp_path / ".venv", *(["torch"] if complete else []))
    if complete:
        (tmp_path / ".venv/installed").touch()
    assert make(minor=10).returncode and (tmp_path / ".venv/mine").exists()
    assert make().returncode == 0 and not (tmp_path / ".venv/mine").exists()


@pytest.mark.parametrize("name", [".venv", "conda"])
def test_the_user_s_own_environment_is_never_deleted(make, tmp_path, name):
    leave_broken(tmp_path / name, *(["torch"] if name == ".venv" else []))
    done = make() if name == ".venv" else make(VENV=name)
    assert done.returncode and "is left as it is" in done.stderr and (tmp_path / name / "mine").exists()


@pytest.mark.parametrize("variables", [{}, {"VENV": "conda"}])
def test_an_environment_that_cannot_be_updated_is_kept(make, tmp_path, variables):
    folder = tmp_path / variables.get("VENV", ".venv")
    assert make(**variables).returncode == 0
    (folder / "mine").touch()
    os.utime(folder / "installed", (1, 1))
    done = make(pip="fail", **variables)
    assert done.returncode and "INSTALLED=" in done.stderr
    assert make(**variables).returncode == 0 and (folder / "mine").exists()
    assert (tmp_path / "pip.log").read_text().count("called") == 3


def test_an_empty_name_is_refused(make):
    assert "VENV is empty" in make(VENV="").stderr


def test_the_manual_names_the_same_pythons():
    pythons = runpy.run_path(str(ROOT / ".ci/install.py"))["PYTHONS"]
    for page in ("README.md", "book/running.md"):
        assert f"Python {pythons[0]} to {pythons[-1]}" in (ROOT / page).read_text("utf-8")
