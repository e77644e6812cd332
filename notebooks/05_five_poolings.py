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
#
# [Chapter 3](03_pooling_gradients) made predictions from the gradients alone. Max pooling should miss. Average,
# exponential softmax and attention should raise false alarms. Linear softmax should strike a balance. The thesis
# found just that on YouTube clips of vehicles and alarms {cite:p}`wang2018`. Does it hold for other sounds, another
# network and another optimiser?
#
# We train one network five ways from tags, and once from times to see how much the tags leave out. Then we put seven
# of the thesis's claims to a test. Noisy-or had its turn in [chapter 4](04_max_and_noisy_or), and sits this one out.

# %% tags=["parameters"]
# Figures and verdicts follow these parameters. The prose is about the published runs.
corpus = "esc10"  # or "synthetic", which needs no download
scale = "book"  # or "quick", for three minutes in all; or "paper"
seeds = None  # a count or a list; None is 5, or 1 at the quick scale
device = "auto"  # a GPU if there is one
retrain = False  # train even where a record exists

# %% tags=["hide-input", "setup"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

import sedlib
from sedlib.data import mel_for
from sedlib.metrics import order_confusions
from sedlib.report import (
    Experiment,
    book_recipe,
    correlated,
    get_results,
    page,
    plots,
    read_parameters,
    thesis,
)
from sedlib.report.claims import CLAIMS, class_f1, counts, score

chosen = read_parameters(globals(), book_seeds=5, official=["dcase2017"])
plots.use_style()

# %% [markdown]
# ## One training step
#
# A weakly supervised detector is an ordinary network with a pooling function before its loss. Here is the whole
# of a step, for linear softmax. The event times never enter it.

# %% name="step"
torch.manual_seed(0)
network = sedlib.build_model("small", classes=10)
features, tags = torch.randn(4, 400, 64), torch.eye(4, 10)  # stand-ins for four clips

logits = network(features)  # (clip, frame, class)
frames = logits.sigmoid()
clips = (frames**2).sum(dim=1) / frames.sum(dim=1)  # (clip, class)
loss = torch.nn.functional.binary_cross_entropy(clips, tags)
loss.backward()

assert torch.isclose(loss, sedlib.mil_loss(logits, tags, "linear"))

# %% [markdown]
# ## The experiment
#
# All the systems share the network and the recipe of [chapter 4's sound events](04_max_and_noisy_or.ipynb#sound-events-and-a-baseline-with-no-pooling).
# For a given seed, the poolings start from the same weights and see the same batches.
#
# Most of our search for that recipe used linear
# softmax, with spot checks on max, attention and strong labels, so any bias in it favours linear softmax.

# %% tags=["experiment"]
FIVE = ["max", "average", "linear", "exponential", "attention"]
SCALES = {
    "book": {},  # the defaults
    "quick": dict(steps=200, validations=5, held_out=150),
    "paper": thesis.DCASE | dict(decay=0.1),  # Adam, for 12,500 batches of 100 clips
}
recipe = book_recipe(chosen.corpus, **SCALES[chosen.scale])

systems = {name: replace(recipe, pooling=name) for name in FIVE}
if chosen.scale == "paper":  # the thesis tuned the decay for each function
    systems["linear"] = replace(systems["linear"], decay=0.5)
    systems["exponential"] = replace(systems["exponential"], decay=0.3)
if chosen.corpus != "dcase2017":  # whose training clips have no times
    systems["strong"] = replace(recipe, loss="strong", pooling="max")
if chosen.scale != "quick":  # the quick scale leaves this one out
    systems["unbalanced"] = replace(systems["linear"], balance=False)

MAIN = ["network", "steps", "batch_size", "optimizer", "learning_rate", "output_bias"]
print({setting: getattr(recipe, setting) for setting in MAIN})

# %%
results = get_results(
    systems, seeds=chosen.seeds, device=chosen.device, retrain=chosen.retrain
)

# %% tags=["remove-input"]
SIX = [s for s in [*FIVE, "strong"] if s in results]
source, first = results.source(), results["linear"][0]
names = first["classes"]


def by_system(rows, systems=SIX, digits=1):
    """A table of means and spreads, from a function of the system's name for each row."""
    return pd.DataFrame(
        {
            plots.title(s): {
                row: page.mean_and_spread(get(s), 0 if ", ms" in row else digits)
                for row, get in rows.items()
            }
            for s in systems
        }
    )


def quote_means(prefix, get, systems=SIX):
    page.quote_means(prefix, {system: get(system) for system in systems})


