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
# # 7. Time aggregation operators
#
# So far every network has classified each frame, and then pooled the *answers*. There is another way round: pool the
# *features* of the frames into one vector, and classify that. {cite:t}`joshi2018` took the winner of DCASE 2017's tagging
# task, the gated network of {cite:t}`xu2018`, tried several such operators in it, and raised its F1 by two points.
#
# We rebuild their systems and test their three claims. Then we ask what pooling features gives up, and test a guess
# that the thesis makes about the same network. Table numbers in this chapter are Joshi et al.'s.

# %% tags=["parameters"]
# Figures and verdicts follow these parameters. The prose is about the published runs.
corpus = "esc10"  # or "synthetic", which needs no download; or "dcase2017"
scale = "book"  # or "quick", for three minutes in all; or "paper"
seeds = None  # a count or a list; None is 3, or 1 at the quick scale
device = "auto"  # a GPU if there is one
retrain = False  # train even where a record exists

# %% tags=["hide-input", "setup"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

import sedlib
from sedlib.data import OFFICIAL, mel_for
from sedlib.metrics import Counts
from sedlib.report import (
    book_recipe,
    get_results,
    higher,
    joshi,
    page,
    plots,
    read_parameters,
)
from sedlib.report.claims import CLAIMS, SETS, split_for, table_score, tagging_f1

chosen = read_parameters(globals(), book_seeds=3, official=OFFICIAL)
plots.use_style()

# %% [markdown]
# ## The gated network
#
# A ReLU lets a value through if that same value is positive. A **gated linear unit** asks a second filter. With two
# convolutions $W$ and $V$ of the same input $X$, it puts out
#
# $$(W * X) \, \sigma(V * X)$$
#
# so that one filter says *what* and the other *whether*.

# %%
torch.manual_seed(0)
gated = sedlib.build_model("gated", classes=17, attention=True)
block, x = gated.blocks[0], torch.randn(1, 1, 240, 64)  # (clip, map, time, band)

values, gates = block.norm(block.conv(x)).chunk(2, dim=1)  # 64 maps each
assert torch.allclose(values * gates.sigmoid(), block(x, torch.tensor([240]))[0])

# %% [markdown]
# The paper's **benchmark** reads 240 frames of 64 bands, and has these parts.
#
# | Part | Output | Note |
# |---|---|---|
# | Four blocks of two gated convolutions, each block ending in a **t-f operator** | 30 × 4 × 64 | Time × frequency × maps. All four halve frequency, and three halve time. |
# | A plain convolution, and a maximum over frequency | 30 × 256 | |
# | Two bidirectional GRUs, gated in the same way | 30 × 256 | One gives the values, and has no tanh. The other gates them, with a sigmoid for its tanh. |
# | A sigmoid for each frame and class, pooled by attention | classes | Each frame's weights are a softmax over the *classes* |
#
# A t-f operator shrinks a map over time, frequency or both. The benchmark's is the usual maximum over both. The paper
# tries three others: a maximum over frequency alone, which keeps all 240 frames; a mean over time of that maximum; and a
# mean over frequency alone.
#
# ## Three ways to sum up a clip
#
# A **t-operator** replaces the last row of that table. It turns the GRUs' outputs $h_1, \dots, h_n$ into one vector $h$,
# coordinate by coordinate, and a linear layer with a sigmoid classifies $h$. The mean and the maximum are the obvious
# ones. The paper's own is the **max of means**, the best average over any $k$ frames in a row:
#
# $$h = \max_i \; \frac{1}{k} \sum_{j=i}^{i+k-1} h_j$$


# %%
def max_of_means(h, k):  # (clip, frame, feature) -> (clip, feature)
    return h.unfold(1, k, 1).mean(dim=3).amax(dim=1)


h = torch.randn(2, 240, 8)
for k, method in [(1, "max"), (24, "max_of_means"), (240, "mean")]:
    assert torch.allclose(max_of_means(h, k), sedlib.aggregate(h, method), atol=1e-6)

# %% [markdown]
# As the check shows, the window slides between the other two: $k = 1$ is the maximum, and $k = n$ the mean. The paper does
# not give its window. Ours is 24 frames, or one second, fixed before any run. To see why something in between might be
# best, picture a feature that responds to a sound, and now and then to a click.

