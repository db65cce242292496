"""Which of a run's samples deserve a look: for review, and as examples in the report."""

import pandas as pd

from ambiguity.uncertainty.scores import SCORES

EXAMPLES = 4  # of each kind
GALLERY = 12  # of each reason


def review_list(predictions: pd.DataFrame, count: int) -> pd.DataFrame:
    """The `count` most ambiguous samples and likeliest label errors; of each night, for nights.

    `ambiguous` is ranked by entropy, which has no ties. `disagrees` is ranked by how far the
    predicted class's probability lies above the label's.
    """
    lead = 1 - predictions["doubt"] - predictions["label_probability"]
    orders = {"ambiguous": predictions["entropy"], "disagrees": lead[~predictions["correct"]]}
    nightly = ["recording", "onset"] if {"recording", "onset"} <= set(predictions) else []
    lists = []
    for reason, order in orders.items():
        ranked = predictions.loc[order.sort_values(ascending=False, kind="stable").index]
        rank = ranked.groupby(nightly[0] if nightly else "dataset").cumcount() + 1
        lists.append(ranked.assign(reason=reason, rank=rank)[rank <= count])
    named = ["dataset", "id", "group", "label", "predicted", "reason", "rank", *nightly]
    clock = ["clock"] if nightly and "clock" in predictions else []
    return pd.concat(lists)[[*named, *clock, "run", "label_probability", *SCORES]]


def _by_their_passes(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    contrast = table["variance"] / (table["variance"].max() or 1) - table["bc"]
    return {
        "sure and right": table[table["correct"]].nsmallest(EXAMPLES, "bc"),
        "unsure": table.nlargest(EXAMPLES, "bc"),
        "sure and wrong": table[~table["correct"]].nsmallest(EXAMPLES, "bc"),
        "spread but apart": table.loc[[contrast.idxmax()]],
        "narrow but overlapping": table.loc[[contrast.idxmin()]],
        "third class": table[table["bc_max"] > table["bc"]].head(EXAMPLES),
    }


def examples(predictions: pd.DataFrame, review: pd.DataFrame) -> pd.DataFrame:
    """A few samples of each `kind` that the figures show."""
    table = predictions.sample(frac=1, random_state=0)  # so that ties favour no class
    kinds = _by_their_passes(table) if table["bc"].notna().all() else {}
    for reason, rows in review.groupby("reason"):
        kinds[str(reason)] = table.loc[rows.nsmallest(GALLERY, "rank").index]
    columns = ["run", "id", "label", "predicted", *SCORES]
    return pd.concat([rows[columns].assign(kind=kind) for kind, rows in kinds.items()])
