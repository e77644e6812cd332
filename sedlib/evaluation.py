"""Running a network on held-out clips, and scoring what it says."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.checks import one_of
from sedlib.data.batches import collate
from sedlib.data.corpus import AnyClip, Split, TaggedClip
from sedlib.event_metrics import boundary_errors, event_counts
from sedlib.labels import (
    Event,
    events_to_frames,
    events_to_sequence,
    events_to_tags,
    frames_to_events,
    keep_classes,
    sequence_to_labels,
)
from sedlib.metrics import Counts, count_errors
from sedlib.metrics.thresholds import tune_thresholds
from sedlib.models.crnn import CRNN, TaggedOutputs
from sedlib.objectives import LOSSES, Decoder
from sedlib.pooling import pool, pool_segments
from sedlib.recipe import Recipe
from sedlib.token_metrics import TokenErrors, token_errors

# What thresholds can be tuned on: the items, and the kind of F1. Only the first needs no event times.
TUNINGS = {"tags": ("tagging", "micro"), "segments": ("segment", "micro"), "frames": ("frame", "macro")}


@dataclass(frozen=True)
class Predictions:
    """A network's output on some clips, with their reference events.

    `logits` and `attention_logits` hold a ``(time, class)`` tensor a clip, at `frame_rate` frames a second.
    Clips and 1 s segments are scored by `pooling` their frames (section 3.2.3), in float64.

    Clips with only tags have no times to score. Each tag is listed as an event of no length, which counts
    for tagging alone.

    `loss` says how to read the logits. Under ``"ctc_labels"`` they have one more column, for the blank, and
    under ``"ctc"`` a column for each boundary as well; see `probs`.

    `clip_probs`, ``(clips, class)``, are the clips' scores where those are not pooled from the frames. With
    them, `logits` may be empty, and then only tagging is scored.
    """

    logits: list[Tensor]
    attention_logits: list[Tensor] | None
    events: list[list[Event]]
    frame_rate: float
    pooling: str
    loss: str = "mil"
    clip_probs: Tensor | None = None

    @property
    def decoder(self) -> Decoder:
        """How the `loss` has its logits read."""
        return LOSSES[self.loss].decoder

    @property
    def segment_frames(self) -> int:
        """The whole number of frames that is nearest to 1 s."""
        return max(1, round(self.frame_rate))

    @cached_property
    def timed_events(self) -> list[list[Event]]:
        """The reference events that have a length. One that has none stands for a tag with no times."""
        return [[event for event in events if event.offset > event.onset] for events in self.events]

    @cached_property
    def probs(self) -> list[Tensor]:
        """Each clip's frame probabilities. CTC over boundaries has only 0 and 1, from its matched pairs."""
        return [self.decoder.probs(logits) for logits in self.logits]

    @cached_property
    def weights(self) -> Sequence[Tensor | None]:
        """Each clip's attention weights, summing to 1 over time; None under the other poolings."""
        if self.attention_logits is None:
            return [None] * len(self.logits)
        return [logits.double().softmax(dim=0) for logits in self.attention_logits]

    @cached_property
    def tagging(self) -> tuple[np.ndarray, np.ndarray]:
        """The clips' scores and tags, ``(clips, class)``."""
        scores = self.clip_probs
        if scores is None:
            pooled = []
            for probs, weights in zip(self.probs, self.weights, strict=True):
                attention = None if weights is None else weights[None]
                pooled.append(pool(probs[None], self.pooling, weights=attention))
            scores = torch.cat(pooled)
        return scores.numpy(), np.stack([events_to_tags(events, scores.shape[1]) for events in self.events])

    @cached_property
    def items(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Scores and truth, ``(items, class)``, at the levels ``tagging``, ``segment`` and ``frame``."""
        if not self.logits:
            return {} if self.clip_probs is None else {"tagging": self.tagging}
        frames = self.segment_frames
        segment_scores, segment_truth, frame_truth = [], [], []
        for probs, weights, events in zip(self.probs, self.weights, self.events, strict=True):
            time, classes = probs.shape
            active = events_to_frames(events, time, classes, self.frame_rate)
            frame_truth.append(active)
            segment_truth.append(np.logical_or.reduceat(active, range(0, time, frames)))
            segment_scores.append(pool_segments(probs, self.pooling, frames, weights=weights))
        return {
            "tagging": self.tagging,
            "segment": (torch.cat(segment_scores).numpy(), np.concatenate(segment_truth)),
            "frame": (torch.cat(self.probs).numpy(), np.concatenate(frame_truth)),
        }

    def only(self, classes: Sequence[int]) -> "Predictions":
        """Some of the classes, numbered afresh, on the clips that hold any of them. Not for CTC."""
        scores, tags = self.tagging
        rows, columns = np.flatnonzero(tags[:, classes].any(axis=1)), list(classes)
        events = [keep_classes(self.events[row], classes) for row in rows]

        def chosen(frames: list[Tensor] | None) -> list[Tensor]:
            return [frames[row][:, columns] for row in rows] if frames else []

        frames = chosen(self.logits), chosen(self.attention_logits) or None
        clips = torch.from_numpy(scores[rows][:, columns])
        return Predictions(*frames, events, self.frame_rate, self.pooling, self.loss, clips)

    def tune(self, on: str) -> np.ndarray:
        """The best thresholds for these clips' ``"tags"``, ``"segments"`` or ``"frames"``; ``(class,)``."""
        one_of("on", on, TUNINGS)
        level, average = TUNINGS[on]
        scores, truth = self._level(level)
        if self.decoder.boundaries:
            return np.full(scores.shape[1], 0.5)
        return tune_thresholds(scores, truth, average=average)

    def counts(self, level: str, thresholds: np.ndarray | float) -> Counts:
        """The errors at one of the levels of `items`, or at the level ``event``."""
        if level == "event":
            return event_counts(self.detect(thresholds), self.timed_events, self.probs[0].shape[1])
        scores, truth = self._level(level)
        return count_errors(scores >= thresholds, truth)

    def _level(self, level: str) -> tuple[np.ndarray, np.ndarray]:
        """One of the `items`. Tagging does not wait for the others, which cost far more."""
        if level == "tagging":
            return self.tagging
        one_of("level", level, [*self.items, "event"])
        return self.items[level]

    def detect(self, thresholds: np.ndarray | float) -> list[list[Event]]:
        """Each clip's runs of frames at or above the thresholds, with no smoothing."""
        return [frames_to_events(probs.numpy() >= thresholds, self.frame_rate) for probs in self.probs]

    def decode(self) -> list[list[int]]:
        """Each clip's classes in order, by best path.

        A network with no blank is given one with a probability of 0.5 (section 3.1.3). A path has one class a
        frame, so it suits sounds that do not overlap. CTC over boundaries gives its onsets.
        """
        return [self.decoder.labels(logits) for logits in self.logits]

    def token_errors(self) -> TokenErrors:
        """The errors of `decode`, against the reference events in order of onset."""
        return token_errors(self.decode(), [sequence_to_labels(events_to_sequence(e)) for e in self.events])

    def timing(self, thresholds: np.ndarray) -> np.ndarray:
        """The onset and offset errors of `detect`, as `sedlib.event_metrics.boundary_errors` gives them."""
        return boundary_errors(self.detect(thresholds), self.timed_events)


@torch.no_grad()
def predict(
    model: CRNN, clips: Sequence[AnyClip] | Split, recipe: Recipe, frame_rate: float, *, frames: bool = True
) -> tuple[Predictions, float]:
    """Run a network on clips of `frame_rate` feature frames a second; returns its output and mean loss.

    Without `frames`, only the clips' scores are kept: AudioSet's frames would fill the memory.
    """
    model.eval()
    stride, decoder = model.architecture.stride, recipe.objective.decoder
    classes = recipe.objective.class_count(model.classify.out_features)
    logits, attention, events, clip_probs, total = [], [], [], [], 0.0
    reading = frame_rate / stride, recipe.scoring, recipe.loss
    for start in range(0, len(clips), recipe.batch_size):
        part = [clips[i] for i in range(start, min(start + recipe.batch_size, len(clips)))]
        batch = collate(part, classes, frame_rate, stride).to(model.mean.device)
        outputs = model.outputs(batch.features, batch.lengths)
        total += recipe.loss_of(outputs, batch).item() * len(part)
        own = decoder.kept(outputs.logits, classes)
        weighed = outputs.attention_logits if recipe.scoring == "attention" else None
        events += [reference_events(clip) for clip in part]
        if isinstance(outputs, TaggedOutputs):
            clip_probs.append(outputs.clip_logits.double().sigmoid().cpu())
        elif not frames and decoder.blank:
            found = Predictions(_unpadded(own, outputs.lengths), None, events[start:], *reading)
            clip_probs.append(torch.from_numpy(found.tagging[0]))
        elif not frames:
            weights = None if weighed is None else weighed.double().softmax(dim=1)
            scores = pool(own.double().sigmoid(), recipe.scoring, weights=weights, lengths=outputs.lengths)
            clip_probs.append(scores.cpu())
        if frames:
            logits += _unpadded(own, outputs.lengths)
            attention += _unpadded(weighed, outputs.lengths)
    given = torch.cat(clip_probs) if clip_probs else None
    return Predictions(logits, attention or None, events, *reading, given), total / len(clips)


def reference_events(clip: AnyClip) -> list[Event]:
    """What a clip is scored against. A tag has no length, and so counts for tagging alone."""
    if isinstance(clip, TaggedClip):
        return [Event(0.0, 0.0, label) for label in sorted(clip.tags)]
    return clip.events


def average_predictions(several: Sequence[Predictions]) -> Predictions:
    """The mean of some networks' clip probabilities, frame probabilities and attention weights.

    Joshi et al. (2018, section 3.2) average one network's predictions over its last epochs. Not for CTC.
    """
    logits = []
    for versions in zip(*(found.logits for found in several), strict=True):
        present, absent = (F.logsigmoid(sign * torch.stack(versions)).logsumexp(dim=0) for sign in (1, -1))
        logits.append(present - absent)
    weights = zip(*(found.attention_logits or () for found in several), strict=True)
    attention = [torch.stack(versions).log_softmax(dim=1).logsumexp(dim=0) for versions in weights]
    clips = torch.from_numpy(np.mean([found.tagging[0] for found in several], axis=0))
    return replace(several[0], logits=logits, attention_logits=attention or None, clip_probs=clips)


def _unpadded(frames: Tensor | None, lengths: Tensor) -> list[Tensor]:
    if frames is None:
        return []
    return [clip[:size] for clip, size in zip(frames.cpu(), lengths.tolist(), strict=True)]