# %% tags=["hide-input"]
time = (np.arange(240) + 0.5) / 24
noise = np.random.default_rng(0).normal(0, 0.05, (2, 240))
traces = {
    "a sound of 1.5 s": noise[0] + 0.7 * (abs(time - 4) < 0.75),
    "only a click": noise[1] + 1.0 * (np.arange(240) == 150),
}
figure, axes = plt.subplots(1, 2, figsize=(7, 2.4), sharey=True)
for ax, (name, trace) in zip(axes, traces.items(), strict=True):
    ax.plot(time, trace, color="#999999", linewidth=0.8)
    for k, label, style in [
        (1, "max", ":"),
        (24, "max of means", "-"),
        (240, "mean", "--"),
    ]:
        level = max_of_means(torch.tensor(trace)[None, :, None], k).item()
        ax.axhline(
            level, color=plots.INK, linestyle=style, linewidth=1.2, label=label
        )
    ax.set(title=name, xlabel="time (s)", xlim=(0, 10))
axes[0].set(ylabel="feature")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
page.show(
    figure,
    "The max ranks the click above the sound, and the mean all but loses both. The max of means keeps the sound and drops the click.",
    alt="A feature over time for a sustained sound and for a click, with the levels that three operators give.",
)

# %% [markdown]
# ## The experiment
#
# At full width these networks cost as much as [TALNet](06_talnet), so we again train them at an eighth. As in the paper,
# classes take turns in the batches, thresholds are tuned for each class, and a system's prediction is the average of its
# last few checkpoints. All t-operators follow the maximum over frequency, which keeps every frame. The learning rate was
# chosen for the benchmark and the max of means, and the batch size for the latter.
#
# The paper also has two networks with ReLUs. **ReLU convolutions** has five plain blocks, of 16 to 256 maps, before the
# gated GRUs. **ReLU CNRNN** also replaces those by one GRU with a ReLU for its tanh. Both use the max of means. The paper
# also tries the latter with attention in place of the t-operator, and with a "(2,2) pool", which we take to be the
# benchmark's t-f operator.

# %% tags=["experiment"]
SCALES = {
    "book": dict(width=1 / 8, steps=800, batch_size=8, validations=6, average=3),
    "quick": dict(
        width=1 / 8, steps=120, batch_size=8, validations=2, average=2, held_out=80,
    ),
    "paper": dict(  # from Xu et al.'s code: 30 epochs of 100 batches
        output_bias=0.0, augment=False, balance=True, schedule="constant",
        optimizer="adam", learning_rate=1e-3, weight_decay=0.0, max_gradient=0.0,
        steps=3000, batch_size=44, validations=30, average=10,
    ),
}  # fmt: skip
recipe = book_recipe(
    chosen.corpus, feature_rate=24, keep="last", shifted=False, **SCALES[chosen.scale]
)
attending = replace(recipe, pooling="attention")
every_frame = replace(recipe, network="gated_max_freq")
best = replace(every_frame, t_operator="max_of_means")

systems = {
    "benchmark": replace(attending, network="gated"),
    "max freq": replace(attending, network="gated_max_freq"),
    "max of means": best,
    "probabilities: linear": every_frame,
}
if chosen.scale != "quick":  # the quick scale stops at those four
    systems |= {
        "mean time, max freq": replace(attending, network="gated_mean_time"),
        "mean freq": replace(attending, network="gated_mean_freq"),
        "mean": replace(every_frame, t_operator="mean"),
        "max": replace(every_frame, t_operator="max"),
        "ReLU convolutions": replace(best, network="relu_convolutions"),
        "ReLU CNRNN": replace(best, network="relu_cnrnn"),
        "ReLU CNRNN, no t-operator": replace(attending, network="relu_cnrnn"),
        "ReLU CNRNN, (2,2) pool": replace(best, network="relu_cnrnn_2x2"),
        "window 6": replace(best, window=6),
        "window 96": replace(best, window=96),
        "probabilities: average": replace(every_frame, pooling="average"),
        "probabilities: max": replace(every_frame, pooling="max"),
    }
