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
# # 6. TALNet: tagging and localising at scale
#
# [Chapter 5](05_five_poolings) compared poolings on a shallow network. The thesis went on to build a deep one, TALNet,
# for *tagging and localisation*, and trained it on two million clips and 527 classes of AudioSet
# {cite:p}`wang2018,gemmeke2017`. It tagged about as well as anything then published, and unlike its closest rival it
# could also say *when*.
#
# We build that network, shrink it until two cores can train it, and ask three questions. Does linear softmax keep its
# lead in a deep network? Can the network do without batch normalisation? And if you care for only a few classes, does it
# pay to learn others too?

# %% tags=["parameters"]
# Figures and verdicts follow these parameters. The prose is about the published runs.
corpus = "esc10"  # or "synthetic", which needs no download; or "audioset"
scale = "book"  # or "quick", for three minutes in all; or "paper"
seeds = None  # a count or a list; None is 3, or 1 at the quick scale
device = "auto"  # a GPU if there is one
retrain = False  # train even where a record exists

# %% tags=["hide-input", "setup"]
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd
import torch
from torch import nn

import sedlib
from sedlib.data import OFFICIAL, load_corpus, mel_for
from sedlib.report import (
    book_recipe,
    get_results,
    page,
    plots,
    read_parameters,
    thesis,
)
from sedlib.report.claims import CLAIMS, table_score

chosen = read_parameters(globals(), book_seeds=3, official=OFFICIAL)
plots.use_style()

# %% [markdown]
# ## The network
#
# TALNet is five blocks of two convolutions, a GRU and a linear layer (Fig. 3.10). Every block halves the frequency axis
# and doubles the maps, so a frame always leaves it as 1,024 numbers: the network trades *where in the spectrum* for
# *what*. Only the first two blocks halve time. That leaves ten frames a second, which is what localisation needs.


# %%
def convolution(inputs, maps):
    conv = nn.Conv2d(inputs, maps, 3, padding=1, bias=False)
    return [conv, nn.BatchNorm2d(maps), nn.ReLU()]


layers, inputs = [], 1
for block, maps in enumerate([32, 64, 128, 256, 512]):
    shrink = nn.MaxPool2d((2, 2) if block < 2 else (1, 2))  # (time, frequency)
    layers += [*convolution(inputs, maps), *convolution(maps, maps), shrink]
    inputs = maps
trunk = nn.Sequential(*layers)
gru = nn.GRU(1024, 512, batch_first=True, bidirectional=True)
classify = nn.Linear(1024, 527)


def frame_logits(features):  # (clip, 400, 64)
    x = trunk(features[:, None])  # (clip, 512, 100, 2)
    x = x.permute(0, 2, 3, 1).flatten(2)  # (clip, 100, 1024)
    return classify(gru(x)[0])  # (clip, 100, 527)


# %% [markdown]
# The library's preset is the same network. Given its weights, ours gives its output.

# %%
torch.manual_seed(0)
talnet = sedlib.build_model("talnet", classes=527)
weights = nn.ModuleList([trunk, gru, classify]).parameters()
for mine, theirs in zip(weights, talnet.parameters(), strict=True):
    mine.data = theirs.data

features = torch.randn(1, 400, 64)
with torch.no_grad():
    assert torch.allclose(frame_logits(features), talnet(features), atol=1e-4)
print(f"{sum(p.numel() for p in talnet.parameters()) / 1e6:.2f} million parameters")

# %% [markdown]
# That is too much for two cores. The `width` setting multiplies the maps of every layer and the units of the GRU, and
# leaves the depth and the frame rate alone. A layer's weights join its inputs to its outputs, so their number goes with
# the *square* of the width.

# %% tags=["hide-input"]
rows = {}
for divisor in (1, 2, 4, 8):
    network = sedlib.build_model("talnet", classes=10, width=1 / divisor)
    shape = network.architecture
    rows[f"1/{divisor}" if divisor > 1 else "1"] = {
        "maps": f"{shape.convs[0].maps} to {shape.convs[-1].maps}",
        "GRU units": f"2 × {shape.hidden}",
        "parameters": f"{sum(p.numel() for p in network.parameters()):,}",
    }
page.table(
    pd.DataFrame(rows).T.rename_axis("width", axis=1),
    "TALNet at four widths, for ten classes. We train the last.",
)

