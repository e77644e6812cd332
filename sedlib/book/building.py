"""From the sources in a folder to the site in its ``_build/html``."""

import subprocess
import sys
from pathlib import Path

import nbformat

from sedlib.book import claims, downloads, slides
from sedlib.book.executing import execute_book, page_of
from sedlib.book.prose import Prose
from sedlib.report.headline import demonstration
from sedlib.report.runner import chapters


def build(root: Path, *, strict: bool = False) -> None:
    """Execute the chapters that have changed, make all that follows from them, and run Jupyter Book.

    If `strict`, a warning is an error.
    """
    execute_book(root)
    executed = {source.stem: nbformat.read(page_of(source), 4) for source in chapters(root)}
    fragments = claims.fragments(executed) | {"sound": demonstration()}
    for name, html in fragments.items():
        (root / "book" / "chapters" / f"{name}.html").write_text(html, encoding="utf-8")

    site, prose = root / "_build" / "html", Prose(executed, root / "book" / "references.bib")
    downloads.write_downloads(chapters(root), prose, site / "book" / "downloads")
    deck, problems = slides.make_deck(root / "book" / "slides.yml", executed, prose)
    (site / "book" / "slides.html").write_text(deck, encoding="utf-8")
    for problem in problems:
        print(f"WARNING: {problem}", file=sys.stderr)

    # Without --all, a build that had warnings would pass the second time.
    options = ["--all", "--quiet", *["-W", "-n", "--keep-going"] * strict]
    jupyter_book = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    if subprocess.run([*jupyter_book, "build", str(root.absolute()), *options]).returncode or (
        strict and problems
    ):
        raise ValueError("the book did not build; the cause is above")
