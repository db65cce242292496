"""Dropout masks and normal noise from bulk random bits: 16 bits an element, four to a word."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

LEVELS = 1 << 16
LEAST_RATE = 0.01  # nearer to 0 or 1, sixteen bits could round a dropout rate by over 0.1%


class Noise:
    """Stands in for `F.dropout` and `torch.randn_like`.

    Until it is started it draws just as they do, so that a tuned graph can be held against its
    model under one seed. On an accelerator it is never started: torch's own kernels are fast.
    """

    def __init__(self) -> None:
        self._generator: np.random.SFC64 | None = None

    def start(self, seed: int) -> None:
        self._generator = np.random.SFC64(seed)

    def dropout(self, x: Tensor, rate: float, inplace: bool) -> Tensor:
        if self._generator is None:
            dropped = F.dropout(x.contiguous(), rate)
            return x.copy_(dropped) if inplace else dropped
        kept = round((1 - rate) * LEVELS)
        bits = torch.from_numpy(self._bits(self._generator, x).view(np.int16))
        mask = _laid_out_like(x, bits.lt_(kept - LEVELS // 2).to(x.dtype))
        if x.requires_grad:  # autograd allows no `out`
            return x * mask.div_(1 - rate)
        return torch.addcmul(
            x.new_zeros(()), x, mask, value=1 / (1 - rate), out=x if inplace else mask
        )

    def normal(self, x: Tensor) -> Tensor:
        if self._generator is None:
            return torch.randn(x.shape, dtype=x.dtype, device=x.device)
        levels = torch.from_numpy(self._bits(self._generator, x).astype(np.int32))
        return _laid_out_like(x, _quantiles().index_select(0, levels).to(x.dtype))

    @staticmethod
    def _bits(generator: np.random.SFC64, x: Tensor) -> np.ndarray:
        return generator.random_raw(-(-x.numel() // 4)).view(np.uint16)[: x.numel()]


class BulkNoise(TorchFunctionMode):
    """Within this context, a model on the CPU gets its masks and normal noise from `Noise`."""

    def __init__(self) -> None:
        self._noise = Noise()
        self._noise.start(int(torch.randint(2**62, ())))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.randn_like and not kwargs:
            return self._noise.normal(*args)
        drops = func is F.dropout and kwargs["training"] and not kwargs["inplace"]
        if drops and LEAST_RATE <= kwargs["p"] <= 1 - LEAST_RATE:
            return self._noise.dropout(args[0], kwargs["p"], inplace=False)
        return func(*args, **kwargs)


def _laid_out_like(x: Tensor, flat: Tensor) -> Tensor:
    """Independent draws have no order, so they take whichever one makes the product fast."""
    if x.dim() == 4 and x.is_contiguous(memory_format=torch.channels_last):
        return flat.as_strided(x.shape, x.stride())
    return flat.view(x.shape)


@cache
def _quantiles() -> Tensor:
    """The middles of 65,536 equally likely slices of the standard normal, out to ±4.3."""
    return torch.special.ndtri((torch.arange(LEVELS, dtype=torch.float64) + 0.5) / LEVELS).float()
