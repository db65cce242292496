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
COARSE_TOLERANCE = 2e-2  # in half precision, and in a GPU's TF32

Cached = tuple[Any, ...]  # what the trunk hands to the tail


@dataclass(frozen=True)
class Halves:
    trunk: Callable[[Batch], Cached]
    tail: Callable[..., Any]
    cached: Cached  # for the trial's rows
    trunk_bytes: int  # of its largest tensor, for one row
    tail_bytes: int
    is_cut: bool = True  # or is the tail the whole model, which may branch on its rows?
    by_rows: bool = True  # is all that is cached a tensor with one row for each of the inputs'?
    tiles: bool = False  # may several passes share one batch?
    reuses: bool = False  # does the tail leave its inputs as they are?
    layers: list[nn.Module] = field(default_factory=list)  # the plain ones that the model ends in

    def passes(self, cached: Cached, count: int, at_once: int = 1) -> Tensor:
        """The logits of `count` passes, flat in the order pass, row, class."""
        logits = []
        copies = None
        for start in range(0, count, at_once):
            size = min(at_once, count - start)
            if copies is None or size < at_once or not self.reuses:
                copies = _tiled(cached, size)
            logits.append(logits_of(self.tail(*copies)).flatten())
        return torch.cat(logits)


def halve(caller: Caller, trial: Trial, noise: Noise) -> Halves:
    """The fastest way to run a model that agrees with its trial."""
    for tuned in (True, False):
        try:
            with warnings.catch_warnings(action="ignore"):
                if halves := _checked_cut(caller, trial, noise if tuned else None):
                    return halves
        except Exception:  # tracing runs the user's code on proxies, which can fail in any way
            continue
    return Halves(
        trunk=tuple,
        tail=lambda *batch: caller(batch),
        cached=trial.rows,
        trunk_bytes=1,
        tail_bytes=trial.row_bytes,
        is_cut=False,
    )


def close(got: Tensor, expected: Tensor) -> bool:
    """Equal but for rounding."""
    if got.shape != expected.shape:
        return False
    if not expected.is_floating_point():
        return torch.equal(got, expected)
    exact = expected.is_cpu and expected.dtype in (torch.float32, torch.float64)
    largest = expected.nan_to_num(nan=0, posinf=0, neginf=0).abs().max().item()
    tolerance = EXACT_TOLERANCE if exact else COARSE_TOLERANCE
    return torch.allclose(got, expected, rtol=0, atol=tolerance * largest)


def _checked_cut(caller: Caller, trial: Trial, noise: Noise | None) -> Halves | None:
    """The trunk runs twice: on the trial's rows, and on the first of them in other company."""
    device = trial.logits.device
    rows = len(trial.logits)
    traced = trace(caller, device)
    layers = last_layers(traced)
    if noise:
        tune(traced, noise, device)
    trunk, tail, cached_otherwise = cut(traced, tuple(map(_in_other_company, trial.rows)))
    early = Probe(device, trunk, copied(trial.rows))
    cached = early.result
    halves = Halves(trunk, tail, cached, early.row_bytes(caller, rows), tail_bytes=1, layers=layers)

    logits, logits_otherwise = (_trial_logits(halves, c, trial) for c in (cached, cached_otherwise))
    rows_are_independent = close(logits_otherwise[0], logits[0])  # or block sizes would matter
    if not (close(logits, trial.logits) and rows_are_independent):
        return None
    late = Probe(device, halves.passes, cached, 1)
    by_rows = all(_has_rows(*values, rows) for values in zip(cached, cached_otherwise, strict=True))
    tiles = by_rows and _may_tile(halves, late, device)
    return replace(
        halves,
        tail_bytes=late.row_bytes(caller, rows),
        by_rows=by_rows,
        tiles=tiles,
        reuses=by_rows and _only_reads(halves),
    )


def _in_other_company(rows: Tensor) -> Tensor:
    """The first row, followed by zeros; or by ones, where zeros would be no change."""
    others = torch.zeros_like(rows[1:]) if rows[1:].any() else torch.ones_like(rows[1:])
    return torch.cat([rows[:1], others])


def _trial_logits(halves: Halves, cached: Cached, trial: Trial) -> Tensor:
    with trial_pass(trial.logits.device):
        return halves.passes(cached, 1).view_as(trial.logits)


def _has_rows(value: Any, in_other_company: Any, rows: int) -> bool:
    """Is the first axis that of the rows, and not just of the same length?"""
    if not isinstance(value, Tensor) or value.shape[:1] != (rows,):
        return False
    return close(in_other_company[0], value[0])


def _may_tile(halves: Halves, once: Probe, device: torch.device) -> bool:
    """Passes may share a batch if two of them draw, and return, twice as much as one.

    Noise on the weights does not: tiled, it would give identical passes.
    """
    if once.unseen_draws:
        return False
    try:
        twice = Probe(device, partial(halves.passes, halves.cached, count=2, at_once=2))
    except RuntimeError:  # something cached only looked as if it had rows
        return False
    doubled = [2 * elements for elements in once.draws]
    return twice.draws == doubled and len(twice.result) == 2 * len(once.result)


def _only_reads(halves: Halves) -> bool:
    """Any write to the tail's inputs, but one to `.data`, counts up their private `_version`."""
    copies = _tiled(halves.cached, 1)
    halves.tail(*copies)
    return all(
        not (copy.is_inference() or copy._version) and torch.equal(copy, value)
        for copy, value in zip(copies, halves.cached, strict=True)
    )


def _tiled(cached: Cached, count: int) -> Any:
    """A copy with the rows of each tensor repeated `count` times."""

    def tile(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return value.clone() if count == 1 else torch.cat([value] * count)

    return fx.node.map_aggregate(cached, tile)
