"""The scores that claims and chapters read from records, in percent, with a value for each seed."""

import math

import numpy as np

from sedlib.metrics import Counts
from sedlib.report.results import Results

MARGIN = 2.0  # points of F1 within which two systems count as level; set before any run was scored
UNTRAINED = "the systems that it needs were not trained"


def score(
    results: Results, system: str, metric: str, *, tuned_on: str = "tags", split: str = "test"
) -> np.ndarray:
    """A metric such as ``"segment.f1"`` in percent; ``(seed,)``."""
    return 100 * results.over_seeds(system, f"scores.{split}.{tuned_on}.{metric}")


def counts(results: Results, system: str, task: str, *, tuned_on: str = "tags") -> list[Counts]:
    """The test errors at a level such as ``"segment"``, one `Counts` a seed."""
    stored = [record[f"scores.test.{tuned_on}.{task}"] for record in results[system]]
    return [Counts(s["tp"], s["fp"], s["fn"], s["substitutions"]) for s in stored]


def class_f1(results: Results, system: str, task: str, *, tuned_on: str = "tags") -> np.ndarray:
    """Each class's test F1 in percent; ``(seed, class)``."""
    return 100 * np.array([c.class_f1 for c in counts(results, system, task, tuned_on=tuned_on)])


def frame_f1(results: Results, system: str, tuned_on: str = "frames") -> np.ndarray:
    """As in the thesis's chapter 4: test macro frame F1, by default with thresholds tuned on frames."""
    return score(results, system, "frame.macro_f1", tuned_on=tuned_on)


def token_error(results: Results, system: str) -> np.ndarray:
    """The test token error rate of the best path; over phones, the PER."""
    return 100 * results.over_seeds(system, "scores.test.tokens.error_rate")


def covered(results: Results, system: str, shortest: float = 0.0, under: float = math.inf) -> np.ndarray:
    """The mean share of an event that is detected, if any of it is; for test events of some lengths."""
    groups = [record["by_length"] for record in results[system]]
    chosen = (groups[0]["shortest"] >= shortest) & (groups[0]["shortest"] < under)
    return np.array(
        [100 * g["covered"][chosen].sum() / (g["touched"][chosen].sum() or math.nan) for g in groups]
    )
