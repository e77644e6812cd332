"""The claims of Joshi et al. (2018), each as a test over the records of chapter 7's systems.

The systems are named as in `sedlib.report.joshi`. Every score is a micro tagging F1 in percent.
"""

from collections.abc import Sequence

import numpy as np

from sedlib.report import joshi
from sedlib.report.claims.scores import MARGIN, score
from sedlib.report.results import Results
from sedlib.report.verdicts import Claim, higher, measure

SETS = ("development", "evaluation")


def split_for(results: Results, part: str) -> str:
    """Our split for the paper's development or evaluation set. DCASE 2017 has those very sets."""
    official = "evaluation" in next(iter(results.values()))[0]["scores"]
    splits = ("test", "evaluation") if official else ("validation", "test")
    return splits[SETS.index(part)]


def tagging_f1(results: Results, system: str, part: str = "evaluation") -> np.ndarray:
    """On the development or the evaluation set; ``(seed,)``."""
    return score(results, system, "tagging.f1", split=split_for(results, part))


def mean_over_frequency_is_worst(results: Results) -> Claim:
    """Claim 24."""
    rivals = ("benchmark", "max freq", "mean time, max freq")
    pairs = [(rival, "mean freq", part) for part in SETS for rival in rivals]
    return _claim(24, "Mean over frequency is the worst t-f operator", "Tables 1, 2", results, pairs)


def max_of_means_is_best(results: Results) -> Claim:
    """Claim 25."""
    pairs = [("mean", "benchmark", "development")]
    for part in SETS:
        pairs += [(operator, "benchmark", part) for operator in ("max", "max of means")]
        pairs += [("max of means", rival, part) for rival in ("mean", "max")]
    statement = (
        "Max and max of means beat the benchmark, as mean does in development, and max of means is best"
    )
    return _claim(25, statement, "Tables 1-4", results, pairs)


def relu_matches_gated(results: Results) -> Claim:
    """Claim 26. To match is to be no worse by the margin; all three networks use max-of-means."""
    pairs = [(relu, "max of means", part) for part in SETS for relu in ("ReLU convolutions", "ReLU CNRNN")]
    return _claim(26, "ReLU networks match the gated one", "Tables 5, 6", results, pairs, MARGIN)


def _claim(
    number: int,
    statement: str,
    where: str,
    results: Results,
    pairs: Sequence[tuple[str, str, str]],
    margin: float = 0.0,
) -> Claim:
    if absent := [system for pair in pairs for system in pair[:2] if system not in results]:
        return Claim(number, statement, where, (), f"{absent[0]} was not trained", "Joshi et al.")
    allowance = f" − {margin:g}" if margin else ""
    tests = [
        higher(
            f"{part} F1: {a} > {b}{allowance}",
            tagging_f1(results, a, part) + margin,
            tagging_f1(results, b, part),
        )
        for a, b, part in pairs
    ]
    measures = [
        measure(
            f"Evaluation F1: the lead of {a} over {b}",
            joshi.SCORES[a][part][0] - joshi.SCORES[b][part][0],
            *(tagging_f1(results, system) for system in (a, b)),
        )
        for a, b, part in pairs
        if part == "evaluation"
    ]
    return Claim(number, statement, where, tuple(tests), paper="Joshi et al.", measures=measures)
