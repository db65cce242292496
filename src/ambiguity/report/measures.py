"""The model as a clinician judges a test, and the columns that it goes by."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ambiguity.decisions.breakdowns import SPECIFICITIES
from ambiguity.figures.blocks import NOTHING, Row, TableBlock
from ambiguity.figures.words import percent, quoted, short
from ambiguity.report.studied import Model, Studied

MOST_CLASSES = 12
MOST_COLUMNS = 12
LONGEST_NAME = 40
MEASURES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}


@dataclass(frozen=True)
class Weighed:
    """Columns that matter as one, and their importance as parts of the longest bar."""

    names: str
    importance: float
    low: float
    high: float


@dataclass(frozen=True)
class Importance:
    bars: list[Weighed]
    longest: float
    caption: str


def clinical_table(data: Studied, model: Model) -> TableBlock | None:
    if model.classes.empty:
        return None
    shown = model.classes.nsmallest(MOST_CLASSES, "sensitivity").sort_index()

    def cell(row: dict[str, Any], name: str, spelt: Callable[[float], str]) -> str:
        if math.isnan(row[name]):
            return NOTHING
        span = f" ({spelt(row[f'{name}_low'])} to {spelt(row[f'{name}_high'])})"
        return spelt(row[name]) + (span if data.has_intervals else "")

    rows = [
        Row(
            [
                short(row["label"], LONGEST_NAME),
                f"{row['size']:,}",
                *(cell(row, name, percent) for name in MEASURES),
                cell(row, "auroc", "{:.3f}".format),
                *(cell(row, f"sensitivity_at_{each}", percent) for each in SPECIFICITIES),
            ]
        )
        for row in shown.to_dict("records")
    ]
    intervals = ", with 95% confidence intervals" if data.has_intervals else ""
    caption = (
        f"Each class against all others, over all {data.case}s whether they are decided "
        f"automatically or not{intervals}. Sensitivity, or recall, is the share of the class "
        "that is found, and specificity the share of the others that raise no false alarm. PPV is "
        "how often this answer is right, and NPV how often another one rules the class out "
        "rightly; both change with how common the class is. The last two columns are for another "
        "decision threshold on the class's probability, set on these same cases to give that "
        "specificity."
    )
    if len(shown) < len(model.classes):
        caption += f" These are the {len(shown)} least found of {len(model.classes):,} classes."
    columns = ["Class", f"{data.case.capitalize()}s", *MEASURES.values(), "AUROC for the class"]
    columns += [f"Sensitivity at {each}% specificity" for each in SPECIFICITIES]
    return TableBlock(caption, columns, rows)


def importance(data: Studied, model: Model) -> Importance | None:
    table = model.importance
    if table.empty:
        return None
    shared = table.groupby(["importance", "low", "high"], sort=False, dropna=False)["column"]
    bars = [Weighed(", ".join(names), *figures) for figures, names in shared][:MOST_COLUMNS]
    caption = (
        f"The permutation importance for the model {quoted(model.run.name)}: by how many points "
        f"the true class's probability falls if a column is shuffled, on {data.case}s that it has "
        "not learnt from, with 95% confidence intervals. Columns that can stand in for each other "
        "are shuffled together. That is what the model goes by, and no cause."
    )
    if table["mimicked"].any():
        caption += " A surrogate model (trees fitted to its answers) was asked in its place."
    if shared.ngroups > len(bars):
        caption += " tables/importance.csv has more."
    return Importance(bars, max(table[["importance", "high"]].max(axis=None), 1e-9), caption)
