"""What moves a model's answers: over all rows, and in each.

Both ask the model again about changed copies of the rows, so they suit any that can be asked.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ambiguity.methods.intervals import mean_with_margin

ALIKE = 0.8  # the rank correlation from which columns are shuffled together
MOST_SHUFFLES = 5
USUAL = (0.04, 0.35, 0.65, 0.96)  # the quantiles that stand for a column's usual values
MOST_REASONS = 3
LEAST_EFFECT = 0.05  # in log-odds
LEAST_OF_LARGEST = 0.1  # of a row's largest effect
MOST_WORDS = 60  # of one text
SUREST = 1e-6
MOST_VALUES = 4_000_000  # that are asked about at a time
WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Rows:
    inputs: np.ndarray  # (N, D)
    texts: np.ndarray  # (N, T) of str
    origins: np.ndarray  # (N,) the number of the row that each is, or is a changed copy of

    def at(self, places: np.ndarray) -> "Rows":
        return Rows(
            np.ascontiguousarray(self.inputs[places]), self.texts[places], self.origins[places]
        )


Ask = Callable[[Rows], np.ndarray]  # gives probabilities (N, K)


class Bundle(NamedTuple):
    """Features and texts that are shuffled together."""

    places: Sequence[int]
    texts: Sequence[int] = ()


class Reason(NamedTuple):
    effect: float  # what it adds to the log-odds of the answer
    place: int | None = None  # of a feature
    word: str = ""


@dataclass(frozen=True)
class Usual:
    """Values that some features do have, so that they suit categories and gaps.

    Features that are alike take theirs from the same rows, since a model may say anything about a
    row in which they differ. The one that tells most speaks for them.
    """

    places: np.ndarray  # (C,)
    values: np.ndarray  # (len(USUAL), C)
    speakers: np.ndarray  # (C,) places

    @classmethod
    def of(
        cls,
        inputs: np.ndarray,
        places: np.ndarray,
        is_category: np.ndarray,
        probabilities: np.ndarray,
    ) -> "Usual":
        """`inputs` (N, C) are those at `places`."""
        values = np.empty((len(USUAL), len(places)))
        speakers = places.copy()
        for own in alike_columns(inputs, is_category, probabilities):
            speaker = own[most_telling(inputs[:, own], probabilities, 1)[0]]
            rows = np.argsort(inputs[:, speaker])[(len(inputs) * np.array(USUAL)).astype(int)]
            values[:, own] = inputs[rows][:, own]
            speakers[own] = places[speaker]
        return cls(places, values, speakers)


def most_telling(inputs: np.ndarray, probabilities: np.ndarray, most: int) -> np.ndarray:
    """The places of the columns, or of the `most` that go with the probabilities best."""
    if inputs.shape[1] <= most:
        return np.arange(inputs.shape[1])
    strengths = np.abs(_standard_ranks(inputs).T @ _standard_ranks(probabilities)).max(axis=1)
    return np.sort(np.argsort(-strengths, kind="stable")[:most])


def alike_columns(
    inputs: np.ndarray, is_category: np.ndarray, probabilities: np.ndarray
) -> list[list[int]]:
    """Sets of columns that can stand in for each other, so that none matters by itself.

    A category counts by the mean probability of its rows, since its codes have no order.
    """
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import

    if inputs.shape[1] < 2:
        return [[0]] * inputs.shape[1]
    values = inputs.astype(float)
    leading = pd.Series(probabilities[:, probabilities.var(axis=0).argmax()])
    for place in np.flatnonzero(is_category):
        values[:, place] = leading.groupby(values[:, place], dropna=False).transform("mean")
    ranks = _standard_ranks(values)
    distances = (1 - np.abs(ranks.T @ ranks))[np.triu_indices(inputs.shape[1], 1)].clip(0)
    sets = fcluster(linkage(distances, "average"), 1 - ALIKE, "distance")
    return [np.flatnonzero(sets == each).tolist() for each in np.unique(sets)]


def importances(
    ask: Ask,
    rows: Rows,
    labels: np.ndarray,
    groups: np.ndarray | None,
    bundles: Sequence[Bundle],
    budget: int,
) -> Iterator[tuple[float, float]]:
    """For each bundle, how far shuffling it lowers the true class's probability, and the margin.

    It asks about `budget` rows in all, or about each once for each bundle.
    """
    count = len(labels)
    random = np.random.default_rng(0)
    shuffles = int(np.clip(budget // (count * len(bundles)), 1, MOST_SHUFFLES))
    donors = [random.permutation(count) for _ in range(shuffles)]
    truth = np.arange(count), labels
    unshuffled = ask(rows)[truth]
    for bundle in bundles:
        shuffled = []
        for order in donors:
            changed = rows.at(np.arange(count))
            changed.inputs[:, bundle.places] = rows.inputs[:, bundle.places][order]
            changed.texts[:, list(bundle.texts)] = rows.texts[:, list(bundle.texts)][order]
            shuffled.append(ask(changed)[truth])
        yield mean_with_margin(unshuffled - np.mean(shuffled, axis=0), groups)


def reasons(ask: Ask, rows: Rows, answers: np.ndarray, usual: Usual) -> Iterator[list[Reason]]:
    """For each row, what speaks most for its answer.

    Each feature is replaced by its `usual` values, and each word is left out.
    """
    copies = 1 + usual.values.size + MOST_WORDS * rows.texts.shape[1]
    step = max(1, MOST_VALUES // (copies * rows.inputs.shape[1]))
    for first in range(0, len(answers), step):
        some = np.arange(first, min(first + step, len(answers)))
        yield from _reasons(ask, rows.at(some), answers[some], usual)


def _reasons(ask: Ask, rows: Rows, answers: np.ndarray, usual: Usual) -> Iterator[list[Reason]]:
    count = len(answers)

    def log_odds(changed: Rows, owners: np.ndarray) -> np.ndarray:
        if not len(owners):
            return np.zeros(0)
        chances = ask(changed)[np.arange(len(owners)), answers[owners]].astype(float)
        return np.log((chances + SUREST) / (1 - chances + SUREST))

    unchanged = log_odds(rows, np.arange(count))
    speakers = np.unique(usual.speakers)
    shape = count, len(speakers), len(USUAL)
    owners = np.arange(count).repeat(len(speakers) * len(USUAL))
    changed = rows.at(owners)
    copies = changed.inputs.reshape(*shape, rows.inputs.shape[1])
    for number, speaker in enumerate(speakers):
        own = usual.speakers == speaker
        copies[:, number][..., usual.places[own]] = usual.values[:, own]
    effects = unchanged[:, None] - log_odds(changed, owners).reshape(shape).mean(axis=2)
    found = [list(map(Reason, each.tolist(), speakers.tolist())) for each in effects]

    words = [(row, word) for row, texts in enumerate(rows.texts) for word in _words(texts)]
    owners = np.array([row for row, _ in words], int)
    changed = rows.at(owners)
    for texts, (_, word) in zip(changed.texts, words, strict=True):
        texts[:] = [re.sub(rf"(?i)\b{re.escape(word)}\b", "", text) for text in texts]
    for (row, word), without in zip(words, log_odds(changed, owners), strict=True):
        found[row].append(Reason(unchanged[row] - without, word=word))

    for own in found:
        leading = sorted(own, key=lambda reason: -reason.effect)[:MOST_REASONS]
        least = max([LEAST_EFFECT, *(LEAST_OF_LARGEST * each.effect for each in leading)])
        yield [reason for reason in leading if reason.effect >= least]


def _words(texts: Sequence[str]) -> list[str]:
    """Of a long text the longest, which are the likeliest to mean something."""
    distinct = dict.fromkeys(WORD.findall(" ".join(texts).lower()))
    return sorted(distinct, key=len, reverse=True)[:MOST_WORDS]


def _standard_ranks(values: np.ndarray) -> np.ndarray:
    """Columns of length 1 or, if constant, 0. A gap takes the middle rank."""
    ranks = pd.DataFrame(values).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    return centred / np.linalg.norm(centred, axis=0).clip(1e-12)