page.quote(
    "five",
    parameters=f"{first['parameters']:,}",
    minutes=np.median(results.over_seeds("linear", "provenance.training_seconds"))
    / 60,
)

# %% [markdown]
# The network has {glue:text}`five_parameters` parameters, and a run takes about {glue:text}`five_minutes` minutes on
# one core. Its thresholds are [tuned on tags](02_scoring.ipynb#with-only-tags).
#
# ## Tagging and localisation


# %% tags=["hide-input"] name="scores"
def summary(tagged, segments):
    return {
        "tagging F1": 100 * tagged.f1,
        "segment precision": 100 * segments.precision,
        "segment recall": 100 * segments.recall,
        "segment F1": 100 * segments.f1,
        "error rate": 100 * segments.error_rate,
    }


ours = {
    s: pd.DataFrame(
        map(summary, counts(results, s, "tagging"), counts(results, s, "segment"))
    )
    for s in SIX
}
theirs = pd.DataFrame(
    {
        plots.title(s): summary(
            thesis.table_3_6("tagging")[s], thesis.table_3_6("segment")[s]
        )
        for s in FIVE
    }
)
mine = by_system({row: lambda s, row=row: ours[s][row] for row in theirs.index})
rows = {}
for row in theirs.index:
    rows[row], rows[f"thesis's {row}"] = (
        mine.loc[row],
        theirs.loc[row].map("({:.1f})".format),
    )
both = (
    pd.DataFrame(rows)
    .T[mine.columns]
    .rename(index=lambda row: "in the thesis" if row.startswith("thesis") else row)
)
page.table(
    both,
    "Our Table 3.6, in percent: the mean and standard deviation over seeds. In brackets, the thesis's figures on DCASE 2017.",
    source=source,
)

figure, axes = plt.subplots(1, 3, figsize=(7, 2.5), sharey=True)
for ax, row in zip(axes, ["tagging F1", "segment F1", "error rate"], strict=True):
    plots.seed_points(ax, {s: ours[s][row] for s in SIX})
    ax.set(xlabel=f"{row} (%)")
axes[0].sharex(axes[1])
axes[0].autoscale(axis="x")
page.show(
    figure,
    "The pooling function matters far more for localisation than for tagging. Each point is a seed, and each bar a mean.",
    alt="Tagging F1, segment F1 and error rate for five poolings and strong labels, with a point for each seed.",
    source=source,
)
for prefix, row in [
    ("tag", "tagging F1"),
    ("segment", "segment F1"),
    ("error", "error rate"),
]:
    quote_means(prefix, lambda s, row=row: ours[s][row])

# %% [markdown]
# Asked *what* is in a clip, the five systems are close: tagging F1 runs from {glue:text}`tag_average`% to
# {glue:text}`tag_linear`%, and even exact times only bring {glue:text}`tag_strong`%. Asked *when*, they are far apart.
# Linear softmax reaches a segment F1 of {glue:text}`segment_linear`%, against {glue:text}`segment_strong`% from times.
# Average pooling has {glue:text}`segment_average`%, and an error rate of {glue:text}`error_average`%: worse than saying
# nothing. A good tagging score tells you little about localisation.
#
# Are those gaps more than the luck of the seeds? We put the thesis's claim to [Welch's test](02_scoring.ipynb#is-a-difference-real).
# We wrote down the comparisons of this chapter before scoring any `esc10` test clip.

# %% name="claim"
page.verdict(CLAIMS[5](results), source)

# %% [markdown]
# Only linear softmax clearly beats max on segments, and nothing beats it on tagging. Max is a much stronger baseline
# here than in the thesis, and average and exponential softmax, "the two averages" from now on, are weaker. A
# likely reason is the length of the sounds. In over 40% of DCASE's clips one event fills the whole clip (thesis §4.1.1), and then raising every frame is
# exactly right. In our clips it hardly ever is. We return to that [below](#which-classes-are-hard).
#
# ### Two ways to be wrong
#
# F1 hides what kind of error a system makes. Let us count misses and false alarms apart.

