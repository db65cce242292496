"""The experiments of Metzner et al. (2022) on data whose limit is known, as tables."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from ambiguity.checks import check_count
from ambiguity.limit.classifiers import predictions
from ambiguity.limit.names import CLASSIFIERS, LEAST_SIZE, REPAIRS
from ambiguity.methods.stack.views import Task
from ambiguity.papers.dsc import make_dsc, rms_correlation
from ambiguity.papers.normals import (
    draw_labelled,
    example_pair,
    plane,
    transformed_limit,
    transformed_samples,
)

TRAIN_SHARE = 0.8
VALUES_AT_ONCE = 20_000_000  # of the repeats that are in memory and train together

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

    `limit_absolute` and `limit_clip` are the limits of the same drawn classes under each repair.
    A repeat's random numbers depend on `seed` and its number alone. Cells thus share them, which
    makes curves across cells smooth, and no cell depends on which others are run.
    """
    cell: dict[str, Any] = {
        "dimensions": dimensions,
        "separation": separation,
        "correlation": correlation,
    }
    cell |= {"repair": repair, "size": size}
    draw = partial(make_dsc, dimensions, separation, correlation)
    values = check_count("size", size, least=LEAST_SIZE) * check_count("dimensions", dimensions)
    repeats_at_once = max(1, VALUES_AT_ONCE // values)
    test = slice(round(TRAIN_SHARE * size), None)
    tables = []
    for block in gen_batches(check_count("repeats", repeats), repeats_at_once):
        facts = []
        samples = []
        for repeat in range(block.start, block.stop):
            own_seed = int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0])
            data = draw(size=size, seed=own_seed, repair=repair)
            measured = {
                "limit": data.limit,
                "repaired": data.repaired,
                "rms_correlation": rms_correlation(data.features, data.labels),
                "gdv": gdv(data.features[test], data.labels[test]) if gdv else np.nan,
            }
            for other in REPAIRS:
                same = other == repair or not data.repaired
                # The classes and their limit do not depend on the size, so the least will do.
                twin = data if same else draw(size=2, seed=own_seed, repair=other)
                measured[f"limit_{other}"] = twin.limit
            facts.append(cell | {"repeat": repeat} | measured)
            samples.append((data.features, data.labels))
        tables.append(_accuracies(facts, samples, classifiers, seed + block.start, device))
    return pd.concat(tables, ignore_index=True)


def gaussian_sweep(
    distances: Sequence[float],
    *,
    correlation: float = 0.6,
    size: int = 10_000,
    classifiers: Sequence[str] = CLASSIFIERS,
    seed: int = 0,
) -> pd.DataFrame:
    """Columns: distance, correlation, size, limit, classifier, accuracy."""
    check_count("size", size, least=LEAST_SIZE)
    pairs = [example_pair(distance, correlation) for distance in distances]
    facts = [
        {"distance": distance, "correlation": correlation, "size": size, "limit": plane(pair).limit}
        for distance, pair in zip(distances, pairs, strict=True)
    ]
    samples = [draw_labelled(pair, size, np.random.default_rng(seed)) for pair in pairs]
    return _accuracies(facts, samples, classifiers, seed)


def transform_sweep(
    *,
    size: int = 10_000,
    classifiers: Sequence[str] = CLASSIFIERS,
    seed: int = 0,
) -> pd.DataFrame:
    """Columns: transform, size, limit, classifier, accuracy."""
    features, labels = transformed_samples(check_count("size", size, least=LEAST_SIZE), seed)
    facts = [
        {"transform": name, "size": size, "limit": transformed_limit(name)} for name in features
    ]
    samples = [(transformed, labels) for transformed in features.values()]
    return _accuracies(facts, samples, classifiers, seed)


def split(features: np.ndarray, labels: np.ndarray) -> tuple[Task, np.ndarray]:
    """The paper's 80/20 split, and the test rows' labels."""
    cut = round(TRAIN_SHARE * len(labels))
    return Task(features[:cut], labels[:cut], features[cut:]), labels[cut:]


def _accuracies(
    facts: Sequence[dict],
    samples: list[Labelled],
    classifiers: Sequence[str],
    seed: int,
    device: str = "cpu",
) -> pd.DataFrame:
    """Each sample's facts, repeated for each classifier with its test accuracy."""
    tasks, truths = zip(*(split(*sample) for sample in samples), strict=True)
    predicted = {name: predictions(name, tasks, seed=seed, device=device) for name in classifiers}
    return pd.DataFrame(
        fact | {"classifier": name, "accuracy": np.mean(predicted[name][number] == truth)}
        for number, (fact, truth) in enumerate(zip(facts, truths, strict=True))
        for name in classifiers
    )
