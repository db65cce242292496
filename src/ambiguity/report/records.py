"""Rows of the result tables, with the columns that the page reads. A null is None."""

import math
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from ambiguity.specs.parsing import parse

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Run:
    """Of `uncertainty`: a run on one test set."""

    run: str
    name: str
    dataset: str
    test_set: str
    method: str
    test_size: int
    accuracy: float
    balanced_accuracy: float
    commonest_share: float
    unknown_labels: int = 0


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Of `uncertainty` too: a full run's referral rule, and what it does on one test set."""

    risk: float | None = None  # None for a risk by class
    risk_by_class: str | None = None
    referral_score: str
    threshold: float
    promised: bool
    leaks: bool = False
    calibration_unit: str
    calibration_size: int
    calibration_needed: float | None = None
    more_needed: float | None = None
    empty_draws: float | None = None
    referral_test_size: int
    accepted: float | None = None
    accepted_error: float | None = None
    accepted_error_by_group: float | None = None
    unfamiliar: float | None = None
    coverage: float
    coverage_by_class: bool = False
    covered: float | None = None
    covered_referred: float | None = None
    set_size: float | None = None
    shift: str | None = None  # this and what follows are for another data set than the run's own
    shift_differences: str = ""
    accepted_ignoring_shift: float | None = None
    accepted_error_ignoring_shift: float | None = None

    @property
    def accepts_any(self) -> bool:
        return self.threshold > -math.inf

    @property
    def has_groups(self) -> bool:
        return self.calibration_unit == "group"


@dataclass(frozen=True, kw_only=True)
class Point:
    """Of `operating_points`."""

    risk: float
    promised: bool
    threshold: float
    accepted: float = 0


@dataclass(frozen=True, kw_only=True)
class Subgroup:
    """Of `subgroups`."""

    column: str
    value: str
    size: int
    accuracy: float
    accepted: float
    missed: int
    accepted_error: float | None = None
    accepted_error_low: float | None = None
    accepted_error_high: float | None = None
    covered: float | None = None
    set_size: float | None = None

    def exceeds(self, risk: float | None) -> bool:
        """Whether its whole 95% interval lies above the risk."""
        return risk is not None and (self.accepted_error_low or 0) > risk


@dataclass(frozen=True, kw_only=True)
class Limit:
    """Of `limit`."""

    metric: str
    estimate: float
    low: float
    high: float
    reached: float
    chance: float
    gain: float
    more_data: str
    leading: bool
    rows: int
    labelled_rows: int
    groups: int


@dataclass(frozen=True, kw_only=True)
class Headroom:
    """Of `headroom`. With a single group it has no intervals."""

    size: int
    accuracy: float
    reached: float
    limit: float
    avoided: float
    avoided_low: float | None = None
    headroom: float
    headroom_high: float | None = None


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """Of `raters`: all raters, or a run."""

    agreement: float
    agreement_low: float | None = None
    agreement_high: float | None = None
    standing: str | None = None


def records(kind: type[T], table: pd.DataFrame) -> list[T]:
    rows = table.to_dict("records")
    return [parse(kind, {key: cell for key, cell in row.items() if pd.notna(cell)}) for row in rows]


def first_record(kind: type[T], table: pd.DataFrame) -> T | None:
    return next(iter(records(kind, table.head(1))), None)
