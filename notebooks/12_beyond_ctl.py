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
# # 12. Beyond CTL
#
# On birdsong, [CTL](09_ctl) learned the order of the notes almost perfectly, and marked each with a spike. Nothing in its
# loss says how long an event lasts. Yet the *audio* does say so: the frames of a note resemble each other, and differ
# from the silence around it. This chapter puts that to work. We guess the times, train on the guess, and guess again.
#
# Our goal is to close two thirds of the gap between tags and times on both `finch` and `arctic`, from order alone and with
# one recipe, and to be no worse than CTL on `esc10`.

# %% tags=["parameters"]
# Figures and verdicts follow these parameters. The prose is about the published runs.
corpus = None  # None is finch, arctic and esc10; or a name, or a folder
scale = "book"  # or "quick", for three minutes in all
seeds = None  # a count or a list; None is 5, or 1 at the quick scale
device = "auto"  # a GPU if there is one
retrain = False  # train even where a record exists

# %% tags=["hide-input"]
from dataclasses import replace
from itertools import combinations_with_replacement

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

from sedlib.alignment import chain_of, realign
from sedlib.checks import one_of
from sedlib.data import MIXED
from sedlib.report import (
    REALIGN,
    Results,
    Trial,
    book_recipe,
    finalist_results,
    get_results,
    joint_source,
    order_finalists,
    page,
    plots,
    read_parameters,
    tag_finalists,
)
from sedlib.report.claims import (
    best_pooling,
    class_f1,
    frame_f1,
    gap_closed,
    order_closes_two_thirds,
    score,
    validation_f1,
)

chosen = read_parameters(globals(), book_seeds=5, several_corpora=True)
one_of("scale", chosen.scale, ("quick", "book"))
plots.use_style()

# %% [markdown]
# ## From boundaries to states
#
# CTL asks where each boundary falls. Ask instead what holds *between* them. Let state $s$ mean "the first $s$ boundaries
# have passed". The label then fixes the set $A_s$ of classes that are active in each state.

# %%
label = [0, 2, 3, 1]  # <car> <dog> </dog> </car>
chain = chain_of(label, classes=2, frames=6, least=1)
active = chain.sets[chain.kinds]
pd.DataFrame(active.astype(int), columns=["car", "dog"]).assign(
    optional=chain.optional
).rename_axis("state").T

# %% [markdown]
# An **alignment** gives each frame a state, and never goes back. It may skip an optional state, since boundaries may
# coincide. If the network's outputs are independent coins with logits $z_{ic}$, the log-probability of an alignment is,
# up to a constant, the sum of the logits that it switches on:
#
# $$\text{score} = \sum_i \; \sum_{c \in A_{s_i}} z_{ic}$$
#
# Weigh every alignment by $\exp(\text{score})$, and ask how likely each class is to be active in each frame. Call that the
# **posterior**. Here we list all the alignments. `realign` gets the same answer by running the forward algorithm from both
# ends of the clip.

# %%
z = torch.tensor([[-2.0, 1, 2, 2, 1, -1], [-2, -2, 0, 1, -2, -2]]).T.double()
needed = set(np.flatnonzero(~chain.optional))
paths = [p for p in combinations_with_replacement(range(5), 6) if needed <= set(p)]

frames = torch.from_numpy(active[np.array(paths)])  # (path, time, class)
weights = (frames * z).sum(dim=(1, 2)).softmax(dim=0)
posterior = torch.einsum("p,ptc->tc", weights, frames)

assert torch.allclose(
    posterior, realign(z[None], [label], prior=0, least=1)[0].active
)

# %% [markdown]
# Take that posterior as soft frame labels, and train on them with the ordinary cross-entropy. That is **realignment**. Guessing
# what is hidden and training on the guess, by turns, is the expectation-maximisation (EM) algorithm. Speech recognisers have
# long used it to train hidden Markov models from transcripts
# {cite:p}`rabiner1989`. What is new here is only that a state is a *set* of classes, so that events may overlap.
#
# As it stands, it has two weaknesses.
#
# ### A prior, so that events do not shrink
#
# Any one class is silent most of the time, so a young network gives it a negative logit everywhere. The best alignment
# then makes every event as short as it can. The network learns that the class is rarer still, and we are back at spikes.
#
# The logit mixes two things: how well the frame fits the class, and how common the class is. Take the second out. With
# $\bar y_c$ the class's mean probability, score each frame by
#
# $$z_{ic} - \gamma \, \operatorname{logit} \bar y_c$$
#
# At $\gamma = 1$ this is the log-likelihood ratio, by Bayes' rule. The same division by a *label prior* is the known cure for
# CTC's spikes {cite:p}`zeyer2021,huang2024`.

