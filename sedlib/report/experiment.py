"""The configurations of recorded runs."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar

from sedlib.checks import check_count, one_of
from sedlib.data import CORPORA, RECORDED, check_corpus, corpus_contents, load_corpus, mel_for, source_of
from sedlib.data.corpus import Corpus
from sedlib.data.export import TABLES
from sedlib.data.folder import timed_folder
from sedlib.data.targets import target_corpus
from sedlib.features import Mel
from sedlib.recipe import Recipe


class Configuration:
    """What the settings of every kind of recorded run can do. A subclass is a dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    corpus: str

    def settle_corpus(self, mel: Mel | None = None) -> None:
        """A folder is known by its whole path and its `contents`, so no run on other data is reused."""
        if self.corpus not in CORPORA:
            object.__setattr__(self, "corpus", str(Path(self.corpus).expanduser().resolve()))
        object.__setattr__(self, "contents", corpus_contents(self.corpus, mel))

    def main_settings(self) -> str:
        """For the name of a run."""
        raise NotImplementedError

    def run_name(self, seed: int, digest: str | None = None) -> str:
        """A file name for a run: its main settings, a `digest` of all of them, and its seed."""
        digest = digest or hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:8]
        corpus = self.corpus if self.corpus in CORPORA else "folder"
        return f"{corpus}-{self.main_settings()}-{digest}-seed{seed}"

    def matches(self, stored: dict) -> bool:
        """Whether a stored configuration is this one.

        A field added since it was stored counts as having its default, so a new field's default must keep
        the old behaviour.
        """
        return {field.name: field.default for field in fields(self)} | stored == asdict(self)


@dataclass(frozen=True, kw_only=True)
class Experiment(Recipe, Configuration):
    """A `Recipe` and the data to use it on. With a seed, it fixes a run.

    Parameters
    ----------
    corpus
        A name or a folder, for `sedlib.data.load_corpus`. `contents` is set to a digest of any files that
        you bring for it.
    held_out, sparse
        Passed to it.
    n_fft
        The length of the Fourier transform. The thesis pads its window of 1,024 samples to 4,096, which only
        interpolates the spectrum; the default leaves that time to training.
    feature_rate
        Feature frames a second; 0 for the rate at which the network's output has the corpus's frame rate.
    only_targets
        Train on the corpus's target classes alone, and on the clips that hold them.
    shifted
        Also score the corpus's shifted splits, if it has any.
    """

    corpus: str = "synthetic"
    held_out: int = 600
    sparse: bool = False
    n_fft: int = 1024
    feature_rate: int = 0
    only_targets: bool = False
    shifted: bool = True
    contents: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_corpus(self.corpus, self.sparse)
        check_count("held_out", self.held_out)
        if self.feature_rate != 0:
            check_count("feature_rate", self.feature_rate)
        self.settle_corpus(self.mel)

    @property
    def mel(self) -> Mel:
        """The features, at the hop that gives this network the corpus's frame rate."""
        mel = mel_for(self.corpus, self.architecture.stride)
        if self.feature_rate:
            mel = replace(mel, hop=-(-mel.sample_rate // self.feature_rate))
        named = source_of(self.corpus) in CORPORA
        return replace(mel, n_fft=self.n_fft if named else max(self.n_fft, mel.n_fft))

    def load_corpus(self) -> Corpus:
        """The corpus, with those features."""
        corpus = load_corpus(self.corpus, mel=self.mel, held_out=self.held_out, sparse=self.sparse)
        splits = {name: split for name, split in corpus.splits.items() if self.shifted or "shift" not in name}
        corpus = replace(corpus, splits=splits)
        return target_corpus(corpus) if self.only_targets else corpus

    def main_settings(self) -> str:
        return f"{self.loss}-{self.pooling}"


@dataclass(frozen=True, kw_only=True)
class Trial(Configuration):
    """A corpus taken through ``sedlib train``, ``detect`` and ``evaluate``, as a user's recordings would be.

    Up to so many training `clips` have `labels` of the kind ``"tags"``, ``"order"``, ``"times"`` or
    ``"mixed"``, and up to `held_out` test clips are scored. `steps` is 0 for the command's default.
    """

    corpus: str
    labels: str
    clips: int = 1000
    held_out: int = 200
    steps: int = 0
    contents: str = ""

    def __post_init__(self) -> None:
        check_corpus(self.corpus)
        one_of("labels", self.labels, TABLES)
        self.settle_corpus()

    def main_settings(self) -> str:
        return f"commands-{self.labels}"


def configuration(stored: dict) -> Experiment | Trial:
    """The configuration that a record holds."""
    return Trial(**stored) if "labels" in stored else Experiment(**stored)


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
    """The book's experiment on a corpus, with some `changes`. On soundscapes, it is the defaults.

    A folder is treated as the recordings are if its events are short, and otherwise as the soundscapes are.
    """
    check_corpus(corpus)
    source = source_of(corpus)
    short = source in RECORDED or (source not in CORPORA and timed_folder(source).frame_rate() >= 50)
    return replace(_FOR_RECORDINGS if short else Experiment(), corpus=corpus, **changes)
