"""Scores of yes-or-no decisions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sedlib.checks import as_binary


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
        return defined_mean(self.class_f1)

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
    predicted, truth = decisions(predicted, truth)
    false_alarms, misses = predicted & ~truth, truth & ~predicted
    substitutions = np.minimum(_per_item(false_alarms), _per_item(misses)).sum()
    hits = predicted & truth
    return Counts(_per_class(hits), _per_class(false_alarms), _per_class(misses), int(substitutions))


def _per_item(marks: np.ndarray) -> np.ndarray:
    """``marks.sum(axis=1)``, several times as fast."""
    narrowest = np.min_scalar_type(marks.shape[1])
    return np.einsum("ic->i", marks.view(np.uint8), dtype=narrowest)


def _per_class(marks: np.ndarray) -> np.ndarray:
    """``marks.sum(axis=0)``, several times as fast."""
    narrowest = np.min_scalar_type(len(marks))
    return np.einsum("ic->c", marks.view(np.uint8), dtype=narrowest).astype(np.int64)


def decisions(predicted: Any, truth: Any) -> tuple[np.ndarray, np.ndarray]:
    """Both as boolean ``(items, class)`` arrays."""
    predicted, truth = as_binary("predicted", predicted), as_binary("truth", truth)
    if predicted.ndim != 2 or predicted.shape != truth.shape:
        raise ValueError(
            f"predicted and truth must both be (items, class); got {predicted.shape} and {truth.shape}"
        )
    return predicted, truth


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else math.nan


def defined_mean(values: np.ndarray) -> float:
    """The mean of the values that are not NaN."""
    return _ratio(np.nansum(values), np.isfinite(values).sum())
