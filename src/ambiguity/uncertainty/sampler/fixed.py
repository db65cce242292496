"""Noise that depends on the seed and the number of the pass, and on nothing else."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ambiguity.networks.noise import random_normals, random_words
from ambiguity.networks.seeding import seeded


class FixedNoise(TorchFunctionMode):
    """The draws of one pass. As a context, it answers `F.dropout` and `torch.randn_like`.

    They come from NumPy's raw bits, so they are the same on every device and in every memory
    layout: a rule that was calibrated on a GPU meets the same networks on a laptop.
    """

    def __init__(self, seed: int, index: int) -> None:
        super().__init__()
        self._bits = np.random.SFC64([seed, index])
        self.has_drawn = False

    def kept(self, shape: tuple[int, ...], rate: float) -> np.ndarray:
        """The next dropout mask: true where a unit stays."""
        self.has_drawn = True
        words = random_words(self._bits, prod(shape), np.uint32)
        return (words >= round(rate * 2**32)).reshape(shape)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.dropout and kwargs["training"] and 0 < kwargs["p"] < 1:
            return self._dropout(args[0], kwargs["p"], kwargs["inplace"])
        if func is torch.randn_like and not kwargs:
            self.has_drawn = True
            return random_normals(self._bits, args[0].numel()).view(args[0].shape).to(args[0])
        return func(*args, **kwargs)

    def _dropout(self, x: Tensor, rate: float, inplace: bool) -> Tensor:
        kept = torch.from_numpy(self.kept(x.shape, rate))
        factors = kept.to(x.device, x.dtype) / (1 - rate)
        return x.mul_(factors) if inplace else x * factors


@contextmanager
def fixed_pass(device: torch.device, seed: int, index: int) -> Iterator[FixedNoise]:
    """Whatever else a model draws comes from the global generators, seeded for this pass."""
    with seeded(device, seed, index), FixedNoise(seed, index) as noise:
        yield noise


def trial_pass(device: torch.device) -> AbstractContextManager[FixedNoise]:
    """The noise under which a model and its faster forms are compared."""
    return fixed_pass(device, seed=0, index=0)
