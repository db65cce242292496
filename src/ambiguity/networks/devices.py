"""Where a computation runs."""

import torch

from ambiguity.checks import InputError, check_choice

DEVICES = ("auto", "cpu", "cuda", "mps")


def resolve(device: str | torch.device) -> torch.device:
    """The device that a setting names; `auto` is CUDA where there is one, else the CPU."""
    if isinstance(device, torch.device):
        return device
    check_choice("device", device.partition(":")[0], DEVICES)
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    chosen = torch.device(device)
    if not torch.get_device_module(chosen).is_available():
        raise InputError(f"device is {device!r}, but PyTorch finds none here. Use 'cpu' or 'auto'.")
    return chosen


def gains_from_bfloat16(device: torch.device) -> bool:
    """Does the hardware multiply in bfloat16? Where that is emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
