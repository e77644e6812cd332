"""The CTL loss and its gradient in one compiled pass. `sedlib.ctl.log_likelihood` is the readable version.

Every alignment pays ``ε`` at every edge, so ``P = Π ε × A``, where ``A`` sums, over alignments, the product
of the odds ``δ`` of the boundaries. If a boundary has the probability ``u`` at some edge, and ``q`` is its
posterior count there,

    ∂(-log P) / ∂u = (1 - q / u) / (1 - u).

Logarithms in the trellis are slow, and one scale for each frame is not enough: the states that matter can lie
thousands of orders of magnitude under a frame's largest. So each state has an exponent of its own.
"""

from typing import Any

import numpy as np
from numba import njit, prange

from sedlib.system.compiling import kernel

_compile = kernel(nogil=True, error_model="numpy")
_BASE = 2.0**300  # a state's value is mantissa × _BASE ** exponent
_HIGH, _LOW = 2.0**200, 2.0**-200  # the range of a mantissa
_ZERO = -(2**40)  # the exponent of a state that cannot be reached yet


def losses_and_gradient(
    probs: np.ndarray, floor: float, threads: int, *labels: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's ``-log P``, or NaN for bad `probs`, and its gradient. `labels` are as in `_clips`."""
    losses, gradient = np.empty(len(probs)), np.empty_like(probs)
    if threads == 1:
        _clips(0, 1, probs, losses, gradient, floor, *labels)
    else:
        _in_parallel(threads, probs, losses, gradient, floor, labels)
    return losses, gradient


# With OpenMP, numba borrows torch's threads. Threads of our own would compete with those as they spin, idle.
@kernel(parallel=True)
def _in_parallel(
    threads: int, probs: np.ndarray, losses: np.ndarray, gradient: np.ndarray, floor: float, labels: tuple
) -> None:
    frames, tokens, starts, concurrence, product = labels
    for first in prange(threads):  # type: ignore[attr-defined]
        _clips(
            int(first), threads, probs, losses, gradient, floor, frames, tokens, starts, concurrence, product
        )


@_compile
def _clips(
    first: int, step: int, probs: np.ndarray, losses: np.ndarray, gradient: np.ndarray, floor: float,
    frames: np.ndarray, tokens: np.ndarray, starts: np.ndarray, concurrence: int, product: bool,
) -> None:  # fmt: skip
    """Fill in `losses` and `gradient` for every `step`-th clip."""
    classes = probs.shape[2]
    y = np.zeros((probs.shape[1] + 2) * classes)  # a clip's frames end to end, between two silent ones
    by_onset, by_offset = np.empty_like(y), np.empty_like(y)  # ∂loss/∂u, an edge and a class at a time
    for clip in range(first, len(probs), step):
        size, edges = frames[clip] * classes, frames[clip] + 1
        source, out, bad = probs[clip].ravel(), gradient[clip].ravel(), False
        before, after = y[: size + classes], y[classes : size + 2 * classes]
        for n in range(size):
            after[n] = source[n]
            bad |= not ((source[n] >= 0) & (source[n] <= 1))
        after[size:] = 0
        if bad:
            losses[clip] = np.nan
            continue

        log_silence = _silence(before, after, floor, product, by_onset, by_offset)
        sequence = tokens[starts[clip] : starts[clip + 1]]
        odds = np.empty((edges, len(sequence)))
        for t in range(edges):
            for i, token in enumerate(sequence):
                at = np.uint64(t * classes + (token >> 1))
                a, b = (after[at], before[at]) if token & 1 else (before[at], after[at])
                u = min(max(_rise(a, b, product), floor), 1 - floor)
                odds[t, i] = u / (1 - u)
        if concurrence == 1:  # as a constant, it lets the compiler remove the innermost loops
            log_total, counts = _forward_backward(odds, 1)
        else:
            log_total, counts = _forward_backward(odds, min(concurrence, max(len(sequence), 1)))
        losses[clip] = -log_silence - log_total

        # by_* holds 1 / (1 - u), or 0 where u is clamped. As 1 / u = 1 + 1 / δ, it only needs a factor.
        for t in range(edges):
            for i, token in enumerate(sequence):
                slopes = by_offset if token & 1 else by_onset
                counts[t, i] *= slopes[np.uint64(t * classes + (token >> 1))] * (1 + 1 / odds[t, i])
            for i, token in enumerate(sequence):
                slopes = by_offset if token & 1 else by_onset
                slopes[np.uint64(t * classes + (token >> 1))] -= counts[t, i]

        # A frame comes after one edge and before the next.
        next_onset, next_offset, following = by_onset[classes:], by_offset[classes:], after[classes:]
        for n in range(size):
            if product:
                out[n] = (
                    by_onset[n] * (1 - before[n]) - by_offset[n] * before[n]
                    - next_onset[n] * following[n] + next_offset[n] * (1 - following[n])
                )  # fmt: skip
            else:
                out[n] = by_onset[n] - by_offset[n] - next_onset[n] + next_offset[n]
        out[size:] = 0


@_compile
def _rise(before: float, after: float, product: bool) -> float:
    return (1 - before) * after if product else after - before


@_compile
def _silence(
    before: np.ndarray, after: np.ndarray, floor: float, product: bool,
    by_onset: np.ndarray, by_offset: np.ndarray,
) -> float:  # fmt: skip
    """``Σ log ε``. Also writes the derivatives of its negative by each onset's and offset's probability."""
    silent = np.empty(len(before))
    for n in range(len(before)):
        onset, offset = _rise(before[n], after[n], product), _rise(after[n], before[n], product)
        no_onset, no_offset = 1 - min(max(onset, floor), 1 - floor), 1 - min(max(offset, floor), 1 - floor)
        silent[n] = no_onset * no_offset
        inverse = 1 / silent[n]
        by_onset[n] = inverse * no_offset if (onset >= floor) & (onset <= 1 - floor) else 0.0
        by_offset[n] = inverse * no_onset if (offset >= floor) & (offset <= 1 - floor) else 0.0
    # A factor is about `floor` at the least, so 32 of them can share a logarithm: fold in half five times.
    count = len(silent)
    for _ in range(5):
        half = count // 2
        count -= half
        upper = silent[count:]
        for n in range(half):
            silent[n] *= upper[n]
    return np.log(silent[:count]).sum()


@njit(inline="always")
def _forward_backward(odds: np.ndarray, concurrence: int) -> tuple[float, np.ndarray]:
    """``log A``, by Eq. 4.7 in Horner's form: ``α(s) + δ_s (α(s - 1) + δ_{s-1} (α(s - 2) + ...))``.

    Also returns the chance that each boundary lies at each edge, ``(edges, boundaries)``. For that, the way
    forward notes ``onward[edge, state, j]``: if a path reaches the state at that edge by emitting at least
    ``j`` boundaries there, the chance that it emitted more. The way back then needs only plain probabilities.
    """
    edges, length = odds.shape
    onward = np.zeros((edges, length + 1, concurrence))
    mantissa, exponent = np.zeros(length + 1), np.full(length + 1, _ZERO)
    mantissa[0], exponent[0] = 1, 0
    for t in range(edges):
        for i in range(min(length, concurrence * (t + 1)), 0, -1):
            most = min(concurrence, i)
            m, e = mantissa[i - most], exponent[i - most]
            for j in range(most - 1, -1, -1):
                moved, stayed, gap = m * odds[t, i - j - 1], mantissa[i - j], exponent[i - j] - e
                if gap > 0:
                    moved, e = moved / _BASE ** min(gap, 3), e + gap
                elif gap < 0:
                    stayed /= _BASE ** min(-gap, 3)
                m = moved + stayed
                onward[t, i, j] = moved / m
                if m > _HIGH:
                    m, e = m / _BASE, e + 1
                elif m < _LOW:
                    m, e = m * _BASE, e - 1
            mantissa[i], exponent[i] = m, e

    counts, occupied = np.zeros((edges, length)), np.zeros(length + 1)
    occupied[-1] = 1
    for t in range(edges - 1, -1, -1):
        for i in range(1, length + 1):
            mass = occupied[i]
            for j in range(min(concurrence, i)):
                mass *= onward[t, i, j]
                counts[t, i - j - 1] += mass
                occupied[i - j] -= mass
                occupied[i - j - 1] += mass
    return np.log(mantissa[length]) + exponent[length] * np.log(_BASE), counts
