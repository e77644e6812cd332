"""Realignment: learning from order by guessing the times, and then training on the guess.

State ``s`` of a clip is "its first ``s`` boundaries have passed", which fixes the active classes. An
alignment gives each frame a state, in order. It is scored first by the network, and then also by a Gaussian
model of the features, which is fitted afresh to the alignments of each batch.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.labels import Event
from sedlib.masks import Lengths, frame_counts, host_mask, send

RANGE = 80.0  # dB under a clip's loudest value; digital silence would otherwise decide the variances
RIDGE = 1.0  # on the classes' spectra, in frames
FLOOR = 0.01  # added to each variance of the standardised features
_MOST_PRIOR = math.log(0.9 / 0.1)  # a class's mean probability counts up to 0.9
_LOG_ZERO = -1e4  # finite, so that a class that no clip holds has a prior of 0


class Chain(NamedTuple):
    """The states of a boundary sequence.

    `sets`, ``(kind, class)``, holds each set of active classes once. For each state, `kinds` is its row
    there, `passed` its number of boundaries, and `optional` whether an alignment may skip it.
    """

    sets: np.ndarray
    kinds: np.ndarray
    passed: np.ndarray
    optional: np.ndarray


class Alignment(NamedTuple):
    """The chance that each class is `active`, ``(time, class)``; and each boundary's expected `edges`.

    Those are in frames from the start of the clip, and never go back.
    """

    active: Tensor
    edges: np.ndarray

    def events(self, sequence: Sequence[int], frame_rate: float) -> list[Event]:
        """The events of the sequence that was aligned, in its order of onsets, with times in seconds."""
        events: list[Event] = []
        sounding = {}  # where each class's last event is
        for token, time in zip(sequence, (self.edges / frame_rate).tolist(), strict=True):
            label, is_offset = divmod(token, 2)
            if is_offset:
                place = sounding[label]
                events[place] = events[place]._replace(offset=time)
            else:
                sounding[label] = len(events)
                events.append(Event(time, time, label))
        return events


def least_frames(sequence: Sequence[int], least: int) -> np.ndarray:
    """The frames that each state must last, ``(boundaries + 1,)``.

    That is `least` between an onset and an offset, 1 between two events of one class, and otherwise 0, since
    boundaries may coincide. With a `least` of 0, every state may be skipped.
    """
    frames = np.zeros(len(sequence) + 1, dtype=int)
    for state, (before, after) in enumerate(pairwise(sequence), 1):
        if before % 2 == 0 and after % 2 == 1:  # an onset, and then an offset
            frames[state] = least
        elif before % 2 == 1 and after == before - 1:  # an offset, and then the same class's onset
            frames[state] = min(least, 1)
    return frames


def chain_of(sequence: Sequence[int], classes: int, frames: int, least: int) -> Chain:
    """A state that must last ``k`` frames is there ``k`` times; `least` falls until the clip has room.

    Each copy may be stayed in, so before any evidence an event's length is a sum of ``k`` like a gap's.
    """
    sets, kinds = _distinct_rows(_active_classes(sequence, classes))
    needed = least_frames(sequence, least)
    while needed.sum() > frames:
        least -= 1
        needed = least_frames(sequence, least)
    copies = np.maximum(needed, 1)
    passed = np.repeat(np.arange(len(needed)), copies)
    return Chain(sets, kinds[passed], passed, optional=needed[passed] == 0)


def _active_classes(sequence: Sequence[int], classes: int) -> np.ndarray:
    """1 for each class that is active in each state, ``(boundaries + 1, class)``."""
    steps = np.zeros((len(sequence) + 1, classes))
    for state, token in enumerate(sequence, 1):
        if not 0 <= token < 2 * classes:
            raise ValueError(f"boundaries of {classes} classes run from 0 to {2 * classes - 1}; got {token}")
        label, is_offset = divmod(token, 2)
        steps[state, label] = -1 if is_offset else 1
    active = steps.cumsum(axis=0)
    if active.min() < 0 or active.max() > 1 or active[-1].any():
        raise ValueError(f"each class's boundaries must go onset, offset, and end on an offset: {sequence}")
    return active


def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row once, in order of first appearance; and which of those each of the `rows` is."""
    distinct: list[np.ndarray] = []
    places: dict[bytes, int] = {}
    for row in rows:
        if row.tobytes() not in places:
            places[row.tobytes()] = len(distinct)
            distinct.append(row)
    return np.array(distinct), np.array([places[row.tobytes()] for row in rows])


