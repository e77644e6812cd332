"""The command line, and the top of the package, load only what is used."""

import subprocess
import sys

import sedlib
from sedlib import cli
from sedlib.detection.files import FORMATS
from sedlib.labelfiles.labels import UNLISTED


def loaded_by(code, *modules):
    code += f"\nimport sys; print(*sorted(set({modules}) & set(sys.modules)), file=sys.stderr)"
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stderr.split()


def test_parsing_loads_no_numpy():
    assert loaded_by("from sedlib import cli; cli._parser().format_help()", "numpy", "torch") == []


def test_evaluate_loads_no_torch(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("filename,onset,offset,event_label\na,1,2,A\na,1.1,2,B\n")
    code = f"from sedlib.cli import main; main(['evaluate', {str(table)!r}, {str(table)!r}])"
    assert loaded_by(code, "numpy", "torch", "av", "pandas") == ["numpy"]


def test_the_parser_offers_the_library_s_choices():
    assert (tuple(FORMATS), UNLISTED) == (cli.FORMATS, cli.UNLISTED)


def test_the_top_level_names_are_those_of_their_modules():
    homes = {"fit": "fitting", "align": "aligning", "evaluate": "scoring", "train": "training"}
    for name, module in (homes | {"Recipe": "recipe", "predict": "evaluation"}).items():
        assert getattr(sedlib, name) is getattr(sys.modules[f"sedlib.{module}"], name)
    assert all(getattr(sedlib, name) is not None for name in dir(sedlib)) and sedlib.__version__
