"""From a trained network to a detector: each class's output, smoothing and threshold."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple, cast

import numpy as np
import torch

from sedlib.data.bands import Band, measure_bands
from sedlib.data.corpus import AnyClip, Clip, Corpus, stack_tags
from sedlib.detection.detector import Detector
from sedlib.detection.smoothing import running_median
from sedlib.embeddings import Whisper
from sedlib.labels import Event, events_to_frames, events_to_tags, frames_to_events
from sedlib.metrics import count_errors
from sedlib.metrics.thresholds import tune_thresholds
from sedlib.models.crnn import CRNN
from sedlib.objectives.mixed import STEADY_FRAMES, align_clips
from sedlib.pooling import pool
from sedlib.training.loop import load_clips

WIDTHS = (1, 3, 5, 9, 15, 25)  # of the running median, in frames
TRUST = 4  # with so many examples, a class's own threshold counts as much as the common one
RANGE = (0.2, 0.8)
LONG = 2 * STEADY_FRAMES  # frames
COMMON = 0.7  # a class in a greater share of the clips may seem lasting only because little says otherwise
GUESSED = ("order",)  # the kinds of label whose times are found by alignment


class Rule(NamedTuple):
    """Which of a network's `outputs` each class keeps, and the fields of a `Detector` that read it."""

    outputs: np.ndarray
    thresholds: np.ndarray
    smoothing: np.ndarray
    averaging: np.ndarray
    phases: int
    bands: tuple[Band, ...] | None = None

    def detector(self, network: CRNN, corpus: Corpus, encoder: Whisper | None) -> Detector:
        """The detector that applies this rule to a copy of a network."""
        network = deepcopy(network)
        for parameter in network.classify.parameters():
            parameter.data = parameter.data[self.outputs]
        network.classify.out_features = len(self.outputs)
        fields = self._asdict()
        del fields["outputs"]
        return Detector(network, corpus.classes, corpus.mel, encoder=encoder, **fields)


def tune_rule(network: CRNN, corpus: Corpus, encoder: Whisper | None) -> Rule:
    """The rule for a network trained by the mixed loss, which has a sharp and a steady output a class.

    A class with times in the validation clips takes the output, median and threshold with the best frame F1
    there; failing times, those that aligning an order gives. Any other takes the steady output if its sound
    is `lasting`, no median, and a threshold for tagging. In a mixture, a class needs times in `TRUST` clips.
    With log-mel features, the rule also has the band of frequencies that each class needs.
    """
    classes, ones = len(corpus.classes), np.ones(2 * len(corpus.classes), dtype=int)
    averaging = np.repeat([1, STEADY_FRAMES], classes)
    both = Detector(network, 2 * corpus.classes, corpus.mel, ones / 2, ones, averaging, encoder=encoder)
    if both.frame_rate < 100:  # finer frames gain little by it, and cost most
        both.phases = network.architecture.stride
    clips, training = load_clips(corpus.splits["validation"]), corpus.splits["train"]
    probs = [both.probabilities(clip.features) for clip in clips]

    holders = sorted({int(i) for column in training.tags.T for i in np.flatnonzero(column)[:20]})
    examples = [training[i] for i in holders]
    example_probs = [both.probabilities(clip.features) for clip in examples]
    long = lasting([p[:, classes:] for p in example_probs])
    outputs = np.arange(classes) + classes * (long & (training.tags.mean(axis=0) <= COMMON))
    tags = stack_tags([clip.tags for clip in clips], classes)
    pooled = np.array([_clip_scores(torch.from_numpy(p)[None])[outputs] for p in probs])
    thresholds = cautious_thresholds(pooled, tags, np.minimum(tags.sum(axis=0), (~tags).sum(axis=0)))
    widths = np.ones(classes, dtype=int)

    ordered = [clip for clip in clips if clip.known != "tags" and clip.known in GUESSED]
    guessed = iter(align_clips(network, ordered, both.frame_rate))
    timed = [Clip(clip.features, next(guessed)) if clip.known in GUESSED else clip for clip in clips]
    rounds: list[tuple[str, ...]] = [("times",)]  # real times have the last word
    if ordered:
        rounds.insert(0, (*GUESSED, "times"))
    for kinds in rounds:
        rows = [i for i, clip in enumerate(clips) if clip.known in kinds]
        use = tags[rows].sum(axis=0) >= (1 if len(rows) == len(clips) else TRUST)
        if use.any():
            best_outputs, best_widths, best_thresholds = tune_on_times(
                [probs[i] for i in rows], [cast(Clip, timed[i]) for i in rows], both.frame_rate
            )
            outputs = np.where(use, best_outputs, outputs)
            widths = np.where(use, best_widths, widths)
            thresholds = np.where(use, best_thresholds, thresholds)

    bands = None
    if not encoder:  # embeddings have no bands
        seen = [*examples, *clips]
        found = [p[:, outputs] >= thresholds for p in [*example_probs, *probs]]
        active = [_sounding(clip, frames, both) for clip, frames in zip(seen, found, strict=True)]
        bands = measure_bands([clip.features.numpy() for clip in seen], active, corpus.mel)
    return Rule(outputs, thresholds, widths, averaging[outputs], both.phases, bands)