if chosen.scale == "book":
    systems["constant rate"] = replace(systems["benchmark"], schedule="constant")
    cheap = {  # the fastest network, with and without the t-operator
        "max of means": systems["ReLU CNRNN, (2,2) pool"],
        "attention": replace(attending, network="relu_cnrnn_2x2"),
    }
    for name, system in cheap.items():
        systems[f"{name}, short"] = system
        systems[f"{name}, long"] = replace(system, width=1 / 4, steps=2400)

# %%
results = get_results(
    systems, seeds=chosen.seeds, device=chosen.device, retrain=chosen.retrain
)

# %% [markdown]
# The paper scores tagging alone, by micro F1, on two sets. It tunes its thresholds on the *development* set, which
# flatters that score, and our validation clips play that part. Our test clips stand for its *evaluation* set.
#
# ## The t-f operators

# %% tags=["hide-input"]
source, first = results.source(), results["benchmark"][0]


def errors(system, part):
    path = f"scores.{split_for(results, part)}.tags.tagging"
    return [
        Counts(*(r[f"{path}.{n}"] for n in ("tp", "fp", "fn")))
        for r in results[system]
    ]


def tables(names, numbers):
    """A pair of the paper's tables, with its F1 beside ours."""
    rows = {}
    for part in SETS:
        for s in (s for s in names if s in results):
            found = errors(s, part)
            rows[part, s] = {
                "F1": page.mean_and_spread(tagging_f1(results, s, part)),
                "precision": 100 * np.mean([c.precision for c in found]),
                "recall": 100 * np.mean([c.recall for c in found]),
                "the paper's F1, precision, recall": "({}, {}, {})".format(
                    *joshi.SCORES[s][part]
                ),
            }
    if rows:
        caption = f"Our Tables {numbers}, in percent, as means over seeds, with the standard deviation of F1. The paper's figures are on DCASE 2017."
        page.table(
            pd.DataFrame.from_dict(rows, orient="index"), caption, source=source
        )


tables(["benchmark", "max freq", "mean time, max freq", "mean freq"], "1 and 2")
page.verdict(CLAIMS[24](results), source)
page.quote_means("joshi", {s: tagging_f1(results, s) for s in systems})
page.quote("joshi", parameters=f"{first['parameters']:,}")

# %% [markdown]
# The gated network has only {glue:text}`joshi_parameters` parameters at this width, and its benchmark reaches an
# evaluation F1 of {glue:text}`joshi_benchmark`%. Mean over frequency is last on both sets, as in the paper. That fits
# the idea that a maximum keeps a narrow harmonic which a mean would dilute. But at {glue:text}`joshi_mean_freq`% it is
# hardly behind max over frequency, at {glue:text}`joshi_max_freq`%, and those two differ in nothing else.
#
# The wider gap on the evaluation set lies elsewhere: the two operators that shrink *time* beat the two that do not.
# They give the convolutions a longer reach, and the GRUs an eighth as many steps. The paper's evaluation set has the
# same order.
#
# ## The t-operators

# %% tags=["hide-input"]
tables(["benchmark", "mean", "max", "max of means"], "3 and 4")
page.verdict(CLAIMS[25](results), source)

# %% [markdown]
# The paper's main result turns over. All three t-operators are well *behind* the benchmark, the max of means with
# {glue:text}`joshi_max_of_means`% against {glue:text}`joshi_benchmark`%. Part of that is the price of keeping every
# frame, which we saw above. But attention on those same layers has {glue:text}`joshi_max_freq`%, so the operators lose
# too. Among themselves they do rank as in the paper, though by little.
#
# Our networks are narrow and our runs short, and that may not be fair to them. A t-operator must pack every sound of
# the clip into one vector, here of 32 numbers against the paper's 256, and our clips hold up to four classes. After
# seeing the first results, we therefore took the fastest network of this chapter, which is the ReLU one with (2,2)
# pools, and trained it again, twice as wide and three times as long.

