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
# # 9. Connectionist temporal localisation
#
# [CTC](08_ctc) asks a network for boundaries, and lets it answer "nothing" both while a sound lasts and while there is
# none. The thesis's remedy is to ask for the events themselves, as every other system does, and to *derive* the
# boundaries from them. It calls this **connectionist temporal localisation** (CTL), and reports that it closes a third
# of the gap between tags and times {cite:p}`wang2018`. We derive it, play with it, and test that on two very different
# corpora.

# %% tags=["parameters"]
# Figures and verdicts follow these parameters. The prose is about the published runs.
corpus = None  # None is esc10 and finch; a name runs the chapter on that corpus
scale = "book"  # or "quick", for three minutes in all; or "paper"
seeds = None  # a count or a list; None is 3, or 1 at the quick scale
device = "auto"  # a GPU if there is one
retrain = False  # train even where a record exists

# %% tags=["hide-input", "setup"]
import inspect
from dataclasses import replace
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import torch

import sedlib
from sedlib.ctl import boundary_probs, log_likelihood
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
from sedlib.report.claims import (
    CLAIMS,
    class_f1,
    covered,
    frame_f1,
    score,
    token_error,
)

chosen = read_parameters(globals(), book_seeds=3, several_corpora=True)
plots.use_style()

# %% [markdown]
# ## From events to boundaries
#
# Let $y_i$ be the probability that a class is active in frame $i$, with silence before and after the clip:
# $y_0 = y_{n+1} = 0$. Boundaries lie on the $n + 1$ *edges*, where edge $i$ comes just before frame $i$. A rise is the probability of an onset, and a
# fall that of an offset. This is the **rectified delta** (Eq. 4.1):
#
# $$u_i(\text{onset}) = \max(0,\; y_i - y_{i-1})$$
#
# $$u_i(\text{offset}) = \max(0,\; y_{i-1} - y_i)$$

# %%
y = torch.tensor([[0.0, 0.4, 0.9, 0.9, 0.3], [0.0, 0.0, 0.1, 0.8, 0.0]]).T  # car, dog
step = torch.nn.functional.pad(y, (0, 0, 1, 1)).diff(dim=0)
u = torch.stack([step.relu(), (-step).relu()], dim=2).flatten(1)  # (edge, token)

assert torch.allclose(u, boundary_probs(y), atol=1e-6)

# %% [markdown]
# The $u_i$ of different boundaries can add up to more than 1, so they cannot be a softmax. CTL treats them as
# independent coins instead. The chance that an edge emits nothing is (Eq. 4.2)
#
# $$\epsilon_i = \prod_l \big[1 - u_i(l)\big]$$
#
# To emit boundary $l$, swap its factor $1 - u$ for $u$. That multiplies by its odds, $\delta_i(l) = u_i(l) / [1 - u_i(l)]$,
# and several boundaries at one edge multiply by each of theirs (Eqs. 4.3-4.6):
#
# $$p_i(l_1, \ldots, l_k) = \epsilon_i \prod_{s=1}^{k} \delta_i(l_s)$$
#
# An edge can now be silent without a blank, and repeats are never merged. So a path is simply a choice of an edge for
# each boundary of the label, in order.

# %%
label = [0, 2, 3, 1]  # <car> <dog> </dog> </car>
epsilon, delta = (1 - u).prod(dim=1), u / (1 - u)

total = epsilon.prod() * sum(
    delta[edges, label].prod() for edges in combinations(range(len(u)), len(label))
)
print(f"P = {total:.4f}")

# %% [markdown]
# ## The forward algorithm
#
# Let $\alpha_i(s)$ be the probability of having emitted exactly the first $s$ boundaries after $i$ edges. It starts
# with everything at $s = 0$. At each edge, a path emits $k$ more (Eq. 4.7):
#
# $$\alpha_i(s) = \epsilon_i \sum_{k=0}^{m} \alpha_{i-1}(s - k) \prod_{r=s-k+1}^{s} \delta_i(l_r)$$
#
# The limit $m$ is the **max concurrence**; the listing above had $m = 1$. The label's probability is the last $\alpha$
# at the last edge. Here is the library's own readable version, which works in logarithms so that long clips do not
# underflow.