# %%
deaf = torch.full((1, 100, 1), -4.0)  # a network that has learned only rarity
for gamma in (0, 0.5, 0.9, 1):
    length = realign(deaf, [[0, 1]], prior=gamma)[0].active.sum()
    print(f"γ = {gamma}: the event lasts {length:.1f} frames of 100")

# %% [markdown]
# The cure has a side effect. A network that merely recognises *which clips* hold a rare class scores all their frames
# above the mean, and the event swells to fill them. So for the first half of training we are *wary*, and take
# $\bar y_c$ from those clips alone. After that, a sound that really does fill its clips is allowed to.
#
# ### A second opinion, so that errors do not stick
#
# A network is too good a student. If the first guess puts every note 30 ms late, it learns to answer 30 ms late, and
# agrees with itself for ever. We need a judge that is too simple to learn such a thing. Ours says that a frame's
# spectrum is a background $\mu$, plus one fixed pattern $\mu_c$ for each active class, plus Gaussian noise:
#
# $$x_i \sim \mathcal{N}\Big(\mu + \sum_{c \in A_{s_i}} \mu_c, \; \Sigma\Big)$$
#
# It sees one frame, with no context, so it can only put a boundary where the spectrum changes. Given the posterior,
# fitting it is one least-squares regression. We fit it to the batch, align again, and call that a **refit**. Here it works
# alone, with a network that says nothing, on toy clips that are made just as it assumes.

# %%
rng = np.random.default_rng(0)
truth, sequences = np.zeros((40, 60, 3)), []  # (clip, frame, class)
for clip in truth:
    first, second = rng.choice(3, 2, replace=False)
    a, b, c, d = np.sort(rng.choice(30, 4, replace=False)) * 2
    clip[a:b, first] = clip[c:d, second] = 1
    sequences.append([2 * first, 2 * first + 1, 2 * second, 2 * second + 1])
patterns, noise = rng.normal(size=(3, 16)), rng.normal(size=(40, 60, 16))
spectra, silent = torch.from_numpy(truth @ patterns + noise), torch.zeros(40, 60, 3)

guesses = {n: realign(silent, sequences, spectra, refits=n) for n in (0, 1, 4)}

# %% tags=["hide-input"]
figure, axes = plt.subplots(1, 3, figsize=(7, 2), sharey=True)
for ax, (refits, found) in zip(axes, guesses.items(), strict=True):
    for c in range(3):
        look = dict(baseline=c, fill=True, color=plots.SHADE)
        ax.stairs(c + 0.8 * truth[0, :, c], **look)
        look = dict(baseline=None, color=plots.colour("realign"))
        ax.stairs(c + 0.78 * found[0].active[:, c].numpy(), **look)
    ax.set(title=f"refits: {refits}", xlabel="frame", ylim=(-0.1, 3))
axes[0].set_yticks([0.4, 1.4, 2.4], ["class 0", "class 1", "class 2"])
page.show(
    figure,
    "The order alone gives a vague first guess, and a few refits make it all but exact. Curves are the posterior from 0 to 1, and grey is the reference. This is the first of the 40 clips.",
    alt="The posterior activity of each class in one clip after 0, 1 and 4 refits, over the reference events.",
)

# %% [markdown]
# Real sounds are not so kind. A siren sweeps, and no one pattern fits it, so the Gaussian needs the network as much as
# the network needs it.
#
# ## The recipe
#
# Each step of training aligns its batch by the network, refits twice, and trains on the result. In a refit, the network's
# score is added to the Gaussian's with a weight of 0.2. Three small parts complete it.
#
# - **A least length.** An event lasts two frames or more, and a frame of silence parts two events of one class. The
#   event's state is simply there twice, which also makes very short events unlikely: a crude model of duration.
# - **Half a frame more** at each end of an event. An alignment rounds to the nearest edge, but the book's frame labels mark
#   every frame that an event touches.
# - **A tenth of the MIL loss**, by linear softmax with [even classes](11_learned_pooling.ipynb#steady-pooling). It is
#   there for sparse clips, whose first alignments mean little.
#
# We chose all this with one seed on validation clips. The baselines have the same network and steps. Of the six fixed
# poolings we keep the three that led [chapter 11's screen](11_learned_pooling.ipynb#the-screen), and take the best.

