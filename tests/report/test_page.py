import numpy as np
import pandas as pd
import pytest
from conftest import needs

from sedlib.data import RECORDED
from sedlib.report import page
from sedlib.report.experiment import Experiment, book_recipe
from sedlib.report.records import PUBLISHED, find_record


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
