"""Validation schemes: which rows train a model, which calibrate its rule, and which are reported.

Every row that calibrates or is reported has a prediction from a model that did not learn from it.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ambiguity.datasets.dataset import SITE, Dataset, are_train_only
from ambiguity.datasets.splits import Provenance, assign_splits, fold_splits, group_codes
from ambiguity.methods.intervals import proportion
from ambiguity.models.kinds import KINDS
from ambiguity.models.specs import TrainSpec

# What a rule rests on: rows that the model never saw, each row out of fold, or too little.
Basis = Literal["held-out", "cross-validated", "estimate"]
SplitNames = tuple[str, ...]

FITTING = ("train", "validation")
HELD_OUT = ("calibration", "test")
EVERY = FITTING + HELD_OUT


@dataclass(frozen=True, kw_only=True)
class ValidationScheme:
    """The splits of a data set that serve each purpose."""

    basis: Basis
    training: SplitNames  # fit the model, and show the checks on new rows what is familiar
    selection: SplitNames  # choose the score to refer by
    calibration: SplitNames  # set the recalibration, the rule and the prediction sets
    reported: SplitNames  # give every figure
    reference: SplitNames  # show the check on new batches how the model answers on unseen rows


def cross_validated(usable: SplitNames) -> ValidationScheme:
    """All `usable` rows train the final model, and calibrate by their out-of-fold predictions."""
    return ValidationScheme(
        basis="cross-validated",
        training=usable,
        selection=usable,
        calibration=usable,
        reported=EVERY,
        reference=usable,
    )


def held_out(calibration: SplitNames, reported: SplitNames) -> ValidationScheme:
    """Rows that the model never sees calibrate it."""
    return ValidationScheme(
        basis="held-out",
        training=FITTING,
        selection=FITTING,
        calibration=calibration,
        reported=reported,
        reference=("validation", *HELD_OUT),
    )


def by_time() -> ValidationScheme:
    """Only the latest rows count, as any other was predicted with the help of later ones.

    New rows are later still, so the rule is an estimate.
    """
    return replace(held_out(calibration=HELD_OUT, reported=HELD_OUT), basis="estimate")


def given_probabilities(usable: SplitNames) -> ValidationScheme:
    """The user's model saw none of the rows, so all `usable` ones calibrate it."""
    return ValidationScheme(
        basis="held-out",
        training=FITTING,
        selection=usable,
        calibration=usable,
        reported=EVERY,
        reference=EVERY,
    )


def validation_scheme(data: Dataset, spec: TrainSpec, *, learns: bool = True) -> ValidationScheme:
    """The scheme for a model on a data set. One that came trained `learns` nothing from it."""
    provenance = Provenance.of(data.facts)
    kind = KINDS[spec.method]
    is_given = kind.reads_given and not learns
    usable = (*FITTING, "calibration") if provenance.reserved_test else EVERY
    holds_out_calibration = provenance.reserved_calibration or (learns and provenance.plentiful)

    if provenance.by_time:
        scheme = by_time()
    elif is_given and not holds_out_calibration:
        scheme = given_probabilities(usable)
    elif spec.takes_every_row and not holds_out_calibration:
        scheme = cross_validated(usable)
    elif kind.predicts_every_row or spec.takes_every_row:
        scheme = held_out(tuple(split for split in HELD_OUT if split in usable), reported=EVERY)
    else:
        scheme = held_out(calibration=("calibration",), reported=("test",))

    if is_given:
        scheme = replace(scheme, reference=EVERY)
    if "calibration" not in scheme.selection and not len(data.split(*scheme.calibration)):
        scheme = replace(scheme, calibration=scheme.selection, basis="estimate")
    # A group that lies in several of the given splits flatters the model, and so does drift.
    return replace(scheme, basis="estimate") if provenance.leaks or provenance.drifts else scheme


def as_split_for(data: Dataset, spec: TrainSpec) -> Dataset:
    """The data set, split anew if the run asks for that. Given splits stay as they are."""
    provenance = Provenance.of(data.facts)
    if not spec.resplits or provenance.by_time:
        return data
    rows = data.rows
    undone = rows.assign(split=rows["split"].where(rows["split"].isin(provenance.given), "train"))
    shares = data.settings.get("split")
    anew = assign_splits(undone, shares if isinstance(shares, dict) else None, spec.split_seed)
    return data.with_splits(anew.names)


def as_trained_on(data: Dataset, spec: TrainSpec) -> Dataset:
    """The data set with the splits that one model sees: it learns from `train` and `validation`.

    The rows of the final model are divided among the folds, and a fold's model has its own fold as
    `test`.
    """
    data = as_split_for(data, spec)
    splits = data.rows["split"]
    is_training = splits.isin(validation_scheme(data, spec).training)
    if spec.fold:
        rows = data.rows[is_training]
        return data.with_splits(fold_splits(rows, spec.fold.folds, spec.fold.fold, spec.split_seed))
    return data.with_splits(splits.mask(is_training & splits.isin(HELD_OUT), "train"))


def by_site(data: Dataset) -> Dataset | None:
    """The data set with its sites as the groups, if it has several."""
    if SITE not in data.rows:
        return None
    sites = data.rows[SITE].replace("", None)
    # A row that names no site may be of the one that is held out. Some only ever train.
    is_usable = sites.notna() | are_train_only(data.rows)
    rows = data.rows.assign(group=sites, split=data.rows["split"].where(is_usable))
    return data.with_rows(rows) if sites.nunique() > 1 else None


def accuracy_by_site(data: Dataset, rows: np.ndarray, is_right: np.ndarray) -> list[float]:
    """The accuracy of answers for some rows of `by_site`, and the ends of its interval."""
    is_current = np.isin(rows, current_rows(data, EVERY))
    return list(proportion(is_right[is_current], group_codes(data.rows.iloc[rows[is_current]])))


def current_rows(data: Dataset, splits: SplitNames) -> np.ndarray:
    """The indices of the rows in these splits, less those that only train."""
    rows = data.split(*splits)
    return rows[~are_train_only(data.rows)[rows]]
