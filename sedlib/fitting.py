"""From a folder of labelled audio to a `Detector`: what ``sedlib train`` does."""

import glob
import hashlib
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sedlib.checks import one_of
from sedlib.data.batches import Sampler
from sedlib.data.copies import Clips, steady_noises, varied_copies
from sedlib.data.corpus import Clip, Corpus
from sedlib.data.folder import Folder, open_folder
from sedlib.data.splitting import folder_corpus
from sedlib.data.survey import mel_at, needed_hz
from sedlib.detector import Detector, smooth
from sedlib.embeddings import Whisper
from sedlib.embeddings.whisper import DEFAULT
from sedlib.features import Mel, audible
from sedlib.labelfiles import InputError
from sedlib.labelfiles.read import Paths
from sedlib.labels import frames_to_events
from sedlib.models import CRNN
from sedlib.recipe import Recipe
from sedlib.scoring import count_levels, describe, score_text
from sedlib.storage import check_output
from sedlib.training import Progress, load_clips, resolve_device, train
from sedlib.tuning import tune_rule

RECIPE = Recipe(
    network="detector",
    loss="mixed",
    widen=False,
    steps=1000,
    learning_rate=0.03,
    weight_decay=0.15,
    overlay=0.5,
    low_pass=0.25,
    noise=0.04,
    jitter=True,
    keep="last",
)
# Embeddings have no spectrum to augment, and need few steps: these are for 25 minutes of audio.
WHISPER_RECIPE = Recipe(
    network="embedding_detector",
    loss="mixed",
    widen=False,
    steps=250,
    weight_decay=0.15,
    dropout=0.15,
    augment=False,
    keep="last",
)
RECIPES = {"logmel": RECIPE, "whisper": WHISPER_RECIPE}
CROWDED = 0.35  # if clips hold more than this share of the classes, two overlaid would hold nearly all
BATCH_FRAMES = 3200  # output frames in a batch, on average
MAX_VALUES = 200 * 3600 * 100 * 64  # of features, which are held in memory: 18 GB
COPIED = 3600  # seconds of audio, at most, that an encoder hears in three versions


class Fit(NamedTuple):
    """A trained `detector`, its `recipe` and `progress`, and its `scores` on the validation clips."""

    detector: Detector
    recipe: Recipe
    progress: Progress
    scores: dict[str, Any]


def fit(
    audio: str | Path,
    labels: Paths,
    out: str | Path,
    *,
    seed: int = 0,
    features: str = "logmel",
    encoder: str | None = None,
    layer: int | None = None,
    sample_rate: int | None = None,
    frame_rate: float | None = None,
    skip_missing: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    say: Callable[[str], object] = print,
    **changes: Any,
) -> Fit:
    """Train a detector on a folder of `audio` and its `labels`, and save it to `out`.

    The options are those of ``sedlib train``; `say` gets each line of its account, and `changes` replace
    fields of the `Recipe`. An interrupted run resumes when it is called again with the same data and options.
    """
    out = Path(out)
    _check_options(seed, sample_rate, frame_rate)
    one_of("features", features, RECIPES)
    recipe, where = replace(RECIPES[features], **changes), resolve_device(device)
    check_output(out, overwrite=overwrite)
    whisper = _encoder(features, encoder, layer, sample_rate, frame_rate)
    folder = open_folder(Path(audio), labels, skip_missing=skip_missing)
    for line in folder.summary():
        say(line)

    mel = _mel(folder, recipe, whisper and whisper.to(where), sample_rate, frame_rate, say)
    stride = recipe.architecture.stride
    corpus = folder_corpus(folder, mel, stride, seed=seed, splits=["validation"], encoder=whisper)
    recipe = replace(_suited(recipe, corpus, folder, say), **changes)
    sizes = {name: len(split) for name, split in corpus.splits.items()}
    say("Training on {train:,} clips, and validating on {validation:,}".format(**sizes))

    def report(again: bool, row: dict[str, float]) -> None:
        step = f"{row['step']:>{len(str(recipe.steps))}}/{recipe.steps}"
        score = "" if math.isnan(row["map"]) or again else f", validation mAP {row['map']:.1%}"
        say(f"Step {step}: loss {row['loss']:.3f}{score}")

    def learn(corpus: Corpus, again: bool = False) -> tuple[CRNN, Progress]:
        checkpoint = out.with_name(f".{out.name}.{_digest(corpus, recipe, seed)}.checkpoint")
        if checkpoint.exists():
            say("Resuming an interrupted run")
        network, progress = train(
            corpus, recipe, seed=seed, device=device, checkpoint=checkpoint, report=partial(report, again)
        )
        return network.cpu(), progress

    first, whole = _enlarged(corpus, whisper, folder) if whisper else (corpus, None)
    network, progress = learn(first)
    rule = tune_rule(network, corpus, whisper and whisper.cpu())
    detector = validated = rule.detector(network, corpus, whisper)
    if whole:  # it is quick, and where clips are few, every one counts
        say("Training again on all the clips, for the same thresholds. The scores are the first network's.")
        detector = rule.detector(learn(whole, again=True)[0], corpus, whisper)
    detector.save(out, overwrite=overwrite)
    for stale in out.parent.glob(f".{glob.escape(out.name)}.{'?' * 16}.checkpoint"):
        stale.unlink()

    say(f"Saved {out}")
    scores = _validate(validated, load_clips(corpus.splits["validation"]), say)
    return Fit(detector, recipe, progress, scores)


