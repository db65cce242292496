"""Which columns of text are numbers, however their decimals and thousands are marked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ambiguity.checks import InputError
from ambiguity.datasets.cells import Columns

NOT_AVAILABLE = ["na", "n/a", "n.a.", "nan", "<na>", "null"]
BLANKS = [*NOT_AVAILABLE, "none", "missing", "?", ".", "-", "--", "–"]
# As #N/A, #DIV/0! and #NAME?, in Excel's other languages too; or LibreOffice's Err:502.
SPREADSHEET_ERROR = (
    r"^#(?i:n/[abd]|nv|div/0!|value!|num!|ref!|name\?|null!)$|^#[¡¿]?[A-Z]{3,9}[!?]$|^Err:\d{3}$"
)
STRAY_CELLS = 2  # up to this many words among numbers are slips, not categories
STRAY_SHARE = 0.05  # and so are words up to this share
SPACES = r" '’\x{a0}\x{202f}"  # between thousands, under either decimal mark
THOUSANDS = {".": f"[,{SPACES}]", ",": f"[.{SPACES}]"}  # by decimal mark
SIGNS = "%$€£¥₹"
SIGNS_BESIDE_POINTS = tuple("$£¥₹")  # whose users put commas between thousands
WITH_UNIT = rf"^([{SIGNS}] ?-?[\d.,]+|-?[\d.,]+ ?[\pL{SIGNS}°/]+)$"
PROBED_CELLS = 100  # tried first, as Arrow is slow to fail on a long column
LEEWAY = 4  # the factor by which a new value may lie outside the magnitudes that are known


class StrayWordsError(InputError):
    """A column of numbers holds a few words."""

    def __init__(self, column: str, word: str, words: int, cells: int) -> None:
        super().__init__(
            f"column {column!r} holds numbers, but also {word!r} (words in {words:,} of "
            f"{cells:,} cells). Correct or empty those cells."
        )
        self.column = column


@dataclass(frozen=True)
class _Numerals:
    """A column in which every cell is a number under each of the decimal `marks`."""

    cells: pa.ChunkedArray
    marks: str
    sign: str = ""  # that stood beside each
    plain: pa.ChunkedArray | None = None  # the numbers under a point, if they needed no cleaning


def read_numbers(
    columns: Columns,
    *,
    likely_mark: str | None = None,
    magnitudes: Mapping[str, Sequence[float]] | None = None,
) -> tuple[Columns, dict[str, str]]:
    """The numeric columns as numbers, and a word from each that is only mostly numbers.

    `likely_mark` is the decimal mark that the kind of file suggests. `magnitudes` are the
    smallest and largest that a column had before. Either can settle what 1.234 means.
    """
    numeric = {}
    mixed = {}
    for name, cells in columns.items():
        if _are_words(cells):
            continue
        if numerals := _as_numerals(cells):
            numeric[name] = numerals
        elif word := _word_among_numbers(name, cells):
            mixed[name] = word
    clear_marks = {numerals.marks for numerals in numeric.values() if len(numerals.marks) == 1}
    numbers = {}
    for name, numerals in numeric.items():
        mark = numerals.marks
        if len(mark) > 1:
            known = (magnitudes or {}).get(name)
            mark = _settled_mark(name, numerals, clear_marks, likely_mark, known)
        is_read = mark == "." and numerals.plain is not None
        numbers[name] = numerals.plain if is_read else _parsed(numerals.cells, mark)
    return numbers, mixed


def _are_words(cells: pa.ChunkedArray) -> bool:
    """Whether there are words and no digits, which is quick to see for a column of categories."""
    if _have_digits(cells[:PROBED_CELLS]):
        return False
    distinct = _without_missing(pc.unique(cells)).drop_null()
    return len(distinct) > 0 and not _have_digits(distinct)


def _have_digits(cells: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, r"\d|^[-+]?(?i:inf)$")).as_py())


def _as_numerals(cells: pa.ChunkedArray) -> _Numerals | None:
    if (plain := _plain_numbers(cells)) is not None:
        return _Numerals(cells, ".," if _all_fit(cells, ",") else ".", plain=plain)
    cells, sign = _without_sign(_without_missing(cells))
    marks = "".join(mark for mark in ".," if _all_fit(cells, mark))
    return _Numerals(cells, marks, sign) if marks else None


def _plain_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """What Arrow reads as it is: the usual case, and far faster than a pattern."""
    try:
        cells[:PROBED_CELLS].cast(pa.float64())
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if pc.any(pc.is_nan(numbers)).as_py():
        return None
    return _whole_if_possible(cells, numbers)


def _without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    is_blank = pc.is_in(pc.ascii_lower(cells), pa.array(BLANKS))
    is_error = pc.match_substring_regex(cells, SPREADSHEET_ERROR)
    return pc.if_else(pc.or_(is_blank, is_error), None, cells)


def _without_sign(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str]:
    """Less the one sign of percent or of a currency that all cells have, and that sign."""
    first = pc.first(cells).as_py() or ""
    sign = next((letter for letter in first if letter in SIGNS), "")
    if not sign or not pc.all(pc.match_substring(cells, sign)).as_py():
        return cells, ""
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")  # as accountants write a debt
    spaced = rf"[{SPACES}]*{re.escape(sign)}[{SPACES}]*"
    return pc.replace_substring_regex(cells, rf"^([-+−]?){spaced}|{spaced}$", r"\1"), sign


def _is_number(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    whole = rf"(\d+|[1-9]\d{{0,2}}({THOUSANDS[mark]}\d{{3}})+)"
    number = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    return pc.match_substring_regex(cells, rf"^[-+−]?({number}|(?i:inf|infinity))$")


def _all_fit(cells: pa.ChunkedArray, mark: str) -> bool:
    parts = (cells[:PROBED_CELLS], cells)
    return all(pc.all(_is_number(part, mark), min_count=0).as_py() for part in parts)


def _word_among_numbers(name: str, cells: pa.ChunkedArray) -> str | None:
    """Why a column is text though most of it looks like numbers. A slip is refused."""
    cells, _ = _without_sign(_without_missing(cells).drop_null())
    with_point = _is_number(cells, ".")
    with_comma = _is_number(cells, ",")
    words = cells.filter(pc.invert(pc.or_(with_point, with_comma)))
    if not len(words):
        comma = cells.filter(pc.invert(with_point))[0].as_py()
        point = cells.filter(pc.invert(with_comma))[0].as_py()
        raise InputError(
            f"column {name!r} has both decimal commas ({comma!r}) and decimal points "
            f"({point!r}). Use one of them."
        )
    if 2 * len(words) >= len(cells):
        measures = words.filter(pc.match_substring_regex(words, WITH_UNIT))
        return measures[0].as_py() if 2 * len(measures) > len(cells) else None
    if len(words) <= max(STRAY_CELLS, STRAY_SHARE * len(cells)):
        raise StrayWordsError(name, words[0].as_py(), len(words), len(cells))
    return words[0].as_py()


def _settled_mark(
    name: str,
    numerals: _Numerals,
    clear_marks: set[str],
    likely_mark: str | None,
    magnitudes: Sequence[float] | None,
) -> str:
    """The decimal mark of a column that fits both: any mark in it has three digits behind it."""
    cells = numerals.cells
    marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
    if not len(marked):
        return "."
    usual = "," if "," in clear_marks else "."  # a column that can only be read so speaks for all
    other = "." if usual == "," else ","
    doubtful = marked.filter(pc.match_substring(marked, other))
    if other == "," and len(doubtful) == len(marked) and numerals.sign in SIGNS_BESIDE_POINTS:
        return "."
    if not len(doubtful):
        has_hundreds = pc.any(pc.match_substring_regex(cells, r"^[-+−]?\d{3}$")).as_py()
        if clear_marks or likely_mark == "." or not (likely_mark == "," or has_hundreds):
            return usual
        doubtful = marked  # as 4.758 is beside 950, or between semicolons

    plausible = [mark for mark in ".," if magnitudes and _within(_parsed(marked, mark), magnitudes)]
    if len(plausible) == 1:
        return plausible[0]
    value = doubtful[0].as_py()
    raise InputError(
        f"column {name!r} holds {value!r}, which may mean {re.sub('[.,]', '', value)} or "
        f"{re.sub('[.,]', usual, value)}. Save it without marks between thousands, "
        f"or with four decimals after a {usual!r}."
    )


def _within(numbers: pa.ChunkedArray, magnitudes: Sequence[float]) -> bool:
    smallest, largest = magnitudes
    sizes = np.abs(numbers.to_numpy())
    return bool(smallest / LEEWAY <= sizes.min() and sizes.max() <= largest * LEEWAY)


def _parsed(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    if mark == "." and (plain := _plain_numbers(cells)) is not None:
        return plain
    cells = pc.replace_substring_regex(cells, THOUSANDS[mark], "")
    cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), mark, ".")
    return _whole_if_possible(cells, cells.cast(pa.float64()))


def _whole_if_possible(cells: pa.ChunkedArray, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        cells[:PROBED_CELLS].cast(pa.int64())
        return cells.cast(pa.int64())
    except pa.ArrowInvalid:  # not whole, or too large for an integer
        return numbers
