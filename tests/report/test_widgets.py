import numpy as np
import pytest
import torch

from sedlib import POOLINGS, ctl_loss, mil_loss, pool
from sedlib.ctl.loss import boundary_probs
from sedlib.learned_pooling import family_weights, gaussian_smooth, monotonic_weights, window_means
from sedlib.report import page


@pytest.fixture
def widget(browser, shown, request):
    page.widget(getattr(request, "param", "pooling"))
    context = browser.new_context(offline=True, has_touch=True)
    tab = context.new_page()
    tab.set_content(shown[0])
    yield tab
    context.close()


def read(tab, selector, attribute):
    values = tab.eval_on_selector_all(selector, f"nodes => nodes.map(n => +n.getAttribute('{attribute}'))")
    return torch.tensor(values, dtype=torch.float64)


def sliders(tab, key):
    return read(tab, f"[data-edit={key}] [role=slider]", "aria-valuenow")


def assert_equals_library(tab, tag):
    probs, weights = (sliders(tab, key)[None, :, None] for key in ("probs", "weights"))
    for method in POOLINGS:
        attends = method == "attention"
        z, v = probs.logit().requires_grad_(), weights.log().requires_grad_()
        mil_loss(z, torch.tensor([[tag]]), method, attention_logits=v if attends else None).backward()
        expected = pool(probs, method, weights=weights if attends else None)
        torch.testing.assert_close(read(tab, f"[data-panel={method}]", "data-score"), expected.flatten())
        torch.testing.assert_close(read(tab, f"[data-panel={method}] rect", "data-push"), -z.grad.flatten())
    torch.testing.assert_close(read(tab, "[data-panel=weights] rect", "data-push"), -v.grad.flatten())


@pytest.mark.parametrize(("label", "tag"), [("Positive clip", 1), ("Negative clip", 0)])
def test_the_widget_equals_the_library_as_it_is_dragged(widget, label, tag):
    widget.get_by_label(label).check()
    for preset in ("One spike", "Faint everywhere", "Two events"):
        widget.get_by_role("button", name=preset).click()
        assert_equals_library(widget, tag)
    rng = np.random.default_rng(0)
    for key in ("probs", "weights") * 2:
        before, box = sliders(widget, key), widget.locator(f"[data-edit={key}]").bounding_box()
        start, end = [box["x"], box["y"]] + rng.random((2, 2)) * [box["width"], box["height"]]
        widget.mouse.move(*start)
        widget.mouse.down()
        widget.mouse.move(*end, steps=8)
        widget.mouse.up()
        assert not torch.equal(sliders(widget, key), before)
        assert_equals_library(widget, tag)


def test_the_widget_takes_touch_and_keys_to_its_extremes(widget):
    box = widget.locator("[data-edit=probs]").bounding_box()
    widget.touchscreen.tap(box["x"] + 5, box["y"] + box["height"] / 2)
    assert sliders(widget, "probs")[0] == pytest.approx(0.5, abs=0.011)
    widget.get_by_label("Negative clip").check()
    for key, value in [("End", 0.99), ("Home", 0.01), ("PageUp", 0.11)]:
        for slider in widget.locator("[data-edit=probs] [role=slider]").all():
            slider.press(key)
        assert sliders(widget, "probs").tolist() == [value] * 12
        assert_equals_library(widget, 0)


@pytest.mark.parametrize("widget", ["learned"], indirect=True)
@pytest.mark.parametrize(("label", "tag"), [("Positive clip", 1), ("Negative clip", 0)])
def test_the_learned_poolings_equal_the_library(widget, label, tag):
    widget.get_by_label(label).check()
    widget.locator("[data-edit=rises] [role=slider]").nth(7).press("End")
    assert_equals_library(widget, tag)
    for key, value in {"alpha": "2.5", "beta": "1.75", "sigma": "1.25", "width": "5"}.items():
        widget.locator(f"[data-set={key}]").fill(value)
    z, rises = sliders(widget, "probs")[None, :, None].logit().requires_grad_(), sliders(widget, "rises")
    blurred = gaussian_smooth(z, 1.25)
    for name, (logits, weights) in {
        "family": (z, family_weights(z, 2.5, 1.75)),
        "monotonic": (z, monotonic_weights(z, rises[None].log())),
        "means": (window_means(z, 5), None),
        "gaussian": (blurred, family_weights(blurred, 2.5, 1.75)),
        "smoothed": (blurred, None),
    }.items():
        method = "max" if weights is None else "attention"
        loss = mil_loss(logits, torch.tensor([[tag]]), method, attention_logits=weights)
        push = torch.autograd.grad(-loss, z, retain_graph=True)[0].flatten()
        torch.testing.assert_close(read(widget, f"[data-panel={name}] rect", "data-push"), push)


@pytest.mark.parametrize("widget", ["ctl"], indirect=True)
@pytest.mark.parametrize(("text", "rule"), [("Rectified delta", "delta"), ("Product rule", "product")])
def test_the_ctl_widget_equals_the_library(widget, text, rule):
    widget.get_by_label(text).check()
    cases = [
        ("Soft edges", "<car> <dog> </dog> </car>", [0, 2, 3, 1], 1),
        ("Same onset", "<car> <dog> </dog> </car>", [0, 2, 3, 1], 2),
        ("Long events", "<car> </car> <dog> </dog>", [0, 1, 2, 3], 3),
        ("Short events", "<car> </car>", [0, 1], 1),
    ]
    for preset, label, sequence, most in cases:
        widget.get_by_role("button", name=preset).click()
        widget.get_by_label(label, exact=True).check()
        widget.get_by_label(f"Concurrence {most}").check()
        box = widget.locator("[data-edit=dog]").bounding_box()
        widget.touchscreen.tap(box["x"] + 0.8 * box["width"], box["y"] + box["height"] / 2)
        widget.locator("[data-edit=car] [role=slider]").first.press("End")
        probs = torch.stack([sliders(widget, "car"), sliders(widget, "dog")], dim=1)
        assert probs[0, 0] == 1 and probs[9, 1] == pytest.approx(0.5, abs=0.02)
        loss = ctl_loss(probs[None], [sequence], max_concurrence=most, rule=rule, reduction="none")
        torch.testing.assert_close(read(widget, "[data-loss]", "data-loss"), loss)
        torch.testing.assert_close(
            read(widget, "[data-z]", "data-z"), boundary_probs(probs, rule).T.flatten()
        )
