"""The built book, opened from file:// in a browser with no network. Run by `make check-site`."""

from pathlib import Path
from urllib.parse import urldefrag, urlparse
from urllib.request import url2pathname

import nbformat
import pytest
from conftest import ROOT

pytestmark = pytest.mark.site
CHAPTERS = sorted(path.stem for path in ROOT.glob("notebooks/*.py"))
PAGES = sorted(path.stem for path in ROOT.glob("book/*.md")) + [f"chapters/{name}" for name in CHAPTERS]
HARMLESS = ("THEBE_JS_URL", "Got invalid theme mode")  # the theme logs these on every page


@pytest.mark.parametrize("name", CHAPTERS)
def test_every_cell_ran_without_error(name):
    cells = [c for c in nbformat.read(ROOT / f"book/chapters/{name}.ipynb", 4).cells if c.cell_type == "code"]
    assert all(cell.execution_count for cell in cells)
    assert not [output for cell in cells for output in cell.outputs if output.output_type == "error"]


@pytest.mark.parametrize("name", PAGES)
def test_a_page_works_offline_on_a_phone(browser, name):
    path = ROOT / f"_build/html/book/{name}.html"
    problems = []
    with browser.new_context(offline=True, viewport={"width": 375, "height": 800}) as context:
        tab = context.new_page()
        tab.on("requestfailed", lambda request: problems.append(request.url))
        tab.on("pageerror", lambda error: problems.append(str(error)))
        tab.on("console", lambda message: message.type == "error" and problems.append(message.text))
        tab.goto(path.as_uri())
        tab.wait_for_function(
            "[...document.querySelectorAll('.math')].every(m => m.querySelector('mjx-container'))"
        )
        tab.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.duration > 1)")
        assert not [problem for problem in problems if not any(known in problem for known in HARMLESS)]
        assert tab.locator("mjx-merror").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth") <= 375
        assert tab.evaluate(
            "[...document.querySelectorAll('article img')].every(i => i.naturalWidth && i.alt)"
        )
        sliders = {"chapters/03": 24, "chapters/09": 24, "chapters/11": 36}.get(name[:11], 0)
        assert tab.locator("[id$=-widget] [role=slider]").count() == sliders
        links = tab.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    local = {url2pathname(urlparse(urldefrag(link).url).path) for link in links if link.startswith("file:")}
    assert [target for target in local if not Path(target).exists()] == []
    assert path.stat().st_size < 3e6


def test_outputs_keep_the_page_s_background_in_dark_mode(browser):
    """On the theme's light panel, captions would be light on light."""
    with browser.new_context(offline=True, color_scheme="dark") as context:
        tab = context.new_page()
        tab.goto((ROOT / f"_build/html/book/chapters/{CHAPTERS[0]}.html").as_uri())
        colours = "outputs => outputs.map(output => getComputedStyle(output).backgroundColor)"
        assert set(tab.eval_on_selector_all(".text_html:has(figcaption)", colours)) == {"rgba(0, 0, 0, 0)"}


def test_arrow_keys_move_the_widget_and_do_not_turn_the_page(browser):
    with browser.new_context(offline=True) as context:
        tab = context.new_page()
        tab.goto((ROOT / "_build/html/book/chapters/03_pooling_gradients.html").as_uri())
        slider = tab.locator("#pooling-widget [role=slider]").first
        slider.press("ArrowRight")
        tab.wait_for_timeout(300)
        assert "03_" in tab.url and slider.get_attribute("aria-valuenow") == "0.06"
