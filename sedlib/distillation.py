"""Teaching a SoundNet to predict what a teacher says of the same clips, with no labels (section 5.1.2)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import soxr
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn

from sedlib.data.noise import RATE
from sedlib.embeddings.soundnet import SoundNet, keyframe_kl
from sedlib.recipe import Recipe
from sedlib.training.checkpoints import check_history, read_checkpoint, restoring, save_checkpoint
from sedlib.training.optimising import learning_rate, make_optimizers

FRAME_RATE = 10  # of the teacher
KEYFRAMES = (30, 80)  # the thesis's are at 3, 8, 13 and 18 s, and our clips end at 10
SOFTNESS = 0.25


class SoftClusters:
    """k-means on standardised ``(items, size)`` values, with ``p(k | x) ∝ exp(-|x - centre k|² / τ)``.

    ``τ`` is `SOFTNESS` times the mean squared distance from an item to its nearest centre.
    """

    def __init__(self, values: Tensor, count: int) -> None:
        self.mean, self.std = values.mean(dim=0), values.std(dim=0).clamp_min(1e-3)
        found = KMeans(count, n_init=1, max_iter=30, random_state=0).fit((values - self.mean) / self.std)
        self.centres = torch.from_numpy(found.cluster_centers_).float()
        self.temperature = SOFTNESS * found.inertia_ / len(values)

    def __call__(self, values: Tensor) -> Tensor:
        """``(items, size) -> (items, count)`` probabilities."""
        distances = torch.cdist((values - self.mean) / self.std, self.centres)
        return (-distances.square() / self.temperature).softmax(dim=1)


class Teacher:
    """Stands in for the image networks, from some clips' features alone, each ``(frames, size)``.

    Its `objects` are clusters of single frames. Its `scenes`, if any, are clusters of whole clips' means:
    like the scene of a video with one shot, they never change. What all the clips share at a frame is taken
    away first, since Whisper's features also say where in its window that frame lies.
    """

    def __init__(self, clips: Sequence[Tensor], objects: int, scenes: int) -> None:
        self.usual = sum(clips) / len(clips)
        frames = torch.cat([(clip - self.usual)[i % 10 :: 10] for i, clip in enumerate(clips)])
        self.objects = SoftClusters(frames, objects)
        self.scenes = SoftClusters(torch.stack([c.mean(dim=0) for c in clips]), scenes) if scenes else None

    def __call__(self, clip: Tensor) -> list[Tensor]:
        """A distribution for each frame and group: ``(frames, objects)``, then ``(frames, scenes)``."""
        groups = [self.objects(clip - self.usual)]
        if self.scenes:
            groups.append(self.scenes(clip.mean(dim=0, keepdim=True)).expand(len(clip), -1))
        return groups


@dataclass(frozen=True)
class Lessons:
    """Clips of equal length: the `waveform` of each index, at 16 kHz, and the teacher's `targets` for it."""

    waveform: Callable[[int], np.ndarray]
    targets: Sequence[list[Tensor]]

    def divergence(
        self, network: SoundNet, indices: Sequence[int], turns: Sequence[int], frames: Sequence[int]
    ) -> Tensor:
        """``(clips, groups)``: the mean KL divergence at some `frames`, of clips rolled by `turns` frames."""
        device, hop = next(network.parameters()).device, RATE // FRAME_RATE
        clips = [np.roll(self.waveform(i), turn * hop) for i, turn in zip(indices, turns, strict=True)]
        if network.sample_rate != RATE:
            clips = [soxr.resample(clip, RATE, network.sample_rate) for clip in clips]
        keys, rate, divergences = torch.tensor(frames), network.sample_rate / network.hop(), []
        for group, log_probs in enumerate(network(torch.from_numpy(np.stack(clips)).to(device))):
            rolled = [self.targets[i][group][keys - turn] for i, turn in zip(indices, turns, strict=True)]
            divergences.append(
                keyframe_kl(log_probs, torch.stack(rolled).to(device), (keys + 0.5) / FRAME_RATE, rate)
            )
        return torch.stack(divergences, dim=2).mean(dim=1)

    @torch.no_grad()
    def score(self, network: SoundNet, most: int | None = None) -> Tensor:
        """The `divergence` at the keyframes of every clip, or of the first so many."""
        network.eval()
        parts = torch.arange(len(self.targets))[:most].split(8)
        return torch.cat([self.divergence(network, p.tolist(), [0] * len(p), KEYFRAMES).cpu() for p in parts])


def distil(
    network: SoundNet,
    training: Lessons,
    validation: Lessons,
    recipe: Recipe,
    *,
    dense: bool,
    seed: int,
    checkpoint: Path,
) -> list[dict[str, float]]:
    """Train a network where it lies, by the recipe's optimiser and schedule; returns a row a validation.

    The loss is taken at the `KEYFRAMES`, or if `dense` at every frame. Each example is first rolled by a
    random number of frames, so that few clips offer many keyframes. A run resumes from its `checkpoint`.
    """
    optimizers, history = make_optimizers(network, recipe), list[dict[str, float]]()
    parts: list = [network, *optimizers]
    if checkpoint.exists():
        saved = read_checkpoint(checkpoint)
        with restoring(checkpoint):
            history, *states = saved
            check_history(history, recipe.stops)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
    length = len(training.targets[0][0])
    frames = range(length) if dense else KEYFRAMES
    for start, stop in pairwise([0, *recipe.stops][len(history) :]):
        network.train()
        losses = []
        for step in range(start, stop):
            rng = np.random.default_rng([seed, step])
            indices = rng.integers(len(training.targets), size=recipe.batch_size).tolist()
            turns = rng.integers(length, size=recipe.batch_size).tolist()
            loss = training.divergence(network, indices, turns, frames).sum(dim=1).mean()
            network.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(
                network.parameters(), recipe.max_gradient or np.inf, error_if_nonfinite=True
            )
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = learning_rate(recipe, step, history)
                optimizer.step()
            losses.append(loss.item())
        held_out = validation.score(network, 150).sum(dim=1).mean().item()
        history.append({"step": stop, "loss": float(np.mean(losses)), "validation_loss": held_out})
        save_checkpoint(checkpoint, [history, *(part.state_dict() for part in parts)])
    network.eval()
    return history
