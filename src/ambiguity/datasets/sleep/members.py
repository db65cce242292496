"""The recordings of a cohort, and the errors that name them."""

from dataclasses import dataclass, field
from pathlib import Path

from ambiguity.checks import MOST_LISTED, InputError


@dataclass(frozen=True)
class Recording:
    name: str  # its path from the folder or as the sheet spells it, so added files change none
    path: Path
    hypnogram: Path | None  # None: the scoring, if any, is inside the recording
    subject: str
    channel: str | None = None
    offset: float | None = None
    epoch_seconds: float | None = None
    scorers: dict[str, Path] = field(default_factory=dict)  # the hypnograms of further scorers
    probabilities: Path | None = None
    metadata: dict[str, str | None] = field(default_factory=dict)
    problem: str | None = None  # why it cannot serve as a scored night

    @property
    def files(self) -> list[Path]:
        files = [self.path, self.hypnogram, *self.scorers.values(), self.probabilities]
        return [file for file in files if file]

    def named(self, cause: str) -> str:
        """The cause under the recording's name, and free of the folders of this machine."""
        cause = cause.replace(str(self.path), self.name)
        for file in self.files[1:]:
            cause = cause.replace(str(file), file.name)
        return cause if self.name in cause else f"{self.name}: {cause}"


@dataclass(frozen=True)
class Cohort:
    recordings: list[Recording]
    unused: dict[str, str] = field(default_factory=dict)  # why a likely file is not read
    doubt: str | None = None  # why the subjects, which are guessed, are not safe to split by


def check_usable(problems: list[str], total: int, on_error: str) -> None:
    """One error for all the bad recordings among `total`, unless they may be skipped."""
    some_left = len(problems) < total
    if not problems or (on_error == "skip" and some_left):
        return
    lines = [f"{len(problems)} of {total} recordings cannot be used:", *problems[:MOST_LISTED]]
    if some_left:
        lines.append("To go on without them, remove them or set `on_error: skip`.")
    raise InputError("\n".join(lines))
