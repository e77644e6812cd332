"""What the front page and the README show: the figure of the main result, and a clip with its detections."""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from sedlib.data.mixer import Soundscapes
from sedlib.report import markup, plots
from sedlib.report.claims import best_pooling, frame_f1
from sedlib.report.experiment import book_recipe
from sedlib.report.finalists import STEADY, finalist_results, order_finalists, tag_finalists
from sedlib.report.results import Results, get_results

FIGURE = Path("book/_static/headline.svg")
PANELS = {"esc10": "everyday sounds", "finch": "birdsong", "arctic": "speech"}  # a corpus, and its title
# On the built-in sounds, since only those can always be played.
DEMONSTRATION = book_recipe("synthetic", shifted=False, **STEADY)


def finalists(corpus: str) -> Results:
    """The records of all the finalists on a corpus, with the book's seeds."""
    recipe = book_recipe(corpus)
    return finalist_results(tag_finalists(recipe) | order_finalists(recipe), seeds=range(5), device="cpu")


def draw_headline(path: Path) -> None:
    """Test macro frame F1 from tags, order and times on each corpus, as an SVG file."""
    figure = Figure((6.4, 5.6))
    figure.set_layout_engine("none")  # so that any matplotlib puts a score in the same place
    axes = figure.subplots(
        3, sharex=True, gridspec_kw=dict(left=0.36, right=0.92, top=0.95, bottom=0.09, hspace=0.32)
    )
    for ax, (corpus, sounds) in zip(axes, PANELS.items(), strict=True):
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
