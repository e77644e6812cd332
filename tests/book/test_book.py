"""Executing the chapters, and the downloads and slides that are made from them."""

import os

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, write_chapter
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from sedlib.book import claims
from sedlib.book.downloads import write_downloads
from sedlib.book.executing import execute_book, listed_chapters
from sedlib.book.prose import Prose
from sedlib.book.runner import reproduce
from sedlib.book.slides import make_deck
from sedlib.report import page
from sedlib.report.results import STAGING
from sedlib.report.verdicts import Claim, higher, measure


def test_only_changed_chapters_run_and_a_failure_leaves_no_page(tmp_path):
    target = tmp_path / "book/chapters/07_demo.ipynb"
    source = write_chapter(tmp_path, "# %%\nprint(open('mine.txt').read())")
    for text in ("41", "42"):
        source.with_name("mine.txt").write_text(text)
        assert execute_book([source]) == ["07_demo"] and execute_book([source]) == []
    assert nbformat.read(target, 4).cells[0].outputs[0].text == "42\n"
    for code, message in [("1 / 0", "with ZeroDivisionError"), ("import os; os._exit(1)", "process died")]:
        with pytest.raises(ValueError, match=rf"07_demo\.py failed.*{message}"):
            execute_book([write_chapter(tmp_path, f"# %%\n{code}")])
        assert not target.exists()
    assert "1 / 0" in (tmp_path / "_build/failed/07_demo.ipynb").read_text("utf-8")


def test_the_chapters_see_no_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    execute_book([write_chapter(tmp_path, "# %%\nimport os; print(os.environ['CUDA_VISIBLE_DEVICES'])")])
    assert nbformat.read(tmp_path / "book/chapters/07_demo.ipynb", 4).cells[0].outputs[0].text == "-1\n"


def test_reproducing_passes_on_its_device_and_leaves_the_environment_as_it_was(tmp_path):
    code = '# %% tags=["parameters"]\nretrain = False\ndevice = "auto"\n\n# %%\n'
    write_chapter(tmp_path, f"{code}import os\nopen('seen', 'w').write(device + os.environ['{STAGING}'])")
    before = dict(os.environ)
    reproduce(tmp_path, "07", device="cuda:1", publish_to=tmp_path / "published")
    assert (tmp_path / "notebooks/seen").read_text().startswith(f"cuda:1{tmp_path / '_build'}")
    assert dict(os.environ) == before


def test_the_table_of_contents_chooses_the_chapters_and_their_order(tmp_path):
    def listed(*names):
        entries = ", ".join(f"{{file: book/chapters/{name}}}" for name in names)
        (tmp_path / "_toc.yml").write_text(f"format: jb-book\nroot: book/index\nchapters: [{entries}]")
        return [path.stem for path in listed_chapters(tmp_path)]

    for name in ("01_a", "01_a-Copy1", "02_b"):
        write_chapter(tmp_path, "1", name)
    assert listed("02_b", "01_a") == ["02_b", "01_a"]
    for names in (["03_c"], []):
        with pytest.raises(ValueError, match=r"_toc\.yml"):
            listed(*names)


@pytest.fixture
def executed(monkeypatch):
    outputs = []

    def display(data, raw, metadata):
        outputs.append(new_output("display_data", data, metadata=metadata))

    monkeypatch.setattr(page, "display", display)
    page.quote("f1", max=61.24)
    page.table(pd.DataFrame([1]), "The first table")
    outputs.append(new_output("stream", text="The second output"))
    for number, seeds in [(2, [1.0, 2.0, 3.0]), (1, [-1.0, -2.0, -3.0])]:
        claim = Claim(
            number, "a <b", "here", (higher("", seeds, 0),), measures=[measure("gain", 4.25, seeds)]
        )
        page.verdict(claim, "Recorded on esc10")
    cells = [
        new_code_cell("x < 1", outputs=outputs, metadata={"name": "run"}),
        new_markdown_cell(
            "Words.\n\n$$a<b$$\n\n$$y_i^*$$\n\n- {glue:text}`f1_max`%", metadata={"name": "idea"}
        ),
    ]
    return {"07_demo": new_notebook(cells=cells)}


@pytest.fixture
def prose(executed):
    return Prose(executed, ROOT / "book/references.bib")


