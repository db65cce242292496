"""What each column of a table is for, from the names and patterns that the user gave."""

from collections import Counter
from dataclasses import dataclass, field

from ambiguity.checks import InputError, listing
from ambiguity.datasets.tables import patterns
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.numerals import FEW
from ambiguity.datasets.tables.sheets import Sheet, column

NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Settings:
    """Names of columns and patterns, as the user typed them."""

    label: str | None = None
    group: str | None = None
    id: str | None = None
    split: str | dict[str, float] | None = None
    ignore: list[str] = field(default_factory=list)
    metadata: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    time: str | None = None
    answer: str | None = None
    confidence: str | None = None
    probabilities: str | list[str] | None = None
    logits: str | None = None
    raters: str | None = None
    votes: str | None = None
    signal: bool | None = None
    seed: int = 0
    carried: list[str] = field(default_factory=list)  # further columns to read of new rows
    reads_unused: bool = False  # whether new rows keep their other columns, in which groups may be
    id_column: str | None = None  # that training took its ids from, whether it was named or not

    @property
    def patterns(self) -> list[str]:
        """Of each model's probabilities or logits."""
        given = self.probabilities or self.logits or []
        return [given] if isinstance(given, str) else given

    @property
    def keys(self) -> dict[str, str]:
        """The columns that say what a row is, by their names in `Source.rows`."""
        keys = {"id": self.id, "label": self.label, "group": self.group}
        if isinstance(self.split, str):
            keys[self.split] = self.split
        return {key: name for key, name in keys.items() if name}


@dataclass(frozen=True)
class ColumnRoles:
    """What each column of a file is for."""

    keys: dict[str, str]
    ignored: list[str]
    metadata: list[str]
    categorical: list[str]
    kept: list[str]
    texts: list[str]  # as the user has declared them
    time: str | None
    answering: list[str]  # the columns of a model's answer and of its confidence
    scored: dict[str, dict[str, str]]  # of probabilities or logits, by pattern and class
    raters: dict[str, str]
    votes: dict[str, str]  # by class
    others: list[str]  # may be features


def find_roles(settings: Settings, sheet: Sheet) -> ColumnRoles:
    def found(name: str) -> str:
        return column(sheet.names, name, sheet.path)

    if settings.split in ("id", "label") or (settings.split == "group" and settings.group):
        raise InputError(f"the split column cannot be called {settings.split!r}.")
    keys = {key: found(name) for key, name in settings.keys.items()}
    if list(keys.values()).count(keys.get("label", "")) > 1:
        raise InputError(f"{keys['label']!r} cannot be more than the label.")
    ignored = [found(name) for name in settings.ignore]
    metadata = [found(name) for name in settings.metadata]
    if "id" not in keys and (name := column_called_id(sheet)) and name != keys.get("label"):
        ids = sheet.text(name)
        has_a_role = name in (*keys.values(), *ignored, *metadata, *settings.keep)
        # With a slip or two it is still the id, and is refused for those. A person's repeats more.
        is_unique = ids.is_unique and ids.notna().all()
        if is_unique or (ids.nunique() > NEARLY_ALL * len(ids) and not has_a_role):
            keys = {"id": name} | keys
        elif name not in metadata and name not in keys.values() and ids.nunique() > FEW:
            metadata.append(name)  # it is no feature, and results can still be joined by it
    categorical = [found(name) for name in settings.categorical]

    kept = [found(name) for name in settings.keep]
    time = found(settings.time) if settings.time else None
    if time and time not in (*keys.values(), *metadata):
        metadata.append(time)
    texts = [found(name) for name in settings.text]
    answering = [found(name) for name in (settings.answer, settings.confidence) if name]
    declared = {*keys.values(), *ignored, *metadata}
    if both := declared.intersection(answering) - set(metadata):
        raise InputError(f"{listing(map(repr, both))} has another role than your model's answer.")
    declared.update(answering)
    if both := declared.intersection([*kept, *texts]) | set(texts).intersection(categorical):
        raise InputError(
            f"{listing(map(repr, sorted(both)))} has another role, and cannot be kept or be text."
        )
    free = [name for name in sheet.names if name not in declared]
    scored = {pattern: columns_matching(pattern, free) for pattern in settings.patterns}
    raters = columns_matching(settings.raters, free)
    votes = columns_matching(settings.votes, free)
    matched = Counter(name for own in (*scored.values(), raters, votes) for name in own.values())
    if both := {name for name, count in matched.items() if count > 1}:
        raise InputError(f"these columns fit two patterns: {listing(sorted(both))}.")
    others = [name for name in free if name not in matched]
    return ColumnRoles(
        keys,
        ignored,
        metadata,
        categorical,
        kept,
        texts,
        time,
        answering,
        scored,
        raters,
        votes,
        others,
    )


def column_called_id(sheet: Sheet) -> str | None:
    return next((name for name in sheet.names if folded(name) == "id"), None)


def columns_matching(pattern: str | None, names: list[str]) -> dict[str, str]:
    if pattern is None:
        return {}
    if not (matches := patterns.matching(pattern, names)):
        raise InputError(f"the pattern {pattern!r} fits none of the columns {listing(names)}.")
    return matches
