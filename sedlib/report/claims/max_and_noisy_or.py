"""The claims of the thesis's sections 3.1.3 and 3.1.4.

`speech` holds the systems ``"ctc_labels"``, ``"max"`` and ``"noisy_or"``. `scenes` holds ``"max"`` and
``"noisy_or"``, and ``"sparse slat"`` and ``"sparse max"`` on soundscapes with few polluted frames.
"""

from sedlib.report import thesis
from sedlib.report.claims.scores import MARGIN, covered, frame_f1, score, token_error
from sedlib.report.results import Results
from sedlib.report.verdicts import Claim, higher, level, measure


def max_learns_phonemes(speech: Results) -> Claim:
    """Claim 1. To have learned is to get most phones right."""
    errors = token_error(speech, "max")
    tests = (
        higher("max: PER is under 50%", 50 - errors, 0),
        higher("PER: max > CTC", errors, token_error(speech, "ctc_labels")),
        higher("max: the detected share of a detected phone > 50%", covered(speech, "max"), 50),
        higher("macro frame F1: max > CTC", frame_f1(speech, "max"), frame_f1(speech, "ctc_labels")),
    )
    statement = (
        "Max pooling learns phonemes from tags: more errors than CTC from sequences, "
        "but peaks that span each phoneme"
    )
    measures = [
        measure("PER of max", thesis.TABLE_3_1["max"], errors),
        measure("PER of CTC", thesis.TABLE_3_1["ctc_labels"], token_error(speech, "ctc_labels")),
        measure("Share of a detected phone that max covers", "wide peaks", covered(speech, "max")),
    ]
    return Claim(1, statement, "Table 3.1, Fig. 3.3", tests, measures=measures)


def noisy_or_fails_to_localise(speech: Results, scenes: Results) -> Claim:
    """Claim 2. To fail is to reach under half of max's score; in the thesis, it is about an eighth."""
    tagging, segments = (
        [score(scenes, system, f"{task}.f1") for system in ("max", "noisy_or")]
        for task in ("tagging", "segment")
    )
    right = [100 - token_error(speech, system) for system in ("max", "noisy_or")]
    tests = (
        level(f"tagging F1: max − noisy-or is within ±{MARGIN:g}", *tagging, margin=MARGIN),
        higher("segment F1: max > noisy-or", *segments),
        higher("segment F1: noisy-or has under half of max's", segments[0] / 2, segments[1]),
        higher("PER: noisy-or > max", *right),
        higher("100 − PER: noisy-or has under half of max's", right[0] / 2, right[1]),
    )
    theirs = thesis.TABLE_3_4
    measures = [
        measure("Tagging F1: max − noisy-or", theirs["max"][0] - theirs["noisy_or"][0], *tagging),
        measure("Segment F1 of noisy-or", theirs["noisy_or"][2], segments[1]),
        measure("PER of noisy-or", thesis.TABLE_3_1["noisy_or"], token_error(speech, "noisy_or")),
    ]
    statement = "Noisy-or tags as well as max but fails to localise"
    return Claim(2, statement, "Tables 3.1, 3.4", tests, measures=measures)


def slat_is_level_with_max(scenes: Results) -> Claim:
    """Claim 3."""
    statement = "SLAT is level with max while few negative frames are polluted"
    if "sparse slat" not in scenes:
        return Claim(3, statement, "Table 3.4", untestable="no system was trained on sparse soundscapes")
    tests, measures = [], []
    for task, column in (("tagging", 0), ("segment", 2)):
        a, b = (score(scenes, f"sparse {system}", f"{task}.f1") for system in ("slat", "max"))
        theirs = thesis.TABLE_3_4["slat"][column] - thesis.TABLE_3_4["max"][column]
        tests.append(level(f"{task} F1, sparse: SLAT − max is within ±{MARGIN:g}", a, b, margin=MARGIN))
        measures.append(measure(f"{task} F1 on sparse clips: SLAT − max", theirs, a, b))
    return Claim(3, statement, "Table 3.4", tuple(tests), measures=measures)
