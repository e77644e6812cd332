"""Executing the chapters for the book, one to a core."""

import hashlib
import io
import os
import re
from pathlib import Path

import joblib
import nbformat

import sedlib
from sedlib.data.download import ADDRESSES, on_disk
from sedlib.report.runner import chapters, execute
from sedlib.storage import atomic

_LINKS = (
    '<p class="sed-downloads">Download this chapter as a notebook, '
    '<a download href="../downloads/student/{0}">for students</a> or '
    '<a download href="../downloads/solved/{0}">with solutions</a>. '
    '<a href="../running.html#download-a-chapter">How to run it</a></p>'
)


def page_of(source: Path) -> Path:
    """Where a chapter's executed notebook goes."""
    return source.parents[1] / "book" / "chapters" / f"{source.stem}.ipynb"


def execute_book(root: Path) -> list[str]:
    """Execute ``notebooks`` into ``book/chapters``; returns the chapters that ran.

    A chapter is skipped if its source, the library, the records and the corpora on disk are all as they were.
    """
    package, sources = Path(sedlib.__file__).parent, chapters(root.absolute())
    files = [path for path in package.rglob("*") if path.suffix in {".py", ".js", ".json"}]
    library = hashlib.sha256(bytes(map(on_disk, ADDRESSES)) + _LINKS.encode())
    for path in sorted(path for path in files if package / "book" not in path.parents):
        library.update(path.read_bytes())

    pages = {page_of(source) for source in sources}
    for page in set(page_of(sources[0]).parent.glob("[0-9][0-9]_*.ipynb")) - pages:
        page.unlink()  # its chapter has been renamed or dropped
    keys = {source: hashlib.sha256(source.read_bytes() + library.digest()).hexdigest() for source in sources}
    stale = [source for source in sources if _key(page_of(source)) != keys[source]]
    environment = dict(os.environ)  # a worker that is used again has an older one
    jobs = max(1, min(len(stale), joblib.cpu_count(only_physical_cores=True)))
    if jobs > 1:
        environment["OMP_NUM_THREADS"] = "1"
    joblib.Parallel(jobs, batch_size=1)(  # the last chapter trains, and so takes longest
        joblib.delayed(_execute_page)(source, keys[source], environment) for source in reversed(stale)
    )
    return [source.stem for source in stale]


def _key(page: Path) -> str | None:
    return nbformat.read(page, 4).metadata.get("inputs") if page.exists() else None


def _execute_page(source: Path, key: str, environment: dict[str, str]) -> None:
    print(f"Executing {source.stem}", flush=True)
    page = page_of(source)
    page.unlink(missing_ok=True)  # a chapter that fails leaves nothing for Sphinx to build
    notebook = execute(source, {}, environment, _TrainingLog())
    notebook.metadata = {name: notebook.metadata[name] for name in ("kernelspec", "language_info")}
    notebook.metadata["inputs"] = key
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell(_LINKS.format(page.name)))
    with atomic(page) as scratch:
        nbformat.write(notebook, scratch)


class _TrainingLog(io.StringIO):
    """Of all that a chapter prints, passes on the progress of its training, which may take hours."""

    def write(self, text: str) -> int:
        for line in re.findall(r"^(?:Training \d+ of |\d+/\d+  ).*", text, re.MULTILINE):
            print(line, flush=True)
        return len(text)
