"""The synthetic study: data whose limit is known exactly."""

from typing import Annotated, Literal

from pydantic import Field

from ambiguity.config.base import Count, Settings, Some
from ambiguity.limit.names import CLASSIFIERS, LARGEST_SEPARATION, LEAST_SIZE, Classifier, Repair


class Experiment(Settings):
    """What every kind of synthetic data takes."""

    kind: str
    """`gaussian`, `transforms` or `dsc`."""
    size: Annotated[int, Field(ge=LEAST_SIZE, le=1_000_000)] = 10_000
    """Vectors in each sample, of which 80% train and 20% test."""
    classifiers: Some[Classifier] = list(CLASSIFIERS)
    """The classifiers to hold against the limit."""


class Gaussian(Experiment):
    """Two normal classes in a plane, at a growing distance."""

    kind: Literal["gaussian"]
    distances: Some[Annotated[float, Field(ge=0, le=20)]] = [step / 2 for step in range(11)]
    """Between the classes' means, in standard deviations."""
    correlation: Annotated[float, Field(ge=-0.99, le=0.99)] = 0.6
    """Of the two features in class 1. Class 0 has none."""


class Transforms(Experiment):
    """Two overlapping classes, after sin, sgn and cos of each feature."""

    kind: Literal["transforms"]


class Dsc(Experiment):
    """Random pairs of normal classes: a job per dimension, separation, correlation and repair."""

    kind: Literal["dsc"]
    dimensions: Some[Annotated[int, Field(ge=1, le=1000)]] = [5]
    """D, the number of features."""
    separations: Some[Annotated[float, Field(ge=0, le=LARGEST_SEPARATION)]] = [1.0]
    """S, the largest distance between the classes' means in each feature."""
    correlations: Some[Annotated[float, Field(ge=0, le=2)]] = [1.0]
    """C, from 0 for independent features to 2 for identical ones."""
    repair: Some[Repair] = ["absolute"]
    """What becomes of a drawn matrix's negative eigenvalues. `absolute` reproduces the paper."""
    repeats: Count = 100
    """Pairs of classes drawn in each cell."""


Synthetic = Annotated[Gaussian | Transforms | Dsc, Field(discriminator="kind")]
