import numpy as np
import pandas as pd
import pytest
import torch
from conftest import needs_esc10

from sedlib import POOLINGS, mil_loss, pool
from sedlib.report import page
from sedlib.report.experiment import Experiment
from sedlib.report.records import PUBLISHED, find_record


@pytest.fixture
def shown(monkeypatch):
    html = []
    monkeypatch.setattr(page, "display", lambda bundle, raw: html.append(bundle["text/html"]))
    return html


def test_names_stay_text(shown):
    name = "<b>$x$"
    page.table(pd.DataFrame({name: [name]}, index=[name]), name, source=name)
    page.play({name: np.ones(1600)})
    assert all("<b>" not in html and "&lt;b&gt;$x$" in html and "mathjax_ignore" in html for html in shown)


def test_without_its_corpus_a_recording_is_a_link(shown, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path))
    page.play_recordings({"dog": "001 - Dog bark/1-100032-A.ogg"})
    page.play_example(find_record(PUBLISHED, Experiment(corpus="esc10"), 0), 0)
    assert all("<audio" not in html and "karolpiczak/ESC-10" in html for html in shown)


@needs_esc10
def test_with_its_corpus_a_recording_has_a_player_and_a_credit(shown):
    page.play_recordings({"dog": "001 - Dog bark/1-100032-A.ogg"})
    assert "data:audio/mpeg" in shown[0] and "by nfrae [CC0]" in shown[0]


@pytest.fixture
def widget(browser, shown):
    page.pooling_widget()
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
