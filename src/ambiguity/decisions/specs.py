"""The settings of the uncertainty study's jobs that follow sampling."""

from dataclasses import dataclass

from ambiguity.core.specs import RuleSpec, RunKeys


@dataclass(frozen=True)
class ScoreSpec:
    keys: RunKeys
    bins: int | None  # None where only the data tell how many passes there are
    rule: RuleSpec | None  # a thinned run has none
    by: list[str]
    per: str | None = None


@dataclass(frozen=True)
class ExternalSpec:
    keys: RunKeys
    by: list[str]


@dataclass(frozen=True)
class ReviewSpec:
    count: int


@dataclass(frozen=True)
class PicturesSpec:
    run: str


@dataclass(frozen=True)
class CompareSpec:
    dataset: str
    runs: list[str]  # in the order of their files


@dataclass(frozen=True)
class ShownStudy:
    """A named study in the report, for which its first run stands."""

    run: str
    by: list[str]
