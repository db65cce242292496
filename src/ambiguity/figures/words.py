"""Numbers and names as the report's sentences put them."""

from collections.abc import Sequence

LONGEST_NAME = 60


def percent(share: float, digits: int = 1) -> str:
    """Rounding never makes it 0% or 100%, which would say "none" or "all"."""
    step = 10 ** -(digits + 2)
    if 0 < share < step:
        return f"under {step:.{digits}%}"
    if 1 - step < share < 1:
        return f"over {1 - step:.{digits}%}"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.{digits}%}"


def whole_percent(share: float) -> str:
    return percent(share, digits=0)


def exact_percent(share: float) -> str:
    """For a share that the user chose, such as a risk."""
    return f"{100 * share:g}%"


def share_and_count(share: float, size: int, digits: int = 1) -> str:
    """Such as "12.5% (5 of 40)"."""
    return f"{percent(share, digits)} ({round(share * size):,} of {size:,})"


def has_interval(low: float, high: float) -> bool:
    """A single group shows nothing of how groups differ, and gives NaN or the whole scale."""
    return 0 < high - low < 1


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{100 * difference:z.1f}"


def roughly(count: float) -> int:
    """To two significant digits."""
    return int(float(f"{count:.2g}"))


def short(name: object, most: int = 22) -> str:
    """A user's name, cut to fit a label."""
    text = str(name)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def quoted(name: object) -> str:
    return f"“{short(name, LONGEST_NAME)}”"


def joined(parts: Sequence[str], conjunction: str = "and") -> str:
    """Such as "a, b and c"."""
    *first, last = parts
    return f"{', '.join(first)} {conjunction} {last}" if first else last
