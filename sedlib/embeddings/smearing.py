"""How far in time a sound leaks into the embeddings of its neighbours."""

from collections.abc import Sequence

import numpy as np

from sedlib.embeddings.extractor import Extractor

FRAME_RATE, REACH = 10, 40  # frames to each side of a splice


def leakage(extractor: Extractor, clips: Sequence[np.ndarray], sample_rate: int) -> np.ndarray:
    """Splice each clip ``a`` to the next, ``b``, near 5 s, and see what each side takes from the other.

    For a frame before the splice, of embeddings ``f`` that are standardised over all the clips::

        leakage = |f(spliced) - f(a)|² / |f(b) - f(a)|²

    and after it likewise, with ``a`` and ``b`` exchanged. The divisor is a mean over all frames and pairs.
    So 0 is a frame that hears only its own side, and 1 is as wrong as a frame of another clip.

    Takes clips of 10 s. Returns ``(pairs, 2 * REACH)``, for the frames around each splice.
    """

    def embed(waveform: np.ndarray) -> np.ndarray:
        return extractor.embed(waveform, sample_rate, FRAME_RATE).numpy()

    whole = np.stack([embed(clip) for clip in clips])
    variance = np.maximum(whole.var(axis=(0, 1)), 1e-6)
    rows = []
    for pair in range(len(clips) // 2):
        a, b, frame = 2 * pair, 2 * pair + 1, 45 + pair % 10  # every place in a window of 1 s has a turn
        cut = frame * sample_rate // FRAME_RATE
        change = embed(np.r_[clips[a][:cut], clips[b][cut:]]) - np.r_[whole[a, :frame], whole[b, frame:]]
        rows.append((change**2 / variance).sum(axis=1)[frame - REACH : frame + REACH])
    apart = (whole[1::2] - whole[: 2 * len(rows) : 2]) ** 2 / variance
    return np.array(rows) / apart.sum(axis=2).mean()


def smear(leaks: np.ndarray) -> np.ndarray:
    """The area under `leakage`: the seconds' worth of frames that a splice spoils; one for each pair."""
    return leaks.sum(axis=-1) / FRAME_RATE
