"""Connectionist temporal classification (sections 2.2 and 4.2): its loss, and how its output is read.

A network has one output for each token, and a last one for the blank. Tokens are either class numbers, as
for phonemes, or boundaries, where ``2c`` is the onset of class ``c`` and ``2c + 1`` its offset.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sedlib.masks import Lengths, at_least_float32, frame_counts, frame_mask


def ctc_loss(logits: Tensor, sequences: Sequence[Sequence[int]], *, lengths: Lengths = None) -> Tensor:
    """``-log P(sequence)`` (Eqs. 2.13-2.15) from PyTorch, summed over clips and divided by their frames.

    A sequence that names an unknown token, or that its clip is too short to emit, is an error.

    Parameters
    ----------
    logits : (batch, time, token + 1), before the softmax
    sequences
        A list of tokens for each clip.
    lengths : (batch,), the number of real frames in each clip

    Examples
    --------
    >>> ctc_loss(torch.zeros(1, 2, 2), [[0]]).mul(-2).exp()  # 00, 0- and -0, out of four paths
    tensor(0.7500)
    """
    frames = frame_counts(logits, lengths)
    blank = logits.shape[2] - 1
    if len(sequences) != len(frames):
        raise ValueError(f"there are {len(frames)} clips and {len(sequences)} sequences")
    for clip, (sequence, count) in enumerate(zip(sequences, frames.tolist(), strict=True)):
        unknown = [token for token in sequence if token not in range(blank)]
        if unknown:
            raise ValueError(f"clip {clip}: token {unknown[0]} is none of the {blank} tokens")
        if frames_needed(sequence) > count:
            raise ValueError(f"clip {clip}: {count} frames cannot emit its {len(sequence)} tokens")
    z = at_least_float32(logits).where(frame_mask(logits, frames), 0.0)
    tokens = torch.tensor([token for sequence in sequences for token in sequence], dtype=torch.long)
    sizes = torch.tensor([len(sequence) for sequence in sequences])
    log_probs = z.log_softmax(dim=2).transpose(0, 1)
    total = F.ctc_loss(log_probs, tokens.to(z.device), frames, sizes, blank=blank, reduction="sum")
    return total / int(frames.sum())


def frames_needed(sequence: Sequence[int]) -> int:
    """A frame for each token, and one for the blank that must part two equal neighbours."""
    return len(sequence) + sum(a == b for a, b in pairwise(sequence))


def best_path(scores: Tensor) -> list[int]:
    """Take each frame's likeliest output, merge repeats, and drop the blanks.

    `scores` is ``(time, token + 1)``, as logits or probabilities.

    Examples
    --------
    >>> best_path(torch.eye(3)[[2, 0, 1, 2, 2, 1, 0, 0]])  # -AB--BAA
    [0, 1, 1, 0]
    """
    blank = scores.shape[1] - 1
    likeliest = scores.argmax(dim=1).tolist()
    return [token for token, _ in groupby(likeliest) if token != blank]


def match_boundaries(scores: Tensor) -> np.ndarray:
    """Mark a class active from each onset to its offset, both included (section 4.2).

    Each frame takes its likeliest output. Only innermost pairs count: an onset and an offset of one class,
    with no other boundary of that class between them.

    Takes ``(time, 2 * class + 1)``, as logits or probabilities, and returns ``(time, class)``, boolean.
    """
    active = np.zeros((len(scores), scores.shape[1] // 2), dtype=bool)
    onsets: dict[int, int] = {}
    for frame, token in enumerate(scores.argmax(dim=1).tolist()):
        label, is_offset = divmod(token, 2)  # the blank reads as an onset that is never closed
        if not is_offset:
            onsets[label] = frame
        elif label in onsets:
            active[onsets.pop(label) : frame + 1, label] = True
    return active
