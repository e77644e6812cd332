"""A lecturer's own copy of the book's sources, which can be brought up to date without losing an edit.

``sedlib-book.json`` in the copy holds a digest of each of the ``files`` as we last gave it, and of the cells
of each of the ``chapters`` when its ``.py`` and its ``.ipynb`` last agreed.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import jupytext
import nbformat
from jupytext.combine import combine_inputs_with_outputs

import sedlib
from sedlib.book.executing import CHAPTER
from sedlib.book.runner import read_chapter
from sedlib.storage import atomic

FORMAT = 1
MANIFEST = "sedlib-book.json"
_PACKAGE = Path(sedlib.__file__).parent
SOURCES = _PACKAGE / "_book" if (_PACKAGE / "_book").is_dir() else _PACKAGE.parent  # a wheel, or a checkout
_INCIDENTAL = ("editable", "jupyter", "lines_to_next_cell", "papermill", "vscode")  # in a cell's metadata
PATTERNS = ("_*.yml", "LICENSE", "book/*.*", "book/_static/*", "notebooks/*.py")
_TOP_LEVEL = ("_config.yml", "_toc.yml", "_build", "book", "notebooks")  # what a copy would write over
_FORMS = {".py": "py:percent", ".ipynb": "ipynb"}  # a chapter's two files, and jupytext's names for them


def copy_book(folder: Path, sources: Path = SOURCES) -> list[str]:
    """Write the sources to a folder, or update them there; returns a note on each file that is not ours.

    A file that was edited or deleted stays so. If ours has changed too, it is put beside it as ``NAME.new``.
    """
    manifest = _read_manifest(folder)
    try:  # an edit to a notebook must first become one to its source
        notes = list(_pair_chapters(folder, manifest["chapters"], back_up=True))
        notes += _update_files(folder, sources, manifest["files"])
        notes += _pair_chapters(folder, manifest["chapters"], back_up=False)
    finally:
        _write(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    return notes


def _read_manifest(folder: Path) -> dict:
    path = folder / MANIFEST
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; name a folder")
    if not path.exists():
        return _start_copy(folder)
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] == FORMAT:
            return {
                "format": FORMAT,
                "files": dict(manifest["files"]),
                "chapters": dict(manifest["chapters"]),
            }
    except (ValueError, KeyError, TypeError):
        raise ValueError(
            f"{path} is damaged; restore it, or make a new copy and move your edits there"
        ) from None
    raise ValueError(
        f"{path} has format {manifest['format']}, and this sedlib reads {FORMAT}; upgrade sedlib"
    )


def _start_copy(folder: Path) -> dict:
    """Give a new folder an empty manifest. It is written now, so that a copy which is cut short can go on."""
    outer = [parent for parent in folder.absolute().parents if (parent / MANIFEST).exists()]
    if outer:
        raise FileExistsError(f"{folder} would lie inside another copy; to build that one, name {outer[0]}")
    taken = [name for name in _TOP_LEVEL if (folder / name).exists()]
    if taken:
        raise FileExistsError(f"{folder} has a {taken[0]} of its own, and no {MANIFEST}; name a new folder")
    manifest = {"format": FORMAT, "files": {}, "chapters": {}}
    _write(folder / MANIFEST, json.dumps(manifest).encode())
    return manifest


def _update_files(folder: Path, sources: Path, given: dict[str, str]) -> Iterator[str]:
    """Merge our files into the copy, and bring the digests of what was `given` up to date."""
    ours = {
        path.relative_to(sources).as_posix(): path.read_bytes()
        for pattern in PATTERNS
        for path in sorted(sources.glob(pattern))
    }
    for name, contents in ours.items():
        yield from _merge_file(folder, name, contents, given.get(name))
        given[name] = _digest(contents)
    for name in sorted(set(given) - set(ours)):
        yield from _retire_file(folder, name, given.pop(name))


def _merge_file(folder: Path, name: str, contents: bytes, given: str | None) -> Iterator[str]:
    """A three-way merge of one whole file: the lecturer's, our new `contents`, and the one last `given`.

    They are compared by their digests. A file that is absent, or was never given, has None.
    """
    path = folder / name
    theirs = _digest(path.read_bytes()) if path.exists() else None
    ours = _digest(contents)
    if theirs == ours:
        return
    they_changed_it = theirs != given
    we_changed_it = ours != given
    if not they_changed_it:
        _write(path, contents)
    elif theirs is None:
        yield f"Left out {name}, which you deleted"
    elif not we_changed_it:
        yield f"Kept your {name}"
    else:
        _write(path.with_name(f"{path.name}.new"), contents)
        yield f"Kept your {name}. Ours has changed too, and is beside it as {path.name}.new"


def _retire_file(folder: Path, name: str, given: str) -> Iterator[str]:
    """Delete a file that the book no longer has, unless it was edited since it was `given`."""
    path = folder / name
    inside = path.resolve().is_relative_to(folder.resolve())  # the name comes from the manifest
    if not inside or not path.is_file():
        return
    if _digest(path.read_bytes()) != given:
        yield f"Kept your {name}, which the book no longer has"
        return
    path.unlink()
    if path.suffix == ".py":
        path.with_suffix(".ipynb").unlink(missing_ok=True)


def _pair_chapters(folder: Path, agreed: dict[str, str], *, back_up: bool) -> Iterator[str]:
    """Make each chapter's two files agree, and note in `agreed` the digest of their cells."""
    paths = (folder / "notebooks").glob(CHAPTER)
    for stem in sorted({path.stem for path in paths if path.suffix in _FORMS}):
        yield from _pair_chapter(folder, stem, agreed, back_up=back_up)


