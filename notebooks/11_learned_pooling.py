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
# # 11. Learned pooling
#
# Linear softmax won [chapter 5](05_five_poolings), but the thesis doubts that it is the best there is. It leaves three
# suggestions: search a wider family of weights, learn the weighting itself (§3.2.4), and give each class a smoothing
# of its own (§6.3.3) {cite:p}`wang2018`. We try them all, and then build a method from what they teach.
#
# Our goal is one method, with one setting, that localises better than linear softmax on `esc10`, and no worse than the
# best of chapter 3's six *fixed* poolings on `finch` and `arctic`. Those two are hard for tags, since most clips hold most classes.

# %% tags=["parameters"]
# Figures and verdicts follow these parameters. The prose is about the published runs.
corpus = None  # None is esc10, finch and arctic; or a name, or a folder
scale = "book"  # or "quick", for three minutes in all
seeds = None  # a count or a list; None is 5, or 1 at the quick scale
device = "auto"  # a GPU if there is one
retrain = False  # train even where a record exists

# %% tags=["hide-input"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

import sedlib
from sedlib.checks import one_of
from sedlib.data import MIXED
from sedlib.learned_pooling import family_weights, gaussian_smooth, monotonic_weights
from sedlib.report import (
    STEADY,
    Results,
    book_recipe,
    correlated,
    get_results,
    joint_source,
    page,
    plots,
    read_parameters,
    tag_finalists,
)
from sedlib.report.claims import frame_f1, score, steady_pooling_leads, validation_f1

chosen = read_parameters(globals(), book_seeds=5, several_corpora=True)
one_of("scale", chosen.scale, ("quick", "book"))
plots.use_style()

# %% [markdown]
# ## A family of weights
#
# Both softmax poolings are weighted averages, $y = \sum_i w_i y_i / \sum_i w_i$, with weights from one family (Eq. 3.27):
#
# $$w_i = y_i^\beta \exp(\alpha y_i)$$
#
# The average is $(\alpha, \beta) = (0, 0)$, linear softmax is $(0, 1)$, and exponential softmax is $(1, 0)$. Max pooling lies
# far out in any direction. *Auto-pool* keeps $\beta = 0$ and learns an $\alpha$ for each class {cite:p}`mcfee2018`, and
# *power pooling* keeps $\alpha = 0$ and learns $\beta$ {cite:p}`liu2020`.
#
# The gradient says what a member will do. By [chapter 3's formula](03_pooling_gradients.ipynb#the-weighted-averages), its
# sign is that of $w + w' \, (y_i - y)$, and in this family $w' / w = \alpha + \beta / y_i$. So a positive clip raises a frame only if
# $(\alpha + \beta / y_i)(y - y_i) < 1$. If $\alpha$ or $\beta$ is large enough, there is a **watershed**: frames above it go up, and frames below it go down.
# Under power pooling it lies at $y \, \beta / (\beta + 1)$, and under auto-pool at $y - 1/\alpha$.

# %%
z = torch.linspace(0.01, 0.99, 99).logit()[None, :, None].requires_grad_()
alpha, beta = 2.0, 0.5

w = family_weights(z, alpha, beta).exp()
y = sedlib.pool(z.sigmoid(), "attention", weights=w)
y.backward()

assert (z.grad > 0).equal((alpha + beta / z.sigmoid()) * (y - z.sigmoid()) < 1)

# %% [markdown]
# ## Three more ideas
#
# **A monotonic weighting.** Attention may learn any weights, and so flees to the frames that it is sure are silent. The
# thesis proposes to learn a function $w(y_i)$ that can only rise. Ours is a line of eight straight pieces for each
# class. We learn the logarithm of $w(0)$ and of each piece's rise, starting from linear softmax.
#
# **The max of means.** Take a running mean of the probabilities, and then its maximum. [Chapter 7](07_time_aggregation) did
# this to features. Where max pooling raises one frame, this raises a window of them.
#
# **Gaussian smoothing.** Blur each class's logits in time, before any pooling, with a kernel whose deviation $\sigma$ the
# class learns {cite:p}`su2017`. The hope is that $\sigma$ grows for long sounds and shrinks for brief ones.
#
# The last two differ in kind from all before them. Shuffle a clip's frames, and no pooling of chapter 3 notices. These
# know that frames have *neighbours*.
#
# ### Try it
#
# This is chapter 3's widget with five more panels. Each bar is the push on a frame's logit, before any smoothing.

# %% tags=["remove-input"]
page.widget("learned")

# %% [markdown]
# 1. In a positive clip, slide $\beta$ from 0 to 4. Where does the watershed go?
# 2. Set $\beta = 0$. How large must $\alpha$ be before any frame is pushed down?
# 3. Make one rise of the monotonic weighting much larger than the others. What happens to the frames on that piece?
# 4. Leave a single frame high. Which panels push its silent neighbours up?
#
# ## The screen
#
# With so many ideas, one would win on the test clips by luck. So we first screen them with one seed, on validation clips.
# The measure is that of chapters 8 and 9: macro frame F1, with thresholds tuned on frames. Every system has its corpus's
# usual network and steps. Noisy-or starts from the low bias that [chapter 4](04_max_and_noisy_or) found it to need on
# speech. `steady` is the method that [we build below](#steady-pooling).

# %%
SCALES = {"book": {}, "quick": dict(steps=100, validations=2, held_out=60)}
IDEAS = {
    "auto-pool": dict(pooling="family", alpha=1.0, beta=0.0, learn="alpha"),
    "power pooling": dict(pooling="family", learn="beta"),
    "monotonic": dict(pooling="monotonic"),
    "max of means": dict(pooling="max", mean_of=5),
    "gaussian, linear": dict(sigma=2.0, learn="sigma"),
}
WITHOUT = {
    "no smoothing": dict(sigma=0.0),
    "no max": dict(with_max=False),
    "not even": dict(even=False),
    "β = 1": dict(beta=1.0),
}
PLANE = [(0.0, 0.5), (0.0, 2.0), (4.0, 0.0), (4.0, 1.0)]

finalists, screened = {}, {}
for name in [chosen.corpus] if chosen.corpus else ["esc10", "finch", "arctic"]:
    recipe = book_recipe(name, **SCALES[chosen.scale])
    plain = replace(recipe, shifted=False)
    once = replace(plain, examples=False)
    systems = tag_finalists(recipe)  # the best fixed poolings, and steady
    others = {idea: replace(once, **changes) for idea, changes in IDEAS.items()}
    if chosen.scale == "quick":
        systems = {system: systems[system] for system in ("linear", "steady")}
        others = {idea: others[idea] for idea in ("power pooling", "monotonic")}
    elif name in MIXED:
        others["linear, again"] = plain
        others |= {p: replace(recipe, pooling=p) for p in sedlib.POOLINGS}
    else:
        others |= {p: replace(once, pooling=p) for p in sedlib.POOLINGS}
        others |= {n: replace(once, **STEADY | part) for n, part in WITHOUT.items()}
    if chosen.scale != "quick" and name == (chosen.corpus or "arctic"):
        for a, b in PLANE:
            others[f"{a}, {b}"] = replace(once, pooling="family", alpha=a, beta=b)
    finalists[name] = systems
    screened[name] = {n: other for n, other in others.items() if n not in systems}
print("steady:", STEADY)

# %%
run = dict(device=chosen.device, retrain=chosen.retrain)
for name in finalists:
    finalists[name] = get_results(finalists[name], seeds=chosen.seeds, **run)
    found = get_results(screened[name], seeds=chosen.seeds[:1], **run)
    screened[name] = Results(found | {s: r[:1] for s, r in finalists[name].items()})

# %% tags=["hide-input"]
main, one_seed = next(iter(screened.values())), joint_source(*screened.values())


def screen_table(systems, caption):
    columns = {
        results.corpus: lambda s, r=results: validation_f1(r, s) if s in r else None
        for results in screened.values()
        if systems[-1] in results
    }
    rows = [s for s in systems if any(s in results for results in screened.values())]
    page.score_table(rows, columns, caption, source=one_seed)


screen_table(
    [*sedlib.POOLINGS, *IDEAS, "steady"],
    "Validation macro frame F1 in percent. The large gains come from smoothing with a fixed width.",
)
for name, results in screened.items():
    page.quote_means(
        f"screen_{name}", {s: validation_f1(results, s) for s in results}
    )

# %% [markdown]
# Learning the weights gains little. Power pooling and the monotonic weighting score about the same as linear
# softmax, and auto-pool is one to eight points ahead. Seeds alone move a score by about a point, and by three on `finch`.
#
# Knowing about neighbours gains a lot. On `finch`, max pooling has {glue:text}`screen_finch_max`%, and the same maximum over
# means of five frames has {glue:text}`screen_finch_max_of_means`%. On `arctic` that plain method is the best of all.
#
# ### The plane


# %% tags=["hide-input"]
def watershed(alpha, beta, y=0.9):
    """The lowest probability that a positive clip raises."""
    levels = np.linspace(1e-4, y, 2000)
    raised = (alpha[..., None] + beta[..., None] / levels) * (y - levels) < 1
    return levels[raised.argmax(axis=-1)]


figure, ax = plt.subplots(figsize=(7, 3.6))
grid = np.meshgrid(np.linspace(0, 5, 60), np.linspace(0, 2.3, 60))
bands = ax.contourf(*grid, watershed(*grid), np.arange(0, 0.9, 0.1), cmap="Blues")
bands.set_alpha(0.6)
figure.colorbar(bands, label="watershed, if y = 0.9")
plane = list(screened.values())[-1]
places = {"average": (0, 0), "linear": (0, 1), "exponential": (1, 0)}
for system, place in (places | {f"{a}, {b}": (a, b) for a, b in PLANE}).items():
    if system in plane:
        text = f"{validation_f1(plane, system)[0]:.0f}"
        text += f"\n{plots.title(system)}" * (system in places)
        ax.plot(*place, "o", color=plots.INK, clip_on=False)
        ax.annotate(text, place, (6, 4), textcoords="offset points", size=9)
ax.set(xlabel="α", ylabel="β")
page.show(
    figure,
    "Validation macro frame F1 in percent, at fixed points of the plane. A low watershed does badly, and beyond linear softmax raising it gains nothing, except at (4, 0).",
    alt="The plane of alpha and beta, shaded by the height of the watershed, with the validation frame F1 written at each point that was trained.",
    source=plane.source(),
)

# %% [markdown]
# The thesis is right that $(0, 1)$ is not the best point. On `arctic`, $(4, 0)$ reaches {glue:text}`screen_arctic_4_0_0_0`%, far
# above its neighbours, and its watershed does not explain that. A likely reason is that with $\beta = 0$ a silent
# frame keeps some weight, so one spike cannot outvote a whole clip. Auto-pool is free to learn that point, and yet
# has only {glue:text}`screen_arctic_auto_pool`%: it starts at $\alpha = 1$, and each class goes its own way. We mapped the plane
# on this one corpus.
#
# ### Where the gradient goes
#
# As in chapter 5, we use the true times to keep accounts during training. A good loss raises the *active* frames of a
# positive clip, and leaves the rest alone.

# %% tags=["hide-input"]
figure, axes = plt.subplots(1, 2, figsize=(7, 3.3), sharey=True)
for system in (s for s in ["linear", *IDEAS, "steady"] if s in main):
    for ax, group in zip(axes, ("active", "inactive"), strict=True):
        shares = 100 * main.over_seeds(system, f"history.{group}_raised")
        style = "--" if system.startswith("gaussian") else "-"
        plots.seed_curves(ax, main[system][0]["history.step"], shares, system, style)
        ax.set(title=f"{group} frames of positive clips", xlabel="step")
axes[0].set(ylabel="share raised (%)")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
page.show(
    figure,
    "Steady pooling and auto-pool go on raising most of an event, and auto-pool also raises much that is silent. Power pooling and the monotonic weighting learn to raise less than linear softmax does. The max of means pushes one smoothed frame, which stands for five real ones.",
    alt="The shares of active and of inactive frames that each method raises, against the training step.",
    source=main.source(),
)

# %% [markdown]
# ## Does it learn how long a sound is?
#
# Auto-pool is reported to tend towards max pooling for brief sounds and towards the average for long ones, and a
# Gaussian to widen for long ones (§6.3.3). Then $\alpha$ and $\beta$ should fall with a class's length, and $\sigma$ rise.

# %% tags=["hide-input"]
LEARNED = {
    "auto-pool": ("alpha", "α", 1),
    "power pooling": ("beta", "β", 1),
    "gaussian, linear": ("sigma", "σ, in frames", 2),
}
learners = {s: how for s, how in LEARNED.items() if s in main}
figure, axes = plt.subplots(1, len(learners) + 1, figsize=(7, 2.5))
seconds, rows = main["steady"][0]["corpus.class_seconds"], {}
for ax, (system, (key, symbol, start)) in zip(axes, learners.items(), strict=False):
    ax.plot(
        seconds, main[system][0][f"learned.{key}"], "o", color=plots.colour(system)
    )
    ax.axhline(start, color="#999999", linestyle=":")
    ax.set(title=symbol, xlabel="mean length (s)")
    for results in screened.values():
        record = results[system][0]
        values = record[f"learned.{key}"]
        link = correlated("", np.log(record["corpus.class_seconds"]), values)
        rows[results.corpus, key] = {
            "start": float(start),
            "median at the end": np.median(values),
            "correlation": link.estimate,
            "90% interval": "{:.2f} to {:.2f}".format(*link.interval),
        }
levels = torch.linspace(1e-3, 1 - 1e-3, 101)
rises = torch.tensor(main["monotonic"][0]["learned.rises"])
curves = monotonic_weights(levels.logit()[None, :, None], rises)[0].exp()
axes[-1].plot(levels, curves / curves[-1], color=plots.colour("monotonic"), alpha=0.6)
axes[-1].plot([0, 1], [0, 1], color="#999999", linestyle=":")
axes[-1].set(title="monotonic w", xlabel="probability")
page.show(
    figure,
    "Nearly everything that is learned moves towards max pooling and no smoothing. Longer sounds do end with a lower α and β. Each point or curve is a class, and the dotted line is where it started.",
    alt="The learned alpha, beta and sigma of each class against its mean event length, and each class's learned weighting function.",
    source=main.source(),
)
page.table(
    pd.DataFrame.from_dict(rows, orient="index").sort_index(level=1),
    "What is learned, and its correlation over classes with the logarithm of their mean length.",
    source=one_seed,
    digits=2,
)

# %% [markdown]
# It learns length only in part. On `esc10`, whose classes differ most in length, $\alpha$ and $\beta$ do fall with it. On `finch`
# there is no clear link, and on `arctic` the link for $\alpha$ is the opposite. On no corpus does $\sigma$ follow
# length.
#
# The larger effect is common to nearly all classes: $\alpha$ and $\beta$ grow, $\sigma$ shrinks, and the monotonic weighting
# puts nearly all its weight on the surest frames. That is no accident. These settings are learned from the *tagging*
# loss, and a clip is tagged best by its clearest frame. Nothing rewards them for localising.
#
# ## Steady pooling
#
# So we fix what the loss cannot judge, and choose it on validation clips. The method that came out has four parts.
#
# 1. **Smooth** the logits with a fixed Gaussian of $\sigma = 2$ frames. One spike of ordinary height no longer explains a clip.
# 2. Pool by **power pooling with $\beta = 1/2$**. Its watershed is at $y/3$, so the fainter parts of an event still rise.
# 3. **Add the loss of max pooling.** In a negative clip it pushes down the worst frame, however long the clip is, and
#    in a positive clip it demands one frame that is sure. Clips are scored by their maximum.
# 4. Make the classes **even**. A class that is in nine clips of ten is cheapest to mark everywhere. So weight its
#    positive clips down until they count as much as its negative ones.


