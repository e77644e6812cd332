"""Where a run came from: its code, its packages and its machine."""

import platform
import shutil
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import torch

from sedlib.report.fingerprinting import fingerprint

_PACKAGE = Path(__file__).parents[1]


def commit() -> str:
    """The checkout's commit, marked if the library's code differs from it."""
    if not ((_PACKAGE.parent / ".git").exists() and shutil.which("git")):
        return "unknown"

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=_PACKAGE, capture_output=True, text=True)
        return done.stdout.strip()

    head = git("rev-parse", "--short=12", "HEAD") or "unknown"
    changed = git("status", "--porcelain", "--", "*.py")
    return f"{head}-dirty" if changed else head


def provenance_of(device: torch.device) -> dict:
    """The code, the packages, the device and the date of a run that starts now."""
    packages = ("sedlib", "torch", "numpy", "scipy", "librosa", "av", "soxr")
    return {
        "commit": commit(),
        "code": fingerprint(),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in packages}},
        "device": torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else f"cpu ({platform.machine()})",
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }
