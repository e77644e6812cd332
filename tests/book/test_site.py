"""The built book, opened from file:// in a browser with no network. Run by `make check-site`."""

import re
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

import nbformat
import pytest
from conftest import ROOT

pytestmark = pytest.mark.site
SITE = ROOT / "_build/html"
CHAPTERS = sorted(path.stem for path in ROOT.glob("notebooks/*.py"))
PAGES = [f"book/{name}" for name in sorted(path.stem for path in ROOT.glob("book/*.md"))]
PAGES += [f"book/chapters/{name}" for name in CHAPTERS] + ["book/slides", "search"]
HARMLESS = ("THEBE_JS_URL", "Got invalid theme mode")  # the theme logs these on every page
PHONE = {"width": 375, "height": 800}
# Starts each sound in turn, and waits until it has moved on.
PLAY = """async (players) => {
    for (const audio of players) {
        await audio.play();
        while (!audio.currentTime) await new Promise((resume) => setTimeout(resume, 10));
        audio.pause();
    }
}"""


@pytest.fixture
def visit(browser):
    """Opens a page, once its mathematics is drawn. Any error or failed request in it fails the test."""
    contexts, problems = [], []

    def open_page(name, **options):
        contexts.append(browser.new_context(offline=True, **options))
        tab = contexts[-1].new_page()
        tab.on("requestfailed", lambda request: problems.append(request.url))
        tab.on("pageerror", lambda error: problems.append(str(error)))
        tab.on("console", lambda message: message.type == "error" and problems.append(message.text))
        tab.goto((SITE / f"{name}.html").as_uri())
        tab.wait_for_function(
            "[...document.querySelectorAll('.math')].every(m => m.querySelector('mjx-container'))"
        )
        return tab

    yield open_page
    for context in contexts:
        context.close()
    assert not [problem for problem in problems if not any(known in problem for known in HARMLESS)]


@cache
def anchors(path):
    return {"", *re.findall(r' id="([^"]+)"', path.read_text("utf-8"))}


def is_broken(link):
    url = urlparse(link)
    path = Path(url2pathname(url.path))
    inside = path.is_file() and path.is_relative_to(SITE)
    return not inside or (path.suffix == ".html" and unquote(url.fragment) not in anchors(path))


def test_a_broken_link_would_be_noticed():
    page = (SITE / "book/claims.html").as_uri()
    assert [is_broken(page + end) for end in ("#errata", "#nowhere", "x")] == [False, True, True]


@pytest.mark.parametrize("name", PAGES)
def test_a_page_works_offline_on_a_phone(visit, name):
    tab = visit(name, viewport=PHONE)
    tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    tab.evaluate(
        "document.querySelectorAll('.toggle-hidden').forEach(d => d.classList.remove('toggle-hidden'))"
    )
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert tab.locator("mjx-merror").count() == 0

    tab.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.duration > 1)")
    tab.eval_on_selector_all("audio", PLAY)
    assert tab.evaluate(
        "[...document.querySelectorAll('article img')].every(i => i.naturalWidth && i.alt.length > 20)"
    )
    assert tab.locator("article svg[role=img]:not([aria-label])").count() == 0

    links = tab.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    assert [link for link in set(links) if link.startswith("file:") and is_broken(link)] == []
    files = tab.eval_on_selector_all(
        "img[src]:not([src^='data:'])", "images => images.map(image => image.src)"
    )
    paths = [SITE / f"{name}.html", *(Path(url2pathname(urlparse(file).path)) for file in files)]
    assert sum(path.stat().st_size for path in paths) < 3e6

    tab.evaluate(
        "document.querySelectorAll('pre, code, script, style, .math').forEach(node => node.remove())"
    )
    assert not re.findall(r"\{(?:glue|cite|numref|term)|\$\S*[\\_^]", tab.locator("body").text_content())


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("chapters/03_pooling_gradients", 24),
        ("chapters/09_ctl", 24),
        ("chapters/11_learned_pooling", 36),
        ("slides", 24),
    ],
)
def test_a_widget_takes_the_mouse_a_finger_and_the_keys_in_its_page(visit, name, count):
    tab = visit(f"book/{name}", viewport=PHONE, has_touch=True, reduced_motion="reduce")
    assert tab.locator("[id$=-widget] [role=slider]").count() == count
    editor = tab.locator("[data-edit]").first
    editor.evaluate("node => node.scrollIntoView({block: 'center', behavior: 'instant'})")
    tab.wait_for_timeout(300)
    slider, box = editor.locator("[role=slider]").first, editor.bounding_box()
    values = []
    for act in (
        lambda: tab.mouse.click(box["x"] + 5, box["y"] + 1),
        lambda: tab.touchscreen.tap(box["x"] + 5, box["y"] + box["height"] / 2),
        lambda: slider.press("ArrowRight"),
    ):
        act()
        values.append(float(slider.get_attribute("aria-valuenow")))
    assert values[0] >= 0.99 and values[1] == pytest.approx(0.5, abs=0.02)
    assert values[2] == pytest.approx(values[1] + 0.01)
    tab.wait_for_timeout(300)
    assert name in tab.url and editor.bounding_box() == box  # the arrow key has not turned the page