# %%
def steady_loss(logits, tags):
    z = gaussian_smooth(logits, 2.0)
    power = dict(method="attention", attention_logits=family_weights(z, 0.0, 0.5))
    return sum(
        sedlib.mil_loss(z, tags, even=True, **p) for p in (power, {"method": "max"})
    )


# %% tags=["hide-input"]
if any("no max" in results for results in screened.values()):
    screen_table(
        ["steady", *WITHOUT],
        "Validation macro frame F1 in percent, with one part of steady pooling taken away at a time. Smoothing does most of the work.",
    )

# %% [markdown]
# Without smoothing, the rest is no better than a fixed pooling. The max loss matters on `finch`, and even classes
# give a point or two. On these two corpora, $\beta = 1$ would do as well or better; we chose $1/2$ for the long
# sounds of `esc10`, where the goal asks for a clear lead.
#
# So steady pooling is a compromise. On average over the three corpora, the plain max of means screens as well. We did not
# take it to the test, and on brief sounds it is the first thing to try.
#
# ## The test
#
# Now, and only now, the test clips, with five seeds. On speech and birdsong the baselines are trained afresh, so they differ from
# earlier chapters' by the scatter of the seeds. "No worse" allows the book's usual [margin](../records.md#verdicts) of
# 2 points.

# %% tags=["hide-input"]
source = joint_source(*finalists.values())
figure, axes = plt.subplots(
    len(finalists),
    figsize=(7, 0.6 + 0.36 * sum(len(r) + 1 for r in finalists.values())),
    height_ratios=[len(results) for results in finalists.values()],
    sharex=True,
    squeeze=False,
)
for ax, results in zip(axes[:, 0], finalists.values(), strict=True):
    plots.seed_points(ax, {system: frame_f1(results, system) for system in results})
    ax.set_title(results.corpus, loc="left", parse_math=False)
ax.set(xlabel="test macro frame F1 (%)")
page.show(
    figure,
    "Steady pooling is ahead on all three corpora, in every seed. Each point is a seed, and each bar a mean.",
    alt="Test frame F1 of the fixed poolings and of steady pooling on each corpus, with a point for each seed.",
    source=source,
)
page.verdict(steady_pooling_leads(*finalists.values()), source)

# %% [markdown]
# A sceptic has two objections. Those thresholds were tuned on validation *times*, which a user with only tags does not
# have. And if you do have some times, you could smooth a baseline's output after training, and tune that too. We
# measure both. For the second, every system gets the best $\sigma$ of 0, 1, 2, 4 and 8 frames on validation clips.


# %% tags=["hide-input"]
def smoothed_after(results, system):
    """Chapter 5's records lack this, so on mixtures linear softmax is trained once more."""
    if "smoothed" not in results[system][0].data:
        results, system = main, "linear, again"
    return 100 * results.over_seeds(system, "smoothed.test")


COLUMNS = {
    "frame F1": frame_f1,
    "smoothed after": smoothed_after,
    "no times: frame F1": lambda r, s: frame_f1(r, s, "tags"),
    "segment F1": lambda r, s: score(r, s, "segment.f1"),
    "event F1": lambda r, s: score(r, s, "event.f1"),
    "tagging F1": lambda r, s: score(r, s, "tagging.f1"),
}
rows = {
    (results.corpus, plots.title(system)): {
        title: page.mean_and_spread(get(results, system))
        for title, get in COLUMNS.items()
    }
    for results in finalists.values()
    for system in results
}
page.table(
    pd.DataFrame.from_dict(rows, orient="index"),
    "Test scores in percent, as means and standard deviations over seeds. The last four columns use no times, for thresholds or for choosing the weights. A figure with no deviation is of one seed.",
    source=source,
)
for name, results in finalists.items():
    keys = "frame", "after", "blind", "segment", "event", "tagging"
    for key, get in zip(keys, COLUMNS.values(), strict=True):
        page.quote_means(f"{key}_{name}", {s: get(results, s) for s in results})
