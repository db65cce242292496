"""Downloads from a model hub, which fall back on its local cache."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ambiguity.checks import InputError

T = TypeVar("T")


def downloaded_or_cached(name: str, fetch: Callable[[bool], T]) -> T:
    """Return what `fetch` gives, whose argument says whether to use the cache alone.

    The hub's client turns to its cache after some failures only, and not if a proxy refuses. Its
    errors share no base class, and differ between its versions.
    """
    try:
        return fetch(False)
    except ImportError:
        raise
    except Exception as error:
        with suppress(Exception):
            return fetch(True)
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} could not be downloaded: {cause}") from None
