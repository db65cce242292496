"""python -m benchmarks.simulate_sets [--trials 200]: the coverage and size of prediction sets.

Where MAPIE is installed, its split conformal classifier gets the same rows.
"""

import argparse
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from ambiguity.methods.referral.sets import prediction_sets
from benchmarks.suite.markdown import markdown

COVERAGE = 0.9
PRIORS = np.array([0.45, 0.3, 0.14, 0.08, 0.03])
OVERCONFIDENCE = 1.5  # the model's logits are this many times the true ones
NEW_ROWS = 2000


def draw(rng: np.random.Generator, size: int, apart: float = 1.5) -> tuple[np.ndarray, np.ndarray]:
    """A model's probabilities, and the labels, of normal classes that lie so far `apart`."""
    labels = rng.choice(len(PRIORS), size, p=PRIORS)
    features = rng.normal(size=(size, len(PRIORS))) + apart * np.eye(len(PRIORS))[labels]
    return softmax(OVERCONFIDENCE * (apart * features + np.log(PRIORS)), axis=1), labels


class Given(ClassifierMixin, BaseEstimator):
    """A fitted classifier whose inputs are its probabilities."""

    classes_ = np.arange(len(PRIORS))
    n_features_in_ = len(PRIORS)

    def fit(self, probabilities, labels):
        return self

    def predict_proba(self, probabilities):
        return probabilities

    def predict(self, probabilities):
        return probabilities.argmax(axis=1)


def mapie_sets(new: np.ndarray, calibration: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from mapie.classification import SplitConformalClassifier

    classifier = SplitConformalClassifier(Given().fit(calibration, labels), COVERAGE, prefit=True)
    _, sets = classifier.conformalize(calibration, labels).predict_set(new)
    return sets[:, :, 0]


def trial(rng: np.random.Generator, size: int, apart: float) -> list[dict]:
    calibration, labels = draw(rng, size, apart)
    new, truth = draw(rng, NEW_ROWS, apart)
    arguments = {"calibration": calibration, "labels": labels, "coverage": COVERAGE}
    methods = {
        "overall": prediction_sets(new, **arguments),
        "by class": prediction_sets(new, **arguments, by_class=True),
    }
    if find_spec("mapie"):
        methods["MAPIE"] = mapie_sets(new, calibration, labels)
    rows = []
    for method, sets in methods.items():
        covered = sets[np.arange(NEW_ROWS), truth]
        rows.append(
            {
                "Accuracy": np.mean(new.argmax(axis=1) == truth),
                "Sets": method,
                "Coverage": covered.mean(),
                "Of the rarest class": covered[truth == PRIORS.argmin()].mean(),
                "Classes in a set": sets.sum(axis=1).mean(),
                "Empty": np.mean(~sets.any(axis=1)),
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    rng = np.random.default_rng(0)
    tables = []
    for size, apart in [(200, 1.5), (2000, 1.5), (2000, 3)]:
        rows = pd.DataFrame([row for _ in range(trials) for row in trial(rng, size, apart)])
        means = rows.groupby("Sets", sort=False, as_index=False).mean()
        means.insert(0, "Calibration rows", size)
        tables.append(means)
    print(markdown(pd.concat(tables)))


if __name__ == "__main__":
    main()
