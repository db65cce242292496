"""Randomness for networks: masks and normal noise from bulk bits, under seeds of our own."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from math import ceil, log1p
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

BYTE_VALUES = 1 << 8
LEVELS = 1 << 16  # of normal noise
LEAST_RATE = 0.01  # nearer to 0 or 1, a byte is too coarse, and torch draws the mask


class Noise:
    """Stands in for `F.dropout` and `torch.randn_like`.

    Until it is started it leaves the draws to them, so that a tuned graph can be compared with its
    model under one seed. On an accelerator it is never started: torch's own kernels are fast.
    """

    def __init__(self) -> None:
        self._generator: np.random.Generator | None = None

    def start(self, seed: int) -> None:
        self._generator = np.random.Generator(np.random.SFC64(seed))

    def dropout(self, x: Tensor, rate: float, inplace: bool) -> Tensor:
        if self._generator is None:
            return F.dropout(x, rate, inplace=inplace)
        mask = _laid_out_like(x, _mask(self._generator, x.numel(), rate, x.dtype))
        if x.requires_grad:  # autograd allows no `out`
            return x * mask.div_(1 - rate)
        zero = x.new_zeros(())  # with it, one kernel both masks and scales
        return torch.addcmul(zero, x, mask, value=1 / (1 - rate), out=x if inplace else mask)

    def normal(self, x: Tensor) -> Tensor:
        if self._generator is None:
            return torch.randn_like(x)
        draws = random_normals(self._generator.bit_generator, x.numel())
        return _laid_out_like(x, draws.to(x.dtype))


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
        if drops and is_supported_rate(kwargs["p"]):
            return self._noise.dropout(args[0], kwargs["p"], inplace=False)
        return func(*args, **kwargs)


def is_supported_rate(rate: Any) -> bool:
    """Return whether `Noise` can draw masks at this dropout rate."""
    return isinstance(rate, float) and LEAST_RATE <= rate <= 1 - LEAST_RATE


def random_words(bits: np.random.BitGenerator, count: int, dtype: type) -> np.ndarray:
    """Uniform unsigned integers of `dtype`, cut from the generator's raw 64-bit words."""
    per_word = 8 // np.dtype(dtype).itemsize
    return bits.random_raw(ceil(count / per_word)).view(dtype)[:count]


def random_normals(bits: np.random.BitGenerator, count: int) -> Tensor:
    """Return standard normal draws as float32, by inverse transform sampling of 16 bits each."""
    levels = random_words(bits, count, np.uint16)
    return torch.from_numpy(
        _normal_quantiles().take(levels, mode="wrap")
    )  # the mode that checks least


def _mask(generator: np.random.Generator, size: int, rate: float, dtype: torch.dtype) -> Tensor:
    """Return a Bernoulli mask, in which each element is independently 0 with probability `rate`.

    One random byte per element gives the rate rounded down to a multiple of 1/256. The remainder is
    dropped at a Poisson number of uniform indices, which hits each element independently of the
    others.
    """
    draws = random_words(generator.bit_generator, size, np.uint8)
    byte_threshold = int(BYTE_VALUES * rate)
    remaining_rate = (BYTE_VALUES * rate - byte_threshold) / (BYTE_VALUES - byte_threshold)
    extra_drops = generator.poisson(-size * log1p(-remaining_rate))
    draws[generator.integers(size, size=extra_drops)] = 0
    return torch.from_numpy(draws).to(dtype).ge_(byte_threshold)


def _laid_out_like(x: Tensor, flat: Tensor) -> Tensor:
    """Return independent draws in the shape and memory layout of `x`, for a fast product."""
    if x.dim() == 4 and x.is_contiguous(memory_format=torch.channels_last):
        return flat.as_strided(x.shape, x.stride())
    return flat.view(x.shape)


@cache
def _normal_quantiles() -> np.ndarray:
    """Return the standard normal quantiles at 65,536 evenly spaced levels, out to ±4.3."""
    midpoints = (torch.arange(LEVELS, dtype=torch.float64, device="cpu") + 0.5) / LEVELS
    return torch.special.ndtri(midpoints).float().numpy()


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
    """Return the state of torch's generators on the CPU and `device`, which every draw changes."""
    state = torch.get_rng_state().numpy().tobytes()
    if device.type == "cpu":
        return state
    return state + torch.get_device_module(device).get_rng_state(device).numpy().tobytes()


def other_state() -> Any:
    """Return the state of Python's and NumPy's global generators, which every draw changes."""
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position
