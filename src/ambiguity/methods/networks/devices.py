"""Where a computation runs."""

import warnings

import torch

from ambiguity.checks import InputError, check_choice

DEVICES = ("auto", "cpu", "cuda", "mps")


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
