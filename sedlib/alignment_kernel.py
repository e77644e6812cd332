"""Forward-backward over a chain of states, compiled. `sedlib.alignment` says what the states are."""

import numpy as np
from numba import njit

_compile = njit(nogil=True, cache=True, error_model="numpy")


@_compile
def forward_backward(
    scores: np.ndarray, kinds: np.ndarray, optional: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior of a path that goes along the chain, and stays in each state for a frame or more.

    A path may skip the `optional` states, and its weight is ``exp Σ_t scores[t, kinds[state at t]]``.

    Parameters
    ----------
    scores : (time, kind), float64
    kinds, optional : (state,); the states that are not optional must not outnumber the frames

    Returns
    -------
    The chance of each kind at each frame, ``(time, kind)``; and the expected frames in each state.
    """
    time, count = len(scores), len(kinds)
    ahead = np.empty((time, count))  # the log weight of all that follows a frame, given its state
    _start(optional[::-1], ahead[time - 1, ::-1])
    for t in range(time - 1, 0, -1):
        _move((ahead[t] + scores[t][kinds])[::-1], optional[::-1], ahead[t - 1, ::-1])

    chances, frames, behind = np.zeros_like(scores), np.zeros(count), np.empty(count)
    _start(optional, behind)
    for t in range(time):
        here = behind + scores[t][kinds]
        weights = np.exp(here + ahead[t] - (here + ahead[t]).max())
        weights /= weights.sum()
        for state in range(count):
            chances[t, kinds[state]] += weights[state]
        frames += weights
        _move(here, optional, behind)
    return chances, frames


@_compile
def _start(optional: np.ndarray, out: np.ndarray) -> None:
    """A path starts in any state up to the first that it cannot skip."""
    weight = 0.0
    for state in range(len(out)):
        out[state] = weight
        weight = weight if optional[state] else -np.inf


@_compile
def _move(here: np.ndarray, optional: np.ndarray, out: np.ndarray) -> None:
    """The log weight of each state a frame later: of the paths that stay in it, and of those that enter."""
    entering = -np.inf
    for state in range(len(here)):
        high, low = max(here[state], entering), min(here[state], entering)
        out[state] = high + np.log1p(np.exp(low - high)) if low > high - 40 else high
        entering = out[state] if optional[state] else here[state]