# %% tags=["hide-input"] name="errors"
figure, axes = plt.subplots(1, 2, figsize=(7, 2.6), sharey=True, sharex=True)
sets = {
    "ours": {s: counts(results, s, "segment") for s in SIX},
    "the thesis's": {s: [c] for s, c in thesis.table_3_6("segment").items()},
}
for ax, (title, found) in zip(axes, sets.items(), strict=True):
    for row, (system, runs) in enumerate(found.items()):
        shares = (
            np.array([[-c.fn.sum(), c.fp.sum()] / (c.tp + c.fn).sum() for c in runs])
            * 100
        )
        ax.barh([row, row], shares.mean(axis=0), 0.65, color=plots.colour(system))
        if len(runs) > 1:
            ax.plot(
                shares.ravel(),
                np.full(shares.size, row),
                "o",
                color="white",
                markeredgecolor=plots.INK,
                markersize=3,
                markeredgewidth=0.5,
            )
    ax.axvline(0, color="white", linewidth=2)
    ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):.0f}")
    ax.set(title=title, xlabel="← misses     false alarms →\n(% of active segments)")
reach = max(np.abs(axes[0].get_xlim()))
axes[0].set_yticks(range(len(SIX)), [plots.title(s) for s in SIX])
axes[0].set(ylim=(len(SIX) - 0.5, -0.5), xlim=(-reach, reach))
page.show(
    figure,
    "Max pooling errs by misses. Average and exponential softmax err by false alarms.",
    alt="Bars of misses to the left and false alarms to the right for each system, in our experiment and in the thesis.",
    source=f"{source}; on the right, the thesis's Table 3.6",
)
kinds = {
    "hits": lambda c: c.tp.sum(),
    "misses": lambda c: c.fn.sum(),
    "false alarms": lambda c: c.fp.sum(),
    "substitutions": lambda c: c.substitutions,
    "deletions": lambda c: c.deletions,
    "insertions": lambda c: c.insertions,
}
page.table(
    by_system(
        {
            row: lambda s, get=get: [get(c) for c in sets["ours"][s]]
            for row, get in kinds.items()
        },
        digits=0,
    ),
    "The counts behind the figure: segments of all the test clips.",
    source=source,
)
page.verdict(CLAIMS[4](results), source)
page.verdict(CLAIMS[6](results), source)

# %% [markdown]
# Max, average and exponential softmax behave as their gradients foretold. Claim 6 falls on attention alone, which here
# misses a little more than it invents, and has about the error rate of max. Linear softmax, nearly even in the thesis,
# leans towards misses here. So does the strong-label system.
#
# Average pooling and attention raise their false alarms in different places. We can sort them by what the system
# made of the whole clip.

# %% tags=["hide-input"]
places = {
    "the class is elsewhere in the clip": "positive",
    "it is absent, and the clip is wrongly tagged": "mistagged",
    "it is absent, and the clip is rightly rejected": "rejected",
}


def alarms(place):
    return lambda s: results.over_seeds(s, f"false_alarms.{place}")


page.table(
    by_system({row: alarms(place) for row, place in places.items()}, digits=0),
    "False segments. The two averages spill over from true events; attention raises its alarms in clips that it says are empty of the class. Max cannot do that, since no frame exceeds its clip.",
    source=source,
)
page.quote(
    "attention",
    rejected=100
    * alarms("rejected")("attention").sum()
    / max(1, sum(alarms(place)("attention").sum() for place in places.values())),
)

# %% [markdown]
# ## What the networks say, frame by frame
#
# Here is the first test clip that holds two classes or more, with each system's
# frame probabilities for the classes that are in it.


# %% tags=["hide-input"]
def draw_frames(columns):
    """A column for each (example number, class): the spectrogram, then each system's frame probabilities."""
    figure, axes = plt.subplots(
        1 + len(SIX),
        len(columns),
        figsize=(7, 6.8),
        sharex=True,
        sharey="row",
        squeeze=False,
        height_ratios=[1.3, *[1] * len(SIX)],
    )
    top_hz = mel_for(recipe.corpus, 1).sample_rate / 2
    for column, (number, label) in zip(axes.T, columns, strict=True):
        clip = first[f"examples.{number}"]
        plots.spectrogram(column[0], clip["spectrogram"], clip["seconds"], top_hz)
        absent = "" if label in present[number] else " (absent)"
        column[0].set_title(
            f"{names[label]}{absent}, clip {clip['index']}", parse_math=False
        )
        for ax, system in zip(column[1:], SIX, strict=True):
            record = results[system][0]
            example = record[f"examples.{number}"]
            time = (
                (np.arange(len(example["probs"])) + 0.5)
                * clip["seconds"]
                / len(example["probs"])
            )
            plots.shade_events(ax, clip["events"], label)
            if "attention" in example:
                ax.fill_between(
                    time,
                    example["attention"][:, label],
                    color=plots.colour(system),
                    alpha=0.25,
                    linewidth=0,
                )
            ax.plot(time, example["probs"][:, label], color=plots.colour(system))
            ax.axhline(
                record["thresholds.tags"][label],
                color=plots.INK,
                linestyle=":",
                linewidth=1,
            )
            ax.plot(
                clip["seconds"],
                example["clip"][label],
                "<",
                color=plots.colour(system),
                clip_on=False,
            )
            ax.set(
                ylabel=plots.title(system).replace(" ", "\n"),
                ylim=(-0.05, 1.05),
                yticks=[0, 1],
                xlabel="time (s)",
                xlim=(0, clip["seconds"]),
            )
    for ax in axes.flat:
        ax.locator_params(axis="x", nbins=5, prune="upper")
        ax.label_outer()
    return figure


