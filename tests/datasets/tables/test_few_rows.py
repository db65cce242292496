"""A few plain rows skip the careful reader, and are read as it reads them."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.datasets.conversion import converter
from ambiguity.datasets.tables import features, table

OLD = pd.DataFrame({"a": np.arange(60) / 7, "b": np.arange(60) % 9, "c": ["u", "v", "w"] * 20})


@pytest.mark.parametrize("gaps", [[], ["a"], ["c"], ["a", "b"], ["b", "c"]])
@pytest.mark.parametrize("count", [1, 3])
def test_rows_with_gaps_are_read_alike_both_ways(tmp_path, monkeypatch, gaps, count):
    OLD.assign(y=["p", "q"] * 30).to_csv(tmp_path / "old.csv", index=False)
    settings = table.Settings(label="y")
    layout = table.read(settings, tmp_path / "old.csv").layout
    new = OLD.iloc[4 : 4 + count].astype({"b": float})
    new.loc[4, gaps] = np.nan
    assert features.as_plain_inputs(new, layout) is not None
    quick = table.read_new(settings, layout, new)
    monkeypatch.setattr(features, "FEW_ROWS", 0)
    careful = table.read_new(settings, layout, new)
    np.testing.assert_array_equal(quick.inputs, converter(careful.layout, layout)(careful.inputs))
    assert (careful.notes, set(careful.unfamiliar)) == (quick.notes, {""})
    assert quick.rows["id"].tolist() == careful.rows["id"].tolist()
