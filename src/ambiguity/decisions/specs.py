"""The settings of the uncertainty study's jobs that follow sampling."""

from dataclasses import dataclass

from ambiguity.methods.referral.cases import Risk


@dataclass(frozen=True)
class RunKeys:
    """The columns that name a run on one test set, in every table."""

    run: str
    name: str
    dataset: str
    test_set: str
    model: str
    method: str
    dropout: float | None
    train_fraction: float
    rare_class: str | None
    class_fraction: float
    seed: int


@dataclass(frozen=True)
class RuleSpec:
    """What the config asks of a referral rule."""

    risk: Risk
    score: str | None
    coverage: float
    coverage_by_class: bool
    costs: dict[str, float]
    recalibrate: bool


@dataclass(frozen=True)
class ScoreSpec:
    keys: RunKeys
    bins: int | None  # None where only the data tell how many passes there are
    rule: RuleSpec | None  # a thinned run has none
    by: list[str]


@dataclass(frozen=True)
class ElsewhereSpec:
    keys: RunKeys
    by: list[str]


@dataclass(frozen=True)
class ReviewSpec:
    count: int
    bins: int | None


@dataclass(frozen=True)
class CompareSpec:
    dataset: str
    runs: list[str]  # in the order of their files


@dataclass(frozen=True)
class ShownStudy:
    """A named study in the report, for which its first run stands."""

    run: str
    by: list[str]