page.verdict(steady_pooling_leads(*finalists.values(), tuned_on="tags"), source)

# %% [markdown]
# The first objection does not bite. With no times, steady pooling has {glue:text}`blind_esc10_steady`% on `esc10` against
# {glue:text}`blind_esc10_linear`%, and its lead on speech and birdsong grows, since max and noisy-or need very low thresholds that
# tags cannot find.
#
# The second does, on speech and birdsong. Smoothed afterwards, max pooling reaches {glue:text}`after_finch_max`% on `finch`, against
# {glue:text}`frame_finch_steady`%, and noisy-or {glue:text}`after_arctic_noisy_or`% on `arctic`, against {glue:text}`frame_arctic_steady`%. With no
# times at all, steady pooling still matches that on `finch`, with {glue:text}`blind_finch_steady`%, and falls short on `arctic`, with
# {glue:text}`blind_arctic_steady`%. On `esc10`, smoothing afterwards gains
# nothing, so the lead comes from what the network learned.
#
# Nor does it win on every measure. Frame F1 rewards covering an event. To *count* brief events, spikes are better: on
# `arctic`, noisy-or has an event F1 of {glue:text}`event_arctic_noisy_or`% against {glue:text}`event_arctic_steady`%, and leads on segments
# of 1 s too. That is why [`sedlib train`](13_own_recordings.ipynb#what-is-inside) uses steady pooling for lasting
# sounds, and keeps a sharp output for the rest.

# %% tags=["hide-input"]
if "examples" in main["steady"][0].data:  # only seed 0 keeps them
    figure, axes = plt.subplots(
        2, len(finalists), figsize=(7, 3.8), sharex="col", squeeze=False
    )
    for column, results in zip(axes.T, finalists.values(), strict=True):
        for ax, system in zip(column, ["linear", "steady"], strict=True):
            plots.class_lanes(ax, results[system][0], 0, system)
            title = f"{results.corpus}: {plots.title(system)}"
            ax.set_title(title, loc="left", parse_math=False)
        column[0].set_xlabel("")
    page.show(
        figure,
        "Steady pooling fills out the sneeze, and parts the first three of the repeated notes. But it runs on past the clock, which linear softmax does not, and stays undecided about the commonest vowels. Curves are frame probabilities from 0 to 1, and grey is the reference.",
        alt="Frame probabilities under linear softmax and under steady pooling, on the first example clip of each corpus.",
        source=joint_source(*finalists.values(), seeds=1),
    )

# %% [markdown]
# ## What to remember
#
# - A weighting that rises steeply enough has a watershed, below which a positive clip pushes frames down. $\alpha$ and $\beta$ move it.
# - A pooling that is learned from the tagging loss drifts towards max pooling. It tracks the length of a sound
#   weakly, if at all.
# - Smoothing before pooling, with a *fixed* width, gave the largest and most general gain. It tells the network that
#   frames have neighbours.
# - Check a new method against a baseline with simple post-processing, and on more than one measure.
#
# ## Exercises
#
# ```{exercise} The watershed of power pooling
# :label: ex-watershed
# **Predict, then run.** A positive clip has 10 frames at 0.9 and 90 at 0.2. Under power pooling, are the 90 pushed up or down at
# $\beta = 0.5$, 1 and 2? Then take the gradient.
# ```
#
# ```{solution-start} ex-watershed
# :class: dropdown
# ```
# The pooled $y$ is 0.33, 0.43 and 0.68, which puts the watershed at
# 0.11, 0.22 and 0.46. They rise under the first, and fall under the others.

