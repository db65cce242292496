"""Who agrees how much, which classes people confuse, and whether a model doubts where they do."""

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from ambiguity.datasets.dataset import in_natural_order
from ambiguity.report.palette import BLUE, GREY, ORANGE
from ambiguity.report.raters.findings import study_of
from ambiguity.report.section import Section
from ambiguity.report.style import panels
from ambiguity.report.words import short

MOST_OF_A_KIND = 15  # raters, or runs, in the figure of agreement
MOST_CLASSES = 12
LEAST_SHOWN = 0.005  # a smaller share would be written as 0%
COLOURS = {"all": GREY, "rater": BLUE, "run": ORANGE}


def agreement(section: Section, name: str, raters: pd.DataFrame) -> None:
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
    section.figure(f"{name} agreement", figure, caption)


def confusion(section: Section, name: str, pairs: pd.DataFrame) -> None:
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


def consensus(section: Section, run: str, bins: pd.DataFrame) -> None:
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