# %%
SCALES = {"book": {}, "quick": dict(steps=100, validations=2, held_out=60)}
WITHOUT = {
    "no prior": dict(prior=0.0),
    "no refits": dict(refits=0),
    "neither": dict(prior=0.0, refits=0),
    "no least length": dict(least=0),
    "no half frame": dict(widen=False),
    "no mil": dict(mil_weight=0.0),
}
finalists, screened = {}, {}
for name in [chosen.corpus] if chosen.corpus else ["finch", "arctic", "esc10"]:
    recipe = book_recipe(name, **SCALES[chosen.scale])
    from_tags = tag_finalists(recipe)  # those of chapter 11
    systems = order_finalists(recipe)  # realignment, CTL and strong labels
    systems["linear"] = from_tags["linear"]
    others = {}
    if chosen.scale != "quick" and name not in MIXED:
        systems |= from_tags
        for title, part in WITHOUT.items():
            others[title] = replace(systems["realign"], examples=False, **part)
    finalists[name], screened[name] = systems, others
print("realign:", REALIGN)

# %%
run = dict(device=chosen.device, retrain=chosen.retrain)
for name, systems in finalists.items():
    finalists[name] = finalist_results(systems, seeds=chosen.seeds, **run)
    found = get_results(screened[name], seeds=chosen.seeds[:1], **run)
    screened[name] = Results(found | {s: r[:1] for s, r in finalists[name].items()})

# %% [markdown]
# ## The test

# %% tags=["hide-input"]
source = joint_source(*finalists.values())


def gap_table(setting, caption):
    columns = {}
    for name, results in finalists.items():
        best = best_pooling(results, setting)
        systems = {
            "tags, best fixed pooling": best,
            "order, CTL": "ctl",
            "order, realignment": "realign",
        }
        f1 = {
            row: frame_f1(results, system, setting) for row, system in systems.items()
        }
        f1["times"] = frame_f1(results, "strong")
        tags, ctl, ours, times = f1.values()
        closed = f"{gap_closed(tags, ours, times):.0f}"
        columns[results.corpus] = {r: page.mean_and_spread(v) for r, v in f1.items()}
        columns[results.corpus]["gap closed by realignment"] = closed
        page.quote(f"{setting}_{name}", closed=closed)
        page.quote_means(
            f"{setting}_{name}", dict(tags=tags, ctl=ctl, ours=ours, times=times)
        )
    page.table(pd.DataFrame(columns), caption, source=source)


gap_table(
    "frames",
    "Test macro frame F1 in percent, with thresholds tuned on validation frames: means and standard deviations over seeds. CTL has three seeds, as in chapter 9.",
)
page.verdict(order_closes_two_thirds(*finalists.values()), source)
for name, results in finalists.items():
    if "max" in results:  # the gap from a baseline that is smoothed after training
        after = (
            results.over_seeds(s, "smoothed.test")
            for s in ("linear", "max", "noisy_or")
        )
        ours, times = frame_f1(results, "realign"), frame_f1(results, "strong")
        closed = gap_closed(100 * max(after, key=np.mean), ours, times)
        page.quote(f"smoothed_{name}", closed=f"{closed:.0f}")
        closed = gap_closed(frame_f1(results, "steady"), ours, times)
        page.quote(f"steady_{name}", closed=f"{closed:.0f}")

# %% [markdown]
# From order alone, realignment closes {glue:text}`frames_finch_closed`% of the gap on birdsong and {glue:text}`frames_arctic_closed`% on
# speech, where CTL closes none. That is short of the nine tenths that we had hoped for. On `finch`, one seed of five goes
# wrong, as we [will see](#where-it-still-fails). On `esc10` it has {glue:text}`frames_esc10_ours`% against plain CTL's
# {glue:text}`frames_esc10_ctl`%. But CTL with a light MIL loss had {glue:text}`09_ctl.ipynb::esc10_ctl_0_33_mil:s`% in chapter 9, so on those
# sounds realignment adds nothing.
#
# [Chapter 11](11_learned_pooling.ipynb#the-test) found that smoothing a baseline's output raises it a good deal.
# Counted from the best such baseline, the shares are still {glue:text}`smoothed_finch_closed`% and {glue:text}`smoothed_arctic_closed`%.
# From that chapter's own steady pooling, they are {glue:text}`steady_finch_closed`% and {glue:text}`steady_arctic_closed`%.

