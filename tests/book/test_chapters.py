import json
import subprocess
import sys
import time
from dataclasses import replace

import jupytext
import nbformat
import papermill
import pytest
from conftest import ROOT, write_chapter
from youtube import write_both

from sedlib.book.runner import reproduce
from sedlib.data import MIXED
from sedlib.embeddings.soundnet import VARIANTS
from sedlib.report import thesis
from sedlib.report.experiment import book_recipe
from sedlib.report.parameters import read_parameters
from sedlib.report.pretraining import Pretraining
from sedlib.training.loop import train

DEFAULTS = {"corpus": "esc10", "scale": "book", "seeds": None, "device": "auto", "retrain": False}


def read(**changes):
    return read_parameters(DEFAULTS | changes, book_seeds=5)


def test_parameters_are_read_as_papermill_passes_them():
    assert [read(retrain=value).retrain for value in ("false", "true", True, 0)] == [False, True, True, False]
    seeds = [read(seeds=value).seeds for value in (None, 2, "[3, 7]", "7,3", [4])]
    assert seeds == [[0, 1, 2, 3, 4], [0, 1], [3, 7], [3, 7], [4]]
    assert read(scale="quick").seeds == [0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"corpus": "esc50"}, "synthetic, esc10"),
        ({"scale": "big"}, "quick, book, paper"),
        ({"device": "cuda:99"}, "auto, cpu"),
        ({"retrain": "maybe"}, "true, yes"),
        *(({"seeds": seeds}, "a count") for seeds in (0, -1, 1.5, "[1, 1]", "many")),
    ],
)
def test_a_bad_value_lists_the_good_ones(change, message):
    with pytest.raises(ValueError, match=message):
        read(**change)


def test_a_misspelt_parameter_stops_the_chapter(tmp_path):
    with pytest.raises(
        papermill.PapermillExecutionError, match="corpus, scale, seeds, device, retrain; got 'seed'"
    ):
        papermill.execute_notebook(ROOT / "notebooks/05_five_poolings.ipynb", None, {"seed": 3}, cwd=tmp_path)


@pytest.mark.parametrize("source", sorted(ROOT.glob("notebooks/*.py")), ids=lambda path: path.stem)
def test_each_notebook_equals_its_source_and_holds_no_output(source):
    notebook = nbformat.read(source.with_suffix(".ipynb"), 4)
    cells = [[(c.source, c.metadata.get("tags")) for c in n.cells] for n in (notebook, jupytext.read(source))]
    assert cells[0] == cells[1], "run `make notebooks`"
    assert notebook.metadata.kernelspec.name == "python3" and not any(
        c.get("outputs") for c in notebook.cells
    )


def declared(chapter, **changes):
    """The systems of each of a chapter's experiments, from the cells that declare them."""
    namespace = {"chosen": read(**changes), "MIXED": MIXED, "thesis": thesis, "book_recipe": book_recipe}
    namespace |= {"replace": replace}
    for cell in jupytext.read(next(ROOT.glob(f"notebooks/{chapter}_*.py"))).cells:
        if cell.cell_type == "code" and "= book_recipe(" in cell.source:
            exec(cell.source, namespace)
            yield namespace["systems"]


@pytest.mark.parametrize(
    ("chapter", "part", "system", "expected"),
    [
        ("04", 0, "ctc_labels", ("tedlium", "sgd", 3, 64, 48000)),
        ("04", 1, "noisy_or", ("fig_3_4a", "sgd", 0.3, 100, 12500)),
        ("05", 0, "linear", ("fig_3_4b", "adam", 3e-4, 100, 12500)),
        ("06", 0, "linear", ("talnet", "adam", 1e-3, 250, 20000)),
        ("07", 0, "benchmark", ("gated", "adam", 1e-3, 44, 3000)),
        ("08", 0, "ctc", ("paper", "adam", 1e-3, 500, 20000)),
        ("09", 0, "ctl 2 + 3.3 mil", ("paper", "adam", 1e-3, 500, 20000)),
    ],
)
def test_the_paper_scale_is_the_thesis_s_recipe_and_trains(chapter, part, system, expected):
    systems = list(declared(chapter, scale="paper", corpus="synthetic"))[part]
    found = systems[system]
    assert (found.network, found.optimizer, found.learning_rate, found.batch_size, found.steps) == expected
    assert {other.width for other in systems.values()} == {1}
    for one in ({other.network: other for other in systems.values()} | {found.network: found}).values():
        short = replace(one, steps=1, batch_size=2, held_out=2)
        corpus = short.load_corpus()
        few = replace(corpus, splits=corpus.splits | {"train": replace(corpus.splits["train"], size=4)})
        assert 0 < train(few, short)[1].history[0]["loss"] < 100


