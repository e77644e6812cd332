"""The parts of Joshi et al.'s networks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from stripes import stripes

from sedlib import aggregate, build_model
from sedlib.data.batches import collate
from sedlib.evaluation import Predictions, average_predictions, predict
from sedlib.models.architectures import Conv
from sedlib.models.layers import Block, ProductGRU, tf_pool
from sedlib.recipe import Recipe
from sedlib.training.loop import train


@pytest.mark.parametrize("window", [1, 2, 4, 7, 20])
def test_t_operators_equal_their_definitions_whatever_the_padding(window):
    frames, lengths = torch.randn(3, 7, 2) - 2, [7, 3, 1]
    padded = frames.where(torch.arange(7)[:, None] < torch.tensor(lengths)[:, None, None], torch.nan)
    padded.requires_grad_()
    for method, size in {"mean": 7, "max": 1, "max_of_means": window}.items():
        found = aggregate(padded, method, window=window, lengths=lengths)
        for clip, length, vector in zip(frames, lengths, found, strict=True):
            means = [clip[:length][i : i + size].mean(dim=0) for i in range(max(1, length - size + 1))]
            torch.testing.assert_close(vector, torch.stack(means).amax(dim=0))
        assert torch.autograd.grad(found.sum(), padded)[0].sum() == pytest.approx(6)


@pytest.mark.parametrize(
    ("operator", "expected"), [("max", [-1, -5]), ("mean", [-3.75, -5.5]), ("mean_time", [-2, -5])]
)
def test_t_f_operators_leave_out_the_padding(operator, expected):
    x = torch.tensor([[-1.0, -7], [-4, -3], [-5, -6], [0, 0], [0, 0]])[None, None]
    assert tf_pool(x, (2, 2), operator, torch.arange(5)[None] < 3).flatten().tolist() == [*expected, 0]


def test_a_gated_convolution_is_values_times_gates():
    block, x = Block(3, Conv(4, gated=True), False), torch.randn(2, 3, 5, 6)
    values, gates = F.conv2d(x, block.conv.weight, block.conv.bias, padding=1).chunk(2, dim=1)
    torch.testing.assert_close(block(x, torch.tensor([5, 5]))[0], values * gates.sigmoid())


def test_the_product_of_grus_with_tanh_is_pytorch_s():
    product, x, sizes = ProductGRU(3, 4, ["tanh", "tanh"]), torch.randn(2, 6, 3), torch.tensor([6, 4])
    for clip, size, found in zip(x, sizes, product(x, sizes), strict=True):
        first, second = (cell(clip[:size])[0] for cell in product.cells)
        torch.testing.assert_close(found[:size], first * second)


def test_a_gated_gru_is_a_linear_one_times_a_sigmoid_one():
    product, x = ProductGRU(1, 1, ["linear", "sigmoid"]), torch.tensor([[[-6.0]]])
    for name, parameter in product.named_parameters():
        parameter.data = torch.tensor([[0.0], [0], [1]]) if "weight_ih" in name else 0 * parameter.data
    torch.testing.assert_close(product(x, torch.tensor([1])), (x / 2 * x.sigmoid() / 2).expand(1, 1, 2))


@pytest.mark.parametrize(
    ("preset", "frames", "inputs"),
    [("gated", 30, 256), ("gated_max_freq", 240, 256), ("relu_cnrnn", 240, 512), ("relu_cnrnn_2x2", 30, 512)],
)
def test_the_networks_have_the_paper_s_shapes_and_attend_across_classes(preset, frames, inputs):
    model = build_model(preset, classes=17, attention=True)
    logits, attention, _ = model.outputs(torch.randn(1, 240, 64))
    assert logits.shape == (1, frames, 17) and model.gru.cells[0].weight_ih_l0.shape == (3 * 128, inputs)
    torch.testing.assert_close(attention.exp().sum(dim=2), torch.ones(1, frames))


def test_the_width_scales_maps_and_units():
    shape = build_model("talnet", classes=2, width=1 / 8).architecture
    assert [conv.maps for conv in shape.convs][::2] == [4, 8, 16, 32, 64] and shape.hidden == 64
    with pytest.raises(ValueError, match="width must be above 0"):
        Recipe(width=0)


def test_a_t_operator_pools_features_and_its_clip_logits_are_trained_and_scored():
    recipe = Recipe(t_operator="mean", steps=30, batch_size=8, validations=1)
    clips = stripes().splits["validation"]
    model = train(stripes(), recipe, device="cpu")[0]
    found = predict(model, clips, recipe, 40)[0]
    mean_logits = torch.stack([logits.mean(dim=0) for logits in found.logits])  # the classifier is linear
    assert found.items["tagging"][0] == pytest.approx(mean_logits.sigmoid().numpy(), abs=1e-5)
    assert found.counts("tagging", 0.5).f1 > 0.9
    batch = collate(clips, 2, 40, 4)
    for window, same in [(1, "max"), (4, "max"), (400, "mean")]:
        outputs = []
        for changes in ({"t_operator": "max_of_means", "window": window}, {"t_operator": same}):
            model.architecture = replace(model.architecture, **changes)
            outputs.append(model.outputs(batch.features, batch.lengths).clip_logits)
        torch.testing.assert_close(*outputs)


def test_averaging_takes_the_mean_of_clips_and_of_frames_apart():
    probs = torch.tensor([[[0.9], [0.1]], [[0.1], [0.7]]])
    found = average_predictions([Predictions([p.logit()], None, [[]], 10, "max") for p in probs])
    assert found.probs[0].flatten().tolist() == pytest.approx([0.5, 0.4])
    assert found.items["tagging"][0].item() == pytest.approx(0.8)


def test_the_last_validations_weights_are_kept_for_averaging():
    recipe = Recipe(steps=4, batch_size=2, validations=4, average=2, schedule="constant", keep="last")
    recent = train(stripes(), recipe, device="cpu")[1].recent
    for steps, weights in zip((3, 4), recent, strict=True):
        expected = train(stripes(), replace(recipe, steps=steps), device="cpu")[0].state_dict()
        assert np.array_equal(weights["classify.weight"], expected["classify.weight"])
