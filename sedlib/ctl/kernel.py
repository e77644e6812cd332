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
_SHRINK = _BASE ** -np.arange(4.0)  # for a mantissa whose exponent is raised by 0, 1, 2, or 3 and more
_index = np.uint64  # numba tests a signed index for counting from the end, at every use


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
    y = np.zeros((probs.shape[1] + 2) * classes, probs.dtype)  # a clip's frames, between two silent ones
    slopes = np.empty((2, len(y)))  # ∂loss/∂u for the onsets and the offsets, an edge and a class at a time
    for clip in range(first, len(probs), step):
        size, edges = frames[clip] * classes, frames[clip] + 1
        before, after = y[: size + classes], y[classes : size + 2 * classes]  # the frames around each edge
        after[size:] = 0
        if not _copy_checked(probs[clip].ravel()[:size], after):
            losses[clip] = np.nan
            continue
        sequence = tokens[starts[clip] : starts[clip + 1]]

        log_silence = _silence(before, after, floor, product, slopes[0], slopes[1])
        odds = _odds(y, sequence, edges, classes, floor, product)
        if concurrence == 1:  # as a constant, it lets the compiler remove the innermost loops
            log_total, onward = _forward(odds, 1)
            counts = _backward(onward, 1)
        else:
            most = min(concurrence, max(len(sequence), 1))
            log_total, onward = _forward(odds, most)
            counts = _backward(onward, most)
        losses[clip] = -log_silence - log_total

        _subtract_counts(slopes, counts, odds, sequence, classes)
        out = gradient[clip].ravel()
        _frame_gradient(y, slopes[0], slopes[1], classes, product, out[:size])
        out[size:] = 0


@_compile
def _copy_checked(probs: np.ndarray, out: np.ndarray) -> bool:
    """Copy `probs` to the start of `out`, and say whether they all lie in [0, 1]."""
    zero, one, good = np.float32(0), np.float32(1), True  # float32 is compared eight at a time
    for n in range(len(probs)):
        out[n] = probs[n]
        good &= (probs[n] >= zero) & (probs[n] <= one)
    return good


@_compile
def _rise(before: float, after: float, product: bool) -> float:
    a, b = np.float64(before), np.float64(after)
    return (1 - a) * b if product else b - a


@_compile
def _clamp(u: float, floor: float) -> float:
    """``min(max(u, floor), 1 - floor)``, without the time that those spend on NaN."""
    u = u if u > floor else floor
    return u if u < 1 - floor else 1 - floor


@_compile
def _silence(
    before: np.ndarray, after: np.ndarray, floor: float, product: bool,
    by_onset: np.ndarray, by_offset: np.ndarray,
) -> float:  # fmt: skip
    """``Σ log ε``. Also writes the derivatives of its negative by each onset's and offset's probability."""
    silent = np.empty(len(before))
    for n in range(len(before)):
        onset, offset = _rise(before[n], after[n], product), _rise(after[n], before[n], product)
        clamped_onset, clamped_offset = _clamp(onset, floor), _clamp(offset, floor)
        no_onset, no_offset = 1 - clamped_onset, 1 - clamped_offset
        silent[n] = no_onset * no_offset
        inverse = 1 / silent[n]
        by_onset[n] = inverse * no_offset if onset == clamped_onset else 0.0
        by_offset[n] = inverse * no_onset if offset == clamped_offset else 0.0
    # A factor is about `floor` at the least, so 32 of them can share a logarithm: fold in half five times.
    count = len(silent)
    for _ in range(5):
        half = count // 2
        count -= half
        upper = silent[count:]
        for n in range(half):
            silent[n] *= upper[n]
    total = 0.0
    for n in range(count):
        total += np.log(silent[n])
    return total


@_compile
def _odds(
    y: np.ndarray, sequence: np.ndarray, edges: int, classes: int, floor: float, product: bool
) -> np.ndarray:
    """``δ`` for each boundary of the `sequence` at each edge, ``(edges, boundaries)``."""
    odds = np.empty((edges, len(sequence)))
    for i, token in enumerate(sequence):
        before, after = token // 2, token // 2 + classes  # where its class is, around the first edge
        if token % 2 == 1:  # an offset is an onset with time reversed
            before, after = after, before
        for t in range(edges):
            odds[t, _index(i)] = _rise(
                y[_index(before + t * classes)], y[_index(after + t * classes)], product
            )
    cells = odds.ravel()
    for n in range(len(cells)):
        u = _clamp(cells[n], floor)
        cells[n] = u / (1 - u)
    return odds


