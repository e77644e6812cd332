"""``make book``: the book in this folder, from published records alone. Any warning fails it."""

import os
import sys
from pathlib import Path

from sedlib.book.building import build
from sedlib.report.results import PUBLISHED_ONLY

os.environ[PUBLISHED_ONLY] = "1"
try:
    build(Path(), strict=True)
except (ValueError, OSError) as error:
    sys.exit(str(error))
