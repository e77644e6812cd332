"""What a chapter puts on its page: figures, players, tables, verdicts, and numbers for its prose.

All of it is plain HTML that needs no server, in Jupyter and in the built book alike. Text is escaped.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from sedlib.audio import load_audio
from sedlib.data import OFFICIAL, RECORDED, esc10, source_of
from sedlib.data.download import ADDRESSES, address, corpus_folder, on_disk
from sedlib.data.mixer import Soundscapes
from sedlib.data.noise import RATE
from sedlib.data.recordings import Recordings
from sedlib.report.experiment import Experiment
from sedlib.report.markup import captioned, html_table, image, player, to_png
from sedlib.report.plots import COLOURS, TITLES, title
from sedlib.report.records import Record
from sedlib.report.verdicts import Claim, Comparison

GLUE = "application/papermill.record/"  # MyST-NB keeps the outputs of this type for the prose, and hides them


def show(figure: Figure, caption: str, *, alt: str, source: str = "Live") -> None:
    """Show a figure. The `caption` states its point, `alt` describes it, and `source` gives its origin."""
    png = to_png(figure)
    _html(captioned(image(png, alt), caption, source), alt, {"image/png": png})


def table(frame: pd.DataFrame, caption: str, *, source: str = "Live", digits: int = 1) -> None:
    """Show a table with a caption."""
    _html(captioned(html_table(frame, digits), caption, source), frame.to_string())


def score_table(
    systems: Iterable[str], columns: dict[str, Callable[[str], object]], caption: str, *, source: str
) -> None:
    """Show a row for each system. A column maps its name to its seeds' values, or to a quoted figure."""

    def cell(value: object) -> object:
        if isinstance(value, np.ndarray):
            return mean_and_spread(value)
        return math.nan if value is None else value

    rows = {title(system): {name: cell(get(system)) for name, get in columns.items()} for system in systems}
    table(pd.DataFrame.from_dict(rows, orient="index"), caption, source=source)


def mean_and_spread(values: np.ndarray, digits: int = 1) -> str:
    """``"61.2 ± 0.8"``: the mean and the standard deviation over seeds, or the one seed's value."""
    spread = f"\u00a0±\u00a0{np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):,.{digits}f}{spread}"


def quote(prefix: str, **values: object) -> None:
    """Offer values to the prose, where ``{glue:text}`prefix_name``` inserts each. Floats get one decimal."""
    for name, value in values.items():
        text = f"{value:.1f}" if isinstance(value, float) else str(value)
        scrap = {"name": f"{prefix}_{name}", "mime_prefix": GLUE}
        display({f"{GLUE}text/plain": repr(text)}, raw=True, metadata={"scrapbook": scrap})


def quote_means(prefix: str, values: dict[str, np.ndarray]) -> None:
    """`quote` each system's mean. In its name, whatever is not a letter or a digit becomes one underscore."""
    quote(prefix, **{re.sub(r"\W+", "_", name): float(np.mean(seeds)) for name, seeds in values.items()})


def verdict(claim: Claim, source: str) -> None:
    """Show a claim with its verdict, and fold away the comparisons behind it."""
    detail = f"<p>{escape(claim.untestable.capitalize())}.</p>"
    if claim.comparisons:
        rows = {comparison.statement: _comparison_row(comparison) for comparison in claim.comparisons}
        outcomes = [c.outcome for c in claim.comparisons]
        tally = ", ".join(f"{word}: {outcomes.count(word)}" for word in ("holds", "fails", "open"))
        detail = (
            f"<details><summary>Comparisons ({tally})</summary>{html_table(pd.DataFrame(rows).T)}</details>"
        )
    text = f"{claim.statement} ({claim.paper}, {claim.where})."
    kind, outcome = claim.heading
    heading, anchor = f"{kind} {claim.number}: {outcome}.", f"{kind.lower()}-{claim.number}"
    opening = (
        f'<div class="sed-claim {claim.verdict.replace(" ", "-")}" id="{anchor}"><p><b>{heading}</b> '
        f'{escape(text)} <span class="sed-source">{escape(source)}.</span></p>'
    )
    # The page of all the claims has the same box, with the measures in place of the comparisons.
    card = {"kind": kind, "number": claim.number, "verdict": outcome, "html": opening + _measures(claim)}
    _html(f"{opening}{detail}</div>", f"{heading} {text}", claim=card)


@contextmanager
def checking() -> Iterator[None]:
    """Around the assertions that test a coding exercise. One that has no answer yet stops nothing."""
    try:
        yield
    except NotImplementedError:
        print("Not written yet.")
    else:
        print("Passed.")


