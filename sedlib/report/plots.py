"""The book's colours, and the kinds of plot that recur in it."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from sedlib.checks import as_array
from sedlib.labels import Event

# A system keeps its colour through the book. The palette is Okabe and Ito's, safe for colour-blind readers.
COLOURS = {
    "max": "#0072B2",
    "noisy_or": "#56B4E9",
    "average": "#E69F00",
    "linear": "#009E73",
    "exponential": "#CC79A7",
    "attention": "#D55E00",
    "strong": "#000000",
    "unbalanced": "#777777",
}
TITLES = {name: name for name in COLOURS} | {
    "noisy_or": "noisy-or",
    "linear": "linear softmax",
    "exponential": "exp. softmax",
    "strong": "strong labels",
}
INK, SHADE = "#333333", "#dddddd"  # for what belongs to no system, and for reference events


def use_style() -> None:
    """Make the figures that follow look like the book's."""
    plt.rcParams.update(
        {
            "figure.figsize": (7, 3),
            "figure.constrained_layout.use": True,
            "font.size": 10,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": plt.cycler(color=[INK, "#999999"]),
            "legend.frameon": False,
            "legend.fontsize": 9,
        }
    )


def spectrogram(ax: Axes, features: ArrayLike, seconds: float) -> AxesImage:
    """Draw the loudest 60 dB of log-mel features, ``(frames, bands)``, that reach 8 kHz."""
    import librosa  # slow to import

    values = as_array(features)
    extent = (0, seconds, 0, float(librosa.hz_to_mel(8000)))
    floor = max(values.min(), values.max() - 60)
    image = ax.imshow(values.T, "magma", origin="lower", aspect="auto", extent=extent, vmin=floor)
    ticks = np.array([0, 1000, 3000, 8000])
    ax.set_yticks(librosa.hz_to_mel(ticks), [f"{hz / 1000:g}" for hz in ticks])
    ax.set_ylabel("kHz")
    return image


def event_lanes(ax: Axes, events: Sequence[Sequence[float]], names: Sequence[str]) -> None:
    """Draw events as bars, with a lane for each class that occurs."""
    labels = sorted({int(label) for _, _, label in events})
    for onset, offset, label in events:
        ax.barh(labels.index(int(label)), offset - onset, 0.6, onset, color=INK)
    ax.set_yticks(range(len(labels)), [names[label] for label in labels], parse_math=False)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)


def shade_events(ax: Axes, events: Sequence[Event], label: int) -> None:
    """Shade the times at which one class is active."""
    for onset, offset, _ in (event for event in events if event[2] == label):
        ax.axvspan(onset, offset, color=SHADE, linewidth=0, zorder=0)


def seed_points(ax: Axes, values: dict[str, np.ndarray]) -> None:
    """Draw a row for each system, with a point for each seed and a bar at their mean."""
    for row, (system, seeds) in enumerate(values.items()):
        ax.scatter(seeds, np.full(len(seeds), row), 22, COLOURS[system], alpha=0.6, linewidth=0)
        ax.vlines(np.mean(seeds), row - 0.32, row + 0.32, COLOURS[system])
    ax.set_yticks(range(len(values)), [TITLES[system] for system in values])
    ax.set_ylim(len(values) - 0.5, -0.5)
    ax.grid(axis="x", color="#eeeeee")
    ax.set_axisbelow(True)


def seed_curves(ax: Axes, x: ArrayLike, curves: np.ndarray, system: str) -> None:
    """Draw the mean of ``(seed, x)`` curves, in a band from the lowest seed to the highest."""
    ax.fill_between(x, curves.min(axis=0), curves.max(axis=0), color=COLOURS[system], alpha=0.2, linewidth=0)
    ax.plot(x, curves.mean(axis=0), color=COLOURS[system], label=TITLES[system])


def name_points(ax: Axes, x: np.ndarray, y: np.ndarray, names: Sequence[str]) -> None:
    """Write a name beside each point, moved up, with a leader, where it would cover another name."""
    placed: list[tuple[float, float]] = []
    width, height = 0.25 * np.ptp(ax.get_xlim()), 0.055 * np.ptp(ax.get_ylim())
    for i in np.argsort(y):
        level = max([y[i], *(other + height for left, other in placed if abs(left - x[i]) < width)])
        placed.append((x[i], level))
        leader = {"arrowstyle": "-", "color": "#999999", "linewidth": 0.5, "shrinkA": 0, "relpos": (0, 0.5)}
        spot = (x[i] + width / 6, level)
        ax.annotate(names[i], (x[i], y[i]), spot, arrowprops=leader, va="center", size=7.5, parse_math=False)


def confusions(ax: Axes, matrix: np.ndarray, names: Sequence[str], order: Sequence[int]) -> None:
    """Draw a confusion matrix in the given order, each row in percent of its total."""
    matrix = matrix[np.ix_(order, order)]
    shares = 100 * matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-9)
    ax.imshow(shares, "Greys", vmin=0, vmax=70)
    for (row, column), share in np.ndenumerate(shares):
        if share >= 3:
            colour = "white" if share > 38 else "black"
            ax.text(column, row, f"{share:.0f}", color=colour, fontsize=7.5, ha="center", va="center")
    labels = [names[i] for i in order]
    ax.set_xticks(range(len(order)), labels, rotation=90, parse_math=False)
    ax.set_yticks(range(len(order)), labels, parse_math=False)
    ax.set(xlabel="predicted", ylabel="true")
