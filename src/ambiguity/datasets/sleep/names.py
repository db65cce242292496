"""What the usual file names say: which files belong together, and whose night they are."""

import re
from collections.abc import Iterable
from pathlib import Path

SCORING_WORDS = r"hypnogram|hypno|hyp|(?:sleep[-_ ]?)?(?:scoring|stages?|staging)|scores?|labels"
SCORING_WORDS += r"|events|annotations?|annot|nsrr|profusion"
ROLE = re.compile(
    rf"(?:^|[-_. ]+)(?:{SCORING_WORDS}|psg|eeg|recording|edf|bdf|30s)$", re.IGNORECASE
)
SCORING = re.compile(rf"(?:^|[-_. ])(?:{SCORING_WORDS})$", re.IGNORECASE)
SIDECAR = re.compile(
    r"readme|licen[cs]e|changes|sha\d*sums|records|participants"
    r"|.*_(?:channels|electrodes|scans|sessions)",
    re.IGNORECASE,
)
SLEEP_EDF = re.compile(r"(S[CT]\d{3})(\d[A-Z])[A-Z0-9]", re.IGNORECASE)  # subject, night, scorer
NSRR = re.compile(
    r"(shhs|mros|chat|mesa|cfs|sof|ccshs|abc|bestair|heartbeat)\d?-(?:.*-)?(\w+)", re.IGNORECASE
)
NIGHT = re.compile(
    r"(?:(?:^|[-_. ]+)(?:night|ses|session|visit|day)|(?<=\d)night|[-_. ]+n)[-_ ]?\d{1,2}$"
    r"|(?:^|[-_. ]+)(?:night|\d{4}-\d\d-\d\d)$",
    re.IGNORECASE,
)


def _bare(stem: str) -> str:
    while (shorter := ROLE.sub("", stem)) != stem:
        stem = shorter
    return stem


def pairing_key(path: Path) -> str:
    """What a recording's name and its hypnogram's have in common."""
    stem = _bare(path.stem).casefold()
    return stem[:-1] if SLEEP_EDF.fullmatch(stem) else stem


def subject_of(name: str) -> str:
    """The sleeper, from a recording's relative path.

    >>> [subject_of(name) for name in ["SC4012E0-PSG.edf", "anna_night2.edf", "p07/psg.edf"]]
    ['SC401', 'anna', 'p07']
    """
    path = Path(name)
    if bids := re.search(r"(?:^|/)(sub-[A-Za-z0-9]+)[_/.]", name):
        return bids[1]
    stem = _bare(path.stem)
    if sleep_edf := SLEEP_EDF.fullmatch(stem):
        return sleep_edf[1].upper()
    if nsrr := NSRR.fullmatch(stem):
        return f"{nsrr[1]}-{nsrr[2]}".lower()
    parts = [NIGHT.sub("", part) for part in [stem, *reversed(path.parent.parts)]]
    return next(filter(None, parts), path.stem)


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """For each recording, a different name that is safe for a file: "p1/a.edf" gives "p1_a"."""
    stems: dict[str, str] = {}
    taken = set()
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", name.removesuffix(Path(name).suffix)).strip("_-")[-60:]
        while stem.casefold() in taken:
            stem += "-2"
        stems[name] = stem
        taken.add(stem.casefold())
    return stems
