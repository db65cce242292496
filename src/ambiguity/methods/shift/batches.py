"""Whether a file of new rows is like the old ones, in each column and in the model's outputs."""

from collections.abc import Mapping, Sequence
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
# Fixed, since no decision turns on whether a model says 0.999 or 0.9999.
CONFIDENCE_CUTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class Verdict(StrEnum):
    SHIFTED = "shifted"
    ALIKE = "alike"
    TOO_FEW = "too few to tell"


@dataclass(frozen=True)
class Difference:
    column: str
    size: float  # the largest change in a share of the rows, from 0 to 1
    words: str  # "weight is at most 80 in 0% of the new rows and 84% of the old (median …)"


@dataclass(frozen=True)
class Shift:
    verdict: Verdict
    differences: list[Difference]  # significant and large: inputs first, each by falling size
    at_most: float  # no difference is larger than this

    @property
    def shifted(self) -> bool:
        return self.verdict is Verdict.SHIFTED


@dataclass(frozen=True)
class Reference:
    """The old rows, as far as it takes to compare new ones with them."""

    inputs: Profile | None
    outputs: Profile | None
    names: Sequence[str] | None
    categories: Categories | None
    classes: Sequence[str]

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
    ) -> "Reference":
        """`inputs` and their `groups` are as for `Familiarity.fit`, or None without features.

        `probabilities` (N', K), with their `held_out_groups`, are those of the model that will
        predict, on rows that it was not trained on. There may be none.
        """
        of_inputs = of_outputs = None
        if inputs is not None:
            values, columns = _input_columns(inputs, names, categories)
            of_inputs = Profile.fit(values, columns, groups) if values.size else None
        if len(probabilities):
            values, columns = _output_columns(probabilities, classes)
            of_outputs = Profile.fit(values, columns, held_out_groups, numeric_cuts=CONFIDENCE_CUTS)
        return cls(of_inputs, of_outputs, names, categories, classes)

    def compare(
        self, inputs: Inputs | None, probabilities: np.ndarray, *, groups: np.ndarray | None = None
    ) -> Shift:
        """How new rows differ from the old. Give their `groups` where these are known."""
        if not len(probabilities):
            return Shift(Verdict.TOO_FEW, [], at_most=1.0)
        sides = []
        if self.inputs is not None and inputs is not None:
            values, columns = _input_columns(inputs, self.names, self.categories)
            sides.append(list(self.inputs.changes(values, columns, groups)))
        if self.outputs is not None:
            values, columns = _output_columns(probabilities, self.classes)
            sides.append(list(self.outputs.changes(values, columns, groups)))

        tests = sum(len(changes) for changes in sides)
        differences = [each for changes in sides for each in _differences(changes, tests)]
        at_most = max((_at_most(changes, tests) for changes in sides), default=1.0)
        if differences:
            return Shift(Verdict.SHIFTED, differences, at_most)
        return Shift(Verdict.ALIKE if at_most < GROSS else Verdict.TOO_FEW, [], at_most)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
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
        )


def _chance(change: Change, tests: int) -> float:
    """How large chance alone could make this change: Hoeffding's bound, shared among all tests."""
    log_odds = np.log(2 * tests / FALSE_ALARMS) + change.log_choices
    return float(np.sqrt(2 * change.variance * log_odds))


def _differences(changes: list[Change], tests: int) -> list[Difference]:
    """The first change of each column that is both significant and large."""
    found: dict[str, Difference] = {}
    for change in changes:
        if change.size >= LARGE and change.size - _chance(change, tests) > TOLERATED:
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
    columns = [
        Column(f"the {measure}" if channels == 1 else f"the {measure} of channel {channel + 1}")
        for channel in range(channels)
        for measure in MEASURES
    ]
    return flat(values), columns


def _measures(inputs: np.ndarray) -> np.ndarray:
    """Vectors as (N, D), and images as (N, channels, `MEASURES`)."""
    inputs = thinned(inputs)
    return looks(inputs) if inputs.ndim == 4 else inputs


def _output_columns(
    probabilities: np.ndarray, classes: Sequence[str]
) -> tuple[np.ndarray, list[Column]]:
    values = np.column_stack([probabilities.argmax(axis=1), probabilities.max(axis=1)])
    return values, [Column("the predicted class", classes), Column("the model's confidence")]