# %% [markdown]
# ## The experiment
#
# Apart from the network and the number of steps, the recipe is that of chapter 5. Besides the five poolings, we train
# linear softmax four more times, for the later sections. For each optimiser, with batch normalisation and without, we took
# the better of two learning rates on validation clips.

# %% tags=["experiment"]
FIVE = ["max", "average", "linear", "exponential", "attention"]
NARROW = dict(network="talnet", width=1 / 8, shifted=False)
SCALES = {
    "book": dict(NARROW, steps=600, validations=5),
    "quick": dict(NARROW, steps=100, validations=2, held_out=100),
    "paper": thesis.TALNET,  # Adam at 0.001, for 20,000 batches of 250 clips
}
recipe = book_recipe(chosen.corpus, **SCALES[chosen.scale])

poolings = ["max", "linear"] if chosen.scale == "quick" else FIVE
systems = {name: replace(recipe, pooling=name) for name in poolings}
systems["no batch norm"] = replace(recipe, batch_norm=False)
if chosen.scale == "book":  # the thesis's optimiser, in place of Muon
    systems["adam"] = replace(recipe, optimizer="adam", learning_rate=5e-3)
    systems["adam, no batch norm"] = replace(systems["adam"], batch_norm=False)
systems["targets only"] = replace(recipe, only_targets=True)

# %%
results = get_results(
    systems, seeds=chosen.seeds, device=chosen.device, retrain=chosen.retrain
)

# %% [markdown]
# ## Five poolings again
#
# AudioSet has tags and no times, so its customary scores need no thresholds: mAP, the mean AUC and $d'$, all from
# [chapter 2](02_scoring). They say how well a system *ranks* clips. For localisation the thesis turned to DCASE 2017,
# and we to the times of our own test clips, under thresholds tuned on validation tags.

# %% tags=["hide-input"]
source, first = results.source(), results["linear"][0]
METRICS = {
    "mAP": "ranking.map",
    "mAUC": "ranking.mauc",
    "d′": "ranking.d_prime",
    "tagging F1": "tags.tagging.f1",
    "error rate": "tags.segment.error_rate",
    "segment F1": "tags.segment.f1",
}


def measured(system, name):
    return table_score(results, system, METRICS[name]) / (100 if name == "d′" else 1)


def quote(prefix, name, chosen_systems):
    page.quote_means(prefix, {s: measured(s, name) for s in chosen_systems})


cells, labels = [], []
for s in poolings:
    digits = [2 if name == "d′" else 1 for name in METRICS]
    cells.append(
        [
            page.mean_and_spread(measured(s, n), d)
            for n, d in zip(METRICS, digits, strict=True)
        ]
    )
    cells.append(
        [f"({v:.{d}f})" for v, d in zip(thesis.TABLE_3_7[s], digits, strict=True)]
    )
    labels += [plots.title(s), "in the thesis"]
page.table(
    pd.DataFrame(cells, labels, list(METRICS)),
    "Our Table 3.7, in percent but for d′: the mean and standard deviation over seeds. In brackets, the thesis's figures, the first three on AudioSet and the others on DCASE 2017.",
    source=source,
)

figure, axes = plt.subplots(1, 3, figsize=(7, 2.3), sharey=True)
for ax, name in zip(axes, ["mAP", "segment F1", "error rate"], strict=True):
    plots.seed_points(ax, {s: measured(s, name) for s in poolings})
    ax.set(xlabel=f"{name} (%)")
page.show(
    figure,
    "Linear softmax has the best mean on all three scores, with attention close behind. Each point is a seed, and each bar a mean.",
    alt="mAP, segment F1 and error rate of TALNet under five poolings, with a point for each seed.",
    source=source,
)
page.verdict(CLAIMS[11](results), source)
for prefix, name in [("map", "mAP"), ("f1", "segment F1"), ("er", "error rate")]:
    quote(f"talnet_{prefix}", name, [s for s in systems if s != "targets only"])

