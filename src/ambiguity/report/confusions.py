"""The model's confusion matrix, beside that at the limit."""

from dataclasses import dataclass

import pandas as pd

from ambiguity.datasets.dataset import in_natural_order
from ambiguity.limit.findings import most_confused
from ambiguity.report.quality import ABOUT
from ambiguity.report.studied import Studied

MOST_CLASSES = 12


@dataclass(frozen=True)
class Cell:
    share: float  # of the row's class
    count: int | None = None


@dataclass(frozen=True)
class Matrix:
    title: str
    rows: list[list[Cell]]  # a row for each true class, and a column for each answer


@dataclass(frozen=True)
class Confusions:
    classes: list[str]
    matrices: list[Matrix]
    caption: str


def confusions(data: Studied) -> Confusions | None:
    at_limit = data.shares_at_the_limit
    caption = "Each row is a true class, and shows where its members go. Colour marks the errors."
    matrices = []
    if data.model:
        counts = data.model.predictions.value_counts(["label", "predicted"])
        classes = _most_confused_by_the_model(counts)
        matrices.append(_of_the_model(data.model_name, counts, classes))
    elif at_limit is not None:
        classes = most_confused(at_limit, MOST_CLASSES)
    else:
        return None
    if len(data.sizes) > MOST_CLASSES:
        caption += f" These are the {len(classes)} most confused of {len(data.sizes):,} classes."
    if at_limit is not None and data.excess <= ABOUT:
        shown = at_limit.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
        rows = [[Cell(share) for share in row] for row in shown.tolist()]
        weighted = ", by balanced accuracy" if data.is_balanced else ""
        backbone = f" with {data.image_backbone}" if data.image_backbone else ""
        matrices.append(Matrix(f"Best possible{backbone}{weighted}", rows))
        if data.is_limit_uncertain:
            caption += " With so little data, the best possible is only a rough estimate."
        else:
            caption += " The best possible is an estimate."
    return Confusions(classes, matrices, caption)


def _most_confused_by_the_model(counts: pd.Series) -> list[str]:
    """`counts` are by label and predicted class, the largest first."""
    pairs = counts.index.to_frame(index=False)
    is_right = pairs["label"] == pairs["predicted"]
    errors_first = pd.concat([pairs[~is_right], pairs[is_right]])
    return in_natural_order(pd.unique(errors_first.to_numpy().ravel())[:MOST_CLASSES])


def _of_the_model(title: str, counts: pd.Series, classes: list[str]) -> Matrix:
    sizes = counts.groupby("label").sum()
    rows = []
    for label in classes:
        found = [int(counts.get((label, predicted), 0)) for predicted in classes]
        rows.append([Cell(count / sizes.get(label, 1), count) for count in found])
    return Matrix(title, rows)
