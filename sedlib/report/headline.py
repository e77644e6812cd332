"""What the front page and the README show: the figure of the main result, and a clip with its detections."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from sedlib.data import MIXED
from sedlib.data.mixer import Soundscapes
from sedlib.report import markup, plots
from sedlib.report.claims import frame_f1
from sedlib.report.claims.beyond import best_pooling
from sedlib.report.experiment import book_recipe
from sedlib.report.results import Results, get_results

FIGURE = Path("book/_static/headline.svg")
CORPORA = {"esc10": "everyday sounds", "finch": "birdsong", "arctic": "speech"}
STEADY: dict[str, Any] = dict(pooling="family", beta=0.5, sigma=2.0, with_max=True, even=True)
DEMONSTRATION = book_recipe(
    "synthetic", shifted=False, **STEADY
)  # built-in sounds, since only those can always be played


def finalists(corpus: str) -> Results:
    """The systems that chapters 11 and 12 take to the test."""
    recipe = book_recipe(corpus)
    plain = replace(recipe, shifted=False)
    systems = {"linear": recipe if corpus in MIXED else plain}
    if corpus not in MIXED:
        systems["max"] = replace(plain, pooling="max")
        systems["noisy_or"] = replace(plain, pooling="noisy_or", output_bias=-6.0)
    systems["steady"] = replace(plain, **STEADY)
    systems["realign"] = replace(plain, loss="realign", mil_weight=0.1, even=True)
    systems["strong"] = replace(recipe, loss="strong", pooling="max")
    ctl = get_results({"ctl": replace(recipe, loss="ctl")}, seeds=range(3), device="cpu")
    return Results(get_results(systems, seeds=range(5), device="cpu") | ctl)


def draw_headline(path: Path) -> None:
    """Test macro frame F1 from tags, order and times on each corpus, as an SVG file."""
    figure = Figure((6.4, 5.6))
    figure.set_layout_engine("none")  # so that any matplotlib puts a score in the same place
    axes = figure.subplots(
        3, sharex=True, gridspec_kw=dict(left=0.36, right=0.92, top=0.95, bottom=0.09, hspace=0.32)
    )
    for ax, (corpus, sounds) in zip(axes, CORPORA.items(), strict=True):
        results = finalists(corpus)
        best = best_pooling(results)
        rows = {
            best: f"tags: {plots.title(best)}",
            "steady": "tags: our steady pooling",
            "ctl": "order: CTL",
            "realign": "order: our realignment",
            "strong": "times",
        }
        scores = {system: frame_f1(results, system) for system in rows}
        plots.seed_points(ax, scores)
        for row, f1 in enumerate(scores.values()):
            ax.annotate(f"{f1.mean():.1f}", (f1.max(), row), (6, 0), textcoords="offset points", va="center")
        ax.set_yticks(range(len(rows)), rows.values(), size=11)
        ax.set_title(f"{sounds} ({corpus})", loc="left", size=11, weight="bold")
        ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlim=(20, 100), xlabel="test macro frame F1 (%)")
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def demonstration() -> str:
    """HTML that plays the record's first example under its detections, with a line that follows the sound."""
    results = get_results({"steady": DEMONSTRATION}, seeds=[0], device="cpu")
    record, split = results["steady"][0], DEMONSTRATION.load_corpus().splits["test"]
    example = record["examples.0"]
    assert isinstance(split, Soundscapes)
    plots.use_style()
    figure, (top, bottom) = plt.subplots(2, figsize=(7, 3.2), sharex=True, height_ratios=[2, 3])
    plots.spectrogram(top, example["spectrogram"], example["seconds"])
    plots.class_lanes(bottom, record, 0, "steady", tuned_on="tags", false_alarms=True)
    alt = "A spectrogram over a lane for each sound, in which bars of detections lie under the true events."
    image, box = markup.image(markup.to_png(figure), alt), bottom.get_position()
    cursor = (
        f'<div class="sed-played">{image}<i style="--left:{box.x0:.2%};--width:{box.width:.2%}"></i></div>'
    )
    caption = (
        "What a network that was only ever given tags makes of a clip that it has never heard. Grey is the "
        "truth, a curve the network's probability, and a black bar a detection."
    )
    player = markup.player("Ten seconds of built-in sounds", split.mix(example["index"]).waveform)
    follow = "this.style.setProperty('--played', event.target.currentTime / event.target.duration)"
    picture = markup.captioned(cursor, caption, results.source())
    return (
        f'<div class="sed-sound" id="demonstration">{player}{picture}</div>'
        "<script>document.getElementById('demonstration').addEventListener("
        f"'timeupdate', function (event) {{ {follow} }}, true)</script>"
    )
