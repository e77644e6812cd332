"""Changes to a clip's log-mel features, ``(frames, bands)`` in dB, that leave its labels true."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sedlib.data.corpus import AnyClip, Clip, TaggedClip
from sedlib.features import FLOOR_DB, Mel, audible, log_mel, lowest_evidence
from sedlib.labels import merge_events


def recolour(features: Tensor, rng: np.random.Generator) -> Tensor:
    """Augment log-mel features, ``(frames, bands)`` in dB, as another source or microphone would change them.

    The frequency axis is bent by up to 3 bands in 64, and a random equaliser adds up to ±6 dB. Time is left
    alone, so every kind of label stays true, and so is digital silence.
    """
    bands = np.arange(features.shape[1])

    def curve(knots: int, limit: float) -> np.ndarray:
        return np.interp(bands, _knots(len(bands), knots), rng.uniform(-limit, limit, knots))

    read_at = np.clip(bands + curve(3, 3 / 64 * len(bands)), 0, bands[-1])
    blend = np.maximum(0, 1 - abs(bands[:, None] - read_at))
    bent = features @ torch.from_numpy(blend).to(features) + torch.from_numpy(curve(6, 6.0)).to(features)
    heard = audible(features)
    return bent if heard.all() else bent.where(heard[:, None], features)


def band_limit(features: Tensor, rng: np.random.Generator) -> Tensor:
    """Cut off up to the top half of the bands, as a lower sample rate or a codec would.

    A sound that lies wholly in those bands keeps them, or the network would learn to guess at it.
    """
    bands = features.shape[1]
    edge = rng.uniform(bands / 2, bands)
    if edge < lowest_evidence(features.numpy()).max() + 2:
        return features
    fall = (torch.arange(bands) - edge).clamp(0, 2) / 2 * rng.uniform(30, 100)
    return (features - fall).clamp_min(FLOOR_DB)


def overlaid(clip: AnyClip, other: AnyClip, rng: np.random.Generator) -> AnyClip:
    """Two clips sounding at once, from the same start, at about the same level.

    Two orders do not give the order of the sum, so it has only tags. A clip is left alone if it would lose
    its times, or is much shorter than the other.
    """
    loses_times = clip.known == "times" and other.known != "times"
    if loses_times or len(other.features) > 2 * len(clip.features):
        return clip
    levels = [part.amax(dim=1)[audible(part)].median() for part in (clip.features, other.features)]
    gain = (levels[0] - levels[1] + rng.uniform(-6, 6)).nan_to_num()  # a silent clip has no level
    pair = pad_sequence([clip.features, other.features], batch_first=True, padding_value=FLOOR_DB)
    power = 10 ** (pair / 10) * (pair > FLOOR_DB + 1)
    features = (10 * (power[0] + power[1] * 10 ** (gain / 10)).log10()).clamp_min(FLOOR_DB)
    if clip.known == "times" and other.known == "times":
        return Clip(features, merge_events(clip.events + other.events))
    return TaggedClip(features, clip.tags | other.tags)


def hiss(frames: int, mel: Mel, rng: np.random.Generator) -> Tensor:
    """Steady noise, from white to brown, for up to so many frames."""
    noise = _white_noise(mel)
    start = int(rng.integers(len(noise) // 2))
    tilt = torch.linspace(0, 40 * rng.random() ** 2, mel.bands)
    return noise[start : start + min(frames, len(noise) // 2)] - tilt


@cache
def _knots(bands: int, count: int) -> np.ndarray:
    return np.linspace(0, bands - 1, count)


@cache
def _white_noise(mel: Mel) -> Tensor:
    return log_mel(np.random.default_rng(0).normal(0, 0.1, 1000 * mel.hop), mel.sample_rate, mel=mel).float()
