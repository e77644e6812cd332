"""The parts of the claims page that come from the verdicts which the chapters gave."""

from collections.abc import Mapping
from itertools import groupby

from nbformat import NotebookNode

VERDICTS = ("reproduced", "not reproduced", "inconclusive", "not testable here")


def fragments(executed: Mapping[str, NotebookNode]) -> dict[str, str]:
    """HTML for the pages in ``book``: a box for each of the ``claims`` and ``goals``, and their ``tally``."""
    cards = [
        {**output.metadata.claim, "chapter": name}
        for name, notebook in executed.items()
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        if "claim" in output.get("metadata", ())
    ]
    cards.sort(key=lambda card: card["number"])
    claims, goals = ([card for card in cards if card["kind"] == kind] for kind in ("Claim", "Goal"))
    return {"claims": _boxes(claims), "goals": _boxes(goals), "tally": _tally(claims)}


def _boxes(cards: list[dict]) -> str:
    return "\n".join(
        f'{card["html"]}<p><a href="chapters/{card["chapter"]}.html#{card["kind"].lower()}-{card["number"]}">'
        f"The test, in chapter {int(card['chapter'][:2])}</a></p></div>"
        for card in cards
    )


def _tally(cards: list[dict]) -> str:
    rows = []
    ranked = sorted(cards, key=lambda card: VERDICTS.index(card["verdict"]))
    for verdict, group in groupby(ranked, lambda card: card["verdict"]):
        numbers = [card["number"] for card in group]
        links = " ".join(f'<a href="claims.html#claim-{n}" aria-label="Claim {n}">{n}</a>' for n in numbers)
        style = verdict.replace(" ", "-")
        rows.append(f'<p class="sed-tally {style}"><b>{len(numbers)} {verdict}</b> <span>{links}</span></p>')
    return "\n".join(rows)
