"""The parameters of a chapter that trains, as papermill passes them."""

import ast
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sedlib.checks import one_of
from sedlib.data import OFFICIAL, check_corpus
from sedlib.system.devices import resolve_device

SCALES = ("quick", "book", "paper")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Parameters(NamedTuple):
    """Checked values of a chapter's parameters."""

    corpus: str | None
    scale: str
    seeds: list[int]
    device: str
    retrain: bool


def read_parameters(
    namespace: Mapping[str, Any],
    *,
    book_seeds: int,
    several_corpora: bool = False,
    official: Collection[str] = (),
) -> Parameters:
    """Check and convert the parameters in a notebook's ``globals()``.

    papermill passes ``false`` and lists as strings, and only warns of a name that the notebook lacks. Here
    the strings are read, and a misspelt name is an error. ``seeds`` is a count or a list; None means one
    seed at the quick scale, and `book_seeds` otherwise. In a chapter of `several_corpora`, a ``corpus`` of
    None means the chapter's own. Of DCASE 2017 and AudioSet, it takes the `official` ones alone.
    """
    for cell in namespace.get("In", []):
        if cell.startswith("# Parameters\n"):  # the cell that papermill injects
            for node in ast.walk(ast.parse(cell)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    one_of("a parameter's name", node.id, Parameters._fields)
    corpus, scale, seeds, device, retrain = (namespace[name] for name in Parameters._fields)
    if corpus is not None or not several_corpora:
        check_corpus(corpus)
    if corpus in OFFICIAL and corpus not in official:
        raise ValueError(
            f"this chapter needs event times that {corpus} lacks. Chapters 6, 7 and 10 take it, and "
            "'Paper scale' in the manual shows how a network can label it"
        )
    one_of("scale", scale, SCALES)
    one_of("retrain", str(retrain).lower(), _TRUTH)
    resolve_device(device)
    if seeds is None:
        seeds = 1 if scale == "quick" else book_seeds
    return Parameters(corpus, scale, _seeds(str(seeds).strip()), device, _TRUTH[str(retrain).lower()])


def _seeds(text: str) -> list[int]:
    seeds = []
    if text.isdecimal():
        seeds = list(range(int(text)))
    elif re.fullmatch(r"[\[(]?[\d\s,]+[\])]?", text):
        seeds = sorted(int(number) for number in re.findall(r"\d+", text))
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must be a count, such as 3, or different seeds, such as [0, 4]; got {text}")
    return seeds
