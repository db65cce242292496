"""Whose night a recording is, guessed from its name and its folders.

Taking two people for one costs a little data, but taking one for two puts that person on both
sides of a split. So names that may be one person's are joined, and what stays unclear is refused.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from unicodedata import normalize

from ambiguity.checks import listing
from ambiguity.sleep.signals.names import SLEEP_EDF, bare_stem

BIDS = re.compile(r"(?:^|/)(sub-[A-Za-z0-9]+)[_/.]")
NSRR = re.compile(
    r"(shhs|mros|chat|mesa|cfs|sof|ccshs|abc|bestair|heartbeat)\d?-(?:.*-)?(\w+)", re.IGNORECASE
)
GAP = r"[-_. ]+"
PERSON_WORDS = "p|pt|pat|patient|participant|sub|subj|subject|id|vp"
PERSON = re.compile(rf"(?<![^-_. ])(?:{PERSON_WORDS})[-_ ]?\d+(?!\d)", re.IGNORECASE)
NUMBERED = re.compile(r"[a-z]{0,5}\d+", re.IGNORECASE)  # as S07 and 0412: a person, or a night
OCCASIONS = (
    r"(?:night|ses|session|visit|day|week|run|nap|baseline|recovery)(?:[-_ ]?\d{1,2})?"
    r"|\d{4}-\d\d-\d\d|(?:19|20)\d\d[01]\d[0-3]\d|adaptation|habituation|screening|follow[-_]?up"
    r"|deprivation|placebo|drug|sham|stim|pre|post|before|after|first|second|sleep"
)
OCCASION = re.compile(
    rf"(?:^|{GAP})(?:{OCCASIONS})(?=$|{GAP})|(?:(?<=\d)night|(?<=\d)n|{GAP}n)[-_ ]?\d{{1,2}}$",
    re.IGNORECASE,
)
GROUP_WORDS = (
    r"edf|bdf|psg|eeg|raw|data|file|night|recording|signal|patient|control|subject|participant"
    r"|healthy|case|train|training|val|validation|calibration|test|site|cent(?:er|re)|cohort"
    r"|group|batch|stud(?:y|ies)"
)
GROUP = re.compile(rf"(?:{GROUP_WORDS})s?(?:[-_ ]?(?:\d+|[a-z]))?|\.\.|/|~", re.IGNORECASE)
MOST_NIGHTS = 4  # more names that begin alike may as well be a group of people, as in osa_01


@dataclass(frozen=True)
class Guess:
    subjects: dict[str, str]  # by the recording's name
    doubt: str | None  # why the guess is not safe to split by


def guess_subjects(names: Sequence[str]) -> Guess:
    """From the recordings' relative paths.

    >>> names = ["p3/baseline.edf", "p3/0412.edf", "SC4012E0-PSG.edf", "anna_night2.edf"]
    >>> list(guess_subjects(names).subjects.values())
    ['p3', 'p3', 'SC401', 'anna']
    """
    subjects = {name: _by_convention(name) for name in names}
    others = [name for name in names if not subjects[name]]
    by_name, doubts = _joined({name: _by_name(name) for name in others})
    by_folder = {name: _by_folder(name) for name in others}
    people_in = defaultdict(set)
    folders_of = defaultdict(set)
    for name in others:
        people_in[by_folder[name]].add(by_name[name].casefold())
        folders_of[by_name[name].casefold()].add(by_folder[name])
    for name in others:
        person = by_name[name]
        folder = by_folder[name]
        agree = len(people_in[folder]) == len(folders_of[person.casefold()]) == 1
        ids = [each for each in (person, folder) if PERSON.fullmatch(each)]
        if not (person and folder):
            subjects[name] = person or folder or Path(name).stem
        elif len(ids) == 1:
            subjects[name] = ids[0]
        elif agree or len(people_in) == 1:  # or one folder holds them all
            subjects[name] = person
        elif len(folders_of) == 1:  # one name serves them all
            subjects[name] = folder
        else:
            subjects[name] = person
            doubts.append(f"{name} may be of {folder!r}, by its folder, or of {person!r}")
    return Guess(one_spelling(subjects), doubts[0] if doubts else None)


def one_spelling(subjects: dict[str, str]) -> dict[str, str]:
    """Spellings that look alike are one subject, who would otherwise straddle the splits."""
    spellings: dict[str, str] = {}
    return {
        name: spellings.setdefault(_plain(subject), subject) for name, subject in subjects.items()
    }


def _plain(subject: str) -> str:
    return "".join(filter(str.isprintable, normalize("NFKC", subject))).casefold()


def _by_convention(name: str) -> str:
    """The subject of a name from BIDS, Sleep-EDF or the NSRR, and "" of any other."""
    stem = bare_stem(Path(name))
    if bids := BIDS.search(name):
        return bids[1]
    if sleep_edf := SLEEP_EDF.fullmatch(stem):
        return sleep_edf[1].upper()
    if nsrr := NSRR.fullmatch(stem):
        return f"{nsrr[1]}-{nsrr[2]}".lower()
    return ""


def _person_in(text: str) -> str:
    """An id such as p3 if there is one, and else all but the words for an occasion."""
    if person := PERSON.search(text):
        return person[0]
    return OCCASION.sub("", text).strip("-_. ")


def _by_name(name: str) -> str:
    return _person_in(bare_stem(Path(name)))


def _by_folder(name: str) -> str:
    """The folder that names a person or, failing that, the nearest one that may."""
    people = [_person_in(folder) for folder in reversed(Path(name).parent.parts)]
    named = [person for person in people if PERSON.fullmatch(person)]
    possible = [person for person in people if person and not GROUP.fullmatch(person)]
    return next(iter(named + possible), "")


def _joined(people: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Join names whose first word is the same, as anna_a and anna_b, and list the unclear ones.

    Words with which all names begin are the study's, and do not count.
    """
    breaks = [GAP, r"(?<=\d)(?=[a-z]$)"]  # S07a
    if not any(re.search(r"[a-z]\d\d", person) for person in people.values()):
        breaks.append(r"(?<=[a-z]{3})(?=\d$)")  # anna2, unless such numbers count many people
    words = {
        name: re.split("|".join(breaks), person)
        for name, person in people.items()
        if person and not PERSON.fullmatch(person)
    }
    by_position = map(set, zip(*words.values(), strict=False))
    shared = len(list(takewhile(lambda found: len(found) == 1, by_position)))
    families = defaultdict(list)
    for name, own in words.items():
        if own[shared:] and not GROUP.fullmatch(own[shared]):
            families["_".join(own[: shared + 1]).casefold()].append(name)
    joined = dict(people)
    doubts = []
    for names in families.values():
        different = sorted({people[name] for name in names})
        first_words = words[names[0]][: shared + 1]
        if len(different) > MOST_NIGHTS and not NUMBERED.fullmatch(first_words[-1]):
            doubts.append(f"{listing(different[:3])} and more may be one person or several")
        elif len(different) > 1:
            joined |= dict.fromkeys(names, "_".join(first_words))
    return joined, doubts
