"""Tests for data set shift between a batch of new rows and the reference rows.

Each input column, the predicted class and the confidence get a two-sample test, with Bonferroni's
correction over all of them. A significant difference counts as harmful only as far as the new rows
lie outside the reference rows' support, in columns that are important to the model. Where a
model may see more than the known columns, an unexplained change in its outputs is harmful too. So
are rows that lie far from the old ones in all columns together, as `support` measures that.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from ambiguity.methods.shift.columns import (
    IMAGE_STATISTICS,
    Categories,
    Column,
    Inputs,
    columns_of,
    flatten_rows,
    image_statistics,
    packed,
    reduce_blocks,
    subsample_pixels,
    unpacked,
)
from ambiguity.methods.shift.outputs import (
    CONFIDENCE_CUTS,
    RESIDUAL,
    Residuals,
    envelope_of,
    share_beyond,
)
from ambiguity.methods.shift.profiles import Change, Profile, histograms
from ambiguity.methods.shift.support import MOST_ROWS, REMOTE, Support

FALSE_ALARM_RATE = 0.01  # family-wise: the share of clean batches that may be called shifted
# These three are differences in the share of rows that have some value.
TOLERATED_DIFFERENCE = 0.05  # must be exceeded significantly, so a few broken rows are no shift
LARGE_DIFFERENCE = 0.15  # must be reached
GROSS_DIFFERENCE = 0.4  # must be ruled out for the rows to be called alike
HARMFUL = 0.25  # the harm from which a changed batch cannot be trusted
MOST_RESCALED = 3  # if more columns have shifted, a change of unit is not the cause
CONFIDENCE = Column("the model's confidence")
DISTANCE = "the distance from the old rows"


class ShiftVerdict(StrEnum):
    SHIFTED = "shifted"  # so far that nothing can be trusted
    RELEASED = "released"  # it has shifted, but labels have shown that to do no harm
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
    at_most: float  # an upper confidence bound on every difference
    harm: float = 0  # the importance-weighted share of rows outside the old data's support
    # Of a call that was judged with others: which of its rows (N,) the verdict is about.
    suspects: np.ndarray | None = None
    directions: tuple[bool, ...] = ()  # and, for each column that differs, whether it has risen

    @property
    def shifted(self) -> bool:
        return self.verdict is ShiftVerdict.SHIFTED


@dataclass(frozen=True)
class Counts:
    """The sufficient statistics of some new rows for the tests. Those of several calls add up."""

    bins: dict[str, np.ndarray]  # (columns, bins), of the inputs and of the outputs
    rows: float
    remote: float

    def after(self, earlier: "Counts", weight: float) -> "Counts":
        """Return these counts plus the `earlier` ones, which are discounted by `weight`."""
        bins = {side: weight * earlier.bins[side] + own for side, own in self.bins.items()}
        rows = weight * earlier.rows + self.rows
        return Counts(bins, rows, weight * earlier.remote + self.remote)


class Pool(NamedTuple):
    """How a small call is judged together with earlier ones."""

    is_new: np.ndarray  # (N,) which of its rows are to be counted
    add: Callable[[Counts], Counts]  # returns their counts plus those of the earlier calls


@dataclass(frozen=True)
class Reference:
    """The histograms of the old rows' inputs and outputs, which new rows are tested against."""

    inputs: Profile | None
    outputs: Profile | None
    names: Sequence[str] | None
    categories: Categories | None
    classes: Sequence[str]
    # The importance (D,) of each column of `inputs` to the model. Format 2 stores none, and then
    # every significant difference counts as harmful.
    importance: np.ndarray | None = None
    support: Support | None = None  # formats 2 and 3 have none
    # These two are set by `with_unknown_inputs`.
    envelope: np.ndarray | None = None
    residuals: Residuals | None = None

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
        importance: np.ndarray | None = None,
    ) -> "Reference":
        """Return the reference for the training inputs and the held-out predictions.

        `inputs` and their `groups` are as for `Familiarity.fit`, or None without features.
        `probabilities` (N', K), with their `held_out_groups`, are those of the model that will
        predict, on rows that it was not trained on. There may be none. `importance` is each
        column's permutation importance, and by default all are equally important.
        """
        input_profile = output_profile = support = None
        if inputs is not None:
            values, columns = _input_columns(inputs, names, categories)
            if importance is None:
                importance = np.full(len(columns), 1 / max(len(columns), 1))
            if values.size:
                input_profile = Profile.fit(values, columns, groups)
                support = Support.fit(values, columns, importance, groups)
        if len(probabilities):
            values, columns = _output_columns(probabilities, classes)
            output_profile = Profile.fit(
                values, columns, held_out_groups, numeric_cuts=CONFIDENCE_CUTS
            )
        if importance is None:
            importance = np.zeros(0)
        return cls(input_profile, output_profile, names, categories, classes, importance, support)

    def with_unknown_inputs(
        self,
        inputs: np.ndarray | None,
        probabilities: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray | None,
    ) -> "Reference":
        """Return the reference for a model that may see more than these `inputs` (N, D) or change.

        All four describe rows that the model was not trained on.
        """
        residuals = None
        if inputs is not None and inputs.size:
            residuals = Residuals.fit(inputs, probabilities, labels, groups)
        envelope = envelope_of(probabilities.max(axis=1, keepdims=True), CONFIDENCE_CUTS, labels)
        return replace(self, envelope=envelope, residuals=residuals)

    def compare(
        self,
        inputs: Inputs | None,
        probabilities: np.ndarray,
        *,
        groups: np.ndarray | None = None,
        unfamiliar: int = 0,
        pool: Pool | None = None,
    ) -> Shift:
        """Return how new rows, of which a number are `unfamiliar`, differ from the old.

        Give their `groups` where these are known.
        """
        new = {"outputs": _output_columns(probabilities, self.classes)}
        if inputs is not None:
            new["inputs"] = _input_columns(inputs, self.names, self.categories)
        fitted = {"inputs": self.inputs, "outputs": self.outputs}
        if self.residuals and inputs is not None:
            new["residuals"] = self.residuals(new["inputs"][0], probabilities), [RESIDUAL]
            fitted["residuals"] = self.residuals.profile
        profiles = {side: profile for side, profile in fitted.items() if profile and side in new}
        binned = {side: profile.binned(*new[side]) for side, profile in profiles.items()}
        is_remote = self._are_remote(new["inputs"][0]) if "inputs" in new else np.zeros(0, bool)

        counted = pool.is_new if pool else slice(None)
        rows = len(probabilities[counted])
        remote = is_remote[counted] if len(is_remote) else is_remote
        bins = {side: histograms(each[:, counted]) for side, each in binned.items()}
        counts = Counts(bins, rows, rows * float(remote.mean()) if len(remote) else 0)
        counts = pool.add(counts) if pool else counts
        if not counts.rows:
            return Shift(ShiftVerdict.TOO_FEW, [], at_most=1.0)
        changes = []
        for side, profile in profiles.items():
            values, columns = new[side]
            # Of earlier rows, only the counts are kept.
            details = {} if pool else {"groups": groups, "values": values}
            changes.append(list(profile.changes(counts.bins[side], columns, **details)))
        all_columns = [column for _, columns in new.values() for column in columns]
        summaries = {column.name for column in all_columns if column.is_summary}
        shift = self._verdict(changes, counts, None if pool else new.get("inputs"), summaries)
        shift = self._with_outliers(shift, counts, unfamiliar, groups)
        if not (pool and shift.differences):
            return shift
        sides = [
            (profiles[side], new[side][1], counts.bins[side], binned[side]) for side in profiles
        ]
        return _with_suspects(shift, sides, is_remote)

    def _are_remote(self, values: np.ndarray) -> np.ndarray:
        """Return which rows are remote: a sample of a large batch, and none without a support."""
        if not self.support:
            return np.zeros(0, bool)
        if len(values) > MOST_ROWS:
            values = values[np.random.default_rng(0).permutation(len(values))[:MOST_ROWS]]
        return self.support.are_remote(values)

    def _with_outliers(
        self, shift: Shift, counts: Counts, unfamiliar: int, groups: np.ndarray | None
    ) -> Shift:
        """Return the shift with the harm of too many remote rows, or of mostly unfamiliar ones."""
        remote_share, measured = counts.remote / counts.rows, min(counts.rows, MOST_ROWS)
        usual = self.support.usual_share(counts.rows, groups) if self.support else 1
        of_remote = _lower_bound(remote_share, measured) - usual
        of_unfamiliar = _lower_bound(unfamiliar / counts.rows, counts.rows) / 2
        harm = max(shift.harm, of_remote, of_unfamiliar)
        if shift.shifted or max(of_remote, of_unfamiliar) < HARMFUL:
            return replace(shift, harm=harm)
        if of_remote >= HARMFUL:
            words = (
                f"{remote_share:.0%} of the new rows lie further from the old ones than all but "
                f"{REMOTE:.0%} of those do from each other"
            )
            cause = Difference(DISTANCE, of_remote, words)
        else:
            share = unfamiliar / counts.rows
            cause = Difference("", share, f"{share:.0%} of the rows are unfamiliar")
        # The columns say more, and only the first few differences are shown.
        differences = [*shift.differences[:1], cause, *shift.differences[1:]]
        return Shift(ShiftVerdict.SHIFTED, differences, shift.at_most, harm)

    def _verdict(
        self,
        sides: list[list[Change]],
        counts: Counts,
        inputs: tuple[np.ndarray, list[Column]] | None,
        summaries: set[str],
    ) -> Shift:
        """Return the verdict from the test statistics of the inputs and of the outputs.

        A batch with a significant difference is shifted if that is harmful, and otherwise changed.
        One without is alike if a gross or a harmful difference can be ruled out. `summaries` names
        the columns that are statistics of images.
        """
        tests = sum(len(changes) for changes in sides)
        differences = []
        for changes in sides:
            differences += _significant_differences(changes, tests)
        at_most = max((_upper_bound(changes, tests) for changes in sides), default=1.0)
        null_verdict = ShiftVerdict.ALIKE if at_most < GROSS_DIFFERENCE else ShiftVerdict.TOO_FEW
        if self.importance is None:
            verdict = ShiftVerdict.SHIFTED if differences else null_verdict
            return Shift(verdict, differences, at_most)
        rescaled = self._rescaled_columns(differences, *inputs) if inputs else []
        uncovered = self._weighted_uncovered_share(counts, self.importance, rescaled)
        harm = min(1, max(uncovered, self._unexplained_share(counts, differences)))
        if not differences:
            # Seasons and groups may hide a gross difference for good, but not a harmful one.
            hoeffding_margin = np.sqrt(-np.log(FALSE_ALARM_RATE) / (2 * counts.rows))
            is_harmless = harm + hoeffding_margin < HARMFUL
            verdict = ShiftVerdict.ALIKE if is_harmless else null_verdict
            return Shift(verdict, [], at_most, harm)
        # An image's statistics cannot show that it is covered: a negative has ordinary ones.
        if any(each.column in summaries for each in differences):
            harm = max(harm, HARMFUL)
        verdict = ShiftVerdict.SHIFTED if harm >= HARMFUL else ShiftVerdict.CHANGED
        return Shift(verdict, differences, at_most, harm)

    def _unexplained_share(self, counts: Counts, differences: list[Difference]) -> float:
        """Return the share of rows whose outputs neither the columns nor the classes explain."""
        differing = {each.column for each in differences}
        of_residuals = of_confidence = 0.0
        if self.residuals and RESIDUAL.name in differing:
            of_residuals = share_beyond(self.residuals.envelope, counts.bins["residuals"][0])
        if self.envelope is not None and CONFIDENCE.name in differing:
            of_confidence = share_beyond(self.envelope, counts.bins["outputs"][1])
        if self.residuals and of_residuals < TOLERATED_DIFFERENCE:  # the columns explain it
            return 0
        return max(of_residuals, of_confidence)

    def _rescaled_columns(
        self, differences: list[Difference], values: np.ndarray, columns: list[Column]
    ) -> list[int]:
        """Return the indices of the columns that seem to have changed their unit.

        Real drift would shift more than a few columns.
        """
        names = {each.column for each in differences}
        shifted_columns = [index for index, column in enumerate(columns) if column.name in names]
        if self.inputs is None or len(shifted_columns) > MOST_RESCALED:
            return []
        return [
            each
            for each in shifted_columns
            if self.inputs.is_rescaled(each, values[:, each], columns[each])
        ]

    def _weighted_uncovered_share(
        self, counts: Counts, importance: np.ndarray, rescaled: list[int]
    ) -> float:
        """Return the share of new rows outside the old rows' support, weighted by importance.

        It is the weighted sum over all columns, or the term of the worst single column if that is
        larger, since one important column that has wholly shifted is enough to mislead a model.
        Without inputs, it is the mean over the model's outputs.
        """
        if self.inputs is None or "inputs" not in counts.bins:
            if self.outputs is None:
                return 0
            return float(self.outputs.uncovered(counts.bins["outputs"]).mean())
        uncovered = self.inputs.uncovered(counts.bins["inputs"])  # (D,)
        uncovered[rescaled] = 1
        over_all_columns = importance @ uncovered

        # Alone, the most important column weighs as much as all together, if there is such a one.
        weights_alone = importance
        if np.ptp(importance):
            relative_importance = importance / importance.max()
            weights_alone = relative_importance * importance.sum()
        in_worst_column = (weights_alone * uncovered**2).max()  # squared, to discount partial shift
        return float(max(over_all_columns, in_worst_column))

    def to_arrays(self) -> dict[str, np.ndarray]:
        optional = {"importance": self.importance, "envelope": self.envelope}
        arrays = {name: array for name, array in optional.items() if array is not None}
        for part in filter(None, [self.support, self.residuals]):
            arrays |= part.to_arrays()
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
            importance=arrays.get("importance"),
            support=Support.from_arrays(arrays),
            envelope=arrays.get("envelope"),
            residuals=Residuals.from_arrays(arrays),
        )


