"""The runs that an uncertainty study's grid stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ambiguity.config.uncertainty import Uncertainty, Variant
from ambiguity.plan import paths
from ambiguity.runs.predictors.kinds import KINDS, Kind
from ambiguity.specs.uncertainty import RunKeys
from ambiguity.uncertainty.scores import suitable_bins


@dataclass(frozen=True)
class Run:
    study: Uncertainty
    variant: Variant
    dropout: float | None  # None for a predictor that is no network
    train_fraction: float
    class_fraction: float
    seed: int

    @property
    def kind(self) -> Kind:
        return KINDS[self.variant.method]

    @property
    def key(self) -> str:
        rate = {} if self.dropout is None else {"dropout": self.dropout}
        grid = rate | {"train": self.train_fraction, "class": self.class_fraction}
        return f"{paths.slug(self.variant.name)}/{paths.branch(**grid, seed=self.seed)}"

    @property
    def is_full(self) -> bool:
        return self.train_fraction == self.class_fraction == 1

    @property
    def passes(self) -> int:
        """0 where the predictor has a number of its own."""
        counts = {"passes": self.study.passes, "members": self.study.members, "own": 0}
        return counts[self.kind.passes]

    @property
    def bins(self) -> int | None:
        """None where they are left to follow the predictor's own number of passes."""
        return self.study.bins or (suitable_bins(self.passes) if self.passes else None)

    def on(self, test_set: str) -> str:
        """The key of its jobs on one test set."""
        return paths.on(self.key, test_set)

    def keys(self, test_set: str) -> RunKeys:
        return RunKeys(
            run=self.key,
            name=self.variant.name,
            dataset=self.variant.dataset,
            test_set=test_set,
            model=self.variant.model.name,
            method=self.variant.method,
            dropout=self.dropout,
            train_fraction=self.train_fraction,
            rare_class=self.study.rare_class,
            class_fraction=self.class_fraction,
            seed=self.seed,
        )


def runs(study: Uncertainty, variant: Variant) -> Iterator[Run]:
    """The two sweeps share their full run. The run with the most training data comes first."""
    kind = KINDS[variant.method]
    rates = sorted(study.dropout) if kind.dropout == "asked" else [kind.dropout]
    # Each is a train fraction and a class fraction.
    thinnings = {(fraction, 1.0) for fraction in study.train_fractions}
    thinnings |= {(1.0, fraction) for fraction in study.class_fractions}
    grid = product(sorted(thinnings, reverse=True), rates, sorted(study.seeds))
    for (train_fraction, class_fraction), rate, seed in grid:
        yield Run(study, variant, rate, train_fraction, class_fraction, seed)


def main_runs(studies: list[Uncertainty]) -> list[Run]:
    """The run that stands for each named study in examples and lists."""
    return [next(runs(study, variant)) for study in studies for variant in study.variants()]