def _check_options(seed: int, sample_rate: int | None, frame_rate: float | None) -> None:
    limits = {
        "seed": (seed, 0, 2**32),
        "sample rate": (sample_rate, 1000, 500_000),
        "frame rate": (frame_rate, 1, 500),
    }
    for name, (value, low, high) in limits.items():
        if value is not None and not low <= value <= high:
            raise ValueError(f"the {name} must lie between {low:,} and {high:,}; got {value}")


def _encoder(
    features: str, name: str | None, layer: int | None, sample_rate: int | None, frame_rate: float | None
) -> Whisper | None:
    if features == "logmel":
        if name is not None or layer is not None:
            raise ValueError("an encoder and its layer are for --features whisper")
        return None
    if sample_rate not in (None, Whisper.sample_rate) or not 5 <= (frame_rate or 5) <= 50:
        raise ValueError("Whisper takes a sample rate of 16000, and gives 5 to 50 frames a second")
    return Whisper.load(name or DEFAULT, layer)


def _mel(
    folder: Folder,
    recipe: Recipe,
    encoder: Whisper | None,
    sample_rate: int | None,
    frame_rate: float | None,
    say: Callable,
) -> Mel:
    """The sample rate and the frames of the features."""
    stride, why = (
        recipe.architecture.stride,
        ["as asked" if given else "chosen to suit the sounds" for given in (sample_rate, frame_rate)],
    )
    rate, frames = sample_rate or folder.sample_rate(), frame_rate or folder.frame_rate()
    if encoder:
        say(f"Features from layer {encoder.shape['encoder_layers']} of {encoder.name}")
        rate, why[0] = encoder.sample_rate, "the encoder's own"
        if frames > rate / encoder.hop:
            frames, why[1] = rate / encoder.hop, "the encoder's highest"
        if 2 * needed_hz(list(folder.surveys.values())) > rate:
            say("Note: some sounds lie wholly above 8 kHz, where Whisper hears nothing; log-mel features do")
    mel = mel_at(rate, frames, stride)
    say(f"Sample rate {rate} Hz, {why[0]}; frame rate {mel.frame_rate / stride:.4g} a second, {why[1]}")
    most = MAX_VALUES / (encoder.size if encoder else mel.bands) / mel.frame_rate
    if folder.seconds > most:
        raise InputError(
            [f"{folder.root}: at this frame rate, training takes at most {most / 3600:.0f} hours of audio"]
        )
    return mel


