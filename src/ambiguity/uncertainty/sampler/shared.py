"""Passes that are each one fixed network for all rows.

Pass t is *defined* as what the model makes of a single row under `fixed_pass`. A faster way is
used only if it gives the same on the trial rows.
"""

import warnings
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ambiguity.checks import InputError
from ambiguity.uncertainty.sampler.fixed import fixed_pass
from ambiguity.uncertainty.sampler.halves import Halves, close

TRIAL_PASSES = 2


def shared_passes(
    halves: Halves, rows: Tensor, passes: int, seed: int
) -> tuple[Callable[[Tensor], Tensor], bool]:
    """A function from a block to its logits (T, rows, K), and whether it runs rows together."""
    try:
        expected = _row_by_row(halves, TRIAL_PASSES, seed, rows)
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(
            f'masks="shared" needs a model that takes a batch of one row, but it fails: {error}'
        ) from error
    if not close(_row_by_row(halves, TRIAL_PASSES, seed, rows[:1]), expected[:, :1]):
        raise InputError(
            'masks="shared" needs a model that repeats itself under one seed. This one keeps a '
            "state or a random generator of its own; let it draw from PyTorch's global one."
        )
    try:
        together = close(_together(halves, TRIAL_PASSES, seed, rows), expected)
    except Exception:  # the user's code meets tensors of `vmap`'s, and can fail in any way
        together = False
    return partial(_together if together else _row_by_row, halves, passes, seed), together


def _passes_of_row(halves: Halves, passes: int, seed: int, row: Tensor) -> Tensor:
    """Logits (T, K)."""
    cached = halves.trunk(row.unsqueeze(0).clone())
    logits = []
    for index in range(passes):
        with fixed_pass(row.device, seed, index):
            logits.append(halves.passes(cached, 1).flatten())
    return torch.stack(logits)


def _row_by_row(halves: Halves, passes: int, seed: int, block: Tensor) -> Tensor:
    return torch.stack([_passes_of_row(halves, passes, seed, row) for row in block], dim=1)


def _together(halves: Halves, passes: int, seed: int, block: Tensor) -> Tensor:
    """The model sees one row and draws for one row, while `vmap` carries the others along."""
    of_row = partial(_passes_of_row, halves, passes, seed)
    with warnings.catch_warnings(action="ignore"):  # of operations that it runs in a loop
        return torch.vmap(of_row, out_dims=1, randomness="same")(block)
