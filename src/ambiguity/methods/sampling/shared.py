"""Passes that are each one fixed network for all rows.

Pass t is *defined* as what the model makes of a single row under `fixed_pass`. A faster way is
used only if it gives the same on the trial's rows.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from ambiguity.checks import InputError
from ambiguity.methods.networks.noise import Noise
from ambiguity.methods.sampling.feed import Batch, Feed, copied, logits_of
from ambiguity.methods.sampling.fixed import FixedNoise, fixed_pass
from ambiguity.methods.sampling.halves import Halves, close, halve
from ambiguity.methods.sampling.passes import Passes
from ambiguity.methods.sampling.thinned import thinned_networks
from ambiguity.methods.sampling.trial import Probe, Trial

TRIAL_PASSES = 2
MOST_BYTES = 256 << 20  # that are kept of all passes, as networks or as noise

Way = Callable[[int, Batch], Tensor]  # from a number of passes and a block to logits (T, rows, K)


def shared_masks(feed: Feed, trial: Trial, passes: int, seed: int) -> Passes:
    halves = halve(feed.caller(feed.model), trial, Noise())
    if halves.by_rows:  # the trunk can take a whole block, and only the tail is left to share
        front = halves.trunk
        rest = replace(halves, trunk=tuple)
        rows = halves.cached
    else:
        front = tuple
        rest = halves
        rows = trial.rows
    count = min(passes, TRIAL_PASSES)
    expected = _defined_logits(rest, seed, count, rows)
    agreeing = (way for way in _ways(rest, passes, seed) if _gives(expected, way, count, rows))
    together = next(agreeing, None)

    def run(block: Batch, at_once: int) -> Tensor:
        if together is None:
            return _row_by_row(halves, seed, passes, block)
        return together(passes, front(block))

    padded = together is not None
    return Passes(run, halves.trunk_bytes, halves.tail_bytes, fits_cache=True, padded=padded)


def _defined_logits(halves: Halves, seed: int, passes: int, rows: Batch) -> Tensor:
    try:
        logits = _row_by_row(halves, seed, passes, rows)
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(
            f'masks="shared" needs a model that takes a batch of one row, but it fails: {error}'
        ) from error
    again = _passes_of_row(halves, seed, 1, *(tensor[0] for tensor in rows))
    if not close(again[0], logits[0, 0]):
        raise InputError(
            'masks="shared" needs a model that repeats itself under one seed. This one keeps a '
            "state or a random generator of its own; let it draw from PyTorch's global one."
        )
    return logits


def _ways(halves: Halves, passes: int, seed: int) -> Iterator[Way]:
    """Those that run rows together, the fastest first."""
    if halves.is_cut and halves.by_rows:
        first_row = tuple(tensor[:1] for tensor in halves.cached)
        with FixedNoise(seed, 0) as noise:
            draws_otherwise = Probe(first_row[0].device, halves.passes, first_row, 1).random
        if not draws_otherwise:
            if thinned := thinned_networks(halves.layers, halves.cached, passes, seed, MOST_BYTES):
                yield thinned
            if passes * sum(draw.nbytes for draw in noise.draws) <= MOST_BYTES:
                yield _Repeated(halves, seed)
    yield partial(_vectorised, halves, seed)


def _gives(expected: Tensor, way: Way, passes: int, rows: Batch) -> bool:
    try:
        return close(way(passes, rows), expected)
    except Exception:  # the user's code meets tensors of `vmap`'s, and can fail in any way
        return False


def _passes_of_row(halves: Halves, seed: int, passes: int, *row: Tensor) -> Tensor:
    """Logits (T, K)."""
    cached = halves.trunk(copied(tuple(tensor.unsqueeze(0) for tensor in row)))
    logits = []
    for index in range(passes):
        with fixed_pass(row[0].device, seed, index):
            logits.append(halves.passes(cached, 1))
    return torch.stack(logits)


def _row_by_row(halves: Halves, seed: int, passes: int, block: Batch) -> Tensor:
    rows = zip(*block, strict=True)
    return torch.stack([_passes_of_row(halves, seed, passes, *row) for row in rows], dim=1)


class _Repeated:
    """Draws each pass's noise once, for one row, and applies it to every block."""

    def __init__(self, halves: Halves, seed: int) -> None:
        self._halves = halves
        self._seed = seed
        self._row_shapes: list[torch.Size] = []
        self._noises: list[FixedNoise] = []

    def __call__(self, passes: int, cached: Batch) -> Tensor:
        row_shapes = [tensor.shape[1:] for tensor in cached]
        if row_shapes != self._row_shapes or passes != len(self._noises):
            self._row_shapes = row_shapes
            self._noises = [FixedNoise(self._seed, index) for index in range(passes)]
            self._logits(tuple(tensor[:1] for tensor in cached))
        return self._logits(cached)

    def _logits(self, cached: Batch) -> Tensor:
        logits = []
        for noise in self._noises:
            inputs = cached if self._halves.reuses else copied(cached)
            with noise:
                output = self._halves.tail(*inputs)
            logits.append(logits_of(output).reshape(len(cached[0]), -1))
        return torch.stack(logits)


def _vectorised(halves: Halves, seed: int, passes: int, block: Batch) -> Tensor:
    """The model sees one row and draws for one row, while `vmap` carries the others along."""
    of_row = partial(_passes_of_row, halves, seed, passes)
    with warnings.catch_warnings(action="ignore"):  # of operations that it runs in a loop
        return torch.vmap(of_row, out_dims=1, randomness="same")(*block)