# %% tags=["remove-input"]
from IPython.display import Code

Code(inspect.getsource(log_likelihood), language="python")

# %%
assert np.isclose(log_likelihood(y, label).exp(), total, rtol=1e-4)

loss = sedlib.ctl_loss(y[None], [label], reduction="none")
assert torch.isclose(loss, -total.log(), rtol=1e-4)

# %% [markdown]
# Training uses `ctl_loss`, which gets the same numbers from a compiled kernel, [hundreds of times
# faster](../development.md#speed). It runs the recursion backwards too, which gives the share of $P$ in which each
# boundary falls on each edge, and from those shares the gradient.
#
# ### Try it
#
# Drag the probabilities, or focus one and use the arrow keys. In the trellis, a dot's fill is $\alpha$, and a line's
# width is the share of $P$ that passes along it.

# %% tags=["remove-input"]
page.widget("ctl")

# %% [markdown]
# 1. Compare *Long events* with *Short events*. What does the loss know about duration?
# 2. In *Long events*, dig a hole in the middle of the car. Why is that so costly?
# 3. In *Same onset*, both classes start at one edge. What does raising the concurrence do?
# 4. Go back to *Long events*, and switch to the product rule, which we meet [below](#the-product-rule). Where do the
#    new boundaries come from?
#
# The first is worth a pause. CTL punishes flicker, since every rise and fall is a boundary that the label must account
# for. But a clean event of one frame costs exactly what a clean event of a hundred does. If CTL learns duration, it is
# because the network finds it easier to stay on while the sound does.
#
# ## The experiment
#
# The corpora, the recipes, the baselines and the measure are those of [chapter 8](08_ctc). CTL has the same network as
# the baselines, and like them it gets thresholds tuned on validation frames. A number after its name is its max
# concurrence, where that is not 1.

# %% tags=["experiment"]
SCALES = {
    "book": {},
    "quick": dict(steps=200, validations=5, held_out=150),
    "paper": thesis.CHAPTER_4,  # the network of Fig. 4.2, and 20,000 batches of 500
}
WEIGHTS = {1: [0.33, 3.3, 30.0], 2: [3.3], 3: [3.3]}  # of MIL, for each concurrence
corpora = {}
for name in [chosen.corpus] if chosen.corpus else ["esc10", "finch"]:
    recipe = book_recipe(name, **SCALES[chosen.scale])
    ctl = replace(recipe, loss="ctl")
    systems = {
        "strong": replace(recipe, loss="strong", pooling="max"),
        "linear": recipe,
        "ctl": ctl,
        "product, bias 0": replace(ctl, rule="product", output_bias=0.0),
    }
    if chosen.scale != "quick":  # the quick scale stops at those four
        systems |= {
            "max": replace(recipe, pooling="max"),
            "ctc": replace(recipe, loss="ctc", pooling="max"),
            "ctl 2": replace(ctl, max_concurrence=2),
            "ctl 3": replace(ctl, max_concurrence=3),
            "delta, bias 0": replace(ctl, output_bias=0.0),
            "product, bias −1": replace(ctl, rule="product", output_bias=-1.0),
        }
    if chosen.scale != "quick" and name in MIXED:
        for most, prefix in enumerate(["ctl", "ctl 2", "ctl 3"], 1):
            for weight in WEIGHTS[most]:
                mixed = replace(systems[prefix], mil_weight=weight)
                systems[f"{prefix} + {weight:g} mil"] = mixed
        for system in ("max", "ctc", "ctl"):
            systems[f"sparse {system}"] = replace(systems[system], sparse=True)
    corpora[name] = systems

# %%
run = dict(seeds=chosen.seeds, device=chosen.device, retrain=chosen.retrain)
corpora = {name: get_results(systems, **run) for name, systems in corpora.items()}

# %% tags=["hide-input"]
main, source = next(iter(corpora.values())), joint_source(*corpora.values())
has_examples = "examples" in main["ctl"][0].data  # only seed 0 keeps them


def trained(*systems):
    return [system for system in systems if system in main]


def panels(height, **options):
    """A figure with a titled panel for each corpus, and the pairs of a panel and its results."""
    figure, axes = plt.subplots(
        1, len(corpora), figsize=(7, height), squeeze=False, **options
    )
    for ax, name in zip(axes[0], corpora, strict=True):
        ax.set_title(corpora[name].corpus, parse_math=False)
    return figure, list(zip(axes[0], corpora.values(), strict=True))


