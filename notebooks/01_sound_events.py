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
# # 1. Sound events and their labels
#
# A microphone in a street records one wavering number, sixteen thousand times a second. You hear an engine, a
# siren and a door. **Sound event detection** asks a machine to do the same: to say *what* is in a recording,
# which is called **tagging**, and *when* each sound starts and stops, which is called **localisation**.
#
# To learn the *when* from labels that never state it, we first need three things: a picture of sound that a network can read, a precise
# idea of each kind of label, and some data.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

import sedlib
from sedlib import labels
from sedlib.data import esc10, load_corpus, synthetic
from sedlib.report import PUBLISHED, book_recipe, find_record, page, plots

plots.use_style()

# %% [markdown]
# ## Listen first
#
# Here are ten seconds from `synthetic`, the corpus that is built into `sedlib`. Before you look at the figure,
# play the clip and try to write down what happens when.

# %% name="listen"
corpus = load_corpus("synthetic")
names, clips = corpus.classes, corpus.splits["test"]
index = np.flatnonzero(clips.tags.sum(axis=1) == 3)[2]  # a clip with three classes
waveform, events, _ = clips.mix(index)
page.play({"A soundscape": waveform})

# %% tags=["hide-input"] name="scene"
figure, (top, middle, bottom) = plt.subplots(
    3, figsize=(7, 4.4), sharex=True, height_ratios=[2, 3, 2]
)
top.plot(np.arange(len(waveform)) / 16000, waveform, linewidth=0.3)
top.set(ylabel="amplitude")
plots.spectrogram(middle, sedlib.log_mel(waveform, 16000), 10)
plots.event_lanes(bottom, events, names)
bottom.set(xlabel="time (s)")
page.show(
    figure,
    "Sounds that are tangled in the waveform (top) stand apart in the spectrogram (middle), where brighter is louder. A detector's job is to produce the bottom panel.",
    alt="A noisy waveform, its log-mel spectrogram with a distinct pattern for each sound, and bars that mark when each of three classes is active.",
    source="Live on synthetic",
)

# %% [markdown]
# The middle panel is a **spectrogram**: how strong each pitch is at each moment. An **event** is one occurrence of a **class** of sound, with an **onset** and an **offset**. Events overlap, so
# we cannot pick one class for each moment. The task is *polyphonic*: every class gets its own yes or no at every
# moment.
#
# A sound's *frequency* is how many times a second the air vibrates, in hertz (Hz), and we hear it as pitch. A note
# also has energy at whole multiples of its lowest frequency. These are its *harmonics*, and their mix is its timbre.
#
# Sounds differ along two lines {cite:p}`wang2018`. In frequency, a sound is **tonal**, with its energy at a few
# pitches, or **noisy**, with its energy spread out. In time, it is **transient** like a knock, **intermittent**
# like an alarm, or **continuous** like rain. The ten built-in classes cover the combinations. Each is made by a
# few lines of code that draw its pitch, tempo and timbre at random.

# %% tags=["hide-input"]
sounds = {name: synthetic.sound(label, take=0) for label, name in enumerate(names)}
figure, axes = plt.subplots(2, 5, figsize=(7, 3.4), sharex=True, sharey=True)
for ax, (name, sound) in zip(axes.flat, sounds.items(), strict=True):
    plots.spectrogram(ax, sedlib.log_mel(sound, 16000), 4)
    ax.set(title=name, xlabel="time (s)")
    ax.label_outer()
page.show(
    figure,
    "Tonal sounds draw thin lines, noisy sounds fill areas, and transients are upright strokes.",
    alt="Spectrograms of the ten built-in sounds: a two-note siren, stacked horn harmonics, dashed beeps, a trilling phone, slanted chirps, fading bell partials, knocks, claps, a low engine and broad rain.",
    source="Live on synthetic",
)
page.play(sounds)

