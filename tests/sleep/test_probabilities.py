import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ambiguity.sleep.scorings.probabilities import read_probabilities

VALUES = np.random.default_rng(0).dirichlet(np.ones(5), size=10)
ONSETS = 30.0 * np.arange(10)
TABLE = pd.DataFrame(VALUES, columns=["WAKE", "N1", "N2", "N3", "REM"]).rename_axis("Epoch")


def read(folder, table, onsets=ONSETS):
    table.to_csv(folder / "p.csv")
    return read_probabilities(folder / "p.csv", onsets)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.rename(columns={"WAKE": "W", "REM": "R"}).sort_index(axis=1),
        TABLE.add_prefix("p_").assign(stage="N2"),
        TABLE.drop(columns="N3").assign(S3=VALUES[:, 3] / 4, S4=VALUES[:, 3] * 3 / 4),
    ],
)
def test_columns_are_known_by_their_stage(tmp_path, table):
    assert_allclose(read(tmp_path, table), VALUES)


@pytest.mark.parametrize(("late", "first"), [(10, 0), (20, 1)])
def test_an_epoch_on_the_scorer_s_grid_takes_the_row_it_overlaps_most(tmp_path, late, first):
    assert_allclose(read(tmp_path, TABLE, ONSETS[:9] + late), VALUES[first:][:9])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE[:8], "8 rows, and the recording 10 epochs"),
        (pd.concat([TABLE, TABLE], ignore_index=True), "20 rows"),
        (TABLE[::-1], "must count the epochs in order"),
        (TABLE.drop(columns="N1"), "no column for the stage N1"),
        (TABLE.set_axis(range(5), axis=1), "no column for the stage W"),
        (np.log(TABLE), "logits"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(tmp_path, table, cause):
    with pytest.raises(ValueError, match=rf"p\.csv: .*{cause}"):
        read(tmp_path, table)
