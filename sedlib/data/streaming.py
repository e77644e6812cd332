"""The features of a recording of any length, in bounded memory, and the same as if computed whole."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sedlib.audio import ignore
from sedlib.audio.windowing import read_ahead, windows
from sedlib.embeddings import Extractor
from sedlib.features import Mel, log_mel

_FRAMES = 4000  # of features, at a time


def stream_features(
    pieces: Iterable[np.ndarray], mel: Mel, encoder: Extractor | None = None
) -> Iterator[np.ndarray]:
    """`sedlib.log_mel` of a waveform in pieces, at ``mel.sample_rate``; yields ``(frames, bands)``.

    With an `encoder` of the same sample rate, its embeddings of those frames.
    """
    if encoder:
        yield from encoder.stream(pieces, mel.frame_rate)
        return
    margin = mel.hop * math.ceil(mel.window / mel.hop)
    for window, start, end in windows(pieces, _FRAMES * mel.hop, margin):
        features = log_mel(window, mel.sample_rate, mel=mel)
        yield features[start // mel.hop : math.ceil(end / mel.hop)].numpy()


def file_features(path: Path, mel: Mel, encoder: Extractor | None = None) -> Tensor:
    """The features of a file, ``(frames, bands)``, with at least one frame. It gives no notes."""
    blocks = list(stream_features(read_ahead(path, mel.sample_rate, note=ignore), mel, encoder))
    return torch.from_numpy(np.concatenate(blocks or list(stream_features([np.zeros(1, "f")], mel, encoder))))
