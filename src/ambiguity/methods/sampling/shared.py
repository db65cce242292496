"""Passes that are each one fixed network for all rows.

Pass t is *defined* as the model's output for a single row under `fixed_pass`. A batched form is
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
from ambiguity.methods.sampling.passes import Sampler
from ambiguity.methods.sampling.split import SplitModel, is_close, split_model
from ambiguity.methods.sampling.thinned import thinned_networks
from ambiguity.methods.sampling.trial import Probe, Trial

TRIAL_PASSES = 2
MOST_BYTES = 256 << 20  # that are kept of all passes, as networks or as noise

BatchedPasses = Callable[[int, Batch], Tensor]  # (number of passes, block) to logits (T, rows, K)


def shared_masks(feed: Feed, trial: Trial, passes: int, seed: int) -> Sampler:
    """Return the sampler in which all rows get the same noise within a pass."""
    split = split_model(feed.caller(feed.model), trial, Noise())
    if split.is_batched:  # the trunk can take a whole block, and only the tail is left to share
        prefix = split.trunk
        rest = replace(split, trunk=tuple)
        rows = split.cached
    else:
        prefix = tuple
        rest = split
        rows = trial.rows
    count = min(passes, TRIAL_PASSES)
    expected = _reference_logits(rest, seed, count, rows)
    candidates = _batched_candidates(rest, passes, seed)
    agreeing = (each for each in candidates if _reproduces(expected, each, count, rows))
    batched = next(agreeing, None)

    def run(block: Batch, at_once: int) -> Tensor:
        if batched is None:
            return _row_by_row(split, seed, passes, block)
        return batched(passes, prefix(block))

    padded = batched is not None
    return Sampler(run, split.trunk_bytes, split.tail_bytes, fits_cache=True, padded=padded)


def _reference_logits(split: SplitModel, seed: int, passes: int, rows: Batch) -> Tensor:
    """Return the logits (T, rows, K) by the definition. Raise if the model does not allow it."""
    try:
        logits = _row_by_row(split, seed, passes, rows)
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(
            f'masks="shared" needs a model that takes a batch of one row, but it fails: {error}'
        ) from error
    again = _passes_of_row(split, seed, 1, *(tensor[0] for tensor in rows))
    if not is_close(again[0], logits[0, 0]):
        raise InputError(
            'masks="shared" needs a model that repeats itself under one seed. This one keeps a '
            "state or a random generator of its own; let it draw from PyTorch's global one."
        )
    return logits


def _batched_candidates(split: SplitModel, passes: int, seed: int) -> Iterator[BatchedPasses]:
    """Yield the implementations that run many rows together, the fastest first."""
    if split.is_cut and split.is_batched:
        first_row = tuple(tensor[:1] for tensor in split.cached)
        with FixedNoise(seed, 0) as noise:
            has_other_noise = Probe(first_row[0].device, split.passes, first_row, 1).random
        if not has_other_noise:
            if thinned := thinned_networks(split.layers, split.cached, passes, seed, MOST_BYTES):
                yield thinned
            if passes * sum(draw.nbytes for draw in noise.draws) <= MOST_BYTES:
                yield _ReplayedNoise(split, seed)
    yield partial(_vectorised, split, seed)


def _reproduces(expected: Tensor, candidate: BatchedPasses, passes: int, rows: Batch) -> bool:
    try:
        return is_close(candidate(passes, rows), expected)
    except Exception:  # the user's code meets tensors of `vmap`'s, and can fail in any way
        return False


def _passes_of_row(split: SplitModel, seed: int, passes: int, *row: Tensor) -> Tensor:
    """Return the logits (T, K) of a single row."""
    cached = split.trunk(copied(tuple(tensor.unsqueeze(0) for tensor in row)))
    logits = []
    for index in range(passes):
        with fixed_pass(row[0].device, seed, index):
            logits.append(split.passes(cached, 1))
    return torch.stack(logits)


def _row_by_row(split: SplitModel, seed: int, passes: int, block: Batch) -> Tensor:
    rows = zip(*block, strict=True)
    return torch.stack([_passes_of_row(split, seed, passes, *row) for row in rows], dim=1)


class _ReplayedNoise:
    """Draws each pass's noise once, for one row, and applies it to every block."""

    def __init__(self, split: SplitModel, seed: int) -> None:
        self._split = split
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
            inputs = cached if self._split.keeps_inputs else copied(cached)
            with noise:
                output = self._split.tail(*inputs)
            logits.append(logits_of(output).reshape(len(cached[0]), -1))
        return torch.stack(logits)


def _vectorised(split: SplitModel, seed: int, passes: int, block: Batch) -> Tensor:
    """Return logits (T, rows, K) by `vmap`, under which the model draws noise for one row only."""
    of_row = partial(_passes_of_row, split, seed, passes)
    with warnings.catch_warnings(action="ignore"):  # of operations that it runs in a loop
        return torch.vmap(of_row, out_dims=1, randomness="same")(*block)
