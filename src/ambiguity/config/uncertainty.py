"""The uncertainty study."""

from collections.abc import Iterator
from itertools import compress, product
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
    method: Method


class Uncertainty(Settings):
    """Train, sample and score: a run per data set, model, method, rate, fraction and seed."""

    dataset: Some[Name]
    name: Name | None = None
    """By default dataset-model-method."""
    model: Some[Model] = [Model(name="mlp")]
    method: Some[Method] = ["dropout"]
    dropout: Some[Annotated[float, Field(ge=0, lt=1)]] = [0.6]
    """Rates. An ensemble's members train with them, and Bayes by Backprop has none."""
    train_fractions: Some[Annotated[float, Field(gt=0, le=1)]] = [1.0]
    rare_class: Name | None = None
    class_fractions: Several[Share] = []
    """Shares of `rare_class` to train on. They are not crossed with `train_fractions`."""
    seeds: Some[Seed] = [0]
    """They vary training and sampling, never the splits."""
    folds: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Cross-fit by group, so that every sample has a prediction."""
    epochs: Count | None = None
    """An upper bound; training stops early on the validation split."""
    train: Optimiser = Optimiser()
    members: Annotated[int, Field(ge=2, le=1000)] = 5
    """Of an ensemble. Each is one pass."""
    kl_weight: Annotated[float, Field(ge=0)] = 0.1
    """Of Bayes by Backprop. 1 is the exact bound, under which small sets do not learn."""
    prior_std: Annotated[float, Field(gt=0)] = 0.1
    """Of Bayes by Backprop's normal prior."""
    passes: Annotated[int, Field(ge=2, le=100_000)] = 100
    kept_classes: Annotated[int, Field(ge=2)] = 16
    """Each sample's passes are stored for this many leading classes."""
    bins: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """By default as many as passes, up to 100."""
    test_on: Several[Name] = []
    """Further data sets whose test splits the same runs are scored on."""
    risk: Risk | Annotated[dict[Name, Risk], Field(min_length=1)] = 0.05
    """The highest error among accepted cases, or by true class the share accepted wrongly."""
    score: str | None = None
    """The score to refer by. By default the one that ranks best on validation data."""
    by: Several[Name] = []
    """Metadata columns to break the results down by."""
    review: Count = 50
    """How many samples the review list names for each reason; for nights, in each night."""

    def variants(self) -> Iterator[Variant]:
        listed = [len(self.dataset) > 1, len(self.model) > 1, len(self.method) > 1]
        for dataset, model, method in product(self.dataset, self.model, self.method):
            parts = [dataset, model.name, method]
            if self.name:
                parts = [self.name, *compress(parts, listed)]
            yield Variant("-".join(parts), dataset, model, method)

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
        retrains = self.folds or {*self.train_fractions, *self.class_fractions} != {1}
        for model in self.model:
            if not model.is_trained_here and (retrains or self.method != ["dropout"]):
                raise InputError(
                    f"{model.name} comes trained, so it takes no fractions, no folds, and only the "
                    "method `dropout`. To train on a pretrained network, make it a `backbone`."
                )
            if model.factory and "bayes-by-backprop" in self.method:
                raise InputError("`bayes-by-backprop` needs a built-in architecture.")
        return self
