import numpy as np
import pytest
from scipy import stats

from sedlib.report.verdicts import Claim, correlated, higher, level

LOW, HIGH = np.array([1.0, 2.0, 1.5, 1.2]), np.array([3.0, 5.0, 4.1, 6.0, 2.9])


def test_welch_and_one_sample_tests_equal_scipy():
    for ours, theirs, shift in [
        (higher("", HIGH, LOW), lambda **kw: stats.ttest_ind(HIGH, LOW, equal_var=False, **kw), 0),
        (higher("", HIGH, 3), lambda **kw: stats.ttest_1samp(HIGH, 3, **kw), 3),
    ]:
        assert ours.p == pytest.approx(theirs(alternative="greater").pvalue)
        assert ours.p_opposite == pytest.approx(theirs(alternative="less").pvalue)
        assert np.add(ours.interval, shift) == pytest.approx(theirs().confidence_interval(0.9))


@pytest.mark.parametrize(
    ("comparison", "outcome"),
    [
        (higher("", HIGH, LOW), "holds"),
        (higher("", LOW, HIGH), "fails"),
        (higher("", LOW + 0.1, LOW), "open"),
        (higher("", [90], [10]), "open"),  # one seed proves nothing
        (higher("", [2, 2], [2, 2]), "open"),
        (level("", LOW + 0.1, LOW, margin=2), "holds"),
        (level("", LOW, LOW, margin=0.1), "open"),  # finding no difference is not finding them level
        (level("", LOW, HIGH, margin=0.5), "fails"),
        (level("", HIGH, LOW, margin=0.5), "fails"),
        (level("", [1], [1], margin=2), "open"),
        (correlated("", range(6), [0, 2, 1, 4, 5, np.nan]), "holds"),
        (correlated("", range(5), [5, 4, 1, 2, 0]), "fails"),
        (correlated("", range(5), [1] * 5), "open"),
    ],
)
def test_outcomes(comparison, outcome):
    assert comparison.outcome == outcome


def test_a_claim_needs_every_part_and_falls_with_any():
    holds, fails, open_ = higher("", HIGH, LOW), higher("", LOW, HIGH), higher("", LOW, LOW)
    verdicts = [
        Claim(0, "", "", parts).verdict for parts in [(holds,), (holds, open_), (holds, open_, fails), ()]
    ]
    assert verdicts == ["reproduced", "inconclusive", "not reproduced", "not testable here"]
