"""How far a model is from the stack, and from the limit, on the rows that both predicted."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.breakdown import as_subgroups
from ambiguity.datasets.splits import group_codes
from ambiguity.decisions.thresholding import correct_if_recalibrated
from ambiguity.limit.specs import HeadroomSpec
from ambiguity.methods.intervals import accuracy_difference, mean_with_margin


@dataclass(frozen=True)
class KnownLimit:
    """What a limit study found of one metric on all its rows."""

    reached: float
    estimate: float
    high: float
    margin: float  # the part of `high` that allows for chance


@dataclass(frozen=True)
class Headroom:
    size: int
    accuracy: float  # the model's
    reached: float  # the stack's
    limit: float
    avoided: float  # reached − accuracy
    avoided_low: float
    avoided_high: float
    headroom: float  # limit − accuracy, which is below 0 where the model beats the estimate
    headroom_low: float
    headroom_high: float


def headroom(
    model_right: np.ndarray,
    stack_right: np.ndarray,
    groups: np.ndarray | None,
    known: KnownLimit,
    classes: np.ndarray | None = None,
) -> Headroom:
    """From flags (N,) for the rows that each got right, and each row's group.

    On these rows, the limit keeps the same share of the stack's errors as on all. The intervals
    take groups as the independent units, and are NaN for a single group. With `classes`, the
    accuracy is balanced.
    """
    accuracy, _ = mean_with_margin(model_right.astype(float), groups, classes)
    avoided, by_chance = accuracy_difference(stack_right, model_right, groups, classes)
    reached = accuracy + avoided

    def on_these_rows(limit: float) -> float:
        kept = (1 - limit) / (1 - known.reached) if known.reached < 1 else 1.0
        return 1 - kept * (1 - reached)

    limit = on_these_rows(known.estimate)
    highest = 1.0 if known.high == 1 else max(known.estimate, known.high - known.margin)
    return Headroom(
        size=len(model_right),
        accuracy=accuracy,
        reached=reached,
        limit=limit,
        avoided=avoided,
        avoided_low=avoided - by_chance,
        avoided_high=avoided + by_chance,
        headroom=limit - accuracy,
        headroom_low=avoided - by_chance,  # the limit may be no more than the stack reaches
        headroom_high=on_these_rows(highest) - accuracy + by_chance,
    )


def errors_by(values: pd.Series, model_right: np.ndarray, stack_right: np.ndarray) -> pd.DataFrame:
    """Columns: value, size, errors (the model's) and stack_errors."""
    counts = pd.DataFrame({"size": 1, "errors": ~model_right, "stack_errors": ~stack_right})
    table = counts.groupby(values.reset_index(drop=True).rename("value"), observed=True).sum()
    return table.reset_index().astype({"value": "str"})


def compare_runs(
    spec: HeadroomSpec,
    predictions: list[Path],
    limit: Path,
    limit_predictions: Path,
    summary: Path,
    balanced: Path,
    avoidable: Path,
) -> None:
    found = storage.read_table(limit).set_index("metric")[
        [each.name for each in fields(KnownLimit)]
    ]
    known = {metric: KnownLimit(**row) for metric, row in found.to_dict("index").items()}
    stack = storage.read_table(limit_predictions).set_index("id")
    priors = stack["label"].value_counts()
    stack["recut"] = (stack[[f"p_{name}" for name in priors.index]] / priors.to_numpy()).idxmax(
        axis=1
    )
    summaries: dict[Path, list[dict[str, object]]] = {summary: [], balanced: []}
    breakdowns = []
    for compared, path in zip(spec.runs, predictions, strict=True):
        rows = storage.read_table(path)
        rows = rows[rows["id"].isin(stack.index)]
        theirs = stack.loc[rows["id"]].set_axis(rows.index)
        keys = {"run": compared.run, "dataset": spec.dataset}
        model_right = rows["correct"].to_numpy(dtype=bool)
        stack_right = (theirs["predicted"] == rows["label"]).to_numpy(dtype=bool)
        figures: dict[Path, Headroom] = {}
        if len(rows):
            figures[summary] = headroom(
                model_right, stack_right, group_codes(rows), known["accuracy"]
            )
            figures[balanced] = _balanced(rows, theirs, known["balanced_accuracy"])
        for file, own in summaries.items():
            own.append(keys | (asdict(figures[file]) if figures else {"size": 0}))
        for column, values in _subgroups(rows, compared.by).items():
            errors = errors_by(values, model_right, stack_right)
            breakdowns.append(pd.DataFrame(keys | {"column": column}, errors.index).join(errors))
    columns = ["run", "dataset", *(field.name for field in fields(Headroom))]
    for file, own in summaries.items():
        storage.write_table(file, pd.DataFrame(own, columns=columns), {"settings": spec})
    storage.write_table(avoidable, pd.concat(breakdowns, ignore_index=True), {"settings": spec})


def _balanced(rows: pd.DataFrame, stack: pd.DataFrame, known: KnownLimit) -> Headroom:
    """Both models are cut for balanced accuracy, or else neither."""
    model_right = correct_if_recalibrated(rows, balanced=True)
    stack_right = stack["recut"] == "p_" + rows["label"]
    if model_right is None:
        model_right = rows["correct"].to_numpy(dtype=bool)
        stack_right = stack["predicted"] == rows["label"]
    labels = rows["label"].to_numpy(str)
    return headroom(model_right, stack_right.to_numpy(bool), group_codes(rows), known, labels)


def _subgroups(rows: pd.DataFrame, by: list[str]) -> dict[str, pd.Series]:
    """The class, and each column of `by` that the rows have."""
    subgroups = {"label": rows["label"]}
    for column in by:
        values = rows.get(f"metadata_{column}", rows.get(column))
        if values is not None:
            subgroups[column] = as_subgroups(values)
    return subgroups
