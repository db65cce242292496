"""Which columns of text are numbers, however their decimals and thousands are marked."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ambiguity.checks import InputError, listing
from ambiguity.datasets.tables.cells import Columns

NOT_AVAILABLE = ["na", "n/a", "n.a.", "nan", "<na>", "null"]
STATA_MISSING = [".", *(f".{letter}" for letter in ascii_lowercase)]  # and SAS's
BLANKS = [*NOT_AVAILABLE, *STATA_MISSING, "none", "missing", "?", "-", "--", "–"]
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
# Such as mg, mm Hg, /min, m2, lbs. and x10^9/L.
UNIT = r" ?(?P<unit>[\pL°/×][\pL°/·^²³.]*( \pL{1,2})?(\d{0,2}[/^][\pL\d/^²³.]*|[23])?)$"
# Only these count as a unit before a number, since "Ward 12" is a category.
CURRENCY = (
    r"(?:EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|BRL|MXN|ZAR|KRW|SGD|HKD"
    r"|TRY|RUB|AED|ILS|Rs\.?|Rp|kr\.?|Fr\.)"
)
AMOUNT = rf"[-+−]?\d[\d.,{SPACES}]*"
CASE_COUNTS = re.compile(r"[mM]([mMWVJS]|Hz|Pa)?")  # milli or mega, and metres or molar
BOUND = r"^[<>≤≥]=? ?([-−]?[.,]?\d)"
CODE = r"^\d+\pL$|^\d+(st|nd|rd|th|am|pm)$"  # as a seat, a stage or an hour is called
DATE = r"^\d\d?([-/.]\d\d?[-/.]\d\d|/(19|20)\d\d$|[- ]\pL{3,}[- ,]+\d\d)"
CLEAR_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")
FEW = 20  # distinct values, up to which a column is plainly a category
FEW_WORDS = 3  # distinct words or units, up to which they are remarks on a quantity, and no codes
PROBED_CELLS = 100  # tried first, as Arrow is slow to fail on a long column
LONG = 10 * PROBED_CELLS
LEEWAY = 4  # the factor by which a new value may lie outside the magnitudes that are known


class UnclearNumbersError(InputError):
    """A column of numbers also holds words, or has several units."""

    def __init__(self, column: str, problem: str) -> None:
        super().__init__(f"column {column!r} {problem}")
        self.column = column


@dataclass(frozen=True)
class _Numerals:
    """A column in which every cell is a number under each of the decimal `marks`."""

    cells: pa.ChunkedArray
    marks: str
    unit: str = ""  # or the sign, that stood beside each
    sides: np.ndarray | None = None  # -1 where a number had "<" before it, and 1 for ">"
    plain: pa.ChunkedArray | None = None  # the numbers under a point, if they needed no cleaning


def read_numbers(
    columns: Columns,
    *,
    likely_mark: str | None = None,
    magnitudes: Mapping[str, Sequence[float]] | None = None,
    measured: Container[str] = (),
    skips_unclear: bool = False,
) -> tuple[Columns, dict[str, str]]:
    """The numeric columns as numbers, and the units that some of them had.

    `likely_mark` is the decimal mark that the kind of file suggests. `magnitudes` are the
    smallest and largest that a column had before. Either can settle what 1.234 means.
    The `measured` columns may have a unit or bounds, as in "12 mg" and "<0.01".
    With `skips_unclear`, a cell whose mark nothing settles becomes null, unless all cells would.
    """
    magnitudes = magnitudes or {}
    numeric = {}
    for name, cells in columns.items():
        if evident := _evident(cells):
            numeric[name] = evident
            continue
        if _are_words(cells) or _are_dates(cells):
            continue
        numerals = _as_numerals(cells)
        if not numerals and name in measured:
            cells = _currency_last(cells)
            numerals = _as_measures(cells, is_known=name in magnitudes)
        if numerals:
            numeric[name] = numerals
        else:
            _refuse_unclear(name, cells, is_measured=name in measured)

    clear_marks = {numerals.marks for numerals in numeric.values() if len(numerals.marks) == 1}
    numbers = {}
    for name, numerals in numeric.items():
        mark = numerals.marks
        if len(mark) > 1:
            try:
                mark = _settled_mark(name, numerals, clear_marks, likely_mark, magnitudes.get(name))
            except InputError:
                is_marked = pc.match_substring_regex(numerals.cells, "[.,]")
                if not skips_unclear or pc.all(is_marked.fill_null(False)).as_py():
                    raise
                cells = pc.if_else(is_marked, None, numerals.cells)
                numerals, mark = _Numerals(cells, ".", numerals.unit), "."
        is_read = mark == "." and numerals.plain is not None
        numbers[name] = numerals.plain if is_read else _parsed(numerals.cells, mark, numerals.sides)
    return numbers, {name: each.unit for name, each in numeric.items() if each.unit}


def numbers_in(cells: pa.ChunkedArray, unit: str) -> pa.ChunkedArray:
    """Null for each cell that is no number, or has another unit or decimal mark than it should.

    A number may lack the `unit`. The mark is that of most cells.
    """
    cells = _currency_last(without_missing(cells))
    bare = cells
    if unit and unit in SIGNS:
        bare = pc.if_else(pc.match_substring(cells, unit), _less_sign(cells, unit), cells)
    elif unit:
        endings = _endings(cells)
        alike = [each for each in pc.unique(endings).drop_null().to_pylist() if _unit(each) == unit]
        has_unit = pc.is_in(endings, pa.array(alike, cells.type))
        bare = pc.if_else(has_unit, pc.replace_substring_regex(cells, rf"(\d){UNIT}", r"\1"), cells)
    elif sign := _without_sign(cells)[1]:
        bare = _less_sign(cells, sign)
    unbounded = pc.replace_substring_regex(bare, BOUND, r"\1")
    fits = max(
        (_is_number(unbounded, mark) for mark in ".,"), key=lambda own: pc.sum(own).as_py() or 0
    )
    all_have_it = pc.all(pc.not_equal(bare, cells).filter(fits)).as_py()
    return pc.if_else(fits, cells if all_have_it else bare, None)


def _currency_last(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """With "EUR 12" as "12 EUR", and "US$ 12" as "$ 12"."""
    cells = pc.replace_substring_regex(cells, r"^(?:US|R|[ACS]|AU|CA|NZ|HK)\$", "$")
    before = rf"^([-+−]?)({CURRENCY})[{SPACES}]?({AMOUNT})$"
    return pc.replace_substring_regex(cells, before, r"\1\3 \2")


def _evident(cells: pa.ChunkedArray) -> _Numerals | None:
    """Whole numbers, and those whose point can mark no thousands, as most columns are.

    They need no pattern, which Arrow would compile anew for each of thousands of columns.
    """
    plain = plain_numbers(cells)
    if plain is not None and pa.types.is_integer(plain.type):
        return _Numerals(cells, ".,", plain=plain)
    if plain is not None and any(map(CLEAR_POINT.fullmatch, cells[:FEW].drop_null().to_pylist())):
        return _Numerals(cells, ".", plain=plain)
    return None


def _are_words(cells: pa.ChunkedArray) -> bool:
    """Whether there are words and no digits, which is quick to see for a column of categories."""
    if _have_digits(cells[:PROBED_CELLS]):
        return False
    distinct = without_missing(pc.unique(cells)).drop_null()
    return len(distinct) > 0 and not _have_digits(distinct)


def _are_dates(cells: pa.ChunkedArray) -> bool:
    """In 25/12/2023, the 25 is no quantity, and the rest no unit."""
    first = without_missing(cells.drop_null()[:PROBED_CELLS])
    return bool(pc.all(pc.match_substring_regex(first, DATE)).as_py())


def _have_digits(cells: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, r"\d|^[-+]?(?i:inf)$")).as_py())


def _as_numerals(cells: pa.ChunkedArray) -> _Numerals | None:
    if (plain := plain_numbers(cells)) is not None:
        return _Numerals(cells, ".," if _all_fit(cells, ",") else ".", plain=plain)
    cells, sign = _without_sign(without_missing(cells))
    marks = "".join(mark for mark in ".," if _all_fit(cells, mark))
    return _Numerals(cells, marks, sign) if marks else None


def _as_measures(cells: pa.ChunkedArray, *, is_known: bool) -> _Numerals | None:
    """Bounds alone, as "<50" and ">50", are categories, unless the column is known as numbers."""
    cells = without_missing(cells)
    is_bound = pc.match_substring_regex(cells, BOUND)
    if pc.all(is_bound).as_py() and not is_known:
        return None
    below, above = (
        pc.match_substring_regex(cells, f"^{side}[^=]").fill_null(False).to_numpy() for side in "<>"
    )
    cells = pc.replace_substring_regex(cells, BOUND, r"\1")
    units = _units(cells)
    distinct = pc.unique(cells).drop_null()
    if len(units) != 1 or (len(distinct) <= FEW and _share(distinct, CODE) == 1 and not is_known):
        return None
    numerals = _as_numerals(pc.replace_substring_regex(cells, rf"(\d){UNIT}", r"\1"))
    if numerals is None:
        return None
    sides = above.astype(int) - below
    return _Numerals(numerals.cells, numerals.marks, units[0] or numerals.unit, sides)


def _units(cells: pa.ChunkedArray) -> list[str]:
    """What follows the numbers, with "" for nothing.

    "Years" and "year" are one unit, and so are "ml" and "mL", but not "mW" and "MW".
    """
    return sorted(set(map(_unit, pc.unique(_endings(pc.unique(cells).drop_null())).to_pylist())))


def _endings(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(cells, rf"^.*?\d{UNIT}|^.*", r"\1")


def _unit(ending: str) -> str:
    unit = ending if CASE_COUNTS.fullmatch(ending) else ending.casefold()
    return re.sub(r"(?<=[a-z]{3})s$", "", unit.removesuffix("."))


def plain_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """What Arrow reads as it is: the usual case, and far faster than a pattern."""
    try:
        if len(cells) > LONG:
            cells[:PROBED_CELLS].cast(pa.float64())
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero(np.isnan(numbers.to_numpy())) > numbers.null_count:
        return None
    return _whole_if_possible(cells, numbers)


def without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    is_blank = pc.is_in(pc.ascii_lower(cells), pa.array(BLANKS))
    is_error = pc.match_substring_regex(cells, SPREADSHEET_ERROR)
    return pc.if_else(pc.or_(is_blank, is_error), None, cells)


def _without_sign(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str]:
    """Less the one sign of percent or of a currency that all cells have, and that sign."""
    first = pc.first(cells).as_py() or ""
    sign = next((letter for letter in first if letter in SIGNS), "")
    if not sign or not pc.all(pc.match_substring(cells, sign)).as_py():
        return cells, ""
    return _less_sign(cells, sign), sign


def _less_sign(cells: pa.ChunkedArray, sign: str) -> pa.ChunkedArray:
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")  # as accountants write a debt
    spaced = rf"[{SPACES}]*{re.escape(sign)}[{SPACES}]*"
    return pc.replace_substring_regex(cells, rf"^([-+−]?){spaced}|{spaced}$", r"\1")


def _is_number(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    whole = rf"(\d+|[1-9]\d{{0,2}}({THOUSANDS[mark]}\d{{3}})+)"
    number = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    return pc.match_substring_regex(cells, rf"^[-+−]?({number}|(?i:inf|infinity))$")


def _all_fit(cells: pa.ChunkedArray, mark: str) -> bool:
    parts = (cells[:PROBED_CELLS], cells)
    return all(pc.all(_is_number(part, mark), min_count=0).as_py() for part in parts)


def _refuse_unclear(name: str, cells: pa.ChunkedArray, *, is_measured: bool) -> None:
    """Refuse text that is in truth a quantity. A few values, or many codes, are categories."""
    cells, _ = _without_sign(without_missing(cells).drop_null())
    if is_measured:
        cells = pc.replace_substring_regex(cells, BOUND, r"\1")
    with_point = _is_number(cells, ".")
    with_comma = _is_number(cells, ",")
    is_number = pc.or_(with_point, with_comma)
    words = cells.filter(pc.invert(is_number))
    if not len(words) and not (pc.all(with_point).as_py() or pc.all(with_comma).as_py()):
        comma = cells.filter(pc.invert(with_point))[0].as_py()
        point = cells.filter(pc.invert(with_comma))[0].as_py()
        raise InputError(
            f"column {name!r} has both decimal commas ({comma!r}) and decimal points "
            f"({point!r}). Use one of them."
        )

    kinds_of_word = len(pc.unique(words))
    if kinds_of_word > FEW_WORDS and _share(words, r"^\pL\d") > 0.5:  # as ICD's V58 among 428
        return
    is_minor = 2 * len(words) < len(cells)
    is_quantity = is_minor and len(words) <= max(STRAY_CELLS, STRAY_SHARE * len(cells))
    if is_measured and len(pc.unique(cells)) > FEW:
        _refuse_mixed_units(name, pc.unique(cells))
        numbers = pc.unique(cells.filter(is_number))
        mostly_fractions = is_minor and _share(numbers, "[.,]") > 0.5
        is_quantity |= len(numbers) > FEW and (kinds_of_word <= FEW_WORDS or mostly_fractions)
    if is_quantity and len(words):
        raise UnclearNumbersError(
            name,
            f"holds numbers, but also {words[0].as_py()!r} (words in {len(words):,} of "
            f"{len(cells):,} cells). Correct or empty those cells.",
        )


def _refuse_mixed_units(name: str, distinct: pa.Array) -> None:
    with_unit = _share(distinct, rf"^[-+−]?[\d.,]*\d{UNIT}") - _share(distinct, CODE)
    units = [unit for unit in _units(distinct) if unit]
    if with_unit > STRAY_SHARE and len(units) <= 2 * FEW_WORDS:
        raise UnclearNumbersError(
            name, f"holds numbers in {listing(units)}, but not all in one unit. Give them one."
        )


def _share(cells: pa.Array, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(cells, pattern)).as_py() or 0


def _settled_mark(
    name: str,
    numerals: _Numerals,
    clear_marks: set[str],
    likely_mark: str | None,
    magnitudes: Sequence[float] | None,
) -> str:
    """The decimal mark of a column that fits both: any mark in it has three digits behind it."""
    cells = numerals.cells
    if numerals.plain is not None and pa.types.is_integer(numerals.plain.type):
        return "."
    marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
    if not len(marked):
        return "."
    usual = "," if "," in clear_marks else "."  # a column that can only be read so speaks for all
    other = "." if usual == "," else ","
    doubtful = marked.filter(pc.match_substring(marked, other))
    if other == "," and len(doubtful) == len(marked) and numerals.unit in SIGNS_BESIDE_POINTS:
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


def _parsed(cells: pa.ChunkedArray, mark: str, sides: np.ndarray | None = None) -> pa.ChunkedArray:
    """A value beyond a bound lies half of the last digit beyond it: "<0.01" is 0.005."""
    is_exact = sides is None or not sides.any()
    if is_exact and mark == "." and (plain := plain_numbers(cells)) is not None:
        return plain
    cells = pc.replace_substring_regex(cells, THOUSANDS[mark], "")
    cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), mark, ".")
    if sides is None or is_exact:
        return _whole_if_possible(cells, cells.cast(pa.float64()))
    numbers = cells.cast(pa.float64()).to_numpy().copy()
    bounds = cells.filter(sides != 0).to_pylist()
    digits = {bound: float(f"1e{Decimal(bound).as_tuple().exponent}") for bound in set(bounds)}
    numbers[sides != 0] += sides[sides != 0] * [digits[bound] / 2 for bound in bounds]
    return pa.chunked_array([pa.array(numbers, from_pandas=True)])


def _whole_if_possible(cells: pa.ChunkedArray, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    if len(cells) and "." in (cells[0].as_py() or ""):
        return numbers
    try:
        cells[:PROBED_CELLS].cast(pa.int64())
        return cells.cast(pa.int64())
    except pa.ArrowInvalid:  # not whole, or too large for an integer
        return numbers
