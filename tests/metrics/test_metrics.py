import math
from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score, roc_auc_score

from sedlib import ranking_metrics
from sedlib.event_metrics import boundary_errors, event_counts, segment_counts
from sedlib.metrics import confusion_matrix, count_errors, order_confusions


def test_counts_equal_scikit_learn_and_a_loop_over_items():
    predicted, truth = np.random.default_rng(0).random((2, 200, 5)) < 0.3
    counts = count_errors(predicted, truth)
    assert counts.f1 == pytest.approx(f1_score(truth, predicted, average="micro"))
    assert counts.macro_f1 == pytest.approx(f1_score(truth, predicted, average="macro"))
    assert counts.precision == pytest.approx(precision_score(truth, predicted, average="micro"))
    assert counts.recall == pytest.approx(recall_score(truth, predicted, average="micro"))
    errors = sum(max(p.sum(), t.sum()) - (p & t).sum() for p, t in zip(predicted, truth, strict=True))
    assert counts.error_rate == pytest.approx(errors / truth.sum())


def test_a_class_that_is_never_predicted_halves_macro_f1():
    assert count_errors([[1, 0, 0], [0, 0, 0]], [[1, 0, 0], [0, 1, 0]]).macro_f1 == 0.5


@pytest.mark.parametrize("count", [segment_counts, event_counts])
def test_no_predictions_at_all(count):
    counts = count([[]], [[(1, 3, 0)]], 2)
    assert (counts.f1, counts.error_rate) == (0, 1)


def test_a_prediction_in_a_clip_without_events_is_inserted():
    counts = segment_counts([[(1, 3, 0)]], [[]], 1)
    assert (counts.insertions, counts.substitutions, counts.deletions) == (2, 0, 0)
    assert math.isnan(counts.error_rate)


@pytest.mark.parametrize(
    ("found", "true", "hits"),
    [
        ((0.6, 2, 0), (0.8, 2, 0), 1),
        ((0.59, 2, 0), (0.8, 2, 0), 0),
        ((0, 8.5, 0), (0, 10, 0), 1),
        ((0, 7.9, 0), (0, 10, 0), 0),
        ((0, 0.7, 0), (0, 0.5, 0), 1),
    ],
)
def test_collars(found, true, hits):
    assert event_counts([[found]], [[true]], 1).tp.sum() == hits


def test_events_are_matched_optimally_and_once():
    true = [(1.0, 2.0, 0), (1.3, 2.3, 0)]
    assert event_counts([[(1.15, 2.15, 0), (0.9, 1.9, 0)]], [true], 1).tp.sum() == 2  # first come gives 1
    assert event_counts([[(1.15, 2.15, 0)]], [true], 1).tp.sum() == 1


def test_an_event_of_the_wrong_class_is_a_substitution():
    counts = event_counts([[(1, 2, 1), (5, 6, 1)]], [[(1, 2, 0)]], 2)
    assert (counts.substitutions, counts.insertions, counts.deletions, counts.error_rate) == (1, 1, 0, 2)


def test_boundary_errors_use_the_largest_overlap_of_the_same_class():
    found = [(0.9, 1.1, 0), (1.25, 2.5, 0), (1, 3, 1)]
    assert boundary_errors([found], [[(1, 3, 0), (7, 8, 0)]]).tolist() == [[0.25, -0.5]]


def test_ranking_worked_by_hand_with_a_class_left_out():
    ranking = ranking_metrics(
        [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.1, 0.4]], [[1, 0], [0, 0], [1, 0], [0, 0]]
    )
    assert (ranking.map, ranking.mauc) == pytest.approx(((1 + 2 / 3) / 2, 0.75))
    assert ranking.left_out == [1]


@pytest.mark.parametrize("digits", [0, 2, 9])
@pytest.mark.parametrize("shape", [(6, 70), (1100, 3)])
def test_ranking_equals_scikit_learn_with_and_without_ties(shape, digits):
    rng = np.random.default_rng(0)
    truth = rng.random(shape) < 0.3
    truth[0], truth[1] = True, False
    scores = rng.normal(truth).round(digits)
    ranking = ranking_metrics(scores, truth)
    assert ranking.ap == pytest.approx(average_precision_score(truth, scores, average=None), abs=1e-12)
    assert ranking.auc == pytest.approx(roc_auc_score(truth, scores, average=None), abs=1e-12)
    shuffled = rng.permutation(len(truth))
    assert ranking_metrics(np.exp(scores[shuffled]), truth[shuffled]).map == ranking.map


def test_a_class_with_no_negative_item_has_no_auc():
    ranking = ranking_metrics([[0.2], [0.7]], [[1], [1]])
    assert ranking.map == 1 and math.isnan(ranking.mauc) and ranking.left_out == []


@pytest.mark.parametrize("shape", [(0, 3), (256, 256), (65_536, 1)])
def test_counts_do_not_overflow(shape):
    marks = np.ones(shape, dtype=bool)
    assert count_errors(marks, marks).tp.tolist() == [shape[0]] * shape[1]
    wrong = count_errors(np.hstack([marks, ~marks]), np.hstack([~marks, marks]))
    assert wrong.substitutions == marks.size


def test_d_prime_is_the_distance_between_two_unit_gaussians():
    truth = np.arange(100_000)[:, None] % 2
    scores = np.random.default_rng(0).normal(1.5 * truth)
    assert ranking_metrics(scores, truth).d_prime == pytest.approx(1.5, abs=0.02)


def test_confusions_are_shared_among_labels():
    matrix = confusion_matrix([[0, 1, 1], [0, 0, 0]], [[1, 0, 0], [0, 1, 1]])
    assert matrix.tolist() == [[0, 0.5, 0.5, 0], [0, 0, 0, 0.5], [0, 0, 0, 0.5], [0, 0, 0, 0]]


def test_ordering_recovers_a_shuffled_chain():
    chain = np.eye(4) * 9 + np.eye(4, k=1)
    for shuffle in map(np.array, permutations(range(4))):
        order = order_confusions(chain[np.ix_(shuffle, shuffle)])
        assert shuffle[order].tolist() in ([0, 1, 2, 3], [3, 2, 1, 0])


@pytest.mark.parametrize("seed", range(3))
def test_no_single_move_improves_the_order(seed):
    matrix = np.random.default_rng(seed).poisson(0.7, (9, 9))

    def cost(order):
        return sum(matrix[a, b] * abs(i - j) for i, a in enumerate(order) for j, b in enumerate(order))

    order = order_confusions(matrix)
    assert sorted(order) == list(range(9))
    for source, target in permutations(range(9), 2):
        moved = order.copy()
        moved.insert(target, moved.pop(source))
        assert cost(moved) >= cost(order)
