"""The claims of the thesis's chapter 4, about learning from order.

Each `Results` is of one corpus, and a claim that takes several is tested on each. The systems are
``"strong"``, ``"linear"``, ``"ctc"`` and ``"ctl"``, and variants of the last, named as in chapter 9.
F1 is `frame_f1`.
"""

from collections.abc import Sequence

from sedlib.report import thesis
from sedlib.report.claims.scores import UNTRAINED, covered, frame_f1, score
from sedlib.report.plots import title
from sedlib.report.results import Results
from sedlib.report.verdicts import Claim, Comparison, Measure, higher, measure

LONG, SHORT = 2.0, 0.5  # seconds
Pair = tuple[str, str]
_IN_WORDS = {"product, bias 0": "stuck classes", "product, bias −1": "about 17"}  # 59.9 against a peak of 43


def ctc_clusters_its_peaks(results: Results) -> Claim:
    """Claim 14. Clustered peaks enclose little of a long event, though they find it."""
    long, short = covered(results, "ctc", LONG), covered(results, "ctc", under=SHORT)
    statement = "Boundary CTC clusters its peaks on long events and falls below MIL"
    lengths = results["ctc"][0]["by_length"]
    if not lengths["events"][lengths["shortest"] >= LONG].any():
        return Claim(14, statement, "§4.2", untestable="this corpus has no long events")
    tests = (
        higher(f"under half is covered of a detected event of {LONG:g} s or more", 50 - long, 0),
        higher(f"that share: events under {SHORT:g} s > the long ones", short, long),
        *_beats([results], ("linear", "ctc")),
    )
    measures = [
        measure(f"Share covered of a detected event of {LONG:g} s or more", "peaks side by side", long),
        *_gaps([results], ("linear", "ctc")),
    ]
    return Claim(14, statement, "§4.2", tests, measures=measures)


def ctl_closes_a_third(*corpora: Results) -> Claim:
    """Claim 15."""
    tests = []
    for results in corpora:
        ctl, tags, times = (frame_f1(results, system) for system in ("ctl", "linear", "strong"))
        third = higher(f"{results.corpus}: ctl > linear + a third of the gap", ctl, tags + (times - tags) / 3)
        tests += [*_beats([results], ("ctl", "linear")), third]
    statement = "CTL closes a third of the gap between tags and times"
    measures = _gaps(corpora, ("ctl", "linear"), ("strong", "linear"))
    return Claim(15, statement, "Table 4.3", tuple(tests), measures=measures)


def one_boundary_is_best(*corpora: Results) -> Claim:
    """Claim 16."""
    statement = "For CTL alone, a max concurrence of 1 is best"
    return _claim(16, statement, "Table 4.3", corpora, ("ctl", "ctl 2"), ("ctl", "ctl 3"))


def product_rule_fails(*corpora: Results) -> Claim:
    """Claim 17, at the thesis's output biases."""
    pairs = ("delta, bias 0", "product, bias 0"), ("delta, bias 0", "product, bias −1")
    return _claim(
        17, "The product rule (Eq. 4.9) fails where the rectified delta works", "§4.3.3", corpora, *pairs
    )


def mil_helps_ctl(results: Results) -> Claim:
    """Claim 18, at the weight and the concurrences for which Table 4.4 shows a gain."""
    pairs = [(f"ctl {most} + 3.3 mil", f"ctl {most}") for most in (2, 3)]
    return _claim(18, "Adding the MIL loss helps CTL a little", "Fig. 4.8, Table 4.4", [results], *pairs)


def scores_collapse(results: Results) -> Claim:
    """Claim 19. To collapse is to lose half the score; the thesis's systems lose about five sixths."""
    statement = "Scores collapse on another corpus, and retuned thresholds recover part"
    if "shifted" not in results["ctl"][0]["scores"]:
        return Claim(19, statement, "§4.5", untestable="this corpus has no shifted test set")
    tests = []
    for system in ("strong", "linear", "ctl"):
        home = frame_f1(results, system)
        away, retuned = (
            score(results, system, "frame.macro_f1", tuned_on=on, split="shifted")
            for on in ("frames", "retuned")
        )
        tests += [
            higher(f"{system}: shifted F1 is under half of the test F1", home / 2, away),
            higher(f"{system}: the gain from retuning > 0", retuned - away, 0),
            higher(f"{system}: test > shifted and retuned", home, retuned),
        ]
    measures = [  # CTL came last
        measure("Frame F1 of CTL at home", thesis.TABLE_4_3["ctl"], home),
        measure("On the other test set", "about 10", away),
        measure("There, with retuned thresholds", thesis.TABLE_4_4["ctl"], retuned),
    ]
    return Claim(19, statement, "§4.5", tuple(tests), measures=measures)


def _claim(number: int, statement: str, where: str, corpora: Sequence[Results], *pairs: Pair) -> Claim:
    return Claim(
        number, statement, where, _beats(corpora, *pairs), UNTRAINED, measures=_gaps(corpora, *pairs)
    )


def _beats(corpora: Sequence[Results], *pairs: Pair) -> tuple[Comparison, ...]:
    """On each corpus that has every system named, the first of each pair has the higher F1."""
    return tuple(
        higher(f"{results.corpus}: {a} > {b}", frame_f1(results, a), frame_f1(results, b))
        for results, a, b in _trained(corpora, pairs)
    )


def _gaps(corpora: Sequence[Results], *pairs: Pair) -> list[Measure]:
    """Likewise, the first's F1 less the second's, beside the thesis's on AudioSet."""
    return [
        measure(
            f"Frame F1 on {results.corpus}: the lead of {title(a)} over {title(b)}",
            _IN_WORDS.get(b) or thesis.TABLE_4_3[a] - thesis.TABLE_4_3[b],
            *(frame_f1(results, system) for system in (a, b)),
        )
        for results, a, b in _trained(corpora, pairs)
    ]


def _trained(corpora: Sequence[Results], pairs: Sequence[Pair]) -> list[tuple[Results, str, str]]:
    named = {system for pair in pairs for system in pair}
    return [(results, a, b) for results in corpora if named <= set(results) for a, b in pairs]
