"""Each claim's test turns both ways, on results that are made up.

A case gives its claim's arguments for a world in which the claim is `true`, or in which every part of it is
false. Where they can, the figures of the true world are the paper's own.
"""

import numpy as np
import pytest

from sedlib.report import Results, joshi, thesis
from sedlib.report.claims import CLAIMS, order_closes_two_thirds, steady_pooling_leads

TAGGING, ERROR, SEGMENT = (
    f"scores.test.tags.{m}" for m in ("tagging.f1", "segment.error_rate", "segment.f1")
)
FRAME, TOKENS = "scores.test.frames.frame.macro_f1", "scores.test.tokens.error_rate"
DIFFUSE = "average", "exponential", "attention"
CASES = {}


def case(*numbers):
    def register(function):
        CASES.update(dict.fromkeys(numbers, function))
        return function

    return register


def results(systems, corpus="esc10"):
    """Three seeds of each system. A number is a score in percent, and scatters a little about its value."""
    rng = np.random.default_rng(0)
    layout = {"config.corpus": corpus, "scores": {"test", "shifted"}, "scores.test.tags": {"segment"}}
    found = Results({name: [dict(layout) for _ in range(3)] for name in systems})
    for name, entries in systems.items():
        for path, value in entries.items():
            scatter = rng.normal(0, 0.01, 3)
            for record, noise in zip(found[name], scatter - scatter.mean(), strict=True):
                record[path] = (value + noise) / 100 if np.isscalar(value) else value
    return found


def one_score(path, scores, corpus="esc10"):
    return results({name: {path: value} for name, value in scores.items()}, corpus)


def upside_down(systems):
    """Every ranking of the systems is reversed."""
    return {name: {path: 100 - value for path, value in row.items()} for name, row in systems.items()}


def coverage(short, long):
    """A hundred short events and a hundred long ones, of which so many percent are covered."""
    events = np.array([100, 100])
    sums = {"events": events, "touched": events, "covered": np.array([short, long])}
    return {"by_length": sums | {"shortest": np.array([0.0, 2.0])}}


def errors(tp, fp, fn):
    return {"tp": np.atleast_1d(tp), "fp": np.atleast_1d(fp), "fn": np.atleast_1d(fn), "substitutions": 0}


@case(1)
def phonemes(true):
    by_max = {TOKENS: 40.7, FRAME: 60} | coverage(80, 80)
    by_ctc = {TOKENS: 14.9, FRAME: 30}
    if not true:
        by_max = {TOKENS: 60, FRAME: 20} | coverage(20, 20)
        by_ctc = {TOKENS: 70, FRAME: 30}
    return [results({"max": by_max, "ctc_labels": by_ctc})]


@case(2)
def noisy_or(true):
    speech = one_score(TOKENS, {"max": 40.7, "noisy_or": 91.5 if true else 30})
    noisy = {TAGGING: 49.6, SEGMENT: 4.8} if true else {TAGGING: 30, SEGMENT: 50}
    return [speech, results({"max": {TAGGING: 50.1, SEGMENT: 39.4}, "noisy_or": noisy})]


@case(3)
def slat(true):
    """The thesis's own gap in segment F1 is the margin itself, which decides nothing."""
    by_slat = {TAGGING: 49.2, SEGMENT: 41.0} if true else {TAGGING: 45, SEGMENT: 45}
    return [results({"sparse slat": by_slat, "sparse max": {TAGGING: 50.1, SEGMENT: 39.4}})]


@case(4, 6)
def kinds_of_error(true):
    systems = {}
    for name, counts in thesis.table_3_6("segment").items():
        fp, fn = (counts.fp, counts.fn) if true else (counts.fn, counts.fp)
        rate = 100 * counts.error_rate if true else 200 - 100 * counts.error_rate
        systems[name] = {"scores.test.tags.segment": errors(counts.tp, fp, fn), ERROR: rate}
    return [results(systems)]


@case(5)
def five_poolings(true):
    tagging, segment = thesis.table_3_6("tagging"), thesis.table_3_6("segment")
    systems = {name: {TAGGING: 100 * tagging[name].f1, SEGMENT: 100 * segment[name].f1} for name in tagging}
    return [results(systems if true else upside_down(systems))]


