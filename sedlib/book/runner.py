"""Executing a chapter with papermill, and publishing records from the root of a checkout.

``python -m sedlib.book.runner reproduce [NN] [--device cuda]`` retrains the chapters' records and publishes
them, and ``... rescore`` measures the published runs again. Both then draw the headline figure afresh.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import jupytext
import nbformat
import papermill
import yaml
from nbclient.exceptions import DeadKernelError

from sedlib.report import headline
from sedlib.report.experiment import configuration
from sedlib.report.fingerprinting import fingerprint
from sedlib.report.records import PUBLISHED, Record, find_records
from sedlib.report.results import STAGING, copy_record, get_results
from sedlib.report.runs import rescore
from sedlib.report.sharing import remove_abandoned

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def read_chapter(path: Path) -> nbformat.NotebookNode:
    """A chapter's ``.py`` or ``.ipynb``, as any editor saves it in UTF-8."""
    try:
        notebook = jupytext.reads(
            path.read_text("utf-8-sig"), "py:percent" if path.suffix == ".py" else "ipynb"
        )
    except (ValueError, nbformat.ValidationError, yaml.YAMLError) as error:
        raise ValueError(f"{path} cannot be read: {' '.join(str(error).split())}") from None
    if not any(cell.source.strip() for cell in notebook.cells):
        raise ValueError(f"{path} is empty")
    # The filter would drop what an author adds.
    notebook.metadata.get("jupytext", {}).pop("cell_metadata_filter", None)
    return notebook


def execute(
    source: Path, parameters: dict, environment: Mapping[str, str], log: TextIO
) -> nbformat.NotebookNode:
    """Execute a chapter in its folder, with more `environment` variables, and copy what it prints to `log`.

    Never in place: jupytext would write the injected parameters back into the source.
    """
    failed = source.absolute().parents[1] / "_build" / "failed" / f"{source.stem}.ipynb"
    with tempfile.TemporaryDirectory() as folder, _environment(environment):
        before, after = Path(folder, "before.ipynb"), Path(folder, "after.ipynb")
        notebook = read_chapter(source)
        notebook.metadata = {"kernelspec": KERNEL}  # the author's may have had another name
        nbformat.write(notebook, before)
        try:
            return papermill.execute_notebook(
                before,
                after,
                parameters,
                cwd=source.absolute().parent,
                progress_bar=False,
                request_save_on_cell_execute=False,
                stdout_file=log,
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
            )
        except papermill.PapermillExecutionError as error:
            failed.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(after, failed)
            raise ValueError(f"{source} failed with {error.ename}: {error.evalue}. See {failed}") from None
        except DeadKernelError:
            raise ValueError(
                f"{source} failed: its Python process died, perhaps for want of memory"
            ) from None


def reproduce(root: Path, chapter: str = "", *, device: str = "auto", publish_to: Path = PUBLISHED) -> None:
    """Retrain and publish the records of the numbered `chapter`, or else all the book's, on a `device`.

    Finished runs wait in ``_build/reproduce`` until the end, so a second attempt takes up where an
    interrupted one stopped, and chapters share their common runs.
    """
    scripts = sorted(root.glob("notebooks/[0-9][0-9]_*.py"))
    sources = {path.name[:2]: path for path in scripts if "\nretrain = " in path.read_text("utf-8")}
    if chapter and chapter.zfill(2) not in sources:
        raise ValueError(f"CHAPTER must be one that trains: {', '.join(sources)}; got {chapter!r}")
    staging = root.absolute() / "_build" / "reproduce" / fingerprint()
    staging.mkdir(parents=True, exist_ok=True)
    if not chapter:
        with _environment({STAGING: str(staging)}):
            get_results({"front page": headline.DEMONSTRATION}, seeds=[0], device=device, retrain=True)
    for source in [sources[chapter.zfill(2)]] if chapter else sources.values():
        print(f"Retraining {source.stem}", flush=True)
        try:
            execute(source, {"retrain": True, "device": device}, {STAGING: str(staging)}, sys.stdout)
        finally:
            remove_abandoned()  # an interrupted chapter's kernel may be killed before it can clear up
        for path in staging.glob("[!.]*.json"):
            publish(Record(path), publish_to)
    shutil.rmtree(staging)


def publish(record: Record, folder: Path) -> None:
    """Copy a record into a folder, in place of any other record of the same run."""
    copy_record(record.path, folder)
    for other in find_records(folder, configuration(record["config"]), record["seed"]):
        if other.path.name != record.path.name:  # named before a setting was added
            other.path.unlink()


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of the block. papermill has no other way to pass them on."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["reproduce", "rescore"])
    parser.add_argument("chapter", nargs="?", default="")
    parser.add_argument("--device", default="auto", help="to retrain on: auto, cpu, cuda or cuda:N")
    arguments = parser.parse_args()
    try:
        if arguments.task == "reproduce":
            reproduce(Path(), arguments.chapter, device=arguments.device)
        else:
            records = map(Record, sorted(PUBLISHED.glob("*.json")))
            for record in [rescore(record) for record in records if "thresholds" in record.data]:
                publish(record, PUBLISHED)
        headline.draw_headline(headline.FIGURE)
    except (ValueError, OSError) as error:
        sys.exit(str(error))
