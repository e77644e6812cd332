"""Install sedlib with its pinned packages: into ``.venv``, or into the environment that is named.

Run it from the root of the checkout. Any Python 3 must get as far as being told that it is too old, so this
file uses the standard library alone, and no syntax or function newer than Python 3.6.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

PYTHONS = ("3.11", "3.12", "3.13", "3.14")  # those for which every pinned version has a wheel
SYSTEMS = "Linux on x86-64 or Arm, macOS 14 or later on Apple silicon, and Windows on x86-64"
DEFAULT = Path(".venv")
INSTALLED = "installed"  # a file in the environment; make compares its date with those of the requirements
UNFINISHED = "unfinished"  # a file in an environment that this script began, until it is complete


def main(arguments: list) -> None:
    """Update an environment that works. Make a new one in place of none, or of one that holds nothing."""
    folder = Path(arguments[0]) if arguments else DEFAULT
    unfinished = (folder / UNFINISHED).exists()
    if works(folder) and not unfinished:
        update(folder)
    else:
        check_python()
        if unfinished or (not arguments and is_disposable(folder)):
            shutil.rmtree(folder)
        create(folder)
    (folder / INSTALLED).touch()


def check_python() -> None:
    """Stop unless this Python can take the pinned versions."""
    version = ".".join(map(str, sys.version_info[:2]))
    if version not in PYTHONS:
        sys.exit(
            f"The pinned packages need Python {PYTHONS[0]} to {PYTHONS[-1]}, and {sys.executable} is "
            f"{version}. Name another, as in `make book PYTHON=python3.13`, or see book/running.md."
        )


def python_of(folder: Path) -> Path:
    """The interpreter of an environment."""
    return folder / "Scripts" / "python.exe" if os.name == "nt" else folder / "bin" / "python"


def works(folder: Path) -> bool:
    """Whether an environment's Python starts, has pip, and can take the pinned versions."""
    code = f"import pip, sys; sys.exit('%d.%d' % sys.version_info[:2] not in {PYTHONS})"
    try:
        return subprocess.call([str(python_of(folder)), "-c", code], stderr=subprocess.DEVNULL) == 0
    except OSError:
        return False


def is_disposable(folder: Path) -> bool:
    """Whether a folder is a virtual environment that holds only what this script installs, or nothing."""
    if folder.is_symlink() or not (folder / "pyvenv.cfg").exists():
        return False
    packages = {path.name.split("-")[0] for path in folder.glob("**/site-packages/*.dist-info")}
    return (folder / INSTALLED).exists() or packages <= {"pip", "setuptools", "pkg_resources"}


def update(folder: Path) -> None:
    """Install into an environment that works, and keep it whatever happens."""
    if not install_packages(folder):
        sys.exit(
            f"Could not update {folder}; the cause is above. It is kept: to use it as it is, "
            "add INSTALLED= to the make command."
        )


def create(folder: Path) -> None:
    """Make an environment and install into it. If that fails, leave nothing in the way of the next try."""
    if folder.is_symlink() or (folder.exists() and any(folder.iterdir())):
        sys.exit(
            f"{folder} has no working Python {PYTHONS[0]} to {PYTHONS[-1]} with pip, and is left as it is. "
            "Move it away, name another with VENV=, or add INSTALLED= to the make command to use it."
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / UNFINISHED).touch()
    if subprocess.call([sys.executable, "-m", "venv", str(folder)]) != 0 or not install_packages(folder):
        shutil.rmtree(folder)
        sys.exit(
            f"Could not install into {folder}; the cause is above, and the next try starts afresh. "
            f"The pinned versions exist for {SYSTEMS}; see book/running.md."
        )
    (folder / UNFINISHED).unlink()


def install_packages(folder: Path) -> bool:
    """Run pip; returns whether it succeeded."""
    print(f"Installing into {folder}, which may take some minutes", flush=True)
    options = ["--quiet", "--constraint", "constraints.txt", "--editable", ".[book,dev]"]
    return subprocess.call([str(python_of(folder)), "-m", "pip", "install", *options]) == 0


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
