"""Corpora, the soundscape mixer, and the batches that training draws from them."""

from functools import lru_cache

from sedlib.checks import one_of
from sedlib.data import esc10, synthetic
from sedlib.data.corpus import Corpus
from sedlib.data.mixer import mix_corpus
from sedlib.features import THESIS_MEL, Mel

CORPORA = {"synthetic": synthetic, "esc10": esc10}


@lru_cache(maxsize=2)
def load_corpus(name: str, *, mel: Mel = THESIS_MEL, held_out: int = 600) -> Corpus:
    """A corpus by name, ``"synthetic"`` or ``"esc10"``, with `held_out` clips in each split but training."""
    one_of("corpus", name, CORPORA)
    return mix_corpus(CORPORA[name].KINDS, CORPORA[name].sources, mel=mel, held_out=held_out)