def _pair_chapter(folder: Path, stem: str, agreed: dict[str, str], *, back_up: bool) -> Iterator[str]:
    """Carry an edit from either of a chapter's files to the other. Dates of files decide nothing.

    An old tab that is saved looks like an edit, so what is replaced is worth a `back_up`.
    """
    script = folder / "notebooks" / f"{stem}.py"
    notebook = folder / "notebooks" / f"{stem}.ipynb"
    found = {path: read_chapter(path) for path in (script, notebook) if path.exists()}
    if notebook in found and any(cell.get("attachments") for cell in found[notebook].cells):
        raise ValueError(f"{notebook} has a pasted picture; save it beside the notebook, and link to that")

    digests = {path: _cells(contents) for path, contents in found.items()}
    edited = [path for path in found if digests[path] != agreed.get(stem)]
    if len(edited) == 2 and digests[script] != digests[notebook]:
        raise ValueError(f"both {script} and {notebook.name} were edited; move one out of that folder")
    newer = edited[0] if edited else next(iter(found))
    other = notebook if newer == script else script

    if other not in found:
        _write_chapter(other, found[newer])
    elif digests[other] != digests[newer]:
        if back_up:
            kept = Path("replaced", f"{stem}-{digests[other][:8]}{other.suffix}")
            _write(folder / kept, other.read_bytes())
            yield f"Carried your edit from {newer.name} to {other.name}. What that held is in {kept}"
        contents = found[newer]
        if other == notebook:
            contents = combine_inputs_with_outputs(contents, found[notebook])
        _write_chapter(other, contents)
    agreed[stem] = digests[newer]


def _write_chapter(path: Path, chapter: nbformat.NotebookNode) -> None:
    _write(path, jupytext.writes(chapter, _FORMS[path.suffix]).encode())


def _cells(notebook: nbformat.NotebookNode) -> str:
    """A digest of what an author writes. Outputs, and what Jupyter adds by itself, are left out."""
    cells = []
    for cell in jupytext.reads(jupytext.writes(notebook, "py:percent"), "py:percent").cells:
        settings = {key: value for key, value in cell.metadata.items() if key not in _INCIDENTAL}
        settings = {key: value for key, value in settings.items() if value not in ([], {"slide_type": ""})}
        cells.append((cell.cell_type, cell.source.strip(), settings))
    return _digest(json.dumps(cells, sort_keys=True).encode())


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents.replace(b"\r\n", b"\n")).hexdigest()  # git may change the ends of lines


def _write(path: Path, contents: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(contents)
