"""Noise that depends on the seed and the number of the pass, and on nothing else."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ambiguity.methods.networks.noise import random_normals, random_words, seeded


class FixedNoise(TorchFunctionMode):
    """The draws of one pass. As a context, it replaces `F.dropout` and `torch.randn_like`.

    They come from NumPy's raw bits, so they are the same on every device and in every memory
    layout: a rule that was calibrated on a GPU meets the same networks on a laptop.

    Entered again, it repeats its draws, which then broadcast from one row to many.
    """

    def __init__(self, seed: int, index: int) -> None:
        super().__init__()
        self.draws: list[Tensor] = []
        self._bits = np.random.SFC64([seed, index])

    def __enter__(self) -> "FixedNoise":
        self._replayed = iter(self.draws.copy())
        return super().__enter__()

    def kept(self, shape: tuple[int, ...], rate: float) -> np.ndarray:
        """Return the next dropout mask, which is true where a unit is kept."""
        words = random_words(self._bits, prod(shape), np.uint32)
        return (words >= round(rate * 2**32)).reshape(shape)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.dropout and kwargs["training"] and 0 < kwargs["p"] < 1:
            x = args[0]
            scaled_mask = self._next(partial(self._scaled_mask, x, kwargs["p"]))
            return x.mul_(scaled_mask) if kwargs["inplace"] else x * scaled_mask
        if func is torch.randn_like and not kwargs:
            return self._next(partial(self._normals, args[0]))
        return func(*args, **kwargs)

    def _next(self, draw: Callable[[], Tensor]) -> Tensor:
        if (earlier := next(self._replayed, None)) is not None:
            return earlier
        self.draws.append(draw())
        return self.draws[-1]

    def _scaled_mask(self, x: Tensor, rate: float) -> Tensor:
        return torch.from_numpy(self.kept(x.shape, rate)).to(x.device, x.dtype) / (1 - rate)

    def _normals(self, x: Tensor) -> Tensor:
        return random_normals(self._bits, x.numel()).view(x.shape).to(x.device, x.dtype)


@contextmanager
def fixed_pass(device: torch.device, seed: int, index: int) -> Iterator[FixedNoise]:
    """Make all noise within this context a function of `seed` and the pass's `index`.

    What `FixedNoise` does not replace comes from the global generators, which are seeded for this
    pass.
    """
    with seeded(device, seed, index), FixedNoise(seed, index) as noise:
        yield noise


def trial_pass(device: torch.device) -> AbstractContextManager[FixedNoise]:
    """Return the context of fixed noise in which a model and its optimised forms are compared."""
    return fixed_pass(device, seed=0, index=0)
