"""The config's entry for the uncertainty study, and the runs that its grid stands for."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import Field, field_validator, model_validator

from ambiguity.checks import InputError, check_choice
from ambiguity.core.specs import RunKeys
from ambiguity.methods.referral.cases import USUAL_RISK, Risk
from ambiguity.methods.scoring.scores import SCORES, default_bins
from ambiguity.models.config import Model, Optimiser
from ambiguity.models.kinds import KINDS, Kind
from ambiguity.workflow import paths
from ambiguity.workflow.entries import Count, Name, Seed, Several, Share, Some, Study

Method = Literal["dropout", "bayes-by-backprop", "ensemble"]
Bound = Annotated[float, Field(gt=0, lt=1)]
OF_SOME_METHODS = {
    **dict.fromkeys(["method", "epochs", "train", "kept_classes"], get_args(Method)),
    **dict.fromkeys(["kl_weight", "prior_std"], ("bayes-by-backprop",)),
    "dropout": ("dropout", "ensemble"),
    "passes": ("dropout", "bayes-by-backprop"),
    "members": ("ensemble",),
}


class Variant(NamedTuple):
    """One data set, model and method of a study that may list several of each."""

    name: str
    dataset: str
    model: Model
    method: str


class Uncertainty(Study):
    """Train, sample and score: a run per data set, model, method, rate, fraction and seed."""

    dataset: Some[Name]
    """The data sets to train on."""
    name: Name | None = None
    """By default dataset-model-method, or dataset-stack and dataset-given."""
    model: Some[Model] = [Model(name="mlp")]
    """What predicts: a network, the stack of learners, or the data set's given probabilities."""
    method: Some[Method] = ["dropout"]
    """How a network's passes come to differ."""
    dropout: Some[Annotated[float, Field(ge=0, lt=1)]] = [0.6]
    """Dropout rates. An ensemble's members train with them, and Bayes by Backprop has none."""
    train_fractions: Some[Annotated[float, Field(gt=0, le=1)]] = [1.0]
    """Shares of the train split to train on."""
    rare_class: Name | None = None
    """The class that `class_fractions` thins."""
    class_fractions: Several[Share] = []
    """Shares of `rare_class` to train on. They are not crossed with `train_fractions`."""
    seeds: Some[Seed] = [0]
    """They vary training and sampling."""
    vary_split: bool = False
    """Each seed also splits the rows anew, but for those whose split is given or follows time."""
    folds: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Cross-fit by group, so that every sample has a prediction."""
    epochs: Count | None = None
    """An upper bound, as training stops early. By default 12, or up to 300 to make 1,000 steps.
    Fine-tuning takes 10."""
    train: Optimiser = Optimiser()
    """The optimiser's settings, for a network."""
    members: Annotated[int, Field(ge=2, le=1000)] = 5
    """How many networks an ensemble has. Each gives one pass."""
    kl_weight: Annotated[float, Field(ge=0)] = 0.1
    """The weight of the prior in Bayes by Backprop. At 1, the exact bound, small sets fail."""
    prior_std: Annotated[float, Field(gt=0)] = 0.1
    """The standard deviation of the normal prior in Bayes by Backprop."""
    passes: Annotated[int, Field(ge=2, le=100_000)] = 100
    """How often each sample goes through a network."""
    kept_classes: Annotated[int, Field(ge=2)] = 16
    """A network's passes are stored for this many leading classes. With more, `bc_max` is null."""
    bins: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """Of the histograms behind BC. By default one a pass, up to 100; no BC under 20 passes."""
    test_on: Several[Name] = []
    """Further data sets whose test splits the same runs are scored on."""
    per: Name | None = None
    """The rows with one value of this column are one case, with one label and one decision, from
    their pooled probabilities. They stay on one side of every split."""
    risk: Bound | Annotated[dict[Name, Bound], Field(min_length=1)] = USUAL_RISK
    """The highest error among accepted cases, and the highest share of each class that is accepted
    wrongly. A map bounds only that share, for the classes that it names."""
    protect_classes: bool = True
    """If false, a number as `risk` bounds only the error among accepted cases."""
    on_average: bool = False
    """Keep the risk in expectation, and not with 95% confidence. That is no promise."""
    capacity: Bound | None = None
    """The share of the cases that people can take, in place of a `risk`. The rest is decided, and
    the results state the error that can be promised for it."""
    only: Several[Name] = []
    """Only these answers may be given automatically. By default any may."""
    costs: dict[Name, Annotated[float, Field(ge=1e-9, le=1e9)]] = {}
    """What a wrong answer costs for a case of each true class; others cost 1. The answer is then
    the class of least expected cost."""
    recalibrate: bool = False
    """Calibrate the probabilities on the held-out rows, as `costs` do. That may change answers."""
    score: str | None = None
    """The score to refer by. By default the one that ranks held-out errors best."""
    coverage: Annotated[float, Field(gt=0, lt=1)] = 0.9
    """The share of rows whose prediction set is to hold the true class."""
    coverage_by_class: bool = True
    """Promise that coverage for the rows of each class, and not only over all rows."""
    by: Several[Name] = []
    """Metadata or feature columns to break the results down by."""
    review: Count = 50
    """How many samples the review list names for each reason; for nights, in each night."""

    @property
    def datasets(self) -> list[str]:
        return [*self.dataset, *self.test_on]

    @property
    def aim(self) -> Risk:
        return Risk.of(
            None if self.capacity and self.risk == USUAL_RISK else self.risk,
            protects_classes=self.protect_classes,
            on_average=self.on_average,
            capacity=self.capacity,
            only=self.only,
        )

    @property
    def learns_from(self) -> list[str]:
        is_fitted = any(model.is_trained_here and model.name != "given" for model in self.model)
        return self.dataset if is_fitted else []

    @property
    def is_thinned(self) -> bool:
        return {*self.train_fractions, *self.class_fractions} != {1}

    @property
    def unused(self) -> set[str]:
        methods = {variant.method for variant in self.variants()}
        return {key for key, needs in OF_SOME_METHODS.items() if not methods.intersection(needs)}

    def without(self, names: Collection[str]) -> Self:
        kept = {
            key: [name for name in listed if name not in names]
            for key, listed in (("dataset", self.dataset), ("test_on", self.test_on))
        }
        return self.model_copy(update=kept)

    def variants(self) -> Iterator[Variant]:
        for dataset, model in product(self.dataset, self.model):
            methods: Sequence[str] = self.method if model.is_network else [model.name]
            for method in methods:
                yield Variant(self._name(dataset, model, method), dataset, model, method)

    def _name(self, dataset: str, model: Model, method: str) -> str:
        """A study's own name is followed only by the parts of which it lists several."""
        parts: list[tuple[str, Sequence[object]]] = [
            (dataset, self.dataset),
            (model.title, self.model),
        ]
        if model.is_network:
            parts.append((method, self.method))
        if self.name:
            return "-".join([self.name, *(part for part, listed in parts if len(listed) > 1)])
        return "-".join(part for part, _ in parts)

    @field_validator("score")
    @classmethod
    def _is_a_score(cls, score: str | None) -> str | None:
        if score is not None:
            check_choice("score", score, SCORES)
        return score

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _ = self.aim  # which checks that its keys agree
        if self.class_fractions and self.rare_class is None:
            raise InputError("`class_fractions` needs `rare_class`, the class to thin.")
        if "dropout" in self.method and 0 in self.dropout:
            raise InputError("the method `dropout` needs rates above 0, or every pass is the same.")
        retrains = self.folds or self.is_thinned
        for model in self.model:
            if not model.is_trained_here and (retrains or self.method != ["dropout"]):
                raise InputError(
                    f"{model.name} comes trained, so it takes no fractions, no folds, and only the "
                    "method `dropout`. To train on a pretrained network, make it a `backbone`, or "
                    "give it `finetune: true`."
                )
            if not model.is_network and model.name == "given" and retrains:
                raise InputError("`given` trains nothing, so it takes no fractions and no folds.")
            if (model.factory or model.finetune) and "bayes-by-backprop" in self.method:
                raise InputError("`bayes-by-backprop` needs a built-in architecture.")
        return self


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
        return self.study.bins or (default_bins(self.passes) if self.passes else None)

    def on(self, test_set: str) -> str:
        """The key of its jobs on one test set."""
        return paths.on(self.key, test_set)

    @property
    def test_sets(self) -> list[str]:
        own = self.variant.dataset
        return [own, *sorted(set(self.study.test_on) - {own})]

    def scoring_rule(self, test_set: str) -> str:
        return "score" if test_set == self.variant.dataset else "score_external"

    def part(self, test_set: str, table: str) -> str:
        """The file with its rows of a table, on one test set."""
        return paths.part(self.scoring_rule(test_set), table).format(key=self.on(test_set))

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


def all_runs(studies: list[Uncertainty]) -> list[Run]:
    return [
        run for study in studies for variant in study.variants() for run in runs(study, variant)
    ]


def main_runs(studies: list[Uncertainty]) -> list[Run]:
    """The run that stands for each named study in examples and lists."""
    return [next(runs(study, variant)) for study in studies for variant in study.variants()]
