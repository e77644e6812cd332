import os
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import team
import torch
from stripes import same_weights, stripes

from sedlib.distributed import Team
from sedlib.training.loop import train


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, team.__file__, *map(str, arguments)]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two processes are started, one of them is killed, and they are started again."""
    folder = tmp_path_factory.mktemp("team")
    killed = torchrun(folder, "kill")
    assert killed.returncode and "SIGKILL" in killed.stderr, killed.stderr
    assert torch.load(folder / "0/run.pt")["progress"]["history"][-1]["step"] == 6
    (folder / "half.pt").write_bytes((folder / "0/run.pt").read_bytes())
    finished = torchrun(folder)
    assert finished.returncode == 0, finished.stderr
    return folder


@pytest.mark.parametrize("name", team.RECIPES)
def test_two_processes_learn_what_one_does_from_the_same_batches(folder, name):
    (weights, history), (others, _) = (torch.load(folder / f"{rank}.pt")[name] for rank in (0, 1))
    torch.testing.assert_close(weights, others, rtol=0, atol=0)
    model, progress = train(stripes(), team.RECIPES[name], device="cpu")
    alone = {key: value for key, value in model.state_dict().items() if "num_batches" not in key}
    slack = 5e-4 if name == "mil" else 2e-5  # in ten layers, rounding can tip a ReLU or a pool the other way
    torch.testing.assert_close({key: weights[key] for key in alone}, alone, rtol=1e-3, atol=slack)
    for key in ("loss", "validation_loss", "active_up"):
        assert history[-1][key] == pytest.approx(progress.history[-1][key], rel=1e-3, nan_ok=True)


def test_a_killed_team_resumes_to_the_same_weights(folder):
    for rank in (0, 1):
        runs = torch.load(folder / f"{rank}.pt")
        torch.testing.assert_close(runs["resumed"], runs["whole"], rtol=0, atol=0)


def test_every_process_refuses_a_damaged_checkpoint(tmp_path):
    (tmp_path / "0").mkdir()
    (tmp_path / "0/run.pt").write_bytes(b"damaged")
    done = torchrun(tmp_path)
    assert done.returncode and "run.pt is damaged" in done.stderr and "Connection" not in done.stderr


def test_one_process_can_finish_what_two_began(folder):
    history = train(stripes(), team.LONG, device="cpu", checkpoint=folder / "half.pt")[1].history
    expected = torch.load(folder / "0.pt")["whole"][1]
    assert history[:2] == expected[:2] and history[3]["loss"] == pytest.approx(expected[3]["loss"], rel=0.02)


def test_the_first_process_alone_writes_and_all_get_the_record(folder):
    first, second = (torch.load(folder / f"{rank}.pt")["record"] for rank in (0, 1))
    assert first == second and first["provenance"]["processes"] == 2
    assert len(list(folder.glob("0/records/*.json"))) == 1
    assert not [path for path in folder.glob("1/**/*") if path.is_file()]


def test_a_batch_must_have_a_clip_for_every_process():
    with pytest.raises(ValueError, match="6 processes cannot share a batch of 5"):
        train(stripes(), team.BASE, team=Team(0, 6))


def test_batches_made_ahead_change_nothing():
    assert same_weights(*(train(stripes(), team.BASE, device="cpu", workers=n)[0] for n in (0, 2)))


GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"))


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize(
    "change", [{"loss": "ctl"}, {"network": "detector"}, {"network": "gated", "width": 0.1}]
)
def test_mixed_precision_halves_the_convolutions_alone(device, change):
    types, recipe = {}, replace(team.BASE, steps=2, validations=1, **change)

    def note(module, _, output):
        if module.training and isinstance(module, torch.nn.Conv2d | torch.nn.Linear):
            types.setdefault(type(module).__name__, set()).add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note):
        model, half = train(stripes(), recipe, device=device, mixed_precision=True)
    assert types == {"Conv2d": {torch.bfloat16}, "Linear": {torch.float32}}
    assert {parameter.dtype for parameter in model.parameters()} == {torch.float32}
    full = train(stripes(), recipe, device=device, mixed_precision=False)[1]
    assert half.history[0]["loss"] == pytest.approx(full.history[0]["loss"], rel=0.03)
