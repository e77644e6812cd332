"""Cache folders for numba and matplotlib where the usual ones are not writable, as in a read-only container.

numba refuses to define a cached function if it has nowhere to write, and librosa defines several on import.
What numba reads from its cache are pickles, so the folder that stands in is private, and new each time.
"""

import atexit
import os
import shutil
import sys
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

_COMPILED = ("sedlib", "librosa")  # the packages that have cached functions
_IN_MEMORY = "/dev/shm"  # writable even in a container whose /tmp is not


def provide_caches() -> None:
    """Give each library a temporary cache if it has no other. Usually this changes nothing."""
    if not _numba_can_cache():
        _move_numba_cache()
    has_home = _writable(os.path.expanduser("~")) or _writable(user_cache_path("matplotlib"))
    if not has_home and not os.environ.get("MPLCONFIGDIR") and (folder := _private_folder()):
        os.environ["MPLCONFIGDIR"] = str(folder / "matplotlib")


def _numba_can_cache() -> bool:
    """numba tries the folder that the user chose, the one beside the source, and the user's cache."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if (chosen and _writable(os.path.abspath(chosen))) or _writable(user_cache_path("numba")):
        return True
    specs = [find_spec(name) for name in _COMPILED]
    return all(
        _writable(Path(spec.origin).with_name("__pycache__")) for spec in specs if spec and spec.origin
    )


def _move_numba_cache() -> None:
    if folder := _private_folder():
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "numba")
        if "numba" in sys.modules:
            sys.modules["numba"].config.reload_config()


def _writable(folder: str | Path) -> bool:
    """Whether a folder can be written in, or made. With no home, ``~`` stays a relative path."""
    path = Path(folder)
    if not path.is_absolute():
        return False
    nearest = next((place for place in (path, *path.parents) if os.path.lexists(place)), path)
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)


@cache
def _private_folder() -> Path | None:
    """A new folder that only this user can enter, until the process ends; None if nothing can be written."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        os.environ["TMPDIR"] = _IN_MEMORY  # PyTorch's optimisers want a temporary folder too
    try:
        folder = tempfile.mkdtemp(prefix="sedlib-")
    except OSError:
        return None
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
