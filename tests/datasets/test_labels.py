"""`Results.predict` gives labels back in the type in which they were given."""

import json

import numpy as np
import pandas as pd
import pytest

from ambiguity.datasets.labels import type_of_spelling, typed_classes
from ambiguity.datasets.tables.sheets import parquet_bytes
from benchmarks.jobs import run_jobs

LABELS = {
    "integers": pd.Series([0, 1]),
    "floats": pd.Series([0.0, 1.0]),
    "flags": pd.Series([False, True]),
    "digits as text": pd.Series(["0", "1"]),
    "categories of integers": pd.Series([0, 1], dtype="category"),
    "categories of digits": pd.Series(["0", "1"], dtype="category"),
}


def predicted(folder, entry, new):
    config = {
        "datasets": [{"name": "trial"} | entry],
        "uncertainty": {"dataset": "trial", "model": "given"},
    }
    return run_jobs(config, folder).predict(new)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("labels", LABELS)
def test_answers_equal_the_labels_as_pandas_reads_them(tmp_path, labels, suffix):
    outcome = LABELS[labels].iloc[np.arange(100) % 2].reset_index(drop=True)
    frame = pd.DataFrame({"answer": outcome, "sure": np.linspace(0, 1, 100), "outcome": outcome})
    file = tmp_path / f"trial.{suffix}"
    if suffix == "csv":
        frame.to_csv(file, index=False)
        frame = pd.read_csv(file)
    else:
        file.write_bytes(parquet_bytes(frame))
    entry = {"kind": "table", "path": file.name, "label": "outcome"}
    table = predicted(tmp_path, entry | {"answer": "answer", "confidence": "sure"}, file)
    assert table["predicted"].tolist() == frame["outcome"].tolist()
    assert type(table["predicted"].tolist()[0]) is type(frame["outcome"].tolist()[0])
    assert table["predicted"][0] in json.loads(table["prediction_set"][0])
    assert json.loads(json.dumps([table.to_dict("records"), table.attrs], allow_nan=False))


def test_the_integer_labels_of_arrays_come_back_as_integers(tmp_path):
    y = np.arange(90) % 3
    np.savez(tmp_path / "trial.npz", probabilities=0.1 + 0.7 * np.eye(3)[y], y=y)
    table = predicted(tmp_path, {"kind": "arrays", "path": "trial.npz"}, tmp_path / "trial.npz")
    assert (table["predicted"] == y).all()


@pytest.mark.parametrize("names", [["007", "12"], ["1", "1.0"], ["1", "one"], ["nan", "inf"]])
def test_names_that_a_number_would_change_or_merge_stay_text(names):
    assert typed_classes(names, type_of_spelling(names)).tolist() == names