# %% [markdown]
# As in chapter 5, linear softmax is first, and the two averages are last. Linear softmax has an error rate of
# {glue:text}`talnet_er_linear`%, clearly under max's {glue:text}`talnet_er_max`% and far under those of average and
# exponential softmax. The claim stays open for one reason: attention, at {glue:text}`talnet_er_attention`%, is too
# close for three seeds to tell apart.
#
# In the thesis, average and exponential softmax had the best mAP and segment F1. Here they have the worst of both. Their
# mAPs are {glue:text}`talnet_map_average`% and {glue:text}`talnet_map_exponential`% against
# {glue:text}`talnet_map_linear`%, perhaps again because our sounds fill so little of a clip. Nor is the deep network any better than the small one, though it had only half the
# steps: linear softmax's segment F1 is {glue:text}`talnet_f1_linear`%, where chapter 5's reached {glue:text}`05_five_poolings.ipynb::segment_linear:s`%. A narrow TALNet on 240 source recordings
# can compare poolings. It cannot show what the full one gains from two million clips.

# %% tags=["hide-input"]
if "examples" in first.data:  # only seed 0 keeps them
    shown = [s for s in ("max", "linear", "average") if s in results]
    clip = first["examples.0"]
    figure, axes = plt.subplots(1 + len(shown), figsize=(7, 5), sharex=True)
    top_hz = mel_for(recipe.corpus, 1).sample_rate / 2
    plots.spectrogram(axes[0], clip["spectrogram"], clip["seconds"], top_hz)
    for ax, s in zip(axes[1:], shown, strict=True):
        plots.class_lanes(ax, results[s][0], 0, s, tuned_on="tags")
        ax.set_title(plots.title(s), loc="left")
        ax.label_outer()
    page.play_example(first, 0)
    page.show(
        figure,
        "The errors of chapter 5, in a deep network. Max loses the clock under the rain and misses the sneeze, average pooling marks seconds of silence, and linear softmax finds all three sounds, with gaps. Grey is the reference, a line the frame probability, and a black bar a detection.",
        alt="A spectrogram above the frame probabilities and detections of TALNet under three poolings.",
        source=results.source(seeds=1),
    )

# %% [markdown]
# ## Why batch normalisation
#
# The thesis's shallow networks had none. For TALNet it reports that batch normalisation was essential, and gives no
# figure. After each convolution, the layer takes every map $a$, with its mean and variance over the
# batch, time and frequency, and puts out
#
# $$g \, \frac{a - \operatorname{mean}(a)}{\sqrt{\operatorname{var}(a) + 10^{-5}}} + b$$
#
# where the gain $g$ and the bias $b$ are learned. To see why depth should call for this, pass a few clips
# through the untrained network, and watch how much of the signal is left after each layer. Its weights start at random,
# at the scale that is known as Xavier's.

# %%
clips = load_corpus("synthetic", held_out=4).splits["test"]
batch = torch.stack([clips[i].features for i in range(4)])
spreads = {True: [], False: []}
for normed, found in spreads.items():
    network = sedlib.build_model("talnet", classes=10, width=1 / 8, batch_norm=normed)
    network.standardise(batch)
    for block in network.blocks:
        block.register_forward_hook(
            lambda _, __, output, found=found: found.append(output[0].std().item())
        )
    network(batch)

# %% tags=["hide-input"]
STYLES = {
    "linear": ("Muon", "-"),
    "no batch norm": ("Muon", "--"),
    "adam": ("Adam", "-"),
    "adam, no batch norm": ("Adam", "--"),
}
trained = [s for s in STYLES if s in results]
figure, axes = plt.subplots(1, 2, figsize=(7, 2.8))
for normed, found in spreads.items():
    label, style = ("with batch norm", "o-") if normed else ("without", "o--")
    axes[0].semilogy(range(1, 11), found, style, color=plots.INK, label=label, ms=3)
axes[0].set(
    xlabel="convolution", ylabel="standard deviation", title="before training"
)
axes[0].set_yticks([0.01, 0.1, 1], ["0.01", "0.1", "1"])
axes[0].minorticks_off()
axes[0].legend()
for s in trained:
    name, style = systems[s].optimizer.capitalize(), STYLES[s][1]
    ink = None if systems[s].optimizer == recipe.optimizer else plots.INK
    curves = 100 * results.over_seeds(s, "history.map")
    plots.seed_curves(axes[1], first["history.step"], curves, "linear", style, ink)
    axes[1].lines[-1].set_label(name if style == "-" else f"{name}, without")
