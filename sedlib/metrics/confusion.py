"""Which classes are taken for which."""

from typing import Any

import numpy as np

from sedlib.metrics.counts import decisions


def confusion_matrix(predicted: Any, truth: Any) -> np.ndarray:
    """Fractional confusion counts (section 3.2.3) of ``(items, class)`` decisions.

    Each item has a weight of 1, shared equally among its pairs of a true and a predicted label.

    Returns
    -------
    (class + 1, class + 1): rows are true and columns predicted; the last of each stands for no label.
    """
    shares = []
    for labels in decisions(predicted, truth):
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
