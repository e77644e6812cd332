"""The thesis's claims about pooling, each as a test over records.

Each function takes the results of chapter 5's systems: one named after each pooling function, and
``"unbalanced"``, linear softmax without class balancing. Scores are on the test split, in percent, under
thresholds tuned on validation tags unless the comparison says otherwise.
"""

import numpy as np

from sedlib.report.claims.scores import MARGIN, class_f1, counts, score
from sedlib.report.results import Results
from sedlib.report.verdicts import Claim, correlated, higher, level

WEIGHTED = ("average", "linear", "exponential", "attention")
DIFFUSE = ("average", "exponential", "attention")


def max_errs_by_misses(results: Results) -> Claim:
    """Claim 4."""
    test = higher("max: misses > 50% of segment errors", _miss_share(results, "max"), 50)
    return Claim(4, "Max pooling errs mostly by misses", "Tables 3.5, 3.6", (test,))


def weighted_beat_max(results: Results) -> Claim:
    """Claim 5."""
    tests = [
        higher(f"{task} F1: {name} > max", *(score(results, s, f"{task}.f1") for s in (name, "max")))
        for task in ("tagging", "segment")
        for name in WEIGHTED
    ]
    return Claim(
        5, "The four weighted poolings beat max on tagging F1 and segment F1", "Table 3.6", (*tests,)
    )


def diffuse_err_by_false_alarms(results: Results) -> Claim:
    """Claim 6."""
    tests = [
        higher(f"{name}: false alarms > 50% of segment errors", 100 - _miss_share(results, name), 50)
        for name in DIFFUSE
    ] + [
        higher(
            f"error rate: {name} > {rival}", *(score(results, s, "segment.error_rate") for s in (name, rival))
        )
        for name in DIFFUSE
        for rival in ("max", "linear")
    ]
    statement = (
        "Average, exponential and attention err by false alarms, with a worse error rate than max and linear"
    )
    return Claim(6, statement, "Table 3.6", (*tests,))


def linear_localises_best(results: Results) -> Claim:
    """Claim 7. Every system gets its own thresholds, tuned on validation segments."""

    def own(system: str, metric: str) -> np.ndarray:
        return score(results, system, f"segment.{metric}", tuned_on="segments")

    rivals = ("max", *DIFFUSE)
    gain = own("linear", "f1") - score(results, "linear", "segment.f1")
    tests = [
        *(higher(f"F1, own thresholds: linear > {r}", own("linear", "f1"), own(r, "f1")) for r in rivals),
        *(
            higher(
                f"error rate, own thresholds: {r} > linear", own(r, "error_rate"), own("linear", "error_rate")
            )
            for r in rivals
        ),
        higher(f"linear: {MARGIN:g} points > F1 gained from own thresholds", MARGIN - gain, 0),
    ]
    return Claim(
        7, "Linear softmax localises best and needs no thresholds of its own for it", "Fig. 3.9", (*tests,)
    )


def attention_flees(results: Results) -> Claim:
    """Claim 8."""
    share = 100 * results.over_seeds("attention", "frames.low_attention.negative")
    test = higher("negative clips: attention on the lower half of frames > 50%", share, 50)
    return Claim(8, "On negative clips attention moves to the low-probability frames", "Fig. 3.6", (test,))


def coverage_helps(results: Results) -> Claim:
    """Claim 9. The sample is the classes, each with linear softmax's mean F1 over seeds."""
    coverage = results["linear"][0]["corpus.coverage"]
    tests = [
        correlated(
            f"{task} F1 against coverage: r > 0", coverage, class_f1(results, "linear", task).mean(axis=0)
        )
        for task in ("tagging", "segment")
    ]
    return Claim(9, "Classes that cover more of a clip are learned better", "Fig. 3.8", (*tests,))


def balancing_speeds_convergence(results: Results) -> Claim:
    """Claim 10. Speed is the mean validation mAP over the first half of training."""
    statement = "Class balancing speeds convergence and leaves the final scores alone"
    if "unbalanced" not in results:
        return Claim(10, statement, "§3.2.3", untestable="the unbalanced system was not trained")
    systems = ("linear", "unbalanced")
    curves = [100 * results.over_seeds(system, "history.map") for system in systems]
    early = [curve[:, : (curve.shape[1] + 1) // 2].mean(axis=1) for curve in curves]
    tests = [higher("validation mAP in the first half: balanced > unbalanced", *early)]
    for task in ("tagging", "segment"):
        a, b = (score(results, system, f"{task}.f1") for system in systems)
        tests.append(level(f"{task} F1: balanced − unbalanced is within ±{MARGIN:g}", a, b, margin=MARGIN))
    return Claim(10, statement, "§3.2.3", (*tests,))


def _miss_share(results: Results, system: str) -> np.ndarray:
    return np.array(
        [100 * c.fn.sum() / max(1, (c.fn + c.fp).sum()) for c in counts(results, system, "segment")]
    )
