"""Model-agnostic explanations: permutation importance over all rows, and occlusion for each.

Both only ask the model to predict changed copies of the rows.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ambiguity.methods.intervals import mean_with_margin

MIN_CORRELATION = 0.8  # the absolute Spearman correlation from which columns are clustered
MOST_SHUFFLES = 5
BACKGROUND_QUANTILES = (0.04, 0.35, 0.65, 0.96)  # of a column, that replace a row's value
MOST_REASONS = 3
MIN_EFFECT = 0.05  # in log-odds
MIN_RELATIVE_EFFECT = 0.1  # as a share of the row's largest effect
MOST_WORDS = 60  # of one text
EPSILON = 1e-6  # keeps the log-odds finite
MOST_VALUES = 4_000_000  # or characters, in the rows of one call to the model
WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Rows:
    inputs: np.ndarray  # (N, D)
    texts: np.ndarray  # (N, T) of str
    origins: np.ndarray  # (N,) the index of the original row, also in a changed copy
    subset: int | None = None  # an ensemble may answer with only the members of this number

    def at(self, indices: np.ndarray) -> "Rows":
        inputs = np.ascontiguousarray(self.inputs[indices])
        return Rows(inputs, self.texts[indices], self.origins[indices], self.subset)


Predict = Callable[[Rows], np.ndarray]  # the model's prediction function, to probabilities (N, K)


class Bundle(NamedTuple):
    """The column indices of features, and of texts, that are permuted together."""

    columns: Sequence[int]
    texts: Sequence[int] = ()


class Reason(NamedTuple):
    effect: float  # what it adds to the log-odds of the answer
    column: int | None = None  # the feature's column index; None for a word
    word: str = ""


@dataclass(frozen=True)
class Background:
    """The background values that replace a feature when it is occluded.

    They come from real rows, so they also suit categories and missing values. Correlated features
    take theirs from the same rows, since a model may predict anything for a combination that never
    occurs. The feature that correlates best with the predictions represents its cluster.
    """

    columns: np.ndarray  # (C,) the column index of each feature
    values: np.ndarray  # (len(BACKGROUND_QUANTILES), C)
    representatives: np.ndarray  # (C,) the column that represents each feature's cluster

    @classmethod
    def of(
        cls,
        inputs: np.ndarray,
        columns: np.ndarray,
        is_category: np.ndarray,
        probabilities: np.ndarray,
    ) -> "Background":
        """Return the background of `inputs` (N, C), whose column indices are `columns`."""
        values = np.empty((len(BACKGROUND_QUANTILES), len(columns)))
        representatives = columns.copy()
        quantile_ranks = (len(inputs) * np.array(BACKGROUND_QUANTILES)).astype(int)
        for cluster in correlated_clusters(inputs, is_category, probabilities):
            representative = cluster[most_correlated(inputs[:, cluster], probabilities, 1)[0]]
            rows = np.argsort(inputs[:, representative])[quantile_ranks]
            values[:, cluster] = inputs[rows][:, cluster]
            representatives[cluster] = columns[representative]
        return cls(columns, values, representatives)

    def with_stretches(
        self, inputs: np.ndarray, stretches: Sequence[Sequence[int]], probabilities: np.ndarray
    ) -> "Background":
        """Return it with the columns of each stretch of a signal as one more cluster.

        A stretch is replaced by that of a few rows of `inputs` (N, D) with different answers.
        """
        quantile_ranks = (len(inputs) * np.array(BACKGROUND_QUANTILES)).astype(int)
        rows = np.argsort(probabilities.argmax(axis=1), kind="stable")[quantile_ranks]
        columns = np.array([column for each in stretches for column in each], int)
        firsts = np.array([each[0] for each in stretches for _ in each], int)
        return Background(
            np.append(self.columns, columns),
            np.hstack([self.values, inputs[rows][:, columns]]),
            np.append(self.representatives, firsts),
        )


def most_correlated(inputs: np.ndarray, probabilities: np.ndarray, most: int) -> np.ndarray:
    """Return the sorted indices of the `most` columns that correlate best with the predictions.

    A column counts by its largest absolute Spearman correlation with any class's probability.
    """
    if inputs.shape[1] <= most:
        return np.arange(inputs.shape[1])
    by_class = _normalised_ranks(inputs).T @ _normalised_ranks(probabilities)  # (D, K)
    correlations = np.abs(by_class).max(axis=1)
    return np.sort(np.argsort(-correlations, kind="stable")[:most])


def correlated_clusters(
    inputs: np.ndarray, is_category: np.ndarray, probabilities: np.ndarray
) -> list[list[int]]:
    """Return clusters of correlated columns, by average linkage on Spearman's correlation.

    Such columns stand in for each other, so permuting one alone would understate its importance. A
    category's codes have no order, so it is target-encoded by the class probability that varies
    most.
    """
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import

    if inputs.shape[1] < 2:
        return [[0]] * inputs.shape[1]
    values = inputs.astype(float)
    target = pd.Series(probabilities[:, probabilities.var(axis=0).argmax()])
    for index in np.flatnonzero(is_category):
        values[:, index] = target.groupby(values[:, index], dropna=False).transform("mean")
    ranks = _normalised_ranks(values)
    correlations = np.abs(ranks.T @ ranks)
    distances = (1 - correlations)[np.triu_indices(inputs.shape[1], 1)].clip(0)
    clusters = fcluster(linkage(distances, "average"), 1 - MIN_CORRELATION, "distance")
    return [np.flatnonzero(clusters == each).tolist() for each in np.unique(clusters)]


def importances(
    ask: Predict,
    rows: Rows,
    labels: np.ndarray,
    groups: np.ndarray | None,
    bundles: Sequence[Bundle],
    budget: int,
) -> Iterator[tuple[float, float]]:
    """Yield each bundle's permutation importance, and the margin of error of that.

    The importance is the mean fall in the true class's probability. The model predicts about
    `budget` rows in all, but at least every row once for each bundle.
    """
    count = len(labels)
    random = np.random.default_rng(0)
    shuffles = int(np.clip(budget // (count * len(bundles)), 1, MOST_SHUFFLES))
    permutations = [random.permutation(count) for _ in range(shuffles)]
    true_class = np.arange(count), labels
    unshuffled = ask(rows)[true_class]
    for bundle in bundles:
        shuffled = []
        for order in permutations:
            changed = rows.at(np.arange(count))
            changed.inputs[:, bundle.columns] = rows.inputs[:, bundle.columns][order]
            changed.texts[:, list(bundle.texts)] = rows.texts[:, list(bundle.texts)][order]
            shuffled.append(ask(changed)[true_class])
        yield mean_with_margin(unshuffled - np.mean(shuffled, axis=0), groups)


def reasons(
    ask: Predict,
    rows: Rows,
    answers: np.ndarray,
    background: Background,
    *,
    is_ensemble: bool = False,
) -> Iterator[list[Reason]]:
    """Yield for each row the features and words that raise the log-odds of its answer most.

    An effect is measured by occlusion: a feature is replaced by its `background` values, and a
    word is deleted. Of an ensemble, each value is put to another subset of the members. So few
    values are a far rougher sample than that, and their mean still hears every member.
    """
    values = background.values
    by_subset: Mapping[Any, np.ndarray] = (
        dict(enumerate(values[:, None])) if is_ensemble else {None: values}
    )
    representatives = np.unique(background.representatives).tolist()
    copies = 1 + len(representatives) * len(values) + MOST_WORDS * rows.texts.shape[1]
    characters = max((sum(map(len, texts)) for texts in rows.texts), default=0)
    step = max(1, MOST_VALUES // (copies * (rows.inputs.shape[1] + characters)))
    for first in range(0, len(answers), step):
        block = np.arange(first, min(first + step, len(answers)))
        own, own_answers = rows.at(block), answers[block]
        of_features = [
            _feature_effects(
                ask, replace(own, subset=subset), own_answers, replace(background, values=each)
            )
            for subset, each in by_subset.items()
        ]
        of_words = _word_reasons(ask, own, own_answers)
        for effects, words in zip(np.mean(of_features, axis=0).tolist(), of_words, strict=True):
            yield _leading([*map(Reason, effects, representatives), *words])


def _feature_effects(
    ask: Predict, rows: Rows, answers: np.ndarray, background: Background
) -> np.ndarray:
    """Return the effect (N, clusters) of each cluster of features, as the mean over its values.

    A column with few values would give the same copy many times, and often the row itself. So a
    repeated value is asked about once, and weighs for all.
    """
    values, own = background.values, rows.inputs[:, background.columns]
    representatives, cluster_of = np.unique(background.representatives, return_inverse=True)
    is_member = cluster_of[:, None] == np.arange(len(representatives))  # (C, clusters)

    def differ(others: np.ndarray) -> np.ndarray:
        """Return whether some rows differ from each of the values, as (rows, values, clusters)."""
        both_missing = np.isnan(others[:, None]) & np.isnan(values)
        return ((others[:, None] != values) & ~both_missing) @ is_member

    is_same = ~differ(values)
    is_first = is_same.argmax(axis=1) == np.arange(len(values))[:, None]
    sources, chosen, clusters = np.nonzero(differ(own) & is_first)
    copies = rows.at(sources)
    copies.inputs[:, background.columns] = np.where(
        is_member.T[clusters], values[chosen], own[sources]
    )
    falls = _falls(ask, rows, answers, copies, sources)
    effects = np.zeros((len(answers), len(representatives)))
    np.add.at(effects, (sources, clusters), falls * is_same.mean(axis=1)[chosen, clusters])
    return effects


def _word_reasons(ask: Predict, rows: Rows, answers: np.ndarray) -> list[list[Reason]]:
    """Return each row's words with their effects."""
    words = [(row, word) for row, texts in enumerate(rows.texts) for word in _longest_words(texts)]
    sources = np.array([row for row, _ in words], int)
    copies = rows.at(sources)
    for texts, (_, word) in zip(copies.texts, words, strict=True):
        texts[:] = [re.sub(rf"(?i)\b{re.escape(word)}\b", "", text) for text in texts]
    found: list[list[Reason]] = [[] for _ in answers]
    for (row, word), effect in zip(words, _falls(ask, rows, answers, copies, sources), strict=True):
        found[row].append(Reason(effect, word=word))
    return found


