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
# # 4. Max and noisy-or
#
# Of the six pooling functions, two come straight from the idea that a clip is positive if any of its frames is. Max
# takes that literally. Noisy-or turns it into probability theory, and gives every frame a gradient, so on paper it
# looks the better of the two. The thesis tried both, on speech and on sound events, and noisy-or failed twice
# {cite:p}`wang2018`. We repeat both experiments, and then ask what the failure depends on.

# %% tags=["parameters"]
# Figures and verdicts follow these parameters. The prose is about the published runs.
corpus = None  # None is arctic, then esc10; a name runs both parts on that corpus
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
from sedlib.ctc import best_path
from sedlib.data import MIXED, mel_for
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
    counts,
    covered,
    frame_f1,
    score,
    token_error,
)
from sedlib.token_metrics import token_errors

chosen = read_parameters(
    globals(), book_seeds=3, several_corpora=True, official=["dcase2017"]
)
plots.use_style()

# %% [markdown]
# ## Phonemes from tags
#
# Speech makes a good first test, because its events are short, never overlap, and come with known answers. In
# [`arctic`](01_sound_events.ipynb#continuous-recordings), a clip is a sentence of about three seconds and the classes
# are 40 *phones*, which the thesis calls phonemes. The tags say which phones occur somewhere in a
# sentence: not where, nor how often, nor in what order. Can a network learn to transcribe from that?
#
# To read a transcript from frame probabilities, we take the **best path**. Each frame votes for its likeliest phone,
# or for a *blank* if none reaches 0.5. Runs of one vote are merged, and the blanks are dropped.

# %%
probs = torch.tensor(  # (frame, phone)
    [[0.9, 0.1], [0.8, 0.3], [0.2, 0.4], [0.7, 0.1], [0.1, 0.6], [0.0, 0.9]]
)
scores = torch.cat([probs, torch.full((6, 1), 0.5)], dim=1)  # the blank is last
decoded = [vote for vote in scores.argmax(dim=1).unique_consecutive() if vote != 2]

assert decoded == best_path(scores) == [0, 0, 1]
print(token_errors([decoded], [[0, 1, 1, 0]]))

# %% [markdown]
# The **phone error rate** (PER) is the fewest substitutions, deletions and insertions that turn the true transcript
# into the decoded one, divided by the true length. Saying nothing scores 100%. For other sounds we call it the *token
# error rate*.
#
# ```{admonition} CTC in brief
# The usual way to train a speech recogniser is **connectionist temporal classification** {cite:p}`graves2006`. It is
# given each sentence's phones in order, without their times. Its network has a softmax over the phones and a
# blank. Many paths of frame votes shrink to the same transcript, and CTC maximises their total probability. It
# knows much more than tags do, so here it shows how far there is to go. [Chapter 8](08_ctc) derives it.
# ```
#
# All the systems share a small network with no GRU, which sees about 0.15 s around each frame, and one recipe, chosen
# mostly with max pooling. As a ceiling we also train on **strong labels**: the times, frame by frame.

# %% tags=["experiment"]
QUICK = dict(steps=200, validations=5, held_out=150)
PAPER = dict(  # what the thesis's two experiments share
    optimizer="sgd", weight_decay=0.0, max_gradient=0.0, output_bias=0.0,
    balance=False, augment=False,
)  # fmt: skip
SCALES = {
    "book": {},
    "quick": QUICK,
    "paper": PAPER | dict(  # section 3.1.3: 24 epochs of 2,000 batches
        network="tedlium", steps=48000, batch_size=64, validations=24,
        schedule="halving", keep="last",
    ),
}  # fmt: skip
# DCASE 2017 has no order to learn from, and is for the second half alone.
spoken = "arctic" if chosen.corpus in (None, "dcase2017") else chosen.corpus
recipe = book_recipe(spoken, **SCALES[chosen.scale])
systems = {
    "ctc_labels": replace(recipe, loss="ctc_labels", pooling="max"),
    "max": replace(recipe, pooling="max"),
    "noisy_or": replace(recipe, pooling="noisy_or"),
}
if chosen.scale == "paper":
    # Table 3.1. Its noisy-or loss is a mean over frames, about 300 a clip.
    tuned = [(3, 1e-4), (0.3, 0.01), (3000 / 300, 1e-8 * 300)]
    for name, (rate, limit) in zip(list(systems), tuned, strict=True):
        systems[name] = replace(systems[name], learning_rate=rate, max_element=limit)
