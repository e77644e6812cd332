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
# # 8. Learning from order: CTC
#
# "A dog barks while a car goes by" says more than two tags, and still needs no stopwatch. Speech recognisers have long
# been trained from labels of that kind, with **connectionist temporal classification** (CTC) {cite:p}`graves2006`.
# This chapter derives CTC, and turns it on sound events, as the thesis does {cite:p}`wang2018`. It knows more than a
# system trained on tags. Will it localise better?

# %% tags=["parameters"]
# Figures and verdicts follow these parameters. The prose is about the published runs.
corpus = None  # None is esc10 and finch; a name runs the chapter on that corpus
scale = "book"  # or "quick", for three minutes in all; or "paper"
seeds = None  # a count or a list; None is 3, or 1 at the quick scale
device = "auto"  # a GPU if there is one
retrain = False  # train even where a record exists

# %% tags=["hide-input", "setup"]
from dataclasses import replace
from itertools import groupby, product

import matplotlib.pyplot as plt
import numpy as np
import torch

import sedlib
from sedlib import Event, labels
from sedlib.ctc import match_boundaries
from sedlib.data import MIXED
from sedlib.report import (
    book_recipe,
    get_results,
    joint_source,
    page,
    plots,
    read_parameters,
    thesis,
)
from sedlib.report.claims import CLAIMS, covered, frame_f1, score, token_error

chosen = read_parameters(globals(), book_seeds=3, several_corpora=True)
plots.use_style()

# %% [markdown]
# ## Sequential labels
#
# Phones come one after another, but sound events overlap, so they have no order. Their *boundaries* do. A
# sequential label lists the onsets and offsets as they happen.

# %%
for events in (
    [Event(1, 2, 1), Event(3, 7, 0)],  # a bark, and then a car
    [Event(4, 5, 1), Event(3, 7, 0)],  # a bark while a car passes
):
    sequence = labels.events_to_sequence(events)
    print(sequence, labels.format_sequence(sequence, ["car", "dog"]))

# %% [markdown]
# Each entry is a **token**. With $C$ classes there are $2C$ tokens: $2c$ for the onset of class $c$, and $2c + 1$ for
# its offset. As in the thesis, we make the sequences from known times, and then hide the times.
#
# ## A sum over paths
#
# A CTC network gives each frame $i$ a softmax $y_i$ over the tokens and one more output, the **blank**, written `-`.
# A **path** picks one output in
# every frame. It *spells* the sequence that is left after merging repeats and then dropping blanks: `-AB--BAA` and
# `ABBB-BBA` both spell `ABBA`. The blank lets a frame say nothing, and keeps two equal tokens apart.
#
# We do not know which path is the true one, so we credit the network with all that spell the label $\ell$:
#
# $$P(\ell) = \sum_{\text{paths } \pi \text{ that spell } \ell} \; \prod_i y_i(\pi_i)$$
#
# The loss is $-\log P(\ell)$. For seven frames we can list the paths.

# %%
y = torch.tensor(  # (frame, output): <dog>, </dog> and the blank
    [[0.1, 0.1, 0.8], [0.6, 0.1, 0.3], [0.4, 0.1, 0.5], [0.1, 0.1, 0.8],
     [0.1, 0.3, 0.6], [0.1, 0.7, 0.2], [0.1, 0.1, 0.8]]
)  # fmt: skip
label, BLANK = [0, 1], 2

paths = [
    path
    for path in product(range(3), repeat=len(y))
    if [token for token, _ in groupby(path) if token != BLANK] == label
]
total = sum(y[range(len(y)), path].prod() for path in paths)
print(f"{len(paths)} of {3 ** len(y)} paths spell it, with P = {total:.4f}")

# %% [markdown]
# ### The trellis
#
# A hundred frames have far too many paths to list, but paths share their beginnings. Put a blank before, between and
# after the tokens, and call the result $l_1, l_2, \ldots$. Let $\alpha_i(s)$ be the total probability of the paths
# that have reached place $s$ at frame $i$. A path gets there by staying, by moving up one place, or by jumping over a blank
# between two different tokens (Eq. 2.13):
#
# $$\alpha_i(s) = y_i(l_s) \, \big[\alpha_{i-1}(s) + \alpha_{i-1}(s-1) + \alpha_{i-1}(s-2)\big]$$
#
# The last term is left out if $l_s = l_{s-2}$. Paths start in one of the first two places, and end in one of
# the last two. This is the **forward algorithm**, and it costs frames × tokens.