# %% tags=["hide-input"]
if "examples" in next(iter(finalists.values()))["realign"][0].data:  # seed 0 only
    figure, axes = plt.subplots(
        3, len(finalists), figsize=(7, 5.4), sharex="col", squeeze=False
    )
    for column, results in zip(axes.T, finalists.values(), strict=True):
        page.play_example(results["realign"][0], 0)
        for ax, system in zip(column, ["ctl", "realign", "strong"], strict=True):
            plots.class_lanes(ax, results[system][0], 0, system)
            title = f"{results.corpus}: {plots.title(system)}"
            ax.set_title(title, loc="left", parse_math=False)
            ax.set_xlabel("time (s)" * (system == "strong"))
    page.show(
        figure,
        "On speech and birdsong, CTL marks spikes, and realignment marks what strong labels do. On esc10 it lets the clock run on. Curves are frame probabilities from 0 to 1, and grey is the reference.",
        alt="Frame probabilities under CTL, realignment and strong labels, on the first example clip of each corpus.",
        source=joint_source(*finalists.values(), seeds=1),
    )

# %% [markdown]
# ### With no times at all
#
# Those thresholds were tuned on validation times, and a user with order alone has none. Here the weak systems tune
# theirs on validation *tags*. Their weights never depended on times: they are the last step's on speech and birdsong, and
# those with the best tagging mAP on `esc10`.

# %% tags=["hide-input"]
gap_table(
    "tags",
    "The same, with no times for any system but the one trained on them.",
)
page.verdict(order_closes_two_thirds(*finalists.values(), tuned_on="tags"), source)

# %% [markdown]
# It loses two or three points, and closes {glue:text}`tags_finch_closed`% and {glue:text}`tags_arctic_closed`% of a gap that is now wider.
# With its one bad seed, `finch` passes the test only narrowly.
#
# ## What each part gives

# %% tags=["hide-input"]
ablated = {r.corpus: r for r in screened.values() if "neither" in r}
if ablated:
    page.score_table(
        ["realign", *WITHOUT],
        {name: lambda s, r=r: validation_f1(r, s) for name, r in ablated.items()},
        "Validation macro frame F1 in percent, with one part taken away at a time; neither is no prior and no refits. On finch, the refits, the prior and the half frame each give ten points or more.",
        source=joint_source(*ablated.values()),
    )
    for name, results in ablated.items():
        page.quote_means(
            f"part_{name}", {s: validation_f1(results, s) for s in results}
        )

# %% [markdown]
# No one part does it all. With neither the prior nor the refits, `finch` has {glue:text}`part_finch_neither`% and `arctic`
# {glue:text}`part_arctic_neither`%, already far above CTL: training on whole states, with a least length and the half frame,
# keeps events from collapsing to spikes. On `finch` the prior *without* the refits is worse than neither. It lets
# events grow, and nothing then tells them where to stop.
#
# The half frame is worth {glue:text}`part_finch_realign`% against {glue:text}`part_finch_no_half_frame`% on `finch`, which is a warning:
# where a note lasts a few frames, much of frame F1 is a matter of how its ends are rounded. The MIL term does nothing
# on these two corpora, where every clip is full of events.
#
# We left out CTL, as a start or as a further loss: in screening it helped birdsong and harmed speech. A full model of
# duration {cite:p}`hayashi2017` is the natural next step, and we have not tried it.
#
# ## Onsets and offsets

# %% tags=["hide-input"]
rows = {}
for name, results in finalists.items():
    for system in (best_pooling(results), "ctl", "realign", "strong"):
        timing = {
            key: 1000
            * results.over_seeds(system, f"scores.test.frames.timing.{key}").mean()
            for key in ("onset_error", "offset_error", "onset_bias", "offset_bias")
        }
        events = score(results, system, "event.f1", tuned_on="frames").mean()
        rows[results.corpus, plots.title(system)] = {
            key.replace("_", " "): value for key, value in timing.items()
        } | {"event F1 (%)": events}
        page.quote(f"event_{name}", **{system: f"{events:.0f}"})
