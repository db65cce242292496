"""Seeded randomness that leaves the caller's generators as they were."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

# A user's model may draw from any of the three global generators, NumPy's legacy one included.
# ruff: noqa: NPY002


@contextmanager
def seeded(device: torch.device, *entropy: int) -> Iterator[None]:
    """Seed every global generator from `entropy`, and restore them on the way out."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    cpu_state = torch.get_rng_state()
    accelerator = None if device.type == "cpu" else torch.get_device_module(device)
    accelerator_state = accelerator.get_rng_state(device) if accelerator else None
    try:
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if accelerator:
            accelerator.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.set_rng_state(cpu_state)
        if accelerator:
            accelerator.set_rng_state(accelerator_state, device)


def torch_state(device: torch.device) -> bytes:
    """Changes whenever torch draws a number on the CPU or on `device`."""
    state = torch.get_rng_state().numpy().tobytes()
    if device.type == "cpu":
        return state
    return state + torch.get_device_module(device).get_rng_state(device).numpy().tobytes()


def other_state() -> Any:
    """Changes whenever Python or NumPy draws a number."""
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position