@case(7)
def own_thresholds(true):
    f1, rate = "scores.test.segments.segment.f1", "scores.test.segments.segment.error_rate"
    linear = {f1: 50, rate: 70, SEGMENT: 49} if true else {f1: 40, rate: 90, SEGMENT: 35}
    return [results({rival: {f1: 45, rate: 80} for rival in ("max", *DIFFUSE)} | {"linear": linear})]


@case(8)
def attention(true):
    return [one_score("frames.low_attention.negative", {"attention": 70 if true else 30})]


@case(9)
def classes_by_coverage(true):
    shares = np.linspace(0.1, 0.9, 8)
    hits = np.array([10, 25, 20, 40, 55, 50, 70, 90])
    counts = errors(hits if true else hits[::-1], np.full(8, 20), np.full(8, 20))
    linear = {
        "corpus.coverage": shares,
        "scores.test.tags.tagging": counts,
        "scores.test.tags.segment": counts,
    }
    return [results({"linear": linear})]


@case(10)
def balancing(true):
    """The slow curve ends higher, so that only the first half of training can favour the fast one."""
    fast, slow = [0.5, 0.6, 0.6, 0.6], [0.3, 0.5, 0.9, 0.9]
    balanced = {"history.map": fast if true else slow, TAGGING: 50, SEGMENT: 40}
    unbalanced = {"history.map": slow, TAGGING: 51, SEGMENT: 39}
    if not true:
        unbalanced = {"history.map": fast, TAGGING: 55, SEGMENT: 35}
    return [results({"linear": balanced, "unbalanced": unbalanced})]


@case(11, 12, 13)
def talnet(true):
    systems = {}
    rows = thesis.TABLE_3_7 | {"targets only": thesis.DCASE_ONLY, "no batch norm": (20, 90, 20)}
    for name, row in rows.items():
        scores = dict(zip((TAGGING, ERROR, SEGMENT), row[-3:], strict=True))
        on_targets = {path.replace("scores.test", "targets"): value for path, value in scores.items()}
        systems[name] = scores | on_targets | {"scores.test.ranking.map": row[0]}
    return [results(systems if true else upside_down(systems))]


@case(14)
def peaks(true):
    ctc = {FRAME: 31.91} | coverage(80, 10) if true else {FRAME: 60} | coverage(60, 90)
    return [results({"ctc": ctc, "linear": {FRAME: 55.83}})]


@case(15, 16, 17, 18)
def order(true):
    scores = thesis.TABLE_4_3 | {"delta, bias 0": 59.92, "product, bias 0": 5, "product, bias −1": 43}
    if not true:
        scores |= {"ctl": 50, "delta, bias 0": 2, "ctl 2 + 3.3 mil": 50, "ctl 3 + 3.3 mil": 50}
    return [one_score(FRAME, scores)]


@case(19)
def another_corpus(true):
    away, retuned = (f"scores.shifted.{on}.frame.macro_f1" for on in ("frames", "retuned"))
    systems = {}
    for name in ("strong", "linear", "ctl"):
        shifted = {away: 10, retuned: thesis.TABLE_4_4[name]} if true else {away: 80, retuned: 75}
        systems[name] = {FRAME: thesis.TABLE_4_3[name]} | shifted
    return [results(systems)]


def transferred(table, true):
    systems = {name: {TAGGING: row[-3], SEGMENT: row[-1]} for name, row in table.items()}
    return results(systems if true else upside_down(systems))


def soundnets(true):
    """Twenty validation clips in two groups, and twenty splices, in each variant's one record."""
    rng, sources = np.random.default_rng(0), Results()
    for variant, kl in {"SN-F": 5.3, "SN-C": 5.13, "SN-CR": 4.523, "SN-R": 4.467}.items():
        record = {f"layers.{n}.smear": rng.normal(n if true else 10 - n, 0.1, 20) for n in range(5, 9)}
        record["divergence.clips"] = rng.normal((kl if true else 10 - kl) / 2, 0.001, (2, 20))
        sources[variant] = [record]
    return sources