# %% [markdown]
# ## From a waveform to log-mel features
#
# Those pictures are also the network's input. They are made in three steps.
#
# 1. **Cut and transform.** Every 25 ms, take the 64 ms around that instant: one such slice is a **frame**. Fade it in
#    and out with a smooth bump, the *Hann window*, so that the cuts do not click. Then compare it with sine waves
#    of many frequencies, to find how much power it has at each. That comparison is the **Fourier transform**.
# 2. **Group frequencies.** We hear 200 and 300 Hz as far apart, and 6,200 and 6,300 Hz as nearly the same. The
#    **mel** scale follows the ear: 64 triangular filters $M$ sum the power in bands that widen as the frequency
#    rises.
# 3. **Take the logarithm.** Audible powers span many factors of ten. Ten times the power is ten
#    **decibels** (dB) more, so making a sound louder adds a constant to its picture and leaves the pattern as it was.
#
# Write $a_i[m]$ for the faded samples of frame $i$, and $\mathrm{j}$ for $\sqrt{-1}$. The $k$th sine wave makes $k$ cycles in
# $N$ samples. The power that it finds, and the feature of band $f$, are
#
# $$P_{ik} = \Big|\sum_m a_i[m]\, e^{-2\pi \mathrm{j} km/N}\Big|^2$$
#
# $$x_{if} = 10 \log_{10} \sum_k M_{fk} P_{ik}$$
#
# A frame has 1,024 samples. The thesis pads it with zeros to $N = 4096$, which draws the same spectrum on a finer
# grid; our training runs skip the padding, to save time. With the thesis's settings and librosa's filters {cite:p}`mcfee2015`, that is five lines.

# %%
import librosa

signal = torch.from_numpy(np.pad(waveform, (512, 511)))  # centres frame 0 on sample 0
frames = signal.unfold(0, size=1024, step=400) * torch.hann_window(1024)
power = torch.fft.rfft(frames, n=4096).abs() ** 2
filters = torch.from_numpy(librosa.filters.mel(sr=16000, n_fft=4096, n_mels=64))
features = 10 * torch.log10(power @ filters.T)

assert torch.allclose(features, sedlib.log_mel(waveform, 16000), atol=1e-3)
print(
    f"{len(waveform):,} samples -> {len(features)} frames of {features.shape[1]} bands"
)

# %% tags=["hide-input"]
figure, (left, right) = plt.subplots(1, 2, figsize=(7, 2.6))
khz = np.fft.rfftfreq(4096, 1 / 16)
left.plot(
    khz,
    (filters / filters.amax(dim=1, keepdim=True))[3::4].T,
    color=plots.INK,
    linewidth=0.8,
)
left.set(
    xlabel="frequency (kHz)",
    ylabel="weight (peak = 1)",
    title="every fourth mel filter",
)
edges = librosa.mel_frequencies(66, fmax=8000)
right.plot(range(64), edges[1:-1] / 1000, ".", markersize=3)
right.set(xlabel="band", ylabel="centre (kHz)", title="where the 64 bands lie")
page.show(
    figure,
    f"The mel scale spends its bands where hearing is sharpest: half of them lie below {edges[33] / 1000:.1f} kHz.",
    alt="Triangular filters that are narrow at low frequencies and wide at high ones, and a curve of band centres that is straight up to 1 kHz and then bends upwards.",
)

# %% [markdown]
# The networks in this book shorten time by a further factor of four, and so answer ten times a second. From now
# on, a *frame* means one of these output steps, of 0.1 s unless we say otherwise.
#
# ## Three kinds of label
#
# **Times**, or *strong labels*, give every event's class, onset and offset. For training, they are laid on the
# grid of frames: a frame is active if an event overlaps it.

# %%
pd.DataFrame(events).assign(label=[names[event.label] for event in events])

# %%
active = np.zeros((100, len(names)), dtype=bool)  # (time, class)
for onset, offset, label in events:
    first, end = round(10 * onset, 4), round(10 * offset, 4)  # against rounding error
    active[int(np.floor(first)) : int(np.ceil(end)), label] = True

assert np.array_equal(
    active, labels.events_to_frames(events, 100, len(names), frame_rate=10)
)

# %% [markdown]
# **Order**, or *sequential labels*, keeps the sequence of onsets and offsets and forgets the clock. `<dog>` is an
# onset and `</dog>` an offset, so overlaps can still be read from it.

# %%
print(labels.format_sequence(labels.events_to_sequence(events), names))

# %% [markdown]
# **Tags**, or *presence/absence labels*, forget the order too. A class is present if any frame has it. Tags say
# more than they seem to: a class that is *not* listed is known to be absent from every frame.

