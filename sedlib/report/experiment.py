"""The configuration of an experiment."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from sedlib.checks import check_count
from sedlib.data import RECORDED, check_corpus, load_corpus, mel_for
from sedlib.data.corpus import Corpus
from sedlib.models import PRESETS
from sedlib.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class Experiment(Recipe):
    """A `Recipe` and the data to use it on. With a seed, it fixes a run.

    Parameters
    ----------
    corpus
        A name for `sedlib.data.load_corpus`.
    held_out, sparse
        Passed to it.
    n_fft
        The length of the Fourier transform. The thesis pads its window of 1,024 samples to 4,096, which only
        interpolates the spectrum; the default leaves that time to training.
    """

    corpus: str = "synthetic"
    held_out: int = 600
    sparse: bool = False
    n_fft: int = 1024

    def __post_init__(self) -> None:
        super().__post_init__()
        check_corpus(self.corpus, self.sparse)
        check_count("held_out", self.held_out)

    def load_corpus(self) -> Corpus:
        """The corpus, with features at the hop that gives this network the corpus's frame rate."""
        mel = replace(mel_for(self.corpus, PRESETS[self.network].stride), n_fft=self.n_fft)
        return load_corpus(self.corpus, mel=mel, held_out=self.held_out, sparse=self.sparse)

    def run_name(self, seed: int, digest: str | None = None) -> str:
        """A file name for a run: its main settings, a `digest` of all of them, and its seed."""
        digest = digest or hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:8]
        return f"{self.corpus}-{self.loss}-{self.pooling}-{digest}-seed{seed}"

    def matches(self, stored: dict) -> bool:
        """Whether a stored configuration is this one.

        A field added since it was stored counts as having its default, so a new field's default must keep
        the old behaviour.
        """
        return {field.name: field.default for field in fields(self)} | stored == asdict(self)


# For continuous recordings. Their validation mAP can reach 100% early, and then cannot choose the weights.
_FOR_RECORDINGS = Experiment(
    network="local",
    steps=1000,
    learning_rate=0.03,
    weight_decay=0.3,
    balance=False,
    augment=False,
    keep="last",
)


def book_recipe(corpus: str, **changes: Any) -> Experiment:
    """The book's experiment on a corpus, with some `changes`. On soundscapes, it is the defaults."""
    return replace(_FOR_RECORDINGS if corpus in RECORDED else Experiment(), corpus=corpus, **changes)