if chosen.scale == "book":  # for the second half of the chapter
    top, noisy = systems["max"], systems["noisy_or"]
    systems |= {
        "strong": replace(top, loss="strong"),
        "max, bias −6": replace(top, output_bias=-6.0),
        "max, bias 0": replace(top, output_bias=0.0),
        "noisy_or, bias −6": replace(noisy, output_bias=-6.0),
        "noisy_or, bias 0": replace(noisy, output_bias=0.0),
        "noisy_or after max": replace(noisy, warm_start=recipe.steps // 2),
    }
    for size in (10, 40):
        systems[f"max, bags of {size}"] = replace(top, bag=size)
        systems[f"noisy_or, bags of {size}"] = replace(noisy, bag=size)

# %%
run = dict(seeds=chosen.seeds, device=chosen.device, retrain=chosen.retrain)
speech = get_results(systems, **run, needs="by_length")

# %% tags=["hide-input"]
THREE, source, first = (
    ["ctc_labels", "max", "noisy_or"],
    speech.source(),
    speech["max"][0],
)
shown = [system for system in [*THREE, "strong"] if system in speech]


def edits(kind):
    def share(system):
        found, total = (
            speech.over_seeds(system, f"scores.test.tokens.{key}")
            for key in (kind, "tokens")
        )
        return 100 * found / total

    return share


page.score_table(
    shown,
    {
        "PER": lambda s: token_error(speech, s),
        "thesis's PER": thesis.TABLE_3_1.get,
        "substituted": edits("substitutions"),
        "deleted": edits("deletions"),
        "inserted": edits("insertions"),
        "tagging F1": lambda s: score(speech, s, "tagging.f1"),
        "macro frame F1": lambda s: frame_f1(speech, s),
    },
    "Our Table 3.1, in percent: test means and standard deviations over seeds. The thesis's figures are on TEDLIUM, with about 200 hours of training speech.",
    source=source,
)


def draw_errors(ax, styles):
    for system, style in styles.items():
        curves = 100 * speech.over_seeds(system, "history.token_error")
        ink = plots.INK if "after" in system else None
        plots.seed_curves(ax, first["history.step"], curves, system, style, ink)
    ax.set(xlabel="step", ylabel="validation PER (%)", ylim=(0, None))
    ax.figure.legend(loc="outside right center")


figure, ax = plt.subplots(figsize=(7, 2.8))
draw_errors(ax, dict.fromkeys(THREE, "-"))
page.show(
    figure,
    "Our Fig. 3.2. CTC learns fast. Both poolings learn too, slowly, and by different routes: max says too much at first, and noisy-or nothing at all. Bands span the seeds.",
    alt="Validation phone error rate against training step for CTC, max and noisy-or.",
    source=source,
)
page.quote_means("per", {s: token_error(speech, s) for s in speech})
page.quote_means("phones", {s: frame_f1(speech, s) for s in speech})
for kind in ("deletions", "insertions"):
    page.quote_means(kind, {s: edits(kind)(s) for s in THREE})
page.quote(
    "per_max",
    best=token_error(speech, "max").min(),
    worst=token_error(speech, "max").max(),
)
page.quote_means("span", {s: covered(speech, s) for s in shown})
corpus_facts = first["corpus"]
page.quote(
    "speech",
    minutes=round(corpus_facts["clips"] * corpus_facts["clip_seconds"] / 60),
    frames=round(corpus_facts["clip_seconds"] * first["frame_rate"]),
)

# %% [markdown]
# Tags do teach something: from {glue:text}`speech_minutes` minutes of speech, with no word about order, both poolings
# end under the 100% of silence. But the thesis's ranking is gone. Noisy-or has a PER of {glue:text}`per_noisy_or`%,
# and max of
# {glue:text}`per_max`%, anywhere from {glue:text}`per_max_best`% to {glue:text}`per_max_worst`% with the seed. The gap
# depends on how they start, as we shall see.
#
# The two go wrong in opposite ways. Noisy-or deletes {glue:text}`deletions_noisy_or`% of the phones and inserts almost none,
# which is the thesis's symptom in a milder form. Max inserts {glue:text}`insertions_max`%. The commonest phones are in nearly
# nine sentences out of ten, so a peak anywhere is usually rewarded, and the few negative sentences each push down a
# single frame.
#
# CTC even beats the strong-label system on PER. That one is never asked for a sequence, and every flicker at the edge
# of a phone counts against it.

# %% tags=["hide-input"]
if "examples" in first.data:  # only seed 0 keeps them
    number = int(np.argmin([example["seconds"] for example in first["examples"]]))
    clip, names = first[f"examples.{number}"], first["classes"]
    page.play_example(first, number)
    figure, axes = plt.subplots(
        4, figsize=(7, 5.2), sharex=True, height_ratios=[1.3, 1, 1, 1]
    )
    top_hz = mel_for(recipe.corpus, 1).sample_rate / 2
    plots.spectrogram(axes[0], clip["spectrogram"], clip["seconds"], top_hz)
    plots.name_events(axes[0], clip["events"], names)
    transcripts = {"reference": [int(label) for _, _, label in clip["events"]]}
    for ax, system in zip(axes[1:], THREE, strict=True):
        example = speech[system][0][f"examples.{number}"]
        time = (np.arange(len(example["probs"])) + 0.5) / first["frame_rate"]
        for edge in np.unique(clip["events"][:, :2]):
            ax.axvline(edge, color=plots.SHADE, linewidth=0.8)
        ax.plot(time, example["probs"], color=plots.colour(system), linewidth=1)
        plots.name_peaks(ax, time, example["probs"], names)
        ax.set(ylabel=plots.title(system), ylim=(0, 1.42), yticks=[0, 0.5, 1])
        transcripts[plots.title(system)] = [
            int(label) for label in example["decoded"]
        ]
    axes[-1].set(xlabel="time (s)", xlim=(0, clip["seconds"]))
    page.show(
        figure,
        "Our Fig. 3.3: every phone's probability on one test sentence. All three give narrow peaks. Max adds a haze of false ones, and noisy-or leaves phones out. Grey lines are the reference boundaries.",
        alt="A spectrogram of a sentence with its phones, and below it the phone probabilities of CTC, max and noisy-or. All three give narrow peaks. Max has many low curves beneath them, and noisy-or has the fewest peaks.",
        source=speech.source(seeds=1),
    )
    for name, labels in transcripts.items():
        print(f"{name:>9}:", *(names[label] for label in labels))

# %%
page.verdict(CLAIMS[1](speech), source)

# %% [markdown]
# The thesis's max pooling drew wide peaks that showed each phone's start and end. Ours covers {glue:text}`span_max`% of a phone
# that it finds, against {glue:text}`span_ctc_labels`% for CTC and {glue:text}`span_strong`% from times, and its macro frame F1 is
# {glue:text}`phones_max`%, beside CTC's {glue:text}`phones_ctc_labels`%. Nothing in its loss asks for more than one frame. The thesis had
# hundreds of times as much speech, and five recurrent layers that can hold a peak up; we cannot say which mattered.
#
# ## Sound events, and a baseline with no pooling
#
# The thesis's second experiment is on sound events, and adds a baseline that avoids pooling altogether. **Strong
# labelling assumption training** (SLAT) pretends that a tagged sound fills its clip, and trains every frame towards
# the tag {cite:p}`kumar2017`.

# %%
logits, tags = torch.randn(4, 100, 10), torch.eye(4, 10)
everywhere = tags[:, None].expand_as(logits)
loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, everywhere)