# %% tags=["hide-input"]
if "attention, long" in results:
    budgets = {"short": "width 1/8, 800 steps", "long": "width 1/4, 2,400 steps"}
    rows = {}
    for budget, label in budgets.items():
        pair = {name: tagging_f1(results, f"{name}, {budget}") for name in cheap}
        gap = higher("", pair["attention"], pair["max of means"])
        rows[label] = {name: page.mean_and_spread(f1) for name, f1 in pair.items()}
        rows[label]["attention's lead"] = gap.estimate
        rows[label]["90% interval"] = "{:.1f} to {:.1f}".format(*gap.interval)
        page.quote("lead", **{budget: gap.estimate})
    page.table(
        pd.DataFrame.from_dict(rows, orient="index"),
        "With more width and more steps, the max of means nearly catches up with attention. Evaluation F1 in percent, for the ReLU CNRNN with (2,2) pools.",
        source=source,
    )

# %% [markdown]
# Both gain a great deal, and attention's lead shrinks from {glue:text}`lead_short` points to {glue:text}`lead_long`. So
# our verdict is mostly one about small budgets. It is no refutation of a gain of two points at full size, and we have
# not seen such a gain either. We changed the width and the steps together, and cannot say which mattered.
#
# ### The window

# %% tags=["hide-input"]
WINDOWS = {"max": 1, "window 6": 6, "max of means": 24, "window 96": 96, "mean": 240}
windows = {s: k for s, k in WINDOWS.items() if s in results}
figure, ax = plt.subplots(figsize=(7, 2.6))
for s, k in windows.items():
    f1 = tagging_f1(results, s)
    ax.scatter([k] * len(f1), f1, 22, plots.INK, alpha=0.6, linewidth=0)
means = [tagging_f1(results, s).mean() for s in windows]
ax.semilogx(list(windows.values()), means, color=plots.INK, label="max of means")
attention = tagging_f1(results, "max freq")
ax.axhspan(
    attention.min(), attention.max(), color=plots.colour("attention"), alpha=0.2, lw=0
)
ax.axhline(
    attention.mean(),
    color=plots.colour("attention"),
    label="attention, on the same layers",
)
ax.set_xticks(list(WINDOWS.values()), ["1 (max)", "6", "24", "96", "240 (mean)"])
ax.set(xlabel="window (frames, 24 a second)", ylabel="evaluation F1 (%)")
ax.minorticks_off()
ax.legend()
page.show(
    figure,
    "A window of a quarter of a second does best, and long ones do worst. Each point is a seed; the band spans attention's seeds.",
    alt="Tagging F1 against the window of the max of means, with a point for each seed, beside that of attention.",
    source=source,
)

# %% [markdown]
# The idea behind the max of means does show: a window in between beats both ends. Six frames give
# {glue:text}`joshi_window_6`%, against {glue:text}`joshi_max`% for the max and {glue:text}`joshi_mean`% for the mean.
# Our guess of one second was too long for these sounds. The seeds overlap, and we picked the best of five after the
# fact, so take the shape of the curve more seriously than its peak.
#
# ## Gates or ReLUs

# %% tags=["hide-input"]
RELU = [s for s in joshi.SCORES if s.startswith("ReLU")]
tables(["max of means", *RELU], "5 and 6")
page.verdict(CLAIMS[26](results), source)

# %% [markdown]
# With the same t-operator, the ReLU networks reach {glue:text}`joshi_ReLU_convolutions`% and
# {glue:text}`joshi_ReLU_CNRNN`%, and the gated one {glue:text}`joshi_max_of_means`%. We count it a match if they are no
# more than two points worse. That holds on the development set, and on the evaluation set the seeds scatter too much to
# say. Nothing here suggests that the gates earn their second set of filters.
#
# Of the two ablations, the (2,2) pool costs a little, as in the paper. Taking the t-operator away, which cost the paper
# a point, does no harm here: it gives {glue:text}`joshi_ReLU_CNRNN_no_t_operator`%.
#
# ## Class by class
#
# The paper also counts each system's **net wins**: the classes on which its F1 is above the benchmark's, less those on
# which it is below. We compare means over seeds.


# %% tags=["hide-input"]
def by_class(system, part):
    return 100 * np.nan_to_num([c.class_f1 for c in errors(system, part)])


def net_wins(ours, theirs):
    return int(np.sign(ours - theirs).sum())