shown = trained("strong", "linear", "max", "ctc", "ctl", "ctl 2", "ctl 3")
page.score_table(
    shown,
    {name: lambda s, r=results: frame_f1(r, s) for name, results in corpora.items()}
    | {"thesis, on AudioSet": thesis.TABLE_4_3.get},
    "Our Table 4.3: test macro frame F1 in percent, as means and standard deviations over seeds. Max pooling is a second baseline from tags.",
    source=source,
)
for name, results in corpora.items():
    f1 = {system: frame_f1(results, system) for system in results}
    closed = (f1["ctl"] - f1["linear"]).mean() / (f1["strong"] - f1["linear"]).mean()
    page.quote_means(name, f1)
    coinciding = 100 * results["ctl"][0]["corpus.coinciding"]
    page.quote(name, closed=f"{100 * closed:.0f}", coinciding=f"{coinciding:.0f}")

page.verdict(CLAIMS[15](*corpora.values()), source)
page.verdict(CLAIMS[16](*corpora.values()), source)

# %% [markdown]
# The two corpora disagree. On `esc10`, CTL reaches {glue:text}`esc10_ctl`%, between the
# {glue:text}`esc10_linear`% from tags and the {glue:text}`esc10_strong`% from times, and closes
# {glue:text}`esc10_closed`% of the gap. That is about the thesis's third, though three seeds cannot show it to be
# more. On `finch` it
# reaches {glue:text}`finch_ctl`%, *below* both poolings and even CTC. Our test of the claim asks for both corpora,
# and so it fails.
#
# We find no effect of the max concurrence on either, within a wide scatter, though {glue:text}`esc10_coinciding`% of
# `esc10`'s boundaries coincide
# with another, and {glue:text}`finch_coinciding`% of `finch`'s. In the thesis, with 11%, going from 1 to 3 cost six
# points.
#
# ### Order and duration


# %% tags=["hide-input"]
def draw_lanes(column, results, systems):
    """The first example clip, as each of some systems hears it."""
    for ax, system in zip(column, systems, strict=True):
        plots.class_lanes(ax, results[system][0], 0, system)
        ax.set_title(
            f"{results.corpus}: {plots.title(system)}", loc="left", parse_math=False
        )
        ax.label_outer()


if has_examples:
    for results in corpora.values():
        page.play_example(results["ctl"][0], 0)
    figure, axes = plt.subplots(
        3, len(corpora), figsize=(7, 5.2), sharex="col", squeeze=False
    )
    for column, results in zip(axes.T, corpora.values(), strict=True):
        draw_lanes(column, results, ["strong", "linear", "ctl"])
        for ax in column:
            ax.tick_params(labelleft=True)
    page.show(
        figure,
        "Our Fig. 4.5. On esc10, CTL stays on through the rain, though not through the brief sounds. On finch it gives each note one spike, and note 4's falls just after the note. Curves are frame probabilities from 0 to 1, and grey is the reference.",
        alt="Frame probabilities of the strong-label, linear softmax and CTL systems on one clip of each corpus. On finch, CTL has a narrow spike for each note where the strong-label system has a wide block.",
        source=joint_source(*corpora.values(), seeds=1),
    )

last = list(corpora.values())[-1]
page.score_table(
    shown,
    {
        "token error rate": lambda s: (
            token_error(last, s) if "tokens" in last[s][0]["scores.test"] else None
        ),
        "mean probability inside events": lambda s: (
            100 * last.over_seeds(s, "frames.active")
        ),
        "macro frame F1": lambda s: frame_f1(last, s),
    },
    f"Order against duration on {last.corpus}, in percent. The token error rate compares the best path with the true order of events.",
    source=last.source(),
)
page.quote_means(
    "order",
    {s: token_error(last, s) for s in last if "tokens" in last[s][0]["scores.test"]},
)
page.quote_means(
    "inside",
    {name: 100 * r.over_seeds("ctl", "frames.active") for name, r in corpora.items()},
)