assert torch.isclose(loss, sedlib.slat_loss(logits, tags))

# %% [markdown]
# That gives the wrong label to the silent frames of every positive clip. The thesis calls them *polluted*, and argues
# that SLAT survives because they are few: 2.3% of all the frames in which a class is silent. Our `esc10` clips are
# busier and their sounds shorter, so we also mix a **sparse** version, closer to DCASE's clips: at most one class,
# looped through most of the clip.
#
# The network is the small one of the [primer](../primer), and thresholds are [tuned on tags](02_scoring.ipynb#with-only-tags).
# Each clip's spectrum is stretched a little in frequency, and its bands made louder or quieter at random, since there are so
# few sources. Classes take equal turns in the batches. We keep the weights with the best validation mAP, which needs only tags.

# %% tags=["experiment"]
SCALES["paper"] = PAPER | dict(  # Table 3.3, for 25 epochs of 500 batches
    network="fig_3_4a", n_fft=2048, learning_rate=0.1, schedule="constant",
    steps=12500, batch_size=100, validations=25,
)  # fmt: skip
recipe = book_recipe(chosen.corpus or "esc10", **SCALES[chosen.scale])
systems = {
    "slat": replace(recipe, loss="slat", pooling="max"),
    "max": replace(recipe, pooling="max"),
    "noisy_or": replace(recipe, pooling="noisy_or"),
}
if chosen.scale == "paper":
    tuned = {
        "slat": dict(max_element=0.1),
        "max": dict(schedule="plateau", decay=0.8),
        "noisy_or": dict(learning_rate=0.3, max_element=1e-4),
    }
    systems = {name: replace(systems[name], **tuned[name]) for name in systems}
