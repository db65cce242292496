"""What is asked of a run, and what names it."""

from dataclasses import dataclass, field

from ambiguity.methods.referral.cases import Risk


@dataclass(frozen=True)
class RuleSpec:
    """What the user asks of a referral rule and its prediction sets."""

    risk: Risk
    score: str | None = None  # to refer by; None is the one that ranks errors best
    coverage: float = 0.9
    coverage_by_class: bool = True
    costs: dict[str, float] = field(default_factory=dict)
    recalibrate: bool = False


@dataclass(frozen=True, kw_only=True)
class RunKeys:
    """The columns that name a run on one test set, in every table."""

    run: str
    name: str
    dataset: str
    test_set: str
    model: str
    method: str
    dropout: float | None = None
    train_fraction: float = 1.0
    rare_class: str | None = None
    class_fraction: float = 1.0
    seed: int
