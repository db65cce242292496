"""What moves a run's answers on its own data set, asked of models that have not seen the row."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.core.decider import Decider
from ambiguity.core.explainer import Explainer, are_categories, plain_columns, shuffled_subsample
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.signals import stretches_of
from ambiguity.datasets.splits import group_codes
from ambiguity.methods import explaining
from ambiguity.methods.explaining import Bundle, Predict, Rows
from ambiguity.methods.stack.model import Stack
from ambiguity.models.validation import as_trained_on

TYPES = {"column": "str", "importance": "float", "low": "float", "high": "float", "alike": "str"}
TYPES |= {"mimicked": "bool"}
MOST_COLUMNS = 100
MOST_ASKED = 1000  # columns of a stack, beyond which each answer takes too long
BUDGET = 30_000  # rows that the model is asked about
SLOW_BUDGET = 3000  # for texts and signals
LEAST_ROWS = 300


@dataclass(frozen=True)
class Explanations:
    """A run's permutation importances, and the reasons for its answers on its own rows.

    The stack is asked fold by fold. For a very wide or any other model, a surrogate answers.
    """

    data: Dataset
    classes: list[str]
    explainer: Explainer
    ask: Predict
    unseen: np.ndarray  # rows of the data set, in a random order

    @classmethod
    def of(
        cls, decider: Decider, dataset: Path, probabilities: pd.DataFrame
    ) -> "Explanations | None":
        """`probabilities` are those of the run's predictions, indexed as the data set's rows."""
        trained = decider.trained
        assert decider.explainer
        data = as_trained_on(Dataset(dataset), trained.spec)
        rows = probabilities.index[shuffled_subsample(len(probabilities), data.layout)].to_numpy()
        if trained.spec.method == "stack" and len(plain_columns(data.layout)) <= MOST_ASKED:
            ask = _out_of_fold(Stack.from_arrays(trained.arrays), data.split("train", "validation"))
            return cls(data, trained.classes, decider.explainer, ask, rows)
        explainer, unseen = decider.explainer.with_surrogate(
            data.inputs(rows), probabilities.loc[rows].to_numpy()
        )
        if explainer.surrogate is None:
            return None
        return cls(data, trained.classes, explainer, explainer.ask_surrogate, rows[unseen])

    def because(self, predicted: pd.Series) -> list[str]:
        """For some rows' answers, indexed as the data set's rows."""
        answers = pd.Index(self.classes).get_indexer(predicted)
        rows = self._rows(predicted.index.to_numpy())
        return self.explainer.because(self.ask, rows, answers, self.data.layout)

    def importance(self) -> pd.DataFrame:
        """A row for each column, the most important first. Those that are `alike` share theirs."""
        labels = self.data.labels(self.classes)
        known = self.unseen[labels[self.unseen] >= 0]
        bundles = self._bundles(self._rows(known))
        budget = SLOW_BUDGET if self.data.layout.texts or self.data.layout.signal else BUDGET
        some = known[: max(LEAST_ROWS, budget // len(bundles))]
        groups = group_codes(self.data.rows.iloc[some])
        found = explaining.importances(
            self.ask, self._rows(some), labels[some], groups, list(bundles.values()), budget
        )
        has_surrogate = self.explainer.surrogate is not None
        rows = [
            (name, value, value - margin, value + margin, _others(names, name), has_surrogate)
            for names, (value, margin) in zip(bundles, found, strict=True)
            for name in names
        ]
        table = pd.DataFrame(rows, columns=list(TYPES)).astype(TYPES)
        return table.sort_values("importance", ascending=False, kind="stable")

    def _bundles(self, rows: Rows) -> dict[tuple[str, ...], Bundle]:
        layout = self.data.layout
        names = layout.names
        probabilities = self.ask(rows)
        columns = self.explainer.background.columns
        plain = plain_columns(layout)
        columns = columns[np.isin(columns, plain)]
        if not self.explainer.surrogate:
            columns = plain[
                explaining.most_correlated(rows.inputs[:, plain], probabilities, MOST_COLUMNS)
            ]
        is_category = are_categories(layout, columns)
        bundles = {
            tuple(names[column] for column in columns[own]): Bundle(columns[own].tolist())
            for own in explaining.correlated_clusters(
                rows.inputs[:, columns], is_category, probabilities
            )
        }
        bundles |= {(each.name,): Bundle(each.places) for each in stretches_of(layout)}
        if rows.texts.size:  # which have one vector between them
            of_texts = [
                *layout.indices(layout.texts),
                *range(len(names) - layout.embedded, len(names)),
            ]
            bundles[tuple(layout.texts)] = Bundle(of_texts, range(len(layout.texts)))
        return bundles

    def _rows(self, rows: np.ndarray) -> Rows:
        return self.explainer.rows(self.data.inputs(rows), self.data.texts.iloc[rows], rows)


def _others(names: tuple[str, ...], own: str) -> str | None:
    return ", ".join(name for name in names if name != own) or None


def _out_of_fold(stack: Stack, train_rows: np.ndarray) -> Predict:
    """A function that asks each training row's own fold, and the first fold about other rows."""
    is_whole = stack.folds is not None and len(stack.folds) == len(train_rows)
    folds = pd.Series(stack.folds if is_whole else 0, train_rows)
    by_fold = [replace(stack, committees=(committee,)) for committee in stack.committees]

    def ask(rows: Rows) -> np.ndarray:
        asked = folds.reindex(rows.origins, fill_value=0).to_numpy()
        probabilities = np.empty((len(asked), len(stack.known)))
        for fold in np.unique(asked):
            own = rows.at(np.flatnonzero(asked == fold))
            probabilities[asked == fold] = by_fold[fold].probabilities(
                own.inputs, own.texts.T.tolist()
            )
        return probabilities

    return ask