examples = (
    first["examples"] if "examples" in first.data else []
)  # only seed 0 keeps them
present = [
    sorted({int(label) for *_, label in example["events"]}) for example in examples
]
if examples:
    page.play_example(first, 0)
    page.show(
        draw_frames([(0, label) for label in present[0]]),
        "Max and attention fire in bursts, the two averages spill far past the events, and linear softmax comes closest to their shape. Shading marks the true events, the dotted line the threshold and the arrowhead the clip's probability. The tinted area is the attention, scaled to its peak.",
        alt="A spectrogram above the frame probabilities of six systems for each class in the clip.",
        source=results.source(seeds=1),
    )

# %% [markdown]
# Look at the clock. Max and attention peak on each tick, and attention falls silent between. That is a fair description of a
# clock, and only our convention of bridging short pauses makes it wrong: tags cannot tell a network where *we* would
# draw an event. Average pooling, meanwhile, hears the clock for seconds after it has stopped. The GRU carries the news
# along the clip, as the loss asks it to.
#
# The thesis's Fig. 3.6 looks at a class that is *not* in the clip. From the first four such clips we pick the two absent classes
# on which the attention system raises its worst false alarms while it gets the clip right. They are not typical.

# %% tags=["hide-input"]
peaks = {}
if examples:
    attending = results["attention"][0]
    limits = attending["thresholds.tags"]
    for number, example in enumerate(attending["examples"]):
        for label in set(range(len(names))) - set(present[number]):
            if example["clip"][label] < limits[label]:
                peaks[number, label] = (
                    example["probs"][:, label].max() / limits[label]
                )
if peaks:
    page.show(
        draw_frames(sorted(peaks, key=peaks.get, reverse=True)[:2]),
        "On the left, attention (tinted) looks away from its own false alarms, so the clip stays under the threshold while frames rise over it. On the right, exponential softmax hides a false alarm by diluting it.",
        alt="Frame probabilities of six systems for two classes that are absent from their clips, with the attention weights.",
        source=results.source(seeds=1),
    )
else:
    print("No example clip has such a class. Examples are kept for seed 0 only.")
page.verdict(CLAIMS[8](results), source)
page.quote(
    "low_attention",
    **{
        kind: 100
        * results.over_seeds("attention", f"frames.low_attention.{kind}").mean()
        for kind in ("positive", "negative")
    },
)

# %% [markdown]
# The left column is the thesis's picture, but it is not the rule. To test the claim, we ranked each clip's frames by
# probability and added up the attention on the lower half. Indifferent attention would put 50% there. On positive
# clips it puts {glue:text}`low_attention_positive`%, and on negative ones {glue:text}`low_attention_negative`%. So on a negative clip,
# attention lets go of the high frames, but on average it does not flee to the low ones.
#
# The gradient suggests why. The push on a weight is proportional to $y_i - y$. On a negative clip, $y$ and most of the
# frames are soon near zero, so there is little push, while every positive clip teaches attention to seek the sound.
#
# The harm that the thesis warns of is real all the same: {glue:text}`attention_rejected`% of this system's false segments lie
# in clips that it rightly rejects. For that, attention need not flee a false alarm. It is enough not to favour it.
#
# ## Where the gradient really went
#
# Chapter 3 pushed on a toy clip. During real training we also kept account of the push on every frame of every
# batch. Since we know the times, we can split the frames of positive clips into those where the sound is *active*,
# which ought to rise, and those where it is *inactive*, which ought not to.

# %% tags=["hide-input"]
steps = first["history.step"]


def history(system, key):
    return results.over_seeds(system, f"history.{key}")


def net_push(system, group):
    return history(system, f"{group}_up") - history(system, f"{group}_down")


