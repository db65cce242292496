"""Labelled cases in order of score, as the referral rule takes them, and the risks it may bound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.arrays import as_codes, as_numbers
from ambiguity.checks import InputError

SMALLEST_SHARE = 1e-9
USUAL_RISK = 0.05


@dataclass(frozen=True)
class Risk:
    """What a rule aims at: the error rates that it must not exceed. Make it with `Risk.of`.

    With a `capacity` the rates are not asked for but found, so only a fitted rule has them.
    """

    overall: float | None  # the error among accepted cases
    by_class: dict[str, float]  # the share of each named class that is accepted wrongly
    protects_classes: bool = False  # that share is bounded for every class
    on_average: bool = False  # the rates are kept in expectation, and not with confidence
    capacity: float | None = None  # the share of the cases that people can take
    only: list[str] = field(default_factory=list)  # the answers that may be accepted; empty for all

    @classmethod
    def of(
        cls,
        given: float | Mapping[Any, float] | None,
        *,
        protects_classes: bool = True,
        on_average: bool = False,
        capacity: float | None = None,
        only: Sequence[str] = (),
    ) -> "Risk":
        """Return the checked aim for one rate, a map from classes to rates, or a capacity."""
        aim = cls(None, {}, protects_classes, bool(on_average), only=list(only))
        if capacity is not None:
            if given is not None or on_average:
                other = "on-average" if on_average else "the risk"
                raise InputError(
                    "A capacity fixes the share that is decided, and the risk follows from it. "
                    f"Leave out either the capacity or {other}."
                )
            return aim.with_capacity(checked_share("capacity", capacity, example=0.3))
        if not isinstance(given, Mapping):
            return replace(aim, overall=checked_share("risk", given))
        if not given:
            raise InputError("risk must name at least one class, got an empty map.")
        shares = {
            str(name): checked_share(f"risk of class {name!r}", share)
            for name, share in given.items()
        }
        if len({name.casefold() for name in [*shares, *only]}) == 1 and only:
            raise InputError(
                f"A risk of {only[0]!r} alone bounds nothing if only that answer is given, as none "
                "of its cases can then be missed. Give one number as the risk, or another class."
            )
        return replace(aim, by_class=shares, protects_classes=False)

    def at(self, level: float, *, on_average: bool = False) -> "Risk":
        """Return the aim that results if the user gives the single number `level` instead."""
        return Risk(level, {}, self.bounds_classes, on_average, only=self.only)

    def with_capacity(self, capacity: float) -> "Risk":
        """Return the aim that results if the user gives a capacity instead."""
        return Risk(None, {}, self.bounds_classes, capacity=capacity, only=self.only)

    def of_class(self, name: str) -> float | None:
        """Return the bound on this class's miss rate, or None if it has none."""
        is_shared = self.protects_classes and not self.capacity
        return self.overall if is_shared else self.by_class.get(name)

    def can_miss(self, name: str) -> bool:
        """Return whether any answer but this class may be accepted."""
        return self.only != [name]

    @property
    def bounds_classes(self) -> bool:
        return self.protects_classes or bool(self.by_class)

    @property
    def classes_in_words(self) -> str:
        return ", ".join(f"{100 * share:g}% of “{name}”" for name, share in self.by_class.items())


@dataclass(frozen=True)
class Cases:
    """Labelled cases sorted by rising score, to choose a threshold on. See `Cases.of`."""

    scores: np.ndarray  # infinite for a case that is referred whatever its score
    wrong: np.ndarray
    groups: np.ndarray | None  # codes from 0; None where cases are independent

    @classmethod
    def of(cls, scores: Any, correct: Any, *, groups: Any = None) -> "Cases":
        """Check and sort arrays of shape (N,)."""
        scores = as_numbers("scores", scores).astype(float)
        correct = _checked_flags("correct", correct, scores)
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
        """The number of independent units: groups if there are any, and otherwise cases."""
        return len(self) if self.groups is None else len(pd.unique(self.groups))

    @property
    def ends(self) -> np.ndarray:
        """The index of the last case at each finite score. These are the candidate thresholds."""
        next_scores = np.append(self.scores[1:], np.inf)
        return np.flatnonzero(self.scores < next_scores)


@dataclass(frozen=True)
class Answers:
    """A model's predictions for held-out cases, with their true labels."""

    classes: Sequence[str]
    probabilities: np.ndarray  # (N, K)
    predicted: np.ndarray  # (N,) indices into `classes`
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
        """Return the cases sorted by score, with an infinite score for all but the `eligible`."""
        return Cases.in_order(np.where(eligible, self.scores, np.inf), self.wrong, self.groups)


def group_weighted_error(wrong: np.ndarray, accepted: np.ndarray, groups: np.ndarray) -> float:
    """Return the error among accepted cases with equal weight per group; NaN if there are none."""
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


def _checked_flags(name: str, values: Any, scores: np.ndarray) -> np.ndarray:
    flags = as_numbers(name, values)
    if scores.ndim != 1 or flags.shape != scores.shape:
        raise InputError(
            f"scores and {name} must both have shape (N,), got {scores.shape} and {flags.shape}."
        )
    invalid = flags[(flags != 0) & (flags != 1)]
    if len(invalid):
        raise InputError(f"{name} must hold True and False, or 1 and 0, got {invalid[0]}.")
    return flags == 1
