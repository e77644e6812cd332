"""The API reference names what exists, and has all that the chapters take from `sedlib.report`."""

import ast
import re
import subprocess
import sys
from pkgutil import resolve_name

import pytest
from conftest import ROOT

import sedlib
from sedlib import report
from sedlib.report import claims

REFERENCE = (ROOT / "book/api.md").read_text("utf-8")
NAMES = sorted(set(re.findall(r"\bsedlib(?:\.\w+)+", REFERENCE)))


def test_every_name_imports():
    members = [
        f"{owner}.{member}"
        for owner, listed in re.findall(r":: (\S+)\n +:members: (.+)", REFERENCE)
        for member in listed.split(", ")
    ]
    assert "sedlib.fit" in NAMES and "sedlib.Detector.load" in members
    for name in NAMES + members:
        resolve_name(name)


@pytest.mark.parametrize(
    ("package", "modules"),
    [
        (sedlib, {"fitting": "fit", "aligning": "align", "scoring": "evaluate"}),
        (sedlib, {"recipe": "Recipe", "training": "train", "evaluation": "predict"}),
        (report, {"experiment": "Experiment Trial book_recipe", "pretraining": "Pretraining load_soundnet"}),
        (report, {"results": "Results get_results", "runs": "load_model load_predictions"}),
        (report, {"records": "Record", "verdicts": "Claim Comparison correlated higher level"}),
        (report, {"headline": "STEADY"}),
    ],
)
def test_a_short_name_is_the_one_in_its_module(package, modules):
    for module, names in modules.items():
        for name in names.split():
            assert getattr(package, name) is resolve_name(f"{package.__name__}.{module}:{name}")


@pytest.mark.parametrize("package", [report, claims], ids=lambda package: package.__name__)
def test_all_that_the_report_offers_is_documented(package):
    documented = {".".join(name.split(".")[: package.__name__.count(".") + 2]) for name in NAMES}
    assert {f"{package.__name__}.{name}" for name in package.__all__} <= documented


@pytest.mark.parametrize("source", sorted(ROOT.glob("notebooks/*.py")), ids=lambda path: path.stem)
def test_a_chapter_takes_the_report_s_public_names_in_two_imports_at_most(source):
    nodes = ast.walk(ast.parse(source.read_bytes()))
    imports = [n for n in nodes if isinstance(n, ast.ImportFrom) and n.module.startswith("sedlib.report")]
    assert [node.module for node in imports] in (["sedlib.report"], ["sedlib.report", "sedlib.report.claims"])
    for node in imports:
        assert {alias.name for alias in node.names} <= set(resolve_name(node.module).__all__)


def test_the_report_loads_nothing_until_it_is_asked_and_no_plotting_to_train():
    program = (
        "import sys, sedlib.report; assert 'torch' not in sys.modules; "
        "sedlib.report.get_results, sedlib.report.Experiment; "
        "assert not {'matplotlib', 'IPython'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
