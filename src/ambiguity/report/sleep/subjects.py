"""Accuracy by held-out subject, classifier and feature set, after Fig. 6 of Metzner et al."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from ambiguity.datasets.sleep.stages import STAGES
from ambiguity.report.palette import BLUE, GREY
from ambiguity.report.section import Section
from ambiguity.report.style import panels
from ambiguity.report.words import short

METRICS = {"accuracy": "accuracy", "kappa": "Cohen's κ", "macro_f1": "macro-F1"}


def write(
    section: Section,
    classifiers: pd.DataFrame,
    kinds: pd.Series,
    titles: Mapping[str, str],
    summed_up: Collection[str],
) -> None:
    """`kinds` and `titles` give each data set of nights its feature set and its name.

    The data sets in `summed_up` have no model for `predict`, and get their finding from here.
    """
    rows = classifiers[classifiers["dataset"].isin(titles) & classifiers["group"].notna()]
    if rows.empty:
        return
    section.heading("Subjects that the classifier has not seen")
    _histograms(section, rows, kinds, titles)
    groups = rows.groupby(["dataset", "classifier"], sort=False)
    means = groups[list(METRICS)].mean().assign(subjects=groups["group"].nunique()).reset_index()
    for name, own in means[means["dataset"].isin(summed_up)].groupby("dataset", sort=False):
        best = own.loc[own["accuracy"].idxmax()]
        section.finding(
            name,
            f"On a new subject, {best['classifier']} stages {best['accuracy']:.0%} of epochs as "
            f"the scorer did (κ {best['kappa']:.2f}, macro-F1 {best['macro_f1']:.2f}; "
            f"{kinds[name]} features, mean of {best['subjects']} subjects).",
        )
    means.insert(1, "features", means["dataset"].map(kinds))
    section.table(
        means.assign(dataset=means["dataset"].map(titles)).rename(columns=METRICS),
        "Means over the held-out subjects. κ is 0 for guessing, and macro-F1 weighs rare stages "
        "as much as common ones.",
    )


def _histograms(
    section: Section, rows: pd.DataFrame, kinds: pd.Series, titles: Mapping[str, str]
) -> None:
    classifiers = rows["classifier"].unique()
    datasets = rows["dataset"].unique()
    size = (max(3.0, 4.5 / len(datasets)), max(1.6, 2.6 / len(classifiers)))
    figure, axes = panels(len(classifiers), len(datasets), size=size, sharex=True, sharey=True)
    for (row, column), each in np.ndenumerate(axes):
        own = rows[(rows["classifier"] == classifiers[row]) & (rows["dataset"] == datasets[column])]
        each.hist(own["accuracy"], bins=np.linspace(0, 1, 21), color=BLUE)
        each.axvline(1 / len(STAGES), color=GREY, linestyle=":")
        each.yaxis.set_major_locator(MaxNLocator(nbins=4, integer=True))
    for each, name in zip(axes[0], datasets, strict=True):
        each.set_title(f"{short(titles[name], 36)}\n{short(kinds[name], 36)}")
    for each, classifier in zip(axes[:, 0], classifiers, strict=True):
        each.set_ylabel(f"{classifier}\nSubjects")
    for each in axes[-1]:
        each.set(xlabel="Accuracy", xlim=(0, 1))
    section.figure(
        "accuracy by held-out subject",
        figure,
        "Accuracy on each subject, of classifiers that were trained on other subjects only. The "
        "dotted line is a blind guess among five stages.",
    )
