"""Each decision's key, and the rows that a person should label as a check.

A row's *draw* is a digest of its id and content, so the same call always marks the same rows.
"""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from ambiguity.checks import InputError
from ambiguity.core.predictions import RowWise
from ambiguity.datasets.repeats import digests_of, occurrences
from ambiguity.methods.referral.watching import TRIAL_ROWS

AUDIT_SHARE = 0.05
RARE_REPEATS = 0.005  # of the training rows
COMMON_REPEATS = 0.5
NEIGHBOURS = 32


@dataclass(frozen=True)
class Audits(RowWise):
    contents: np.ndarray  # (N,) digests of what the model was given
    numbers: np.ndarray  # (N,) digests that also tell equal rows of different cases apart
    chances: np.ndarray  # (N,) that a row is marked, if the rule is sure of it
    is_marked: np.ndarray  # (N,)

    @classmethod
    def of(cls, contents: np.ndarray, ids: np.ndarray | None, repeat_share: float) -> Self:
        """For rows of which none is marked yet. Their `ids` are None if they only count them.

        A row without an id is known by its content. Where training showed that different cases
        have equal contents, its place in the call counts too, and where most have, so do the rows
        just before it.
        """
        if ids is not None:
            names = ids
        elif repeat_share < RARE_REPEATS:
            names = occurrences(contents)
        elif repeat_share < COMMON_REPEATS:
            names = np.arange(len(contents))
        else:
            sums = np.cumsum(contents)
            sums[NEIGHBOURS:] -= sums[:-NEIGHBOURS].copy()
            names = sums + np.arange(len(contents))
        pairs = zip(names.tolist(), contents.tolist(), strict=True)
        numbers = digests_of(
            f"{name} {content}".encode(errors="replace") for name, content in pairs
        )
        return cls(contents, numbers, np.zeros(len(contents)), np.zeros(len(contents), bool))

    @property
    def keys(self) -> list[str]:
        """A letter comes first, lest a spreadsheet takes one for a number."""
        return [f"k{number:016x}" for number in self.numbers.view(np.uint64).tolist()]

    @property
    def draws(self) -> np.ndarray:
        """Uniform from 0 to 1."""
        return (self.numbers & 0xFFFFFFFF) / 2**32

    def by_case(self, codes: np.ndarray) -> Self:
        """With one draw for all rows of a case, so that those are marked together."""
        shared = np.zeros(len(codes), np.int64)
        np.bitwise_xor.at(shared, codes, self.numbers & 0xFFFFFFFF)
        return replace(self, numbers=self.numbers & ~0xFFFFFFFF | shared[codes])

    def marking(self, accepted: np.ndarray, share: float) -> Self:
        """With that share of the accepted rows marked."""
        chances = np.full(len(accepted), share)
        return replace(self, chances=chances, is_marked=accepted & (self.draws < share))

    def for_a_trial(self, is_sure: np.ndarray, is_answered: np.ndarray | None) -> Self:
        """With the first `TRIAL_ROWS` sure rows marked or, once they are answered, the next."""
        draws = self.draws
        in_order = np.flatnonzero(is_sure)[np.argsort(draws[is_sure], kind="stable")]
        waiting = [0] if is_answered is None else np.flatnonzero(~is_answered[in_order])
        start = waiting[0] // TRIAL_ROWS * TRIAL_ROWS if len(waiting) else len(in_order)
        end = start + TRIAL_ROWS
        is_marked = np.zeros(len(draws), bool)
        is_marked[in_order[start:end]] = True
        chance = draws[in_order[end]] if end < len(in_order) else 1.0
        return replace(self, chances=np.full(len(draws), chance), is_marked=is_marked)


def checked_audit_share(share: Any) -> float:
    if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= float(share) <= 1:
        raise InputError(f"the share to audit must lie from 0 to 1, such as 0.05, got {share!r}.")
    return float(share)
