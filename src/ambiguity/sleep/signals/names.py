"""What the usual file names say: what a file is, and which files belong together."""

import re
from collections.abc import Iterable
from pathlib import Path

from ambiguity.sleep.signals.header import SUFFIXES

# Those formats of EEG that `mne.io.read_raw` tells by their name and reads with no further package.
# It unpickles none of them.
MNE_SUFFIXES = (".fif", ".fif.gz", ".vhdr", ".ahdr", ".set", ".gdf", ".cnt", ".eeg", ".lay")
RECORDING_SUFFIXES = SUFFIXES + MNE_SUFFIXES
# Of several forms of one night's scoring, the first here is read: it says most about time.
FORMS = (
    *SUFFIXES,
    "nsrr.xml",
    ".xml",
    ".tsv",
    ".csv",
    ".xlsx",
    ".txt",
    ".annot",
    ".eannot",
    ".json",
)
SCORING_WORDS = r"hypnogram|hypno|hyp|(?:sleep[-_ ]?)?(?:scoring|stages?|staging)|scores?|labels"
SCORING_WORDS += r"|events|annotations?|annot|nsrr|profusion"
ROLE = re.compile(
    rf"(?:^|[-_. ]+)(?:{SCORING_WORDS}|psg|eeg|raw|recording|edf|bdf|30s)$", re.IGNORECASE
)
SCORING = re.compile(rf"(?:^|[-_. ])(?:{SCORING_WORDS})$", re.IGNORECASE)
SIDECAR = re.compile(
    r"readme|licen[cs]e|changes|sha\d*sums|records|participants"
    r"|.*_(?:channels|electrodes|scans|sessions)",
    re.IGNORECASE,
)
# mne's names for what it derives from a recording, and for the later parts of a split one.
OTHER_FIF = re.compile(r"(?:[-_](?:epo|ave|cov|ica|eve|annot|proj)|(?:raw|eeg)-\d+)\.fif")
SLEEP_EDF = re.compile(r"(S[CT]\d{3})(\d[A-Z])[A-Z0-9]", re.IGNORECASE)  # subject, night, scorer
LONGEST_STEM = 60


def suffix_of(path: Path) -> str:
    return ".fif.gz" if path.name.lower().endswith(".fif.gz") else path.suffix.lower()


def bare_stem(path: Path) -> str:
    """The name less its suffix and words such as PSG or Hypnogram, which may leave nothing."""
    stem = path.name[: -len(suffix_of(path))] if path.suffix else path.name

    while (shorter := ROLE.sub("", stem)) != stem:
        stem = shorter
    return stem


def pairing_key(path: Path) -> str:
    """What a recording's name and its hypnogram's have in common."""
    stem = bare_stem(path).casefold()
    return stem[:-1] if SLEEP_EDF.fullmatch(stem) else stem


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """For each recording, a different name that is safe for a file: "p1/a.edf" gives "p1_a"."""
    stems: dict[str, str] = {}
    taken = set()
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", name.removesuffix(Path(name).suffix)).strip("_-")
        stem = stem[-LONGEST_STEM:]
        while stem.casefold() in taken:
            stem += "-2"
        stems[name] = stem
        taken.add(stem.casefold())
    return stems
