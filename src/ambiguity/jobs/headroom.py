"""Hold each run on a data set against its limit study, on the rows that both predicted."""

from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.datasets.breakdown import as_subgroups
from ambiguity.jobs.runner import run
from ambiguity.limit.headroom import Headroom, KnownLimit, errors_by, headroom
from ambiguity.specs.limit import HeadroomSpec


def main(
    spec: HeadroomSpec,
    predictions: list[Path],
    limit: Path,
    limit_predictions: Path,
    summary: Path,
    avoidable: Path,
) -> None:
    found = storage.read_table(limit).set_index("metric").loc["accuracy"]
    known = KnownLimit(found["reached"], found["estimate"], found["high"], found["margin"])
    stack = storage.read_table(limit_predictions).set_index("id")
    summaries = []
    breakdowns = []
    for compared, path in zip(spec.runs, predictions, strict=True):
        rows = storage.read_table(path)
        rows = rows[rows["id"].isin(stack.index)]
        keys = {"run": compared.run, "dataset": spec.dataset}
        model_right = rows["correct"].to_numpy(dtype=bool)
        stack_right = (rows["id"].map(stack["predicted"]) == rows["label"]).to_numpy(dtype=bool)
        groups = rows["group"].fillna("row " + rows["id"]).to_numpy()
        figures = asdict(headroom(model_right, stack_right, groups, known)) if len(rows) else {}
        summaries.append(keys | {"size": len(rows)} | figures)
        for column, values in _subgroups(rows, compared.by).items():
            errors = errors_by(values, model_right, stack_right)
            breakdowns.append(pd.DataFrame(keys | {"column": column}, errors.index).join(errors))
    columns = ["run", "dataset", *(field.name for field in fields(Headroom))]
    storage.write_table(summary, pd.DataFrame(summaries, columns=columns), {"settings": spec})
    storage.write_table(avoidable, pd.concat(breakdowns, ignore_index=True), {"settings": spec})


def _subgroups(rows: pd.DataFrame, by: list[str]) -> dict[str, pd.Series]:
    """The class, and each column of `by` that the rows have."""
    subgroups = {"label": rows["label"]}
    for column in by:
        values = rows.get(f"metadata_{column}", rows.get(column))
        if values is not None:
            subgroups[column] = as_subgroups(values)
    return subgroups


if __name__ == "__main__":
    run(main)
