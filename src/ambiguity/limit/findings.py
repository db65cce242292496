"""What a limit study finds, as the report reads it: the limits, and which classes overlap."""

from dataclasses import dataclass

import pandas as pd

from ambiguity.datasets.dataset import in_natural_order
from ambiguity.figures.words import quoted, whole_percent

NOTABLE = 0.01  # of a class, taken for another


@dataclass(frozen=True)
class FoundLimit:
    """A row of the table `limit`."""

    metric: str
    estimate: float
    low: float
    high: float
    reached: float
    margin: float  # the part of `high` that allows for chance
    chance: float
    gain: float
    more_data: str
    leading: bool  # the metric to go by
    rows: int
    labelled_rows: int
    groups: int


def shares_at_the_limit(confusion: pd.DataFrame, metric: str) -> pd.DataFrame:
    """From one data set's `limit_confusion`: the share of each row's class that goes to each."""
    cells = confusion[confusion["metric"] == metric]
    classes = in_natural_order(cells["label"].unique())
    return cells.pivot(index="label", columns="predicted", values="share").loc[classes, classes]


def confused_pairs(shares: pd.DataFrame) -> pd.DataFrame:
    """Each pair of classes once, the most confused first, and in the direction that is worse."""
    both = {"one_way": shares.stack(), "other_way": shares.T.stack().to_numpy()}
    pairs = pd.DataFrame(both).reset_index()
    is_worse = pairs["one_way"] > pairs["other_way"]
    is_first_of_equals = (pairs["one_way"] == pairs["other_way"]) & (
        pairs["label"] < pairs["predicted"]
    )
    pairs = pairs[is_worse | is_first_of_equals]
    both_ways = pairs["one_way"] + pairs["other_way"]
    return pairs.loc[both_ways.sort_values(ascending=False, kind="stable").index]


def most_confused(shares: pd.DataFrame, most: int) -> list[str]:
    """Up to `most` classes, in their own order."""
    ranked = pd.unique(confused_pairs(shares)[["label", "predicted"]].to_numpy().ravel())
    return list(shares.index[shares.index.isin(ranked[:most])])


def overlap_in_words(shares: pd.DataFrame, recalls: pd.Series | None = None) -> str:
    """A model with these `recalls` may favour one class of the pair, and err less on it."""
    pairs = confused_pairs(shares)
    notable = pairs[pairs["one_way"] >= NOTABLE]
    if notable.empty:
        return f"The classes hardly overlap: under {NOTABLE:.0%} of any is taken for another."
    top = notable.iloc[0]
    first, second = quoted(top["label"]), quoted(top["predicted"])
    if recalls is not None and 1 - recalls.get(top["label"], 0) < top["one_way"]:
        return f"Even the best model would confuse classes, most of all {first} and {second}."
    return (
        f"Even the best model would take {whole_percent(top['one_way'])} of {first} for {second}, "
        f"and {whole_percent(top['other_way'])} the other way."
    )
