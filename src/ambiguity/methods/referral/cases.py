"""Labelled cases in order of score, as the referral rule takes them, and the risks it may bound."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ambiguity.arrays import as_codes, as_numbers
from ambiguity.checks import InputError

SMALLEST_SHARE = 1e-9


@dataclass(frozen=True)
class Risk:
    """What a rule must keep to. Make it with `Risk.of`."""

    overall: float | None  # the error among accepted cases
    by_class: dict[str, float]  # the share of each named class that is accepted wrongly

    @classmethod
    def of(cls, given: float | Mapping[Any, float]) -> "Risk":
        if not isinstance(given, Mapping):
            return cls(checked_share("risk", given), {})
        if not given:
            raise InputError("risk must name at least one class, got an empty map.")
        shares = {
            str(name): checked_share(f"risk of class {name!r}", share)
            for name, share in given.items()
        }
        return cls(None, shares)

    @property
    def classes_in_words(self) -> str:
        return ", ".join(f"{100 * share:g}% of “{name}”" for name, share in self.by_class.items())


@dataclass(frozen=True)
class Cases:
    """Cases in order of score. Make them with `Cases.of`."""

    scores: np.ndarray  # infinite for a case that is referred whatever its score
    wrong: np.ndarray
    labels: np.ndarray  # as text
    groups: np.ndarray | None  # codes from 0; None where cases are independent

    @classmethod
    def of(
        cls,
        scores: Any,
        correct: Any,
        labels: Any = None,
        *,
        groups: Any = None,
        eligible: Any = None,
    ) -> "Cases":
        """Check and sort arrays of shape (N,). A case that is not `eligible` is never accepted."""
        scores = as_numbers("scores", scores).astype(float)
        correct = _flags("correct", correct, scores)
        if eligible is not None:
            scores[~_flags("eligible", eligible, scores)] = np.inf
        count = len(scores)
        order = np.argsort(scores, kind="stable")
        codes, names = as_codes("labels", np.zeros(count) if labels is None else labels, count)
        spelt = np.array([str(name) for name in names], dtype=object)
        if groups is not None:
            groups, group_names = as_codes("groups", groups, count)
            each_its_own = count > 0 and len(group_names) == count
            groups = None if each_its_own else groups[order]
        return cls(scores[order], ~correct[order], spelt[codes[order]], groups)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def units(self) -> int:
        """How many independent things there are: groups, or else cases."""
        return len(self) if self.groups is None else len(np.unique(self.groups))

    @property
    def ends(self) -> np.ndarray:
        """The last case of each score that can be accepted: ties go together."""
        following = np.append(self.scores[1:], np.inf)
        return np.flatnonzero(self.scores < following)


def checked_share(name: str, value: Any, example: float = 0.05) -> float:
    if not isinstance(value, Real) or not SMALLEST_SHARE <= float(value) <= 1 - SMALLEST_SHARE:
        raise InputError(
            f"{name} must be a number between 0 and 1, such as {example}, got {value!r}."
        )
    return float(value)


def _flags(name: str, values: Any, scores: np.ndarray) -> np.ndarray:
    flags = as_numbers(name, values)
    if scores.ndim != 1 or flags.shape != scores.shape:
        raise InputError(
            f"scores and {name} must both have shape (N,), got {scores.shape} and {flags.shape}."
        )
    others = flags[(flags != 0) & (flags != 1)]
    if len(others):
        raise InputError(f"{name} must hold True and False, or 1 and 0, got {others[0]}.")
    return flags == 1
