import math
from functools import cache
from itertools import groupby, product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from sedlib import Event, ctc_loss
from sedlib.ctc import best_path, frames_needed, match_boundaries
from sedlib.evaluation import Predictions
from sedlib.token_metrics import token_errors

# Section 4.2, with the blank's row moved last.
NINE_FRAMES = torch.tensor(
    [
        [0.40, 0.20, 0.95, 0.10, 0.10, 0.05, 0.05, 0.10, 0.10],  # <cat>
        [0.05, 0.10, 0.01, 0.10, 0.10, 0.10, 0.70, 0.30, 0.60],  # </cat>
        [0.20, 0.20, 0.01, 0.50, 0.60, 0.20, 0.10, 0.05, 0.10],  # <dog>
        [0.05, 0.10, 0.02, 0.10, 0.10, 0.60, 0.10, 0.05, 0.10],  # </dog>
        [0.30, 0.40, 0.01, 0.20, 0.10, 0.05, 0.05, 0.60, 0.10],
    ]
).T


def by_enumeration(logits, sequence):
    probs, blank = logits.softmax(dim=1), logits.shape[1] - 1
    return sum(
        math.prod(probs[t, token].item() for t, token in enumerate(path))
        for path in product(range(blank + 1), repeat=len(probs))
        if [token for token, _ in groupby(path) if token != blank] == sequence
    )


def test_the_loss_sums_over_alignments_and_ignores_padding():
    logits = torch.randn(4, 5, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    sequences, lengths = [[0, 1], [1, 1], [], [0, 0, 1]], [5, 3, 2, 4]
    expected = -sum(
        math.log(by_enumeration(z[:n], s)) for z, n, s in zip(logits, lengths, sequences, strict=True)
    )
    logits[1, 3:] = torch.nan
    loss = ctc_loss(logits.requires_grad_(), sequences, lengths=lengths)
    loss.backward()
    assert loss.item() == pytest.approx(expected / 14)
    assert logits.grad.isfinite().all() and not logits.grad[1, 3:].any()


@pytest.mark.parametrize("sequence", [[0], [0, 1], [0, 0], [1, 1, 1], [0, 1, 1]])
def test_a_sequence_is_refused_exactly_when_no_path_spells_it(sequence):
    frames = frames_needed(sequence)
    assert by_enumeration(torch.zeros(frames, 3), sequence) > 0
    assert by_enumeration(torch.zeros(frames - 1, 3), sequence) == 0
    assert ctc_loss(torch.zeros(1, frames, 3), [sequence]).isfinite()
    with pytest.raises(ValueError, match=f"clip 1: {frames} frames cannot emit"):
        ctc_loss(torch.zeros(2, frames, 3), [[], [*sequence, 0]])


@pytest.mark.parametrize("token", [2, -1, 0.5])
def test_an_unknown_token_names_its_clip(token):
    with pytest.raises(ValueError, match=f"clip 1: token {token} is none of the 2"):
        ctc_loss(torch.zeros(2, 4, 3), [[0], [token]])


def test_the_thesis_s_nine_frames():
    drawn = ["".join("-+"[int(on)] for on in row) for row in match_boundaries(NINE_FRAMES).T]
    assert drawn == ["--+++++--", "----++---"]
    assert best_path(NINE_FRAMES) == [0, 0, 2, 3, 1, 1]


def test_boundaries_with_no_partner_are_ignored():
    path = torch.eye(3)[[1, 2, 0, 1, 1, 0, 2]]  # </a> - <a> </a> </a> <a> -
    assert match_boundaries(path)[:, 0].nonzero()[0].tolist() == [2, 3]


def test_boundary_ctc_is_scored_with_no_thresholds():
    found = Predictions([NINE_FRAMES.log()], None, [[Event(0, 0.9, 0), Event(0.4, 0.6, 1)]], 10, "max", "ctc")
    # A tuned threshold would gain by calling the cat active everywhere.
    assert found.detect(found.tune("frames")) == [[Event(0.2, 0.7, 0), Event(0.4, 0.6, 1)]]
    assert found.decode() == [[0, 0, 1]] and found.token_errors() == (0, 0, 1, 2)


def test_a_network_with_no_blank_is_silent_under_a_half():
    probs = torch.tensor([[0.9, 0.6], [0.8, 0.1], [0.45, 0.3], [0.55, 0.1], [0.6, 0.7]])
    assert Predictions([probs.logit()], None, [[]], 10, "max").decode() == [[0, 0, 1]]


def test_ctc_over_labels_gives_each_class_its_softmax():
    logits = torch.tensor([[0.1, 0.2, 0.7], [0.1, 0.6, 0.3]]).log() + 5
    found = Predictions([logits], None, [[]], 10, "max", "ctc_labels")
    torch.testing.assert_close(found.probs[0].float(), torch.tensor([[0.1, 0.2], [0.1, 0.6]]))
    assert found.decode() == [[1]]


@pytest.mark.parametrize(
    ("decoded", "errors"),
    [("ER IY EH K S T R IY M TH R IY", 8), ("R IY HH IY IH S T R IY M TH R IY", 8), ("S S TH S", 14)],
)
def test_the_thesis_s_table_3_2(decoded, errors):
    """The thesis counts 9 errors in the second row, where 6 substitutions and 2 deletions are enough."""
    true = "V EH R IY IH K S T R IY M T ER EY N"
    phones = sorted({*true.split(), *decoded.split()})
    found = token_errors(*([[phones.index(p) for p in text.split()]] for text in (decoded, true)))
    assert found.error_rate == errors / 15


@settings(derandomize=True, deadline=None)
@given(*[st.lists(st.integers(0, 3), max_size=7)] * 2)
def test_token_errors_are_the_fewest_edits(found, true):
    @cache
    def distance(i, j):
        if not i or not j:
            return i + j
        swap = distance(i - 1, j - 1) + (found[i - 1] != true[j - 1])
        return min(swap, distance(i - 1, j) + 1, distance(i, j - 1) + 1)

    errors = token_errors([np.array(found)], [true])
    assert sum(errors[:3]) == distance(len(found), len(true))
    assert errors.insertions - errors.deletions == len(found) - len(true)


def test_token_errors_need_a_reference():
    assert math.isnan(token_errors([[1]], [[]]).error_rate)
    with pytest.raises(ValueError, match="1 clips and the reference 2"):
        token_errors([[1]], [[1], [2]])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_on_a_gpu():
    logits = F.pad(torch.randn(2, 9, 4), (0, 1))
    losses = [ctc_loss(z, [[0, 1], [3]], lengths=[9, 5]).cpu() for z in (logits, logits.cuda())]
    torch.testing.assert_close(*losses)