@pytest.mark.parametrize(
    ("myst", "plain"),
    [
        ("{glue:text}`f1_max`% or {glue:text}`07_demo.ipynb::f1_max:s`", "61.2% or 61.2"),
        ("{cite:t}`wang2018` {cite:p}`wang2018,joshi2018`", "Wang (2018) (Wang, 2018; Joshi et al., 2018)"),
        (
            "[here](07_demo.ipynb#part), [the\nmanual](../running.md#data)",
            "[here](07_demo.ipynb), the\nmanual",
        ),
        ("[a site](https://example.org) and $x[i](j)$", "[a site](https://example.org) and $x[i](j)$"),
    ],
)
def test_prose_needs_no_sphinx(prose, myst, plain):
    assert prose.plain(myst, "07_demo") == plain


def test_the_claims_page_has_each_verdict_with_its_interval_and_its_link(executed):
    html = claims.fragments(executed)
    first, second = html["claims"].split("Claim 2: reproduced")
    assert "Claim 1: not reproduced" in first and "chapters/07_demo.html#claim-1" in first
    # With three seeds, the interval reaches t = 2.92 standard errors of 0.577 to each side.
    assert all(text in second for text in ("4.2", "2.0 (0.3\xa0to\xa03.7)", "esc10", "a &lt;b"))
    assert "1 reproduced" in html["tally"] and "1 not reproduced" in html["tally"]


EXERCISES = '''# %% [markdown]
# :::{exercise} Think
# :label: ex-a
# Why?
# :::
#
# ````{Solution} ex-a
# :class: dropdown
# SECRET
# ```python
# SECRET
# ```
# ````
#
# ```{exercise} Write
# ```
#
# ```{solution-start} ex-b
# ```
# SECRET

# %% tags=["answer"]
import math

class Double:
  """Twice x."""
  @staticmethod
  def of(x):
    # SECRET
    return 2 * x

# %% [markdown]
# ```{solution-end}
# ```
# ![A cat](a%20cat.png)
'''


def test_students_get_signatures_and_no_solution(tmp_path, prose):
    source = write_chapter(tmp_path, EXERCISES)
    source.with_name("a cat.png").write_text("cat")
    write_downloads([source], prose, tmp_path)
    student, solved = (
        [cell.source for cell in nbformat.read(tmp_path / kind / "07_demo.ipynb", 4).cells]
        for kind in ("student", "solved")
    )
    assert student == [
        "### Exercise 1. Think\n\nWhy?",
        "*Your answer:*",
        "### Exercise 2. Write",
        'import math\n\nclass Double:\n    """Twice x."""\n\n    @staticmethod\n    def of(x):\n'
        "        raise NotImplementedError",
        "![A cat](data:image/png;base64,Y2F0)",
    ]
    assert "".join(solved).count("SECRET") == 4


@pytest.mark.parametrize(
    "text",
    [
        "# - ```{solution} ex-a\n#   SECRET\n#   ```",
        "# ```{solution} ex-a\n# ```python\n# 1\n# ```\n# SECRET\n# ```",
        "# ```{solution-start} ex-a\n# ```\n# SECRET",
        '# ```{solution} ex-a\n# ```\n\n# %% tags=["answer"]\nSECRET = 1',
    ],
)
def test_a_solution_that_cannot_be_cut_out_stops_the_build(tmp_path, prose, text):
    with pytest.raises(ValueError, match="cannot be made safe for students"):
        write_downloads([write_chapter(tmp_path, f"# %% [markdown]\n{text}")], prose, tmp_path)
    assert not list(tmp_path.glob("student/*"))


def test_slides_show_the_parts_of_cells_that_they_name(tmp_path, executed, prose):
    outline = tmp_path / "slides.yml"
    outline.write_text(
        "- {title: <i>, show: [07 idea equation 2, 07 idea list, 07 run output 2], say: $a<b$}\n"
        "- {title: Gone, show: 07 run output 9}"
    )
    html, problems = make_deck(outline, executed, prose)
    assert all(
        text in html for text in ("&lt;i&gt;", r"\[y_i^*\]", "61.2%", "The second output", r"\(a&lt;b\)")
    )
    assert "The first table" not in html and "Words" not in html
    assert len(problems) == 1 and "slide 2 shows '07 run output 9'" in problems[0]
    for text in ("- title: a: b", "- tittle: a", "7"):
        outline.write_text(text)
        with pytest.raises(ValueError, match=r"slides\.yml"):
            make_deck(outline, executed, prose)