figure, axes = plt.subplots(1, 3, figsize=(7, 3.1))
for s in SIX:
    plots.seed_curves(axes[0], steps, 100 * history(s, "active_raised"), s)
    plots.seed_curves(axes[1], steps, 1000 * net_push(s, "active"), s)
    plots.seed_curves(axes[2], steps, 1000 * net_push(s, "inactive"), s)
axes[0].set(title="active frames raised", ylabel="share (%)", xlabel="step")
axes[1].set(
    title="push on an active frame", ylabel="mean push (thousandths)", xlabel="step"
)
axes[2].set(title="on an inactive frame", xlabel="step")
axes[2].sharey(axes[1])
for ax in axes[1:]:
    ax.axhline(0, color=plots.INK, linewidth=0.5)
figure.legend(
    *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3
)
if "strong" in results:
    page.show(
        figure,
        "The two averages keep raising frames where there is no sound; under linear softmax, the net push on those soon falls to about zero. On the left, the strong-label line hides average, exponential softmax and attention. On the right, attention hides max. Bands span the seeds.",
        alt="Curves over training of the share of active frames raised, and of the mean push on active and on inactive frames, for six systems.",
        source=source,
    )
else:
    plt.close(figure)
    print("This account needs times for the training clips.")
quote_means("raised", lambda s: 100 * history(s, "active_raised")[:, -1])
quote_means("inactive_raised", lambda s: 100 * history(s, "inactive_raised")[:, -1])

# %% [markdown]
# By the end, max pooling raises {glue:text}`raised_max`% of the active frames: one for each clip and class. Average,
# exponential softmax and attention raise all of them, and all the inactive ones too, although attention soon learns to
# make that push small. Linear softmax raises {glue:text}`raised_linear`% of the active frames and only
# {glue:text}`inactive_raised_linear`% of the inactive ones. It has, in effect, made its own strong labels. The active frames
# that it pushes *down* are the price, and fit its leaning towards misses.
#
# ## Is it only the thresholds?
#
# Perhaps the losers know where the sounds are, and merely have the wrong thresholds, since those were tuned for
# tagging. Following the thesis's Fig. 3.9, we sweep one threshold for all classes, and trace the error rate against
# F1. Up and to the left is better.

# %% tags=["hide-input"]
figure, ax = plt.subplots(figsize=(7, 4.2))
sweep = first["sweep.threshold"]
for s in SIX:
    error, f1 = (
        100 * results.over_seeds(s, f"sweep.{key}").mean(axis=0)
        for key in ("error_rate", "f1")
    )
    ax.plot(
        error,
        f1,
        color=plots.colour(s),
        label=f"{plots.title(s)} (best at {sweep[f1.argmax()]:g})",
    )
    ax.plot(
        error[f1.argmax()],
        f1.max(),
        "o",
        color="white",
        markeredgecolor=plots.colour(s),
        markersize=5,
    )
    ax.plot(
        ours[s]["error rate"].mean(),
        ours[s]["segment F1"].mean(),
        "o",
        color=plots.colour(s),
        markersize=9,
        markeredgecolor="white",
    )
lowest, highest = (
    min(ours[s]["error rate"].mean() for s in SIX),
    max(ours[s]["error rate"].mean() for s in SIX),
)
ax.set(
    xlabel="error rate (%)",
    ylabel="segment F1 (%)",
    xlim=(lowest - 6, max(highest, 100) + 8),
)
ax.set_ylim(
    min(ours[s]["segment F1"].mean() for s in SIX) - 12,
    max(ours[s]["segment F1"].mean() for s in SIX) + 5,
)
ax.legend(loc="upper right")
page.show(
    figure,
    "No threshold rescues the two averages, while max and linear softmax have similar curves. Linear softmax's large dot is already at its best corner. Rings mark the threshold with the best F1. The large dots use the class thresholds tuned on tags, and need not lie on the curves.",
    alt="Curves of segment F1 against error rate as the threshold varies, one for each of six systems.",
    source=source,
)

# %% [markdown]
# The thesis could only pick the best point on its test clips. We have times for the validation clips too, so we can
# give every system thresholds of its own without peeking. The table also asks harder questions, about frames and
# whole events.


# %% tags=["hide-input"]
def tuned(on, metric, split="test"):
    return lambda s: score(results, s, metric, tuned_on=on, split=split)


shifted = {}  # only soundscapes have a shifted test set
if "shifted" in first["scores"]:
    shifted["segment F1, shifted test set (tags)"] = tuned(
        "tags", "segment.f1", "shifted"
    )

