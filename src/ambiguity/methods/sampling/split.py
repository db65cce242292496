"""A model cut at its first random operation: a trunk to run once, and a tail to run T times.

Nothing here trusts the tracer. A cut is used only if, under the same noise, it gives what the
model itself gave in its trial; otherwise the model runs whole.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx, nn

from ambiguity.methods.networks.noise import Noise
from ambiguity.methods.sampling.feed import Batch, Caller, copied, logits_of
from ambiguity.methods.sampling.fixed import trial_pass
from ambiguity.methods.sampling.graphs import cut, last_layers, trace
from ambiguity.methods.sampling.trial import Probe, Trial
from ambiguity.methods.sampling.tuning import tune

EXACT_TOLERANCE = 1e-4  # as a share of the largest value
COARSE_TOLERANCE = 2e-2  # in half precision

Cached = tuple[Any, ...]  # what the trunk hands to the tail


@dataclass(frozen=True)
class SplitModel:
    trunk: Callable[[Batch], Cached]
    tail: Callable[..., Any]
    cached: Cached  # for the trial's rows
    trunk_bytes: int  # of its largest tensor, for one row
    tail_bytes: int
    is_cut: bool = True  # if not, the tail is the whole model, which may branch on its rows
    is_batched: bool = True  # whether all that is cached is tensors with a leading batch axis
    tiles: bool = False  # whether several passes may share one batch
    keeps_inputs: bool = False  # whether the tail leaves its inputs unchanged
    layers: list[nn.Module] = field(default_factory=list)  # the plain ones that the model ends in

    def passes(self, cached: Cached, count: int, at_once: int = 1) -> Tensor:
        """Return the logits of `count` passes, flattened in the order pass, row, class."""
        logits = []
        copies = None
        for start in range(0, count, at_once):
            size = min(at_once, count - start)
            if copies is None or size < at_once or not self.keeps_inputs:
                copies = _tiled(cached, size)
            logits.append(logits_of(self.tail(*copies)).flatten())
        return torch.cat(logits)


def split_model(caller: Caller, trial: Trial, noise: Noise) -> SplitModel:
    """Return the fastest split that reproduces the trial, or the whole model as the tail."""
    for tuned in (True, False):
        try:
            with warnings.catch_warnings(action="ignore"):
                if split := _checked_cut(caller, trial, noise if tuned else None):
                    return split
        except Exception:  # tracing runs the user's code on proxies, which can fail in any way
            continue
    return SplitModel(
        trunk=tuple,
        tail=lambda *batch: caller(batch),
        cached=trial.rows,
        trunk_bytes=1,
        tail_bytes=trial.row_bytes,
        is_cut=False,
    )


def is_close(got: Tensor, expected: Tensor) -> bool:
    """Return whether two tensors are equal up to the rounding of their dtype."""
    if got.shape != expected.shape:
        return False
    if not expected.is_floating_point():
        return torch.equal(got, expected)
    exact = expected.dtype in (torch.float32, torch.float64)
    largest = expected.nan_to_num(nan=0, posinf=0, neginf=0).abs().max().item()
    tolerance = EXACT_TOLERANCE if exact else COARSE_TOLERANCE
    return torch.allclose(got, expected, rtol=0, atol=tolerance * largest)


def _checked_cut(caller: Caller, trial: Trial, noise: Noise | None) -> SplitModel | None:
    """Return the split model, or None if it differs from the trial or mixes the rows of a batch.

    The trunk runs twice: on the trial's rows, and with all but the first of them replaced. With
    `noise`, the graph is optimised first.
    """
    device = trial.logits.device
    rows = len(trial.logits)
    traced = trace(caller, device)
    layers = last_layers(traced)
    if noise:
        tune(traced, noise, device)
    trunk, tail, cached_perturbed = cut(traced, tuple(map(_with_other_rows_replaced, trial.rows)))
    trunk_probe = Probe(device, trunk, copied(trial.rows))
    cached = trunk_probe.result
    split = SplitModel(
        trunk, tail, cached, trunk_probe.row_bytes(caller, rows), tail_bytes=1, layers=layers
    )

    logits = _trial_logits(split, cached, trial)
    logits_perturbed = _trial_logits(split, cached_perturbed, trial)
    rows_are_independent = is_close(logits_perturbed[0], logits[0])  # or block sizes would matter
    if not (is_close(logits, trial.logits) and rows_are_independent):
        return None
    tail_probe = Probe(device, split.passes, cached, 1)
    is_batched = all(
        _has_batch_axis(*values, rows) for values in zip(cached, cached_perturbed, strict=True)
    )
    tiles = is_batched and _may_tile(split, tail_probe, device)
    return replace(
        split,
        tail_bytes=tail_probe.row_bytes(caller, rows),
        is_batched=is_batched,
        tiles=tiles,
        keeps_inputs=is_batched and _keeps_inputs(split),
    )


def _with_other_rows_replaced(rows: Tensor) -> Tensor:
    """Return the first row followed by zeros, or by ones where zeros would change nothing."""
    others = torch.zeros_like(rows[1:]) if rows[1:].any() else torch.ones_like(rows[1:])
    return torch.cat([rows[:1], others])


def _trial_logits(split: SplitModel, cached: Cached, trial: Trial) -> Tensor:
    with trial_pass(trial.logits.device):
        return split.passes(cached, 1).view_as(trial.logits)


def _has_batch_axis(value: Any, perturbed: Any, rows: int) -> bool:
    """Return whether the first axis is the batch axis, and does not merely have its length."""
    if not isinstance(value, Tensor) or value.shape[:1] != (rows,):
        return False
    return is_close(perturbed[0], value[0])


def _may_tile(split: SplitModel, once: Probe, device: torch.device) -> bool:
    """Return whether passes may share a batch: two must draw, and return, twice as much as one.

    Noise on the weights fails this test. Tiled, it would give identical passes.
    """
    if once.unseen_draws:
        return False
    try:
        twice = Probe(device, partial(split.passes, split.cached, count=2, at_once=2))
    except RuntimeError:  # something cached only looked as if it had rows
        return False
    doubled = [2 * elements for elements in once.draws]
    return twice.draws == doubled and len(twice.result) == 2 * len(once.result)


def _keeps_inputs(split: SplitModel) -> bool:
    """Return whether the tail leaves its inputs unchanged.

    Any write to a tensor, except through `.data`, increments its private `_version`.
    """
    copies = _tiled(split.cached, 1)
    split.tail(*copies)
    return all(
        not (copy.is_inference() or copy._version) and torch.equal(copy, value)
        for copy, value in zip(copies, split.cached, strict=True)
    )


def _tiled(cached: Cached, count: int) -> Any:
    """Return a copy with the rows of each tensor repeated `count` times."""

    def tile(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return value.clone() if count == 1 else torch.cat([value] * count)

    return fx.node.map_aggregate(cached, tile)
