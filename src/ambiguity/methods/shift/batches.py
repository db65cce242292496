"""Whether a file of new rows is like the old ones, in each column and in the model's outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ambiguity.methods.shift.columns import (
    MEASURES,
    Categories,
    Column,
    Inputs,
    columns_of,
    flat,
    gathered,
    looks,
    packed,
    thinned,
    unpacked,
)
from ambiguity.methods.shift.profiles import Change, Profile

FALSE_ALARMS = 0.01  # the share of clean files that may be called shifted
# These three are differences in the share of rows that have some value.
TOLERATED = 0.05  # must be exceeded significantly, so that a few broken rows are no shift
LARGE = 0.15  # must be reached
GROSS = 0.4  # must be ruled out for the rows to be called alike
HARMFUL = 0.25  # the harm from which a changed batch cannot be trusted
MOST_RESCALED = 3  # columns
FEWEST_ROWS = 10  # that make a batch
# Fixed, since no decision turns on whether a model says 0.999 or 0.9999.
CONFIDENCE_CUTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class ShiftVerdict(StrEnum):
    SHIFTED = "shifted"  # so far that nothing can be trusted
    CHANGED = "changed"  # but the old data still cover the new
    ALIKE = "alike"
    TOO_FEW = "too few to tell"


@dataclass(frozen=True)
class Difference:
    column: str
    size: float  # the largest change in a share of the rows, from 0 to 1
    words: str  # "weight is at most 80 in 0% of the new rows and 84% of the old (median …)"


@dataclass(frozen=True)
class Shift:
    verdict: ShiftVerdict
    differences: list[Difference]  # significant and large: inputs first, each by falling size
    at_most: float  # no difference is larger than this
    harm: float = 0  # the share of the rows that the old data do not cover, as the model minds it

    @property
    def shifted(self) -> bool:
        return self.verdict is ShiftVerdict.SHIFTED


@dataclass(frozen=True)
class Counts:
    """All that the check needs of some new rows. Those of several calls add up."""

    bins: dict[str, np.ndarray]  # (columns, bins), of the inputs and of the outputs
    rows: float
    unfamiliar: float

    def after(self, earlier: "Counts", weight: float) -> "Counts":
        """With earlier ones, each of which counts for `weight`."""
        bins = {side: weight * earlier.bins[side] + own for side, own in self.bins.items()}
        rows = weight * earlier.rows + self.rows
        return Counts(bins, rows, weight * earlier.unfamiliar + self.unfamiliar)


@dataclass(frozen=True)
class Reference:
    """The old rows, as far as it takes to compare new ones with them."""

    inputs: Profile | None
    outputs: Profile | None
    names: Sequence[str] | None
    categories: Categories | None
    classes: Sequence[str]
    # The model's on each column of `inputs`. Format 2 has none, and takes any difference for harm.
    reliance: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        inputs: Inputs | None,
        probabilities: np.ndarray,
        *,
        classes: Sequence[str],
        names: Sequence[str] | None = None,
        categories: Categories | None = None,
        groups: np.ndarray | None = None,
        held_out_groups: np.ndarray | None = None,
        reliance: np.ndarray | None = None,
    ) -> "Reference":
        """`inputs` and their `groups` are as for `Familiarity.fit`, or None without features.

        `probabilities` (N', K), with their `held_out_groups`, are those of the model that will
        predict, on rows that it was not trained on. There may be none. Without its `reliance` on
        each column, they all count the same.
        """
        of_inputs = of_outputs = None
        if inputs is not None:
            values, columns = _input_columns(inputs, names, categories)
            of_inputs = Profile.fit(values, columns, groups) if values.size else None
        if len(probabilities):
            values, columns = _output_columns(probabilities, classes)
            of_outputs = Profile.fit(values, columns, held_out_groups, numeric_cuts=CONFIDENCE_CUTS)
        if reliance is None:
            width = len(of_inputs.cuts) if of_inputs else 0
            reliance = np.full(width, 1 / max(width, 1))
        return cls(of_inputs, of_outputs, names, categories, classes, reliance)

    def compare(
        self,
        inputs: Inputs | None,
        probabilities: np.ndarray,
        *,
        groups: np.ndarray | None = None,
        unfamiliar: int = 0,
        with_recent: Callable[[Counts], Counts] | None = None,
    ) -> Shift:
        """How new rows, of which some are `unfamiliar`, differ from the old.

        Give their `groups` where these are known. `with_recent` adds earlier rows to their counts.
        """
        rows = {"outputs": _output_columns(probabilities, self.classes)}
        if inputs is not None:
            rows["inputs"] = _input_columns(inputs, self.names, self.categories)
        profiles = {"inputs": self.inputs, "outputs": self.outputs}
        sides = {side: each for side, each in profiles.items() if each and side in rows}
        bins = {side: profile.counts(*rows[side]) for side, profile in sides.items()}
        counts = Counts(bins, len(probabilities), unfamiliar)
        if with_recent:
            counts = with_recent(counts)
        if not counts.rows:
            return Shift(ShiftVerdict.TOO_FEW, [], at_most=1.0)
        changes = []
        for side, profile in sides.items():
            values, columns = rows[side]
            own = {} if with_recent else {"groups": groups, "values": values}
            changes.append(list(profile.changes(counts.bins[side], columns, **own)))
        summaries = {each.name for _, side in rows.values() for each in side if each.is_summary}
        own_inputs = None if with_recent else rows.get("inputs")
        return self._verdict(changes, counts, own_inputs, summaries)

    def _verdict(
        self,
        sides: list[list[Change]],
        counts: Counts,
        inputs: tuple[np.ndarray, list[Column]] | None,
        summaries: set[str],
    ) -> Shift:
        tests = sum(len(changes) for changes in sides)
        differences = [each for changes in sides for each in _differences(changes, tests)]
        at_most = max((_at_most(changes, tests) for changes in sides), default=1.0)
        quiet = ShiftVerdict.ALIKE if at_most < GROSS else ShiftVerdict.TOO_FEW
        if self.reliance is None:
            return Shift(ShiftVerdict.SHIFTED if differences else quiet, differences, at_most)
        unfamiliar = counts.unfamiliar / counts.rows
        rescaled = self._rescaled(differences, *inputs) if inputs else []
        harm = min(1, self._uncovered(counts, self.reliance, rescaled) + unfamiliar / 2)
        # Groups and periods may differ so much that no difference is ever significant.
        is_gross = harm >= 2 * HARMFUL and unfamiliar > LARGE and counts.rows >= FEWEST_ROWS
        if is_gross and not differences:
            differences = _differences(sides[0], tests, by_chance=False)
        if not differences:
            # Seasons and groups may hide a gross difference for good, but not a harmful one.
            most_harm = harm + np.sqrt(-np.log(FALSE_ALARMS) / (2 * counts.rows))
            return Shift(ShiftVerdict.ALIKE if most_harm < HARMFUL else quiet, [], at_most, harm)
        # A negative is as bright as many an old image, so a summary never shows that it is covered.
        if any(each.column in summaries for each in differences):
            harm = max(harm, HARMFUL)
        verdict = ShiftVerdict.SHIFTED if harm >= HARMFUL else ShiftVerdict.CHANGED
        return Shift(verdict, differences, at_most, harm)

    def _rescaled(
        self, differences: list[Difference], values: np.ndarray, columns: list[Column]
    ) -> list[int]:
        """The columns that seem to have another unit. Real drift would move more of them."""
        names = {each.column for each in differences}
        moved = [index for index, column in enumerate(columns) if column.name in names]
        if self.inputs is None or len(moved) > MOST_RESCALED:
            return []
        return [
            each for each in moved if self.inputs.is_rescaled(each, values[:, each], columns[each])
        ]

    def _uncovered(self, counts: Counts, reliance: np.ndarray, rescaled: list[int]) -> float:
        """As the model minds it: over all columns, or in a leading one that has wholly left."""
        if self.inputs is None or "inputs" not in counts.bins:
            return (
                float(self.outputs.uncovered(counts.bins["outputs"]).mean()) if self.outputs else 0
            )
        shares = self.inputs.uncovered(counts.bins["inputs"])
        shares[rescaled] = 1
        leading = reliance / reliance.max() * reliance.sum() if np.ptp(reliance) else reliance
        return float(max(reliance @ shares, (leading * shares**2).max()))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {} if self.reliance is None else {"reliance": self.reliance}
        for side, profile in {"inputs": self.inputs, "outputs": self.outputs}.items():
            if profile is not None:
                arrays |= packed(side, profile)
        return arrays

    @classmethod
    def from_arrays(
        cls,
        arrays: Mapping[str, np.ndarray],
        *,
        classes: Sequence[str],
        names: Sequence[str] | None = None,
        categories: Categories | None = None,
    ) -> "Reference":
        inputs = unpacked("inputs", arrays)
        outputs = unpacked("outputs", arrays)
        return cls(
            inputs=Profile(**inputs) if inputs else None,
            outputs=Profile(**outputs) if outputs else None,
            names=names,
            categories=categories,
            classes=classes,
            reliance=arrays.get("reliance"),
        )


def _chance(change: Change, tests: int) -> float:
    """How large chance alone could make this change: Hoeffding's bound, shared among all tests."""
    log_odds = np.log(2 * tests / FALSE_ALARMS) + change.log_choices
    return float(np.sqrt(2 * change.variance * log_odds))


def _differences(changes: list[Change], tests: int, *, by_chance: bool = True) -> list[Difference]:
    """The first change of each column that is both significant and large."""
    found: dict[str, Difference] = {}
    for change in changes:
        usual = max(_chance(change, tests), change.usual) if by_chance else 0
        if change.size >= LARGE and change.size - usual > TOLERATED:
            found.setdefault(
                change.column, Difference(change.column, float(change.size), change.words)
            )
    return sorted(found.values(), key=lambda difference: -difference.size)


def _at_most(changes: list[Change], tests: int) -> float:
    bounds = [change.size + _chance(change, tests) for change in changes if not change.summed]
    return float(min(1, max(bounds)))


def _input_columns(
    inputs: Inputs, names: Sequence[str] | None, categories: Categories | None
) -> tuple[np.ndarray, list[Column]]:
    values = gathered(inputs, _measures)
    if values.ndim == 2:
        return values, columns_of(values.shape[1], names, categories)
    channels = values.shape[1]
    summaries = [
        f"the {measure}" if channels == 1 else f"the {measure} of channel {channel + 1}"
        for channel in range(channels)
        for measure in MEASURES
    ]
    return flat(values), [Column(name, is_summary=True) for name in summaries]


def _measures(inputs: np.ndarray) -> np.ndarray:
    """Vectors as (N, D), and images as (N, channels, `MEASURES`)."""
    inputs = thinned(inputs)
    return looks(inputs) if inputs.ndim == 4 else inputs


def _output_columns(
    probabilities: np.ndarray, classes: Sequence[str]
) -> tuple[np.ndarray, list[Column]]:
    values = np.column_stack([probabilities.argmax(axis=1), probabilities.max(axis=1)])
    return values, [Column("the predicted class", classes), Column("the model's confidence")]