if chosen.scale == "book" and recipe.corpus in MIXED:
    for name in ("slat", "max"):
        systems[f"sparse {name}"] = replace(systems[name], sparse=True)

# %%
if chosen.scale == "quick" and chosen.corpus == spoken:  # two were trained above
    scenes = get_results({"slat": systems["slat"]}, **run)
    scenes.update(max=speech["max"], noisy_or=speech["noisy_or"])
else:
    scenes = get_results(systems, **run)

# %% tags=["hide-input"]
source = scenes.source()


def segments(metric, tuned_on="tags"):
    return lambda s: score(scenes, s, f"segment.{metric}", tuned_on=tuned_on)


columns = {
    "tagging F1": lambda s: score(scenes, s, "tagging.f1"),
    "error rate": segments("error_rate"),
    "segment F1": segments("f1"),
    "segment F1, own thresholds": segments("f1", "segments"),
}
quoted = {
    f"{s}, in the thesis": dict(zip(columns, figures, strict=False))
    for s, figures in thesis.TABLE_3_4.items()
}
page.score_table(
    [*scenes, *quoted],
    {
        name: lambda s, name=name: (
            quoted[s].get(name) if s in quoted else columns[name](s)
        )
        for name in columns
    },
    "Our Table 3.4, in percent. Own thresholds are tuned on validation segments, which needs times. The thesis's figures are on DCASE 2017. Sparse systems are trained and tested on sparse clips.",
    source=source,
)
for prefix, column in zip(
    ["tags", "errors", "segments", "own"], columns.values(), strict=False
):
    page.quote_means(prefix, {s: column(s) for s in scenes})
page.quote_means(
    "polluted",
    {s: 100 * scenes[s][0]["held_out.test.pollution"] for s in scenes if "slat" in s},
)
page.quote_means(
    "alarms",
    {
        s: [
            100 * c.fp.sum() / max(1, (c.fp + c.fn).sum())
            for c in counts(scenes, s, "segment")
        ]
        for s in scenes
    },
)

first = scenes["slat"][0]
if "examples" in first.data:
    page.play_example(first, 0)
    figure, axes = plt.subplots(3, figsize=(7, 4.8), sharex=True)
    for ax, system in zip(axes, ["slat", "max", "noisy_or"], strict=True):
        plots.class_lanes(ax, scenes[system][0], 0, system, tuned_on="tags")
        ax.set_title(plots.title(system), loc="left")
        ax.label_outer()
    page.show(
        figure,
        "Our Fig. 3.5. SLAT hears the rain and the clock all through the clip, and misses the sneeze. Max flickers inside a sound, and noisy-or whispers. In each lane, the curve is the frame probability from 0 to 1, grey is the reference, and the black bar marks the frames that reach the threshold tuned on tags.",
        alt="Frame probabilities of SLAT, max and noisy-or for the classes of one test clip, over the reference events.",
        source=scenes.source(seeds=1),
    )

# %%
page.verdict(CLAIMS[2](speech, scenes), joint_source(speech, scenes))
page.verdict(CLAIMS[3](scenes), source)

