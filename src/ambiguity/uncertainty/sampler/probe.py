"""What a callable does to a few rows: how much memory it takes, and what noise it draws."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ambiguity.networks.seeding import other_state, torch_state

SIGMOIDS = (torch.sigmoid, torch.sigmoid_, torch.special.expit, Tensor.sigmoid, Tensor.sigmoid_)


class Probe(TorchFunctionMode):
    """Calls `function(*inputs)` once and watches each torch function that it calls."""

    def __init__(self, device: torch.device, function: Callable[..., Any], *inputs: Any) -> None:
        super().__init__()
        self.draws: list[int] = []  # elements of each random result
        self.unseen_draws = False  # by Python, NumPy or TorchScript: of unknown size
        self.last_sigmoid: Tensor | None = None  # its result
        self._made: set[tuple[torch.Size, int]] = set()  # each tensor's shape and bytes
        self._device = device
        self._state = torch_state(device)
        others = other_state()
        with self:
            self.result = function(*inputs)
        self.unseen_draws |= self._advanced() or others != other_state()

    @property
    def random(self) -> bool:
        return bool(self.draws) or self.unseen_draws

    def row_bytes(self, model: nn.Module, rows: int) -> int:
        """A row's share of the largest tensor made. Those shaped like weights hold no rows."""
        weights = {each.shape for each in model.parameters() if each.shape[:1] != (rows,)}
        largest = max((size for shape, size in self._made if shape not in weights), default=0)
        return max(1, largest // rows)

    def _advanced(self) -> bool:
        before = self._state
        self._state = torch_state(self._device)
        return before != self._state

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.unseen_draws |= self._advanced()
        result = func(*args, **kwargs)
        first = result[0] if isinstance(result, tuple) and result else result
        if not isinstance(first, Tensor):
            return result
        if not first._is_view() and not first.is_nested:  # torch has no public test for a view
            self._made.add((first.shape, first.numel() * first.element_size()))
        if self._advanced() or kwargs.get("generator") is not None:
            self.draws.append(first.numel())
        if func in SIGMOIDS:
            self.last_sigmoid = first.clone()
        return result