def test_chapter_10_at_paper_scale_has_the_thesis_s_recipes_and_its_networks_learn():
    namespace = {"chosen": read(scale="paper", corpus="synthetic"), "MIXED": MIXED, "OFFICIAL": ()}
    namespace |= {"thesis": thesis, "book_recipe": book_recipe, "replace": replace}
    namespace |= {"Pretraining": Pretraining, "VARIANTS": VARIANTS}
    for cell in jupytext.read(ROOT / "notebooks/10_transfer.py").cells:
        if cell.source.startswith(("SOURCES =", "BORROWED =")):
            exec(cell.source, namespace)
    source, parts = namespace["sources"]["SN-R"], namespace["parts"]
    assert (source.optimizer, source.batch_size, source.build().groups) == ("adam", 64, [1000, 401])
    systems = parts["5.1"]["VGGish"], parts["5.2"]["VGGish"], parts["VGGish"]["ctl"]
    assert [(s.network, s.width, s.learning_rate, s.batch_size, s.steps) for s in systems] == [
        ("fig_5_6", 1, 3e-4, 100, 17500),
        ("fig_5_7", 1, 1e-3, 500, 20000),
        ("fig_5_8", 1, 1e-3, 500, 20000),
    ]
    for system in systems:
        short = replace(system, features="logmel", steps=1, batch_size=2, held_out=2, clips=4)
        assert 0 < train(short.load_corpus(), short)[1].history[0]["loss"] < 100


def test_a_chapter_refuses_at_once_an_official_corpus_that_it_cannot_score():
    with pytest.raises(ValueError, match="needs event times that audioset lacks"):
        read_parameters(DEFAULTS | {"corpus": "audioset"}, book_seeds=3, official=["dcase2017"])


def test_only_a_chapter_of_several_corpora_takes_none():
    assert read_parameters(DEFAULTS | {"corpus": None}, book_seeds=3, several_corpora=True).corpus is None
    with pytest.raises(ValueError, match="synthetic, esc10, arctic, finch"):
        read(corpus=None)


def test_reproducing_trains_and_publishes(tmp_path):
    write_chapter(
        tmp_path,
        '# %% tags=["parameters"]\nretrain = False\n\n# %%\n'
        "from sedlib.report.experiment import Experiment\nfrom sedlib.report.results import get_results\n"
        "get_results({'a': Experiment(steps=1, batch_size=2, held_out=4)}, seeds=[1], retrain=retrain)",
    )
    with pytest.raises(ValueError, match="one that trains: 07"):
        reproduce(tmp_path, "05")
    reproduce(tmp_path, "7", publish_to=tmp_path / "published")
    (path,) = (tmp_path / "published").iterdir()
    assert json.loads(path.read_text())["config"]["steps"] == 1
    assert not list(tmp_path.glob("_build/reproduce/*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    sorted(path.stem for path in ROOT.glob("notebooks/*.py") if "\nretrain = " in path.read_text("utf-8")),
)
def test_the_quick_scale_trains_live_from_any_folder_with_no_data(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path / "nothing"))
    options = ["-p", "corpus", "synthetic", "-p", "scale", "quick", "-p", "retrain", "True"]
    started = time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "papermill",
        ROOT / f"notebooks/{name}.ipynb",
        "out.ipynb",
        *options,
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    print(f"The quick scale took {time.perf_counter() - started:.0f} s")
    text = (tmp_path / "out.ipynb").read_text(encoding="utf-8")
    assert "Live on synthetic, 1 seed" in text and "Recorded on" not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "corpus"),
    [
        ("05_five_poolings", "dcase2017"),
        ("06_talnet", "audioset"),
        ("07_time_aggregation", "dcase2017"),
        ("10_transfer", "dcase2017"),
    ],
)
def test_a_chapter_runs_to_its_end_on_a_stand_in_for_its_paper_s_corpus(
    name, corpus, tmp_path, monkeypatch, shown
):
    """In this process, and with every run cut to two steps."""
    write_both(tmp_path / "data", size=60)
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path / "data"))
    monkeypatch.setattr("joblib.cpu_count", lambda **_: 1)
    monkeypatch.setattr(
        "sedlib.report.experiment.book_recipe",
        lambda *given, **changes: book_recipe(*given, **changes | {"steps": 2, "batch_size": 4}),
    )
    namespace = {}
    for cell in jupytext.read(ROOT / f"notebooks/{name}.py").cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
            if "parameters" in cell.metadata.get("tags", ()):
                namespace.update(corpus=corpus, scale="quick")
    assert f"Live on {corpus}, 1 seed" in "".join(shown) and "Recorded on" not in "".join(shown)
