"""An epoch, its stages with their names and codes, and the paper's settings for features."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ambiguity.checks import InputError, check_choice, listing

EPOCH = 30  # seconds; a scoring with NREM keeps its own
STAGES = ("W", "N1", "N2", "N3", "REM")
WITH_NREM = ("W", "NREM", "REM")  # as animals and wearables are scored
WITHIN_NREM = ("N1", "N2", "N3")
ALL_STAGES = ("W", *WITHIN_NREM, "NREM", "REM")
UNSCORED = "?"

SPELLINGS = {
    "W": "w wk wake awake wakefulness s0",
    "N1": "n1 s1 nrem1 nonrem1",
    "N2": "n2 s2 nrem2 nonrem2",
    "N3": "n3 s3 nrem3 nonrem3 n4 s4 nrem4 nonrem4 sws",
    "NREM": "nrem nr nonrem",
    "REM": "r rem",
    UNSCORED: "? u uns unscored notscored unknown undefined indeterminate nostage n/a na nan"
    " m mt mvt movement movementtime a art artifact artefact",
}
NAMES = {name: stage for stage, names in SPELLINGS.items() for name in names.split()}

# The same integer means different stages in different labs, so none of these is a default.
CONVENTIONS: dict[str, dict[int, str]] = {
    "aasm": {0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "REM", -2: "?", -1: "?", 8: "?", 9: "?"},
    "rk": {0: "W", 1: "N1", 2: "N2", 3: "N3", 4: "N3", 5: "REM", 6: "?", 9: "?"},
    "ucd": {0: "W", 1: "REM", 2: "N1", 3: "N2", 4: "N3", 5: "N3", 6: "?", 7: "?", 8: "?"},
    "dynamo": {5: "W", 4: "REM", 3: "N1", 2: "N2", 1: "N3", 0: "?", 6: "?"},
}

Stages = str | Mapping[Any, str] | None  # what a user passes: a convention's name, or a map
Codes = dict[str, str]  # from `code` of a file's value to a stage

RATE = 256  # Hz
FREQUENCIES = (5, 10, 15, 20, 25, 30)  # Hz
LAGS = (1, 3, 5, 7, 9, 11)  # samples at RATE


def stages_among(labels: Iterable[Any]) -> tuple[str, ...]:
    """The five stages, or the three of a scoring with NREM."""
    return WITH_NREM if "NREM" in set(labels) else STAGES


def code(value: Any) -> str:
    """One spelling for a value of a file or a key of a map: 2, "2.0" and " 2" give "2"."""
    text = str(value).strip().casefold()
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return text
    return str(int(number)) if number.is_integer() else text


def is_integer(value: Any) -> bool:
    return code(value).removeprefix("-").isdecimal()


def stage_of(value: Any, codes: Codes) -> str | None:
    """The stage that a value stands for, or None. A number counts only after the word "stage".

    >>> [stage_of(text, {}) for text in ["Sleep stage 4", "REM sleep|5", "n2", "4"]]
    ['N3', 'REM', 'N2', None]
    """
    text = code(value)
    if text in codes:
        return codes[text]
    name = re.sub(r"sleep|stage|[\s_.:-]", "", re.split(r"\||@@", text)[0])
    return NAMES.get(f"s{name}" if name.isdecimal() and "stage" in text else name)


def read_codes(stages: Stages) -> Codes:
    """The user's `stages`, checked."""
    if stages is None:
        return {}
    if isinstance(stages, str):
        check_choice("stages convention", stages.casefold(), CONVENTIONS)
        stages = CONVENTIONS[stages.casefold()]
    if not isinstance(stages, Mapping):
        raise InputError(f"stages must be a map or one of {listing(CONVENTIONS)}, got {stages!r}.")
    codes = {}
    for key, name in stages.items():
        if (stage := stage_of(name, {})) is None:
            allowed = listing([*ALL_STAGES, UNSCORED])
            raise InputError(f"stages maps {key!r} to {name!r}, which is none of: {allowed}.")
        codes[code(key)] = stage
    return codes


def unknown_codes(values: list[str], codes: Codes) -> InputError:
    """The error for values that stand for no stage."""
    found = sorted({code(v) if is_integer(v) else repr(v[:40]) for v in values})
    if codes:
        return InputError(f"`stages` does not say what these codes mean: {listing(found)}.")
    if not any(map(is_integer, values)):
        return InputError(
            f"these codes name no stage: {listing(found)}. Set `stages` to a map that gives each"
            f" one of: {listing([*ALL_STAGES, repr(UNSCORED)])}."
        )
    return InputError(
        f"these codes name no stage: {listing(found)}. Labs number the stages differently, so set"
        " `stages` to a map such as {0: W, 1: N1, 2: N2, 3: N3, 4: REM, 9: '?'} or to a"
        f" convention: {listing(CONVENTIONS)}."
    )
