"""The limit study's figures, a data set at a time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ambiguity.checks import counted
from ambiguity.figures.palette import BLUE, GREY, SKY
from ambiguity.figures.section import Section, Tables
from ambiguity.figures.style import log_x, panels
from ambiguity.figures.words import short
from ambiguity.limit.findings import most_confused, shares_at_the_limit

TITLE = "The accuracy limit"
WORDS = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "auroc": "AUROC"}
MOST_CLASSES = 12  # in the confusion matrix
LEAST_WRITTEN = 0.005  # a smaller share would read 0%
LONGEST_UPRIGHT = 3  # letters of a class's name below the matrix


def write(section: Section, tables: Tables, settings: None) -> None:
    section.text(
        "Where classes overlap, even the ideal classifier errs. Its score is estimated here from a "
        "cross-validated stack of learners and its learning curve. The result holds for the given "
        "features and labels, and is no proof: a pattern that no learner begins to see in this "
        "many rows leaves no trace in it."
    )
    for name in tables["limit"]["dataset"].unique():
        own = {table: rows[rows["dataset"] == name] for table, rows in tables.items()}
        _dataset(section, name, own)


def _dataset(section: Section, name: str, tables: Tables) -> None:
    limits = tables["limit"].sort_values("leading", ascending=False, kind="stable")
    leading = next(limits.itertuples())
    section.heading(name)
    _table(section, limits, leading)
    if len(tables["limit_readings"]):
        _readings(section, tables["limit_readings"], leading)
    _curve(section, tables, leading)
    shares = shares_at_the_limit(tables["limit_confusion"], leading.metric)
    _confusion(section, name, shares, leading.metric)


def _table(section: Section, limits: pd.DataFrame, leading: Any) -> None:
    columns = {"estimate": "limit", "reached": "reached by the stack", "chance": "guessing"}
    table = limits[["metric", "estimate", "low", "high", "reached", "chance"]]
    caption = (
        "Low is a score that the stack reaches, allowing for chance. High allows for slow gains "
        f"from ever more data. From {counted(leading.rows, 'row')}."
    )
    if leading.rows < leading.labelled_rows:
        caption += " The setting `rows` lets it use more."
    section.table(table.assign(metric=table["metric"].map(WORDS)).rename(columns=columns), caption)


def _readings(section: Section, readings: pd.DataFrame, leading: Any) -> None:
    columns = ["reading", "estimate", "low", "high", "reached"]
    together = {"reading": "all at once"} | {key: getattr(leading, key) for key in columns[1:]}
    own = readings[readings["metric"] == leading.metric][columns]
    table = pd.concat([own, pd.DataFrame([together])], ignore_index=True)
    section.table(
        table.rename(columns={"estimate": "limit", "reached": "reached by its learners"}),
        f"The limit of {WORDS[leading.metric]} depends on how the signal is read: as it is, step "
        "by step; by its spectrum or autocorrelation, which do not see when something happens; or "
        "by random convolutions, which count short shapes. Any other columns are used with each.",
    )


def _curve(section: Section, tables: Tables, leading: Any) -> None:
    curve = tables["limit_curve"][tables["limit_curve"]["metric"] == leading.metric]
    figure, ((left, right),) = panels(columns=2, size=(4.2, 3.0))
    _classifiers(left, tables["classifiers"], leading.metric)
    right.plot(curve["train_size"], curve["score"], "o-", label="stack of learners")
    log_x(right)
    right.set(xlabel="Training rows", xticks=curve["train_size"], title="Learning curve")
    for each in (left, right):
        each.set_ylabel(WORDS[leading.metric].capitalize())
        each.axhspan(leading.low, leading.high, color=SKY, alpha=0.25, lw=0, label="interval")
        each.axhline(leading.estimate, color="black", linestyle="--", label="estimated limit")
    figure.legend(*right.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    unit = "group" if tables["classifiers"]["group"].notna().any() else "fold"
    section.figure(
        f"{leading.dataset} classifiers and curve",
        figure,
        f"Left: the paper's classifiers, with a dot for each held-out {unit} and a bar for all "
        "rows together, which can lie above the limit by chance. Right: a curve that still rises "
        "at its end promises gains from more data.",
    )


def _classifiers(axes: Axes, scores: pd.DataFrame, metric: str) -> None:
    by_name = dict(list(scores.groupby("classifier", sort=False)))
    for place, rows in enumerate(by_name.values()):
        spread = np.linspace(-0.2, 0.2, len(rows))
        in_order = rows[metric].sort_values()  # so that a dot's place does not tell its group
        axes.plot(place + spread, in_order, ".", color=GREY, alpha=0.6)
        axes.hlines(
            rows[f"pooled_{metric}"].iloc[0], place - 0.3, place + 0.3, color=BLUE, linewidth=2.5
        )
    axes.set_xticks(range(len(by_name)), [name.replace("-", "-\n", 1) for name in by_name])
    axes.set(xlabel="Classifier", title="Cross-validated")


def _confusion(section: Section, name: str, shares: pd.DataFrame, metric: str) -> None:
    caption = f"The share of each class that goes to each, at the limit of {WORDS[metric]}."
    if len(shares) > MOST_CLASSES:
        shown = most_confused(shares, MOST_CLASSES)
        caption += f" These are the {MOST_CLASSES} most confused of {len(shares):,} classes."
        shares = shares.loc[shown, shown]
    names = [short(label, most=16) for label in shares.index]
    side = 1.9 + 0.33 * len(names) + 0.06 * max(map(len, names))
    figure, ((each,),) = panels(size=(side, side - 0.2))
    errors = np.where(np.eye(len(names), dtype=bool), 0, shares)
    # The scale ends well above the largest error, so that black text stays readable.
    each.imshow(errors, cmap="Oranges", vmin=0, vmax=1.6 * max(errors.max(), 0.05))
    for (row, column), share in np.ndenumerate(shares):
        if share >= LEAST_WRITTEN:
            each.text(column, row, f"{share:.0%}", ha="center", va="center", fontsize=8)
    tilt = {"rotation": 45, "ha": "right"} if max(map(len, names)) > LONGEST_UPRIGHT else {}
    each.set_xticks(range(len(names)), names, **tilt)
    each.set_yticks(range(len(names)), names)
    each.set(xlabel="Assigned class", ylabel="True class")
    section.figure(f"{name} confusion", figure, f"{caption} Colour marks the errors.")
