"""sedlib where numba has no cache, or a damaged one."""

import errno
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from sedlib import log_mel
from sedlib.ctl.loss import log_likelihood
from sedlib.system import caches
from sedlib.system.compiling import kernel

EVERYTHING = """
import os, torch, sedlib
from sedlib.alignment.realignment import realign
import matplotlib
print(sedlib.__file__)
print(os.environ["NUMBA_CACHE_DIR"])
print(oct(os.stat(os.path.dirname(os.environ["NUMBA_CACHE_DIR"])).st_mode & 0o777))
print(sedlib.log_mel(torch.arange(1600.0).sin(), 16000).mean().item())
print(sedlib.ctl_loss(torch.tensor([[[0.1], [0.9], [0.2]]]), [[0, 1]], reduction="none").item())
print(len(realign(torch.tensor([[[-9.0], [9], [9], [-9]]]), [[0, 1]])[0].edges))
"""


def python(code, folder, **variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG", "MPL"))}
    environment = kept | {name: str(value) for name, value in variables.items()} | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.skipif(os.name == "nt", reason="HOME does not decide where the cache is")
def test_with_nowhere_to_cache_everything_works_and_nothing_is_left(tmp_path):
    """A file stands where each folder would be made, since that stops root too."""
    install, scratch = tmp_path / "install", tmp_path / "tmp"
    for name in ("sedlib", "librosa"):
        source = Path(find_spec(name).origin).parent
        shutil.copytree(source, install / name, ignore=shutil.ignore_patterns("__pycache__", "records"))
    for package in list(install.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    scratch.mkdir()

    done = python(EVERYTHING, install, HOME=tmp_path / "home", TMPDIR=scratch, PYTHONPATH=install)
    assert done.returncode == 0 and "matplotlib" not in done.stderr.lower(), done.stderr
    source, cache, mode, level, loss, edges = done.stdout.splitlines()
    assert Path(source).is_relative_to(install) and Path(cache).is_relative_to(scratch) and mode == "0o700"
    assert float(level) == pytest.approx(log_mel(torch.arange(1600.0).sin(), 16000).mean().item(), abs=1e-3)
    assert float(loss) == pytest.approx(-log_likelihood(torch.tensor([[0.1], [0.9], [0.2]]), [0, 1]).item())
    assert edges == "2" and not list(scratch.glob("sedlib-*"))


@pytest.mark.parametrize("writable", ["home", "install", "chosen"])
def test_a_cache_that_works_is_left_alone(tmp_path, monkeypatch, writable):
    (tmp_path / "file").touch()
    places = {name: tmp_path / "file" / name for name in ("home", "install", "chosen")} | {writable: tmp_path}
    spec = type("Spec", (), {"origin": places["install"] / "__init__.py"})
    monkeypatch.setattr(caches, "find_spec", lambda name: spec)
    monkeypatch.setattr(caches, "user_cache_path", lambda name: places["home"] / name)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(places["chosen"]))
    monkeypatch.setenv("MPLCONFIGDIR", "mine")
    before = dict(os.environ)
    caches.provide_caches()
    assert dict(os.environ) == before


def test_librosa_s_filters_keep_nothing_in_the_cache_that_could_be_damaged(tmp_path):
    code = "import sedlib, torch; print(len(sedlib.log_mel(torch.ones(1600), 16000)))"
    assert python(code, tmp_path, NUMBA_CACHE_DIR=tmp_path).stdout == "4\n"
    assert not list(tmp_path.rglob("*.nb?"))


def twice(x):
    return 2 * x


@pytest.fixture
def numba_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.core.config.CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("content", [b"", b"\0" * 100])
def test_a_kernel_mends_its_damaged_cache(numba_cache, suffix, content):
    assert kernel()(twice)(1) == 2
    (path,) = numba_cache.rglob(f"*.{suffix}")
    path.write_bytes(content)
    mending, later = kernel()(twice), kernel()(twice)
    assert mending(2) == 4 and not mending.stats.cache_hits
    assert later(3) == 6 and later.stats.cache_hits


def test_a_kernel_runs_on_a_full_disk(numba_cache, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._open_for_write", full)
    assert kernel()(twice)(4) == 8 and not list(numba_cache.rglob("*.nb?"))