def _with_suspects(
    shift: Shift,
    sides: list[tuple[Profile, list[Column], np.ndarray, np.ndarray]],
    is_remote: np.ndarray,
) -> Shift:
    """Return the shift of the recent calls as it bears on the latest, which may be not at all.

    Each side has its profile, columns, recent counts and that call's binned rows. The first side
    that differs names the suspects, since the inputs cause the outputs.
    """
    differing = {each.column for each in shift.differences}
    suspects, directions = np.zeros(sides[0][3].shape[1], bool), []
    for profile, columns, counts, binned in sides:
        is_differing = np.array([column.name in differing for column in columns])
        if is_differing.any():
            suspects = profile.are_excess(counts, binned, is_differing)
            moved = counts / counts[0].sum() - profile.shares
            directions = (moved @ np.arange(moved.shape[1]) > 0)[is_differing].tolist()
            break
    if DISTANCE in differing:
        suspects = suspects | is_remote
    if not suspects.any():
        return Shift(ShiftVerdict.TOO_FEW, [], at_most=1.0)
    return replace(shift, suspects=suspects, directions=tuple(directions))


def _hoeffding_margin(change: Change, tests: int) -> float:
    """Return how large sampling error could make a change, by Hoeffding's bound.

    The false alarm rate is divided among all two-sided `tests` (Bonferroni).
    """
    log_inverse_level = math.log(2 * tests / FALSE_ALARM_RATE) + change.log_comparisons
    return math.sqrt(2 * change.variance * log_inverse_level)


