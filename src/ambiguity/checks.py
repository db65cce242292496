"""What every function asks of its arguments, and one wording for what it refuses."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from numbers import Integral
from typing import Any

MOST_LISTED = 20
INTERRUPTED = 130  # the exit code of a process that Ctrl-C has ended
# What pip installs, by the name that Python imports. A small install leaves out some dependencies.
DEPENDENCIES = {
    name: name
    for name in (
        *("cycler", "edfio", "filelock", "jinja2", "matplotlib", "mne", "numpy", "pandas"),
        *("platformdirs", "pooch", "psutil", "pyarrow", "pydantic", "safetensors", "scipy"),
        *("snakemake", "threadpoolctl", "torch", "tqdm"),
    )
} | {
    "charset_normalizer": "charset-normalizer",
    "PIL": "pillow",
    "python_calamine": "python-calamine",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
EXTRAS = {
    "huggingface_hub": "text",
    "pydicom": "vision",
    "sentence_transformers": "text",
    "snakemake_executor_plugin_slurm": "slurm",
    "timm": "vision",
    "tokenizers": "text",
    "torchvision": "vision",
    "transformers": "text",
    "yasa": "sleep",
}


class InputError(ValueError):
    """What the user gave cannot be used, and the message says why.

    Commands and jobs print it without a traceback. Any other exception is a bug, and shows as one.
    """


class MissingLibrary(InputError, ModuleNotFoundError):
    """A library is not installed, and the message says how to install it."""


@contextmanager
def naming_missing_libraries() -> Iterator[None]:
    """Turn the failed import of a dependency or of an extra's library into a `MissingLibrary`.

    Each way into the package does its work within this, so that no import needs a guard.
    """
    try:
        yield
    except MissingLibrary:
        raise
    except ModuleNotFoundError as error:
        name = error.name or ""
        if name in EXTRAS:
            advice = f"Install the extra `{EXTRAS[name]}`, as in pip install '.[{EXTRAS[name]}]'."
        elif name in DEPENDENCIES:
            advice = f"Run pip install {DEPENDENCIES[name]}, or install the whole package."
        else:
            raise
        missing = MissingLibrary(f"this needs {name}, which is not installed. {advice}")
        missing.name = name
        raise missing from None


def check_installed(name: str) -> None:
    """Refuse to go on without a library that another process will import."""
    with naming_missing_libraries():
        if not find_spec(name):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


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
