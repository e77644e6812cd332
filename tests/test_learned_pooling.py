import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter1d
from stripes import stripes

from sedlib import mil_loss
from sedlib.learned_pooling import Readout, family_weights, gaussian_smooth, monotonic_weights, window_means
from sedlib.recipe import Recipe
from sedlib.training.loop import train

LOGITS = 2 * torch.randn(3, 30, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
TAGS = torch.tensor([[1, 0], [0, 1], [1, 1]])


def weighted(weights):
    return mil_loss(LOGITS, TAGS, "attention", attention_logits=weights)


@pytest.mark.parametrize(
    ("alpha", "beta", "method"),
    [(0, 0, "average"), (0, 1, "linear"), (1, 0, "exponential"), (1e6, 0, "max"), (0, 1e6, "max")],
)
def test_the_family_holds_four_of_the_fixed_poolings(alpha, beta, method):
    torch.testing.assert_close(weighted(family_weights(LOGITS, alpha, beta)), mil_loss(LOGITS, TAGS, method))


def test_a_monotonic_weighting_joins_its_knots_and_can_be_linear_softmax():
    rises = torch.tensor([[0.5, 1, 0.25, 3]]).double()
    found = monotonic_weights(LOGITS[..., :1], rises.log()).exp()
    np.testing.assert_allclose(
        found, np.interp(LOGITS[..., :1].sigmoid(), np.arange(4) / 3, rises.cumsum(1)[0])
    )
    straight = torch.tensor([[-99.0, 0, 0, 0]] * 2).double()
    torch.testing.assert_close(
        weighted(monotonic_weights(LOGITS, straight)), mil_loss(LOGITS, TAGS, "linear")
    )


def test_each_class_is_smoothed_by_its_own_gaussian():
    found = gaussian_smooth(LOGITS, torch.tensor([1.0, 2.0]))
    for column, sigma in enumerate((1, 2)):
        expected = gaussian_filter1d(LOGITS[..., column], sigma, radius=8)
        np.testing.assert_allclose(found[:, 8:-8, column], expected[:, 8:-8])
    torch.testing.assert_close(gaussian_smooth(0 * LOGITS - 3, 50.0), 0 * LOGITS - 3)


def test_window_means_average_probabilities():
    probs = torch.tensor([0.1, 0.9, 0.2, 0.4])[None, :, None]
    assert window_means(probs.logit(), 3).sigmoid().flatten().tolist() == pytest.approx([0.5, 0.4, 0.5, 0.3])
    with pytest.raises(ValueError, match="odd"):
        window_means(probs.logit(), 2)


@pytest.mark.parametrize("weighting", ["family", "monotonic"])
def test_padding_changes_nothing_and_extreme_logits_keep_finite_gradients(weighting):
    readout, logits = Readout(2, weighting, 1.0, 0.5, 1.5, 3, "sigma"), 100 * LOGITS.float()
    logits[0, 20:] = torch.nan
    lengths = torch.tensor([20, 30, 30])
    padded, alone = readout(logits.requires_grad_(), lengths), readout(logits[:1, :20], lengths[:1])
    for whole, part in zip(padded, alone, strict=True):
        torch.testing.assert_close(whole[:1, :20], part)
    mil_loss(padded[0], TAGS, "attention", attention_logits=padded[1], lengths=lengths).backward()
    assert all(x.grad.isfinite().all() for x in (logits, *readout.parameters()))


def test_only_what_is_named_is_learned_and_each_class_has_its_own():
    recipe = Recipe(network="local", pooling="family", sigma=2, learn="beta sigma", steps=5, validations=1)
    now = train(stripes(), recipe, device="cpu")[0].readout.settings()
    assert now["alpha"] == 0 and len(now["beta"].unique()) > 1 and (now["sigma"] != 2).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"beta": 2}, "only for pooling='family'"),
        ({"learn": "sigma"}, "must start above 0"),
        ({"learn": "gamma"}, "each word of learn"),
        ({"mean_of": 4}, "must be odd"),
        ({"pooling": "family", "loss": "ctl"}, "only learned with loss='mil'"),
        ({"prior": 0.5}, "only for loss='realign'"),
        ({"sigma": -1}, "0 or more"),
    ],
)
def test_settings_that_would_be_ignored_or_make_no_sense_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Recipe(**settings)


def test_a_sigma_that_is_learned_on_another_device_smooths_alike():
    class Elsewhere(torch.Tensor):
        is_cpu = False

    sigma = torch.tensor([0.7, 2.1], dtype=torch.float64, requires_grad=True)
    here = gaussian_smooth(LOGITS, sigma, lengths=[30, 4, 17])
    there = gaussian_smooth(LOGITS, sigma.as_subclass(Elsewhere), lengths=[30, 4, 17])
    torch.testing.assert_close(there.as_subclass(torch.Tensor), here, atol=1e-12, rtol=0)