# %% [markdown]
# On `finch`, CTL has learned exactly what it was asked. Its token error rate is {glue:text}`order_ctl`%, better than the
# strong-label system's {glue:text}`order_strong`%, whose touching notes merge. It gets there by marking most notes
# with one spike, the case that the widget showed to cost nothing. Its mean probability inside a note is
# {glue:text}`inside_finch`%,
# and even thresholds next to 0 cannot widen the spikes into notes. **CTL learns
# order well, and duration only by luck.**
#
# Why the luck on `esc10`? Rain sounds much the same from start to end, so a network that knows rain has no natural
# place for a single spike, and must stay on. A note is a short gesture with landmarks, such as its attack, and any of
# them will do. Our `finch` network also sees only about 75 ms at once, which makes a landmark easier to find than a
# whole note. We have not tested these reasons apart.
#
# The sparse clips of chapter 8 have long sounds and no overlaps. They show whether CTL cures the clustering that it
# was designed for.

# %% tags=["hide-input"]
if "sparse ctl" in main:
    figure, ax = plt.subplots(figsize=(7, 2.8))
    for system, style in [
        ("ctl", "o-"),
        ("sparse ctl", "s--"),
        ("sparse ctc", "s--"),
    ]:
        plots.by_length(ax, main[system], "covered", "touched", system, style)
    ax.set(ylabel="covered, if touched (%)")
    ax.legend()
    page.show(
        figure,
        "On the sparse clips where CTC clusters its peaks, CTL covers much more of a long event, though less than on the usual clips. Bands span the seeds.",
        alt="The covered share of detected events against their length, for CTL on usual and sparse clips and for CTC on sparse clips.",
        source=main.source(),
    )
    page.quote_means(
        "spans",
        {s: covered(main, s, 2.0) for s in ("ctl", "sparse ctl", "sparse ctc")},
    )

# %% [markdown]
# It largely does. Under its tuned thresholds, and often in several pieces, CTL covers {glue:text}`spans_sparse_ctl`% of
# the long events that it finds, where CTC covered {glue:text}`spans_sparse_ctc`%, and
# frame F1 goes from {glue:text}`esc10_sparse_ctc`% to {glue:text}`esc10_sparse_ctl`%. Even so, max pooling has {glue:text}`esc10_sparse_max`% there from
# tags. With one class in a clip, its order says little that its tag does not.
#
# ### Class by class

# %% tags=["hide-input"]
figure, pairs = panels(3.4)
for ax, results in pairs:
    f1 = {
        s: class_f1(results, s, "frame", tuned_on="frames")
        for s in ("linear", "ctl", "strong")
    }
    order = np.argsort(f1["strong"].mean(axis=0))
    for (system, values), marker, shift in zip(
        f1.items(), "sDo", [-0.2, 0, 0.2], strict=True
    ):
        rows, look = np.arange(len(order)) + shift, dict(color=plots.colour(system))
        ax.hlines(
            rows,
            values.min(axis=0)[order],
            values.max(axis=0)[order],
            alpha=0.5,
            **look,
        )
        ax.plot(
            values.mean(axis=0)[order],
            rows,
            marker,
            markersize=4,
            label=plots.title(system),
            **look,
        )
    ax.set_yticks(
        range(len(order)),
        np.array(results["ctl"][0]["classes"])[order],
        parse_math=False,
    )
    ax.set(xlabel="frame F1 (%)")
    tags, mine, times = (values.mean(axis=0) for values in f1.values())
    page.quote(
        results.corpus,
        above=int((mine > tags).sum()),
        between=int(((tags < mine) & (mine < times)).sum()),
    )
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
page.show(
    figure,
    "Our Fig. 4.6. On esc10, CTL gains most on sustained sounds, and nothing on those made of short bursts. On finch it is behind for most notes. Lines span the seeds.",
    alt="Frame F1 by class for linear softmax, CTL and strong labels on each corpus.",
    source=source,
)

