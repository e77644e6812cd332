"""Executing the chapters with papermill, from the root of a checkout.

``python -m sedlib.report.runner book`` executes them for the book, ``... reproduce [NN]`` retrains their
records and publishes them, and ``... rescore`` measures the published runs again.
"""

import argparse
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jupytext
import nbformat
import papermill

from sedlib.data.download import ADDRESSES, on_disk
from sedlib.report.experiment import configuration
from sedlib.report.provenance import fingerprint
from sedlib.report.records import PUBLISHED, Record, find_records
from sedlib.report.results import PUBLISHED_ONLY, STAGING, copy_record
from sedlib.report.runs import rescore
from sedlib.storage import atomic

_PACKAGE = Path(__file__).parents[1]


def execute_book(root: Path) -> list[str]:
    """Execute ``notebooks`` into ``book/chapters`` from published records; returns the chapters that ran.

    A chapter is skipped if its source, the library, the records and the corpora on disk are all as they were.
    """
    files = sorted(path for path in _PACKAGE.rglob("*") if path.suffix in {".py", ".js", ".json"})
    shared = [*(path.read_bytes() for path in files), bytes(on_disk(corpus) for corpus in ADDRESSES)]
    executed = []
    for source in _chapters(root):
        target = root / "book" / "chapters" / f"{source.stem}.ipynb"
        key = hashlib.sha256(b"".join([source.read_bytes(), *shared])).hexdigest()
        if not target.exists() or nbformat.read(target, 4).metadata.get("inputs") != key:
            print(f"Executing {source.stem}", flush=True)
            target.unlink(missing_ok=True)  # a chapter that fails leaves nothing for Sphinx to build
            with _environment(PUBLISHED_ONLY, "1"):
                notebook = _execute(source, {})
            notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "inputs": key} | {
                "language_info": notebook.metadata.language_info
            }
            with atomic(target) as scratch:
                nbformat.write(notebook, scratch)
            executed.append(source.stem)
    return executed


def reproduce(root: Path, chapter: str = "", *, publish_to: Path = PUBLISHED) -> None:
    """Retrain and publish the records of every chapter that trains, or of the one numbered `chapter`.

    Finished runs wait in ``_build/reproduce`` until the end, so a second attempt takes up where an
    interrupted one stopped, and chapters share their common runs.
    """
    sources = {path.name[:2]: path for path in _chapters(root) if "\nretrain = " in path.read_text("utf-8")}
    if chapter and chapter.zfill(2) not in sources:
        raise ValueError(f"CHAPTER must be one that trains: {', '.join(sources)}; got {chapter!r}")
    staging = root.absolute() / "_build" / "reproduce" / fingerprint()
    staging.mkdir(parents=True, exist_ok=True)
    for source in [sources[chapter.zfill(2)]] if chapter else sources.values():
        print(f"Retraining {source.stem}", flush=True)
        with _environment(STAGING, str(staging)):
            _execute(source, {"retrain": True}, echo=True)
        for path in staging.glob("[!.]*.json"):
            publish(Record(path), publish_to)
    shutil.rmtree(staging)


def publish(record: Record, folder: Path) -> None:
    """Copy a record into a folder, in place of any other record of the same run."""
    copy_record(record.path, folder)
    for other in find_records(folder, configuration(record["config"]), record["seed"]):
        if other.path.name != record.path.name:  # named before a setting was added
            other.path.unlink()


def _chapters(root: Path) -> list[Path]:
    if sources := sorted(root.glob("notebooks/[0-9][0-9]_*.py")):
        return sources
    raise FileNotFoundError(f"There are no chapters in {root.absolute() / 'notebooks'}")


def _execute(source: Path, parameters: dict, *, echo: bool = False) -> nbformat.NotebookNode:
    """Never in place: jupytext would write the injected parameters back into the source."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chapter.ipynb"
        nbformat.write(jupytext.read(source), path)
        return papermill.execute_notebook(
            path,
            None,
            parameters,
            cwd=folder,
            progress_bar=False,
            stdout_file=sys.stdout if echo else None,
            extra_arguments=["--IPKernelApp.log_level=ERROR"],
        )


@contextmanager
def _environment(name: str, value: str) -> Iterator[None]:
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["book", "reproduce", "rescore"])
    parser.add_argument("chapter", nargs="?", default="")
    arguments = parser.parse_args()
    try:
        if arguments.task == "book":
            execute_book(Path())
        elif arguments.task == "reproduce":
            reproduce(Path(), arguments.chapter)
        else:
            records = map(Record, sorted(PUBLISHED.glob("*.json")))
            for record in [rescore(record) for record in records if "thresholds" in record.data]:
                publish(record, PUBLISHED)
    except (ValueError, OSError, papermill.PapermillExecutionError) as error:
        sys.exit(str(error))
