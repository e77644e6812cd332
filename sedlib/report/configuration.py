"""What the settings of all recorded runs have in common."""

import hashlib
import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, ClassVar

from sedlib.data import CORPORA, corpus_contents
from sedlib.features import Mel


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
        full: dict = {field.name: field.default for field in fields(self)} | stored
        return len(full) == len(fields(self)) and all(
            own.matches(value)
            if isinstance(own := getattr(self, name), Configuration) and value
            else own == value
            for name, value in full.items()
        )