def play(sounds: dict[str, np.ndarray]) -> None:
    """Show a player for each named waveform of 16 kHz."""
    _html(_grid([player(name, waveform) for name, waveform in sounds.items()]), ", ".join(sounds))


def play_recordings(paths: dict[str, str]) -> None:
    """Show named ESC-10 recordings: a player and the credit if the corpus is on disk, and else a link."""
    items = []
    for name, path in paths.items():
        if on_disk("esc10"):
            items.append(
                player(name, load_audio(corpus_folder("esc10") / path, RATE), _credits("esc10", [path]))
            )
        else:
            items.append(f"<div>{escape(name)}<br>{_credits('esc10', [path])}</div>")
    _html(_grid(items), ", ".join(paths))


def play_example(record: Record, number: int) -> None:
    """Play one of a record's example clips; without its corpus, link to the recordings that it comes from."""
    example, corpus = record[f"examples.{number}"], record["config.corpus"]
    index, real = example["index"], corpus in ADDRESSES
    name = f"Test clip {index} of {Path(corpus).name}"
    credits = _credits(corpus, example["sources"]) if real else ""
    if real and not on_disk(corpus):
        _html(f"<p>{name} is made from:<br>{credits}</p>", name)
        return
    if corpus in OFFICIAL or source_of(corpus) != corpus:  # a store holds no sound
        _html(f"<p>{escape(name)}</p>", name)
        return
    split = Experiment(**record["config"]).load_corpus().splits["test"]
    assert isinstance(split, Recordings | Soundscapes)
    rate = split.mel.sample_rate if isinstance(split, Recordings) else RATE
    html = player(name, split.waveform(index), credits, rate)
    _html(f'<div class="sed-sound">{html}</div>', name)


def widget(name: str) -> None:
    """Show a widget, in which the reader drags frame probabilities.

    It is ``"ctl"``, ``"pooling"``, or ``"learned"`` for the latter with chapter 11's methods as well.
    """
    parts = ["pooling", name] if name == "learned" else [name]
    sources = ["widget.js", *(f"{part}_widget.js" for part in parts)]
    scripts = [(files("sedlib.report") / "widgets" / source).read_text("utf-8") for source in sources]
    look = json.dumps({"colours": COLOURS, "titles": TITLES})
    _html(
        f'<div id="{parts[0]}-widget" data-look="{escape(look)}">This figure needs JavaScript.</div>'
        f"<script>(() => {{\n{''.join(scripts)}}})();</script>",
        f"The {name} widget",
    )


def _html(html: str, text: str, other: dict[str, str] | None = None, **metadata: object) -> None:
    # The classes keep MathJax from reading dollar signs and backslashes in names as mathematics.
    page = f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
    display({"text/html": page, "text/plain": text, **(other or {})}, raw=True, metadata=metadata)


def _comparison_row(comparison: Comparison) -> dict[str, str]:
    interval, p = "–", "–"
    if not math.isnan(comparison.p):
        interval = "{:.2f}\u00a0to\u00a0{:.2f}".format(*comparison.interval)
        p = "<0.001" if comparison.p < 0.001 else f"{comparison.p:.3f}"
    return {
        "difference": f"{comparison.estimate:.2f}",
        "90% interval": interval,
        "p": p,
        "outcome": comparison.outcome,
    }


def _measures(claim: Claim) -> str:
    rows = {}
    for name, theirs, ours, (low, high) in claim.measures:
        form = ".2f" if name.startswith(("Correlation", "KL")) else ".1f"  # the rest are in percent
        heading = name if name.startswith("mAP") else name[0].upper() + name[1:]
        estimate = f"{ours:{form}}"
        if not math.isnan(low):
            estimate += f" ({low:{form}}\u00a0to\u00a0{high:{form}})"
        rows[heading] = {
            "theirs": theirs if isinstance(theirs, str) else f"{theirs:{form}}",
            "ours": estimate,
        }
    return html_table(pd.DataFrame(rows).T) if rows else ""


def _grid(items: Sequence[str]) -> str:
    return f'<div class="sed-sounds">{"".join(items)}</div>'


def _credits(corpus: str, paths: Sequence[str]) -> str:
    lines = []
    for path in paths:
        link = f'<a href="{escape(address(corpus, path))}">{corpus}, {escape(path.split("/")[-1])}</a>'
        if corpus in RECORDED:
            link += f": {escape(RECORDED[corpus].CREDIT)}"
        elif on_disk(corpus):
            link += f": {escape(esc10.credit(path))}"
        lines.append(link)
    return f'<small class="sed-source">{"<br>".join(lines)}</small>'
