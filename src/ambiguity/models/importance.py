"""Which columns of a table a model relies on, as its probabilities show it."""

import numpy as np

from ambiguity.datasets.dataset import Dataset

MOST_COLUMNS = 300  # with more, none is told from another
MOST_ROWS = 20_000


def column_importances(
    data: Dataset, rows: np.ndarray, probabilities: np.ndarray
) -> dict[str, float]:
    """The permutation importance of each feature that is a plain column, by its name.

    `probabilities` are the model's for these `rows`, which it has not learnt from. The result is
    empty unless the data are a table whose columns mean something one by one.
    """
    layout = data.layout
    if not (layout.features and data.nature.has_telling_features):
        return {}
    plain, columns = layout.without([*layout.derived, *layout.steps])
    if not 0 < len(columns) <= MOST_COLUMNS:
        return {}
    from ambiguity.methods.surrogate import permutation_importance  # loads scikit-learn

    some = np.sort(np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS])
    are_all = len(columns) == len(layout.features)
    shares = permutation_importance(
        data.inputs(rows[some])[:, columns], probabilities[some], are_all_inputs=are_all
    )
    return dict(zip(plain.features or [], shares.tolist(), strict=True))


def unused_ranges(
    data: Dataset, rows: np.ndarray, importances: dict[str, float]
) -> dict[str, tuple[float, float]]:
    """The lowest and highest value in these `rows` of each feature of no importance.

    A category, and a column without any value, has the whole line as its range.
    """
    layout = data.layout
    names = [name for name, importance in importances.items() if importance == 0]
    if not names:
        return {}
    columns = layout.indices(names)
    values = np.concatenate([block[:, columns] for block in data.blocks(rows)])
    values[:, [name in layout.categories for name in names]] = np.nan
    lowest = np.nan_to_num(np.fmin.reduce(values), nan=-np.inf)
    highest = np.nan_to_num(np.fmax.reduce(values), nan=np.inf)
    return dict(zip(names, zip(lowest.tolist(), highest.tolist(), strict=True), strict=True))