# %% [markdown]
# Noisy-or tags about as well as max, and localises worse, with a segment F1 of {glue:text}`segments_noisy_or`% against
# {glue:text}`segments_max`%. That is the thesis's direction, and nothing like its collapse to 4.8%. Most of the gap is in the
# thresholds. A clip gathers evidence from a hundred frames and a segment from ten, so a threshold that suits one is
# too high for the other. With thresholds of their own, the two reach {glue:text}`own_noisy_or`% and
# {glue:text}`own_max`%. These runs start from an output bias of −2. On speech, as we shall see, noisy-or prefers a lower one.
#
# SLAT depends on the corpus, as the thesis warned. On the usual clips, {glue:text}`polluted_slat`% of the silent frames are
# polluted, and its error rate is {glue:text}`errors_slat`% against max's {glue:text}`errors_max`%. On sparse clips the pollution is
# {glue:text}`polluted_sparse_slat`%, and SLAT is not level with max but *ahead*, with a segment F1 of {glue:text}`segments_sparse_slat`%
# against {glue:text}`segments_sparse_max`%. That is why claim 3 fails, and again it is the thresholds: with their
# own, SLAT has {glue:text}`own_sparse_slat`% and max {glue:text}`own_sparse_max`%. Sparse clips differ in more than
# pollution, too. When a sound does fill most of its clip, assuming so is simply a good guess.
#
# ## Why noisy-or is harsh and lenient
#
# Noisy-or treats frames as independent witnesses, but neighbouring frames hear the same sound and say the same thing.
# Taking logarithms shows what that does. The evidence of the frames simply adds up:
#
# $$-\log(1 - y) = \sum_i -\log(1 - y_i)$$
#
# On a negative clip this sum is the loss. A false peak that lasts seven frames is paid for seven times, where max
# pays once: noisy-or is **harsh on false positives**. On a positive clip the loss is $-\log y$, which is almost 0 as
# soon as the sum passes 3 or so, however thinly it is spread: noisy-or is **lenient on false negatives**. Both grow
# with the number of frames.

# %% tags=["hide-input"]
figure, (left, right) = plt.subplots(1, 2, figsize=(7, 2.8))
widths, sizes = np.arange(1, 21), np.unique(np.geomspace(1, 1000, 40).astype(int))


def loss_of(probs, tag, method):
    logits = torch.tensor(probs).logit()[None, :, None]
    return sedlib.mil_loss(logits, torch.tensor([[tag]]), method).item()


for method in ("max", "noisy_or"):
    look = dict(color=plots.colour(method), label=plots.title(method))
    left.plot(widths, [loss_of([0.9] * n, 0, method) for n in widths], **look)
    right.semilogx(sizes, [loss_of([0.02] * n, 1, method) for n in sizes], **look)
left.set(
    title="negative clip, a false peak of 0.9",
    xlabel="frames in the peak",
    ylabel="loss",
)
left.set_xticks([1, 5, 10, 15, 20])
right.set(title="positive clip, every frame at 0.02", xlabel="frames in the clip")
left.legend()
page.show(
    figure,
    "Under noisy-or, a wide false peak costs without limit, and a long positive clip costs nothing even though no frame detects the sound. Max ignores both lengths.",
    alt="Left, the noisy-or loss rises in a straight line with the width of a false peak, and the max loss is flat. Right, the noisy-or loss falls to zero as the clip grows past a hundred frames, and the max loss stays near four.",
)

# %% [markdown]
# So a wide, confident peak is all risk and no reward, and the network should learn to whisper. That is the thesis's
# explanation. It suggests three things to vary, which we do on speech.
#
# - **The length of a clip.** We cut each sentence's frames into bags of 40 or of 10 (0.8 or 0.2 s), and give each bag its own tags.
#   Those come from the reference times, so this is a diagnostic, and no longer weak supervision.
#   The audio and the batches stay the same. Short bags have more telling tags, which helps any pooling, so max is the
#   control.
# - **The output bias at the start.** With a bias of $b$, every frame starts near $\sigma(b)$. Our recipe has $b = -2$,
#   which for {glue:text}`speech_frames` frames makes noisy-or certain of every phone in every sentence. Training then begins by pushing
#   everything down. At $b = -6$ it starts undecided.
# - **A start from max pooling.** We train with max for the first half of the steps, and then switch. The thesis
#   switched much earlier, after one epoch of 24, and its error rate went straight back from 82% to above 90%.

