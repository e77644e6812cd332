"""Realignment: learning from order by guessing the times, and then training on the guess.

State ``s`` of a clip is "its first ``s`` boundaries have passed", which fixes the active classes. An
alignment gives each frame a state, in order. It is scored first by the network, and then also by a Gaussian
model of the features, which is fitted afresh to the alignments of each batch.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.labels import Event
from sedlib.masks import Lengths, frame_mask

RANGE = 80.0  # dB under a clip's loudest value; digital silence would otherwise decide the variances
RIDGE = 1.0  # on the classes' spectra, in frames
FLOOR = 0.01  # added to each variance of the standardised features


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
            if token % 2 == 0:
                sounding[token // 2] = len(events)
                events.append(Event(time, time, token // 2))
            else:
                place = sounding[token // 2]
                events[place] = events[place]._replace(offset=time)
        return events


def least_frames(sequence: Sequence[int], least: int) -> np.ndarray:
    """The frames that each state must last, ``(boundaries + 1,)``.

    That is `least` between an onset and an offset, 1 between two events of one class, and otherwise 0, since
    boundaries may coincide. With a `least` of 0, every state may be skipped.
    """
    before, after = np.array(sequence[:-1], dtype=int), np.array(sequence[1:], dtype=int)
    frames = np.zeros(len(sequence) + 1, dtype=int)
    frames[1:-1] = np.where(before % 2 == 0, least * (after % 2), min(least, 1) * (after == before - 1))
    return frames


def chain_of(sequence: Sequence[int], classes: int, frames: int, least: int) -> Chain:
    """A state that must last ``k`` frames is there ``k`` times; `least` falls until the clip has room.

    Each copy may be stayed in, so before any evidence an event's length is a sum of ``k`` like a gap's.
    """
    steps = np.zeros((len(sequence) + 1, classes))
    for place, token in enumerate(sequence, 1):
        if not 0 <= token < 2 * classes:
            raise ValueError(f"boundaries of {classes} classes run from 0 to {2 * classes - 1}; got {token}")
        steps[place, token // 2] = 1 - 2 * (token % 2)
    active = steps.cumsum(axis=0)
    if active.min() < 0 or active.max() > 1 or active[-1].any():
        raise ValueError(f"each class's boundaries must go onset, offset, and end on an offset: {sequence}")
    while (needed := least_frames(sequence, least)).sum() > frames:
        least -= 1
    passed = np.repeat(np.arange(len(needed)), np.maximum(needed, 1))
    rows: dict[bytes, int] = {}
    kinds = np.array([rows.setdefault(row.tobytes(), len(rows)) for row in active])
    return Chain(active[np.unique(kinds, return_index=True)[1]], kinds[passed], passed, needed[passed] == 0)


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
    from sedlib.alignment.kernel import forward_backward  # slow to import

    mask = frame_mask(logits, lengths)[..., 0].cpu()
    if len(sequences) != len(logits):
        raise ValueError(f"{len(logits)} clips need as many sequences; got {len(sequences)}")
    sizes, z = mask.sum(dim=1).tolist(), logits.cpu().double()[mask]
    chains = [chain_of(s, z.shape[1], size, least) for s, size in zip(sequences, sizes, strict=True)]
    sets = [torch.from_numpy(chain.sets) for chain in chains]
    held = torch.cat([rows.any(dim=0).expand(size, -1) for rows, size in zip(sets, sizes, strict=True)])
    on, off = (F.logsigmoid(sign * z).where(held | (not wary), -1e4).logsumexp(dim=0) for sign in (1, -1))
    z = z - prior * (on - off).clamp_max(math.log(0.9 / 0.1))
    own = [clip @ rows.T for clip, rows in zip(z.split(sizes), sets, strict=True)]

    def aligned(scores: list[Tensor]) -> list[Alignment]:
        found = []
        for chain, rows, score in zip(chains, sets, scores, strict=True):
            chances, frames = forward_backward(score.numpy(), chain.kinds, chain.optional)
            active = (torch.from_numpy(chances) @ rows).clamp_max(1)
            found.append(Alignment(active, np.bincount(chain.passed, frames).cumsum()[:-1]))
        return found

    found = aligned(own)
    if spectra is not None and z.isfinite().all():
        x = spectra.cpu().double()[mask]
        x = torch.cat([clip - clip.mean(dim=0) for clip in x.split(sizes)])
        x = x / x.std(dim=0, correction=0).clamp_min(1e-3)
        for _ in range(refits):
            heard = _likelihoods(x, torch.cat([each.active for each in found]), sets, sizes)
            found = aligned([a + trust * b for a, b in zip(heard, own, strict=True)])
    return found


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
    sizes = frame_mask(features, lengths).sum(dim=1)
    places = torch.arange(-(-features.shape[1] // stride) * stride + 1, device=features.device)
    x = features.take_along_dim(torch.minimum(places, sizes - 1)[..., None], dim=1)
    x = torch.maximum(x, x.amax(dim=(1, 2), keepdim=True) - RANGE)
    return ((x[:, :-1] + x[:, 1:]) / 2).unflatten(1, (-1, stride)).mean(dim=2)


def widened(active: Tensor) -> Tensor:
    """Activity, ``(time, class)``, with half a frame more at each end of each event.

    An alignment rounds a boundary to the nearest edge, and a frame label marks any frame that an event
    touches: on average that is half a frame further out.
    """
    before, after = torch.cat([active[:1], active[:-1]]), torch.cat([active[1:], active[-1:]])
    return (active + ((before - active).relu() + (after - active).relu()) / 2).clamp_max(1)


def _likelihoods(x: Tensor, active: Tensor, sets: list[Tensor], sizes: list[int]) -> list[Tensor]:
    """Fit ``x_i ~ N(b + a_i W, Σ)``; then each clip's ``log p(x_i | set)``, less what all sets share."""
    used = active.any(dim=0)  # of thousands of classes, a batch holds few
    a = F.pad(active[:, used], (0, 1), value=1.0)
    weights = torch.linalg.solve(a.T @ a + RIDGE * torch.eye(a.shape[1]), a.T @ x)
    residual = x - a @ weights
    covariance = residual.T @ residual / len(x) + FLOOR * torch.eye(x.shape[1])
    filters = torch.linalg.solve(covariance, weights.T)
    overlaps, scores = weights @ filters, []
    for clip, rows in zip((x @ filters).split(sizes), sets, strict=True):
        rows = F.pad(rows[:, used], (0, 1), value=1.0)
        scores.append(clip @ rows.T - ((rows @ overlaps) * rows).sum(dim=1) / 2)
    return scores
