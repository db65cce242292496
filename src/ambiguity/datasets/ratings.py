"""Several people's classes for each row, and the label that most of them give."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, counted
from ambiguity.datasets.dataset import SKIPPED, Ratings, in_natural_order


def from_choices(chosen: pd.DataFrame) -> Ratings:
    """From a column of class names per rater, with null where the rater skipped a row."""
    raters = in_natural_order(chosen.columns)
    classes = in_natural_order(
        {name for rater in raters for name in chosen[rater].dropna().unique()}
    )
    choices = np.column_stack([pd.Index(classes).get_indexer(chosen[rater]) for rater in raters])
    votes = np.zeros((len(chosen), len(classes)), np.int32)
    for choice in choices.T:
        rated = np.flatnonzero(choice != SKIPPED)
        votes[rated, choice[rated]] += 1
    return Ratings(classes, votes, raters, choices.astype(np.int32))


def from_votes(votes: np.ndarray, classes: Sequence[str]) -> Ratings:
    """From counts (N, K) for `classes`, in any order. NaN is no vote."""
    votes = np.where(np.isnan(votes), 0, votes)
    is_count = (votes >= 0) & (votes <= np.iinfo(np.int32).max) & (votes == np.round(votes))
    if not is_count.all():
        row, place = np.argwhere(~is_count)[0]
        raise InputError(
            f"votes are counts of people, but data row {row + 1} has {votes[row, place]:g} for "
            f"{classes[place]!r}. Multiply shares by the number of raters."
        )
    ordered = in_natural_order(classes)
    votes = votes[:, pd.Index(classes).get_indexer(ordered)].astype(np.int32)
    return Ratings(ordered, votes, raters=[], choices=np.empty((len(votes), 0), np.int32))


def majority(ratings: Ratings, ids: pd.Series, seed: int) -> tuple[pd.Series, list[str]]:
    """Each row's class with the most votes, null where nobody voted; and a note that counts ties.

    A tie is drawn by lot from the seed, the row's id and the classes' names, so that the order of
    neither rows nor classes plays a part. The labels have the index of `ids`.
    """
    most = ratings.votes.max(axis=1, keepdims=True)
    leading = (ratings.votes == most) & (most > 0)
    winners = leading.argmax(axis=1)
    tied = np.flatnonzero(leading.sum(axis=1) > 1)
    notes = []
    if len(tied):
        tied_ids = ids.iloc[tied].astype("str")
        lots = np.column_stack([_lots(tied_ids + f" {name}", seed) for name in ratings.classes])
        winners[tied] = np.where(leading[tied], lots, -np.inf).argmax(axis=1)
        notes.append(
            f"The raters are tied on {counted(len(tied), 'row')} of {len(ids):,}. "
            "There the label is drawn by lot from the tied classes."
        )
    labels = pd.Series(np.array(ratings.classes, object)[winners], ids.index, dtype="str")
    return labels.where(leading.any(axis=1)), notes


def _lots(names: pd.Series, seed: int) -> np.ndarray:
    return pd.util.hash_array(names.to_numpy(object), hash_key=f"{seed:016x}").astype(float)