# %%
tags = active.any(axis=0)
assert np.array_equal(tags, labels.events_to_tags(events, len(names)))
print([name for name, present in zip(names, tags, strict=True) if present])

# %% [markdown]
# Order and tags are the **weak labels** of this book's title. Each kind can be computed from the one before it,
# and never the other way. That gives us a way to run experiments: take clips whose times are known, show the
# network only the tags, and use the times to mark its answers.
#
# ## The corpora
#
# The thesis trains on DCASE 2017 task 4, with 51,172 tagged clips of 17 classes {cite:p}`mesaros2017`, and on
# AudioSet, with two million clips of 527 {cite:p}`gemmeke2017`. Both are excerpts of YouTube videos, and want a
# GPU. We want experiments that you can repeat on a laptop, so we *mix* our clips from **sources**, each a recording of a single sound. The built-in corpus mixes the generated sounds above. `esc10` mixes real ones: the 400 field recordings
# of ESC-10 {cite:p}`piczak2015`, forty for each of ten classes.

# %% tags=["hide-input"]
page.play_recordings(
    {
        kind.name: paths[0]
        for kind, paths in zip(esc10.KINDS, esc10.files("train"), strict=True)
    }
)

# %% [markdown]
# ### Where the reference times come from
#
# ESC-10 gives each recording a class and no times, and many of its recordings are mostly silence. The times of
# our mixtures therefore come from an **energy rule**, not from a listener. A source is active wherever its power is
# within 25 dB of its loudest 50 ms, pauses under 0.25 s are bridged, and the mixer silences the rest. So the
# times are true of the mixture, but a person might draw them differently: a slow clock, for instance, becomes a
# row of separate ticks.

# %% tags=["hide-input"]
from sedlib.data.sources import RANGE_DB, Source

figure, axes = plt.subplots(1, 2, figsize=(7, 2.4), sharey=True)
for ax, name in zip(axes, ["knock", "bell"], strict=True):
    source = Source(name, sounds[name])
    level = 10 * np.log10(source.power / source.power.max() + 1e-9)
    ax.plot(np.arange(len(level)) / 100, level)
    ax.axhline(-RANGE_DB, color=plots.INK, linestyle=":")
    plots.shade_events(ax, labels.frames_to_events(source.active[:, None], 100), 0)
    ax.set(title=name, xlabel="time (s)", ylim=(-60, 3))
axes[0].set(ylabel="level (dB, peak = 0)")
page.show(
    figure,
    "The energy rule (dotted) joins quick knocks into one event (shaded), and ends a bell's stroke while it still rings faintly.",
    alt="Level against time for a run of knocks and for a bell, with a dotted line at minus 25 decibels and the active stretches shaded.",
    source="Live on synthetic",
)

# %% [markdown]
# ### The mixer
#
# A clip holds up to four classes. For each, the mixer picks a source, cuts one or more excerpts from it, and
# places them at random over a steady hiss or rumble. `esc10` excerpts stand 3 to 20 dB above the noise. The built-in sounds
# are so clean that they are mixed 7 to 15 dB lower.
#
# - **No source crosses splits.** ESC-10 comes in five folds, which keep excerpts of one original recording
#   together. Folds 1 to 3 make the training clips, fold 4 the validation clips and fold 5 the test clips.
# - **Mixtures do not run out.** There are 200,000 training clips, each made on demand from its index. What a
#   network can still memorise is the sources: `esc10` has only 24 of each class.
# - **Classes are unequal**, as in real corpora. Their *frequency*, in a second sense of the word, is the share of training clips that hold them,
#   and their *coverage* is how much of such a clip they fill. As in DCASE 2017, the validation and test clips have
#   all classes equally often.

# %% tags=["hide-input"]
from sedlib.data.corpus import label_statistics

record = find_record(PUBLISHED, book_recipe("esc10", loss="ctl"), seed=0)
sample = [corpus.splits["train"].mix(i).events for i in range(1200)]
statistics = {
    "synthetic": label_statistics(
        sample, [10] * len(sample), len(names), frame_rate=10
    ),
    "esc10": record["corpus"],
}
source = "Live on synthetic and recorded on esc10, 1,200 training clips of each"