def _sounding(clip: AnyClip, found: np.ndarray, detector: Detector) -> np.ndarray:
    """Where each class sounds, ``(feature frames, class)``: by the clip's times, or else where it is `found`.

    `found` is ``(time, class)`` at the detector's frame rate. It counts only for the classes of the clip.
    """
    frames, classes = len(clip.features), found.shape[1]
    if clip.known == "times":
        return events_to_frames(clip.events, frames, classes, detector.mel.frame_rate)
    held = found & stack_tags([clip.tags], classes)
    return np.repeat(held, detector.network.architecture.stride, axis=0)[:frames]


def lasting(probs: Sequence[np.ndarray]) -> np.ndarray:
    """For each class of steady outputs, whether most of its active frames are in runs of `LONG` or more.

    The running mean alone stretches the briefest sound to half of that.
    """
    balance = np.zeros(probs[0].shape[1])
    for clip in probs:
        for first, end, label in frames_to_events(clip >= 0.5, 1):
            balance[label] += (end - first) * (1 if end - first >= LONG else -1)
    return balance > 0


def tune_on_times(
    probs: Sequence[np.ndarray], clips: Sequence[Clip], frame_rate: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's best output, width of median and threshold, from each clip's ``(time, 2 * class)``."""
    classes = probs[0].shape[1] // 2
    examples = np.sum([events_to_tags(clip.events, classes) for clip in clips], axis=0)
    pairs = zip(clips, probs, strict=True)
    active = np.concatenate([_nearest_frames(clip.events, len(p), classes, frame_rate) for clip, p in pairs])
    options, scores = [], []
    for outputs in np.arange(2 * classes).reshape(2, classes):
        for width in WIDTHS:
            smoothed = np.concatenate([running_median(p[:, outputs], [width] * classes) for p in probs])
            thresholds = cautious_thresholds(smoothed, active, examples)
            options.append([outputs, np.full(classes, width), thresholds])
            scores.append(np.nan_to_num(count_errors(smoothed >= thresholds, active).class_f1))
    outputs, widths, thresholds = np.array(options)[np.argmax(scores, axis=0), :, np.arange(classes)].T
    return outputs.astype(int), widths.astype(int), thresholds


def cautious_thresholds(scores: np.ndarray, truth: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Each class's best threshold ``θ_c``, drawn towards the best common one: ``(k θ_c + 4 θ) / (k + 4)``.

    `scores` and `truth` are ``(items, class)``, and ``k`` is the class's number of `examples`. The common
    threshold is drawn towards 0.5 in the same way.
    """

    def drawn(own: np.ndarray, count: np.ndarray, towards: np.ndarray | float) -> np.ndarray:
        return (count * own.clip(*RANGE) + TRUST * towards) / (count + TRUST)

    common = drawn(tune_thresholds(scores.reshape(-1, 1), truth.reshape(-1, 1)), examples.sum(), 0.5)
    return drawn(tune_thresholds(scores, truth, average="macro"), examples, common)


def _clip_scores(probs: torch.Tensor) -> np.ndarray:
    """The maximum of a sharp output, and the linear softmax of a steady one; ``(2 * class,)``."""
    sharp, steady = probs.chunk(2, dim=2)
    return np.r_[pool(sharp, "max")[0], pool(steady, "linear")[0]]


def _nearest_frames(events: Sequence[Event], frames: int, classes: int, frame_rate: float) -> np.ndarray:
    """Each boundary goes to its nearest edge, so that tuning does not favour events a frame too long."""
    edges = [
        (round(onset * frame_rate), round(offset * frame_rate), label) for onset, offset, label in events
    ]
    return events_to_frames([Event(a, max(b, a + 1), label) for a, b, label in edges], frames, classes, 1)
