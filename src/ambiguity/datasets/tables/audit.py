"""What looks wrong in a table: labels that are no classes, and columns that are no features."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets.tables.cells import UNNAMED
from ambiguity.datasets.tables.numerals import FEW

MOST_NUMBERED_CLASSES = 1000
MOST_SINGLES = 0.2  # the share of numbered classes that may have one row each
ROW_NUMBER_GAPS = 0.2  # the share of numbers that may be skipped in a column that counts rows
MOST_NAMED = 0.9  # the share of rows with a group, up to which the others may continue it
ID_NAME = re.compile(
    r"(^|[\W_])(id|uid|uuid|mrn)$|^id[\W_]|(?-i:[a-z]I[dD])$"
    r"|^(index|(row|patient|subject|participant|record|case)[\W_]?(id|no|nr|number)?)$",
    re.IGNORECASE,
)
WEIGHT_NAME = re.compile(
    r"(sampl(e|ing)|survey|class|case|row|instance|obs(ervation)?|design|ipw|[afip])[\W_]?"
    r"(weights?|wgt|wt)|ip[tc]?w",
    re.IGNORECASE,
)
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]{2}[^\s\u3040-\u9fff]*")  # CJK has no spaces
PROBES = 2000  # cells, whose words are counted
WORDS_IF_RARELY_REPEATED = 1.9
WORDS_IF_REPEATED = 3
MOST_PHRASES = 64  # that are repeated, and count as categories
REPEATING = "as identifiers that repeat"
MOSTLY_UNIQUE = "as codes that seldom repeat (if they are text, name them with --text)"
TWO_READINGS = "as dates that may have the day or the month first (write them as 2024-01-31)"
WEIGHTS = "as weights of the rows, which no figure uses (for a feature, give --keep)"
MAY_TELL = (REPEATING, MOSTLY_UNIQUE, TWO_READINGS)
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
            "combination counts as a class of its own. To study one label, give it a column."
        )
    if len(classes) > FEW and all(re.fullmatch(r"-?\d+(\.0*)?", name) for name in classes):
        notes.append(f"The label's {len(classes)} numbers count as classes that have no order.")
    return notes


@dataclass
class Choice:
    features: list[str]
    texts: list[str]  # among those
    dates: list[str]
    unread: list[str]  # the columns that are left out although they may tell something
    notes: list[str]


def is_text(values: pd.Series) -> bool:
    """Whether its filled cells are free text: of several words, and of many different ones."""
    present = values.dropna()
    distinct = present.drop_duplicates()
    if len(distinct) < FEW / 2:
        return False
    words = np.mean([len(WORD.findall(text)) for text in distinct.iloc[:PROBES]])
    if len(distinct) > len(present) / 2:
        return bool(words >= WORDS_IF_RARELY_REPEATED)
    return bool(words >= WORDS_IF_REPEATED and len(distinct) > MOST_PHRASES)


def choose_features(
    frame: pd.DataFrame,
    declared: Collection[str],
    *,
    texts: list[str],
    dates: list[str],
    unclear: Collection[str],
) -> Choice:
    """The columns that a model can use. Those that are `unclear` are dates of two readings."""
    features: list[str] = []
    left_out: dict[str, list[str]] = defaultdict(list)
    known = {*declared, *texts, *dates}
    for name, values in frame.items():
        reason = "" if name in known and values.notna().any() else _why_no_feature(name, values)
        if name in unclear:
            reason = TWO_READINGS
        (left_out[reason] if reason else features).append(name)
    notes = [
        f"Left out {reason}: {listing(map(repr, names))}." for reason, names in left_out.items()
    ]
    if texts:
        notes.append(f"Read as free text: {listing(map(repr, texts))}.")
    unread = [name for reason in MAY_TELL for name in left_out.get(reason, [])]
    return Choice(features, texts, dates, unread, notes)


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
    numeric = is_numeric_dtype(values)
    if numeric and WEIGHT_NAME.fullmatch(name):
        return WEIGHTS
    if values.dtype.kind == "f" and (np.abs(np.modf(values.to_numpy())[0]) > 0).any():
        return ""
    present = values.dropna()
    if present.empty:
        return "as empty"
    distinct = present.nunique()
    unique = distinct == len(present)
    if name == UNNAMED or (ID_NAME.search(name) and (unique or distinct > FEW)):
        return "as identifiers" if unique else REPEATING
    if numeric:
        is_dense = present.max() < present.min() + (1 + ROW_NUMBER_GAPS) * distinct
        return "as identifiers" if unique and distinct > FEW and is_dense else ""
    return (
        MOSTLY_UNIQUE
        if (unique and distinct >= FEW / 2) or distinct > max(FEW, len(present) / 2)
        else ""
    )
