"""Choosing a device, on machines whose GPUs are mocks."""

import pytest
import torch
from stripes import stripes

from sedlib.recipe import Recipe
from sedlib.system import devices
from sedlib.system.devices import resolve_device
from sedlib.training.loop import train

GOOD = None
OLD_CARD = RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")
OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 11040).")


@pytest.fixture
def machine(monkeypatch):
    """Fit a GPU for each fault; returns the list of those that are then tried."""

    def fit(*faults):
        tried = []

        def run_kernel(device):
            tried.append(device.index)
            if faults[device.index]:
                raise faults[device.index]

        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(faults))
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
        monkeypatch.setattr(devices, "_run_kernel", run_kernel)
        return tried

    devices._note_once.cache_clear()
    return fit


@pytest.mark.parametrize(
    ("gpus", "name", "expected"),
    [
        ([], "auto", "cpu"),
        ([OLD_DRIVER, OLD_DRIVER], "auto", "cpu"),
        ([GOOD, GOOD], "auto", "cuda:0"),
        ([OLD_CARD, GOOD], "auto", "cuda:1"),
        ([OLD_CARD, GOOD], "cuda", "cuda:1"),
        ([GOOD, GOOD], "cuda:1", "cuda:1"),
    ],
)
def test_a_gpu_is_taken_only_if_it_runs(machine, gpus, name, expected):
    machine(*gpus)
    assert resolve_device(name) == torch.device(expected)


@pytest.mark.parametrize(
    ("gpus", "name", "message"),
    [
        ([OLD_DRIVER], "cuda", "driver on your system is too old.* auto, cpu$"),
        ([OLD_CARD, GOOD], "cuda:0", "no kernel image.* auto, cpu, cuda:1$"),
        ([GOOD], "cuda:3", "there is no GPU 3.* auto, cpu, cuda:0$"),
        ([], "cuda", "finds no GPU|for the CPU only"),
        ([GOOD], "gpu", "must be one of auto, cpu, cuda, cuda:N; got 'gpu'"),
    ],
)
def test_a_gpu_that_is_asked_for_and_cannot_run_gets_one_line(machine, gpus, name, message):
    machine(*gpus)
    with pytest.raises(ValueError, match=message) as error:
        resolve_device(name)
    assert "\n" not in str(error.value)


def test_falling_back_to_the_cpu_is_mentioned_once(machine, caplog):
    machine(OLD_CARD)
    for _ in range(2):
        model, _ = train(stripes(), Recipe(steps=1, batch_size=2))
    assert model.mean.device.type == "cpu"
    assert len(caplog.messages) == 1 and "no kernel image" in caplog.messages[0]


def test_under_torchrun_a_process_takes_its_own_gpu_or_none_does(machine, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    tried = machine(GOOD, GOOD)
    assert resolve_device("auto") == torch.device("cuda:1") and tried == [1]
    machine(OLD_DRIVER, OLD_DRIVER)
    assert resolve_device("auto") == torch.device("cpu")
    machine(GOOD, OLD_CARD)
    with pytest.raises(ValueError, match="no kernel image"):
        resolve_device("auto")


def test_the_cpu_never_touches_cuda(monkeypatch):
    for name in ("device_count", "current_device", "_lazy_init", "is_bf16_supported"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, name=name, **__: pytest.fail(f"{name} was called"))
    assert train(stripes(), Recipe(steps=1, batch_size=2), device="cpu")[1].kept_step == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_the_real_kernel_fails_on_a_gpu_that_is_only_counted(monkeypatch):
    devices._run_kernel(torch.device("cpu"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert resolve_device("auto") == torch.device("cpu")