# %% tags=["hide-input"]
if "noisy_or after max" in speech:
    figure, axes = plt.subplots(1, 2, figsize=(7, 2.8), sharey=True)
    whole = corpus_facts["clip_seconds"] * speech["max"][0]["frame_rate"]
    for system in ("max", "noisy_or"):
        bags = {10: ", bags of 10", 40: ", bags of 40", whole: ""}
        biases = {-6: ", bias −6", -2: "", 0: ", bias 0"}
        for ax, variants in zip(axes, [bags, biases], strict=True):
            found = {
                x: token_error(speech, system + end)
                for x, end in variants.items()
                if system + end in speech
            }
            plots.seed_curves(
                ax, list(found), np.array(list(found.values())).T, system, "o-"
            )
    axes[0].set(xscale="log", xlabel="frames in a bag", ylabel="test PER (%)")
    axes[0].set_xticks(list(bags), ["10", "40", "whole"], minor=False)
    axes[0].minorticks_off()
    axes[1].set(xlabel="output bias at the start", xticks=list(biases))
    axes[1].legend()
    page.show(
        figure,
        "Short bags help both poolings, and max the more. A low bias at the start helps noisy-or, and hurts max. Bands span the seeds.",
        alt="Test phone error rate of max and noisy-or against the length of a bag, and against the output bias at the start.",
        source=speech.source(),
    )
    figure, ax = plt.subplots(figsize=(7, 2.8))
    first = speech["max"][0]
    draw_errors(ax, {"max": "-", "noisy_or": "-", "noisy_or after max": "--"})
    ax.axvline(
        first["config.steps"] // 2, color=plots.INK, linestyle=":", linewidth=1
    )
    page.show(
        figure,
        "After the switch from max to noisy-or, at the dotted line, the error rate falls, and ends near noisy-or's own. Bands span the seeds.",
        alt="Validation phone error rate against step. The run that switches from max to noisy-or at half time drops after the switch, and ends near the noisy-or run.",
        source=speech.source(),
    )
    page.score_table(
        [system for system in speech if system not in ("ctc_labels", "strong")],
        {
            "PER": lambda s: token_error(speech, s),
            "deleted": edits("deletions"),
            "mean probability of the true phone": lambda s: (
                100 * speech.over_seeds(s, "frames.active")
            ),
            "macro frame F1": lambda s: frame_f1(speech, s),
        },
        "All the variants, in percent. The mean probability is over the frames in which a phone is spoken. We added max's other biases as controls after seeing the first test scores.",
        source=speech.source(),
    )
    page.quote_means(
        "voice", {s: 100 * speech.over_seeds(s, "frames.active") for s in speech}
    )

# %% [markdown]
# **Short bags help both.** From whole sentences to bags of 10, noisy-or's mean probability for the phone being spoken
# rises from {glue:text}`voice_noisy_or`% to {glue:text}`voice_noisy_or_bags_of_10`%, as the theory says it should.
# But max's rises as well, from {glue:text}`voice_max`% to {glue:text}`voice_max_bags_of_10`%, so better tags may
# explain it all. What the experiment does show is that noisy-or is the quieter at every length, and that with short bags
# max overtakes it. Its PER is lowest with bags of 40, at {glue:text}`per_noisy_or_bags_of_40`%. With bags of 10 it is
# {glue:text}`per_noisy_or_bags_of_10`%, where max has {glue:text}`per_max_bags_of_10`%.
#
# **The start matters too.** Noisy-or's PER is {glue:text}`per_noisy_or_bias_0`% from a bias of 0, and
# {glue:text}`per_noisy_or_bias_6`% from −6. Max wants the opposite: it has {glue:text}`per_max_bias_0`% from 0, and
# fails from −6, with {glue:text}`per_max_bias_6`%. So our recipe's −2 is the best start for neither, and from 0 the
# two are close. A start from max pooling does noisy-or no harm, and gives
# {glue:text}`per_noisy_or_after_max`%.
#
# Part of noisy-or's bad name may therefore be a bad start. But it did not collapse even from 0. The thesis trained a deep
# recurrent network, by gradient descent with momentum and heavy clipping, on longer bags. We have not tested which of
# these matters.
#
# ## What to remember
#
# - Tags alone can teach a network a rough transcript, though order teaches it far better.
# - Noisy-or adds up its frames' evidence. It pays for every frame of a false peak, and is satisfied by faint ones on
#   a positive clip, so it errs by silence.
# - If you use noisy-or, start its output bias near $-\log n$, and never share a threshold between bags of different
#   lengths.
# - SLAT is as good as max when sounds fill their clips, and poor when they do not.
#
# ## Exercises
#
# ```{exercise} A bias that suits the clip
# :label: ex-bias
# **Derive.** A class is in a share $q$ of the clips, each of $n$ frames. What output bias makes an untrained noisy-or network
# say $y = q$? Work it out for $q = 0.5$ and $n = 150$, and check it.
# ```
#
# ```{solution-start} ex-bias
# :class: dropdown
# ```
# Each frame needs $p = 1 - (1 - q)^{1/n}$, so $b = \log(p / (1 - p))$, which is close to $\log(-\log(1 - q)) - \log n$.
# Ten times the length lowers it by 2.3.