for part, number in zip(SETS, (7, 8), strict=True):
    rows, base = {}, by_class("benchmark", part).mean(axis=0)
    for s in (s for s in ["benchmark", *joshi.NET_WINS] if s in results):
        f1 = by_class(s, part).mean(axis=0)
        theirs = joshi.NET_WINS.get(s, {}).get(part)
        wins = f"{net_wins(f1, base):+} ({theirs:+})" if theirs else ""
        rows[s] = {"net wins": wins} | dict(zip(first["classes"], f1, strict=True))
    page.table(
        pd.DataFrame.from_dict(rows, orient="index"),
        f"Our Table {number}: each class's F1 in percent on the {part} set. In brackets, the paper's net wins among its 17 classes.",
        source=source,
        digits=0,
    )
if "sneeze" in first["classes"]:
    column = first["classes"].index("sneeze")
    page.quote_means("sneeze", {s: by_class(s, SETS[1])[:, column] for s in systems})

# %% [markdown]
# Where the paper has only net wins, we have almost only net losses. One class stands out. The sneeze is the shortest
# sound, and one of the rarest. The benchmark has an evaluation F1 of {glue:text}`sneeze_benchmark`% on it and the max
# {glue:text}`sneeze_max`%, but the max of means has {glue:text}`sneeze_max_of_means`%. To a window of one second a
# sneeze is much like the click of our first figure, and six frames bring it back to {glue:text}`sneeze_window_6`%. The
# window cannot be the whole story, since the ReLU network with no t-operator fails on the sneeze too. Thresholds for
# the best *micro* F1 also deepen such a failure: they all but switch off a class that is ranked badly.
#
# ## Features or probabilities?
#
# Let the classifier have weights $a$ and bias $b$, so that a frame alone would get the logit $z_i = a \cdot h_i + b$.
# The classifier is linear, so the *mean* of the features gives the mean of those logits:
#
# $$y = \sigma\Big(\frac{1}{n} \sum_i z_i\Big)$$
#
# Average pooling, from [chapter 3](03_pooling_gradients), has the sigmoid inside the sum. That one move matters. A
# probability stops at 1, so to tag a clip that is mostly silence, average pooling must mark the silence too. A logit has no
# ceiling, and a few frames can carry the clip.
#
# The *maximum* of the features is another matter. Each coordinate takes its own best frame, so $h$ may be a vector that no
# frame ever had. Suppose that a class needs two features at once.

# %%
a, b = torch.tensor([6.0, 6.0]), -9.0
h = torch.tensor([[[1.0, 0.0], [0.0, 0.0], [0.0, 1.0]]])  # never both at once

frames = (h @ a + b).sigmoid()
print(f"max of probabilities: {frames.max():.2f}")
print(f"max of features: {(sedlib.aggregate(h, 'max') @ a + b).sigmoid().item():.2f}")

# %% [markdown]
# Pooling features can piece together evidence from different moments, rightly or wrongly. The price is that the clip's
# answer is no longer a summary of answers for its frames, and the paper reports no localisation. We can still try: apply
# the classifier to each frame, as in $z_i$ above, though no loss ever asked that to make sense. Segments are then scored by
# linear softmax. Every system below has the same layers up to the GRUs.

# %% tags=["hide-input"]
HEADS = {
    "mean": "features: mean",
    "max": "features: max",
    "max of means": "features: max of means",
    "probabilities: average": "probabilities: average",
    "probabilities: max": "probabilities: max",
    "max freq": "probabilities: attention",
    "probabilities: linear": "probabilities: linear",
}
heads = {s: name for s, name in HEADS.items() if s in results}
panels = {
    "tagging F1": lambda s: tagging_f1(results, s),
    "segment F1": lambda s: table_score(results, s, "tags.segment.f1"),
    "error rate": lambda s: table_score(results, s, "tags.segment.error_rate"),
}
figure, axes = plt.subplots(1, 3, figsize=(7, 2.9), sharey=True)
for ax, (label, get) in zip(axes, panels.items(), strict=True):
    plots.seed_points(ax, {name: get(s) for s, name in heads.items()})
    ax.set(xlabel=f"{label} (%)")
    page.quote_means(f"head_{label.split()[0]}", {s: get(s) for s in heads})
page.show(
    figure,
    "Of the t-operators, only the max of means leaves frame scores of much use. Linear softmax and attention lead on both F1s. Each point is a seed, and each bar a mean.",
    alt="Tagging F1, segment F1 and error rate of three ways to pool features and four ways to pool probabilities, with a point for each seed.",
    source=source,
)