# %%
z = torch.tensor([0.9] * 10 + [0.2] * 90).logit()[None, :, None].requires_grad_()
for beta in (0.5, 1.0, 2.0):
    y = sedlib.pool(
        z.sigmoid(), "attention", weights=family_weights(z, 0, beta).exp()
    )
    rises = torch.autograd.grad(y, z)[0][0, -1] > 0
    print(f"β = {beta}: y = {y.item():.2f}, {'up' if rises else 'down'}")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Why α grows
# :label: ex-alpha-grows
# **Derive.** Show that under auto-pool $\partial y / \partial \alpha$ is a variance. What do positive clips then ask of $\alpha$, and
# what do negative clips ask? Who wins, once the network has learned to keep negative clips near 0?
# ```
#
# ```{solution-start} ex-alpha-grows
# :class: dropdown
# ```
# With the weights scaled to sum to 1, the derivative is $\sum_i w_i y_i^2 - y^2$, the weighted variance of the $y_i$.
# It is never negative, so positive clips always raise $\alpha$ and negative clips lower it. A negative clip whose frames
# are all near 0 has no variance, and no say.

# %%
z, alpha = torch.randn(1, 50, 1), torch.tensor(1.0, requires_grad=True)
w = family_weights(z, alpha, 0.0).softmax(dim=1)
y = (w * z.sigmoid()).sum()
y.backward()
assert torch.isclose(alpha.grad, (w * (z.sigmoid() - y) ** 2).sum(), atol=1e-5)

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} A spike and a block
# :label: ex-spike-block
# **Predict, then run.** In a positive clip of 100 frames, the logits are −8 but for one frame at +8, or for ten in a row. Which does linear
# softmax prefer, and which `steady_loss`? Then find how high the single logit must go to cost no more than the block.
# What does that say about the limits of smoothing?
# ```
#
# ```{solution-start} ex-spike-block
# :class: dropdown
# ```
# Linear softmax is content with either. Steady pooling rejects the spike, which the Gaussian flattens to a fifth of its
# height above the rest. But a logit has no ceiling: a spike of 150 costs little more than the block, and one of 400
# costs less. Those come out of the Gaussian several frames wide. Smoothing sets a least width, and does not make the network listen to the whole event.


# %%
def losses(height, width):
    z = torch.full((2, 100, 1), -8.0)  # the second clip is negative
    z[0, 45 : 45 + width] = height
    tags = torch.tensor([[1], [0]])
    return [sedlib.mil_loss(z, tags, "linear").item(), steady_loss(z, tags).item()]


cases = [(8, 10), (8, 1), (50, 1), (150, 1), (400, 1)]
pd.DataFrame(
    [(*case, *losses(*case)) for case in cases],
    columns=["height", "width", "linear softmax", "steady"],
).round(3)

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Auto-pool
# :label: ex-auto-pool
# **Code.** Write `auto_pool(probs, alpha)`, with an $\alpha$ for each class. It must still work when $\alpha$ has grown to
# 1,000.
# ```
#
# ```{solution-start} ex-auto-pool
# :class: dropdown
# ```
# $\exp(1000)$ overflows, but `softmax` subtracts the largest exponent first. The three classes of the check are the
# average, exponential softmax and max.


# %% tags=["answer"]
def auto_pool(probs, alpha):
    """(batch, time, class) and (class,) -> (batch, class)."""
    return (probs * (alpha * probs).softmax(dim=1)).sum(dim=1)


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    frames = torch.linspace(0.1, 0.9, 7)[None, :, None].expand(2, 7, 3)
    mine = auto_pool(frames, torch.tensor([0.0, 1.0, 1000.0]))
    for c, method in enumerate(["average", "exponential", "max"]):
        assert torch.allclose(mine[:, c], sedlib.pool(frames, method)[:, c])
