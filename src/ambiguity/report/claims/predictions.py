"""The rows of `predictions` that repeat an experiment of the Bhattacharyya paper."""

import pandas as pd

from ambiguity.report.section import Tables

DROPOUT = 0.6
TRAIN_FRACTIONS = [0.01, 0.05, 0.1, 0.2, 0.4, 0.8, 1]
CLASS_FRACTIONS = [0, *TRAIN_FRACTIONS]

Sweep = dict[float, pd.DataFrame]  # predictions by fraction


def first_study(
    tables: Tables, datasets: list[str], *, model: str | None = None, method: str = "dropout"
) -> pd.DataFrame:
    """The predictions of the first study with the paper's settings; its seeds are pooled."""
    if "predictions" not in tables:
        return pd.DataFrame(columns=["train_fraction", "class_fraction", "label", "rare_class"])
    rows = tables["predictions"]
    fits = (
        rows["dataset"].isin(datasets)
        & (rows["test_set"] == rows["dataset"])
        & (rows["method"] == method)
        & (rows["dropout"] == (DROPOUT if method == "dropout" else 0))
    )
    if model:
        fits &= rows["model"] == model
    rows = rows[fits]
    return rows[rows["name"].isin(rows["name"].head(1))]


def full_run(study: pd.DataFrame) -> pd.DataFrame:
    """The predictions after training on the whole train set."""
    return study[(study["train_fraction"] == 1) & (study["class_fraction"] == 1)]


def train_sweep(study: pd.DataFrame) -> Sweep:
    """Empty unless all of the paper's fractions are there."""
    return _sweep(study[study["class_fraction"] == 1], "train_fraction", TRAIN_FRACTIONS)


def class_sweep(study: pd.DataFrame, rare_class: str) -> Sweep:
    """On the rare class alone. Empty unless all of the paper's fractions are there."""
    rows = study[(study["train_fraction"] == 1) & (study["rare_class"] == rare_class)]
    return _sweep(rows[rows["label"] == rare_class], "class_fraction", CLASS_FRACTIONS)


def _sweep(rows: pd.DataFrame, along: str, fractions: list[float]) -> Sweep:
    sweep = {fraction: rows[rows[along] == fraction] for fraction in fractions}
    if any(run.empty for run in sweep.values()):
        return {}
    return sweep
