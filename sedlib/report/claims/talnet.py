"""The thesis's claims about TALNet, each as a test over records.

Each function takes the results of chapter 6's systems: one named after each pooling function, and linear
softmax trained on ``"targets only"``, by ``"adam"``, and by ``"adam, no batch norm"``.
"""

import numpy as np

from sedlib.report import thesis
from sedlib.report.claims.scores import MARGIN
from sedlib.report.results import Results
from sedlib.report.verdicts import Claim, higher, measure


def table_score(results: Results, system: str, metric: str) -> np.ndarray:
    """A test score of Table 3.7 in percent, such as ``"ranking.map"`` or ``"tags.segment.f1"``; ``(seed,)``.

    AudioSet has no times, so there, as in the thesis, the scores under ``tags`` are those on the targets.
    """
    timed = "segment" in results[system][0]["scores.test.tags"]
    place = "scores.test" if timed or metric.startswith("ranking") else "targets"
    return 100 * results.over_seeds(system, f"{place}.{metric}")


def linear_still_errs_least(results: Results) -> Claim:
    """Claim 11."""
    error, f1 = "tags.segment.error_rate", "tags.segment.f1"
    tests = [
        higher(f"error rate: {rival} > linear", *(table_score(results, s, error) for s in (rival, "linear")))
        for rival in ("max", "average", "exponential", "attention")
        if rival in results
    ]
    tests.append(
        higher("segment F1: linear > max", *(table_score(results, s, f1) for s in ("linear", "max")))
    )
    statement = "With TALNet, linear softmax still has the lowest error rate, and a segment F1 above max"
    if len(tests) < 5:
        return Claim(11, statement, "Table 3.7", untestable="not all five poolings were trained")
    measures = [
        measure(
            f"{name}: {a} − {b}",
            thesis.TABLE_3_7[a][column] - thesis.TABLE_3_7[b][column],
            *(table_score(results, system, metric) for system in (a, b)),
        )
        for name, metric, column, a, b in (
            ("Error rate", error, 4, "max", "linear"),
            ("Error rate", error, 4, "attention", "linear"),
            ("Segment F1", f1, 5, "linear", "max"),
        )
    ]
    return Claim(11, statement, "Table 3.7", tuple(tests), measures=measures)


def more_classes_help(results: Results) -> Claim:
    """Claim 12. Both networks are scored on the target classes, in the test clips that hold any."""
    pair = "linear", "targets only"

    def scores(metric: str) -> list[np.ndarray]:
        return [100 * results.over_seeds(system, f"targets.tags.{metric}") for system in pair]

    tests = (
        higher("tagging F1: all classes > targets only", *scores("tagging.f1")),
        higher("segment F1: all classes > targets only", *scores("segment.f1")),
        higher("error rate: targets only > all classes", *scores("segment.error_rate")[::-1]),
    )
    statement = "A network trained on more classes beats one trained on the target classes alone, unadapted"
    metrics = {"Tagging F1": "tagging.f1", "Error rate": "segment.error_rate", "Segment F1": "segment.f1"}
    gains = np.subtract(thesis.TABLE_3_7["linear"][3:], thesis.DCASE_ONLY)
    measures = [
        measure(f"{name}: all classes − targets only", theirs, *scores(metric))
        for (name, metric), theirs in zip(metrics.items(), gains, strict=True)
    ]
    return Claim(12, statement, "Table 3.7", tests, measures=measures)


def batch_norm_is_needed(results: Results) -> Claim:
    """Claim 13, under the thesis's optimiser. To be needed, it must be worth more than the margin."""
    statement = "TALNet needs batch normalisation"
    pair = ("adam", "adam, no batch norm") if "adam" in results else ("linear", "no batch norm")
    tests, measures = [], []
    for name, metric in (("mAP", "ranking.map"), ("segment F1", "tags.segment.f1")):
        normed, plain = (table_score(results, system, metric) for system in pair)
        tests.append(higher(f"{name}: with batch norm > without + {MARGIN:g}", normed, plain + MARGIN))
        measures.append(measure(f"{name}: with batch norm − without", "essential", normed, plain))
    return Claim(13, statement, "§3.3.2", tuple(tests), measures=measures)