if "examples" in first.data:  # only seed 0 keeps them
    shown = ["max of means", "max freq", "probabilities: linear"]
    clip = results[shown[0]][0]["examples.0"]
    figure, axes = plt.subplots(4, figsize=(7, 5), sharex=True)
    top_hz = mel_for(recipe.corpus, 1).sample_rate / 2
    plots.spectrogram(axes[0], clip["spectrogram"], clip["seconds"], top_hz)
    for ax, s in zip(axes[1:], shown, strict=True):
        plots.class_lanes(ax, results[s][0], 0, HEADS[s])
        ax.set_title(plots.title(HEADS[s]), loc="left")
        ax.label_outer()
    page.play_example(first, 0)
    page.show(
        figure,
        "The classifier of the max of means does follow the longer sounds, frame by frame. All three hear rain before it starts, and attention also hears a clock in the sneeze. Grey is the reference.",
        alt="A spectrogram above the frame probabilities of three systems for the classes in the clip.",
        source=results.source(seeds=1),
    )

# %% [markdown]
# The mean of the features tags better than the average of the probabilities, {glue:text}`head_tagging_mean`% against
# {glue:text}`head_tagging_probabilities_average`%, as the missing ceiling suggests. Yet its frames are useless, with an
# error rate of {glue:text}`head_error_mean`%: the logits only had to be right on average. The max of the features has a
# segment F1 of {glue:text}`head_segment_max`%, against {glue:text}`head_segment_probabilities_max`% for the max of the
# probabilities, since no single frame need look like the vector that was classified.
#
# The max of means localises surprisingly well, at {glue:text}`head_segment_max_of_means`%. Its window is as long as a
# segment, which may be why. Still, linear softmax has {glue:text}`head_segment_probabilities_linear`%, and tags better
# too.
#
# ### The thesis's conjecture
#
# At the end of its §3.2.3, having compared error rates and segment F1, the thesis guesses that Xu et al.'s system would do
# better with linear softmax in place of its attention {cite:p}`wang2018`. It does not try. The network that keeps every
# frame is the one that Xu et al. used for detection, so we can.

# %% tags=["hide-input"]
tests = {}
for label, get in panels.items():
    ours, theirs = get("probabilities: linear"), get("max freq")
    test = higher("", *((theirs, ours) if label == "error rate" else (ours, theirs)))
    tests[label] = {
        "attention": page.mean_and_spread(theirs),
        "linear softmax": page.mean_and_spread(ours),
        "p": f"{test.p:.3f}",
        "linear is better": test.outcome,
    }
page.table(
    pd.DataFrame(tests).T,
    "The gated network that keeps every frame, under its own attention and under linear softmax, in percent; with Welch's test.",
    source=source,
)

# %% [markdown]
# The two are level, as far as we can see, on both F1s. The error rate leans the thesis's way, with
# {glue:text}`head_error_probabilities_linear`% against {glue:text}`head_error_max_freq`%, but attention's scatters too
# much for that to be significant. So the conjecture stays open. Linear softmax does get there with one layer fewer.
#
# ## Averaging over checkpoints
#
# Every score above is that of an average over the last three checkpoints. The records also score each checkpoint alone.

# %% tags=["hide-input"]
split = split_for(results, "evaluation")


def alone(system):  # (seed, checkpoint)
    return 100 * np.array(
        [[c[split]["f1"] for c in r["checkpoints"]] for r in results[system]]
    )


groups = {"benchmark": ["benchmark"]}
groups["all the paper's systems"] = [s for s in joshi.SCORES if s in results]
if "constant rate" in results:
    groups["benchmark, at a constant rate"] = ["constant rate"]
rows = {
    name: {
        "a checkpoint, on average": np.mean([alone(s) for s in members]),
        "the last": np.mean([alone(s)[:, -1] for s in members]),
        "their averaged prediction": np.mean(
            [tagging_f1(results, s) for s in members]
        ),
    }
    for name, members in groups.items()
}
page.table(pd.DataFrame(rows).T, "Evaluation F1 in percent.", source=source)

