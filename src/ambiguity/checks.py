"""What every function asks of its arguments, and one wording for what it refuses."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

MOST_LISTED = 20
INTERRUPTED = 130  # the exit code of a process that Ctrl-C has ended


class InputError(ValueError):
    """What the user gave cannot be used, and the message says why.

    Commands and jobs print it without a traceback. Any other exception is a bug, and shows as one.
    """


def listing(names: Iterable[Any]) -> str:
    """Names for a message, cut short when there are too many to read."""
    words = [str(name) for name in names]
    rest = len(words) - MOST_LISTED
    return ", ".join(words[:MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def no_such(what: str, value: Any, choices: Iterable[Any]) -> str:
    """The message for a name that is not among its choices, with the nearest that is.

    >>> no_such("column", "Outcom", ["age", "Outcome"])
    "no column 'Outcom'. Did you mean 'Outcome'? The choices are: age, Outcome."
    """
    names = [str(choice) for choice in choices]
    folded = {name.casefold(): name for name in names}
    nearest = get_close_matches(str(value).casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    return f"no {what} {value!r}.{hint} The choices are: {listing(names)}."


def check_choice(what: str, value: Any, choices: Iterable[Any]) -> None:
    """Refuse a value that is not among its choices."""
    options = list(choices)
    if value not in options:
        raise InputError(no_such(what, value, options))


def check_count(name: str, value: Any, *, least: int = 1) -> int:
    """A whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """A count with its noun, such as "1 row" or "2,000 rows"."""
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"
