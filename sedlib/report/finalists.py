"""The systems that chapters 11 and 12 take to the test, and that the front page shows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sedlib.data import MIXED
from sedlib.report.experiment import Experiment
from sedlib.report.results import Results, get_results

STEADY: dict[str, Any] = dict(pooling="family", beta=0.5, sigma=2.0, with_max=True, even=True)
REALIGN: dict[str, Any] = dict(loss="realign", mil_weight=0.1, even=True)
CTL_SEEDS = 3  # its runs are those of chapter 9


def tag_finalists(recipe: Experiment) -> dict[str, Experiment]:
    """The fixed poolings that led chapter 11's screen, and ``"steady"``, as variants of a corpus's `recipe`.

    On soundscapes the only fixed pooling is ``"linear"``. Elsewhere ``"max"`` and ``"noisy_or"`` join it.
    """
    plain = replace(recipe, shifted=False)
    if recipe.corpus in MIXED:
        fixed = {"linear": recipe}  # the runs of chapter 5
    else:
        fixed = {
            "linear": plain,
            "max": replace(plain, pooling="max"),
            "noisy_or": replace(plain, pooling="noisy_or", output_bias=-6.0),
        }
    return fixed | {"steady": replace(plain, **STEADY)}


def order_finalists(recipe: Experiment) -> dict[str, Experiment]:
    """``"realign"`` and ``"ctl"``, which learn from order, and ``"strong"``, which has the times."""
    return {
        "strong": replace(recipe, loss="strong", pooling="max"),
        "realign": replace(recipe, shifted=False, **REALIGN),
        "ctl": replace(recipe, loss="ctl"),
    }


def finalist_results(
    systems: Mapping[str, Experiment], *, seeds: Sequence[int], device: str = "auto", retrain: bool = False
) -> Results:
    """As `get_results`, except that ``"ctl"`` takes only the first three `seeds`."""
    if "ctl" not in systems or len(seeds) <= CTL_SEEDS:
        return get_results(systems, seeds=seeds, device=device, retrain=retrain)
    others = {name: system for name, system in systems.items() if name != "ctl"}
    results = get_results(others, seeds=seeds, device=device, retrain=retrain)
    results |= get_results({"ctl": systems["ctl"]}, seeds=seeds[:CTL_SEEDS], device=device, retrain=retrain)
    return results
