import itertools

import numpy as np
import pandas as pd
import pytest
from conftest import needs
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from sedlib.data import RECORDED
from sedlib.report import page, plots
from sedlib.report.experiment import Experiment, book_recipe
from sedlib.report.records import PUBLISHED, find_record


def test_names_stay_text(shown):
    name = "<b>$x$"
    page.table(pd.DataFrame({name: [name]}, index=[name]), name, source=name)
    page.play({name: np.ones(1600)})
    assert all("<b>" not in html and "&lt;b&gt;$x$" in html and "mathjax_ignore" in html for html in shown)


def test_a_variant_has_its_system_s_colour():
    assert plots.colour("ctl 2 + 3.3 mil") == plots.colour("sparse ctl") == plots.COLOURS["ctl"]


def test_a_new_system_has_a_spare_colour_that_is_the_same_in_every_process():
    ax = Figure().subplots()
    plots.seed_points(ax, {"mine": np.array([1.0, 2.0])})
    assert to_hex(ax.collections[0].get_facecolor()).upper() == plots.colour("mine") == "#004488"
    given = {plots.colour(name) for name in ["", "β = 1", *(f"idea {n}" for n in range(50))]}
    assert given == set(plots.SPARE_COLOURS) and given.isdisjoint(plots.COLOURS.values())


@pytest.mark.parametrize("red", [0.112, 0.293], ids=["protanopia", "deuteranopia"])
def test_the_spare_colours_differ_for_a_reader_who_confuses_red_and_green(red):
    """Such a reader sees, nearly, one mixture of red and green light in place of both."""
    light = np.array([to_rgb(colour) for colour in plots.SPARE_COLOURS]) ** 2.2
    seen = (light @ np.array([[red, 1 - red, 0], [0, 0, 1]]).T) ** (1 / 2.2)
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen, 2)) > 0.1


def test_without_its_corpus_a_recording_is_a_link(shown, tmp_path, monkeypatch):
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path))
    page.play_recordings({"dog": "001 - Dog bark/1-100032-A.ogg"})
    page.play_example(find_record(PUBLISHED, Experiment(corpus="esc10"), 0), 0)
    assert all("<audio" not in html and "karolpiczak/ESC-10" in html for html in shown)


@needs("esc10")
def test_with_its_corpus_a_recording_has_a_player_and_a_credit(shown):
    page.play_recordings({"dog": "001 - Dog bark/1-100032-A.ogg"})
    assert "data:audio/mpeg" in shown[0] and "by nfrae [CC0]" in shown[0]


@pytest.mark.parametrize("corpus", [pytest.param(name, marks=needs(name)) for name in RECORDED])
def test_a_continuous_recording_is_played_with_its_credit_or_linked(shown, corpus, tmp_path, monkeypatch):
    record = find_record(PUBLISHED, book_recipe(corpus, pooling="max"), 0)
    page.play_example(record, 0)
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path))
    page.play_example(record, 0)
    assert ["<audio" in html for html in shown] == [True, False]
    assert all(RECORDED[corpus].CREDIT in html and ".wav" in html for html in shown)
