"""One watched run of a model on a few rows, and what it shows to be wrong with the model."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ambiguity.checks import InputError, listing
from ambiguity.uncertainty.sampler.feed import Batch, Feed, copied, logits_of
from ambiguity.uncertainty.sampler.fixed import trial_pass
from ambiguity.uncertainty.sampler.probe import Probe

SUM_TOLERANCE = 1e-5  # within which outputs that add up to 1 are probabilities


@dataclass(frozen=True)
class Trial:
    rows: Batch
    logits: Tensor  # (rows, K), under `trial_pass`
    random: bool  # did it draw from a global generator?
    ends_in_sigmoid: bool
    row_bytes: int  # of its largest tensor


def try_model(feed: Feed, within: AbstractContextManager[Any] | None = None) -> Trial:
    """Integers are indices if the model takes them so, and otherwise numbers."""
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
    logits = _as_table(logits_of(probe.result), len(rows[0]))
    squashed = probe.last_sigmoid
    return Trial(
        rows,
        logits,
        random=probe.random or bool(noise.draws),
        ends_in_sigmoid=squashed is not None and torch.equal(squashed.flatten(), logits.flatten()),
        row_bytes=probe.row_bytes(feed.model, len(logits)),
    )


def check_logits(trial: Trial) -> None:
    sums = trial.logits.sum(dim=1, dtype=torch.float32)
    if trial.ends_in_sigmoid:
        raise InputError("model must return logits, but returns probabilities. Remove its sigmoid.")
    if (trial.logits >= 0).all() and ((sums - 1).abs() < SUM_TOLERANCE).all():
        raise InputError("model must return logits, but returns probabilities. Remove its softmax.")


def check_randomness(trial: Trial, feed: Feed) -> None:
    """A second run shows noise from a generator of the model's own."""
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


def _as_table(logits: Any, rows: int) -> Tensor:
    if isinstance(logits, Tensor) and logits.dim() in (1, 2) and len(logits) == rows:
        return logits.reshape(rows, -1)
    got = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
    raise InputError(
        f"model must return logits of shape (N, K), or one logit a row, got {got} for {rows} rows."
    )
