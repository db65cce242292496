"""What looks wrong in a user's table: columns that are no features, leaks, and repeated rows."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import listing
from ambiguity.datasets.sheets import UNNAMED

FEW = 20  # distinct values, up to which a column is plainly a category
MOST_CATEGORIES = 200  # each becomes an input of the model
MOST_NUMBERED_CLASSES = 1000
LEAK_ROWS = 20_000  # a leak is sought in this many
LEAK_ERRORS = 0.05  # a column that errs this share as often as guessing gives the label away
ID_NAME = re.compile(
    r"(^|[\W_])(id|uid|uuid|mrn)$|^id[\W_]|(?-i:[a-z]I[dD])$"
    r"|^(index|(row|patient|subject|participant|record|case)[\W_]?(id|no|nr|number)?)$",
    re.IGNORECASE,
)


def why_no_classes(labels: pd.Series) -> str:
    """The end of a sentence about a label that cannot be one, or else nothing."""
    counts = labels.value_counts()
    if counts.empty:
        return "is empty in every row."
    numbers = pd.to_numeric(counts.index.str.replace(",", "."), errors="coerce").dropna()
    mostly_single = len(counts) > max(FEW / 2, counts.sum() / 2)
    if 2 * len(numbers) > len(counts) and (len(numbers) > FEW or mostly_single):
        thin = (counts == 1).mean() > 0.2 or len(numbers) > MOST_NUMBERED_CLASSES
        if thin or (numbers != np.round(numbers)).any():
            return (
                f"is continuous, with {len(numbers):,} values from {numbers.min():g} to "
                f"{numbers.max():g}. The studies are about classes: cut it into some."
            )
    if mostly_single:
        return f"has {len(counts):,} values in {counts.sum():,} rows, too many to be classes."
    return ""


def choose_features(frame: pd.DataFrame, names: list[str]) -> tuple[list[str], list[str]]:
    """Those of the columns `names` that a model can use, and notes on the others."""
    features, notes, left_out = [], [], defaultdict(list)
    for name in names:
        reason = _why_no_feature(name, frame[name])
        if word := frame.attrs["mixed"].get(name):
            notes.append(
                f"The column {name!r} looks like numbers but has values such as {word!r}, so it is "
                f"{'left out' if reason else 'read as categories'}. If it is a quantity, mend it."
            )
        elif reason:
            left_out[reason].append(repr(name))
        if not reason:
            features.append(name)
    notes += [f"Left out {reason}: {listing(names)}." for reason, names in left_out.items()]
    return features, notes


def spelling_notes(frame: pd.DataFrame) -> list[str]:
    """Values are kept as they are spelt, so a slip makes a class or category of its own."""
    notes = []
    for name, values in frame.items():
        spellings = defaultdict(list)
        for value in sorted(values.dropna().unique()):
            plain = unicodedata.normalize("NFKC", value).casefold()
            spellings[re.sub(r"[.,]0*$|[\s\0]", "", plain)].append(repr(value))
        if alike := [" and ".join(same) for same in spellings.values() if len(same) > 1]:
            notes.append(f"In {name!r}, these count as different values: {listing(alike)}.")
    return notes


def row_notes(rows: pd.DataFrame, inputs: np.ndarray, features: list[str]) -> list[str]:
    """Why accuracy on these rows might flatter a model."""
    codes, classes = pd.factorize(rows["label"])
    labelled, notes = np.flatnonzero(codes >= 0), []
    if len(classes) > FEW and classes.str.fullmatch(r"-?\d+(\.0*)?").all():
        notes.append(f"The label's {len(classes)} numbers count as classes that have no order.")
    if "group" in rows and (alone := rows["group"].iloc[labelled].isna().sum()):
        notes.append(f"{alone:,} rows have no group, and each counts as a group of its own.")

    some = np.random.default_rng(0).permutation(labelled)[:LEAK_ROWS]
    if leaks := [
        repr(name)
        for place, name in enumerate(features)
        if _gives_away(inputs[some, place], codes[some])
    ]:
        notes.append(
            f"The label is all but given away by {listing(leaks)}. If that is not known when a "
            "prediction is needed, list it under `ignore`."
        )

    hashes = pd.util.hash_pandas_object(pd.DataFrame(inputs, copy=False), index=False)
    seen = pd.DataFrame({"input": hashes, "label": codes}).iloc[labelled]
    if repeats := seen.duplicated("input").sum():
        notes.append(
            f"{repeats:,} rows are duplicates of another in every feature, "
            f"{repeats - seen.duplicated().sum():,} of them with a different label. Copies of one "
            "sample on both sides of a split flatter the model: remove them, or declare a `group`."
        )
    return notes


def _why_no_feature(name: str, values: pd.Series) -> str:
    present = values.dropna()
    if present.empty:
        return "as empty"
    numeric = is_numeric_dtype(present)
    if numeric and (present != present.round()).any():
        return ""
    distinct = present.nunique()
    unique = distinct == len(present)
    if name == UNNAMED or (ID_NAME.search(name) and (unique or distinct > FEW)):
        return "as identifiers" if unique else "as identifiers that repeat, and may be the `group`"
    if numeric:
        counts_rows = unique and distinct > FEW and present.max() < present.min() + 1.2 * distinct
        return "as identifiers" if counts_rows else ""
    if (unique and distinct >= FEW / 2) or distinct > max(FEW, len(present) / 2):
        return "as identifiers or free text"
    return f"as text of over {MOST_CATEGORIES} values" if distinct > MOST_CATEGORIES else ""


def _gives_away(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether nearly every row has the label of its neighbour in this one column.

    Missing is a value too. Rows come shuffled, so that a table sorted by label shows nothing.
    """
    sizes = np.bincount(labels)
    by_chance = len(labels) - (sizes**2).sum() / len(labels)
    if by_chance < 10:
        return False
    order = np.argsort(values, kind="stable")
    values, labels = np.nan_to_num(values[order], nan=np.inf), labels[order]
    neighbour = np.where(values == np.roll(values, 1), np.roll(labels, 1), np.roll(labels, -1))
    borders = np.count_nonzero(sizes)  # even a perfect column errs where one class ends
    return bool((neighbour != labels).sum() - borders <= LEAK_ERRORS * by_chance)
