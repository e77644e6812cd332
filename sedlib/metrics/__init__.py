"""Scores of yes-or-no decisions and of rankings.

An *item* is whatever is judged: a clip for tagging, a segment, or a frame. Arrays are ``(items, class)``, and
scores are fractions. A score that is undefined, such as F1 with nothing to find and nothing found, is NaN.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sedlib.checks import as_binary, scores_and_truth


@dataclass(frozen=True)
class Counts:
    """Hits `tp`, false alarms `fp` and misses `fn`, each ``(class,)``, and the scores made from them.

    `substitutions` is the number of misses that are paired with a false alarm in the same item.
    """

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    substitutions: int = 0

    @property
    def precision(self) -> float:
        """``TP / (TP + FP)``."""
        return _ratio(np.sum(self.tp), np.sum(self.tp + self.fp))

    @property
    def recall(self) -> float:
        """``TP / (TP + FN)``."""
        return _ratio(np.sum(self.tp), np.sum(self.tp + self.fn))

    @property
    def f1(self) -> float:
        """Micro F1, ``2 TP / (2 TP + FP + FN)`` over all classes together (Eq. 3.10)."""
        return _ratio(2 * np.sum(self.tp), np.sum(2 * self.tp + self.fp + self.fn))

    @property
    def class_f1(self) -> np.ndarray:
        """Each class's F1; NaN for a class that is neither present nor predicted."""
        with np.errstate(invalid="ignore"):
            return np.divide(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that are present or predicted."""
        return _mean(self.class_f1)

    @property
    def deletions(self) -> int:
        """Misses that are not substitutions."""
        return int(np.sum(self.fn)) - self.substitutions

    @property
    def insertions(self) -> int:
        """False alarms that are not substitutions."""
        return int(np.sum(self.fp)) - self.substitutions

    @property
    def error_rate(self) -> float:
        """``(S + D + I) / (TP + FN)`` (Eq. 3.11); can exceed 1."""
        return _ratio(self.substitutions + self.deletions + self.insertions, np.sum(self.tp + self.fn))


def count_errors(predicted: Any, truth: Any) -> Counts:
    """Compare decisions with the truth, both ``(items, class)`` of 0 and 1.

    Examples
    --------
    >>> counts = count_errors([[1, 0], [1, 0]], [[1, 0], [0, 1]])
    >>> counts.f1, counts.substitutions, counts.error_rate
    (0.5, 1, 0.5)
    """
    predicted, truth = _decisions(predicted, truth)
    false_alarms, misses = predicted & ~truth, truth & ~predicted
    substitutions = np.minimum(false_alarms.sum(axis=1), misses.sum(axis=1)).sum()
    return Counts((predicted & truth).sum(0), false_alarms.sum(0), misses.sum(0), int(substitutions))


@dataclass(frozen=True)
class Ranking:
    """Average precision `ap` and area under the ROC curve `auc`, each ``(class,)``, and their means.

    A class with no positive item has NaN for both and is listed in `left_out`. A class with no negative item
    has NaN for `auc` alone. The means pass over NaN.
    """

    ap: np.ndarray
    auc: np.ndarray
    left_out: list[int]

    @property
    def map(self) -> float:
        """Mean average precision."""
        return _mean(self.ap)

    @property
    def mauc(self) -> float:
        """Mean area under the ROC curve."""
        return _mean(self.auc)

    @property
    def d_prime(self) -> float:
        """``√2 Φ⁻¹(mAUC)`` (Eq. 3.28)."""
        from scipy.special import ndtri

        return float(math.sqrt(2) * ndtri(self.mauc))


def ranking_metrics(scores: Any, truth: Any) -> Ranking:
    """How well scores put positive items above negative ones; both are ``(items, class)``."""
    from sklearn.metrics import average_precision_score, roc_auc_score  # slow to import

    scores, truth = scores_and_truth(scores, truth)
    columns = list(zip(truth.T, scores.T, strict=True))
    ap = [average_precision_score(t, s) if t.any() else math.nan for t, s in columns]
    auc = [roc_auc_score(t, s) if t.any() and not t.all() else math.nan for t, s in columns]
    return Ranking(np.array(ap), np.array(auc), np.flatnonzero(~truth.any(axis=0)).tolist())


def confusion_matrix(predicted: Any, truth: Any) -> np.ndarray:
    """Fractional confusion counts (section 3.2.3) of ``(items, class)`` decisions.

    Each item has a weight of 1, shared equally among its pairs of a true and a predicted label.

    Returns
    -------
    (class + 1, class + 1): rows are true and columns predicted; the last of each stands for no label.
    """
    shares = []
    for labels in _decisions(predicted, truth):
        labels = np.column_stack([labels, ~labels.any(axis=1)])
        shares.append(labels / labels.sum(axis=1, keepdims=True))
    return shares[1].T @ shares[0]


def order_confusions(matrix: np.ndarray) -> list[int]:
    """An order of a square matrix's classes that draws large entries towards the diagonal.

    Minimises ``Σ matrix[i, j] |place_i - place_j|`` locally, by moving one class at a time.
    """
    places = np.arange(len(matrix))
    distance = abs(places[:, None] - places)

    def cost(order: list[int]) -> float:
        return (matrix[np.ix_(order, order)] * distance).sum()

    order = places.tolist()
    while True:
        rests = [(c, [other for other in order if other != c]) for c in order]
        best = min(([*rest[:i], c, *rest[i:]] for c, rest in rests for i in places), key=cost)
        if cost(best) >= cost(order):
            return order
        order = best


def _decisions(predicted: Any, truth: Any) -> tuple[np.ndarray, np.ndarray]:
    predicted, truth = as_binary("predicted", predicted), as_binary("truth", truth)
    if predicted.ndim != 2 or predicted.shape != truth.shape:
        raise ValueError(
            f"predicted and truth must both be (items, class); got {predicted.shape} and {truth.shape}"
        )
    return predicted, truth


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else math.nan


def _mean(values: np.ndarray) -> float:
    return _ratio(np.nansum(values), np.isfinite(values).sum())
