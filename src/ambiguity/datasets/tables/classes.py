"""Which labels are classes: those of new rows, and codes that stand for a missing one."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from ambiguity.checks import listing
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.numerals import BLANKS
from ambiguity.datasets.tables.spellings import WHOLE, in_one_spelling, means_missing, respelt

BETWEEN_MEMBERS = re.compile(r"[;,|&]")  # not +, as Gleason's 3+4 is not 4+3
MISSING_CODE = re.compile(r"(-[789]|-?(9{2,}|9+[78]|8{2,}|7{2,})|-6{2,})(\.0)?")  # as surveys have
NOUN = r"(result|outcome|status|label|review|diagnosis|class|data|still)"
NOT_YET = re.compile(
    rf"({NOUN} )?(pending|awaited|outstanding|tb[acd]|to ?do|unlabell?ed|unreviewed|ausstehend"
    rf"|en attente|pendiente)( {NOUN})?|(awaiting|waiting for|not yet|to be) .+"
    r"|(in|under|needs) (progress|process|review)"
)
NOT_KNOWN = re.compile(  # these may be classes, so only new labels are tried
    rf"({NOUN} )?(open|waiting|ongoing|unknown|unk|unclear|unsure|uncertain|undecided|undetermined"
    r"|indeterminate|inconclusive|unrated|unassigned|unclassified|unresolved|unconfirmed|unverified"
    rf"|unavailable|undefined|missing|censored|unbekannt|offen|inconnue?|desconocid[oa])( {NOUN})?"
    rf"|not? (known|done|set|sure|available|applicable|recorded|reviewed|assessed|labell?ed|{NOUN})"
    r"( yet)?|(lost to|pending) .+|n\W?[adk]\W?|-1(\.0)?|\W+"
)


def is_pending(label: str) -> bool:
    """Whether it says that the outcome is still to come."""
    return bool(NOT_YET.fullmatch(_words(label)))


def _is_not_known(label: str) -> bool:
    return bool(NOT_KNOWN.fullmatch(_words(label)))


def _words(label: str) -> str:
    """In small letters, and without the marks of `Pending_review` or `(pending)`."""
    return re.sub(r"(?<=\w)[\s_:(-]+(?=\w)", " ", folded(label)).strip("()[].! ") or label


def missing_codes(names: Collection[str]) -> list[str]:
    """Those such as -99 that stand for no label, as they lie far from the classes' numbers."""
    codes = [name for name in names if MISSING_CODE.fullmatch(name.replace("−", "-"))]
    others = [name for name in names if name not in codes and not means_missing(name)]
    if len(others) < 2:
        return []
    numbers = [float(name) for name in others if WHOLE.fullmatch(name)] or [0]
    reach = max(2 * (max(numbers) - min(numbers)), max(numbers))
    return [
        name
        for name in codes
        if not min(numbers) - reach <= float(name.replace("−", "-")) <= max(numbers) + reach
    ]


def in_one_order(labels: pd.Series, known: Sequence[str] = ()) -> dict[str, str]:
    """For each list such as `b,a`, the `known` or else the commonest list of the same members."""
    counts = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual: dict[frozenset[str], str] = {}
    changes = {}
    for name in (*known, *counts.index):
        members = [folded(part.strip(" '\"[](){}")) for part in BETWEEN_MEMBERS.split(name)]
        if len(set(members)) == len(members) > 1 and all(members):
            spelling = usual.setdefault(frozenset(members), name)
            if name not in (spelling, *known):
                changes[name] = spelling
    return changes


def new_labels(
    labels: pd.Series, classes: Sequence[str], *, are_declared: bool = False
) -> pd.Series:
    """The labels of new rows, spelt as the model's `classes` are.

    One that is none of them is a new class, unless it says that the outcome is not known, as
    `pending` does. It is then null, or stays if the column is declared as categorical.
    """
    labels = respelt(labels, classes)
    is_new = labels.notna() & ~labels.isin(classes)
    if not is_new.any():
        return labels
    labels = labels.mask(is_new, in_one_spelling(labels.where(is_new), "label")[0])
    if not are_declared:
        labels = labels.replace(in_one_order(labels, classes))
    others = set(labels.dropna().unique()) - set(classes)
    unknown = [name for name in others if folded(name) in BLANKS]
    if not are_declared:
        unknown += [name for name in others if is_pending(name) or _is_not_known(name)]
        unknown += others.intersection(missing_codes([*classes, *others]))
    return labels.mask(labels.isin(unknown))


def new_label_note(given: pd.Series, read: pd.Series, classes: Sequence[str]) -> str:
    """What `new_labels` made of the `given` labels that are none of the `classes`."""
    sentences = []
    if unknown := sorted(given[read.isna()].dropna().unique()):
        sentences.append(
            f"Rows labelled {listing(map(repr, unknown))} count as having no label, and judge "
            "nothing."
        )
    if new := sorted(set(read.dropna().unique()) - set(classes)):
        sentences.append(
            f"New to the model, and so counted as its errors and learnt by `adapt`: the class "
            f"{listing(map(repr, new))}. If that is no class, empty those cells."
        )
    return " ".join(sentences)
