"""The uncertainty study."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from ambiguity.checks import InputError, check_choice
from ambiguity.config.base import Count, Name, Seed, Settings, Several, Share, Some
from ambiguity.config.networks import Model, Optimiser
from ambiguity.uncertainty.scores import SCORES

Method = Literal["dropout", "bayes-by-backprop", "ensemble"]
Risk = Annotated[float, Field(gt=0, lt=1)]


class Variant(NamedTuple):
    """One data set, model and method of a study that may list several of each."""

    name: str
    dataset: str
    model: Model
    method: str


class Uncertainty(Settings):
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
    """They vary training and sampling, never the splits."""
    folds: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Cross-fit by group, so that every sample has a prediction."""
    epochs: Count | None = None
    """An upper bound, as training stops early. By default 12, or up to 300 to make 1,000 steps."""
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
    """Of the histograms behind BC. By default as many as passes, up to 100."""
    test_on: Several[Name] = []
    """Further data sets whose test splits the same runs are scored on."""
    risk: Risk | Annotated[dict[Name, Risk], Field(min_length=1)] = 0.05
    """The highest error among accepted cases, or by true class the share accepted wrongly."""
    score: str | None = None
    """The score to refer by. By default the one that ranks best on validation data."""
    coverage: Annotated[float, Field(gt=0, lt=1)] = 0.9
    """The share of rows whose prediction set is to hold the true class."""
    coverage_by_class: bool = False
    """Promise that coverage for the rows of each class, and not only over all rows."""
    by: Several[Name] = []
    """Metadata or feature columns to break the results down by."""
    review: Count = 50
    """How many samples the review list names for each reason; for nights, in each night."""

    def variants(self) -> Iterator[Variant]:
        for dataset, model in product(self.dataset, self.model):
            methods: Sequence[str] = self.method if model.is_network else [model.name]
            for method in methods:
                yield Variant(self._name(dataset, model, method), dataset, model, method)

    def _name(self, dataset: str, model: Model, method: str) -> str:
        """A study's own name is followed only by the parts of which it lists several."""
        parts: list[tuple[str, Sequence[object]]] = [
            (dataset, self.dataset),
            (model.name, self.model),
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
        if self.class_fractions and self.rare_class is None:
            raise InputError("`class_fractions` needs `rare_class`, the class to thin.")
        if "dropout" in self.method and 0 in self.dropout:
            raise InputError("the method `dropout` needs rates above 0, or every pass is the same.")
        is_thinned = {*self.train_fractions, *self.class_fractions} != {1}
        retrains = self.folds or is_thinned
        for model in self.model:
            if not model.is_trained_here and (retrains or self.method != ["dropout"]):
                raise InputError(
                    f"{model.name} comes trained, so it takes no fractions, no folds, and only the "
                    "method `dropout`. To train on a pretrained network, make it a `backbone`."
                )
            if not model.is_network and model.name == "given" and retrains:
                raise InputError("`given` trains nothing, so it takes no fractions and no folds.")
            if model.factory and "bayes-by-backprop" in self.method:
                raise InputError("`bayes-by-backprop` needs a built-in architecture.")
        return self
