"""The running median of frame probabilities."""

from collections.abc import Sequence

import numpy as np


def running_median(probs: np.ndarray, widths: Sequence[int] | np.ndarray) -> np.ndarray:
    """The median of each class's ``(time, class)`` probabilities over its own odd number of frames.

    Nothing sounds outside the clip.
    """
    smoothed, widths = probs.copy(), np.asarray(widths)
    for width in set(widths.tolist()) - {1}:
        from scipy.ndimage import median_filter  # slow to import

        # SciPy is far quicker in one dimension, so the classes go end to end, with silence between them.
        half, chosen = width // 2, widths == width
        rows = np.zeros((chosen.sum(), len(probs) + half), probs.dtype)
        rows[:, half:] = probs.T[chosen]
        medians = median_filter(np.r_[rows.ravel(), np.zeros(half, probs.dtype)], width)
        smoothed[:, chosen] = medians[: rows.size].reshape(rows.shape)[:, half:].T
    return smoothed
