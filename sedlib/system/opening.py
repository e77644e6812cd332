"""Checking that a file can be read, so that a failure names its true cause."""

import errno
import stat
from pathlib import Path

_CAUSES = {
    errno.ENOENT: "there is no such file",
    errno.ENOTDIR: "there is no such file",
    errno.EACCES: "there is no permission to read it",
    errno.ELOOP: "it is a link that leads back to itself",
}


def check_readable(path: Path) -> None:
    """Raise an OSError of one line, which begins with the path, unless this is a plain file that opens."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):  # to open a pipe would wait for ever
            path.open("rb").close()
    except OSError as error:
        raise type(error)(f"{path}: {_CAUSES.get(error.errno or 0, error.strerror)}") from None
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(f"{path}: this is a folder, and not a file")
    if not stat.S_ISREG(mode):
        raise OSError(f"{path}: this is a pipe or a device, and not a plain file")
