"""``make book``: the book in this folder, from published records alone. Any warning fails it."""

import sys
from pathlib import Path

from sedlib.book.building import build

try:
    build(Path(), strict=True)
except (ValueError, OSError) as error:
    sys.exit(str(error))