page.table(
    by_system(
        {
            "segment F1 (tags)": tuned("tags", "segment.f1"),
            "segment F1 (segments)": tuned("segments", "segment.f1"),
            "error rate (segments)": tuned("segments", "segment.error_rate"),
            "macro frame F1 (frames)": tuned("frames", "frame.macro_f1"),
            "event F1 (frames)": tuned("frames", "event.f1"),
            **{
                f"{end} error, ms (frames)": lambda s, end=end: (
                    1000
                    * results.over_seeds(s, f"scores.test.frames.timing.{end}_error")
                )
                for end in ("onset", "offset")
            },
            **shifted,
            "mAP": tuned("ranking", "map"),
        }
    ),
    "Test scores, in percent unless marked. In brackets, the validation labels that the thresholds were tuned on.",
    source=source,
)
page.verdict(CLAIMS[7](results), source)
quote_means("own", tuned("segments", "segment.f1"))
quote_means("event", tuned("frames", "event.f1"))
quote_means(
    "gain",
    lambda s: tuned("segments", "segment.f1")(s) - tuned("tags", "segment.f1")(s),
)

# %% [markdown]
# Linear softmax stays ahead, and thresholds of its own add only {glue:text}`gain_linear` points to its segment F1. But its lead
# over max narrows: max gains {glue:text}`gain_max` points, and reaches {glue:text}`own_max`% against {glue:text}`own_linear`%. Part of what max
# "misses" is there in its frames, under a threshold that was set for its peaks. So linear softmax's main advantage is
# a practical one. It works with thresholds tuned on tags, and tags may be all you have.
#
# The stricter scores are sobering. With no smoothing, every dip under the threshold splits an event in two, and event
# F1 is {glue:text}`event_linear`% for linear softmax against {glue:text}`event_strong`% from times. Tags teach roughly where a sound is,
# much better than where it begins and ends. On the shifted test set, all six systems lose much of their score, and the
# advantage of strong labels is gone under these thresholds.
#
# ## Which classes are hard?
#
# A confusion matrix needs care when clips have several labels. The thesis splits each item into equal fractions, one
# for every pair of a true and a predicted label: a dog heard as *dog and rooster* adds a half to each of two cells.
# So two sounds that merely occur together also leak into each other's cells, even for a perfect detector. We order
# the classes so that large entries lie near the diagonal, which puts confusable ones side by side.

# %% tags=["hide-input"]
figure, axes = plt.subplots(1, 2, figsize=(7, 3.9))
for ax, level, title in zip(
    axes, ["tagging", "segment"], ["clips", "segments"], strict=True
):
    matrix = results.over_seeds("linear", f"confusion.{level}").mean(axis=0)
    if level == "tagging":
        order = [*order_confusions(matrix[:-1, :-1]), len(names)]
    plots.confusions(ax, matrix, [*names, "none"], order)
    ax.set(title=title)
page.show(
    figure,
    "The helicopter is often taken for a chainsaw, and segments are missed (last column) more often than clips. Linear softmax; rows are in percent, and entries under 3 are not printed.",
    alt="Two confusion matrices with strong diagonals, for clips and for segments.",
    source=source,
)

# %% [markdown]
# The main confusions are ones that an ear would understand: one engine is taken for another, and waves and fire
# are taken for rain. Remember that each class has only eight test recordings, so a few odd ones can colour a whole row.
#
# The thesis found that its best classes were those that fill most of a clip, and that being frequent did not help.
# It estimated coverage with its own detector, and warns that this agreed poorly with true times. We use true times.

# %% tags=["hide-input"]
figure, axes = plt.subplots(2, 2, figsize=(7, 5.6), sharex="col", sharey="row")
for pair, task in zip(axes, ["tagging", "segment"], strict=True):
    f1 = class_f1(results, "linear", task)
    for ax, measure in zip(pair, ["frequency", "coverage"], strict=True):
        x = 100 * first[f"corpus.{measure}"]
        ax.vlines(
            x, f1.min(axis=0), f1.max(axis=0), plots.colour("linear"), alpha=0.5
        )
        ax.plot(x, f1.mean(axis=0), "o", color=plots.colour("linear"), markersize=4)
        ax.set(
            title=f"r = {correlated('', x, f1.mean(axis=0)).estimate:.2f}",
            xlabel=f"{measure} (%)",
            ylabel=f"{task} F1 (%)",
        )
        ax.set(
            xlim=(0, 1.3 * np.nanmax(x)), ylim=(np.nanmin(f1) - 3, np.nanmax(f1) + 12)
        )
        ax.set_yticks(
            [tick for tick in ax.get_yticks() if np.nanmin(f1) - 3 <= tick <= 100]
        )
        plots.name_points(ax, x, f1.mean(axis=0), names)
        ax.label_outer()