# %%
p = torch.tensor(1 - 0.5 ** (1 / 150))
assert torch.isclose(sedlib.pool(p.expand(1, 150, 1), "noisy_or"), torch.tensor(0.5))
print(f"bias {p.logit():.1f}")

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} What SLAT would learn if it could
# :label: ex-slat
# **Explain.** A network with a bidirectional GRU can hear the whole clip from every frame. Which frame probabilities give it the
# lowest SLAT loss? Does your answer depend on the pollution?
# ```
#
# ```{solution} ex-slat
# :class: dropdown
# The clip's tag, in every frame: a perfect tagger that localises nothing, whatever the pollution. The thesis's argument
# treats each frame as classified on its own sound. SLAT localises only as far as the network fails to carry what it
# hears along the clip, so a better memory should make it worse.
# ```
#
# ```{exercise} The phones that tags cannot teach
# :label: ex-common
# **Predict, then run.** Which phones does max pooling localise worst, beside the strong-label system: the rare ones, or the common ones?
# Compare each class's frame F1 with the share of training clips that hold it.
# ```
#
# ```{solution-start} ex-common
# :class: dropdown
# ```
# The common ones. A tag is informative only if it is sometimes absent, and only a negative clip can push a false peak
# down.

# %%
if "strong" in speech:
    weak, strong = (
        class_f1(speech, s, "frame", tuned_on="frames").mean(axis=0)
        for s in ("max", "strong")
    )
    share = pd.cut(100 * corpus_facts["frequency"], [0, 25, 50, 75, 100])
    lost = pd.Series(strong - weak).groupby(share, observed=True).mean()
    print(lost.round(1).rename_axis("points lost, by % of clips").to_string())

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} Counting edits
# :label: ex-edits
# **Code.** Write `count_edits(said, true)`, the numerator of the phone error rate. Fill a table whose entry in row $k$ and
# column $m$ is the fewest edits between the first $k$ phones of one and the first $m$ of the other. The check uses
# the thesis's Table 3.2.
# ```
#
# ```{solution-start} ex-edits
# :class: dropdown
# ```
# Each entry comes from the one above, the one to its left, or the one between those. For the second transcript, that
# of max pooling, the thesis counts nine edits. Eight are enough.


# %% tags=["answer"]
def count_edits(said, true):
    """Two lists -> the fewest substitutions, deletions and insertions."""
    row = list(range(len(true) + 1))
    for k, phone in enumerate(said, 1):
        above, row = row, [k]
        for m, wanted in enumerate(true):
            row.append(
                min(above[m] + (phone != wanted), above[m + 1] + 1, row[m] + 1)
            )
    return row[-1]


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    terrain = "V EH R IY IH K S T R IY M T ER EY N"
    for heard, fewest in [
        ("ER IY EH K S T R IY M TH R IY", 8),
        ("R IY HH IY IH S T R IY M TH R IY", 8),
        ("S S TH S", 14),
        ("", 15),
    ]:
        assert count_edits(heard.split(), terrain.split()) == fewest
