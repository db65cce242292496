"""The state to sample in: everything random switched on, and nothing learning."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from inspect import signature
from typing import Any, TypeVar

import torch
from torch import nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

Result = TypeVar("Result")


@contextmanager
def evaluation_mode(model: nn.Module) -> Iterator[None]:
    """No gradients and no training, until each module gets its own mode back."""
    modes = {module: module.training for module in model.modules()}
    try:
        for module in modes:
            module.training = False
        with torch.no_grad():
            yield
    finally:
        for module, training in modes.items():
            module.training = training


@contextmanager
def sampling_mode(model: nn.Module, trial: Callable[[], Result]) -> Iterator[Result]:
    """Training mode for all but what keeps statistics. Gives what `trial`, one run, finds in it.

    Switching on the dropout layers alone would miss `F.dropout(x, training=self.training)`, and
    would leave a transformer layer on its fused path, which skips its dropout.
    """
    buffers = [
        (module, name, buffer, buffer.clone())
        for module in model.modules()
        for name, buffer in module.named_buffers(recurse=False)
    ]

    def restore_buffers() -> set[nn.Module]:
        """Undo what a pass changed, and return the modules that changed it."""
        changed = set()
        for module, name, buffer, saved in buffers:
            if getattr(module, name) is not buffer or not torch.equal(buffer, saved):
                setattr(module, name, buffer.resize_as_(saved).copy_(saved))
                changed.add(module)
        return changed

    with evaluation_mode(model), ExitStack() as stack:
        stack.callback(restore_buffers)
        for module in model.modules():
            module.training = not getattr(module, "track_running_stats", False)
        result = trial()
        if restore_buffers():  # a hand-made normalisation, a spectral norm, an observer
            stack.enter_context(_RunningStatistics())
            trial()
            for module in restore_buffers():
                module.training = False
            result = trial()
        yield result


class _RunningStatistics(TorchFunctionMode):
    """Has `F.batch_norm` use its running statistics, even in a module that also drops out."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is not F.batch_norm:
            return func(*args, **kwargs)
        given = signature(func).bind(*args, **kwargs).arguments
        given["training"] = given["running_mean"] is None
        return func(**given)