page.show(
    figure,
    "These ten classes show no clear trend with frequency or with coverage. Linear softmax; lines span the seeds, and r is Pearson's correlation over the classes.",
    alt="Scatter plots of each class's tagging and segment F1 against its frequency and its coverage.",
    source=source,
)
page.verdict(CLAIMS[9](results), source)

# %% [markdown]
# Ten classes are a small sample, and they differ in much besides their length: the helicopter is long, frequent, and
# the hardest of all, with strong labels too. But the other systems have more to say.

# %% tags=["hide-input"]
coverage = first["corpus.coverage"]
segment_f1 = {s: class_f1(results, s, "segment").mean(axis=0) for s in SIX}
r = {s: correlated("", coverage, segment_f1[s]).estimate for s in SIX}
figure, ax = plt.subplots(figsize=(7, 3))
for s, marker in [("average", "s"), ("exponential", "^"), ("linear", "o")]:
    ax.plot(
        100 * coverage,
        segment_f1[s] - segment_f1["max"],
        marker,
        color=plots.colour(s),
        label=plots.title(s),
    )
ax.axhline(0, color=plots.colour("max"), label="max")
ax.set(xlabel="coverage (%)", ylabel="segment F1, minus max's (points)")
ax.legend(loc="lower right")
page.show(
    figure,
    "The two averages are far behind max on short sounds, and come near it or pass it on long ones. Each point is a class; subtracting max's score takes out how hard the class is.",
    alt="For average and exponential softmax, the difference from max pooling rises with coverage from strongly negative to positive. For linear softmax it is slightly positive throughout.",
    source=source,
)
page.quote("coverage_r", **{s: f"{value:.2f}" for s, value in r.items()})

# %% [markdown]
# Under average and exponential softmax, segment F1 itself, before max's is subtracted, does follow coverage (r = {glue:text}`coverage_r_average`
# and {glue:text}`coverage_r_exponential`). Rain, the longest, is an exception: max still leads there.
# We found this after seeing the results, so it does not change the verdict.
# It does support our reading of claim 5: on a corpus of long sounds, these two could well beat max.
#
# ## Does balancing matter?
#
# So far, the classes have taken equal turns in the batches. The thesis says that balancing speeds up training, and changes nothing in the end.

# %% tags=["hide-input"]
if "unbalanced" in results:
    figure, (left, right) = plt.subplots(1, 2, figsize=(7, 2.9))
    order = np.argsort(first["corpus.frequency"])
    for shift, s in [(-0.15, "linear"), (0.15, "unbalanced")]:
        plots.seed_curves(left, steps, 100 * history(s, "map"), s)
        right.plot(
            np.arange(len(names)) + shift,
            class_f1(results, s, "tagging")[:, order].T,
            "o",
            color=plots.colour(s),
            markersize=3,
            alpha=0.7,
        )
    left.legend(left.lines, ["balanced", "unbalanced"], loc="lower right")
    left.set(xlabel="step", ylabel="validation mAP (%)")
    right.set_xticks(
        range(len(names)), np.array(names)[order], rotation=90, parse_math=False
    )
    right.set(ylabel="test tagging F1 (%)", title="from rare to frequent")
    page.show(
        figure,
        "The early curves overlap; at the end, balancing is slightly ahead. Linear softmax; bands and points show the seeds.",
        alt="Validation mAP over training with and without balancing, and each class's final tagging F1 under both.",
        source=source,
    )
    quote_means("balance_tag", tuned("tags", "tagging.f1"), ["unbalanced"])
    quote_means("balance_segment", tuned("tags", "segment.f1"), ["unbalanced"])
page.quote(
    "skew",
    ratio=round(first["corpus.frequency"].max() / first["corpus.frequency"].min()),
)
page.verdict(CLAIMS[10](results), source)

