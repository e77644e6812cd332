"""The thesis's claims about pooling, each as a test over records.

Each function takes the results of chapter 5's systems: one named after each pooling function, and
``"unbalanced"``, linear softmax without class balancing. Scores are on the test split, in percent, under
thresholds tuned on validation tags unless the comparison says otherwise.
"""

from itertools import product

import numpy as np

from sedlib.metrics import Counts
from sedlib.report import thesis
from sedlib.report.claims.scores import MARGIN, class_f1, counts, score
from sedlib.report.results import Results
from sedlib.report.verdicts import Claim, Measure, correlated, higher, level, measure

WEIGHTED = ("average", "linear", "exponential", "attention")
DIFFUSE = ("average", "exponential", "attention")


def max_errs_by_misses(results: Results) -> Claim:
    """Claim 4."""
    theirs, ours = _miss_share(results, "max")
    test = higher("max: misses > 50% of segment errors", ours, 50)
    share = measure("Misses, as a share of max's segment errors", theirs, ours)
    return Claim(4, "Max pooling errs mostly by misses", "Tables 3.5, 3.6", (test,), measures=[share])


def weighted_beat_max(results: Results) -> Claim:
    """Claim 5."""
    tests, measures = [], []
    for task, name in product(("tagging", "segment"), WEIGHTED):
        a, b = (score(results, system, f"{task}.f1") for system in (name, "max"))
        theirs = thesis.table_3_6(task)
        tests.append(higher(f"{task} F1: {name} > max", a, b))
        measures.append(measure(f"{task} F1: {name} − max", 100 * (theirs[name].f1 - theirs["max"].f1), a, b))
    statement = "The four weighted poolings beat max on tagging F1 and segment F1"
    return Claim(5, statement, "Table 3.6", tuple(tests), measures=measures)


def diffuse_err_by_false_alarms(results: Results) -> Claim:
    """Claim 6."""
    tests, measures = [], []
    for name in DIFFUSE:
        theirs, ours = _miss_share(results, name)
        tests.append(higher(f"{name}: false alarms > 50% of segment errors", 100 - ours, 50))
        measures.append(measure(f"False alarms, as a share of {name}'s errors", 100 - theirs, 100 - ours))
    tests += [
        higher(
            f"error rate: {name} > {rival}", *(score(results, s, "segment.error_rate") for s in (name, rival))
        )
        for name in DIFFUSE
        for rival in ("max", "linear")
    ]
    statement = (
        "Average, exponential and attention err by false alarms, with a worse error rate than max and linear"
    )
    return Claim(6, statement, "Table 3.6", tuple(tests), measures=measures)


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
        higher(f"linear: own thresholds add under {MARGIN:g} points of F1", MARGIN - gain, 0),
    ]
    rival = max(rivals, key=lambda system: own(system, "f1").mean())
    lead = own("linear", "f1"), own(rival, "f1")
    measures = [
        measure(f"Segment F1, own thresholds: linear − the next best, {rival}", "ahead, in a plot", *lead),
        measure("Segment F1 that linear gains from its own thresholds", "little, in a plot", gain),
    ]
    statement = "Linear softmax localises best and needs no thresholds of its own for it"
    return Claim(7, statement, "Fig. 3.9", tuple(tests), measures=measures)


def attention_flees(results: Results) -> Claim:
    """Claim 8."""
    share = 100 * results.over_seeds("attention", "frames.low_attention.negative")
    test = higher("negative clips: attention on the lower half of frames > 50%", share, 50)
    low = measure("Share of the attention on the lower half of frames", "one example", share)
    statement = "On negative clips attention moves to the low-probability frames"
    return Claim(8, statement, "Fig. 3.6", (test,), measures=[low])


def coverage_helps(results: Results) -> Claim:
    """Claim 9. The sample is the classes, each with linear softmax's mean F1 over seeds."""
    coverage = results["linear"][0]["corpus.coverage"]
    tests = [
        correlated(
            f"{task} F1 against coverage: r > 0", coverage, class_f1(results, "linear", task).mean(axis=0)
        )
        for task in ("tagging", "segment")
    ]
    measures = [
        Measure(f"Correlation over classes: {t.statement.split(':')[0]}", "strong", t.estimate, t.interval)
        for t in tests
    ]
    statement = "Classes that cover more of a clip are learned better"
    return Claim(9, statement, "Fig. 3.8", tuple(tests), measures=measures)


def balancing_speeds_convergence(results: Results) -> Claim:
    """Claim 10. Speed is the mean validation mAP over the first half of training."""
    statement = "Class balancing speeds convergence and leaves the final scores alone"
    if "unbalanced" not in results:
        return Claim(10, statement, "§3.2.3", untestable="the unbalanced system was not trained")
    systems = ("linear", "unbalanced")
    curves = [100 * results.over_seeds(system, "history.map") for system in systems]
    early = [curve[:, : (curve.shape[1] + 1) // 2].mean(axis=1) for curve in curves]
    tests = [higher("validation mAP in the first half: balanced > unbalanced", *early)]
    measures = [measure("Validation mAP in the first half: balanced − unbalanced", "faster", *early)]
    for task in ("tagging", "segment"):
        a, b = (score(results, system, f"{task}.f1") for system in systems)
        tests.append(level(f"{task} F1: balanced − unbalanced is within ±{MARGIN:g}", a, b, margin=MARGIN))
        measures.append(measure(f"{task} F1: balanced − unbalanced", "not significant", a, b))
    return Claim(10, statement, "§3.2.3", tuple(tests), measures=measures)


def _miss_share(results: Results, system: str) -> tuple[float, np.ndarray]:
    """Misses in percent of the segment errors: the thesis's, and ours for each seed."""

    def share(errors: Counts) -> float:
        return 100 * errors.fn.sum() / max(1, (errors.fn + errors.fp).sum())

    ours = [share(errors) for errors in counts(results, system, "segment")]
    return share(thesis.table_3_6("segment")[system]), np.array(ours)
