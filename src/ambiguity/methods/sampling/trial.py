"""Dry runs of a model on a few rows, to find its memory use, its randomness and its faults."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ambiguity.checks import InputError, listing
from ambiguity.methods.networks.noise import other_state, torch_state
from ambiguity.methods.sampling.feed import Batch, Feed, copied, logits_of
from ambiguity.methods.sampling.fixed import trial_pass

SUM_TOLERANCE = 1e-5  # within which outputs that add up to 1 are probabilities

SIGMOIDS = (torch.sigmoid, torch.sigmoid_, torch.special.expit, Tensor.sigmoid, Tensor.sigmoid_)


class Probe(TorchFunctionMode):
    """Calls `function(*inputs)` once and records each torch function that it calls."""

    def __init__(self, device: torch.device, function: Callable[..., Any], *inputs: Any) -> None:
        super().__init__()
        self.draws: list[int] = []  # elements of each random result
        self.unseen_draws = False  # by Python, NumPy or TorchScript: of unknown size
        self.last_sigmoid: Tensor | None = None  # its result
        self._allocated: set[tuple[torch.Size, int]] = set()  # each tensor's shape and bytes
        self._device = device
        self._state = torch_state(device)
        others = other_state()
        with self:
            self.result = function(*inputs)
        self.unseen_draws |= self._generator_advanced() or others != other_state()

    @property
    def random(self) -> bool:
        return bool(self.draws) or self.unseen_draws

    def row_bytes(self, model: nn.Module, rows: int) -> int:
        """Return the bytes per row of the largest tensor that is not shaped like a weight."""
        weights = {each.shape for each in model.parameters() if each.shape[:1] != (rows,)}
        largest = max((size for shape, size in self._allocated if shape not in weights), default=0)
        return max(1, largest // rows)

    def _generator_advanced(self) -> bool:
        before = self._state
        self._state = torch_state(self._device)
        return before != self._state

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.unseen_draws |= self._generator_advanced()
        result = func(*args, **kwargs)
        first = result[0] if isinstance(result, tuple) and result else result
        if not isinstance(first, Tensor):
            return result
        if not first._is_view() and not first.is_nested:  # torch has no public test for a view
            self._allocated.add((first.shape, first.numel() * first.element_size()))
        if self._generator_advanced() or kwargs.get("generator") is not None:
            self.draws.append(first.numel())
        if func in SIGMOIDS:
            self.last_sigmoid = first.clone()
        return result


@dataclass(frozen=True)
class Trial:
    """The result of a dry run, which every optimised form of the model must reproduce."""

    rows: Batch
    logits: Tensor  # (rows, K), under `trial_pass`
    random: bool  # whether it drew from a global generator
    ends_in_sigmoid: bool
    row_bytes: int  # of its largest tensor


def try_model(feed: Feed, within: AbstractContextManager[Any] | None = None) -> Trial:
    """Return a dry run on the first rows.

    Integer inputs are passed as indices if the model takes them so, and otherwise as floats.
    """
    rows = feed.trial_rows()
    caller = feed.caller(feed.model)
    try:
        with trial_pass(feed.device) as noise, within or nullcontext():
            probe = Probe(feed.device, lambda: caller(copied(rows)))
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        has_integers = not all(tensor.is_floating_point() for tensor in rows)
        if has_integers and isinstance(error, RuntimeError) and feed.keeps_integers:
            feed.keeps_integers = False
            return _try_as_numbers(feed, within, _failure(feed, rows, error))
        raise _failure(feed, rows, error) from error
    logits = _as_logit_matrix(logits_of(probe.result), len(rows[0]))
    sigmoid_output = probe.last_sigmoid
    return Trial(
        rows,
        logits,
        random=probe.random or bool(noise.draws),
        ends_in_sigmoid=sigmoid_output is not None
        and torch.equal(sigmoid_output.flatten(), logits.flatten()),
        row_bytes=probe.row_bytes(feed.model, len(logits)),
    )


def check_logits(trial: Trial) -> None:
    """Raise if the model returns probabilities rather than logits."""
    sums = trial.logits.sum(dim=1, dtype=torch.float32)
    if trial.ends_in_sigmoid:
        raise InputError("model must return logits, but returns probabilities. Remove its sigmoid.")
    if (trial.logits >= 0).all() and ((sums - 1).abs() < SUM_TOLERANCE).all():
        raise InputError("model must return logits, but returns probabilities. Remove its softmax.")


def check_randomness(trial: Trial, feed: Feed) -> None:
    """Raise if the model is deterministic. A second run reveals a generator of the model's own."""
    if not trial.random and torch.equal(trial.logits, feed.caller(feed.model).logits(trial.rows)):
        raise InputError(
            "model has no randomness, so every pass would be the same. "
            "Pass dropout=0.2 to add dropout before its last linear layer."
        )


def _try_as_numbers(
    feed: Feed, within: AbstractContextManager[Any] | None, as_indices: InputError
) -> Trial:
    try:
        return try_model(feed, within)
    except InputError:
        if feed.embeds:  # then they were indices, and the first failure is the real one
            raise as_indices from None
        raise


def _failure(feed: Feed, rows: Batch, error: Exception) -> InputError:
    count = feed.inputs.count or len(feed.inputs.columns[0])
    shapes = listing((count, *tensor.shape[1:]) for tensor in rows)
    return InputError(f"The model fails on inputs of shape {shapes}: {error}")


def _as_logit_matrix(logits: Any, rows: int) -> Tensor:
    if isinstance(logits, Tensor) and logits.dim() in (1, 2) and len(logits) == rows:
        return logits.reshape(rows, -1)
    got = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
    raise InputError(
        f"model must return logits of shape (N, K), or one logit a row, got {got} for {rows} rows."
    )
