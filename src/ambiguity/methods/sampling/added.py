"""Dropout that is added before a model's last linear layer, at the cost of about one pass.

The model runs once, under `vmap` over the passes. Only what follows the dropout depends on the
pass, so only that is repeated. No tracing is needed. Where that layer's output is the logits, as is
usual, the model runs undisturbed, and so keeps its fused kernels.
"""

import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ambiguity.checks import InputError
from ambiguity.methods.networks.noise import Noise, is_supported_rate
from ambiguity.methods.sampling.feed import Batch, Caller, Feed
from ambiguity.methods.sampling.fixed import FixedNoise
from ambiguity.methods.sampling.passes import Sampler
from ambiguity.methods.sampling.trial import check_logits, try_model

DROPOUTS = (
    *(F.dropout, F.dropout1d, F.dropout2d, F.dropout3d),
    *(F.alpha_dropout, F.feature_alpha_dropout),
)
MOST_BYTES = 64 << 20  # of one row's input to the layer, over all passes that run at once

Drop = Callable[[Tensor, range], Tensor]  # a tensor after dropout in each of some passes, stacked


def added_dropout(
    feed: Feed, rate: float, passes: int, seed: int, *, shared: bool
) -> tuple[Sampler, int]:
    """Return a sampler with dropout before the last linear layer, and the number of logits.

    The model must be in evaluation mode.
    """
    interceptor = _LinearInterceptor()
    trial = try_model(feed, within=interceptor)
    check_logits(trial)
    if not interceptor.calls:
        raise InputError(
            "dropout= goes before the last linear layer, but the model runs none that can be "
            "reached. Put an nn.Dropout into the model itself."
        )
    if trial.random:
        raise InputError(
            "dropout= switches off all other randomness, but the model draws noise even in "
            "evaluation mode. Leave dropout= out to sample that noise."
        )
    drop = _shared_dropout(rate, seed) if shared else _own_dropout(rate, seed, feed.device)
    input_bytes = max(1, interceptor.last_bytes // len(trial.logits))
    runner = _Runner(feed.caller(feed.model), drop, last=interceptor.calls)
    head = None
    if not interceptor.is_forced:
        head = _layer_with_weight(feed.model, interceptor.last_weight)

    def run(block: Batch, at_once: int) -> Tensor:
        nonlocal head
        step = max(1, MOST_BYTES // input_bytes)
        chunks = [range(passes)[start : start + step] for start in range(0, passes, step)]
        if head and (x := _head_input(head, feed.caller(feed.model), block)) is not None:
            return torch.cat([F.linear(drop(x, chunk), head.weight, head.bias) for chunk in chunks])
        head = None
        return torch.cat([runner.logits(block, chunk) for chunk in chunks])

    sampler = Sampler(run, trial.row_bytes, passes * input_bytes, fits_cache=True, padded=shared)
    return sampler, trial.logits.shape[1]


def _layer_with_weight(model: nn.Module, weight: Tensor | None) -> nn.Linear | None:
    layers = (each for each in model.modules() if isinstance(each, nn.Linear))
    return next((layer for layer in layers if layer.weight is weight), None)


def _head_input(head: nn.Linear, caller: Caller, block: Batch) -> Tensor | None:
    """Return the input of `head` in a plain pass, or None if its output is not the logits."""
    seen: list[Tensor] = []
    with head.register_forward_pre_hook(lambda _, args: seen.extend(each.clone() for each in args)):
        logits = caller.logits(block)
    if not seen or seen[-1].dim() != 2:
        return None
    gives_logits = torch.equal(F.linear(seen[-1], head.weight, head.bias), logits)
    return seen[-1] if gives_logits else None


class _LinearInterceptor(TorchFunctionMode):
    """Counts the linear layers that run, and hands the input of the `chosen` one to `change`.

    It also switches off dropout that a model forces on, as in `F.dropout(x, training=True)`.
    """

    def __init__(self, chosen: int = 0, change: Callable[[Tensor], Tensor] = torch.clone) -> None:
        super().__init__()
        self._chosen = chosen
        self._change = change
        self.calls = 0
        self.last_bytes = 0  # of the last layer's input
        self.last_weight: Tensor | None = None
        self.is_forced = False  # whether it has switched any dropout off

    def __enter__(self) -> "_LinearInterceptor":
        self.calls = 0
        return super().__enter__()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in DROPOUTS:
            self.is_forced |= kwargs.get("training", True)
            return args[0]
        if func is F.linear and args:
            self.calls += 1
            self.last_bytes = args[0].numel() * args[0].element_size()
            self.last_weight = args[1] if len(args) > 1 else None
            if self.calls == self._chosen:
                args = (self._change(args[0]), *args[1:])
        return func(*args, **kwargs)


class _Runner:
    """Runs a model whose last linear layer is followed by more, under `vmap` if it allows that."""

    def __init__(self, caller: Caller, drop: Drop, last: int) -> None:
        self._caller = caller
        self._drop = drop
        self._last = last  # the number of the last linear layer to run
        self._vectorises = True

    def logits(self, block: Batch, passes: range) -> Tensor:
        """Return the logits (passes, rows, K)."""
        if self._vectorises:
            try:
                return self._vmapped_logits(block, passes)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                warnings.warn(
                    "What follows the model's last linear layer cannot take all passes at once, so "
                    f"the whole model runs in each: {error}",
                    stacklevel=2,
                )
                self._vectorises = False
        return torch.stack([self._pass_logits(block, range(each, each + 1), 0) for each in passes])

    def _vmapped_logits(self, block: Batch, passes: range) -> Tensor:
        indices = torch.arange(len(passes), device=block[0].device)
        with warnings.catch_warnings(action="ignore"):  # of operations that it runs in a loop
            return torch.vmap(partial(self._pass_logits, block, passes), randomness="same")(indices)

    def _pass_logits(self, block: Batch, passes: range, index: Tensor | int) -> Tensor:
        """Return the logits (rows, K) of `passes[index]`."""
        for _ in range(2):  # how many layers run may depend on the rows, as their length does
            with _LinearInterceptor(
                self._last, lambda x: self._drop(x, passes)[index]
            ) as interceptor:
                logits = self._caller.logits(block)
            if interceptor.calls == self._last:
                break
            self._last = interceptor.calls
        return logits


def _own_dropout(rate: float, seed: int, device: torch.device) -> Drop:
    """Return dropout with an independent mask for each row and pass."""
    noise = Noise()
    if device.type == "cpu" and is_supported_rate(rate):
        noise.start(seed)
    return lambda x, passes: noise.dropout(x.expand(len(passes), *x.shape), rate, inplace=False)


def _shared_dropout(rate: float, seed: int) -> Drop:
    """Return dropout with one mask per pass, for all rows and for all tokens of a row."""

    @lru_cache(maxsize=1)
    def kept(units: int, passes: range) -> np.ndarray:
        return np.stack([FixedNoise(seed, index).kept((units,), rate) for index in passes])

    def drop(x: Tensor, passes: range) -> Tensor:
        factors = torch.from_numpy(kept(x.shape[-1], passes)).to(x) / (1 - rate)  # (passes, units)
        return (x.unsqueeze(-2) * factors).movedim(-2, 0)

    return drop