# %% [markdown]
# At a constant learning rate, as Xu et al. train, the weights never settle, and averaging is worth a few points over a
# typical checkpoint. Our schedule lowers the rate to zero, which settles them by itself. The last checkpoint is then as
# good as the average, or a little better.
#
# ## What to remember
#
# - A t-operator pools features before the classifier. A pooling function pools probabilities after it.
# - The max of means lies between the max and the mean, and can beat both. Its window must suit the shortest sound.
# - In small networks with short training, t-operators tag worse than attention. With more of both, the gap nearly
#   closes.
# - A t-operator never asks the frame scores to make sense, and only the max of means leaves useful ones.
#   If you need to know *when*, pool probabilities.
# - Averaging checkpoints helps at a constant learning rate. Lowering the rate helps more, and leaves it nothing to add.
#
# ## Exercises
#
# ```{exercise} Who gets the gradient
# :label: ex-window-gradient
# **Derive.** Under the max of means, how many frames of one feature get a gradient, and how large is it? Of a vector of 32 features,
# how many frames might get some? Compare max pooling of probabilities.
# ```
#
# ```{solution-start} ex-window-gradient
# :class: dropdown
# ```
# The $k$ frames of the best window get $1/k$ each. Every feature has its own best window, so up to $32k$ frames take part,
# which can be the whole clip. Max pooling of probabilities reaches one frame for each class.

# %%
h = torch.randn(1, 240, 32, requires_grad=True)
sedlib.aggregate(h, "max_of_means", window=24).sum().backward()
reached = h.grad[0] > 0
print(reached[:, 0].sum().item(), "frames of one feature;", end=" ")
print(reached.any(dim=1).sum().item(), "frames in all")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} A longer recording
# :label: ex-longer-recording
# **Predict, then run.** A tagger was trained on clips of 10 s. You give it the same sound followed by 50 s of silence, in which every feature is
# zero. What happens to $h$ under each of the three operators? Then try it with `sedlib.aggregate`.
# ```
#
# ```{solution-start} ex-longer-recording
# :class: dropdown
# ```
# The mean shrinks to a sixth, and the sound may be missed. The other two keep any coordinate that was positive, so they
# carry over to other lengths far better. A coordinate that was negative throughout rises to zero.

# %%
sound = torch.tensor([2.0, -1.0]).expand(1, 240, 2)
longer = torch.cat([sound, torch.zeros(1, 1200, 2)], dim=1)
for method in ("mean", "max", "max_of_means"):
    print(method, sedlib.aggregate(longer, method)[0].numpy().round(2))

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Net wins by luck
# :label: ex-net-wins
# **Derive.** Suppose that a system is no better than the benchmark, and that each of 17 classes is a toss of a coin. How often does it
# reach net wins of +7, the paper's best on its evaluation set? How often does at least one of seven such systems?
# ```
#
# ```{solution-start} ex-net-wins
# :class: dropdown
# ```
# It needs 12 wins of 17, which happens about 7% of the time, and to one of seven independent systems about 40% of the time.
# The systems are not independent, since all are measured against one run of the benchmark: if that run was unlucky, all win
# together. Net wins from one seed are weak evidence.

# %%
from scipy import stats

once = stats.binom.sf(11, 17, 0.5)
print(f"one system: {once:.0%}; any of seven: {1 - (1 - once) ** 7:.0%}")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Any window at one price
# :label: ex-running-sum
# **Code.** The `max_of_means` of this chapter adds up $k$ frames for every window. Write `by_running_sum(h, k)`, whose cost
# does not grow with $k$.
# ```
#
# ```{solution-start} ex-running-sum
# :class: dropdown
# ```
# A window's sum is the difference of two running totals. The total must start from zero, or the first window is lost.


# %% tags=["answer"]
def by_running_sum(h, k):
    """(clip, frame, feature) -> (clip, feature)."""
    totals = torch.nn.functional.pad(h, (0, 0, 1, 0)).cumsum(dim=1)
    return (totals[:, k:] - totals[:, :-k]).amax(dim=1) / k


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    h = torch.randn(4, 30, 8)
    for k in (1, 7, 29, 30):
        exact = sedlib.aggregate(h, "max_of_means", window=k)
        assert torch.allclose(by_running_sum(h, k), exact, atol=1e-5)
