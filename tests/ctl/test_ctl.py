import math
import subprocess
import sys
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from sedlib import ctl_loss
from sedlib.ctl.loss import RULES, boundary_probs, log_likelihood

both_rules = pytest.mark.parametrize("rule", RULES)


def random(*shape):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def by_enumeration(probs, sequence, concurrence, rule):
    z, total = boundary_probs(probs, rule).numpy(), 0.0
    for edges in combinations_with_replacement(range(len(z)), len(sequence)):
        if max(Counter(edges).values(), default=0) <= concurrence:
            emitted = z[list(edges), sequence]
            total += np.prod(1 - z) * np.prod(emitted / (1 - emitted))
    return math.log(total)


def assert_kernel_equals_readable(probs, sequence, **options):
    probs = probs.clone().requires_grad_()
    losses = (
        -log_likelihood(probs, sequence, **options),
        ctl_loss(probs[None], [sequence], reduction="none", **options)[0],
    )
    torch.testing.assert_close(*losses, rtol=1e-9, atol=1e-9)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, probs)[0] for loss in losses), rtol=1e-6, atol=1e-6
    )


def test_boundary_probabilities_worked_by_hand():
    probs = torch.tensor([[0.2], [0.9]])
    torch.testing.assert_close(boundary_probs(probs), torch.tensor([[0.2, 0], [0.7, 0], [0, 0.9]]))
    torch.testing.assert_close(
        boundary_probs(probs, "product"), torch.tensor([[0.2, 0], [0.72, 0.02], [0, 0.9]])
    )


@both_rules
@pytest.mark.parametrize("concurrence", [1, 2, 3, 9])
@pytest.mark.parametrize("sequence", [[], [2], [0, 1], [0, 2, 3, 1], [0, 1, 0, 1, 2, 3]])
def test_readable_equals_enumeration_and_kernel_equals_readable(rule, concurrence, sequence):
    probs, options = random(5, 2), {"max_concurrence": concurrence, "rule": rule}
    expected = by_enumeration(probs, sequence, concurrence, rule)
    assert log_likelihood(probs, sequence, **options).item() == pytest.approx(expected, rel=1e-10)
    assert_kernel_equals_readable(probs, sequence, **options)


@pytest.mark.parametrize(("rule", "concurrence"), [("delta", 1), ("product", 2)])
@pytest.mark.parametrize("kind", ["random", "binary", "flat"])
def test_no_underflow_on_long_and_saturated_clips(rule, concurrence, kind):
    probs = {"random": random(3000, 3), "binary": random(3000, 3).round(), "flat": 0 * random(3000, 3)}[kind]
    sequence = np.random.default_rng(0).integers(6, size=600).tolist()
    assert_kernel_equals_readable(probs, sequence, max_concurrence=concurrence, rule=rule)


def test_a_sequence_that_needs_every_edge_against_the_evidence():
    probs = (torch.arange(399) % 2).double()[:, None] * 0.999
    assert_kernel_equals_readable(probs, [0, 1] * 200)
    assert_kernel_equals_readable(probs[:3], [0, 1] * 200, max_concurrence=100)


@both_rules
@pytest.mark.parametrize("concurrence", [1, 3])
def test_gradcheck(rule, concurrence):
    def loss(probs):
        sequences = [[0, 2, 3, 1], [], [0, 1, 0, 1]]
        return ctl_loss(
            probs, sequences, lengths=[6, 2, 4], max_concurrence=concurrence, rule=rule, reduction="none"
        )

    assert torch.autograd.gradcheck(loss, random(3, 6, 2).requires_grad_())


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_a_padded_clip_has_the_loss_and_gradient_that_it_has_alone(dtype):
    lengths, sequences = [9, 3, 6, 1, 9], [[0, 1, 2, 3], [2, 3], [], [0, 1], [2, 0, 1, 3]]
    clips = [random(9, 2)[-length:].to(dtype).requires_grad_() for length in lengths]
    batch = torch.stack([F.pad(clip, (0, 0, 0, 9 - len(clip)), value=math.nan) for clip in clips])
    together = ctl_loss(batch, sequences, lengths=lengths)
    apart = (
        sum(ctl_loss(c[None], [s], reduction="none")[0] for c, s in zip(clips, sequences, strict=True)) / 33
    )
    torch.testing.assert_close(together, apart)
    torch.testing.assert_close(torch.autograd.grad(together, clips), torch.autograd.grad(apart, clips))


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        ([[], [0, 1, 0, 1, 0]], "clip 1: 3 frames cannot emit 5"),
        ([[], [4, 5]], "clip 1: boundary 4"),
        ([[0, -1], []], "clip 0: boundary -1"),
        ([[0.5], []], "clip 0: boundary 0.5"),
        ([[]], "2 clips and 1 sequences"),
    ],
)
def test_an_impossible_sequence_names_its_clip(sequences, message):
    with pytest.raises(ValueError, match=message):
        ctl_loss(random(2, 3, 2), sequences)


@pytest.mark.parametrize("value", [-0.1, 1.1, math.nan])
def test_bad_probabilities_name_their_clip(value):
    probs = random(2, 3, 2)
    probs[1, 2, 0] = value
    with pytest.raises(ValueError, match=r"clip 1: probs must lie in \[0, 1\]"):
        ctl_loss(probs, [[], []])


def test_the_kernel_leaves_torch_s_threads_alone(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "5")
    code = "import torch, sedlib; torch.set_num_threads(3); sedlib.ctl_loss(torch.rand(4, 5, 2), [[]] * 4)"
    assert (
        subprocess.check_output([sys.executable, "-c", f"{code}; print(torch.get_num_threads())"]).strip()
        == b"3"
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_tensor_gets_its_gradient_on_the_gpu():
    probs = [random(2, 6, 2).to(device).requires_grad_() for device in ("cpu", "cuda")]
    for p in probs:
        ctl_loss(p, [[0, 1], []], lengths=[6, 4]).backward()
    torch.testing.assert_close(probs[1].grad, probs[0].grad.cuda())
