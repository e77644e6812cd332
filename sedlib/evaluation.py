"""Running a network on held-out clips, and scoring what it says."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.ctc import best_path, match_boundaries
from sedlib.data.batches import collate
from sedlib.data.corpus import Clip
from sedlib.event_metrics import boundary_errors, event_counts
from sedlib.labels import (
    Event,
    events_to_frames,
    events_to_sequence,
    events_to_tags,
    frames_to_events,
    sequence_to_labels,
)
from sedlib.metrics import Counts, count_errors
from sedlib.models import CRNN
from sedlib.objectives import CTC_LOSSES, class_count
from sedlib.pooling import pool, pool_segments
from sedlib.recipe import Recipe
from sedlib.thresholds import tune_thresholds
from sedlib.token_metrics import TokenErrors, token_errors

# What thresholds can be tuned on: the items, and the kind of F1. Only the first needs no event times.
TUNINGS = {"tags": ("tagging", "micro"), "segments": ("segment", "micro"), "frames": ("frame", "macro")}


@dataclass(frozen=True)
class Predictions:
    """A network's output on some clips, with their reference events.

    `logits` and `attention_logits` hold a ``(time, class)`` tensor a clip, at `frame_rate` frames a second.
    Clips and 1 s segments are scored by `pooling` their frames (section 3.2.3), in float64.

    `loss` says how to read the logits. Under ``"ctc_labels"`` they have one more column, for the blank, and
    under ``"ctc"`` a column for each boundary as well; see `probs`.
    """

    logits: list[Tensor]
    attention_logits: list[Tensor] | None
    events: list[list[Event]]
    frame_rate: float
    pooling: str
    loss: str = "mil"

    @property
    def segment_frames(self) -> int:
        """The whole number of frames that is nearest to 1 s."""
        return max(1, round(self.frame_rate))

    @cached_property
    def probs(self) -> list[Tensor]:
        """Each clip's frame probabilities. CTC over boundaries has only 0 and 1, from its matched pairs."""
        if self.loss == "ctc":
            return [torch.from_numpy(match_boundaries(logits)).double() for logits in self.logits]
        if self.loss == "ctc_labels":
            return [logits.double().softmax(dim=1)[:, :-1] for logits in self.logits]
        return [logits.double().sigmoid() for logits in self.logits]

    @cached_property
    def weights(self) -> Sequence[Tensor | None]:
        """Each clip's attention weights, summing to 1 over time; None under the other poolings."""
        if self.attention_logits is None:
            return [None] * len(self.logits)
        return [logits.double().softmax(dim=0) for logits in self.attention_logits]

    @cached_property
    def items(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Scores and truth, ``(items, class)``, at the levels ``tagging``, ``segment`` and ``frame``."""
        frames = self.segment_frames
        levels: dict[str, list] = {"tagging": [], "segment": [], "frame": []}
        for probs, weights, events in zip(self.probs, self.weights, self.events, strict=True):
            time, classes = probs.shape
            active = events_to_frames(events, time, classes, self.frame_rate)
            clip = pool(probs[None], self.pooling, weights=None if weights is None else weights[None])
            segments = pool_segments(probs, self.pooling, frames, weights=weights)
            levels["tagging"].append((clip, events_to_tags(events, classes)[None]))
            levels["segment"].append((segments, np.logical_or.reduceat(active, range(0, time, frames))))
            levels["frame"].append((probs, active))
        return {
            level: (torch.cat([s for s, _ in pairs]).numpy(), np.concatenate([t for _, t in pairs]))
            for level, pairs in levels.items()
        }

    def tune(self, on: str) -> np.ndarray:
        """The best thresholds for these clips' ``"tags"``, ``"segments"`` or ``"frames"``; ``(class,)``."""
        level, average = TUNINGS[on]
        if self.loss == "ctc":  # its decisions are already made (section 4.2)
            return np.full(self.probs[0].shape[1], 0.5)
        return tune_thresholds(*self.items[level], average=average)

    def counts(self, level: str, thresholds: np.ndarray | float) -> Counts:
        """The errors at one of the levels of `items`, or at the level ``event``."""
        if level == "event":
            return event_counts(self.detect(thresholds), self.events, self.probs[0].shape[1])
        scores, truth = self.items[level]
        return count_errors(scores >= thresholds, truth)

    def detect(self, thresholds: np.ndarray | float) -> list[list[Event]]:
        """Each clip's runs of frames at or above the thresholds, with no smoothing."""
        return [frames_to_events(probs.numpy() >= thresholds, self.frame_rate) for probs in self.probs]

    def decode(self) -> list[list[int]]:
        """Each clip's classes in order, by best path.

        A network with no blank is given one with a probability of 0.5 (section 3.1.3). A path has one class a
        frame, so it suits sounds that do not overlap. CTC over boundaries gives its onsets.
        """
        if self.loss not in CTC_LOSSES:
            return [best_path(F.pad(logits, (0, 1))) for logits in self.logits]
        paths = [best_path(logits) for logits in self.logits]
        return [sequence_to_labels(path) for path in paths] if self.loss == "ctc" else paths

    def token_errors(self) -> TokenErrors:
        """The errors of `decode`, against the reference events in order of onset."""
        return token_errors(self.decode(), [sequence_to_labels(events_to_sequence(e)) for e in self.events])

    def timing(self, thresholds: np.ndarray) -> np.ndarray:
        """The onset and offset errors of `detect`, as `sedlib.event_metrics.boundary_errors` gives them."""
        return boundary_errors(self.detect(thresholds), self.events)


@torch.no_grad()
def predict(
    model: CRNN, clips: Sequence[Clip], recipe: Recipe, frame_rate: float
) -> tuple[Predictions, float]:
    """Run a network on clips of `frame_rate` feature frames a second; returns its output and mean loss."""
    model.eval()
    stride, classes = model.architecture.stride, class_count(recipe.loss, model.classify.out_features)
    logits, attention, total = [], [], 0.0
    for start in range(0, len(clips), recipe.batch_size):
        part = clips[start : start + recipe.batch_size]
        batch = collate(part, classes, frame_rate, stride).to(model.mean.device)
        outputs = model.outputs(batch.features, batch.lengths)
        total += recipe.loss_of(outputs, batch).item() * len(part)
        for i, length in enumerate(outputs.lengths):
            logits.append(outputs.logits[i, :length, : classes if recipe.loss == "mixed" else None].cpu())
            if outputs.attention_logits is not None:
                attention.append(outputs.attention_logits[i, :length].cpu())
    events = [clip.events for clip in clips]
    found = Predictions(logits, attention or None, events, frame_rate / stride, recipe.pooling, recipe.loss)
    return found, total / len(clips)
