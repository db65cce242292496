"""Which columns of text are numbers, however their decimals and thousands are marked."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from ambiguity.checks import InputError

BLANKS = ["na", "n/a", "n.a.", "nan", "<na>", "null", "none", "missing", "?", ".", "-", "--", "–"]
SPREADSHEET_ERRORS = ["#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"]
MISSING = pa.array(BLANKS + SPREADSHEET_ERRORS)
STRAY_CELLS, STRAY_SHARE = 2, 0.05  # up to either, words among numbers are slips, not categories
SPACES = r" '’\x{a0}\x{202f}"  # between thousands, under either decimal mark
THOUSANDS = {".": f"[,{SPACES}]", ",": f"[.{SPACES}]"}  # by decimal mark
WITH_UNIT = r"^([$€£] ?-?[\d.,]+|-?[\d.,]+ ?[\pL%°€/]+)$"

Columns = dict[str, pa.ChunkedArray]


def read_numbers(columns: Columns) -> tuple[Columns, dict[str, str]]:
    """The numeric columns as numbers, and a word from each that is only mostly numbers."""
    numbers: Columns = {}
    mixed, marks = {}, {}
    for name, cells in columns.items():
        fit = _decimal_marks(name, cells)
        if isinstance(fit, str):
            mixed[name] = fit
        elif fit:
            marks[name] = fit
    decimal_commas = [","] in marks.values()  # one column that can only be read so speaks for all
    for name, fit in marks.items():
        cells = _without_missing(columns[name])
        mark = fit[0] if len(fit) == 1 else _settle(name, cells, decimal_commas)
        numbers[name] = _parse(cells, mark)
    return numbers, mixed


def _without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), MISSING), None, cells)


def _is_number(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    whole = rf"(\d+|[1-9]\d{{0,2}}({THOUSANDS[mark]}\d{{3}})+)"
    number = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    return pc.match_substring_regex(cells, rf"^[-+−]?({number}|(?i:inf|infinity))$")


def _all_fit(cells: pa.ChunkedArray, mark: str) -> bool:
    return pc.all(_is_number(cells, mark), min_count=0).as_py()


def _decimal_marks(name: str, cells: pa.ChunkedArray) -> list[str] | str:
    """The marks under which every cell is a number; or a word, if most only look like one."""
    cells = _without_missing(cells).drop_null()
    if marks := [mark for mark in ".," if _all_fit(cells[:100], mark) and _all_fit(cells, mark)]:
        return marks
    fits = [_is_number(cells, mark) for mark in ".,"]
    words = cells.filter(pc.invert(pc.or_(*fits)))
    if not len(words):
        first, second = (cells[pc.index(fit, False).as_py()].as_py() for fit in fits)
        raise InputError(
            f"column {name!r} has both decimal commas ({first!r}) and decimal points "
            f"({second!r}). Use one of them."
        )
    if 2 * len(words) >= len(cells):
        measures = words.filter(pc.match_substring_regex(words, WITH_UNIT))
        return measures[0].as_py() if 2 * len(measures) > len(cells) else []
    if len(words) <= max(STRAY_CELLS, STRAY_SHARE * len(cells)):
        raise InputError(
            f"column {name!r} holds numbers, but also {words[0].as_py()!r} ({len(words)} of "
            f"{len(cells):,} cells are not numbers). Correct or empty those cells."
        )
    return words[0].as_py()


def _settle(name: str, cells: pa.ChunkedArray, decimal_commas: bool) -> str:
    """The decimal mark of a column that fits both: any mark in it has three digits behind it."""
    usual, other = (",", ".") if decimal_commas else (".", ",")
    if len(doubtful := cells.filter(pc.match_substring(cells, other))):
        value = doubtful[0].as_py()
        raise InputError(
            f"column {name!r} holds {value!r}, which may mean {value.replace(other, '')} or "
            f"{value.replace(other, usual)}. Save it without marks between thousands, "
            f"and with {usual!r} before decimals."
        )
    return usual


def _parse(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    if mark == ".":
        with suppress(pa.ArrowInvalid):  # the usual case needs no cleaning
            return _cast(cells)
    cells = pc.replace_substring_regex(cells, THOUSANDS[mark], "")
    return _cast(pc.replace_substring(pc.replace_substring(cells, "−", "-"), mark, "."))


def _cast(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    with suppress(pa.ArrowInvalid):  # not whole, or too large for an integer
        cells[:100].cast(pa.int64())  # Arrow is slow to fail on a long column
        return cells.cast(pa.int64())
    return cells.cast(pa.float64())
