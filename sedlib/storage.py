"""Where sedlib keeps its files, and how it writes them."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pooch


def cache_folder() -> Path:
    """The folder for your own runs: ``SEDLIB_CACHE``, or the user's cache folder."""
    return Path(os.environ.get("SEDLIB_CACHE") or pooch.os_cache("sedlib")).expanduser().absolute()


def data_folder() -> Path:
    """The folder for corpora: ``SEDLIB_DATA``, or ``data`` in the user's cache folder."""
    return Path(os.environ.get("SEDLIB_DATA") or pooch.os_cache("sedlib") / "data").expanduser().absolute()


@contextmanager
def atomic(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part{path.suffix}")  # torch.save needs a suffix
    try:
        yield scratch
        _refuse_existing(path, overwrite)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def check_output(path: Path, *, overwrite: bool) -> None:
    """Refuse now a file that could not be written after the work is done."""
    _refuse_existing(path, overwrite)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PermissionError(f"{path}: cannot write in {folder}")


def check_format(path: Path, version: int, known: int) -> None:
    """Refuse a file from a later release."""
    if version != known:
        raise ValueError(f"{path} has format {version}, and this sedlib reads {known}; upgrade sedlib")


def _refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise IsADirectoryError(f"{path} is {'a folder' if path.is_dir() else 'no plain file'}; name a file")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists already; choose another name, or pass --overwrite")
