"""How the scores are distributed: against accuracy, between data sets, by class and by metadata."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from ambiguity.datasets.breakdown import as_subgroups
from ambiguity.datasets.dataset import in_natural_order
from ambiguity.figures.disclosure import shareable_subgroups
from ambiguity.figures.palette import BLUE
from ambiguity.figures.section import Section
from ambiguity.figures.style import boxes, panels
from ambiguity.figures.words import short
from ambiguity.methods.scoring.scores import axis_label

BARS = 5
MOST_BOXES = 20
CROWDED = 60  # letters of all labels together, from which they are tilted
NEUTRAL = "#B8C2CA"  # for samples of all classes together
COMPARED = ("bc", "variance")  # the paper's score, and its rival
BOXES = "Boxes span the quartiles, whiskers 5% to 95%, and the diamond is the mean."
OF_THE_RULE = "The score that the rule uses"


def accuracy_by_score(section: Section, main: pd.DataFrame, rule_score: str) -> None:
    scores = list(dict.fromkeys([rule_score, *COMPARED]))
    figure, axes = panels(columns=len(scores), size=(10.5 / len(scores), 3), sharey=True)
    for each, score in zip(axes[0], scores, strict=True):
        edges = np.linspace(0, 1 if score == "bc" else main[score].max(), BARS + 1)
        ranges = np.searchsorted(edges[1:-1], main[score], side="right")
        bars = main.groupby(ranges)["correct"].agg(["mean", "size"])
        share = bars["size"] / len(main)
        shades = colormaps["Blues"](0.3 + 0.7 * share)
        drawn = each.bar(bars.index + 0.5, bars["mean"], width=0.92, color=shades)
        each.bar_label(drawn, [f"{part:.1%}" for part in share], padding=2)
        each.set_xticks(range(BARS + 1), [f"{edge:.2g}" for edge in edges])
        each.set(xlabel=axis_label(score), ylim=(0, 1.08))
    axes[0, 0].set_ylabel("Accuracy")
    section.figure(
        f"{main['name'].iloc[0]} accuracy by score",
        figure,
        "Accuracy of the samples in each range of a score, beginning with the one that the rule "
        "uses. The number on a bar, and its darkness, is its share of the samples. A useful score "
        "makes the bars fall from left to right.",
    )


def top_two(section: Section, main: pd.DataFrame) -> None:
    if main["bc_max"].isna().any():
        section.text("Only the leading classes' passes were kept, so `bc_max` is not known.")
        return
    gaps = (main["bc_max"] - main["bc"])[main["bc_max"] > main["bc"]]
    if gaps.empty:
        section.text("The runner-up is always the class that overlaps most with the predicted one.")
        return
    figure, axes = panels(size=(5, 2.4))
    axes[0, 0].hist(gaps, bins=40, range=(0, gaps.max()), color=BLUE, histtype="stepfilled")
    axes[0, 0].axvline(gaps.mean(), color="black", linestyle="--", label=f"mean {gaps.mean():.3f}")
    axes[0, 0].set(xlabel="Largest BC over all rivals − BC of the top two", ylabel="Samples")
    axes[0, 0].margins(y=0.25)  # room for the legend above the bars
    axes[0, 0].legend(loc="upper right")
    section.figure(
        f"{main['name'].iloc[0]} top two",
        figure,
        f"BC looks only at the two leading classes. Another class overlaps more with the first for "
        f"{len(gaps) / len(main):.1%} of the samples, by {gaps.mean():.3f} on average. The nearer "
        "these gaps are to 0, the less the shortcut costs.",
    )


def difficulty(section: Section, mains: list[pd.DataFrame]) -> None:
    mains = sorted(mains, key=lambda main: -main["correct"].mean())[:MOST_BOXES]
    figure, axes = panels(columns=2, size=(5.2, 2.6 + 0.15 * len(mains)))
    labels = [f"{short(m['name'].iloc[0], most=30)} ({m['correct'].mean():.2f})" for m in mains]
    for each, score in zip(axes[0], COMPARED, strict=True):
        boxes(each, [main[score].to_numpy() for main in mains], range(len(mains)), NEUTRAL)
        each.set_xticks(range(len(mains)), labels, rotation=25, ha="right")
        each.set(ylabel=axis_label(score), xlabel="Study (accuracy)")
    section.figure(
        "task difficulty",
        figure,
        f"Each study's scores, from the most accurate to the least. BC has one range whatever the "
        f"number of classes, while variance shrinks as classes are added. {BOXES}",
    )


def by_class(section: Section, main: pd.DataFrame, score: str, colours: Mapping[str, str]) -> None:
    figure, ((axes,),) = panels(size=(min(10, 3 + 0.6 * main["label"].nunique()), 3))
    cut = _by(axes, main, score, main["label"], "True class", colours)
    section.figure(
        f"{main['name'].iloc[0]} by class",
        figure,
        f"{OF_THE_RULE}, by true class, with each class's accuracy above it and its size below. "
        f"{BOXES}{cut}",
    )


def by_columns(section: Section, main: pd.DataFrame, columns: list[str]) -> dict[str, pd.Series]:
    """The subgroups of those `columns` that the predictions have, with a warning for any other."""
    found = {}
    for column in columns:
        values = main.get(f"metadata_{column}", main.get(column))
        if values is None or values.isna().all():
            section.warning(
                main["dataset"].iloc[0],
                f"`by` names {column!r}, which is no column of this data set, or is empty.",
            )
        else:
            found[column] = as_subgroups(values)
    return found


def by_metadata(
    section: Section,
    main: pd.DataFrame,
    score: str,
    column: str,
    values: pd.Series,
    colours: Mapping[str, str],
) -> None:
    commonest = main["label"].mode()[0]
    of_the_class = main[main["label"] == commonest]
    label = short(column, most=40)
    figure, ((left, right),) = panels(columns=2, size=(5, 3.2), sharey=True)
    cut = _by(left, main, score, values, label, NEUTRAL)
    _by(right, of_the_class, score, values, label, colours[commonest])
    left.set_title("All samples")
    right.set_title(f"The commonest class, “{short(commonest)}”")
    is_shareable = all(_is_shareable(column, values, rows) for rows in (main, of_the_class))
    with section.confidential(not is_shareable):
        section.figure(
            f"{main['name'].iloc[0]} by {column}",
            figure,
            f"{OF_THE_RULE}, by {column}, with accuracy above and size below. The right panel "
            "holds the class fixed, so that a different mix of classes cannot explain a "
            f"difference. {BOXES}{cut}",
        )


def _is_shareable(column: str, values: pd.Series, rows: pd.DataFrame) -> bool:
    """Whether the report may name every subgroup that gets a box for these rows."""
    values = values[rows.index]
    sizes = values.value_counts()[:MOST_BOXES]
    drawn = set(map(str, sizes.index[sizes > 0]))
    return drawn <= shareable_subgroups(column, values, rows["group"])


def _by(
    axes: Axes,
    rows: pd.DataFrame,
    score: str,
    values: pd.Series,
    label: str,
    colours: str | Mapping[str, str],
) -> str:
    """Draw a box per value, and return a sentence if some had to be left out."""
    values = values[rows.index]
    largest = values.value_counts().index[:MOST_BOXES]
    kept = rows.loc[values.isin(largest), [score, "correct"]]
    groups = {str(name): group for name, group in kept.groupby(values, observed=True)}
    is_ordered = isinstance(values.dtype, pd.CategoricalDtype)
    order = list(groups) if is_ordered else in_natural_order(groups)
    for place, name in enumerate(order):
        colour = colours if isinstance(colours, str) else colours[name]
        boxes(axes, [groups[name][score].to_numpy()], [place], colour)
        accuracy = f"{groups[name]['correct'].mean():.2f}"
        axes.text(place, 0.93, accuracy, ha="center", size=8, transform=axes.get_xaxis_transform())
    names = [short(name, most=14) for name in order]
    sizes = [len(groups[name]) for name in order]
    if sum(map(len, names)) > CROWDED:
        labels = [f"{name} ({size:,})" for name, size in zip(names, sizes, strict=True)]
        axes.set_xticks(range(len(order)), labels, rotation=35, ha="right")
    else:
        labels = [f"{name}\n{size:,}" for name, size in zip(names, sizes, strict=True)]
        axes.set_xticks(range(len(order)), labels)
    axes.set(xlabel=label, ylabel=axis_label(score))
    axes.margins(y=0.15)  # room for the accuracies
    return f" Only the {MOST_BOXES} largest are shown." if values.nunique() > MOST_BOXES else ""
