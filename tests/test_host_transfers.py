"""A loss never waits for its device. A meta tensor has no values, so any attempt to read one raises."""

import pytest
import torch

from sedlib import POOLINGS, aggregate, mil_loss, slat_loss, strong_loss
from sedlib.aggregation import T_OPERATORS
from sedlib.alignment import frame_spectra
from sedlib.learned_pooling import Readout
from sedlib.pooling import running_mean

pytestmark = pytest.mark.parametrize("lengths", [None, [9, 4], torch.tensor([9, 4])])


def frames(classes=3):
    return torch.empty(2, 9, classes, device="meta", requires_grad=True)


def assert_has_gradient(result, logits):
    (gradient,) = torch.autograd.grad(result.sum(), logits)
    assert gradient.is_meta and gradient.shape == logits.shape


@pytest.mark.parametrize("method", POOLINGS)
@pytest.mark.parametrize("classes", [3, 527])
def test_mil_loss(method, classes, lengths):
    logits, tags = frames(classes), torch.empty(2, classes, dtype=torch.bool, device="meta")
    attention = frames(classes) if method == "attention" else None
    loss = mil_loss(logits, tags, method, attention_logits=attention, lengths=lengths, even=True)
    assert_has_gradient(loss, logits)


@pytest.mark.parametrize(("dtype", "device"), [(torch.bool, "meta"), (torch.float32, "cpu")])
def test_frame_losses(dtype, device, lengths):
    logits, active = frames(), torch.ones(2, 9, 3, dtype=dtype, device=device)
    assert_has_gradient(strong_loss(logits, active, lengths=lengths), logits)
    assert_has_gradient(slat_loss(logits, active[:, 0], lengths=lengths), logits)


def test_means_over_time(lengths):
    logits = frames()
    assert_has_gradient(running_mean(logits, 3, lengths=lengths), logits)
    assert_has_gradient(frame_spectra(logits, 2, lengths=lengths), logits)
    for method in T_OPERATORS:
        assert_has_gradient(aggregate(logits, method, window=3, lengths=lengths), logits)


@pytest.mark.parametrize(
    ("weighting", "learn"), [("family", ""), ("family", "alpha beta sigma"), ("monotonic", "")]
)
def test_learned_poolings(weighting, learn, lengths):
    readout = Readout(3, weighting, alpha=1.0, beta=1.0, sigma=2.0, mean_of=3, learn=learn).to("meta")
    logits = frames()
    smoothed, weights = readout(logits, lengths)
    assert_has_gradient(smoothed + weights, logits)