@njit(inline="always")
def _forward(odds: np.ndarray, concurrence: int) -> tuple[float, np.ndarray]:
    """``log A``, by Eq. 4.7 in Horner's form: ``α(s) + δ_s (α(s - 1) + δ_{s-1} (α(s - 2) + ...))``.

    Also returns ``onward[edge, state, j]``: if a path reaches the state at that edge by emitting at least
    ``j`` boundaries there, the chance that it emitted more. The way back then needs only plain probabilities.
    """
    edges, length = odds.shape
    onward = np.zeros((edges, length + 1, concurrence))
    mantissa, exponent = np.zeros(length + 1), np.full(length + 1, _ZERO)
    mantissa[0], exponent[0] = 1, 0
    for t in range(edges):
        for i in range(min(length, concurrence * (t + 1)), 0, -1):
            most = min(concurrence, max(i, 1))  # `max` tells the compiler that this is not 0
            m, e = mantissa[_index(i - most)], exponent[_index(i - most)]
            for j in range(most - 1, -1, -1):
                source, target = _index(i - j - 1), _index(i - j)
                moved, total, e = _add(m * odds[t, source], e, mantissa[target], exponent[target])
                onward[t, _index(i), _index(j)] = moved / total
                m, e = _normalised(total, e)
            mantissa[_index(i)], exponent[_index(i)] = m, e
    return np.log(mantissa[length]) + exponent[length] * np.log(_BASE), onward


@_compile
def _add(a: float, a_exponent: int, b: float, b_exponent: int) -> tuple[float, float, int]:
    """The mantissas of ``a`` and ``a + b`` under the larger exponent, and that exponent."""
    gap = b_exponent - a_exponent
    if gap > 0:
        a *= _SHRINK[min(gap, 3)]
    elif gap < 0:
        b *= _SHRINK[min(-gap, 3)]
    return a, a + b, max(a_exponent, b_exponent)


@_compile
def _normalised(mantissa: float, exponent: int) -> tuple[float, int]:
    if mantissa > _HIGH:
        return mantissa / _BASE, exponent + 1
    if mantissa < _LOW:
        return mantissa * _BASE, exponent - 1
    return mantissa, exponent


@njit(inline="always")
def _backward(onward: np.ndarray, concurrence: int) -> np.ndarray:
    """The chance ``q`` that each boundary lies at each edge, ``(edges, boundaries)``, from `onward`."""
    edges, states, _ = onward.shape
    counts, occupied = np.zeros((edges, states - 1)), np.zeros(states)
    occupied[-1] = 1
    for edge in range(edges - 1, -1, -1):
        t = _index(edge)
        for i in range(1, states):
            mass = occupied[_index(i)]
            for j in range(min(concurrence, i)):
                source, target = _index(i - j - 1), _index(i - j)
                mass *= onward[t, _index(i), j]
                counts[t, source] += mass
                occupied[target] -= mass
                occupied[source] += mass
    return counts


@_compile
def _subtract_counts(
    slopes: np.ndarray, counts: np.ndarray, odds: np.ndarray, sequence: np.ndarray, classes: int
) -> None:
    """Multiply the `slopes`, ``1 / (1 - u)`` or 0 where ``u`` is clamped, by ``1 - q / u``.

    This overwrites the `counts` and the `odds`.
    """
    places = np.empty(len(sequence), np.uint64)  # of each boundary's slope at the first edge
    for i, token in enumerate(sequence):
        label, is_offset = divmod(token, 2)
        places[i] = is_offset * slopes.shape[1] + label
    inverses = odds.ravel()
    for n in range(len(inverses)):
        inverses[n] = 1 + 1 / inverses[n]  # 1 / u
    cells = slopes.ravel()
    for t in range(len(odds)):
        edge = _index(t * classes)
        for i in range(len(sequence)):
            counts[t, i] *= cells[edge + places[i]] * inverses[_index(t * len(sequence) + i)]
        for i in range(len(sequence)):  # only now, since a boundary may be in the sequence twice
            cells[edge + places[i]] -= counts[t, i]


@_compile
def _frame_gradient(
    y: np.ndarray, by_onset: np.ndarray, by_offset: np.ndarray, classes: int, product: bool, out: np.ndarray
) -> None:
    """The chain rule, from the boundaries to the frames. A frame comes after one edge and before the next."""
    next_onset, next_offset, following = by_onset[classes:], by_offset[classes:], y[2 * classes :]
    if product:
        for n in range(len(out)):
            before, after = np.float64(y[n]), np.float64(following[n])
            out[n] = (
                by_onset[n] * (1 - before) - by_offset[n] * before
                - next_onset[n] * after + next_offset[n] * (1 - after)
            )  # fmt: skip
    else:
        for n in range(len(out)):
            out[n] = by_onset[n] - by_offset[n] - next_onset[n] + next_offset[n]
