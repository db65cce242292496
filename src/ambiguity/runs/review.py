"""Which of a run's samples deserve a look: for review, and as examples in the report."""

import pandas as pd

from ambiguity.uncertainty.scores import SCORES

EXAMPLES = 4  # of each kind
GALLERY = 12  # of each reason
CONFIDENT = 0.75  # the probability from which a model's prediction counts against unanimous raters


def review_list(
    predictions: pd.DataFrame, count: int, unanimous: pd.Series | None = None
) -> pd.DataFrame:
    """The `count` most ambiguous samples and likeliest label errors; of each night, for nights.

    `ambiguous` is ranked by entropy, which has no ties. `disagrees` is ranked by how far the
    predicted class's probability lies above the label's.

    With several raters, `unanimous` is the class that all of them gave a sample, or null. The list
    then opens with `disagrees`, and that with the samples where a confident model contradicts them.
    """
    lead = 1 - predictions["doubt"] - predictions["label_probability"]
    ambiguous = _falling(predictions["entropy"])
    disagrees = _falling(lead[~predictions["correct"]])
    orders = {"ambiguous": ambiguous, "disagrees": disagrees}
    if unanimous is not None:
        predictions = predictions.assign(unanimous=unanimous)
        first = _against_all_raters(predictions)
        orders = {"disagrees": first.append(disagrees).unique(), "ambiguous": ambiguous}

    is_nightly = {"recording", "onset"} <= set(predictions)
    lists = []
    for reason, order in orders.items():
        ranked = predictions.loc[order]
        rank = ranked.groupby("recording" if is_nightly else "dataset").cumcount() + 1
        lists.append(ranked.assign(reason=reason, rank=rank)[rank <= count])
    columns = ["dataset", "id", "group", "label", "predicted", "reason", "rank"]
    if is_nightly:
        columns += [name for name in ("recording", "onset", "clock") if name in predictions]
    if unanimous is not None:
        columns.append("unanimous")
    return pd.concat(lists)[[*columns, "run", "label_probability", *SCORES]]


def _falling(values: pd.Series) -> pd.Index:
    return values.sort_values(ascending=False, kind="stable").index


def _against_all_raters(predictions: pd.DataFrame) -> pd.Index:
    confidence = 1 - predictions["doubt"]
    unanimous = predictions["unanimous"]
    contradicts = unanimous.notna() & (unanimous != predictions["predicted"])
    return _falling(confidence[contradicts & (confidence >= CONFIDENT)])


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
