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


def test_an_ensembles_subsets_are_each_compared_with_themselves():
    """Their biases differ widely, and their weights average to the model's."""
    inputs = np.random.default_rng(0).normal(size=(30, 2))
    values = np.zeros((4, 2))
    weights, biases = np.array([[1, 2], [3, 2], [2, 1], [2, -1]]), [-3, 0, 1, 3]

    def ask(rows):
        chance = expit(rows.inputs @ weights[rows.subset] / 4 + biases[rows.subset])
        return np.column_stack([1 - chance, chance])

    rows = Rows(inputs, np.empty((30, 0), object), np.arange(30))
    background = Background(np.arange(2), values, np.arange(2))
    found = list(reasons(ask, rows, np.ones(30, int), background, is_ensemble=True))
    assert sum(map(len, found)) > 15
    for terms, own in zip(inputs * [2, 1] / 4, found, strict=True):
        assert all(abs(reason.effect - terms[reason.column]) < 1e-3 for reason in own)
