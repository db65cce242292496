"""Where a computation runs."""

import torch

from ambiguity.checks import check_choice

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
        raise ValueError(f"device is {device!r}, but PyTorch finds none here. Use 'cpu' or 'auto'.")
    return chosen
