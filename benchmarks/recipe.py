"""The loss of `sedlib train` beside plainer ones, on the validation clips of the three real corpora.

Run `make data`, and then `python benchmarks/recipe.py`. It takes about a quarter of an hour on two cores.
"""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np

from sedlib import pool
from sedlib.data import load_corpus
from sedlib.data.export import export
from sedlib.detection import detect_files
from sedlib.fitting import fit
from sedlib.fitting.command import RECIPE
from sedlib.recipe import Recipe
from sedlib.scoring import evaluate

CORPORA = {"esc10": 360, "finch": 1000, "arctic": 1000}  # the most training clips: an hour or less
SYSTEMS = {
    ("tags", "default"): None,
    ("tags", "linear softmax alone"): Recipe(pooling="linear"),
    ("tags", "max alone"): Recipe(pooling="max"),
    ("order", "default"): None,
    ("order", "CTL alone"): Recipe(loss="ctl", pooling="max", max_concurrence=2),
}


def plainly(recipe):
    """Train the sharp outputs by one loss alone, keep them, and tune them on tags under its own pooling."""

    def loss(out, batch, _):
        return recipe.loss_of(out._replace(logits=out.logits.chunk(2, dim=2)[0]), batch)

    plain = replace(RECIPE.objective, function=loss)
    yield patch.dict("sedlib.objectives.LOSSES", mixed=plain)  # by name: a worker would get a copy
    yield patch("sedlib.tuning.GUESSED", ())
    yield patch("sedlib.tuning.lasting", lambda probs: np.zeros(probs[0].shape[1], dtype=bool))
    yield patch("sedlib.tuning._clip_scores", lambda probs: pool(probs, recipe.pooling)[0].numpy())


def scores(folder, kind, recipe):
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        for change in plainly(recipe) if recipe else ():
            stack.enter_context(change)
        model, events = Path(scratch, "model"), Path(scratch, "events.tsv")
        found = fit(folder / "train", folder / f"train/{kind}.tsv", model, seed=100, steps=500, say=len)
        detect_files(found.detector, folder / "validation", events)
        usual, fine = (evaluate(folder / "validation/times.tsv", events, segment=s) for s in (1, 0.01))
    values = usual["segment"]["f1"], usual["event"]["f1"], fine["segment"]["macro_f1"]
    return " / ".join(f"{100 * value:.0f}" for value in values)


def main():
    print(
        "| Labels | Loss |", " | ".join(CORPORA), "|  (F1 of 1 s segments / events / 10 ms segments, macro)"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for corpus, clips in CORPORA.items():
            for split, count in (("train", clips), ("validation", 200)):
                export(load_corpus(corpus), split, Path(scratch, corpus, split), count)
        jobs = [(Path(scratch, c), kind, recipe) for (kind, _), recipe in SYSTEMS.items() for c in CORPORA]
        cells = joblib.Parallel(-1, return_as="generator")(joblib.delayed(scores)(*job) for job in jobs)
        for system in SYSTEMS:
            print("|", " | ".join([*system, *(next(cells) for _ in CORPORA)]), "|", flush=True)


if __name__ == "__main__":
    main()
