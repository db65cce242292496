"""How far one data set's raters agree, and how each run on it compares with them."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Dataset, Ratings
from ambiguity.datasets.splits import group_codes
from ambiguity.methods import agreement
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.raters.specs import RatersSpec

EVERYONE = "all"


@dataclass(frozen=True)
class Rated:
    """A run's predictions for the items that have two votes or more."""

    run: str
    predictions: pd.DataFrame
    choices: np.ndarray  # indices among the raters' classes
    votes: np.ndarray


def compare_raters(
    spec: RatersSpec,
    dataset: Path,
    predictions: list[Path],
    raters: Path,
    confusion: Path,
    scores: Path,
    consensus: Path,
) -> None:
    data = Dataset(dataset)
    ratings = data.ratings
    if ratings is None:
        raise InputError(f"{data.name} has the classes of one rater at most.")
    models = [
        _rated(name, storage.read_table(file), data, ratings)
        for name, file in zip(spec.runs, predictions, strict=True)
    ]
    tables = {
        raters: _raters(ratings, group_codes(data.rows), models),
        confusion: _confusion(ratings),
        scores: _scores(models),
        consensus: _consensus(models),
    }
    for path, table in tables.items():
        table.insert(0, "dataset", pd.Series(spec.dataset, table.index, dtype="str"))
        storage.write_table(path, table, {"settings": spec})


def _rated(name: str, predictions: pd.DataFrame, data: Dataset, ratings: Ratings) -> Rated:
    votes = ratings.votes[pd.Index(data.rows["id"]).get_indexer(predictions["id"])]
    shared = agreement.is_shared(votes)
    choices = pd.Index(ratings.classes).get_indexer(predictions["predicted"])
    return Rated(name, predictions[shared], choices[shared], votes[shared])


def _raters(ratings: Ratings, groups: np.ndarray | None, models: list[Rated]) -> pd.DataFrame:
    found = agreement.among_all(ratings.votes, groups)
    rows = [{"rater": EVERYONE, "kind": EVERYONE} | asdict(found)]
    for name, choices in zip(ratings.raters, ratings.choices.T, strict=True):
        found = agreement.of_rater(choices, ratings.votes, groups)
        rows.append({"rater": name, "kind": "rater"} | asdict(found))
    for model in models:
        tested_groups = group_codes(model.predictions)
        correct = model.predictions["correct"].to_numpy()
        found = agreement.of_model(model.choices, model.votes, tested_groups)
        compared = agreement.compare(model.choices, correct, model.votes, tested_groups)
        rows.append({"rater": model.run, "kind": "run"} | asdict(found) | asdict(compared))
    of_runs = [field.name for field in fields(agreement.Comparison)]
    table = pd.DataFrame(rows, columns=[*rows[0], *of_runs])
    return table.astype({"standing": "str"})


def _confusion(ratings: Ratings) -> pd.DataFrame:
    """A row for each two classes that two raters ever gave one item."""
    pairs = agreement.confusion(ratings.votes)
    first, second = np.nonzero(pairs)
    classes = pd.Index(ratings.classes, dtype="str")
    return pd.DataFrame(
        {
            "label": classes[first],
            "other": classes[second],
            "pairs": pairs[first, second],
            "share": pairs[first, second] / pairs.sum(axis=1)[first],
        }
    )


def _scores(models: list[Rated]) -> pd.DataFrame:
    rows = [
        (model.run, name, agreement.doubt_correlation(values.to_numpy(), model.votes))
        for model in models
        for name, values in model.predictions[list(SCORES)].items()
        if values.notna().all()
    ]
    types = {"run": "str", "score": "str", "correlation": "float"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def _consensus(models: list[Rated]) -> pd.DataFrame:
    tables = []
    for model in models:
        confidence = 1 - model.predictions["doubt"].to_numpy()
        correct = model.predictions["correct"].to_numpy()
        table = agreement.by_consensus(confidence, correct, model.votes)
        tables.append(table.assign(run=model.run))
    return pd.concat(tables) if tables else pd.DataFrame({"run": pd.Series(dtype="str")})
