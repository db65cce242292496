"""What a config may ask of the classifiers and of synthetic data. Planning imports no method."""

from typing import Literal, get_args

Classifier = Literal["perceptron", "naive-bayes", "naive-bayes-rde", "gaussian-bayes"]
Priors = Literal["train", "flat"]
Repair = Literal["absolute", "clip"]

CLASSIFIERS: tuple[Classifier, ...] = get_args(Classifier)
PRIORS: tuple[Priors, ...] = get_args(Priors)
REPAIRS: tuple[Repair, ...] = get_args(Repair)

LEAST_SIZE = 20  # vectors of a synthetic sample
LARGEST_SEPARATION = 1e6
