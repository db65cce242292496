"""One class or category as different programs and people spell it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from decimal import Decimal

import pandas as pd

from ambiguity.checks import listing
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.numerals import NOT_AVAILABLE, SPREADSHEET_ERROR, STATA_MISSING

TRUE = ("true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero")
FALSE = ("false", "f", "no", "n", "0", "falsch", "faux", "falso")
NUMBER = re.compile(r"[-+]?\d{1,20}([.,]\d{0,2})?")  # short, as a code is
# A letter, or genotypes such as Aa and AaBb.
CASE_COUNTS = re.compile(r"[^\W\d]|(([^\W\d])/?\2)+", re.IGNORECASE)
# Spaces and joints, unless they part two numbers; and a closing point or comma.
SLIPS = re.compile(r"(?<!\d)[\s\x00]+|[\s\x00]+(?!\d)|(?<=[^\W\d])[_-](?=[^\W\d])|(?<=\w)[.,]$")
WHOLE = re.compile(r"-?\d+(\.0)?")  # as pandas writes whole numbers beside a gap
SHORT_CODE = re.compile("[A-Z]{2}")  # among which NA is North America, or Namibia
RARE = 0.5  # of the mean size of the classes


def tidied(values: pd.Series) -> pd.Series:
    """Text with each accent joined to its letter, and null for a spreadsheet's errors."""
    distinct = pd.Series(values.dropna().unique(), dtype="str")
    accented = distinct[~distinct.str.isascii()]
    changes: dict[str, str | None] = {
        value: unicodedata.normalize("NFC", value) for value in accented
    }
    changes |= dict.fromkeys(distinct[distinct.str.contains(SPREADSHEET_ERROR)])
    return _changed(values, changes)


def in_one_spelling(values: pd.Series, name: str) -> tuple[pd.Series, list[str]]:
    """Values that differ only in case, spaces or a closing mark, as the commonest of them."""
    values = tidied(values)
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual: dict[str, str] = {}
    changes: dict[str, str | None] = {}
    are_whole = all(map(WHOLE.fullmatch, counts.index))  # unlike the codes 250, 250.0 and 250.1
    for value in counts.index.tolist():
        plain = SLIPS.sub("", unicodedata.normalize("NFKC", value))
        plain = plain.removesuffix(".0") if are_whole else plain
        key = plain if CASE_COUNTS.fullmatch(plain) else plain.casefold()
        if (spelling := usual.setdefault(key, value.strip())) != value:
            changes[value] = spelling
    read = [f"{old!r} as {new!r}" for old, new in changes.items()]
    return _changed(values, changes), [f"In {name!r}, we read {listing(read)}."] if read else []


def placeholders_among(
    labels: pd.Series, is_a_gap_elsewhere: Callable[[str], bool], further: Container[str] = ()
) -> list[str]:
    """Those of "NA", the like and `further` that stand for no label. They can be classes, too."""
    sizes = labels.value_counts()
    suspects = [
        name
        for name in sizes.index
        if means_missing(name) or name.lower() in ("?", *STATA_MISSING) or name in further
    ]
    classes = sizes.drop(suspects)
    if not suspects or len(classes) < 2 or all(map(SHORT_CODE.fullmatch, sizes.index)):
        return []
    are_codes = all(NUMBER.fullmatch(name) or as_flag(name) is not None for name in classes.index)
    return [
        name
        for name in suspects
        if are_codes or sizes[name] < RARE * classes.mean() or is_a_gap_elsewhere(name)
    ]


def respelt(values: pd.Series, known: Sequence[str]) -> pd.Series:
    """`values` as `known` spells them. One that is not known and says "missing" becomes null."""
    found = values.dropna().unique().tolist()
    missing = [value for value in found if means_missing(value)]
    changes: dict[str, str | None] = dict.fromkeys(missing)
    changes |= known_spellings(found, known)
    return _changed(values, changes)


def known_spellings(values: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """For each value, the one of `known` that means the same, if just one does.

    Excel's TRUE is pandas' True, and 2.0 is 2. Where all values are flags, 1 and yes are True too.
    """
    present = [value for value in values if not means_missing(value)]
    are_flags = all(as_flag(value) is not None for value in present)
    exact = set(known)
    by_meaning = defaultdict(list)
    by_flag = defaultdict(list)
    for name in known:
        by_meaning[_meaning(name)].append(name)
        by_flag[as_flag(name)].append(name)
    has_flags = len(by_flag[True]) == len(by_flag[False]) == 1

    spellings = {}
    for value in values:
        alike = by_meaning.get(_meaning(value), [])
        if value in exact:
            spellings[value] = value
        elif len(alike) == 1:
            spellings[value] = alike[0]
        elif are_flags and has_flags and not means_missing(value):
            spellings[value] = by_flag[as_flag(value)][0]
    return spellings


def as_flag(value: str) -> bool | None:
    meaning = _meaning(value)
    return meaning in TRUE if meaning in TRUE + FALSE else None


def means_missing(value: str) -> bool:
    return folded(value) in NOT_AVAILABLE or bool(re.match(SPREADSHEET_ERROR, value))


def _meaning(value: str) -> str:
    plain = folded(value).replace("−", "-")
    if NUMBER.fullmatch(plain):
        return f"{Decimal(plain.replace(',', '.')).normalize():f}"
    return SLIPS.sub("", plain.replace("_", " "))


def _changed(values: pd.Series, changes: dict[str, str | None]) -> pd.Series:
    changes = {old: new for old, new in changes.items() if old != new}
    if not changes:
        return values
    return values.mask(values.isin(changes), values.map(changes))
