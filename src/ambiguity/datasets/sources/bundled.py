"""`digits` and `breast-cancer`, which come with scikit-learn and need no network."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ambiguity.datasets.dataset import Layout, Source


@dataclass(frozen=True)
class Settings:
    kind: str


def read(settings: Settings, location: Path) -> Source:
    from sklearn import datasets

    if settings.kind == "digits":
        bunch = datasets.load_digits()
        inputs = bunch.images[:, None]
        layout = Layout([1, 8, 8], "float32", span=[0, float(inputs.max())])
    else:
        bunch = datasets.load_breast_cancer()
        inputs = bunch.data
        layout = Layout([30], "float64", features=bunch.feature_names.tolist())
    rows = pd.DataFrame({"id": range(len(inputs)), "label": bunch.target_names[bunch.target]})
    return Source(rows.astype("str"), inputs, layout)
