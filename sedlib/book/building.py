"""From the sources in a folder to the site in its ``_build/html``."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat

from sedlib.book import claims, downloads, slides
from sedlib.book.executing import CHAPTER, execute_book, listed_chapters, page_of
from sedlib.book.prose import Prose
from sedlib.report.headline import demonstration


def build(root: Path, *, strict: bool = False) -> None:
    """Execute the chapters that have changed, make all that follows from them, and run Jupyter Book.

    If `strict`, a warning is an error.
    """
    sources = listed_chapters(root)
    listed, pages = {source.stem for source in sources}, root / "book" / "chapters"
    for name in sorted({path.stem for path in root.glob(f"notebooks/{CHAPTER}.ipynb")} - listed):
        print(f"Left out notebooks/{name}, which _toc.yml does not list")
    for page in pages.glob("*.ipynb"):
        if page.stem not in listed:
            page.unlink()
    execute_book(sources)
    executed = {source.stem: nbformat.read(page_of(source), 4) for source in sources}
    pages.mkdir(exist_ok=True)
    for name, html in (claims.fragments(executed) | {"sound": demonstration()}).items():
        (pages / f"{name}.html").write_text(html, encoding="utf-8")

    # Sphinx would keep the pages and the numbers of a dropped chapter, and forget its last warnings.
    for name in ("html", ".doctrees", "jupyter_execute"):
        shutil.rmtree(root / "_build" / name, ignore_errors=True)
    site, prose = root / "_build" / "html", Prose(executed, root / "book" / "references.bib")
    downloads.write_downloads(sources, prose, site / "book" / "downloads")
    deck, problems = slides.make_deck(root / "book" / "slides.yml", executed, prose)
    (site / "book" / "slides.html").write_text(deck, encoding="utf-8")
    for problem in problems:
        print(f"WARNING: {problem}", file=sys.stderr)

    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", "--quiet"]
    if strict:
        command += ["-W", "-n", "--keep-going"]
    failed = subprocess.run([*command, root.absolute()]).returncode
    if failed or (strict and problems):
        raise ValueError("the book did not build; the cause is above")
