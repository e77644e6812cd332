# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 5. Five poolings on real audio

# %% tags=["parameters"]
corpus = "esc10"  # or "synthetic", which needs no download
scale = "book"  # "quick": minutes in all; "book": minutes a run; "paper": the thesis's recipe, for a GPU
seeds = None  # a count or a list; None is 5, or 1 at the quick scale
device = "auto"  # a GPU if there is one
retrain = False  # train even where a record exists

# %%
from dataclasses import replace

from sedlib.report.experiment import Experiment
from sedlib.report.parameters import read_parameters
from sedlib.report.results import get_results

chosen = read_parameters(globals(), book_seeds=5)
FIVE = ["max", "average", "linear", "exponential", "attention"]
SCALES = {
    "book": {},  # the defaults
    "quick": dict(steps=200, validations=5, held_out=150),
    "paper": dict(  # the thesis's Table 3.3: 25 epochs of 500 batches
        network="fig_3_4b", n_fft=4096, output_bias=0.0, augment=False,
        optimizer="adam", learning_rate=3e-4, weight_decay=0.0, max_gradient=0.0,
        steps=12500, batch_size=100, validations=25, schedule="plateau", decay=0.1, keep="last",
    ),
}
recipe = Experiment(corpus=chosen.corpus, **SCALES[chosen.scale])

systems = {name: replace(recipe, pooling=name) for name in FIVE}
if chosen.scale == "paper":  # the thesis tuned the decay for each function
    systems["linear"] = replace(systems["linear"], decay=0.5)
    systems["exponential"] = replace(systems["exponential"], decay=0.3)
systems["strong"] = replace(recipe, loss="strong", pooling="max")
if chosen.scale != "quick":  # the quick scale leaves this one out
    systems["unbalanced"] = replace(systems["linear"], balance=False)

results = get_results(systems, seeds=chosen.seeds, device=chosen.device, retrain=chosen.retrain)
