"""What each layer of a network makes of its inputs."""

from typing import Any

import numpy as np
import torch
from torch import nn

BLOCK_CELLS = 2**19  # of the inputs that go through a network at a time


def layer_ends(network: nn.Sequential) -> list[int]:
    """How many modules lead to each layer: none to the input, then all up to each ReLU."""
    relus = [end for end, module in enumerate(network, start=1) if isinstance(module, nn.ReLU)]
    return [0, *relus]


@torch.no_grad()
def outputs(modules: nn.Sequential, inputs: Any, device: torch.device) -> np.ndarray:
    """(N, width), with dropout off. `inputs` gives float32 rows for a slice."""
    modules.to(device).eval()
    step = max(1, BLOCK_CELLS // inputs[:1].size)
    blocks = (torch.tensor(inputs[start : start + step]) for start in range(0, len(inputs), step))
    return np.concatenate([modules(block.to(device)).flatten(1).cpu().numpy() for block in blocks])
