"""Scores of rankings."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sedlib.checks import scores_and_truth
from sedlib.metrics.counts import defined_mean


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
        return defined_mean(self.ap)

    @property
    def mauc(self) -> float:
        """Mean area under the ROC curve."""
        return defined_mean(self.auc)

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
