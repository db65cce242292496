"""What looks wrong in a table: labels that are no classes, and columns that are no features."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets.tables.cells import UNNAMED
from ambiguity.datasets.tables.numerals import FEW

MOST_CATEGORIES = 200  # each becomes an input of the model
MOST_NUMBERED_CLASSES = 1000
MOST_SINGLES = 0.2  # the share of numbered classes that may have one row each
ROW_NUMBER_GAPS = 0.2  # the share of numbers that may be skipped in a column that counts rows
MOST_NAMED = 0.9  # the share of rows with a group, up to which the others may continue it
ID_NAME = re.compile(
    r"(^|[\W_])(id|uid|uuid|mrn)$|^id[\W_]|(?-i:[a-z]I[dD])$"
    r"|^(index|(row|patient|subject|participant|record|case)[\W_]?(id|no|nr|number)?)$",
    re.IGNORECASE,
)
BETWEEN_LABELS = re.compile(r"[;,|/+&]")


def why_no_classes(labels: pd.Series) -> str:
    """The end of a sentence about a label that cannot be one, or else nothing."""
    counts = labels.value_counts()
    if counts.empty:
        return "is empty in every row."
    numbers = pd.to_numeric(counts.index.str.replace(",", "."), errors="coerce").dropna()
    mostly_numbers = len(numbers) > len(counts) / 2
    mostly_single = len(counts) > max(FEW / 2, counts.sum() / 2)
    if mostly_numbers and (len(numbers) > FEW or mostly_single):
        thin = (counts == 1).mean() > MOST_SINGLES or len(numbers) > MOST_NUMBERED_CLASSES
        if thin or (numbers != np.round(numbers)).any():
            return (
                f"is continuous, with {len(numbers):,} values from {numbers.min():g} to "
                f"{numbers.max():g}. The studies are about classes: cut it into some."
            )
    if mostly_single:
        return f"has {len(counts):,} values in {counts.sum():,} rows, too many to be classes."
    return ""


def class_notes(classes: Sequence[str]) -> list[str]:
    """Classes that may not be meant as such."""
    notes = []
    if combined := [repr(name) for name in _combinations(sorted(classes))]:
        notes.append(
            f"The label looks like several labels a sample, as in {listing(combined[:3])}. Each "
            "spelling counts as a class of its own. To study one label, give it a column."
        )
    if len(classes) > FEW and all(re.fullmatch(r"-?\d+(\.0*)?", name) for name in classes):
        notes.append(f"The label's {len(classes)} numbers count as classes that have no order.")
    return notes


def choose_features(
    frame: pd.DataFrame, names: Sequence[str], declared: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """Those of the columns `names` that a model can use, and notes on the others."""
    features = []
    left_out = defaultdict(list)
    for name in names:
        values = frame[name]
        if name in declared and not is_numeric_dtype(values) and values.nunique() > MOST_CATEGORIES:
            raise InputError(
                f"column {name!r} has {values.nunique():,} values; the most for a category is "
                f"{MOST_CATEGORIES}."
            )
        is_declared = name in declared and values.notna().any()
        reason = "" if is_declared else _why_no_feature(name, values)
        if reason:
            left_out[reason].append(repr(name))
        else:
            features.append(name)
    return features, [f"Left out {reason}: {listing(names)}." for reason, names in left_out.items()]


def no_features(left_out: pd.DataFrame, reasons: Sequence[str]) -> str:
    """The message for a table none of whose columns a model can use."""
    sentences = ["no column is left as a feature.", *reasons]
    if not all(map(is_numeric_dtype, left_out.dtypes)):
        sentences.append(
            "To study text, save its embeddings as `x` in an .npz file, or add your own model's "
            "probabilities as columns and name them with --probabilities."
        )
    return " ".join(sentences)


def not_numbers(name: str, values: pd.Series) -> str:
    """The message for a column of text that should hold numbers."""
    words = values[pd.to_numeric(values, errors="coerce").isna()].dropna()
    found = repr(words.iloc[0]) if len(words) else "text"
    return f"column {name!r} must hold numbers, got {found}."


def check_groups(groups: pd.Series, name: str) -> None:
    """Refuse a group that is named in its first row only, as merged cells are saved to text."""
    named = groups.dropna()
    if pd.notna(groups.iloc[0]) and named.is_unique and len(named) <= MOST_NAMED * len(groups):
        raise InputError(
            f"the group {name!r} is empty in many rows, and no two rows share one. If an empty "
            "cell belongs to the group above it, fill the column down."
        )


def group_notes(rows: pd.DataFrame) -> list[str]:
    if "group" not in rows or not (alone := (rows["group"].isna() & rows["label"].notna()).sum()):
        return []
    have = counted(alone, "row has", "rows have")
    return [f"{have} no group. Such a row counts as a group of its own."]


def _combinations(classes: Sequence[str]) -> list[str]:
    """The classes that list several names, each of which another class has too."""
    parts = {
        name: {part.strip(" '\"[](){}") for part in BETWEEN_LABELS.split(name)} - {""}
        for name in classes
    }
    uses = Counter(part for listed in parts.values() for part in listed)
    return [
        name
        for name, listed in parts.items()
        if len(listed) > 1 and all(uses[part] > 1 for part in listed)
    ]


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
        return "as identifiers" if unique else "as identifiers that repeat"
    if numeric:
        is_dense = present.max() < present.min() + (1 + ROW_NUMBER_GAPS) * distinct
        return "as identifiers" if unique and distinct > FEW and is_dense else ""
    if (unique and distinct >= FEW / 2) or distinct > max(FEW, len(present) / 2):
        return "as identifiers or free text"
    return f"as text of over {MOST_CATEGORIES} values" if distinct > MOST_CATEGORIES else ""
