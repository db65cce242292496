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

NO_CLASS = "(no class)"


def of_answers(values: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """(N,) from (N, K), and 0 for an answer that is no class."""
    return np.where(answers < 0, 0, values[np.arange(len(answers)), answers])


def scores_of(
    samples: Condensed,
    classes: Sequence[str] | pd.Index,
    bins: int,
    costs: Costs = NO_COSTS,
    answers: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """The scores, the `probabilities` (N, K), and the answer as `predicted` and as its `place`.

    That is the likeliest class, unless there are `costs`, or the model gave its own `answers`, of
    which -1 is no class. `doubt` is always that of the answer.
    """
    columns = score(samples, bins, has_passes=samples.passes.shape[2] > 1)
    mean = costs.calibrated(samples.mean)
    if costs.by_class:
        cheapest = costs.stakes(mean).argmax(axis=1)
        answers = cheapest if answers is None else np.where(answers < 0, answers, cheapest)
    if answers is None:
        answers = columns["predicted"]
    else:
        columns["doubt"] = 1 - of_answers(mean, answers)
    names = np.array([*classes, NO_CLASS], dtype=object)
    return columns | {"predicted": names[answers], "place": answers, "probabilities": mean}


def scored(columns: dict[str, np.ndarray], labels: np.ndarray | None = None) -> pd.DataFrame:
    """`scores_of` as a table; with `labels`, which are indices, also how the answers fared."""
    columns = dict(columns)
    places, mean = columns.pop("place"), columns.pop("probabilities")
    if labels is not None:
        columns["correct"] = (places == labels) & (labels >= 0)
        columns |= evaluation.against_labels(mean, labels)
    return pd.DataFrame(columns)


def as_arrays(predictions: pd.DataFrame, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """A table of `read_predictions` as `scores_of` gives its columns."""
    columns = {name: values.to_numpy() for name, values in predictions.items()}
    places = pd.Index(classes).get_indexer(predictions["predicted"])
    return columns | {"place": places, "probabilities": probabilities_of(predictions, len(classes))}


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
    is_given = storage.read_metadata(files[0])["reads_given"]
    answers = data.given.answers(classes) if data.given and is_given else None
    parts = []
    for rows, samples in (batch for file in files for batch in read_samples(file)):
        columns = scores_of(
            samples, classes, bins, costs, None if answers is None else answers[rows]
        )
        chances = list(columns["probabilities"].copy())
        parts.append(scored(columns, labels[rows]).assign(probabilities=chances).set_axis(rows))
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