# %%
def forward(y, label):
    states = [BLANK, *(place for token in label for place in (token, BLANK))]
    alpha = torch.zeros(len(y), len(states))
    alpha[0, :2] = y[0, states[:2]]
    for i, (s, token) in product(range(1, len(y)), enumerate(states)):
        jump = s >= 2 and token != states[s - 2]
        alpha[i, s] = y[i, token] * alpha[i - 1, max(0, s - 1 - jump) : s + 1].sum()
    return alpha


alpha = forward(y, label)
assert torch.isclose(alpha[-1, -2:].sum(), total)

loss = sedlib.ctc_loss(y.log()[None], [label])  # PyTorch's, per frame
assert torch.isclose(loss, -total.log() / len(y))

# %% tags=["hide-input"]
figure, ax = plt.subplots(figsize=(7, 2.9))
flow = {}
for path in paths:
    moves = np.cumsum(
        [
            token != BLANK and (t == 0 or token != path[t - 1])
            for t, token in enumerate(path)
        ]
    )
    places = [
        2 * done - (token != BLANK) for done, token in zip(moves, path, strict=True)
    ]
    for t in range(len(y) - 1):
        key = (t + 1, places[t], places[t + 1])
        flow[key] = flow.get(key, 0) + float(y[range(len(y)), path].prod() / total)
for (t, low, high), share in flow.items():
    ax.plot(
        [t, t + 1],
        [low, high],
        color=plots.colour("ctc"),
        linewidth=0.3 + 7 * share,
        alpha=0.7,
    )
box = dict(boxstyle="round", facecolor="white", edgecolor="#999999")
for (t, i), value in np.ndenumerate(alpha):
    ax.text(
        t + 1,
        i,
        f"{value:.2f}" if value else "0",
        ha="center",
        va="center",
        size=8,
        bbox=box,
    )
ax.set_yticks(range(5), ["-", "<dog>", "-", "</dog>", "-"])
ax.set(xlabel="frame", xlim=(0.6, 7.4), ylim=(-0.4, 4.4))
page.show(
    figure,
    "The trellis for <dog> </dog>. Each box holds α. A line's width is the share of P that passes along it, and training raises each output in proportion to the share that passes through it.",
    alt="A grid of five states by seven frames, joined by lines that rise from the bottom left to the top right. The thickest route emits the onset at frame 2 and the offset at frame 6.",
)

# %% [markdown]
# ## From boundaries back to events
#
# To detect, take each frame's likeliest output, with no thresholds. Then pair the **innermost** onsets and offsets of
# each class, and mark the class active from one to the other. Boundaries with no partner are ignored. This is the
# thesis's own example (§4.2).

# %%
y = torch.tensor([
    [.40, .20, .95, .10, .10, .05, .05, .10, .10],  # <cat>
    [.05, .10, .01, .10, .10, .10, .70, .30, .60],  # </cat>
    [.20, .20, .01, .50, .60, .20, .10, .05, .10],  # <dog>
    [.05, .10, .02, .10, .10, .60, .10, .05, .10],  # </dog>
    [.30, .40, .01, .20, .10, .05, .05, .60, .10],  # blank
]).T  # fmt: skip
outputs = np.array(["<cat>", "</cat>", "<dog>", "</dog>", "-"])
print("path:", *outputs[y.argmax(dim=1)])
for name, active in zip(["cat", "dog"], match_boundaries(y).T, strict=True):
    print(f"{name}: ", *np.where(active, "+", "-"))

# %% [markdown]
# The cat's outer onset and offset are dropped, and the dog starts at the second of its two onset frames. Note how
# brittle this is: lose either boundary, and the whole event is gone.
#
# ## Between two baselines
#
# A system that learns from order should fall between one that learns from tags, with linear softmax, and one that
# learns from times. We train all three on `esc10`, with the recipe of [chapter 5](05_five_poolings), and on
# [`finch`](01_sound_events.ipynb#continuous-recordings), with that of [chapter 4](04_max_and_noisy_or)'s speech. The
# measure is the thesis's: **macro frame F1**, with the baselines' thresholds tuned on validation frames.

