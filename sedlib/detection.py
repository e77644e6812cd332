"""Running a detector over many files, and writing what it finds: what ``sedlib detect`` does."""

import csv
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from sedlib.audio.finding import name_files
from sedlib.checks import one_of
from sedlib.detector import Detector
from sedlib.labelfiles import ClipLabels, NamedEvent, write_audacity, write_raven, write_table
from sedlib.labelfiles.names import without_suffix
from sedlib.labelfiles.read import Paths, as_paths
from sedlib.storage import atomic, check_output

FORMATS = {"table": "", "audacity": ".txt", "raven": ".Table.1.selections.txt"}  # and the ends of their names
Blocks = Iterable[tuple[np.ndarray, np.ndarray]]
Draw = Callable[[Detector, Path, Sequence[NamedEvent], Path], None]


def detect_files(
    detector: Detector,
    audio: Paths,
    out: Path,
    *,
    form: str = "table",
    scores: Path | None = None,
    pictures: tuple[Path, Draw] | None = None,
    overwrite: bool = False,
    complain: Callable[[str], object] = lambda line: print(line, file=sys.stderr),
) -> tuple[dict[str, list[NamedEvent]], list[str]]:
    """Write the events of files and folders to `out`; returns them by file, and the names of the failures.

    `out` is a table, or in another `form` a folder that gets a file for each recording. `scores` is a folder
    for frame scores, and `pictures` a folder and the function that draws into it. A file that fails is passed
    to `complain` at once, and left out.
    """
    files = name_files(as_paths(audio))
    tracks = track_paths(files, out, form)
    tables, images = _targets(files, scores, ".tsv"), _targets(files, pictures and pictures[0], ".png")
    outputs = [*(tracks.values() if tracks else [out]), *tables.values(), *images.values()]
    check_outputs(outputs, files.values(), overwrite=overwrite)

    def one(name: str, path: Path) -> None:
        blocks = detector.file_scores(path)
        found[name] = detector.events(_written(blocks, tables[name], detector.classes) if tables else blocks)
        if tracks:
            write_track(tracks[name], found[name], form, detector.mel.sample_rate)
        if pictures:
            pictures[1](detector, path, found[name], images[name])

    found: dict[str, list[NamedEvent]] = {}
    failed, threads = [], torch.get_num_threads()
    # The table has another name until it is whole.
    table = out.parent / f"{out.stem}.partial-{time.strftime('%Y%m%d-%H%M%S')}{out.suffix}"
    torch.set_num_threads(max(1, threads - 1))  # one core decodes
    try:
        for name, path in tqdm(files.items(), unit="file", disable=None, leave=False):
            try:
                one(name, path)
            except (ValueError, OSError) as error:
                failed.append(name)
                with tqdm.external_write_mode():
                    complain(str(error))
        table = out
    finally:
        torch.set_num_threads(threads)
        if form == "table" and found:
            write_table(table, {name: ClipLabels("times", events) for name, events in found.items()})
            if table != out:
                complain(f"{table} has the {len(found):,} files that were finished")
    return found, failed


def track_paths(names: Iterable[str], out: Path, form: str) -> dict[str, Path]:
    """The file for each recording's events, in a `form` that has one; for a table, nothing."""
    one_of("format", form, FORMATS)
    tracks = _targets(names, out if form != "table" else None, FORMATS[form])
    if out.suffix.lower() != ".txt":
        return tracks
    if len(tracks) > 1:
        raise ValueError(f"{out}: each of the {len(tracks):,} recordings needs a file; name a folder")
    return dict.fromkeys(tracks, out)


def write_track(path: Path, events: Sequence[NamedEvent], form: str, sample_rate: int) -> None:
    """Write one recording's events for ``"audacity"`` or for ``"raven"``."""
    if form == "audacity":
        write_audacity(path, events)
    else:
        write_raven(path, events, sample_rate / 2)


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse now to write a file that is in the way, that is read, or that would be written twice."""
    for path in outputs:
        check_output(path, overwrite=overwrite)
    for path, count in Counter(path.resolve() for path in [*outputs, *set(inputs)]).items():
        if count > 1 and path in map(Path.resolve, outputs):
            raise ValueError(f"{path} would be written over by this same command; choose another name")


def _targets(names: Iterable[str], folder: Path | None, ending: str) -> dict[str, Path]:
    """A file in the folder for each recording. Those that differ in their extensions alone keep them."""
    stems = {name: without_suffix(name) for name in names}
    counts = Counter(stem.casefold() for stem in stems.values())
    kept = {name: stem if counts[stem.casefold()] == 1 else name for name, stem in stems.items()}
    return {name: folder / f"{stem}{ending}" for name, stem in kept.items()} if folder else {}


def _written(blocks: Blocks, path: Path, classes: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pass on blocks of scores, and write them as sed_scores_eval reads them."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerow(["onset", "offset", *classes])
        for edges, probs in blocks:
            rows = np.column_stack([edges[:-1], edges[1:], probs])
            np.savetxt(file, rows, ["%.6f"] * 2 + ["%.7g"] * len(classes), delimiter="\t")
            yield edges, probs
