"""Significance tests, and the verdict that they give on a claim.

Each test is one-tailed at the 5% level, as in the thesis (section 3.2.3, footnote 11). A comparison *holds*
if it is significant, *fails* if its opposite is, and is otherwise *open*, as it always is with one seed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05


class Comparison(NamedTuple):
    """A `statement`, the `estimate` that it is about with its 90% `interval`, and one-tailed p-values.

    `p` is small when the data support the statement, and `p_opposite` when they contradict it.
    """

    statement: str
    estimate: float
    interval: tuple[float, float]
    p: float
    p_opposite: float

    @property
    def outcome(self) -> str:
        """``"holds"``, ``"fails"`` or ``"open"``."""
        if self.p < ALPHA:
            return "holds"
        if self.p_opposite < ALPHA:
            return "fails"
        return "open"


class Measure(NamedTuple):
    """A quantity as the paper has it, in a number or words, beside our `estimate` and its 90% `interval`."""

    name: str
    theirs: float | str
    estimate: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Claim:
    """A paper's claim, `where` it is made, and the comparisons that must all hold for it to be reproduced.

    Its `measures` set the paper's figures beside ours, and have no part in the verdict.
    """

    number: int
    statement: str
    where: str
    comparisons: tuple[Comparison, ...] = ()
    untestable: str = ""  # why there are no comparisons
    paper: str = "thesis"
    measures: Sequence[Measure] = ()

    @property
    def verdict(self) -> str:
        """``"reproduced"``, ``"not reproduced"``, ``"inconclusive"`` or ``"not testable here"``."""
        outcomes = {comparison.outcome for comparison in self.comparisons}
        if not outcomes:
            return "not testable here"
        if "fails" in outcomes:
            return "not reproduced"
        if "open" in outcomes:
            return "inconclusive"
        return "reproduced"

    @property
    def heading(self) -> tuple[str, str]:
        """What it is called, and how it came out."""
        return "Claim", self.verdict


@dataclass(frozen=True)
class Goal(Claim):
    """A claim of this book's own. `where` gives its setting."""

    paper: str = "our goal"

    @property
    def heading(self) -> tuple[str, str]:
        return "Goal", {"reproduced": "met", "not reproduced": "missed"}.get(self.verdict, self.verdict)


def higher(statement: str, a: ArrayLike, b: ArrayLike | float) -> Comparison:
    """Welch's test that the mean of `a` is above that of `b`; a one-sample t-test if `b` is a number."""
    difference, error, freedom = _difference(a, b)
    with np.errstate(divide="ignore", invalid="ignore"):
        p = float(stats.t.sf(np.divide(difference, error), freedom))
    reach = float(stats.t.isf(ALPHA, freedom)) * error
    return Comparison(statement, difference, (difference - reach, difference + reach), p, 1 - p)


def measure(name: str, theirs: float | str, a: ArrayLike, b: ArrayLike | float = 0.0) -> Measure:
    """The mean of `a`, less that of `b`."""
    found = higher(name, a, b)
    return Measure(name, theirs, found.estimate, found.interval)


def level(statement: str, a: ArrayLike, b: ArrayLike, *, margin: float) -> Comparison:
    """Two one-sided Welch's tests that the means of `a` and `b` are within `margin` of each other."""
    p = float(np.max([higher("", np.add(a, margin), b).p, higher("", np.add(b, margin), a).p]))
    return higher(statement, a, b)._replace(p=p, p_opposite=1 - p)


def correlated(statement: str, x: ArrayLike, y: ArrayLike) -> Comparison:
    """Pearson's test that `y` rises with `x`, over the pairs in which both are defined."""
    pairs = np.array([x, y], dtype=float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    if pairs.shape[1] < 4 or not np.ptp(pairs, axis=1).all():
        return Comparison(statement, math.nan, (math.nan, math.nan), math.nan, math.nan)
    low, high = stats.pearsonr(*pairs).confidence_interval(1 - 2 * ALPHA)
    r, p = stats.pearsonr(*pairs, alternative="greater")
    return Comparison(statement, r, (low, high), p, 1 - p)


def _difference(a: ArrayLike, b: ArrayLike) -> tuple[float, float, float]:
    """The difference of two means, its standard error, and Welch's degrees of freedom."""
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    difference, samples = float(a.mean() - b.mean()), [a, b] if b.ndim else [a]
    sizes = np.array([sample.size for sample in samples])
    if sizes.min() < 2:
        return difference, math.nan, math.nan
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum() if variances.any() else math.inf
    return difference, math.sqrt(variances.sum()), freedom
