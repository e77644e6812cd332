"""Executing the chapters for the book, one to a core."""

import hashlib
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

import joblib
import nbformat
import yaml
from sphinx_external_toc.parsing import MalformedError, parse_toc_yaml

import sedlib
from sedlib.book.prose import with_pictures
from sedlib.book.runner import execute
from sedlib.data.download import ADDRESSES, on_disk
from sedlib.storage import atomic

CHAPTER = "[0-9][0-9]*"  # how the name of a chapter starts
_LINKS = (
    '<p class="sed-downloads">Download this chapter as a notebook, '
    '<a download href="../downloads/student/{0}">for students</a> or '
    '<a download href="../downloads/solved/{0}">with solutions</a>. '
    '<a href="../running.html#download-a-chapter">How to run it</a></p>'
)


def page_of(source: Path) -> Path:
    """Where a chapter's executed notebook goes."""
    return source.parents[1] / "book" / "chapters" / f"{source.stem}.ipynb"


def listed_chapters(root: Path) -> list[Path]:
    """The sources of the chapters that ``_toc.yml`` lists, in its order."""
    try:
        pages = [Path(name) for name in parse_toc_yaml(root / "_toc.yml", "utf-8-sig")]
    except (MalformedError, yaml.YAMLError) as error:
        raise ValueError(f"{root / '_toc.yml'}: {' '.join(str(error).split())}") from None
    sources = [
        root / "notebooks" / f"{page.stem}.py" for page in pages if page.parent == Path("book/chapters")
    ]
    for source in sources:
        if not (source.match(CHAPTER) and source.exists()):
            raise ValueError(
                f"_toc.yml lists {source.stem}, but notebooks has no such chapter, named as 14_mine is"
            )
    return sources


def execute_book(sources: Sequence[Path]) -> list[str]:
    """Execute chapters into ``book/chapters``, on the CPU; returns those that ran.

    One is skipped if it, the files beside it that it names, the library, the records and the corpora on disk
    are all as they were.
    """
    package = Path(sedlib.__file__).parent
    files = [path for path in package.rglob("*") if path.suffix in {".py", ".js", ".json"}]
    library = hashlib.sha256(bytes(map(on_disk, ADDRESSES)) + _LINKS.encode())
    for path in sorted(path for path in files if package / "book" not in path.parents):
        library.update(path.read_bytes())

    keys = {source: hashlib.sha256(_inputs(source) + library.digest()).hexdigest() for source in sources}
    stale = [source for source in sources if _key(page_of(source)) != keys[source]]
    environment = dict(os.environ)  # a worker that is used again has an older one
    environment["CUDA_VISIBLE_DEVICES"] = "-1"  # no GPU; Windows would drop an empty value
    jobs = max(1, min(len(stale), joblib.cpu_count(only_physical_cores=True)))
    if jobs > 1:
        environment["OMP_NUM_THREADS"] = "1"
    joblib.Parallel(jobs, batch_size=1)(  # the last chapter trains, and so takes longest
        joblib.delayed(_execute_page)(source.absolute(), keys[source], environment)
        for source in reversed(stale)
    )
    return [source.stem for source in stale]


def _inputs(source: Path) -> bytes:
    text = source.read_bytes()
    beside = sorted(path for path in source.parent.rglob("*.*") if path.is_file() and not path.match(CHAPTER))
    named = [path for path in beside if os.fsencode(path.name.removesuffix(".py")) in text]
    return b"".join([text, *(hashlib.sha256(path.read_bytes()).digest() for path in named)])


def _key(page: Path) -> str | None:
    return nbformat.read(page, 4).metadata.get("inputs") if page.exists() else None


def _execute_page(source: Path, key: str, environment: dict[str, str]) -> None:
    print(f"Executing {source.stem}", flush=True)
    page = page_of(source)
    page.unlink(missing_ok=True)  # a chapter that fails leaves nothing for Sphinx to build
    notebook = execute(source, {}, environment, _TrainingLog())
    notebook.metadata = {name: notebook.metadata[name] for name in ("kernelspec", "language_info")}
    notebook.metadata["inputs"] = key
    with_pictures(notebook, source.parent)
    notebook.cells.insert(1, nbformat.v4.new_markdown_cell(_LINKS.format(page.name)))
    with atomic(page) as scratch:
        nbformat.write(notebook, scratch)


class _TrainingLog(io.StringIO):
    """Of all that a chapter prints, passes on the progress of its training, which may take hours."""

    def write(self, text: str) -> int:
        for line in re.findall(r"^(?:Training \d+ of |\d+/\d+  ).*", text, re.MULTILINE):
            print(line, flush=True)
        return len(text)
