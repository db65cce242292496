"""The reasons for a row's answer, against occluding one column at a time."""

import numpy as np
from scipy.special import expit, logit

from ambiguity.methods.explaining import Background, Rows, reasons


def test_each_distinct_copy_is_asked_once_and_gives_the_effects_of_all_copies():
    random = np.random.default_rng(0)
    inputs = np.column_stack([random.normal(size=50), random.integers(2, size=(50, 2))])
    inputs[::5, 0] = np.nan
    values = np.array([[-1, 0, 0], [0.5, 0, 1], [np.nan, 0, 1], [np.nan, 1, 1]])
    asked = []

    def chance(points):
        return expit(np.nan_to_num(points, nan=0.3) @ [1, 2, -1])

    def ask(rows):
        asked.append(len(rows.inputs))
        return np.column_stack([1 - chance(rows.inputs), chance(rows.inputs)])

    rows = Rows(inputs, np.empty((50, 0), object), np.arange(50))
    found = list(
        reasons(ask, rows, np.ones(50, int), Background(np.arange(3), values, np.arange(3)))
    )
    assert sum(asked) == 50 * 6 - 10  # of 50 × 13: itself, three numbers, and two other categories
    assert sum(map(len, found)) > 50
    for row, own in zip(inputs, found, strict=True):
        for reason in own:
            copies = np.tile(row, (4, 1))
            copies[:, reason.column] = values[:, reason.column]
            expected = logit(chance(row)) - logit(chance(copies)).mean()
            assert abs(reason.effect - expected) < 1e-3
