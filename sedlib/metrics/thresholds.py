"""Decision thresholds, one a class, that give the best F1."""

from typing import Any, NamedTuple

import numpy as np

from sedlib.checks import like, one_of, scores_and_truth
from sedlib.metrics.columns import columns


class _Cuts(NamedTuple):
    """The thresholds worth trying for one class, highest first, and what each gives."""

    thresholds: np.ndarray
    hits: np.ndarray
    predicted: np.ndarray


def tune_thresholds(scores: Any, truth: Any, *, average: str = "micro") -> Any:
    """The thresholds for which ``scores >= thresholds`` has the highest F1.

    F1 is the ratio ``2 hits / (positives + predicted)``. Thresholds beat a given ``f`` exactly when
    ``Σ (2 hits_c - f predicted_c) > f positives``, and each class can maximise its own term of that sum.
    Doing so, and raising ``f`` to the F1 reached until it stops rising, ends at the global optimum
    (Dinkelbach's method). The counts are integers, so there is no tolerance.

    A threshold lies midway between two neighbouring scores, and of equally good ones the highest is taken.
    A class that is best never predicted gets a threshold just above its highest score.

    Parameters
    ----------
    scores : (items, class), finite
    truth : (items, class), 0 or 1
    average
        ``"micro"`` for F1 over all classes together; ``"macro"`` for each class's own F1.

    Returns
    -------
    (class,): a tensor on the scores' device if `scores` is a tensor, and otherwise an array.

    Examples
    --------
    >>> tune_thresholds([[0.25], [0.75]], [[0], [1]])
    array([0.5])
    """
    one_of("average", average, ("micro", "macro"))
    values, truth = scores_and_truth(scores, truth)
    cuts = [_cuts(*pair) for pair in zip(columns(values), columns(truth), strict=True)]
    groups = [cuts] if average == "micro" else [[one] for one in cuts]  # the classes that share an F1
    thresholds = np.concatenate([_best_micro_f1(group) for group in groups])
    return like(thresholds.astype(values.dtype), scores)


def _best_micro_f1(cuts: list[_Cuts]) -> list[float]:
    positives = sum(int(c.hits[-1]) for c in cuts)
    top, bottom = 0, 1  # the best F1 so far, as a fraction
    while True:
        chosen = [(c, (2 * bottom * c.hits - top * c.predicted).argmax()) for c in cuts]
        new_top = 2 * sum(int(c.hits[i]) for c, i in chosen)
        new_bottom = positives + sum(int(c.predicted[i]) for c, i in chosen)
        if new_top * bottom <= top * new_bottom:
            return [c.thresholds[i] for c, i in chosen]
        top, bottom = new_top, new_bottom


def _cuts(scores: np.ndarray, truth: np.ndarray) -> _Cuts:
    """Predict nothing, or cut just under a positive item: any other cut only adds false alarms to these."""
    ranked = np.sort(scores)
    levels, counts = np.unique(scores[truth], return_counts=True)
    under = np.searchsorted(ranked, levels)  # how many items score less than each level
    below = ranked[np.maximum(under - 1, 0)]
    middle = below / 2 + levels / 2
    thresholds = np.where(middle > below, middle, levels)  # neighbouring floats have nothing between them
    return _Cuts(
        np.concatenate([np.nextafter(ranked[-1:], np.inf), thresholds[::-1]]),
        np.concatenate([[0], counts[::-1].cumsum()]),
        np.concatenate([[0], len(ranked) - under[::-1]]),
    )
