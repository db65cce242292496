"""From samples to a row per prediction, and from those to a run's summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.splits import group_codes
from ambiguity.methods.referral.costs import NO_COSTS, Costs
from ambiguity.methods.scoring import evaluation
from ambiguity.methods.scoring.condensed import Condensed
from ambiguity.methods.scoring.scores import SCORES, score
from ambiguity.models.samples import read_samples


def scored(
    samples: Condensed,
    classes: Sequence[str] | pd.Index,
    bins: int,
    labels: np.ndarray | None = None,
    costs: Costs = NO_COSTS,
) -> pd.DataFrame:
    """Predicted classes by name and their scores; with `labels`, indices, also how they fared.

    With `costs`, `doubt` is that of the answer, which need not be the likeliest class.
    """
    columns = score(samples, bins, has_passes=samples.passes.shape[2] > 1)
    mean = costs.calibrated(samples.mean)
    if costs.by_class:
        columns["predicted"] = costs.stakes(mean).argmax(axis=1)
        columns["doubt"] = 1 - mean[np.arange(len(mean)), columns["predicted"]]
    if labels is not None:
        columns["correct"] = columns["predicted"] == labels
        columns |= evaluation.against_labels(mean, labels)
    columns["predicted"] = pd.Index(classes)[columns["predicted"]]
    return pd.DataFrame(columns)


def read_predictions(
    files: Sequence[Path], data: Dataset, bins: int, costs: Costs = NO_COSTS
) -> pd.DataFrame:
    """A row for each sample in `files`, indexed as in the data set. Classes match by name.

    The column `probabilities` holds each row's mean probabilities as an array.
    """
    classes = storage.read_metadata(files[0])["classes"]
    labels = data.labels(classes)
    if not (labels >= 0).any():
        raise InputError(
            f"No class of {data.name} ({listing(data.classes)}) is among the model's "
            f"({listing(classes)}). Classes are matched by name."
        )
    parts = [
        scored(samples, classes, bins, labels[rows], costs)
        .assign(probabilities=list(costs.calibrated(samples.mean.copy())))
        .set_axis(rows)
        for file in files
        for rows, samples in read_samples(file)
    ]
    if not parts:
        raise InputError(f"{data.name} has no labelled row in its test split.")
    table = pd.concat(parts).sort_index()
    return data.rows.loc[table.index, ["id", "group", "label"]].join(table)


def probabilities_of(predictions: pd.DataFrame, classes: int) -> np.ndarray:
    """(N, K), also where there are no rows."""
    return np.array(predictions["probabilities"].tolist()).reshape(-1, classes)


def summary(predictions: pd.DataFrame) -> dict[str, Any]:
    correct = predictions["correct"].to_numpy()
    return {
        "test_size": len(predictions),
        "accuracy": correct.mean(),
        "balanced_accuracy": predictions.groupby("label")["correct"].mean().mean(),
        "commonest_share": predictions["label"].value_counts(normalize=True).max(),
        "nll": evaluation.log_loss(predictions["label_probability"].to_numpy()),
        "brier": predictions["brier"].mean(),
        "ece": evaluation.calibration_error(1 - predictions["doubt"].to_numpy(), correct),
    }


def rankings(predictions: pd.DataFrame) -> pd.DataFrame:
    scores = {name: predictions[name].to_numpy() for name in SCORES}
    return evaluation.compare_scores(
        scores, predictions["correct"].to_numpy(), group_codes(predictions)
    )
