"""A corpus small and easy enough to be learned in a second."""

import numpy as np
import torch

from sedlib import Event
from sedlib.data.corpus import Clip, Corpus
from sedlib.features import Mel
from sedlib.labels import events_to_tags


class Stripes(list):
    """Clips of 1 to 2 s, in which class 0 lights up the low bands for 0.4 s and class 1 the high ones."""

    def __init__(self, size, seed):
        rng = np.random.default_rng(seed)
        for _ in range(size):
            features = torch.from_numpy(rng.normal(size=(rng.integers(40, 80), 32))).float()
            events = []
            for label in np.flatnonzero(rng.random(2) < 0.5).tolist():
                start = 4 * int(rng.integers(7))
                features[start : start + 16, 20 * label : 20 * label + 12] += 15
                events.append(Event(start / 40, (start + 16) / 40, label))
            self.append(Clip(features, events))
        self.tags = np.array([events_to_tags(clip.events, 2) for clip in self])


def stripes():
    return Corpus(("low", "high"), Mel(bands=32), {"train": Stripes(64, 0), "validation": Stripes(24, 1)})


def same_weights(a, b):
    return all(torch.equal(value, b.state_dict()[name]) for name, value in a.state_dict().items())
