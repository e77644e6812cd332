"""More to train on, where the features are embeddings and so cannot be augmented at every step."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import soxr

from sedlib.data.corpus import CLIPS, AnyClip, Split, stack_tags
from sedlib.data.noise import RATE, falling, shaped_noise
from sedlib.data.own.survey import mel_at
from sedlib.data.recordings import Recordings
from sedlib.embeddings import Extractor
from sedlib.features import log_mel, lowest_evidence

DELAYS = (0.35, 0.65)  # seconds
SLOPES = (0.0, 0.5, 1.0)  # of noise's spectrum, from white to brown


class Clips(Split):
    """A split that is held in memory."""

    in_memory = True

    def __init__(self, clips: Sequence[AnyClip], classes: int) -> None:
        self.clips = list(clips)
        self.tags = stack_tags([clip.tags for clip in clips], classes)

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: int) -> AnyClip:
        return self.clips[index]


def varied_copies(split: Recordings, extractor: Extractor, every: int = 1) -> list[AnyClip]:
    """Two more versions of `every` so many clips, with the extractor's windows falling elsewhere.

    The first loses the very top of its band, as it would to any resampling. Half the time, the second
    loses up to half of it, unless a sound lies wholly up there. The labels still hold.
    """
    mel, rng, copies = split.mel, np.random.default_rng(0), []
    for index in range(0, len(split), every):
        clip, waveform = split[index], np.pad(split.waveform(index), (0, mel.hop))
        shares = rng.uniform(0.9, 1), rng.uniform(0.45, 0.9) if rng.random() < 0.5 else 1
        needed = 2 * _needed_hz(waveform, mel.sample_rate) / mel.sample_rate
        for delay, share in zip(DELAYS, shares, strict=True):
            frames = round(delay * mel.frame_rate)
            sound = _dulled(np.pad(waveform, (frames * mel.hop, 0)), share if share > needed else 1)
            features = extractor.embed(sound, mel.sample_rate, mel.frame_rate)
            copies.append(clip._replace(features=features[frames:][: len(clip.features)]))
    return copies


def steady_noises(like: AnyClip, extractor: Extractor, frame_rate: float) -> list[AnyClip]:
    """Clips with no events, of the same kind of label as another, and as long, up to 10 s."""
    rng, clips = np.random.default_rng(0), []
    for slope, share in product(SLOPES, (1, 0.5)):
        noise = 0.1 * shaped_noise(10, falling(slope), rng)
        features = extractor.embed(_dulled(noise, share), RATE, frame_rate)
        clips.append(CLIPS[like.known](features[: len(like.features)], []))
    return clips


def _dulled(waveform: np.ndarray, share: float) -> np.ndarray:
    """Keep the lowest `share` of the band."""
    return waveform if share == 1 else soxr.resample(soxr.resample(waveform, 1, share), share, 1)


def _needed_hz(waveform: np.ndarray, sample_rate: int) -> float:
    import librosa  # slow to import

    mel = mel_at(sample_rate, 20, 2)
    band = lowest_evidence(log_mel(waveform, sample_rate, mel=mel).numpy()).max()
    return librosa.mel_frequencies(mel.bands + 2, fmax=sample_rate / 2)[band + 2]