# %% [markdown]
# CTL lies between the two baselines for {glue:text}`esc10_between` of `esc10`'s ten classes, and for
# {glue:text}`finch_between` of `finch`'s nine. In the thesis it did so for 28 of 35.
#
# ## The product rule
#
# The rectified delta looks like a hack. If neighbouring frames were independent, the chance of "off, then on" would be
# a product (Eq. 4.9):
#
# $$u_i(\text{onset}) = (1 - y_{i-1}) \, y_i$$
#
# But a steady $y = 0.9$ then has $u = 0.09$ for an onset and for an offset at every edge, and the label must account
# for them all. It is noisy-or's assumption again. Only a steady 0 or a steady 1 is quiet. The thesis saw two
# failures:
# some classes stuck at 1 from the first batches, which an output bias of −1 at the start prevented; and later,
# scattered spikes. We train the rule at both biases, beside the delta at a bias of 0.

# %% tags=["hide-input"]
rules = trained("delta, bias 0", "product, bias 0", "product, bias −1")
figure, pairs = panels(2.9, sharey=True)
for ax, results in pairs:
    for system, style in zip(rules, ["-", ":", "--"], strict=False):
        curves = 100 * results.over_seeds(system, "history.frame_f1")
        plots.seed_curves(
            ax, results[system][0]["history.step"], curves, system, style
        )
    ax.set(xlabel="step", ylabel="validation frame F1 (%)")
    ax.label_outer()
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
page.show(
    figure,
    "On esc10 the product rule never comes near the delta, and the bias of −1 wins back only part. On finch even the delta gets worse as it learns. Bands span the seeds.",
    alt="Validation frame F1 against step for the delta rule and for the product rule at two biases, on each corpus.",
    source=source,
)
columns = {}
for name, results in corpora.items():
    columns[f"{name}, frame F1"] = lambda s, r=results: frame_f1(r, s)
    columns[f"{name}, stuck"] = lambda s, r=results: (
        100 * (r.over_seeds(s, "frames.stuck") > 0.5).mean(axis=1)
    )
    page.quote_means(
        f"stuck_{name}", {s: columns[f"{name}, stuck"](s) for s in rules}
    )
page.score_table(
    rules,
    columns,
    "Test scores, and the share of classes that are stuck: above 0.5 in most of the frames where they are silent. In percent.",
    source=source,
)
if has_examples:
    figure, axes = plt.subplots(
        len(rules), figsize=(7, 0.5 + 1.5 * len(rules)), sharex=True, squeeze=False
    )
    draw_lanes(axes[:, 0], main, rules)
    page.show(
        figure,
        "Our Fig. 4.7: both failures. From a bias of 0, the clock is stuck at 1, but for about 0.5 in the first and last frames. From −1 it is a row of spikes. At both, the rain is all but gone.",
        alt="Frame probabilities on one clip under the delta rule, and under the product rule at two biases.",
        source=main.source(seeds=1),
    )
page.verdict(CLAIMS[17](*corpora.values()), source)

# %% [markdown]
# Both failures appear. From a bias of 0, {glue:text}`stuck_esc10_product_bias_0`% of `esc10`'s classes are stuck. A
# steady 1 is as quiet as a steady 0, and the 0.5 at each end of the clip is the cheapest way to get there and back
# without being forced to emit a boundary. If the label does hold the class, those two ends supply its first onset and
# last offset, and a dip supplies each pair between. The
# bias of −1 brings the share down to {glue:text}`stuck_esc10_product_bias_1`%, and leaves spikes, with a frame F1 of
# {glue:text}`esc10_product_bias_1`% against the delta's {glue:text}`esc10_delta_bias_0`%. On `esc10` the score levels off early,
# where the thesis's rose and then fell. On `finch` the delta makes spikes
# as well, so there
# is little left for the product rule to spoil, and that one open comparison leaves the claim inconclusive.
#
# ## Adding the tags
#
# Order implies tags, and CTL's network is a MIL network too, so the two losses can simply be added:
#
# $$L = L_\text{CTL} + \lambda \, L_\text{MIL}$$
#
# Here $L_\text{CTL}$ is per edge, and $L_\text{MIL}$ per clip and class, with linear softmax. The thesis's CTL loss
# settled at ten times its MIL loss, and of the weights 3.3, 10 and 30 it recommends the first, on an uneven trend.
# Ours settle at
# {glue:text}`settles_ctl` and {glue:text}`settles_linear`, so the same balance needs a smaller weight, and we try 0.33 as well.