def _suited(recipe: Recipe, corpus: Corpus, folder: Folder, say: Callable) -> Recipe:
    """The recipe, with about the same work in all however long the clips are."""
    stride, split = recipe.architecture.stride, corpus.splits["train"]
    clips = load_clips(split)
    embedded = recipe.architecture.embedded
    if not any((clip.features if embedded else audible(clip.features)).any() for clip in clips):
        raise InputError([f"{folder.root}: every recording is silent"])
    if all(clip.known == "tags" for clip in clips):
        everywhere = [name for name, held in zip(corpus.classes, split.tags.T, strict=True) if held.all()]
        if len(everywhere) == len(corpus.classes):
            raise InputError([f"{folder.root}: every clip has the same tags; add clips that lack them"])
        if everywhere:
            say(f"Note: tags cannot locate a class that is in every clip: {', '.join(everywhere)}")

    sampler, gap = Sampler(split.tags, 0, balance=recipe.balance), recipe.architecture.reach
    frames = gap + np.mean([len(clips[sampler[i]].features) for i in range(2000)]) / stride
    batch = int(np.clip(round(BATCH_FRAMES / frames), 4 if frames < 2 * BATCH_FRAMES else 2, 32))
    usual = recipe.steps * (np.clip(math.sqrt(folder.seconds / 1500), 1, 4) if embedded else 1)
    steps = max(100, round(usual * min(1, 1.25 * BATCH_FRAMES / (batch * frames))))
    if (work := steps * batch * frames / (usual * BATCH_FRAMES)) > 1.5:
        say(f"Note: such long clips teach little and take {work:.0f} times the usual time; cut them up")
    unseen = np.array(corpus.classes)[~corpus.splits["validation"].tags.any(axis=0)]
    if len(unseen):
        say(f"Note: these classes are in too few clips to validate: {', '.join(unseen)}")
    overlay = recipe.overlay * bool(split.tags.mean() <= CROWDED)
    return replace(recipe, batch_size=batch, steps=steps, overlay=overlay)


def _enlarged(corpus: Corpus, encoder: Whisper, folder: Folder) -> tuple[Corpus, Corpus]:
    """The corpus with noise and copies to train on; and one that trains on all its clips."""
    clips, stages = steady_noises(corpus.splits["train"][0], encoder, corpus.mel.frame_rate), []
    short = all(found.seconds <= COPIED for found in folder.surveys.values())  # a file is decoded whole
    for split in corpus.splits.values():
        copies = varied_copies(split, encoder, math.ceil(folder.seconds / COPIED)) if short else []  # type: ignore[arg-type]
        clips = load_clips(split) + copies + clips
        stages.append(replace(corpus, splits=corpus.splits | {"train": Clips(clips, len(corpus.classes))}))
    return stages[0], stages[1]


def _digest(corpus: Corpus, recipe: Recipe, seed: int) -> str:
    """Of all that decides a run, so that it never resumes from another's checkpoint."""
    digest = hashlib.sha256(repr((recipe, recipe.architecture, seed, corpus.classes, corpus.mel)).encode())
    for split in corpus.splits.values():
        for clip in load_clips(split):
            digest.update(repr((clip.known, clip.events)).encode() + clip.features.half().numpy().tobytes())
    return digest.hexdigest()[:16]


def _validate(detector: Detector, clips: list[Clip], say: Callable) -> dict[str, Any]:
    """Score the detector's events as ``sedlib evaluate`` would, and give an account by class."""
    probs = (smooth(detector.probabilities(clip.features), detector.smoothing) for clip in clips)
    found = [frames_to_events(p >= detector.thresholds, detector.frame_rate) for p in probs]
    true, timed = [clip.events for clip in clips], [clip.known == "times" for clip in clips]
    scores = describe(count_levels(found, true, timed, len(detector.classes)), detector.classes)
    rule = {"threshold": [f"{threshold:.2f}" for threshold in detector.thresholds]}
    for title, widths in (("mean (s)", detector.averaging), ("median (s)", detector.smoothing)):
        rule[title] = [f"{width / detector.frame_rate:.2f}" if width > 1 else "-" for width in widths]
    say("\nValidation scores in percent. They run a little high: the thresholds are tuned here.")
    say(score_text(scores, rule))
    return scores
