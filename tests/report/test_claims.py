"""A paper's own figures, with a little scatter, must reproduce its claims, and their opposites must not."""

import numpy as np
import pytest

from sedlib.report import joshi, thesis
from sedlib.report.claims import CLAIMS
from sedlib.report.results import Results


def results(systems, sign):
    layout = {"scores": {"test": None}, "scores.test.tags": {"segment": None}}
    return Results(
        {
            name: [
                layout | {path: (sign * v + noise) / 100 for path, v in scores.items()} for noise in SCATTER
            ]
            for name, scores in systems.items()
        }
    )


SCATTER = np.array([-0.01, 0, 0.01])
SCORES = "tags.tagging.f1", "tags.segment.error_rate", "tags.segment.f1"
TALNET = {
    name: {
        f"{place}.{score}": v
        for place in ("scores.test", "targets")
        for score, v in zip(SCORES, row[-3:], strict=True)
    }
    | {"scores.test.ranking.map": row[0]}
    for name, row in (
        thesis.TABLE_3_7 | {"targets only": thesis.DCASE_ONLY, "no batch norm": (20, 90, 20)}
    ).items()
}
JOSHI = {
    name: {
        "scores.validation.tags.tagging.f1": s["development"][0],
        "scores.test.tags.tagging.f1": s["evaluation"][0],
    }
    for name, s in joshi.SCORES.items()
}


@pytest.mark.parametrize("number", [11, 12, 13, 24, 25])
def test_claims_point_the_way_that_their_papers_do(number):
    systems = TALNET if number < 20 else JOSHI
    claim = CLAIMS[number](results(systems, 1))
    assert claim.verdict == "reproduced" and claim.measures
    assert all(isinstance(m.theirs, str) or m.estimate == pytest.approx(m.theirs) for m in claim.measures)
    assert {c.outcome for c in CLAIMS[number](results(systems, -1)).comparisons} == {"fails"}


def test_to_match_is_to_be_no_worse_by_the_margin():
    better = JOSHI | {"max of means": {path: v + 1 for path, v in JOSHI["max of means"].items()}}
    assert [CLAIMS[26](results(s, 1)).verdict for s in (JOSHI, better)] == ["reproduced", "not reproduced"]
    assert CLAIMS[26](results({"benchmark": JOSHI["benchmark"]}, 1)).verdict == "not testable here"


def transferred(table, sign):
    """Systems whose seeds scatter apart, so that their differences scatter too."""
    rng = np.random.default_rng(0)
    paths = [f"scores.test.{score}" for score in SCORES] + ["scores.test.frames.frame.macro_f1"]
    return Results(
        {
            name: [
                dict(zip(paths, sign * rng.normal([*row[-3:], row[-1]], 0.01) / 100, strict=True))
                for _ in range(3)
            ]
            for name, row in table.items()
        }
    )


def taught(sign):
    rng, kl = np.random.default_rng(0), {"SN-F": 5.3, "SN-C": 5.13, "SN-CR": 4.523, "SN-R": 4.467}
    layers = {f"layers.{n}.smear": sign * rng.normal(n, 0.1, 20) for n in range(5, 9)}
    return Results(
        {v: [layers | {"divergence.clips": sign * rng.normal(kl[v] / 2, 0.1, (2, 20))}] for v in kl}
    )


@pytest.mark.parametrize(("sign", "outcome"), [(1, "holds"), (-1, "fails")])
def test_claims_on_transfer_point_the_way_that_the_thesis_does(sign, outcome):
    least, most = (transferred(table, sign) for table in (thesis.TABLE_5_1, thesis.TABLE_5_2))
    better, worse = (transferred({"ctl": [a] * 3, "linear": [b] * 3}, sign) for a, b in [(55, 52), (40, 45)])
    claims = [
        CLAIMS[20](least, most),
        CLAIMS[21](taught(sign)),
        CLAIMS[22](taught(sign), least),
        CLAIMS[23]({"VGGish": better, "SN-R-8": worse}),
    ]
    assert [[c.outcome for c in claim.comparisons] for claim in claims] == [
        [outcome] * n for n in (4, 4, 6, 1)
    ]
    quoted = [m for claim in claims for m in claim.measures if not isinstance(m.theirs, str)]
    assert [sign * m.estimate for m in quoted] == pytest.approx([m.theirs for m in quoted], abs=0.1)
