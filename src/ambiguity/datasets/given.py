"""The probabilities that a user's own model gave, checked for the usual slips.

An error leaves it to the caller to name the file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy  # which loads `optimize` only when it is used
from scipy.special import expit, softmax

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets.dataset import Given, in_natural_order

SLACK = 0.01  # of a row's sum, however finely it is written: half precision errs by less
MOST_SLACK = 0.25  # however coarsely it is rounded
ROUNDED_TO = (1, 2, 3, 4)  # decimals
CLEARLY = 3  # standard errors
MUCH_BETTER = 0.1  # in accuracy, or in the mean of the classes' recalls


def from_probabilities(values: np.ndarray, classes: Sequence[str]) -> Given:
    """From (N, K) or (N, T, K) for `classes` in any order, which are then sorted."""
    if values.shape[-1] != len(classes):
        raise InputError(
            f"there are probabilities for {counted(values.shape[-1], 'class', 'classes')}, but "
            f"the classes are: {listing(classes)}."
        )
    ordered = in_natural_order(classes)
    probabilities = checked_probabilities(values)
    return Given(ordered, probabilities[:, :, pd.Index(classes).get_indexer(ordered)])


def with_rivals(models: Mapping[str, Given]) -> Given | None:
    """The first model, which carries the others by their patterns."""
    if not models:
        return None
    (_, first), *others = models.items()
    for pattern, other in others:
        if other.classes != first.classes:
            raise InputError(
                f"the models must have the same classes, but {pattern!r} has "
                f"{listing(other.classes)}, and the first has {listing(first.classes)}."
            )
    return replace(first, rivals={pattern: other.probabilities for pattern, other in others})


def checked_probabilities(values: np.ndarray, first_row: int = 1) -> np.ndarray:
    """(N, K) or (N, T, K) as (N, T, K) with sums of exactly 1.

    For a block of a longer array, `first_row` is the number by which errors call its first row.
    """
    values = values.reshape(len(values), -1, values.shape[-1])
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    if (empty := np.isnan(values).any(axis=(1, 2))).any():
        raise InputError(f"a probability is missing in data row {empty.argmax() + first_row}.")
    sums = values.sum(axis=2, keepdims=True)
    if values.min() < 0 or values.max() > 1 + SLACK:
        if values.min() >= 0 and np.allclose(sums, 100, rtol=MOST_SLACK):
            raise InputError("the probabilities look like percentages. Divide them by 100.")
        raise InputError(
            f"the probabilities run from {values.min():.3g} to {values.max():.3g}, not within 0 "
            "to 1, so they look like logits. Give them as logits, or apply a softmax."
        )
    wrong = (np.abs(sums - 1) > _slack(values)).any(axis=(1, 2))
    if wrong.any():
        row = wrong.argmax()
        total = sums[row].flat[np.abs(sums[row] - 1).argmax()]
        cause = "Does a class have no column?" if total < 1 else "Each sample must have one class."
        raise InputError(
            f"the probabilities do not sum to 1 in {counted(wrong.sum(), 'row')}: data row "
            f"{row + first_row} sums to {total:.3g}. {cause}"
        )
    return values / sums


def are_unusable(values: np.ndarray, *, are_logits: bool) -> np.ndarray:
    """Which rows of probabilities or logits (N, K) the checks here would refuse."""
    if are_logits:
        return (np.isnan(values) | np.isposinf(values)).any(axis=1)
    if values.shape[1] == 1:
        return ~((values >= 0) & (values <= 1))[:, 0]
    is_within = ((values >= 0) & (values <= 1 + SLACK)).all(axis=1)
    return ~is_within | (np.abs(values.sum(axis=1) - 1) > _slack(values[is_within]))


def probabilities_of_logits(logits: np.ndarray) -> np.ndarray:
    """The softmax of (N, K) or (N, T, K). One logit gives the probability of its own class."""
    unusable = np.isnan(logits) | np.isposinf(logits)
    if unusable.any():
        row = np.argwhere(unusable)[0, 0]
        raise InputError(f"a logit is missing or infinite in data row {row + 1}.")
    if logits.shape[-1] == 1:
        return expit(logits)
    if logits.min() >= 0 and np.allclose(logits.sum(axis=-1), 1, rtol=0, atol=_slack(logits)):
        raise InputError(
            "the logits are never negative and sum to 1, so they look like probabilities. "
            "Give them as probabilities."
        )
    return softmax(logits, axis=-1)


def with_complement(values: np.ndarray) -> np.ndarray:
    """(N, 2) from the probabilities (N, 1) of the first of two classes."""
    if (values < 0).any() or (values > 1).any():
        raise InputError(
            f"the probabilities run from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}, not "
            "within 0 to 1. Give logits as logits, and divide percentages by 100."
        )
    return np.hstack([values, 1 - values])


def check_no_further_classes(given: Given, known: Sequence[str]) -> None:
    """Refuse new probabilities for a class that a stored run does not know."""
    if further := [repr(name) for name in given.classes if name not in known]:
        raise InputError(
            f"there are probabilities for {listing(further)}, but the run knows only the classes "
            f"{listing(map(repr, known))}."
        )


def check_classes(classes: Sequence[str], labels: pd.Series) -> None:
    """Refuse labels that are none of the model's `classes`."""
    if lacking := in_natural_order(set(labels.dropna().unique()) - set(classes)):
        raise InputError(
            f"there is no column of probabilities for the class {listing(map(repr, lacking))}. "
            f"There are columns for: {listing(map(repr, classes))}."
        )