# %% tags=["hide-input"]
page.quote(
    "settles",
    **{
        s: f"{main.over_seeds(s, 'history.loss')[:, -1].mean():.2f}"
        for s in ("ctl", "linear")
    },
)
if "ctl + 3.3 mil" in main:
    figure, ax = plt.subplots(figsize=(7, 3.4))
    rows = sorted(s for s in main if s.startswith("ctl"))
    rows.sort(
        key=lambda s: (
            main[s][0]["config.max_concurrence"],
            main[s][0]["config.mil_weight"],
        )
    )
    plots.seed_points(ax, {s: frame_f1(main, s) for s in ["strong", *rows, "linear"]})
    ax.set(xlabel="test macro frame F1 (%)")
    page.show(
        figure,
        "Our Fig. 4.8. A light weight of MIL helps, and a heavy one pulls CTL down towards linear softmax. Each point is a seed, and each bar a mean.",
        alt="Frame F1 of CTL at three concurrences with and without the MIL loss, between the strong-label and linear softmax baselines, with a point for each seed.",
        source=main.source(),
    )
page.verdict(CLAIMS[18](main), main.source())

# %% [markdown]
# At the thesis's weight, the tags take CTL from {glue:text}`esc10_ctl`% to {glue:text}`esc10_ctl_3_3_mil`%, from
# {glue:text}`esc10_ctl_2`% to {glue:text}`esc10_ctl_2_3_3_mil`% at a concurrence of 2, and from
# {glue:text}`esc10_ctl_3`% to {glue:text}`esc10_ctl_3_3_3_mil`% at 3. The gains are small, and the one at 3 is
# within the scatter of the seeds. The thesis gained at 2 and 3, and lost a point at 1, so the claim tests those two. A
# weight of 0.33, which matches the thesis's balance of the two losses,
# gives {glue:text}`esc10_ctl_0_33_mil`%, and one of 30 gives
# {glue:text}`esc10_ctl_30_mil`%. The tags add no
# information that the order lacks. What they may add is linear softmax's push to raise the whole of an event, which
# CTL does not have.
#
# ## In another room
#
# On a second corpus the thesis's systems fell from about 60% to about 10%, and thresholds tuned there brought them back
# to 20%, all alike (§4.5). Our stand-in is the [shifted test set](01_sound_events.ipynb#the-mixer). We retune on shifted *validation*
# clips.

# %% tags=["hide-input"]
if main.corpus in MIXED:
    columns = {"test": lambda s: frame_f1(main, s)}
    for title, on in [("shifted", "frames"), ("shifted, retuned", "retuned")]:
        columns[title] = lambda s, on=on: score(
            main, s, "frame.macro_f1", tuned_on=on, split="shifted"
        )
        page.quote_means(
            f"away_{on}", {s: columns[title](s) for s in ("strong", "linear", "ctl")}
        )
    page.score_table(
        trained(
            "strong",
            "linear",
            "ctl",
            "ctl 2",
            "ctl 3",
            "ctl + 3.3 mil",
            "ctl 2 + 3.3 mil",
            "ctl 3 + 3.3 mil",
        ),
        columns | {"thesis's, retuned": thesis.TABLE_4_4.get},
        "Our Table 4.4: macro frame F1 in percent. The thesis's figures are on the Noiseme corpus.",
        source=main.source(),
    )
page.verdict(CLAIMS[19](main), main.source())

# %% [markdown]
# Every system loses about a third of its score, and retuning wins back a few points: CTL goes from {glue:text}`esc10_ctl`% to
# {glue:text}`away_frames_ctl`%, and then to {glue:text}`away_retuned_ctl`%. That is a heavy loss, but short of the half that we had set for a
# collapse. Our shift is milder than the thesis's, whose second corpus had other recordings and other labellers too.
# As there, the advantage of better labels shrinks: after retuning, times give {glue:text}`away_retuned_strong`% and tags
# {glue:text}`away_retuned_linear`%.
#
# ## What to remember
#
# - CTL predicts events, derives boundaries from their rises and falls, and sums over the ways to place the label's
#   boundaries on the edges.
# - On sustained sounds it does not cluster as CTC can. Where they also overlap, it recovers a good part of what tags
#   leave out.
# - Nothing in it rewards duration. On short, distinctive sounds it learns the order almost perfectly, with spikes,
#   and localises worse than tags. [Chapter 12](12_beyond_ctl) mends that.
# - The product rule is the more principled, and fails: neighbouring frames are not independent.
#
# ## Exercises
#
# ```{exercise} The price of a soft edge
# :label: ex-ramp
# **Derive.** One class rises from 0 to 1 in $k$ equal steps, stays there, and then drops to 0 at once. Under the rectified delta,
# what is the probability of `<a> </a>`, and what does it tend to as $k$ grows?
# ```
#
# ```{solution-start} ex-ramp
# :class: dropdown
# ```
# Exactly one of $k$ coins, each with a chance of $1/k$, must come up: $(1 - 1/k)^{k-1}$, which falls from 1 towards
# $1/e$. So CTL prefers sharp edges, but a slow fade costs at most 1 in loss.

