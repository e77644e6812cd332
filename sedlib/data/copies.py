"""More to train on, where the features are embeddings and so cannot be augmented at every step."""

from collections.abc import Sequence

import numpy as np

from sedlib.data.corpus import Clip
from sedlib.data.noise import RATE, shaped_noise
from sedlib.data.recordings import Recordings
from sedlib.embeddings import Extractor
from sedlib.labels import events_to_tags

DELAYS = (0.35, 0.65)  # seconds
SLOPES = (0.0, 0.25, 0.5, 1.0)  # of noise's spectrum, from white to brown


class Clips(list[Clip]):
    """A split that is held in memory."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, clips: Sequence[Clip], classes: int) -> None:
        super().__init__(clips)
        self.tags = np.array([events_to_tags(clip.events, classes) for clip in clips])


def delayed_copies(split: Recordings, extractor: Extractor) -> list[Clip]:
    """Each clip's embeddings again, with the extractor's windows falling elsewhere; the labels still hold."""
    mel, copies = split.mel, []
    for index in range(len(split)):
        clip, waveform = split[index], split.waveform(index)
        for frames in (round(delay * mel.frame_rate) for delay in DELAYS):
            padded = np.pad(waveform, (frames * mel.hop, mel.hop))
            features = extractor.embed(padded, mel.sample_rate, mel.frame_rate)
            copies.append(clip._replace(features=features[frames:][: len(clip.features)]))
    return copies


def steady_noises(like: Clip, extractor: Extractor, frame_rate: float) -> list[Clip]:
    """Clips with no events, of the same kind of label as another, and as long, up to 10 s."""
    rng, clips = np.random.default_rng(0), []
    for slope in SLOPES:
        noise = 0.1 * shaped_noise(10, lambda hz: np.maximum(hz, 100) ** -slope, rng)  # noqa: B023
        clips.append(type(like)(extractor.embed(noise, RATE, frame_rate)[: len(like.features)], []))
    return clips
