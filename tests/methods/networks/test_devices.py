import subprocess
import sys
from contextlib import contextmanager

import pytest
import torch

from ambiguity.checks import InputError
from ambiguity.methods.networks.devices import gains_from_bfloat16, resolve, usable_gpus

TOO_OLD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def gpus(monkeypatch):
    """Pretend to have a GPU for each flag: true works, and false is too old for this PyTorch."""
    ones = torch.ones

    def pretend(*working):
        def make(size, device):
            if device.type == "cuda" and not working[device.index or 0]:
                raise RuntimeError(f"{TOO_OLD}\nFor debugging, consider …")
            return ones(size)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(working))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(working))
        monkeypatch.setattr(torch, "ones", make)

    return pretend


def test_without_a_gpu_auto_is_the_cpu_and_warns_of_nothing(gpus):
    gpus()
    assert resolve("auto") == torch.device("cpu")
    assert usable_gpus() == []


def test_auto_goes_on_with_the_cpu_after_a_warning(gpus):
    gpus(False)
    with pytest.warns(UserWarning, match=f"cannot use GPU 0.*{TOO_OLD}$"):
        assert resolve("auto") == torch.device("cpu")


def test_only_the_gpus_that_compute_are_used(gpus):
    gpus(False, True, True)
    with pytest.warns(UserWarning, match="GPU 0"):
        assert usable_gpus() == [1, 2]
    with pytest.warns(UserWarning, match="GPU 0"):
        assert resolve("auto") == torch.device("cuda", 1)


def test_a_gpu_that_was_asked_for_and_fails_is_an_error(gpus):
    gpus(False)
    with pytest.raises(InputError, match=TOO_OLD):
        resolve("cuda")


def test_bfloat16_is_asked_of_the_chosen_gpu(monkeypatch):
    current = [0]

    @contextmanager
    def chosen(device):
        current.append(device.index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", chosen)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: current[-1] == 1)
    assert [gains_from_bfloat16(torch.device("cuda", index)) for index in (0, 1)] == [False, True]


@pytest.mark.gpu
def test_a_real_gpu_is_found():
    assert resolve("auto") == torch.device("cuda", usable_gpus()[0])


def test_the_users_float32_precision_is_overridden_and_put_back():
    """In a process of its own, as PyTorch cannot go back to its default settings."""
    program = """
import torch
from ambiguity.methods.networks.devices import deterministic_cudnn, full_float32
top = torch.backends
levels = [top.cudnn.conv, top.cuda.matmul, top.mkldnn.conv, top.mkldnn.matmul, top.cudnn.rnn]
def precisions():
    return [level.fp32_precision for level in levels]
top.cudnn.allow_tf32 = True  # which sets its convolutions and its RNNs themselves
for level, value in [(top, "none"), (top, "ieee"), (top, "tf32"), (levels[3], "bf16")]:
    level.fp32_precision = value
    before = precisions()
    with full_float32(), deterministic_cudnn():
        assert set(precisions()) == {"ieee"} and top.cudnn.deterministic
    assert precisions() == before and not top.cudnn.deterministic
top.fp32_precision = "ieee"
assert precisions()[1:4] == ["ieee", "ieee", "bf16"]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
