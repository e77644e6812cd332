"""Forward-backward over a chain of states, compiled. `sedlib.alignment` says what the states are."""

import numpy as np

from sedlib.system.compiling import kernel

_compile = kernel(nogil=True, error_model="numpy")
_NEGLIGIBLE = 1e-12


@_compile
def forward_backward(
    scores: np.ndarray, kinds: np.ndarray, optional: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior of a path that goes along the chain, and stays in each state for a frame or more.

    A path may skip the `optional` states. With ``s_i`` its state at frame ``i``, its weight is
    ``exp Σ_i scores[i, kinds[s_i]]``.

    Parameters
    ----------
    scores : (time, kind), float64
    kinds, optional : (state,); the states that are not optional must not outnumber the frames

    Returns
    -------
    The chance of each kind at each frame, ``(time, kind)``; and the expected frames in each state.
    """
    time, count = len(scores), len(kinds)
    ahead = _backward(scores, kinds, optional)
    first = ahead[0] + scores[0][kinds]
    for state in range(count):
        if not optional[state]:  # a path cannot start beyond a state that it must not skip
            first[state + 1 :] = -np.inf
            break
    now = np.exp(first - first.max())
    now /= now.sum()

    # The backward weights give the chance of each move, so the way forward needs no logarithms.
    chances, frames, then = np.zeros_like(scores), np.zeros(count), np.zeros(count)
    for t in range(time):
        for state in range(count):
            if now[state] > _NEGLIGIBLE:
                chances[t, kinds[state]] += now[state]
                frames[state] += now[state]
                if t == time - 1:
                    continue
                for to in range(state, count):
                    move = scores[t + 1, kinds[to]] + ahead[t + 1, to] - ahead[t, state]
                    then[to] += now[state] * np.exp(move)
                    if to > state and not optional[to]:
                        break
        now, then = then, now
        then[:] = 0
    return chances, frames


@_compile
def _backward(scores: np.ndarray, kinds: np.ndarray, optional: np.ndarray) -> np.ndarray:
    """The log weight of all that follows each frame, given its state; ``(time, state)``."""
    ahead = np.full((len(scores), len(kinds)), -np.inf)
    for state in range(len(kinds) - 1, -1, -1):
        ahead[-1, state] = 0
        if not optional[state]:  # a path cannot end before it
            break
    for t in range(len(scores) - 1, 0, -1):
        leaving = -np.inf  # the weight of the paths that move on from the state
        for state in range(len(kinds) - 1, -1, -1):
            staying = scores[t, kinds[state]] + ahead[t, state]
            high, low = max(staying, leaving), min(staying, leaving)
            ahead[t - 1, state] = high + np.log(1 + np.exp(low - high)) if low > high - 30 else high
            leaving = ahead[t - 1, state] if optional[state] else staying
    return ahead
