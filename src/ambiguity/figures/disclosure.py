"""Which subgroups the report may name: the minimum cell size of statistical disclosure control."""

import re

import pandas as pd

MINIMUM_CELL_SIZE = 11  # cases, and groups
NAME_OF_AN_IDENTIFIER = re.compile(
    r"((^|[\W_])(u?u?id|mrn|record|recording|patient|subject|participant|person|customer|client"
    r"|user|employee|student|author|doctor|physician|surgeon|nurse|operator|rater|reader|scorer)"
    r"[\W_]?(id|no|nr|nbr|number)?|name|(?-i:[a-z]I[dD]))$",
    re.IGNORECASE,
)


def shareable_subgroups(column: str, values: pd.Series, groups: pd.Series) -> set[str]:
    """Return those of a column's values that stand for many people.

    `groups` has each row's group, which may be a person, or is null for a row on its own. Where
    there are fewer groups than the minimum, a subgroup must draw on all of them. No value is
    returned of a column that identifies people: one that is named so, whose typical value is too
    rare, or that has more values than its typical value has rows.
    """
    rows = pd.DataFrame({"value": values.astype("str").to_numpy(), "group": groups.to_numpy()})
    rows["alone"] = rows["group"].isna()
    by_value = rows.groupby("value")
    sizes = by_value.size()
    members = by_value["group"].nunique() + by_value["alone"].sum()
    all_members = rows["group"].nunique() + rows["alone"].sum()
    least_members = min(MINIMUM_CELL_SIZE, max(2, all_members))
    is_large = (sizes >= MINIMUM_CELL_SIZE) & (members >= least_members)
    if NAME_OF_AN_IDENTIFIER.search(column) or is_large.mean() < 0.5 or len(sizes) > sizes.median():
        return set()
    return set(sizes.index[is_large])
