"""The claims of the thesis's chapter 5, about transferred features.

Systems are named after their features: ``"log-mel"``, ``"Whisper"`` or ``"VGGish"``, or as ``"SN-R-8"``.
A seed draws the training data as well as the weights, so systems are compared seed by seed.
"""

import numpy as np

from sedlib.report import thesis
from sedlib.report.claims.scores import UNTRAINED, frame_f1, score
from sedlib.report.results import Results
from sedlib.report.verdicts import Claim, Comparison, higher, measure

PRETRAINED = ("Whisper", "VGGish")
# Each layer that the thesis finds smeared, and the highest of the same network that it finds sharp.
SMEARED = {"SN-R-7": "SN-R-6", "SN-R-8": "SN-R-6", "SN-CR-8": "SN-CR-7"}


def divergence(sources: Results, variant: str) -> np.ndarray:
    """Each validation clip's KL divergence in nats, summed over the groups and averaged over any seeds."""
    return sources.over_seeds(variant, "divergence.clips").sum(axis=1).mean(axis=0)


def smear(sources: Results, features: str) -> np.ndarray:
    """For a layer such as ``"SN-R-8"``, the smear in seconds at each splice."""
    variant, layer = features.rsplit("-", 1)
    return sources.over_seeds(variant, f"layers.{layer}.smear").mean(axis=0)


def gain_fades_with_data(least: Results, most: Results) -> Claim:
    """Claim 20, for the network that learned from far more audio than the target task has."""
    tests, measures = [], []
    for features in (name for name in PRETRAINED if name in least):
        for name, metric, column in (("tagging F1", "tagging.f1", -3), ("segment F1", "segment.f1", -1)):
            small, large = (score(r, features, metric) - score(r, "log-mel", metric) for r in (least, most))
            tests += [
                higher(f"{name}, least data: {features} > log-mel", small, 0),
                _paired(f"{name}, that gain: least data > most", small, large),
            ]
            for amount, table, gain in (
                ("least", thesis.TABLE_5_1, small),
                ("most", thesis.TABLE_5_2, large),
            ):
                theirs = table["VGGish"][column] - table["log-mel"][column]
                text = f"{name}, {amount} data: {features} (there, VGGish) − log-mel"
                measures.append(measure(text, theirs, gain))
    statement = "Transferred features help on little data, and the gain fades with more"
    return Claim(20, statement, "§5.3", tuple(tests), UNTRAINED, measures=measures)


def recurrence_lowers_divergence(sources: Results) -> Claim:
    """Claim 21. Each variant is trained once, so the test is over validation clips, and not over seeds."""
    tests = tuple(
        _paired(f"KL, over clips: {plain} > {gru}", divergence(sources, plain), divergence(sources, gru))
        for plain in ("SN-F", "SN-C")
        for gru in ("SN-CR", "SN-R")
        if plain in sources and gru in sources
    )
    measures = [
        measure(f"KL of {variant} in nats, over clips", theirs, divergence(sources, variant))
        for variant, theirs in thesis.DIVERGENCE.items()
        if variant in sources
    ]
    statement = "Recurrent SoundNet variants reach a lower KL divergence"
    return Claim(21, statement, "Fig. 5.4", tests, UNTRAINED, measures=measures)


def upper_layers_smear(sources: Results, results: Results) -> Claim:
    """Claim 22. Smearing is tested over splices, and F1 over seeds."""
    statement = "The upper recurrent layers SN-R-7, SN-R-8 and SN-CR-8 smear in time and are worse features"
    where = "Fig. 5.5, Table 5.1"
    if not {*SMEARED, *SMEARED.values()} <= set(results):
        return Claim(22, statement, where, untestable=UNTRAINED)
    tests, measures = [], []
    for upper, lower in SMEARED.items():
        loss = score(results, lower, "segment.f1") - score(results, upper, "segment.f1")
        tests += [
            _paired(f"smear, over splices: {upper} > {lower}", *(smear(sources, f) for f in (upper, lower))),
            higher(f"segment F1: {lower} > {upper}", loss, 0),
        ]
        theirs = thesis.TABLE_5_1[lower][-1] - thesis.TABLE_5_1[upper][-1]
        measures.append(measure(f"Segment F1: {lower} − {upper}", theirs, loss))
    return Claim(22, statement, where, tuple(tests), measures=measures)


def ctl_still_beats_mil(by_features: dict[str, Results]) -> Claim:
    """Claim 23. For each kind of feature, the systems are ``"ctl"`` and ``"linear"``."""
    gains = {
        features: frame_f1(results, "ctl") - frame_f1(results, "linear")
        for features, results in by_features.items()
        if features not in ("log-mel", "SN-R-8")
    }
    tests = tuple(higher(f"frame F1, {name}: ctl > linear", gain, 0) for name, gain in gains.items())
    measures = [
        measure(f"Frame F1 on {name}: CTL − linear", "ahead, in a plot", g) for name, g in gains.items()
    ]
    statement = "CTL still beats MIL on transferred features, SN-R-8 aside"
    return Claim(23, statement, "Fig. 5.9", tests, UNTRAINED, measures=measures)


def _paired(statement: str, a: np.ndarray, b: np.ndarray) -> Comparison:
    return higher(statement, a - b, 0)
