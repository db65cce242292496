"""The columns that a pattern such as `p_*` names, as probabilities or as ratings."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets import given, ratings
from ambiguity.datasets.dataset import Given, Ratings, in_natural_order
from ambiguity.datasets.tables import audit
from ambiguity.datasets.tables.spellings import as_flag, in_one_spelling, known_spellings, respelt

Matches = Mapping[str, str]  # columns, by what `*` stands for in them

MOSTLY = 0.5


def matching(pattern: str, names: Sequence[str]) -> dict[str, str]:
    """Letter case does not count. Without a `*`, the pattern is one column's name."""
    before, star, after = unicodedata.normalize("NFC", pattern).strip().partition("*")
    expression = f"{re.escape(before)}(.+){re.escape(after)}" if star else f"({re.escape(before)})"
    matches: dict[str, str] = {}
    for name in names:
        if found := re.fullmatch(expression, unicodedata.normalize("NFC", name), re.IGNORECASE):
            meant = found[1].strip()
            if matches.setdefault(meant, name) != name:
                raise InputError(f"both {matches[meant]!r} and {name!r} stand for {meant!r}.")
    return matches


def read_given(
    frame: pd.DataFrame, matches: Matches, classes: Sequence[str], *, are_logits: bool
) -> Given:
    """Probabilities for the known `classes`, and for any further class that has a column."""
    values = _numbers(frame, matches)
    if len(matches) == 1 and len(classes) == 2:
        named = _class_of_one_column(next(iter(matches)), classes)
        names = [named, *(name for name in classes if name != named)]
        values = given.probabilities_of_logits(values) if are_logits else values
        return given.from_probabilities(given.with_complement(values), names)
    names = _as_classes(matches, classes)
    given.check_classes(names, pd.Series(classes))
    values = given.probabilities_of_logits(values) if are_logits else values
    return given.from_probabilities(values, names)


def read_votes(frame: pd.DataFrame, matches: Matches, classes: Sequence[str]) -> Ratings:
    _check_several(matches, "classes")
    return ratings.from_votes(_numbers(frame, matches), _as_classes(matches, classes))


def read_raters(frame: pd.DataFrame, matches: Matches, classes: Sequence[str]) -> Ratings:
    """A rater's classes are spelt as the label's, or else as those of the other raters."""
    _check_several(matches, "raters")
    known = list(classes)
    chosen = {}
    # pandas writes 1.0 for 1 in a column with gaps, so the fullest column comes first.
    for rater in sorted(matches, key=lambda rater: (-frame[matches[rater]].count(), rater)):
        choices = respelt(in_one_spelling(frame[matches[rater]], rater)[0], known)
        known += sorted(set(choices.dropna().unique()) - set(known))
        chosen[rater] = choices
    if reason := audit.why_no_classes(pd.concat(chosen.values())):
        raise InputError(f"what the raters chose {reason}")
    return ratings.from_choices(pd.DataFrame(chosen))


def _check_several(matches: Matches, what: str) -> None:
    if len(matches) < 2:
        raise InputError(
            f"ratings need a column for each of several {what}, but only "
            f"{listing(map(repr, matches.values()))} fits the pattern."
        )


def _numbers(frame: pd.DataFrame, matches: Matches) -> np.ndarray:
    for name in matches.values():
        if not is_numeric_dtype(frame[name]):
            raise InputError(audit.not_numbers(name, frame[name]))
    return frame[list(matches.values())].to_numpy(float)


def _as_classes(matches: Matches, classes: Sequence[str]) -> list[str]:
    spellings = known_spellings(list(matches), classes)
    names = [spellings.get(meant, meant) for meant in matches]
    if len(set(names)) < len(names):
        raise InputError(f"two of these columns are of one class: {listing(matches.values())}.")
    return names


def _class_of_one_column(meant: str, classes: Sequence[str]) -> str:
    """The class in which the name ends, as `p_ill` does; or else True, or 1, of two flags."""
    endings = [meant[mark.end() :] for mark in re.finditer(r"^|[\W_]", meant)]  # the longest first
    for ending in endings:
        if spellings := known_spellings([ending], classes):
            return spellings[ending]
    flags = {as_flag(name): name for name in classes}
    if flags.keys() == {True, False}:
        return flags[True]
    raise InputError(
        f"the one column of probabilities, {meant!r}, names neither of the classes "
        f"{listing(map(repr, classes))}. End its name with the class that it is for."
    )


def read_answers(
    frame: pd.DataFrame, columns: Sequence[str], classes: Sequence[str], *, is_new: bool = False
) -> tuple[Given, list[str]]:
    """From the `columns` of a model's answer and of a number that rises with its sureness."""
    answer, confidence = columns
    classes = in_natural_order(classes)
    answers = respelt(frame[answer], classes)
    codes = pd.Index(classes).get_indexer(answers)
    strays = answers[codes < 0]
    if not is_new and len(strays) > MOSTLY * len(answers):
        raise InputError(
            f"most answers in {answer!r} are no class, such as {listing(strays.unique()[:3])}. "
            f"The classes are: {listing(classes)}."
        )
    if frame[confidence].notna().any() and not is_numeric_dtype(frame[confidence]):
        raise InputError(audit.not_numbers(confidence, frame[confidence]))
    flags = (codes[:, None] == np.arange(len(classes))).astype(np.float32)
    given = Given(classes, flags[:, None], frame[confidence].to_numpy(float, na_value=np.nan))
    note = f"In {counted(len(strays), 'row')} the answer is no class, and is referred."
    return given, [note] if len(strays) else []