axes[1].set(xlabel="step", ylabel="validation mAP (%)", title="during training")
axes[1].legend(loc="lower right", fontsize=8)
page.show(
    figure,
    "Without batch normalisation the signal fades with depth, and learning is slower: much slower under Adam, and only a little under Muon. Bands span the seeds.",
    alt="On the left, the spread of each convolution's output with and without batch normalisation. On the right, validation mAP during training for both, under Muon and under Adam.",
    source=f"{source}, on the right; live on the left",
)
page.verdict(CLAIMS[13](results), source)
page.quote("talnet", fading=round(spreads[True][-1] / spreads[False][-1]))

# %% [markdown]
# By the tenth convolution, the signal without batch normalisation is about {glue:text}`talnet_fading` times weaker than
# with it, so the GRU starts out nearly deaf. Under Adam, the thesis's optimiser, that costs a good deal: test mAP falls
# from {glue:text}`talnet_map_adam`% to {glue:text}`talnet_map_adam_no_batch_norm`%. Those runs also scatter so widely
# that three seeds do not show the drop to be over our margin of two points. The verdict is on those runs, and its
# differences have the margin taken off.
#
# Under Muon, mAP only falls from {glue:text}`talnet_map_linear`% to {glue:text}`talnet_map_no_batch_norm`%. Muon makes
# its step equally long in every direction of a layer's weights, which may stand in for some of what normalisation does.
# So whether a network *needs* a layer can depend on how it is trained.
#
# ## A few classes out of many
#
# DCASE 2017's 17 classes are among AudioSet's 527. So the thesis scored TALNet on DCASE with no further training: it kept
# 17 columns of the output, and tuned their thresholds. That beat a network trained on DCASE's own clips, on every score.
# It is transfer learning with nothing to adapt.
#
# We make every third class a **target**. The `targets only` system gets what DCASE's organisers collected: the clips that
# hold a target, with labels for the targets alone. Other sounds still occur in those clips, unnamed. The linear softmax
# system from above had all the clips and all the labels. Both take the same number of steps, and both are scored on the
# test clips that hold a target.

# %% tags=["hide-input"]
PAIR = {"linear": "all classes", "targets only": "targets only"}
THREE = ["tagging F1", "error rate", "segment F1"]
quoted = {"linear": thesis.TABLE_3_7["linear"][3:], "targets only": thesis.DCASE_ONLY}


def on_targets(system, name):
    return 100 * results.over_seeds(system, f"targets.{METRICS[name]}")


cells, labels = [], []
for s, label in PAIR.items():
    cells.append([page.mean_and_spread(on_targets(s, n)) for n in ["mAP", *THREE]])
    cells.append(["", *(f"({value})" for value in quoted[s])])
    labels += [label, "in the thesis"]
targets = first["targets.classes"]
page.table(
    pd.DataFrame(cells, labels, ["mAP", *THREE]),
    f"Scores in percent on the targets ({'; '.join(targets)}), in {first['targets.clips']} test clips. In brackets, the thesis's figures for linear softmax on DCASE 2017.",
    source=source,
)
page.verdict(CLAIMS[12](results), source)
for prefix, name in [("tag", "tagging F1"), ("f1", "segment F1")]:
    page.quote_means(f"targets_{prefix}", {s: on_targets(s, name) for s in PAIR})

