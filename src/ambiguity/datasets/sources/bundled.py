"""`digits` and `breast-cancer`, which come with scikit-learn and need no network."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ambiguity.datasets.dataset import Layout, Source


def read(settings: Mapping[str, Any], location: Path) -> Source:
    from sklearn import datasets

    if settings["kind"] == "digits":
        bunch = datasets.load_digits()
        inputs, layout = bunch.images[:, None], Layout([1, 8, 8], "float32")
    else:
        bunch = datasets.load_breast_cancer()
        inputs, layout = bunch.data, Layout([30], "float64", bunch.feature_names.tolist())
    rows = pd.DataFrame({"id": range(len(inputs)), "label": bunch.target_names[bunch.target]})
    return Source(rows.astype("str"), inputs, layout)
