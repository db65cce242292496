"""What a callable does to a few rows: how much memory it takes, and what noise it draws."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ambiguity.networks.seeding import other_state, torch_state


class Probe(TorchFunctionMode):
    """Calls `function(*inputs)` once and watches each torch function that it calls."""

    def __init__(self, device: torch.device, function: Callable[..., Any], *inputs: Any) -> None:
        super().__init__()
        self.largest = 1  # bytes of the largest tensor made
        self.draws: list[int] = []  # elements of each random result
        self.unseen_draws = False  # by Python, NumPy or TorchScript: of unknown size
        self._device, self._state = device, torch_state(device)
        others = other_state()
        with self:
            self.result = function(*inputs)
        self.unseen_draws |= self._advanced() or others != other_state()

    @property
    def random(self) -> bool:
        return bool(self.draws) or self.unseen_draws

    def _advanced(self) -> bool:
        before, self._state = self._state, torch_state(self._device)
        return before != self._state

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.unseen_draws |= self._advanced()
        result = func(*args, **kwargs)
        first = result[0] if isinstance(result, tuple) and result else result
        if isinstance(first, Tensor):
            if not first._is_view() and not isinstance(first, torch.nn.Parameter):
                self.largest = max(self.largest, first.numel() * first.element_size())
            if self._advanced() or kwargs.get("generator") is not None:
                self.draws.append(first.numel())
        return result