figure, axes = plt.subplots(1, 4, figsize=(7, 2.9))
for pair, (key, classes) in zip(
    axes.reshape(2, 2),
    [("synthetic", names), ("esc10", record["classes"])],
    strict=True,
):
    order = np.argsort(statistics[key]["frequency"])
    for ax, measure in zip(pair, ["frequency", "coverage"], strict=True):
        ax.barh(
            range(10),
            100 * statistics[key][measure][order],
            color=plots.INK if measure == "frequency" else "#999999",
        )
        ax.set(xlabel=f"{measure} (%)", xlim=(0, 75), yticks=[])
    pair[0].set_yticks(range(10), np.array(classes)[order])
    pair[0].set_title(key, loc="left")
page.show(
    figure,
    "Classes are far from equal in how often they occur and in how much of a clip they fill, and one does not predict the other.",
    alt="Bar charts of frequency and coverage by class for both corpora. Frequency runs from a few percent to about half of the clips; coverage from about a tenth to two thirds of a clip.",
    source=source,
)

# %% [markdown]
# A detector is seldom used where it was trained. So each of these two corpora also has a **shifted** test set: the same test
# sources, but fainter, in an echoing room, over mains hum and a murmur that training never heard.

# %%
from dataclasses import replace

shifted = replace(clips, shifted=True).mix(index).waveform
page.play({"The first clip again": waveform, "Its sounds, shifted": shifted})

# %% [markdown]
# Mixed clips are kinder than real scenes. Sounds start cleanly, nothing unlabelled intrudes, and no tag is wrong.
# Expect our scores to be far above the thesis's, and compare the *order* of systems, not the numbers.
#
# ### Continuous recordings
#
# Two more corpora are not mixed at all. Their events are short, and follow one another without overlapping.
#
# - **`arctic`** is one speaker reading 1,132 sentences. Its classes are 40 *phones*, the sounds of English speech, and
#   a machine aligned their times with the audio. We use 40 bands, and 50 output frames a second.
# - **`finch`** is the song of one Bengalese finch, with nine types of note, timed by the data set's authors. The notes
#   last about a tenth of a second and reach above 8 kHz, so we keep the band up to 16 kHz, and use 100 output frames a
#   second.
#
# Both are split by file: of every five, three train, one validates and one tests.

# %% tags=["hide-input"]
from sedlib.data import mel_for

figure, axes = plt.subplots(2, figsize=(7, 3.8))
for ax, key in zip(axes, ["arctic", "finch"], strict=True):
    found = find_record(PUBLISHED, book_recipe(key, pooling="max"), seed=0)
    statistics[key] = found["corpus"]
    number = int(np.argmin([example["seconds"] for example in found["examples"]]))
    clip = found[f"examples.{number}"]
    page.play_example(found, number)
    plots.spectrogram(
        ax, clip["spectrogram"], clip["seconds"], mel_for(key, 1).sample_rate / 2
    )
    plots.name_events(
        ax, clip["events"], [name.split()[-1] for name in found["classes"]]
    )
    ax.set(xlabel=f"{key}, time (s)")
page.show(
    figure,
    "A sentence with its phones, and a song with its types of note. Phones touch, while most notes have a gap between them.",
    alt="Spectrograms of a spoken sentence and of a finch's song, each with a row of labelled bars above it.",
    source="Recorded on arctic and finch",
)

# %% [markdown]
# Here are all four corpora, described as the thesis describes its own. The last two rows will matter when we
# [learn from order](08_ctc).

# %% tags=["hide-input"]
statistics["synthetic"]["clips"] = len(corpus.splits["train"])
rows = {
    "training clips": ("clips", "{:,}", 359741),
    "events in a clip": ("events_a_clip", "{:.1f}", 6.3),
    "clips with one event": ("one_event", "{:.1%}", 0.086),
    "length of an event (s)": ("event_seconds", "{:.2f}", 0.89),
    "active classes, when any is": ("polyphony", "{:.2f}", 1.11),
    "onsets directly followed by their offset": ("adjacent", "{:.1%}", 0.81),
    "boundaries that coincide, to the nearest frame": ("coinciding", "{:.1%}", 0.109),
}
page.table(
    pd.DataFrame(
        [
            [
                form.format(value)
                for value in [*(s[key] for s in statistics.values()), theirs]
            ]
            for key, form, theirs in rows.values()
        ],
        index=list(rows),
        columns=[*statistics, "thesis"],
    ),
    "Our mixtures hold fewer and longer events than the thesis's clips, and they overlap more. The recordings lie at the other extreme. The last column is the thesis's Table 4.2, for AudioSet clips labelled by its own detector.",
    source="Live on synthetic and recorded on the others, up to 1,200 training clips of each",
)

