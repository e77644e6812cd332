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
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
