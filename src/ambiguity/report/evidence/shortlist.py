"""The part of a review list that the page has room for."""

import pandas as pd

MOST_OF_A_REASON = 100
REASONS = {"disagrees": "Label may be wrong", "ambiguous": "Hard to tell"}


def shortlist(listed: pd.DataFrame) -> pd.DataFrame:
    """From one data set's rows of `review`, in the order of `REASONS` and then by rank."""
    leading = listed.sort_values("rank", kind="stable").groupby("reason").head(MOST_OF_A_REASON)
    places = {reason: place for place, reason in enumerate(REASONS)}
    return leading.sort_values("reason", key=lambda reasons: reasons.map(places), kind="stable")
