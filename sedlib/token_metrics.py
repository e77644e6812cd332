"""The token error rate: how far decoded sequences are from their references."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein


class TokenErrors(NamedTuple):
    """The fewest edits that turn references of `tokens` tokens in all into their estimates."""

    substitutions: int
    deletions: int
    insertions: int
    tokens: int

    @property
    def error_rate(self) -> float:
        """``(S + D + I) / tokens``; can exceed 1, and is NaN with no reference tokens."""
        if self.tokens == 0:
            return math.nan
        return (self.substitutions + self.deletions + self.insertions) / self.tokens


def token_errors(estimate: Sequence[Sequence[int]], reference: Sequence[Sequence[int]]) -> TokenErrors:
    """Compare sequences clip by clip. Over phonemes, the error rate is the thesis's PER.

    Examples
    --------
    >>> token_errors([[0, 2, 2]], [[0, 1, 2, 3]]).error_rate
    0.5
    """
    if len(estimate) != len(reference):
        raise ValueError(f"the estimate has {len(estimate)} clips and the reference {len(reference)}")
    edits: Counter[str] = Counter()
    for found, true in zip(estimate, reference, strict=True):
        operations = Levenshtein.editops(list(map(int, true)), list(map(int, found)))
        edits.update([kind for kind, _, _ in operations.as_list()])
    tokens = sum(len(true) for true in reference)
    return TokenErrors(edits["replace"], edits["delete"], edits["insert"], tokens)
