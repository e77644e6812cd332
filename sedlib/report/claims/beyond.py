"""The book's own goals, for chapters 11 and 12. Each takes the results of one or more corpora.

With `tuned_on` as ``"tags"``, no weak system uses a time, even for its thresholds.
"""

import numpy as np

from sedlib.data import MIXED
from sedlib.pooling import POOLINGS
from sedlib.report.claims.scores import MARGIN, frame_f1, score
from sedlib.report.results import Results
from sedlib.report.verdicts import Goal, higher

_SETTINGS = {"frames": "with thresholds tuned on frames", "tags": "with no times at all"}


def steady_pooling_leads(*corpora: Results, tuned_on: str = "frames") -> Goal:
    """Goals 1 and 2. The rival is linear softmax on mixtures, and each fixed pooling elsewhere."""
    comparisons = []
    for results in corpora:
        ours = frame_f1(results, "steady", tuned_on)
        if results.corpus in MIXED:
            linear = frame_f1(results, "linear", tuned_on)
            comparisons.append(higher(f"{results.corpus}: steady is above linear", ours, linear))
            continue
        for pooling in (name for name in POOLINGS if name in results):
            text = f"{results.corpus}: steady, plus {MARGIN:g}, is above {pooling}"
            comparisons.append(higher(text, ours + MARGIN, frame_f1(results, pooling, tuned_on)))
    statement = (
        "From tags, one method has a higher macro frame F1 than linear softmax on mixtures, and is no worse "
        "than the best fixed pooling on speech and birdsong"
    )
    return Goal(2 if tuned_on == "tags" else 1, statement, _SETTINGS[tuned_on], tuple(comparisons))


def order_closes_two_thirds(*corpora: Results, tuned_on: str = "frames") -> Goal:
    """Goals 3 and 4. The mark that two thirds set is taken seed by seed, so that its own scatter counts."""
    comparisons = []
    for results in corpora:
        ours = frame_f1(results, "realign", tuned_on)
        if results.corpus in MIXED:
            text = f"{results.corpus}: realignment, plus {MARGIN:g}, is above CTL"
            comparisons.append(higher(text, ours + MARGIN, frame_f1(results, "ctl", tuned_on)))
        else:
            tags = frame_f1(results, best_pooling(results, tuned_on), tuned_on)
            text = f"{results.corpus}: realignment is above two thirds of the way from tags to times"
            comparisons.append(higher(text, ours, tags + 2 / 3 * (frame_f1(results, "strong") - tags)))
    statement = (
        "From order, one recipe closes two thirds of the gap in macro frame F1 between tags and times on "
        "speech and birdsong, and is no worse than CTL on mixtures"
    )
    return Goal(4 if tuned_on == "tags" else 3, statement, _SETTINGS[tuned_on], tuple(comparisons))


def best_pooling(results: Results, tuned_on: str = "frames") -> str:
    """Of the fixed poolings among the results, the one with the best mean test frame F1."""
    return max((p for p in POOLINGS if p in results), key=lambda p: frame_f1(results, p, tuned_on).mean())


def gap_closed(tags: np.ndarray, ours: np.ndarray, times: np.ndarray) -> float:
    """How far the mean of `ours` lies from that of `tags` towards that of `times`, in percent."""
    return float(100 * (ours.mean() - tags.mean()) / (times.mean() - tags.mean()))


def validation_f1(results: Results, system: str) -> np.ndarray:
    """What ideas are screened on: validation macro frame F1, under thresholds tuned there."""
    return score(results, system, "frame.macro_f1", tuned_on="frames", split="validation")
