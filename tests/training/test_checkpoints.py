import errno
import io
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from stripes import same_weights, stripes

from sedlib.distillation import Lessons, distil
from sedlib.embeddings import SoundNet
from sedlib.recipe import Recipe
from sedlib.report.records import read_tensors, write_tensors
from sedlib.training.checkpoints import read_checkpoint, save_checkpoint
from sedlib.training.loop import train

TINY = Recipe(steps=2, batch_size=2, validations=2)


def run_training(path, **options):
    return train(stripes(), TINY, device="cpu", checkpoint=path, **options)[0]


def run_distillation(path):
    lessons = Lessons(lambda _: np.arange(160000, dtype="f") % 2, [[torch.eye(2).repeat(50, 1)]])
    recipe = Recipe(steps=1, batch_size=2)
    distil(SoundNet("SN-F", [2]), lessons, lessons, recipe, dense=False, seed=0, checkpoint=path)


@pytest.fixture(scope="module", params=[run_training, run_distillation])
def saved(request, tmp_path_factory):
    """A way to train, and the contents of its checkpoint."""
    path = tmp_path_factory.mktemp("saved") / "run.pt"
    request.param(path)
    return request.param, path.read_bytes()


def serialised(state):
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def with_weight(value):
    def spoil(content):
        state = torch.load(io.BytesIO(content))
        weights = state["model"] if isinstance(state, dict) else state[1]
        next(tensor for tensor in weights.values() if tensor.ndim > 1).fill_(value)
        return serialised(state)

    return spoil


def zeroed(content):
    middle = len(content) // 2
    return content[:middle] + bytes(4096) + content[middle + 4096 :]


DAMAGE = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "zeroed": zeroed,
    "text": lambda content: b"<html>",
    "a tensor": lambda content: serialised(torch.ones(3)),
    "none": lambda content: serialised(None),
    "other weights": lambda content: serialised(torch.nn.Linear(2, 2).state_dict()),
    "code": lambda content: serialised(Path("a")),
    "nan": with_weight(torch.nan),
    "infinite": with_weight(torch.inf),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_gets_one_line_and_is_kept(saved, tmp_path, damage):
    (run, content), path = saved, tmp_path / "run.pt"
    spoilt = DAMAGE[damage](content)
    path.write_bytes(spoilt)
    with pytest.raises(ValueError, match=r"is damaged.*delete it") as error:
        run(path)
    assert str(error.value).startswith(str(path)) and "\n" not in str(error.value)
    assert path.read_bytes() == spoilt


def test_no_changed_byte_gives_other_values(tmp_path):
    path, state = tmp_path / "run.pt", {"weights": torch.arange(1.0, 9), "rates": [0.5, 3]}
    save_checkpoint(path, state)
    content, refused = path.read_bytes(), 0
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x10]) + content[place + 1 :])
        try:
            torch.testing.assert_close(read_checkpoint(path), state, rtol=0, atol=0)
        except ValueError:
            refused += 1
    assert refused > 200  # the rest is padding and dates


def test_a_checkpoint_that_torch_wrote_to_a_path_resumes_to_the_bit(tmp_path):
    """As the first release wrote them."""

    def stop(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_training(tmp_path / "new.pt", report=stop)
    torch.save(torch.load(tmp_path / "new.pt"), tmp_path / ".old.part.pt")
    rows = []
    assert same_weights(run_training(tmp_path / ".old.part.pt", report=rows.append), run_training(None))
    assert [row["step"] for row in rows] == [2]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize(
    "write", [run_training, run_distillation, lambda path: write_tensors(path, {"a": torch.ones(9)})]
)
def test_a_full_disk_is_an_os_error(tmp_path, monkeypatch, write):
    def fill(path, content):
        with open("/dev/full", "wb") as file:
            file.write(content)

    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(OSError) as error:
        write(tmp_path / "out" / "run.pt")
    assert error.value.errno == errno.ENOSPC and not list((tmp_path / "out").iterdir())


def test_a_run_s_tensors_read_back_or_are_named(tmp_path):
    path = tmp_path / "weights.safetensors"
    write_tensors(path, {"a": torch.eye(2).T})
    assert read_tensors(path)["a"].tolist() == [[1, 0], [0, 1]]
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ValueError, match=r"weights\.safetensors is damaged"):
        read_tensors(path)