@torch.no_grad()
def realign(
    logits: Tensor,
    sequences: Sequence[Sequence[int]],
    spectra: Tensor | None = None,
    *,
    lengths: Lengths = None,
    prior: float = 1.0,
    wary: bool = False,
    refits: int = 2,
    trust: float = 0.2,
    least: int = 2,
) -> list[Alignment]:
    """The posterior alignment of each clip's boundary sequence.

    The network scores frame ``i`` in a state as ``Σ_c z_ic - γ logit(ȳ_c)`` over its active classes, where
    ``ȳ_c`` is the batch's mean probability, up to 0.9. Each refit then regresses the `spectra` on the
    posterior activity, and aligns again by that regression's log-likelihood plus `trust` times that score.

    Parameters
    ----------
    logits : (batch, time, class)
    sequences
        Each clip's boundaries, as `sedlib.labels.events_to_sequence` gives them.
    spectra : (batch, time, band), from `frame_spectra`; without them nothing is refitted
    lengths : (batch,), the number of real frames in each clip
    prior
        ``γ``. With 0, a rare class is cheapest to shrink; with 1, its rarity counts for nothing.
    wary
        Take ``ȳ_c`` from the clips that hold the class. Merely recognising such a clip then earns the class
        none of it, which suits the start of training; but nor can a sound that fills its clips claim them.
    least
        The frames that an event must last, where the clip has room; 0 also lets events of one class touch.

    Examples
    --------
    >>> logits = torch.tensor([[[-9.0], [9.0], [9.0], [-9.0]]])
    >>> realign(logits, [[0, 1]])[0].edges.round(2).tolist()
    [1.0, 3.0]
    """
    real = host_mask(logits, lengths)[..., 0]
    if len(sequences) != len(logits):
        raise ValueError(f"{len(logits)} clips need as many sequences; got {len(sequences)}")
    sizes = real.sum(dim=1).tolist()
    classes = logits.shape[2]
    chains = [chain_of(one, classes, size, least) for one, size in zip(sequences, sizes, strict=True)]
    sets = [torch.from_numpy(chain.sets) for chain in chains]

    z = logits.cpu().double()[real]  # the clips' real frames, end to end
    z = z - prior * _mean_logit(z, sets, sizes, wary)
    by_network = [clip @ rows.T for clip, rows in zip(z.split(sizes), sets, strict=True)]
    found = [_aligned(chain, scores) for chain, scores in zip(chains, by_network, strict=True)]
    if spectra is None or not z.isfinite().all():
        return found

    x = _standardised(spectra.cpu().double()[real], sizes)
    for _ in range(refits):
        active = torch.cat([alignment.active for alignment in found])
        by_spectra = _likelihoods(x, active, sets, sizes)
        found = [
            _aligned(chain, heard + trust * scores)
            for chain, heard, scores in zip(chains, by_spectra, by_network, strict=True)
        ]
    return found


def _mean_logit(z: Tensor, sets: list[Tensor], sizes: list[int], wary: bool) -> Tensor:
    """``logit(ȳ_c)``, ``(class,)``, over all frames of `z`, or if `wary` over the clips that hold ``c``."""
    log_on, log_off = F.logsigmoid(z), F.logsigmoid(-z)
    if wary:
        clip_holds = torch.stack([rows.any(dim=0) for rows in sets])
        counted = clip_holds.repeat_interleave(torch.tensor(sizes), dim=0)
        log_on, log_off = log_on.where(counted, _LOG_ZERO), log_off.where(counted, _LOG_ZERO)
    return (log_on.logsumexp(dim=0) - log_off.logsumexp(dim=0)).clamp_max(_MOST_PRIOR)