# %%
for k in (1, 2, 50):
    ramp = torch.arange(1, k + 1)[None, :, None] / k
    p = sedlib.ctl_loss(ramp, [[0, 1]], reduction="none").neg().exp()
    assert np.isclose(p, (1 - 1 / k) ** (k - 1), atol=1e-4)

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Stuck at 1
# :label: ex-ridge
# **Predict, then run.** A class is absent from a clip of 100 frames, and the network gives it the same probability $p$ in every frame.
# Under each rule, does the loss push $p$ up or down from 0.3, and from 0.7?
# ```
#
# ```{solution-start} ex-ridge
# :class: dropdown
# ```
# The delta sees only the clip's two ends, and always pushes down. The product rule also pays for $p(1 - p)$ at each of
# the 99 edges inside, and flees to the nearer of 0 and 1. An output bias of 0 starts the network on the ridge between them.

# %%
for rule in ("delta", "product"):
    for level in (0.3, 0.7):
        p = torch.tensor(level, requires_grad=True)
        sedlib.ctl_loss(p.expand(1, 100, 1), [[]], rule=rule).backward()
        print(f"{rule}, from {level}: {'up' if p.grad < 0 else 'down'}")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} More than certain
# :label: ex-orders
# **Predict, then run.** Two classes are active in the same frames, with probability 1. At a max concurrence of 2, what is the sum of $P$ over the labels
# that start both and then end both? Compute it with `sedlib.ctl_loss`. Why does the thesis accept the result?
# ```
#
# ```{solution-start} ex-orders
# :class: dropdown
# ```
# The total is 4. Eq. 4.6 gives the whole probability of a set of boundaries to *each* order of them. Boundaries that
# coincide have no true order, and the label picks one arbitrarily, so any order should get full credit. The price is
# that $P$ is no longer a distribution over labels.

# %%
orders = [[*on, *off] for on in ([0, 2], [2, 0]) for off in ([1, 3], [3, 1])]
losses = sedlib.ctl_loss(
    torch.ones(4, 5, 2), orders, max_concurrence=2, reduction="none"
)
print(f"{losses.neg().exp().sum():.2f}")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} CTL with no logarithms
# :label: ex-ctl-forward
# **Code.** Write `likelihood(u, label)`, the forward algorithm at a max concurrence of 1, in plain probabilities. It needs
# just one loop, over the edges.
# ```
#
# ```{solution-start} ex-ctl-forward
# :class: dropdown
# ```
# At each edge a path stays, or moves up one place at the odds of that place's token. On a long clip $P$ falls under the
# smallest float, which is why the library's readable version uses logarithms.


# %% tags=["answer"]
def likelihood(u, label):
    """Boundary probabilities, (edge, token), and a list of tokens -> P."""
    alpha = torch.eye(len(label) + 1)[0]
    for edge in u:
        emitted = alpha[:-1] * (edge / (1 - edge))[label]
        alpha = (1 - edge).prod() * (alpha + torch.nn.functional.pad(emitted, (1, 0)))
    return alpha[-1]


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    for wanted in ([], [0, 1], [0, 2, 3, 1]):
        frames = 0.1 + 0.8 * torch.rand(8, 2)
        exact = sedlib.ctl_loss(frames[None], [wanted], reduction="none").neg().exp()
        mine = likelihood(boundary_probs(frames), wanted)
        assert np.isclose(mine, exact, rtol=1e-3, atol=0)