def check_order(probabilities: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> None:
    """Refuse probabilities (N, K) that fit the labels far better in another order of classes.

    Each class is matched with the column that its rows raise most. A model that only leans to one
    class raises no column more for one class than for another, and so is not refused.
    """
    present, codes = np.unique(labels[labels >= 0], return_inverse=True)
    values = probabilities[labels >= 0][:, present]
    by_class = pd.DataFrame(values).groupby(codes)
    _, order = scipy.optimize.linear_sum_assignment(by_class.mean(), maximize=True)
    moved = np.flatnonzero(order != np.arange(len(order)))
    if not len(moved):
        return

    places = np.arange(len(values))
    gains = pd.Series(values[places, order[codes]] - values[places, codes]).groupby(codes)
    standard_error = np.sqrt((gains.var().fillna(1) / gains.size()).iloc[moved].sum())
    luck = np.sqrt(2 * len(moved) * np.log(len(order)))  # of the best among so many orders
    given, reordered = (
        pd.Series(values[:, columns].argmax(axis=1) == codes) for columns in (slice(None), order)
    )
    better = reordered.astype(float) - given
    is_much_better = max(better.mean(), better.groupby(codes).mean().mean()) >= MUCH_BETTER
    if is_much_better and gains.mean().sum() > (CLEARLY + luck) * standard_error:
        names = np.array(classes, object)[present]
        swaps = [f"those for {names[order[code]]!r} fit {names[code]!r}" for code in moved]
        raise InputError(
            f"the probabilities seem to be in another order of classes: {listing(swaps)}. They are "
            f"right on {given.mean():.1%} of the rows, and would be on {reordered.mean():.1%}. "
            "Correct the order or the names of their columns, or `classes` where that gives it."
        )


def chance_notes(predicted: np.ndarray, labels: np.ndarray) -> list[str]:
    """A note if the model is right less often than its own answers would be in a random order.

    Both are indices of classes, and a label of -1 is none.
    """
    labelled = labels >= 0
    predicted = predicted[labelled]
    labels = labels[labelled]
    if not len(labels):
        return []
    count = max(predicted.max(), labels.max()) + 1
    pairs = np.bincount(predicted, minlength=count) @ np.bincount(labels, minlength=count)
    chance = pairs / len(labels) ** 2
    accuracy = np.mean(predicted == labels)
    standard_error = np.sqrt(chance * (1 - chance) / len(labels))
    if accuracy >= chance - CLEARLY * standard_error:
        return []
    return [
        f"The model does worse than chance: it is right on {accuracy:.1%} of the rows, and "
        f"guessing would be on {chance:.1%}."
    ]


def label_notes(given: Given, labels: pd.Series) -> list[str]:
    """Hold a model against the labels: refuse a missing class or a wrong order."""
    check_classes(given.classes, labels)
    mean = given.probabilities.mean(axis=1)
    codes = pd.Index(given.classes).get_indexer(labels)
    check_order(mean, codes, given.classes)
    notes = chance_notes(mean.argmax(axis=1), codes)
    if unused := in_natural_order(set(given.classes) - set(labels.dropna().unique())):
        notes.append(f"The model has classes that no row is labelled as: {listing(unused)}.")
    return notes


def _slack(values: np.ndarray) -> float:
    """How far rounding can move a sum: by half of the last decimal for each class."""
    for decimals in ROUNDED_TO:
        if np.allclose(values, values.round(decimals), rtol=0, atol=1e-6):
            return min(MOST_SLACK, SLACK + values.shape[-1] * 10**-decimals / 2)
    return SLACK