def test_outputs_keep_the_page_s_background_in_dark_mode(visit):
    """On the theme's light panel, captions would be light on light."""
    tab = visit(f"book/chapters/{CHAPTERS[0]}", color_scheme="dark")
    colours = "outputs => outputs.map(output => getComputedStyle(output).backgroundColor)"
    assert set(tab.eval_on_selector_all(".text_html:has(figcaption)", colours)) == {"rgba(0, 0, 0, 0)"}


def test_the_front_page_s_line_follows_its_sound(visit):
    tab = visit("book/index", reduced_motion="reduce")
    line, start = tab.locator(".sed-played i"), tab.locator(".sed-played i").bounding_box()["x"]
    tab.locator("audio").evaluate("audio => audio.currentTime = 5")
    tab.wait_for_timeout(600)
    assert 0.3 < (line.bounding_box()["x"] - start) / tab.locator(".sed-played").bounding_box()["width"] < 0.5


@pytest.mark.parametrize("size", [(1280, 720), (1024, 768)])
def test_each_slide_fits_a_projector_and_the_keys_turn_them(visit, size):
    tab = visit("book/slides", viewport={"width": size[0], "height": size[1]})
    assert set(tab.eval_on_selector_all("section", "slides => slides.map(s => s.offsetHeight)")) == {size[1]}
    for key in ("ArrowRight", "PageDown", "ArrowRight", "ArrowLeft"):
        tab.keyboard.press(key)
    assert tab.evaluate("scrollY") == 2 * size[1]


def test_the_claims_page_has_all_26_and_the_readme_their_tally(visit):
    boxes = visit("book/claims").locator("[id^=claim-]").all()
    assert [box.get_attribute("id") for box in boxes] == [f"claim-{n}" for n in range(1, 27)]
    for box in boxes:
        assert (
            re.search(r"Recorded on (esc10|arctic|finch)", box.inner_text()) and box.locator("a").count() == 1
        )
        ours = box.locator("td:last-child").all_inner_texts()
        assert ours and all(re.fullmatch(r"\S+ \(\S+\sto\s\S+\)", text) for text in ours)
    tally = Counter(re.match(r"Claim \d+: ([a-z ]+)\.", box.inner_text())[1] for box in boxes)
    sentence = "{reproduced} are reproduced, {not reproduced} are not, and {inconclusive} are inconclusive"
    assert sentence.format_map(tally) in " ".join((ROOT / "README.md").read_text("utf-8").split())


@pytest.mark.parametrize("name", CHAPTERS)
def test_every_cell_ran_and_every_solution_passed_its_check(name):
    cells = [c for c in nbformat.read(ROOT / f"book/chapters/{name}.ipynb", 4).cells if c.cell_type == "code"]
    assert all(cell.execution_count for cell in cells)
    assert not [output for cell in cells for output in cell.outputs if output.output_type == "error"]
    assert {cell.outputs[0].text for cell in cells if "check" in cell.metadata.tags} == {"Passed.\n"}


@pytest.mark.parametrize("name", CHAPTERS)
def test_the_downloads_are_plain_notebooks_with_the_page_s_exercises(name):
    student, solved = (
        "\n".join(c.source for c in nbformat.read(SITE / f"book/downloads/{kind}/{name}.ipynb", 4).cells)
        for kind in ("student", "solved")
    )
    numbers = re.findall(
        r'caption-number">Exercise (\d+)', (SITE / f"book/chapters/{name}.html").read_text("utf-8")
    )
    assert numbers and re.findall(r"### Exercise (\d+)", student) == numbers
    assert solved.count("**Solution.**") == len(numbers) and "Solution" not in student
    assert "raise NotImplementedError" in student and not re.findall(r"\{\w+:\w+\}`|```\{|\]\(\.\./", solved)


def test_no_student_notebook_needs_a_name_from_a_solution():
    folder = SITE / "book/downloads/student"
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", *folder.iterdir()]
    subprocess.run(command, check=True)
