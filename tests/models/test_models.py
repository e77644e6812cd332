import numpy as np
import pytest
import torch
import torch.nn.functional as F

from sedlib import build_model, log_mel, mil_loss
from sedlib.models.architectures import Conv
from sedlib.models.crnn import PRESETS


@pytest.mark.parametrize(
    ("preset", "classes", "millions"), [("fig_3_4b", 17, 0.94), ("talnet", 527, 9.98), ("paper", 35, 2.78)]
)
def test_presets_have_the_size_of_the_thesis_s_networks(preset, classes, millions):
    model = build_model(preset, classes=classes)
    # The thesis's convolutions also have the biases that batch normalisation cancels.
    biases = sum(conv.maps for conv in model.architecture.convs) * model.architecture.batch_norm
    assert round((sum(p.numel() for p in model.parameters()) + biases) / 1e6, 2) == millions
    assert model(torch.zeros(1, 400, 64)).shape == (1, 100, classes)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("frames", [1, 21, 22, 24])
@pytest.mark.parametrize("training", [False, True])
def test_padding_changes_neither_logits_nor_gradients(preset, frames, training):
    torch.manual_seed(0)
    model = build_model(preset, classes=3).double().train(training)
    model.mean.fill_(-3)
    features = torch.randn(2, frames, 64, dtype=torch.float64)
    results = []
    for inputs in (features, F.pad(features, (0, 0, 0, 9), value=torch.nan)):
        out = model.outputs(inputs, [frames, frames])
        loss = mil_loss(out.logits, torch.eye(2, 3), "linear", lengths=out.lengths)
        results.append((out.logits[:, : out.lengths[0]], torch.autograd.grad(loss, next(model.parameters()))))
    assert results[0][0].shape[1] == -(-frames // model.architecture.stride)
    torch.testing.assert_close(*results)


def test_features_of_a_float64_waveform_are_accepted():
    assert build_model("small", classes=2)(log_mel(np.zeros((1, 16000)), 16000)).shape == (1, 10, 2)


def test_a_clip_scores_the_same_beside_a_longer_one():
    model, features = build_model("small", classes=3).eval(), torch.randn(2, 50, 64)
    torch.testing.assert_close(model(features, [30, 50])[0, :8], model(features[:1, :30])[0])


def test_architecture_can_be_changed_for_other_frame_rates():
    model = build_model("small", classes=2, bands=40, convs=(Conv(4, (1, 3)),), batch_norm=False)
    assert model.architecture.stride == 1 and model(torch.zeros(1, 17, 40)).shape == (1, 17, 2)


def test_one_seed_starts_every_pooling_from_the_same_weights():
    models = []
    for attention in (False, True):
        torch.manual_seed(0)
        models.append(build_model("small", classes=3, attention=attention, output_bias=-2).state_dict())
    assert all(torch.equal(value, models[1][name]) for name, value in models[0].items())
    assert models[1]["classify.bias"].tolist() == [-2] * 3 and not models[1]["attend.bias"].any()


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"small, .*fig_3_4b, talnet"):
        build_model("resnet", classes=2)


def test_a_network_that_reaches_no_other_frame_scores_each_alone():
    model = build_model("embedding_detector", classes=2, bands=4, convs=(Conv(32, kernel=1),)).eval()
    features = torch.randn(1, 5, 4, generator=torch.Generator().manual_seed(0))
    logits = model(features)
    assert logits.all()
    torch.testing.assert_close(logits[0], model(features.transpose(0, 1))[:, 0])