# %% tags=["experiment"]
SCALES = {
    "book": {},
    "quick": dict(steps=250, validations=5, held_out=150),
    "paper": thesis.CHAPTER_4,  # the network of Fig. 4.2, and 20,000 batches of 500
}
corpora = {}
for name in [chosen.corpus] if chosen.corpus else ["esc10", "finch"]:
    recipe = book_recipe(name, **SCALES[chosen.scale])
    systems = {
        "strong": replace(recipe, loss="strong", pooling="max"),
        "linear": recipe,
        "ctc": replace(recipe, loss="ctc", pooling="max"),
    }
    if chosen.scale == "book" and name in MIXED:  # for the last section
        systems["sparse max"] = replace(recipe, pooling="max", sparse=True)
        systems["sparse ctc"] = replace(systems["ctc"], sparse=True)
    corpora[name] = systems

# %%
run = dict(seeds=chosen.seeds, device=chosen.device, retrain=chosen.retrain)
corpora = {name: get_results(systems, **run) for name, systems in corpora.items()}

# %% tags=["hide-input"]
THREE, main = ["strong", "linear", "ctc"], next(iter(corpora.values()))
source = joint_source(*corpora.values())
columns = {}
for name, results in corpora.items():
    columns[f"{name}, frame F1"] = lambda s, r=results: frame_f1(r, s)
    if name in MIXED:  # a collar of 0.2 s is longer than a phone or a note
        columns[f"{name}, event F1"] = lambda s, r=results: score(
            r, s, "event.f1", tuned_on="frames"
        )
        page.quote_means(
            f"ctc_{name}_event", {s: columns[f"{name}, event F1"](s) for s in THREE}
        )
    page.quote_means(f"ctc_{name}", {s: frame_f1(results, s) for s in results})
    page.quote_means(
        f"ctc_{name}",
        {"tokens": token_error(results, "ctc"), "covered": covered(results, "ctc")},
    )
page.score_table(
    THREE,
    columns | {"thesis, frame F1": thesis.TABLE_4_3.get},
    "Test scores in percent: means and standard deviations over seeds. Frame F1 is macro; event F1 is micro, with no smoothing. The thesis's figures are on AudioSet, and each is the best test score of 100 checkpoints.",
    source=source,
)


def draw_boundaries(ax, record, number):
    """A lane for each class of a clip: onset probabilities up, and offset probabilities down."""
    example = record[f"examples.{number}"]
    edges = np.linspace(0, example["seconds"], len(example["probs"]) + 1)
    present = plots.class_lanes(ax, record, number, None, tuned_on="frames")
    for lane, label in enumerate(present):
        for token, sign in [(2 * label, 0.38), (2 * label + 1, -0.38)]:
            heights = 0.04 - lane + sign * example["boundaries"][:, token]
            ax.stairs(
                heights,
                edges,
                baseline=0.04 - lane,
                fill=True,
                color=plots.colour("ctc"),
            )
        ax.axhline(0.04 - lane, color=plots.colour("ctc"), linewidth=0.5)


first = main["ctc"][0]
if "examples" in first.data:  # only seed 0 keeps them
    page.play_example(first, 0)
    figure, axes = plt.subplots(3, figsize=(7, 5), sharex=True)
    draw_boundaries(axes[2], first, 0)
    for ax, system in zip(axes, THREE, strict=True):
        if system != "ctc":
            plots.class_lanes(ax, main[system][0], 0, system, tuned_on="frames")
        ax.set_title(plots.title(system), loc="left")
        ax.label_outer()
    page.show(
        figure,
        "Our Fig. 4.3, with CTC beneath. Grey is the reference, and black bars are detections. The baselines give the probability of the event. CTC gives those of its onset (up) and its offset (down), and here loses two events of three for want of a boundary.",
        alt="Frame probabilities of the strong-label and linear softmax systems on one clip, and CTC's narrow onset and offset peaks.",
        source=main.source(seeds=1),
    )

