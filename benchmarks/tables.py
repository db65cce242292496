"""Real tables for the benchmarks: CSV files whose class is in the column `label`."""

from pathlib import Path

import pandas as pd

from benchmarks.sizes import sized

TABLES = (
    "heart-c",
    "diabetes",
    "credit-g",
    "yeast",
    "car",
    "segment",
    "splice",
    "sick",
    "phoneme",
    "telco-churn",
    "magic",
    "letter",
    "adult",
)


def read_table(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The features, with text as categories, and the labels."""
    features = pd.read_csv(folder / f"{name}.csv", na_values=["?", " "])
    features = sized(features, features.sample(min(len(features), 200), random_state=0))
    labels = features.pop("label")
    text = features.select_dtypes(exclude="number").columns
    return features.astype(dict.fromkeys(text, "category")), labels