page.table(
    pd.DataFrame.from_dict(rows, orient="index"),
    "Errors in milliseconds, for the reference events that a detection overlaps, with thresholds tuned on frames. An error is a mean size, and a bias is positive if the detections are late. Realignment is within a few milliseconds of strong labels on speech and birdsong.",
    source=source,
    digits=0,
)

# %% [markdown]
# Tags start late and end early, since they mark the heart of an event. Realignment does not, and its event F1 is
# close to that from times on all three corpora. On `finch`, even strong labels seem to start early and end late. That
# is the run of notes that touch, which are detected as one; CTL's thresholds, tuned next to 0 to widen its spikes,
# join many more. Read the last column with care. Its collar of 0.2 s is longer than a note or a phone, so it counts
# events and says little of their ends. And these thresholds do not suit spikes: tuned on tags, max pooling has an event F1
# of {glue:text}`11_learned_pooling.ipynb::event_finch_max:s`% on `finch`.
#
# ## Where it still fails

# %% tags=["hide-input"]
figure, axes = plt.subplots(1, len(finalists), figsize=(7, 2.8), squeeze=False)
for ax, results in zip(axes[0], finalists.values(), strict=True):
    times, ours = (
        class_f1(results, s, "frame", tuned_on="frames").mean(axis=0)
        for s in ("strong", "realign")
    )
    ax.scatter(times, ours, 14, plots.colour("realign"))
    ax.axline((ours.max(), ours.max()), slope=1, color="#999999", linestyle=":")
    worst = np.argsort(ours - times)[:2]
    names = np.array(results["realign"][0]["classes"])[worst]
    for x, y, text in zip(times[worst], ours[worst], names, strict=True):
        ax.annotate(
            text,
            (x, y),
            (4, -9),
            textcoords="offset points",
            size=8,
            parse_math=False,
        )
    ax.margins(0.2)
    ax.set_title(results.corpus, parse_math=False)
    ax.set(xlabel="frame F1 from times (%)")
axes[0, 0].set(ylabel="from order (%)")
page.show(
    figure,
    "The shortfall is spread evenly in speech, and falls on a few classes elsewhere. Each point is a class, and the two that lose most are named.",
    alt="Each class's frame F1 under realignment against that under strong labels, on each corpus.",
    source=source,
)

# %% [markdown]
# - **Sounds that always come together.** The finch sings notes 3, 4, 5 and 6 in that order, and the last three touch.
#   Order cannot say where one ends, and the spectrum need not agree with the person who labelled it. In every seed
#   note 6 loses frames, and note 5 gains about as many.
# - **A bad start.** In one seed of five, note 4 settles on the wrong part of that phrase, and stays there. EM finds
#   the nearest optimum, and with no times nothing warns you. If it matters, train twice and compare.
# - **Sounds with gaps, or few in a clip.** Between its ticks, a clock sounds like no clock, so its ends are vague. A
#   sneeze is a small part of a long clip, and its score swings widely from seed to seed.
#
# ## Forced alignment
#
# Sometimes the times are all that you want: you have written down the notes of a song, or the sounds of a sentence, and
# need to know where each one is. That is easier than detection, since the order is given for the very clips in question.
#
# ```bash
# sedlib align recordings/ order.tsv --out events.tsv
# ```
#
# [The command](../commands.md#align) trains a network on those recordings alone, and writes each boundary's expected
# time. We give it test clips with their order, and compare its answer with the times that it never saw.

# %%
trials = {}
for name in finalists if chosen.scale != "quick" else ():
    for count in [200] if name in MIXED else [10, 200]:
        trial = Trial(corpus=name, labels="order", held_out=count, align=True)
        trials[f"{name}, {count}"] = trial
aligned = get_results(trials, seeds=chosen.seeds[:1], **run)

# %% tags=["hide-input"]
if aligned:
    rows = {}
    for record, *_ in aligned.values():
        key = Results({"": [record]}).corpus, f"{record['scores.clips']} clips"
        rows[key] = {
            f"{end}, {title}": 1000 * record[f"boundaries.{end}.{measure}"]
            for title, measure in [("median", "median"), ("90%", "p90")]
            for end in ("onset", "offset")
        } | {"10 ms macro F1 (%)": 100 * record["scores.fine.macro_f1"]}
    page.table(
        pd.DataFrame.from_dict(rows, orient="index"),
        "The error in milliseconds that half of the aligned boundaries are within, and that 90% are. Even ten clips are enough for a fair alignment of one bird or one speaker.",
        source=aligned.source(),
        digits=0,
    )