def _lower_bound(share: float, rows: float) -> float:
    """Return Clopper and Pearson's one-sided bound on a share of so many rows."""
    count = share * rows
    return float(betaincinv(count, rows - count + 1, FALSE_ALARM_RATE)) if count else 0


def _significant_differences(changes: list[Change], tests: int) -> list[Difference]:
    """Return the first change of each column that is significant and large, by falling size."""
    found: dict[str, Difference] = {}
    for change in changes:
        noise = max(_hoeffding_margin(change, tests), change.group_difference)
        if change.size >= LARGE_DIFFERENCE and change.size - noise > TOLERATED_DIFFERENCE:
            found.setdefault(
                change.column, Difference(change.column, float(change.size), change.words)
            )
    return sorted(found.values(), key=lambda difference: -difference.size)


def _upper_bound(changes: list[Change], tests: int) -> float:
    """Return an upper confidence bound on the largest change of any single share."""
    bounds = [
        change.size + _hoeffding_margin(change, tests)
        for change in changes
        if not change.is_total_variation
    ]
    return float(min(1, max(bounds)))


def _input_columns(
    inputs: Inputs, names: Sequence[str] | None, categories: Categories | None
) -> tuple[np.ndarray, list[Column]]:
    values = reduce_blocks(inputs, _summarise)
    if values.ndim == 2:
        return values, columns_of(values.shape[1], names, categories)
    channels = values.shape[1]
    summaries = [
        f"the {statistic}" if channels == 1 else f"the {statistic} of channel {channel + 1}"
        for channel in range(channels)
        for statistic in IMAGE_STATISTICS
    ]
    return flatten_rows(values), [Column(name, is_summary=True) for name in summaries]


def _summarise(inputs: np.ndarray) -> np.ndarray:
    """Return vectors as (N, D), and images as their statistics (N, channels, 3)."""
    inputs = subsample_pixels(inputs)
    return image_statistics(inputs) if inputs.ndim == 4 else inputs


def _output_columns(
    probabilities: np.ndarray, classes: Sequence[str]
) -> tuple[np.ndarray, list[Column]]:
    values = np.column_stack([probabilities.argmax(axis=1), probabilities.max(axis=1)])
    return values, [Column("the predicted class", classes), CONFIDENCE]