# %% [markdown] name="remember"
# We see no speed-up. At the end, the balanced system is slightly ahead, with a tagging F1 of {glue:text}`tag_linear`% against
# {glue:text}`balance_tag_unbalanced`%. Five seeds cannot show that the two are within two points of each other, and failing to
# find a difference is not the same as finding none. Our classes may simply not be unequal enough for balancing to
# matter: the most frequent is {glue:text}`skew_ratio` times as common as the rarest, which still turns up in about every other batch.
#
# ## What to remember
#
# - Poolings that tag equally well can localise very differently.
# - Max pooling misses. Average and exponential softmax spill over, and the shorter the sound, the worse.
# - Attention can reject a clip and still detect the sound in its frames.
# - Linear softmax is the one to start with: it localises best, with thresholds that need only tags.
# - All this is on mixtures of 400 recordings, with a small network. The seeds measure the luck of training, and not
#   the luck of the test recordings.
#
# ## Exercises
#
# ```{exercise} Why max never contradicts itself
# :label: ex-consistent
# **Derive.** Show that under max pooling, with one threshold, a clip is tagged if and only if one of its segments is detected. Under
# average pooling, which half of that still holds?
# ```
#
# ```{solution-start} ex-consistent
# :class: dropdown
# ```
# The maximum over the clip is the maximum of the segments' maxima, so it reaches the threshold exactly when one of them
# does. An average of the segments' averages cannot exceed them all, so a tagged clip still has a detected segment. But
# one high segment can be averaged away, so a rejected clip may have detections too.

# %%
assert not results.over_seeds("max", "false_alarms.rejected").any()

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} The cost of a new room
# :label: ex-shift
# **Predict, then run.** The records also hold macro frame F1 on the shifted test set, under the original thresholds (`"frames"`) and under
# thresholds tuned on shifted validation clips (`"retuned"`). How much of the drop will retuning win back for
# linear softmax? Look it up with `score`.
# ```
#
# ```{solution-start} ex-shift
# :class: dropdown
# ```
# Only a little. A threshold can mend scores that have all slipped, but not a ranking that has gone wrong.

# %%
cases = [("test", "frames"), ("shifted", "frames"), ("shifted", "retuned")]
for split, on in cases if shifted else []:
    f1 = score(results, "linear", "frame.macro_f1", tuned_on=on, split=split)
    print(f"{split}, {on}: {f1.mean():.1f}%")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} One seed is not enough
# :label: ex-seeds
# **Predict, then run.** Take one run of linear softmax and one of max. Over all such pairs, how often does linear softmax win on tagging F1,
# and how often on segment F1? Guess from the first figure, and then count with `score`.
# ```
#
# ```{solution-start} ex-seeds
# :class: dropdown
# ```
# On tagging it is close to the toss of a coin, so a paper with one seed could report either order. On segments, the gap
# is larger than the scatter.

# %%
for metric in ("tagging.f1", "segment.f1"):
    a, b = score(results, "linear", metric), score(results, "max", metric)
    wins = a[:, None] > b
    print(f"{metric}: {wins.sum()} of {wins.size} pairs")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} The sixth function
# :label: ex-sixth
# **Predict, then run.** Where will noisy-or fall in the figure of misses and false alarms? Give `get_results` an
# `Experiment` with that pooling. On `esc10` it has a record; change anything else, and it trains.
# ```
#
# ```{solution-start} ex-sixth
# :class: dropdown
# ```
# Its clip probability gathers evidence from a hundred frames and a segment's from only ten. A threshold that suits clips
# is therefore too high for segments, and misses far outnumber false alarms.

# %%
sixth = get_results(
    {"noisy_or": Experiment(corpus="esc10", pooling="noisy_or")}, seeds=[0]
)
(errors,) = counts(sixth, "noisy_or", "segment")
print(errors.fn.sum(), "misses,", errors.fp.sum(), "false alarms")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} From frames to detected segments
# :label: ex-segments
# **Code.** Write `detect_segments(probs, thresholds)`, which pools each second's ten frames by linear softmax, and says
# where the result reaches its class's threshold.
# ```
#
# ```{solution-start} ex-segments
# :class: dropdown
# ```
# One sure frame is enough to detect its segment, as under max. A frame that is only just over the threshold is not.


# %% tags=["answer"]
def detect_segments(probs, thresholds):
    """(100, class) and (class,) -> (10, class), true where a second is detected."""
    y = probs.reshape(10, 10, -1)  # (segment, frame, class)
    return (y * y).sum(dim=1) / y.sum(dim=1) >= thresholds


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    clip = torch.full((100, 2), 0.01)
    clip[23, 0], clip[50:75, 1], clip[90, 1] = 0.9, 0.4, 0.31
    heard = detect_segments(clip, torch.tensor([0.5, 0.3]))
    assert torch.as_tensor(heard).nonzero().tolist() == [
        [2, 0],
        [5, 1],
        [6, 1],
        [7, 1],
    ]
