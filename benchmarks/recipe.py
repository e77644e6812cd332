"""The loss of `sedlib train` beside plainer ones, on the validation clips of the three real corpora.

Run `make data`, and then `python benchmarks/recipe.py`. It takes about a quarter of an hour on two cores.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import torch

import sedlib
from sedlib import Recipe, evaluate
from sedlib.data import load_corpus
from sedlib.data.export import export
from sedlib.data.own.folder import open_folder
from sedlib.data.own.splitting import folder_corpus
from sedlib.detection import detect_files
from sedlib.fitting.command import RECIPE
from sedlib.fitting.planning import choose_mel, suited_recipe
from sedlib.fitting.tuning import Rule, cautious_thresholds
from sedlib.objectives import LOSSES
from sedlib.training import load_clips

SEED, STEPS = 100, 500
CLIPS = {"esc10": 360, "finch": 1000, "arctic": 1000}  # the most training clips: an hour or less
SYSTEMS = {
    ("tags", "default"): None,
    ("tags", "linear softmax alone"): Recipe(pooling="linear"),
    ("tags", "max alone"): Recipe(pooling="max"),
    ("order", "default"): None,
    ("order", "CTL alone"): Recipe(loss="ctl", pooling="max", max_concurrence=2),
}


def plainly(audio, labels, plain):
    """`sedlib.fit`'s network and run, but its sharp outputs learn by one loss and are tuned on tags alone."""

    def loss(out, batch, _):
        return plain.loss_of(out._replace(logits=out.logits.chunk(2, dim=2)[0]), batch)

    LOSSES["plain"] = replace(LOSSES["mixed"], function=loss)
    folder, recipe = open_folder(audio, labels), replace(RECIPE, loss="plain", steps=STEPS)
    mel, stride = choose_mel(folder, recipe, None, None, None, len), recipe.architecture.stride
    corpus = folder_corpus(folder, mel, stride, seed=SEED, splits=["validation"])
    recipe = replace(suited_recipe(recipe, corpus, folder, len), steps=STEPS)
    network, _ = sedlib.train(corpus, recipe, seed=SEED, device="cpu")

    classes, validation = len(corpus.classes), corpus.splits["validation"]
    ones, phases = np.ones(classes, dtype=int), stride if mel.frame_rate / stride < 100 else 1
    detector = Rule(np.arange(classes), ones / 2, ones, ones, phases).detector(network, corpus, None)
    probs = (torch.from_numpy(detector.probabilities(clip.features)) for clip in load_clips(validation))
    pooled = np.array([sedlib.pool(frames[None], plain.pooling)[0] for frames in probs])
    examples = np.minimum(validation.tags.sum(axis=0), (~validation.tags).sum(axis=0))
    return replace(detector, thresholds=cautious_thresholds(pooled, validation.tags, examples))


def scores(folder, kind, plain):
    with tempfile.TemporaryDirectory() as scratch:
        audio, labels, events = folder / "train", folder / f"train/{kind}.tsv", Path(scratch, "events.tsv")
        if plain:
            detector = plainly(audio, labels, plain)
        else:
            model = Path(scratch, "model")
            detector = sedlib.fit(audio, labels, model, seed=SEED, steps=STEPS, say=len).detector
        detect_files(detector, folder / "validation", events)
        usual, fine = (evaluate(folder / "validation/times.tsv", events, segment=s) for s in (1, 0.01))
    values = usual["segment"]["f1"], usual["event"]["f1"], fine["segment"]["macro_f1"]
    return " / ".join(f"{100 * value:.0f}" for value in values)


def main():
    print("| Labels | Loss |", " | ".join(CLIPS), "|  (F1 of 1 s segments / events / 10 ms segments, macro)")
    with tempfile.TemporaryDirectory() as scratch:
        for corpus, clips in CLIPS.items():
            for split, count in (("train", clips), ("validation", 200)):
                export(load_corpus(corpus), split, Path(scratch, corpus, split), count)
        jobs = [(Path(scratch, c), kind, recipe) for (kind, _), recipe in SYSTEMS.items() for c in CLIPS]
        cells = joblib.Parallel(-1, return_as="generator")(joblib.delayed(scores)(*job) for job in jobs)
        for system in SYSTEMS:
            print("|", " | ".join([*system, *(next(cells) for _ in CLIPS)]), "|", flush=True)


if __name__ == "__main__":
    main()