# %% [markdown]
# More knowledge, and a worse score. On `esc10`, CTC has a frame F1 of {glue:text}`ctc_esc10_ctc`%, under the {glue:text}`ctc_esc10_linear`%
# from tags. On `finch` it has {glue:text}`ctc_finch_ctc`% against {glue:text}`ctc_finch_linear`%, though it gets the order of the notes
# almost perfectly, with a [token error rate](04_max_and_noisy_or.ipynb#phonemes-from-tags) of {glue:text}`ctc_finch_tokens`%.
#
# One column says otherwise. On whole events CTC beats even the strong-label system, with an F1 of
# {glue:text}`ctc_esc10_event_ctc`% against {glue:text}`ctc_esc10_event_strong`%. The baselines are not smoothed, so every dip splits an event
# in two. What CTC does find, it finds in one piece.
#
# ## Peak clustering
#
# The thesis blames CTC's low score on a habit first seen by {cite:t}`wang2017`. On a long event, the network emits an
# onset and an offset side by side, somewhere inside it, and not at its two ends. The sequence is right, so the loss is
# content. But the event that we read off is a frame or two long.
#
# We can measure that. Take each reference event that a detection touches, and ask how much of it is covered. We do so
# on the usual clips, and on the [sparse ones](04_max_and_noisy_or.ipynb#sound-events-and-a-baseline-with-no-pooling),
# which hold one class that fills most of the clip.

# %% tags=["hide-input"]
kinds = {s: style for s, style in [("ctc", "o-"), ("sparse ctc", "s--")] if s in main}
figure, axes = plt.subplots(1, 2, figsize=(7, 2.9), sharey=True)
for system, style in kinds.items():
    for ax, part, whole in zip(
        axes, ["touched", "covered"], ["events", "touched"], strict=True
    ):
        plots.by_length(ax, main[system], part, whole, system, style)
axes[0].set(title="events that are touched", ylabel="%")
axes[1].set(title="how much of those is covered")
axes[0].legend()
page.show(
    figure,
    "Two ways to fail. On the usual clips CTC misses many events outright, and spans those that it finds. On sparse clips it finds most long events, and covers next to nothing of them. Bands span the seeds.",
    alt="Against event length: the share of events touched, and the share of each touched event that is covered. Coverage stays high on the usual clips, and falls almost to zero for long events on sparse clips.",
    source=main.source(),
)
page.quote_means("long", {s: covered(main, s, 2.0) for s in kinds})
page.quote_means("adjacent", {s: 100 * main[s][0]["corpus.adjacent"] for s in kinds})
page.quote_means(
    "found",
    {
        s: [
            100
            * r["by_length.touched"][-2:].sum()
            / max(1, r["by_length.events"][-2:].sum())
            for r in main[s]
        ]
        for s in kinds
    },
)

if "sparse ctc" in main and "examples" in first.data:
    record = main["sparse ctc"][0]
    page.play_example(record, 0)
    figure, axes = plt.subplots(4, figsize=(7, 3.4), sharex=True)
    for number, ax in enumerate(axes):
        draw_boundaries(ax, record, number)
        ax.label_outer()
    page.show(
        figure,
        "Our Fig. 4.4: peak clustering, on the first four sparse test clips that hold a sound. Each sound fills its clip. CTC takes the first for another class, and reports the others with an onset (up) and an offset (down) in the last few frames.",
        alt="Four clips, each filled by one reference event. In three, an onset peak at the very end is followed at once by an offset peak.",
        source=main.source(seeds=1),
    )
page.verdict(CLAIMS[14](main), main.source())

