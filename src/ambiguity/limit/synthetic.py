"""The experiments of Metzner et al. (2022) on data whose limit is known, as tables."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from ambiguity.checks import check_count
from ambiguity.limit.classifiers import CLASSIFIERS, predictions
from ambiguity.limit.dsc import make_dsc, rms_correlation
from ambiguity.limit.gaussian import TRANSFORMS, example_pair, plane, transformed_limit
from ambiguity.limit.normals import draw_labelled
from ambiguity.limit.perceptrons import Task

DISTANCES = tuple(step / 2 for step in range(11))
TRAIN_SHARE = 0.8
LEAST_SIZE = 20
REPEATS_AT_ONCE = 100  # in memory

Labelled = tuple[np.ndarray, np.ndarray]  # features and labels, in random order


def dsc_cell(
    dimensions: int,
    separation: float,
    correlation: float,
    *,
    repair: str = "absolute",
    repeats: int = 100,
    size: int = 10_000,
    classifiers: Sequence[str] = CLASSIFIERS,
    gdv: Callable[[np.ndarray, np.ndarray], float] | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> pd.DataFrame:
    """A row for each repeat and classifier. `gdv`, if given, is measured on the test rows.

    A repeat's random numbers depend on `seed` and its number alone. Cells thus share them, which
    makes curves across cells smooth, and no cell depends on which others are run.
    """
    check_count("size", size, least=LEAST_SIZE)
    cell = {"dimensions": dimensions, "separation": separation, "correlation": correlation}
    tables = []
    for block in gen_batches(check_count("repeats", repeats), REPEATS_AT_ONCE):
        facts, samples = [], []
        for repeat in range(block.start, block.stop):
            own_seed = int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0])
            data = make_dsc(
                dimensions, separation, correlation, size=size, seed=own_seed, repair=repair
            )
            test = slice(round(TRAIN_SHARE * size), None)
            measured = {
                "limit": data.limit,
                "repaired": data.repaired,
                "rms_correlation": rms_correlation(data.features, data.labels),
                "gdv": gdv(data.features[test], data.labels[test]) if gdv else np.nan,
            }
            facts.append(cell | {"repair": repair, "repeat": repeat} | measured)
            samples.append((data.features, data.labels))
        tables.append(_accuracies(facts, samples, classifiers, seed + block.start, device))
    return pd.concat(tables, ignore_index=True)


def gaussian_sweep(
    distances: Sequence[float] = DISTANCES,
    *,
    size: int = 10_000,
    classifiers: Sequence[str] = CLASSIFIERS,
    seed: int = 0,
    device: str = "cpu",
) -> pd.DataFrame:
    """Columns: distance, limit, classifier, accuracy."""
    check_count("size", size, least=LEAST_SIZE)
    pairs = [example_pair(distance) for distance in distances]
    facts = [
        {"distance": distance, "limit": plane(pair).limit}
        for distance, pair in zip(distances, pairs, strict=True)
    ]
    samples = [draw_labelled(pair, size, np.random.default_rng(seed)) for pair in pairs]
    return _accuracies(facts, samples, classifiers, seed, device)


def transformed_samples(*, size: int = 10_000, seed: int = 0) -> dict[str, Labelled]:
    """One sample of two uncorrelated classes, a unit apart, under each transform."""
    pair = example_pair(1.0, correlation=0.0)
    features, labels = draw_labelled(pair, size, np.random.default_rng(seed))
    return {name: (transform(features), labels) for name, transform in TRANSFORMS.items()}


def transform_sweep(
    *,
    size: int = 10_000,
    classifiers: Sequence[str] = CLASSIFIERS,
    seed: int = 0,
    device: str = "cpu",
) -> pd.DataFrame:
    """Columns: transform, limit, classifier, accuracy."""
    samples = transformed_samples(size=check_count("size", size, least=LEAST_SIZE), seed=seed)
    facts = [{"transform": name, "limit": transformed_limit(name)} for name in samples]
    return _accuracies(facts, list(samples.values()), classifiers, seed, device)


def split(features: np.ndarray, labels: np.ndarray) -> tuple[Task, np.ndarray]:
    """The paper's 80/20 split, and the test rows' labels."""
    cut = round(TRAIN_SHARE * len(labels))
    return Task(features[:cut], labels[:cut], features[cut:]), labels[cut:]


def _accuracies(
    facts: Sequence[dict],
    samples: list[Labelled],
    classifiers: Sequence[str],
    seed: int,
    device: str,
) -> pd.DataFrame:
    """Each sample's facts, repeated for each classifier with its test accuracy."""
    tasks, truths = zip(*(split(*sample) for sample in samples), strict=True)
    predicted = {name: predictions(name, tasks, seed=seed, device=device) for name in classifiers}
    return pd.DataFrame(
        fact | {"classifier": name, "accuracy": np.mean(predicted[name][number] == truth)}
        for number, (fact, truth) in enumerate(zip(facts, truths, strict=True))
        for name in classifiers
    )
