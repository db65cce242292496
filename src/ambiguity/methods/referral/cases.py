"""Labelled cases in order of score, as the referral rule takes them, and the risks it may bound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.arrays import as_codes, as_numbers
from ambiguity.checks import InputError

SMALLEST_SHARE = 1e-9


@dataclass(frozen=True)
class Risk:
    """What a rule must keep to. Make it with `Risk.of`."""

    overall: float | None  # the error among accepted cases
    by_class: dict[str, float]  # the share of each named class that is accepted wrongly
    protects_classes: bool = False  # `overall` also bounds that share, for every class

    @classmethod
    def of(cls, given: float | Mapping[Any, float], *, protects_classes: bool = True) -> "Risk":
        if not isinstance(given, Mapping):
            return cls(checked_share("risk", given), {}, protects_classes)
        if not given:
            raise InputError("risk must name at least one class, got an empty map.")
        shares = {
            str(name): checked_share(f"risk of class {name!r}", share)
            for name, share in given.items()
        }
        return cls(None, shares)

    def at(self, level: float) -> "Risk":
        """As it would be had the user given this number."""
        return Risk(level, {}, self.protects_classes or bool(self.by_class))

    def of_class(self, name: str) -> float | None:
        return self.overall if self.protects_classes else self.by_class.get(name)

    @property
    def classes_in_words(self) -> str:
        return ", ".join(f"{100 * share:g}% of “{name}”" for name, share in self.by_class.items())


@dataclass(frozen=True)
class Cases:
    """Cases in order of score, for a threshold. Make them with `Cases.of`."""

    scores: np.ndarray  # infinite for a case that is referred whatever its score
    wrong: np.ndarray
    groups: np.ndarray | None  # codes from 0; None where cases are independent

    @classmethod
    def of(cls, scores: Any, correct: Any, *, groups: Any = None) -> "Cases":
        """Check and sort arrays of shape (N,)."""
        scores = as_numbers("scores", scores).astype(float)
        correct = _flags("correct", correct, scores)
        if groups is not None:
            groups, names = as_codes("groups", groups, len(scores))
            groups = None if len(names) == len(scores) else groups
        return cls.in_order(scores, ~correct, groups)

    @classmethod
    def in_order(cls, scores: np.ndarray, wrong: np.ndarray, groups: np.ndarray | None) -> "Cases":
        order = np.argsort(scores, kind="stable")
        return cls(scores[order], wrong[order], None if groups is None else groups[order])

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def units(self) -> int:
        """How many independent things there are: groups, or else cases."""
        return len(self) if self.groups is None else len(pd.unique(self.groups))

    @property
    def ends(self) -> np.ndarray:
        """The last case of each score that can be accepted: ties go together."""
        following = np.append(self.scores[1:], np.inf)
        return np.flatnonzero(self.scores < following)


@dataclass(frozen=True)
class Answers:
    """A model's answers for cases that it has not seen, and their labels."""

    classes: Sequence[str]
    probabilities: np.ndarray  # (N, K)
    predicted: np.ndarray  # (N,) places in `classes`
    labels: np.ndarray  # likewise; -1 for a class that the model lacks
    scores: np.ndarray  # infinite for a case that is referred whatever its score
    groups: np.ndarray | None = None  # codes from 0

    @property
    def wrong(self) -> np.ndarray:
        return self.predicted != self.labels

    @property
    def units(self) -> int:
        return len(self.scores if self.groups is None else np.unique(self.groups))

    def at(self, rows: np.ndarray) -> "Answers":
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **{name: array[rows] for name, array in arrays.items()})

    def cases(self, eligible: np.ndarray) -> Cases:
        return Cases.in_order(np.where(eligible, self.scores, np.inf), self.wrong, self.groups)


def group_weighted_error(wrong: np.ndarray, accepted: np.ndarray, groups: np.ndarray) -> float:
    """The error among accepted cases when each group has the same weight, or NaN for none."""
    if not accepted.any():
        return np.nan
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return float(np.average(wrong[accepted], weights=1 / sizes[codes[accepted]]))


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