# %% [markdown]
# We find no clear difference. Tagging F1 is {glue:text}`targets_tag_linear`% with all the classes and
# {glue:text}`targets_tag_targets_only`% with the targets alone, and segment F1 is {glue:text}`targets_f1_linear`%
# against {glue:text}`targets_f1_targets_only`%. Keeping a few columns of a general network did no visible harm, which
# is useful in itself, but we cannot say that it helped.
#
# Our test keeps the network and the steps equal, and the thesis's does not. Its two systems also differ fortyfold in their clips,
# and the one that was trained on DCASE alone is the shallow network of its Fig. 3.4(b), with a tenth of the parameters.
# Its gain may come from either.
#
# ## At full size
#
# With `scale="paper"` and `corpus="audioset"`, this chapter trains the full network on the thesis's schedule, keeps
# DCASE's held-out clips out of its training, and takes DCASE's 17 classes as the targets. We have not done so: it needs
# the audio and a GPU. [Paper scale](../paper_scale.md) says how, and how the trained network then labels AudioSet with
# the times and the order that [chapters 8](08_ctc) and [9](09_ctl) learn from.
#
# ## What to remember
#
# - A network for localisation may give up frequency, but must keep time.
# - With ten convolutions as with four, max misses and the two averages spill over. Linear softmax is still the one to
#   start with.
# - In a deep stack with Xavier's weights the signal fades. Batch normalisation mends that, and seemed to
#   matter more under Adam than under Muon.
# - To use a network on a few of its classes, keep their columns and tune their thresholds.
# - All this is at an eighth of the width, over three seeds. An inconclusive verdict is a limit of the experiment, and
#   no evidence against the claim.
#
# ## Exercises
#
# ```{exercise} How far a frame can hear
# :label: ex-reach
# **Derive.** Leave out the GRU. How many seconds of features can affect one output frame of TALNet? Feature frames are 25 ms apart.
# ```
#
# ```{solution-start} ex-reach
# :class: dropdown
# ```
# A 3 × 3 convolution adds one frame to each side, at the rate at which it runs. Two run at the features' rate, two at
# half of it and six at a quarter, which makes $2 + 4 + 24 = 30$ feature frames to each side of the four that the output
# frame covers. That is 64 frames, or 1.6 s. Anything longer is the GRU's business. A gradient shows which frames matter.

# %%
network = sedlib.build_model("talnet", classes=1, width=1 / 8, hidden=0).eval()
features = torch.randn(16, 200, 64, requires_grad=True)
network(features)[:, 25].sum().backward()
print(features.grad.any(dim=2).any(dim=0).sum().item(), "frames")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Where the parameters are
# :label: ex-parameters
# **Predict, then run.** Which single part of the full network has the most parameters? Does the first block or the
# last take more multiplications?
# ```
#
# ```{solution-start} ex-parameters
# :class: dropdown
# ```
# The GRU: two directions, three gates, and $512 \times (1024 + 512)$ weights for each, or 4.7 million. A convolution
# costs its weights times the places at which it is applied. The first block has few weights and $400 \times 64$ places,
# and the last has 370 times the weights and $100 \times 4$ places, a 64th as many. So the last costs about six times more.
# The library numbers its convolutions from 0: our first block is 0 and 1, and our last is 8 and 9.

# %%
for name in (
    "blocks.0.conv",
    "blocks.1.conv",
    "blocks.8.conv",
    "blocks.9.conv",
    "gru",
):
    count = sum(p.numel() for p in talnet.get_submodule(name).parameters())
    print(f"{name}: {count:,}")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} A better start
# :label: ex-kaiming
# **Derive.** Xavier's initialisation keeps the variance of a signal through a *linear* layer with as many outputs as inputs. A ReLU
# then zeroes half of the values. By what factor should the weights be larger to make up for it? Try it on the network
# without batch normalisation.
# ```
#
# ```{solution-start} ex-kaiming
# :class: dropdown
# ```
# The ReLU halves the mean square, so the weights need $\sqrt 2$. That is Kaiming He's initialisation. It stops the fading
# at the start, though nothing then holds the scale steady while the weights change.

# %%
network = sedlib.build_model("talnet", classes=10, width=1 / 8, batch_norm=False)
network.standardise(batch)
for block in network.blocks:
    nn.init.kaiming_uniform_(block.conv.weight, nonlinearity="relu")
    block.register_forward_hook(
        lambda _, __, out: print(f"{out[0].std():.2f}", end=" ")
    )
with torch.no_grad():
    network(batch)

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Batch normalisation by hand
# :label: ex-normalise
# **Code.** Write `normalise(maps)`, as the layer works in training while its gain is 1 and its bias 0.
# ```
#
# ```{solution-start} ex-normalise
# :class: dropdown
# ```
# Each map has one mean and one variance, and the variance divides by the number of values. So in training, a clip's
# output depends on the others in its batch. Afterwards the layer uses running averages, which is why you call `eval()`.


# %% tags=["answer"]
def normalise(maps):
    """(clip, map, time, band) -> the same shape."""
    variance, mean = torch.var_mean(maps, (0, 2, 3), correction=0, keepdim=True)
    return (maps - mean) / (variance + 1e-5).sqrt()


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    uneven = torch.randn(2, 3, 4, 2) * torch.tensor([0.01, 1, 5])[:, None, None] + 0.1
    assert torch.allclose(normalise(uneven), nn.BatchNorm2d(3)(uneven), atol=1e-3)