@case(20)
def amounts_of_data(true):
    return [transferred(thesis.TABLE_5_1, true), transferred(thesis.TABLE_5_2, true)]


@case(21)
def divergences(true):
    return [soundnets(true)]


@case(22)
def upper_layers(true):
    return [soundnets(true), transferred(thesis.TABLE_5_1, true)]


@case(23)
def order_on_embeddings(true):
    """SN-R-8 goes the other way, and must not count."""
    ahead, behind = (one_score(FRAME, {"ctl": ctl, "linear": 50}) for ctl in (55, 45))
    return [{"VGGish": ahead, "SN-R-8": behind} if true else {"VGGish": behind, "SN-R-8": ahead}]


JOSHI = {
    name: {"scores.validation.tags.tagging.f1": row["development"][0], TAGGING: row["evaluation"][0]}
    for name, row in joshi.SCORES.items()
}


@case(24, 25)
def operators(true):
    return [results(JOSHI if true else upside_down(JOSHI))]


@case(26)
def relu(true):
    """In the paper one ReLU network is 1.4 points behind, which is within the margin."""
    gated = {path: value if true else value + 3.5 for path, value in JOSHI["max of means"].items()}
    return [results(JOSHI | {"max of means": gated})]


def test_every_claim_has_a_case():
    assert sorted(CASES) == sorted(CLAIMS)


@pytest.mark.parametrize("number", CLAIMS)
def test_every_part_of_a_claim_turns_both_ways(number):
    true, false = (CLAIMS[number](*CASES[number](world)) for world in (True, False))
    assert (true.number, true.verdict, false.verdict) == (number, "reproduced", "not reproduced")
    assert [c.outcome for c in false.comparisons] == ["fails"] * len(true.comparisons)


@pytest.mark.parametrize("number", sorted(set(CLAIMS) - {3}))
def test_on_a_paper_s_own_figures_our_measures_are_the_paper_s(number):
    measures = CLAIMS[number](*CASES[number](True)).measures
    quoted = [measure for measure in measures if not isinstance(measure.theirs, str)]
    assert measures and [m.estimate for m in quoted] == pytest.approx([m.theirs for m in quoted], abs=0.01)


@pytest.mark.parametrize(
    ("number", "system"),
    [
        (3, "sparse slat"),
        (10, "unbalanced"),
        (11, "attention"),
        (16, "ctl 3"),
        (17, "product, bias 0"),
        (18, "ctl 2"),
        (20, "VGGish"),
        (22, "SN-R-7"),
        (26, "ReLU CNRNN"),
    ],
)
def test_a_claim_whose_system_was_not_trained_says_so(number, system):
    arguments = CASES[number](True)
    for found in arguments:
        found.pop(system, None)
    claim = CLAIMS[number](*arguments)
    assert claim.verdict == "not testable here" and "trained" in claim.untestable


def test_beating_the_tags_is_not_closing_a_third_of_the_gap():
    claim = CLAIMS[15](one_score(FRAME, {"linear": 40, "ctl": 49, "strong": 70}))
    assert [comparison.outcome for comparison in claim.comparisons] == ["holds", "fails"]


@pytest.mark.parametrize("tuned_on", ["frames", "tags"])
@pytest.mark.parametrize(
    ("goal", "system", "corpus", "mark"),
    [
        (steady_pooling_leads, "steady", "esc10", 40),  # linear softmax
        (steady_pooling_leads, "steady", "finch", 48),  # the best fixed pooling, less the margin
        (order_closes_two_thirds, "realign", "esc10", 58),  # CTL, less the margin
        (order_closes_two_thirds, "realign", "finch", 70),  # two thirds of the way from 50 to 80
    ],
)
def test_a_goal_turns_at_its_mark(goal, system, corpus, mark, tuned_on):
    path = f"scores.test.{tuned_on}.frame.macro_f1"
    rivals = {"linear": {path: 40}, "max": {path: 50}, "ctl": {path: 60}, "strong": {FRAME: 80}}
    worlds = [results(rivals | {system: {path: f1}}, corpus) for f1 in (mark + 0.5, mark - 0.5)]
    assert [goal(world, tuned_on=tuned_on).heading[1] for world in worlds] == ["met", "missed"]