# %% [markdown]
# The claim is judged on the usual clips, and there its explanation fails. CTC does fall below linear softmax, but it
# covers {glue:text}`long_ctc`% of the long events that it finds. Its trouble is that it finds only
# {glue:text}`found_ctc`% of them. It has no thresholds to tune, needs both boundaries of an event, and may be
# undertrained by a recipe that was chosen for tags.
#
# We added the sparse clips after seeing that, to look for the cause. There the clustering is unmistakable: CTC finds
# {glue:text}`found_sparse_ctc`% of the long events, and covers {glue:text}`long_sparse_ctc`% of each. Its frame F1 is {glue:text}`ctc_esc10_sparse_ctc`%,
# where max pooling has {glue:text}`ctc_esc10_sparse_max`% from tags. On `finch`, too, it covers only {glue:text}`ctc_finch_covered`% of a
# note.
#
# The thesis offers three causes. The loss never says *when* a token is due, and a network that predicts boundaries is
# silent both during an event and outside one. Those two hold for all our corpora. The third tells them apart: **if an
# onset is nearly always followed by its own offset, the pair can serve as one word for "dog"**. That is so for every
# event of the sparse clips and of `finch`, and for 81% of the thesis's. In our usual clips it is {glue:text}`adjacent_ctc`%.
# Overlaps force the boundaries apart, since `<car> <dog> </dog> </car>` can hardly be spelt without remembering the
# car across the bark. This is not the only difference between our corpora: many sparse sounds also have no audible
# start or end.
#
# ## What to remember
#
# - The boundaries of overlapping events have an order, even though the events do not.
# - CTC sums over all the paths that spell a label, with a dynamic program. It learns *what* comes in what order, and
#   is never told *when*.
# - Where events seldom overlap, it may put each onset beside its offset. Where they do, it places them well, but
#   loses a whole event with either boundary.
# - The thesis blames the predicting of boundaries instead of events. [Chapter 9](09_ctl) changes that.
#
# ## Exercises
#
# ```{exercise} Counting paths
# :label: ex-paths
# **Derive.** How many paths of $n$ frames spell `<dog> </dog>`? What is the fewest frames that can spell `AAB`?
# ```
#
# ```{solution-start} ex-paths
# :class: dropdown
# ```
# A path is five runs: blanks, onsets, blanks, offsets, blanks. The two runs of tokens need a frame each, which leaves
# $n - 2$ frames to share among five runs, in $\binom{n + 2}{4}$ ways. `AAB` needs four frames, since a blank must part
# the two `A`s. `sedlib` refuses a clip that is too short for its label before training starts.

# %%
from math import comb

assert len(paths) == comb(7 + 2, 4)

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} The loss cannot tell
# :label: ex-cluster
# **Predict, then run.** Make two outputs for a clip of 100 frames with one event. One has confident peaks at frames 10 and 90, and the other at
# frames 50 and 51. Which has the lower CTC loss?
# ```
#
# ```{solution-start} ex-cluster
# :class: dropdown
# ```
# They are all but equal. Each has one dominant path, with the same probability, and the loss never asks where its
# tokens fall.

# %%
for onset, offset in [(10, 90), (50, 51)]:
    path = torch.full((100,), BLANK)
    path[onset], path[offset] = 0, 1
    logits = 10.0 * torch.nn.functional.one_hot(path)
    loss = 100 * sedlib.ctc_loss(logits[None], [[0, 1]])
    print(f"{match_boundaries(logits).sum()} frames detected, loss {loss:.4f}")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Why the blank comes first
# :label: ex-blank
# **Derive.** An untrained network gives all outputs the same probability. For `<dog> </dog>` over 100 frames, what share of the
# frames of a random path that spells it are blank? What will the first updates do?
# ```
#
# ```{solution} ex-blank
# :class: dropdown
# The 98 spare frames are shared evenly among five runs, and three of those are blank, so about 59%. Each token has
# about 21%, and only in the clips that hold it, while the blank is in every clip. So the first updates raise the blank
# everywhere, and the tokens come back later as narrow peaks.
# ```
#
# ```{exercise} The likeliest path
# :label: ex-viterbi
# **Code.** Change `forward` into `viterbi(y, label)`, the probability of the single likeliest path that spells the label. The
# blank is the last output.
# ```
#
# ```{solution-start} ex-viterbi
# :class: dropdown
# ```
# Every sum becomes a maximum. Remember which move won at each step, and you have the path itself, with a time for
# each token. That is the *Viterbi algorithm*.


# %% tags=["answer"]
def viterbi(y, label):
    """Probabilities, (frame, output), and a list of tokens -> a probability."""
    blank = y.shape[1] - 1
    states = [blank, *(place for token in label for place in (token, blank))]
    best = torch.zeros(len(y), len(states))
    best[0, :2] = y[0, states[:2]]
    for i, (s, token) in product(range(1, len(y)), enumerate(states)):
        jump = s >= 2 and token != states[s - 2]
        best[i, s] = y[i, token] * best[i - 1, max(0, s - 1 - jump) : s + 1].max()
    return best[-1, -2:].max()


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    for wanted in ([0, 1], [0, 0], [1, 0, 1]):
        outputs = (torch.rand(5, 3) + torch.tensor([2, 0, 0])).softmax(dim=1)
        chances = [
            outputs[range(5), route].prod()
            for route in product(range(3), repeat=5)
            if [token for token, _ in groupby(route) if token != 2] == wanted
        ]
        assert np.isclose(viterbi(outputs, wanted), max(chances))