def _aligned(chain: Chain, scores: Tensor) -> Alignment:
    """One clip's alignment, from each frame's score for each of the chain's sets, ``(time, kind)``."""
    from sedlib.alignment.kernel import forward_backward  # slow to import

    chances, frames = forward_backward(scores.numpy(), chain.kinds, chain.optional)
    active = torch.from_numpy(chances) @ torch.from_numpy(chain.sets)
    between_boundaries = np.bincount(chain.passed, weights=frames)
    return Alignment(active.clamp_max(1), edges=between_boundaries.cumsum()[:-1])


def _standardised(x: Tensor, sizes: list[int]) -> Tensor:
    """Frames, ``(frames, band)``, less the mean of their clip, and over the deviation of the batch."""
    centred = torch.cat([clip - clip.mean(dim=0) for clip in x.split(sizes)])
    return centred / centred.std(dim=0, correction=0).clamp_min(1e-3)


def realigned_targets(
    logits: Tensor,
    sequences: Sequence[Sequence[int]],
    spectra: Tensor | None = None,
    *,
    lengths: Lengths = None,
    widen: bool = True,
    **settings: Any,
) -> Tensor:
    """Frame labels for `sedlib.strong_loss`: the activity that `realign` finds, `widened` if `widen`.

    They have the shape of the `logits`, and no gradient passes through them.
    """
    found = realign(logits, sequences, spectra, lengths=lengths, **settings)
    targets = torch.zeros(logits.shape)
    for row, (active, _) in zip(targets, found, strict=True):
        row[: len(active)] = widened(active) if widen else active
    return targets.nan_to_num()  # NaN logits then give a NaN loss, as they do for any labels


def frame_spectra(features: Tensor, stride: int, *, lengths: Lengths = None) -> Tensor:
    """The mean features over each output frame: ``(batch, frames, bands) -> (batch, time, bands)``.

    A feature frame is centred on its start, so each is first averaged with the next.
    """
    last = send(frame_counts(features, lengths), features.device)[:, None] - 1
    time = math.ceil(features.shape[1] / stride)
    places = torch.arange(time * stride + 1, device=features.device)
    clips = torch.arange(len(features), device=features.device)[:, None]
    x = features[clips, torch.minimum(places, last)]  # each clip's last frame stands in for what follows it
    loudest = x.amax(dim=(1, 2), keepdim=True)
    x = torch.maximum(x, loudest - RANGE)
    centred = (x[:, :-1] + x[:, 1:]) / 2
    return centred.unflatten(1, (time, stride)).mean(dim=2)


def widened(active: Tensor) -> Tensor:
    """Activity, ``(time, class)``, with half a frame more at each end of each event.

    An alignment rounds a boundary to the nearest edge, and a frame label marks any frame that an event
    touches: on average that is half a frame further out.
    """
    before = torch.cat([active[:1], active[:-1]])
    after = torch.cat([active[1:], active[-1:]])
    just_ended = (before - active).relu()
    about_to_start = (after - active).relu()
    return (active + (just_ended + about_to_start) / 2).clamp_max(1)


def _likelihoods(x: Tensor, active: Tensor, sets: list[Tensor], sizes: list[int]) -> list[Tensor]:
    """Fit ``x_i ~ N(b + a_i W, Σ)``; then each clip's ``log p(x_i | set)``, less what all sets share."""
    used = active.any(dim=0)  # of thousands of classes, a batch holds few
    a = F.pad(active[:, used], (0, 1), value=1.0)  # the column of ones makes b the last row of W
    weights = torch.linalg.solve(a.T @ a + RIDGE * torch.eye(a.shape[1]), a.T @ x)
    residual = x - a @ weights
    covariance = residual.T @ residual / len(x) + FLOOR * torch.eye(x.shape[1])
    filters = torch.linalg.solve(covariance, weights.T)
    overlaps = weights @ filters
    scores = []
    for filtered, rows in zip((x @ filters).split(sizes), sets, strict=True):
        a = F.pad(rows[:, used], (0, 1), value=1.0)
        squared_means = ((a @ overlaps) * a).sum(dim=1)  # μ Σ⁻¹ μ for each set's mean spectrum μ
        scores.append(filtered @ a.T - squared_means / 2)  # the first term is x_i Σ⁻¹ μ
    return scores
