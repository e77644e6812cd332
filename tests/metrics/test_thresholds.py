from itertools import product

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from sedlib import tune_thresholds


def f1(predicted, truth):
    return 2 * (predicted & truth).sum() / max(1, predicted.sum() + truth.sum())


def case(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(0, rng.integers(2, 9), (rng.integers(1, 12), 3)) / 8  # with many ties
    return scores, rng.random(scores.shape) < rng.uniform(0, 0.8, 3)


def test_micro_f1_equals_the_best_of_all_combinations():
    for scores, truth in map(case, range(300)):
        choices = product(*([*np.unique(column), np.inf] for column in scores.T))
        best = max(f1(scores >= np.array(thresholds), truth) for thresholds in choices)
        assert f1(scores >= tune_thresholds(scores, truth), truth) == best


def test_macro_tuning_gives_each_class_its_own_best():
    for scores, truth in map(case, range(100)):
        thresholds = tune_thresholds(scores, truth, average="macro")
        for s, t, threshold in zip(scores.T, truth.T, thresholds, strict=True):
            assert f1(s >= threshold, t) == max(f1(s >= level, t) for level in s)


def test_order_of_items_and_classes_does_not_matter():
    for scores, truth in map(case, range(50)):
        turned = tune_thresholds(scores[::-1, ::-1], truth[::-1, ::-1])
        assert np.array_equal(turned[::-1], tune_thresholds(scores, truth))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("low", [0.0, 0.5, 0.7, 1.0])
def test_neighbouring_floats_are_separated(dtype, low):
    scores = np.array([[low], [np.nextafter(dtype(low), dtype(2))]], dtype=dtype)
    assert (scores >= tune_thresholds(scores, [[0], [1]])).tolist() == [[False], [True]]


def test_a_class_without_positives_is_never_predicted():
    scores = torch.tensor([[0.9, 1.0], [0.1, 0.3]])
    thresholds = tune_thresholds(scores, torch.tensor([[1, 0], [0, 0]]))
    assert thresholds[0] == 0.5 and thresholds.isfinite().all()
    assert f1_score([[1, 0], [0, 0]], scores >= thresholds, average="micro") == 1


@pytest.mark.parametrize(
    ("scores", "truth", "message"),
    [([[np.nan]], [[1]], "NaN"), ([[0.5]], [[0.5]], "only 0 and 1"), ([0.5], [1], "items, class")],
)
def test_bad_input_is_refused(scores, truth, message):
    with pytest.raises(ValueError, match=message):
        tune_thresholds(scores, truth)
