"""Where a computation runs."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock
from typing import Any

import torch

from ambiguity.checks import InputError, check_choice

DEVICES = ("auto", "cpu", "cuda", "mps")
_PRECISION_TURN = RLock()


def resolve(device: str | torch.device) -> torch.device:
    """Return the device that a setting names. `auto` is the first working GPU, or the CPU."""
    if isinstance(device, torch.device):
        return device
    check_choice("device", device.partition(":")[0], DEVICES)
    if device == "auto":
        first = next(filter(_is_usable, range(torch.cuda.device_count())), None)
        return torch.device("cpu") if first is None else torch.device("cuda", first)
    chosen = torch.device(device)
    if not torch.get_device_module(chosen).is_available():
        raise InputError(f"device is {device!r}, but PyTorch finds none here. Use 'cpu' or 'auto'.")
    if fault := _fault(chosen):
        raise InputError(f"device is {device!r}, but PyTorch cannot use it: {fault}")
    return chosen


def usable_gpus() -> list[int]:
    """Return the indices of the CUDA devices that work, and warn of each that does not."""
    return [index for index in range(torch.cuda.device_count()) if _is_usable(index)]


def gains_from_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware has native bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):  # it asks the current one
            return torch.cuda.is_bf16_supported(including_emulation=False)
    # PyTorch 2.9 has no public name for this.
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def full_float32() -> Iterator[None]:
    """Compute in IEEE float32, whatever the user has allowed. TF32 keeps only three digits.

    The settings are global, so threads take turns. Each inherits from the one above it unless it
    was set itself, so going from the top down changes only those that can be put back exactly.
    """
    top: Any = torch.backends
    on_gpu = [top.cudnn, top.cudnn.conv, top.cudnn.rnn, top.cuda.matmul]
    levels = [top, *on_gpu, top.mkldnn.conv, top.mkldnn.matmul]
    with _PRECISION_TURN, ExitStack() as changes:
        for level in levels:
            if level.fp32_precision != "ieee":
                changes.enter_context(_changed(level, "fp32_precision", "ieee"))
        yield


@contextmanager
def deterministic_cudnn() -> Iterator[None]:
    """Use only those of cuDNN's algorithms whose sums have a fixed order.

    `cudnn.flags` would do, but it fails once the user has set any `fp32_precision`.
    """
    cudnn = torch.backends.cudnn
    with _changed(cudnn, "benchmark", False), _changed(cudnn, "deterministic", True):
        yield


@contextmanager
def exact_arithmetic(device: torch.device) -> Iterator[None]:
    """Make CUDA round as finely as a CPU does, and alike in every run.

    By default cuDNN convolves in TF32. Other devices are left alone.
    """
    if device.type != "cuda":
        yield
        return
    with full_float32(), deterministic_cudnn():
        yield


@contextmanager
def _changed(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def _is_usable(index: int) -> bool:
    fault = _fault(torch.device("cuda", index))
    if fault:
        warnings.warn(f"PyTorch cannot use GPU {index}, so it is left out: {fault}", stacklevel=2)
    return not fault


def _fault(device: torch.device) -> str | None:
    """Return the error that a small operation raises on the device, or None if it works.

    PyTorch lists a GPU even if it or its driver is too old.
    """
    try:
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0]
    return None