# %% [markdown]
# ## What to remember
#
# - Detection is tagging plus localisation, with a separate decision for each class at each moment.
# - A log-mel spectrogram turns 10 s of sound into a 400 × 64 picture.
# - Times imply order, and order implies tags. Weak labels are cheap because they leave out the very thing we want.
# - Our mixtures' reference times come from an energy rule, and their test clips from sources that training never hears.
#
# ## Exercises
#
# ```{exercise} Turning up the volume
# :label: ex-gain
# **Derive.** Multiply a waveform by 10. What happens to its log-mel features? Derive the answer, then check it.
# ```
#
# ```{solution-start} ex-gain
# :class: dropdown
# ```
# The Fourier transform is linear, so every power is multiplied by $10^2$, and so is every sum of powers. Each
# feature rises by $10 \log_{10} 10^2 = 20$ dB.

# %%
change = sedlib.log_mel(10 * waveform, 16000) - sedlib.log_mel(waveform, 16000)
assert torch.allclose(change, torch.tensor(20.0), atol=0.01)

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} The length of the window
# :label: ex-window
# **Predict, then run.** How will the telephone's trill, a quick alternation of two notes, look through a window of 8 ms and through one
# of 256 ms? Draw them with the `mel` argument of `sedlib.log_mel`.
# ```
#
# ```{solution-start} ex-window
# :class: dropdown
# ```
# A short window follows the alternation but blurs the pitches together. A long one gives two sharp pitches that
# seem to sound at once. No window is sharp in both time and frequency.

# %%
from sedlib.features import Mel

figure, axes = plt.subplots(1, 3, figsize=(7, 2.3), sharey=True)
for ax, window in zip(axes, [128, 512, 4096], strict=True):
    plots.spectrogram(
        ax,
        sedlib.log_mel(sounds["phone"][:8000], 16000, mel=Mel(window=window, hop=40)),
        0.5,
    )
    ax.set(title=f"{window // 16} ms", xlabel="time (s)")
    ax.label_outer()
page.show(
    figure,
    "A longer window buys sharper pitch with blurrier time.",
    alt="A trill through three windows: smeared in frequency, clearly alternating, and smeared in time.",
    source="Live on synthetic",
)

# %% [markdown]
# ```{solution-end}
# ```
#
# ```{exercise} How much do the labels leave open?
# :label: ex-open
# **Derive.** Take one class and a clip of 100 frames. How many patterns of active frames agree with the tag *absent*, with the
# tag *present*, and with the order label `<dog> </dog>`?
# ```
#
# ```{solution} ex-open
# :class: dropdown
# *Absent* allows one pattern, so it is as good as a strong label. *Present* allows all the others,
# $2^{100} - 1$. The order label says that there is exactly one run of frames: choose its two ends among 101 frame
# edges, in $\binom{101}{2} = 5050$ ways.
# ```
#
# ```{exercise} From frames back to events
# :label: ex-runs
# **Code.** A detector answers in frames, and a person wants events. Write `runs(active)`, which turns one class's frames
# into a list of `(onset, offset)` pairs in seconds. Mind the events that touch either end of the clip.
# ```
#
# ```{solution-start} ex-runs
# :class: dropdown
# ```
# With silence added at both ends, the changes come in pairs: on, and then off.


# %% tags=["answer"]
def runs(active):
    """Booleans, ten a second -> [(onset, offset), ...] in seconds."""
    edges = np.flatnonzero(np.diff(active, prepend=False, append=False)) / 10
    return list(zip(edges[::2], edges[1::2], strict=True))


# %% [markdown]
# ```{solution-end}
# ```

# %% tags=["check"]
with page.checking():
    assert np.allclose(runs(np.array([False, True, True, False])), [(0.1, 0.3)])
    assert np.allclose(runs(np.array([True, False, True])), [(0, 0.1), (0.2, 0.3)])
    assert len(runs(np.zeros(5, dtype=bool))) == 0