# %% [markdown]
# On speech and birdsong, half of the boundaries are within about 10 ms. The tail is long: on `esc10`, one in ten is out by
# over half a second. The references are not perfect either. Those of `arctic` were themselves made by forced
# alignment, and those of `esc10` by an energy rule.
#
# ## What to remember
#
# - An order fixes which classes are active between its boundaries. Align those states to the frames, and train on the
#   result as if it were times.
# - Divide out each class's prior, or events shrink. Ask a model that is too simple to cheat, or errors stick.
# - On speech and birdsong, order is then worth most of what times are. `sedlib train` uses it, and `sedlib align`
#   gives you the times themselves.
# - Order cannot part sounds that always come together, and a run can settle on a wrong alignment.
#
# ## Exercises
#
# ```{exercise} The first guess
# :label: ex-first-guess
# **Derive.** A clip of 100 frames has the label `<a> </a> <b> </b>`, and the network says nothing. With a least length of 2, the
# chain has seven states: three optional silences, and two for each event. Where do you expect the four boundaries? Why is
# such a guess worth more on a sentence of 40 phones than on a night with one owl?
# ```
#
# ```{solution-start} ex-first-guess
# :class: dropdown
# ```
# Four frames are spoken for, and every way of sharing the other 96 among the seven states is equally likely. So each state
# expects 96/7 of them, and the boundaries lie near 14, 43, 57 and 86. With 40 phones, each is placed within a few phones
# of the truth, and the errors average out over many clips. The owl is given half of the night.

# %%
edges = realign(torch.zeros(1, 100, 2), [[0, 1, 2, 3]])[0].edges
assert np.allclose(edges, np.cumsum([1, 2, 1, 2]) * 96 / 7 + [0, 2, 2, 4])

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Two notes that never part
# :label: ex-never-part
# **Explain.** In some bird's song, note `a` is always followed at once by note `b`, and `b` never occurs otherwise. Why can neither CTL
# nor realignment without refits find the boundary between them? What must be true of the notes for the refits to find it?
# ```
#
# ```{solution} ex-never-part
# :class: dropdown
# Wherever the network puts that boundary, it explains every label equally well, so no loss that looks only at labels can
# prefer one place. The Gaussian prefers the place that makes each side most uniform. That is the right one if each note's
# spectrum is steadier within itself than across the join, and may be the wrong one if `a` ends as `b` begins.
# ```
#
# ```{exercise} How many clips does the Gaussian need?
# :label: ex-refit-clips
# **Predict, then run.** Repeat the four refits above on the toy clips, taken 1, 4 and 40 at a time, and count the wrong frames.
# Which way will the trend go?
# ```
#
# ```{solution-start} ex-refit-clips
# :class: dropdown
# ```
# A class's pattern is fitted to the very frames that it then judges. With one or two examples it can fit whatever stretch
# it was first given. With many, only what they share survives the averaging, and that is the sound itself.

# %%
for count in (1, 4, 40):
    wrong = 0
    for first in range(0, 40, count):
        part = slice(first, first + count)
        found = realign(silent[part], sequences[part], spectra[part], refits=4)
        wrong += abs(np.stack([a.active for a in found]) - truth[part]).sum()
    print(f"{count:>2} at a time: {wrong / 40:.1f} wrong frames a clip")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} One refit
# :label: ex-refit
# **Code.** Write `fit_patterns(active, x)`, the least-squares half of a refit. It returns the pattern $\mu_c$ of each class,
# and the background $\mu$. Sounds may overlap, so the mean of a class's frames will not do.
# ```
#
# ```{solution-start} ex-refit
# :class: dropdown
# ```
# The background is one more class, which is always active. The library also adds a small ridge, for a class that has
# hardly any frames.


# %% tags=["answer"]
def fit_patterns(active, x):
    """(frame, class) and (frame, band) -> (class, band) and (band,)."""
    design = np.column_stack([active, np.ones(len(active))])
    fitted = np.linalg.lstsq(design, x)[0]
    return fitted[:-1], fitted[-1]


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    rng = np.random.default_rng(1)
    sounding, shapes = rng.random((200, 3)) < 0.5, rng.normal(size=(4, 16))
    mine, background = fit_patterns(sounding, sounding @ shapes[:3] + shapes[3])
    assert np.allclose(mine, shapes[:3]) and np.allclose(background, shapes[3])