def _falls(
    ask: Predict, rows: Rows, answers: np.ndarray, copies: Rows, sources: np.ndarray
) -> np.ndarray:
    """Return how far the log-odds of the answer fall in each of the `copies` of some `rows`.

    `sources` has the row of each copy. One call has both, as a model reads shared text only once.
    """
    if not len(sources):
        return np.zeros(0)
    both = replace(
        rows.at(np.append(np.arange(len(answers)), sources)),
        inputs=np.concatenate([rows.inputs, copies.inputs]),
        texts=np.concatenate([rows.texts, copies.texts]),
    )
    asked = np.append(answers, answers[sources])
    probabilities = ask(both)[np.arange(len(asked)), asked].astype(float)
    log_odds = np.log((probabilities + EPSILON) / (1 - probabilities + EPSILON))
    return log_odds[sources] - log_odds[len(answers) :]


def _leading(candidates: list[Reason]) -> list[Reason]:
    leading = sorted(candidates, key=lambda reason: -reason.effect)[:MOST_REASONS]
    min_effect = max([MIN_EFFECT, *(MIN_RELATIVE_EFFECT * each.effect for each in leading)])
    return [reason for reason in leading if reason.effect >= min_effect]


def _longest_words(texts: Sequence[str]) -> list[str]:
    """Return the distinct words, or of a long text the longest, which tend to mean most."""
    distinct = dict.fromkeys(WORD.findall(" ".join(texts).lower()))
    return sorted(distinct, key=len, reverse=True)[:MOST_WORDS]


def _normalised_ranks(values: np.ndarray) -> np.ndarray:
    """Return centred ranks of unit length, whose dot products are Spearman's correlations.

    A missing value takes the mean rank, and a constant column is all 0.
    """
    ranks = pd.DataFrame(values).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    return centred / np.linalg.norm(centred, axis=0).clip(1e-12)
