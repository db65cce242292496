"""The raters study's part of the report, a data set at a time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from ambiguity.datasets.dataset import in_natural_order
from ambiguity.figures.palette import BLUE, GREY, ORANGE
from ambiguity.figures.section import Section, Tables
from ambiguity.figures.style import panels
from ambiguity.figures.words import quoted, short
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.workflow.paths import shortened

TITLE = "Raters"
MOST_DRAWN_RUNS = 3  # that get a figure of their own

STANDINGS = {
    "below": "is below the people",
    "at": "is at the people's level, as far as these items can tell",
    "above": "is above the people",
}

MOST_OF_A_KIND = 15  # raters, or runs, in the figure of agreement
MOST_CLASSES = 12
LEAST_SHOWN = 0.005  # a smaller share would be written as 0%
COLOURS = {"all": GREY, "rater": BLUE, "run": ORANGE}


def write(section: Section, tables: Tables, settings: None) -> None:
    section.text(
        "Agreement is the chance of naming the same class as one other rater of the same item, so "
        "people and models are measured alike. Kappa (κ) is 0 for agreement by chance, and 1 for "
        "perfect agreement. The raters' agreement is no ceiling: a model that gives their usual "
        "answer agrees with each of them more than they do with each other."
    )
    for name in tables["raters"]["dataset"].unique():
        own = {table: rows[rows["dataset"] == name] for table, rows in tables.items()}
        _dataset(section, name, own)


def _dataset(section: Section, name: str, tables: Tables) -> None:
    raters = tables["raters"]
    section.heading(name)
    if not raters["size"].any():
        section.warning(name, "No item has two ratings, so agreement cannot be measured.")
        return
    _write_findings(section, name, tables)
    is_a_person = raters["kind"] == "rater"
    _agreement(section, f"{name} agreement", raters[~is_a_person])
    if is_a_person.any():
        with section.confidential():
            if words := least_agreeing(raters[is_a_person]):
                section.text(words)
            _agreement(section, f"{name} agreement of each rater", raters)
    _draw_confusion(section, name, tables["rater_confusion"])
    runs = raters[(raters["kind"] == "run") & (raters["size"] > 0)]
    if len(runs):
        _runs(section, runs, tables)


def least_agreeing(people: pd.DataFrame) -> str:
    """Name the rater who agrees least with the others. Of two, neither does."""
    ranked = people[people["size"] > 0].sort_values("agreement", kind="stable")
    if len(ranked) < 3 or ranked["agreement"].nunique() == 1:
        return ""
    least, following, *_ = ranked.itertuples()
    is_clear = least.agreement_high < following.agreement_low
    return (
        f"The rater {quoted(least.rater)} agrees least with the others, on {least.agreement:.1%} "
        f"of {least.size:,} items. Next is {quoted(following.rater)}, with "
        f"{following.agreement:.1%}. "
        + ("Their confidence intervals lie apart." if is_clear else "That gap may be chance.")
    )


def _agreement(section: Section, title: str, raters: pd.DataFrame) -> None:
    _draw_agreement(section, title, raters)
    columns = {"size": "items", "agreement_low": "low", "agreement_high": "high", "kappa": "κ"}
    shown = raters.sort_values("kind", key=lambda kind: kind == "rater", kind="stable")
    shown = shown[["rater", "size", "agreement", "agreement_low", "agreement_high", "kappa"]]
    section.table(
        shown.assign(rater=shown["rater"].map(shortened)).rename(columns=columns),
        "Only items with two ratings or more count. Low and high bound a 95% interval, over groups "
        "where the data set has them.",
    )


def _runs(section: Section, runs: pd.DataFrame, tables: Tables) -> None:
    columns = {
        "rater": "run",
        "people": "two raters",
        "agreement": "model and a rater",
        "difference_low": "difference, low",
        "difference_high": "difference, high",
        "standing": "standing",
        "unanimous_accuracy": "accuracy if unanimous",
        "disputed_accuracy": "accuracy if not",
    }
    section.table(
        runs[list(columns)].assign(rater=runs["rater"].map(shortened)).rename(columns=columns),
        "Each model beside the people, on the same items. It stands at their level where the 95% "
        "interval of the difference holds 0. Accuracy is measured against the label.",
    )
    scores = tables["rater_scores"]
    wide = scores.pivot(index="run", columns="score", values="correlation")
    labels = {name: score.label for name, score in SCORES.items() if name in wide}
    section.table(
        wide[list(labels)].rename(index=shortened, columns=labels).reset_index(),
        "Each score's rank correlation with the entropy of the votes: 1 if the model doubts just "
        "where people disagree, and 0 if the two are unrelated.",
    )
    levels = tables["rater_consensus"]
    for run in runs["rater"].head(MOST_DRAWN_RUNS):
        _draw_consensus(section, run, levels[levels["run"] == run])


def _write_findings(section: Section, name: str, tables: Tables) -> None:
    raters = tables["raters"]
    everyone = next(raters[raters["kind"] == "all"].itertuples())
    section.finding(name, _people(everyone) + _confused(tables["rater_confusion"]))
    runs = raters[(raters["kind"] == "run") & (raters["size"] > 0)]
    first_of_each_study = runs[~runs["rater"].map(study_of).duplicated()]
    scores = tables["rater_scores"]
    for run in first_of_each_study.itertuples():
        doubt = _doubt(scores[scores["run"] == run.rater])
        section.finding(name, _standing(run) + _accuracy(run) + doubt)


def study_of(run: str) -> str:
    """A run's key is its study's name, and then its place in the grid."""
    return run.partition("/")[0]


def _people(everyone: Any) -> str:
    details = []
    if pd.notna(everyone.agreement_low):
        details.append(f"{everyone.agreement_low:.1%} to {everyone.agreement_high:.1%}")
    if pd.notna(everyone.kappa):
        details.append(f"κ {everyone.kappa:.2f}")
    brackets = f" ({'; '.join(details)})" if details else ""
    return f"Two raters agree on {everyone.agreement:.1%} of {everyone.size:,} items{brackets}."


def _confused(confusion: pd.DataFrame) -> str:
    disputes = confusion[confusion["label"] < confusion["other"]]  # each pair is there twice
    if len(disputes) < 2:
        return ""
    worst = disputes.loc[disputes["pairs"].idxmax()]
    share = worst["pairs"] / disputes["pairs"].sum()
    return (
        f" They confuse “{worst['label']}” and “{worst['other']}” most, which makes up {share:.0%} "
        "of their disagreements."
    )


def _standing(run: Any) -> str:
    measured = (
        f"agrees with a rater on {run.agreement:.1%} of {run.size:,} items, and two raters agree "
        f"on {run.people:.1%} of those"
    )
    model = f"The model {study_of(run.rater)}"
    if pd.isna(run.standing):
        return f"{model} {measured}. One group cannot show whether that difference is chance."
    return (
        f"{model} {STANDINGS[run.standing]}: it {measured} (a difference of "
        f"{100 * run.difference_low:+.1f} to {100 * run.difference_high:+.1f} points)."
    )


def _accuracy(run: Any) -> str:
    if pd.isna(run.unanimous_accuracy) or pd.isna(run.disputed_accuracy):
        return ""
    return (
        f" It is right on {run.unanimous_accuracy:.1%} of the {run.unanimous_size:,.0f} items "
        f"where the raters are unanimous, and on {run.disputed_accuracy:.1%} of the others."
    )


def _doubt(scores: pd.DataFrame) -> str:
    measured = scores.dropna()
    if measured.empty:
        return ""
    best = measured.loc[measured["correlation"].idxmax()]
    return (
        f" Of its scores, {SCORES[best['score']].label} follows their disagreement best, with a "
        f"rank correlation of {best['correlation']:.2f}."
    )


def _draw_agreement(section: Section, title: str, raters: pd.DataFrame) -> None:
    measured = raters[raters["size"] > 0]
    busiest = measured.sort_values("size", ascending=False, kind="stable")
    shown = busiest.groupby("kind").head(MOST_OF_A_KIND).sort_index()
    if len(shown) < 2:
        return
    figure, axes = panels(size=(5.4, 0.9 + 0.26 * len(shown)))
    each = axes[0, 0]
    each.axvline(shown["agreement"].iloc[0], color=GREY, linestyle="--", linewidth=0.8)
    places = np.arange(len(shown))
    colours = shown["kind"].map(COLOURS).tolist()
    each.hlines(places, shown["agreement_low"], shown["agreement_high"], colors=colours)
    each.scatter(shown["agreement"], places, c=colours, zorder=2)
    each.set_yticks(places, [_label(row.kind, row.rater) for row in shown.itertuples()])
    each.xaxis.set_major_formatter(PercentFormatter(xmax=1))
    each.set(xlabel="Agreement with one other rater", ylim=(len(shown) - 0.5, -0.5))
    caption = "Each line is a 95% interval. The dashed line marks the agreement of any two raters."
    if len(shown) < len(measured):
        caption += f" Of the raters and runs, the {MOST_OF_A_KIND} with the most items are drawn."
    section.figure(title, figure, caption)


def _draw_confusion(section: Section, name: str, pairs: pd.DataFrame) -> None:
    caption = "Where one rater names the class of a row, how often another names each class."
    classes = pairs["label"].unique()
    if len(classes) > MOST_CLASSES:
        caption += f" These are the {MOST_CLASSES} most confused of {len(classes):,} classes."
        disputed = pairs["pairs"].where(pairs["label"] != pairs["other"], 0)
        classes = disputed.groupby(pairs["label"]).sum().nlargest(MOST_CLASSES).index
    classes = in_natural_order(classes)
    among = pairs[pairs["label"].isin(classes) & pairs["other"].isin(classes)]
    shares = among.pivot(index="label", columns="other", values="share")
    shares = shares.reindex(index=classes, columns=classes).fillna(0).to_numpy()

    names = [short(label, most=16) for label in classes]
    longest = max(map(len, names))
    side = 1.9 + 0.33 * len(names) + 0.06 * longest
    figure, axes = panels(size=(side, side - 0.2))
    each = axes[0, 0]
    disputes = np.where(np.eye(len(names), dtype=bool), 0, shares)
    # The scale ends well above the largest share, so that black text stays readable.
    each.imshow(disputes, cmap="Oranges", vmin=0, vmax=1.6 * max(disputes.max(), 0.05))
    for (row, column), share in np.ndenumerate(shares):
        if share >= LEAST_SHOWN:
            each.text(column, row, f"{share:.0%}", ha="center", va="center", fontsize=8)
    tilt = {"rotation": 45, "ha": "right"} if longest > 3 else {}
    each.set_xticks(range(len(names)), names, **tilt)
    each.set_yticks(range(len(names)), names)
    each.set(xlabel="Another rater's class", ylabel="One rater's class")
    section.figure(f"{name} rater confusion", figure, f"{caption} Colour marks disagreement.")


def _draw_consensus(section: Section, run: str, bins: pd.DataFrame) -> None:
    figure, axes = panels(size=(4.4, 3.0))
    each = axes[0, 0]
    each.plot(bins["consensus"], bins["confidence"], "o-", color=ORANGE, label="confidence")
    each.plot(bins["consensus"], bins["accuracy"], "s-", color=BLUE, label="accuracy")
    each.xaxis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    each.yaxis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    each.set(
        xlabel="Votes for the item's leading class",
        ylabel="Mean over the items",
        title=short(study_of(run), most=50),
    )
    each.legend()
    sizes = "; ".join(f"{size:,.0f}" for size in bins["size"])
    section.figure(
        f"{study_of(run)} by consensus",
        figure,
        "A model that doubts where people do is less confident on the left, where they disagree. "
        f"Its confidence is the probability of its predicted class. Items at each point: {sizes}.",
    )


def _label(kind: str, name: str) -> str:
    if kind == "all":
        return "any two raters"
    return f"rater {short(name)}" if kind == "rater" else short(study_of(name), most=30)
