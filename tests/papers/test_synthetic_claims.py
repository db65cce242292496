"""The rules of the synthetic studies' claims, on tables that are made up to test them."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from ambiguity.limit.names import CLASSIFIERS
from ambiguity.papers.claims.known_limits import judge


def as_published():
    """Tables with the shapes of the paper's curves."""
    cells = {
        *product([1, 2, 4, 7, 10], [0.1, 1], [1]),
        *product([5], [0, 1, 2, 3, 5], [0, 1]),
        *product([5], [0.1, 1], [0, 0.4, 0.7, 1, 1.5, 2]),
    }
    keys = ["dimensions", "separation", "correlation", "repeat", "classifier"]
    dsc = pd.DataFrame(
        [(*cell, *rest) for cell in cells for rest in product(range(20), CLASSIFIERS)], columns=keys
    ).assign(size=10_000, repair="absolute")
    d, s, c = dsc.dimensions, dsc.separation, dsc.correlation
    by_means = 0.5 + 0.5 * np.tanh(s * d**0.5 / 4) * (1 - c / 20)
    seen = np.minimum(c / 0.7, 1) * np.tanh((d - 1) / 5) * (0.84 + c / 16)
    dsc["accuracy"] = by_means + (1 - by_means) * seen * (dsc.classifier != "naive-bayes")
    limits = {0: 0.62, 2.5: 0.9, 5: 0.996}
    gaussian = pd.DataFrame(
        {"distance": d, "limit": limit, "classifier": name, "correlation": 0.6, "size": 10_000}
        | {"accuracy": 0.5 if (d, name) == (0, "naive-bayes") else limit}
        for (d, limit), name in product(limits.items(), CLASSIFIERS)
    )
    transforms = pd.DataFrame(
        {"transform": t, "classifier": name, "size": 10_000, "accuracy": 0.69 - 0.19 * (t == "cos")}
        for t, name in product(["none", "sin", "sgn", "cos"], CLASSIFIERS)
    )
    dsc = dsc.assign(gdv=-s / 10, rms_correlation=c / 2)
    return {"gaussian": gaussian, "transforms": transforms, "dsc": dsc}


def verdicts(tables):
    return {row["claim"]: row["verdict"] for row in judge(tables)}


@pytest.mark.parametrize(
    ("claim", "table", "where", "column", "value"),
    [
        ("A1", "gaussian", "distance == 0 and classifier == 'naive-bayes-rde'", "accuracy", 0.57),
        ("A2", "dsc", "separation == 3", "gdv", 0.0),
        ("A3", "dsc", "dimensions == 10", "accuracy", 0.5),
        ("A4", "dsc", "separation == 0 and classifier == 'naive-bayes'", "accuracy", 0.8),
        ("A5", "dsc", "correlation == 1.5 and classifier == 'perceptron'", "accuracy", 0.99),
        ("A6", "transforms", "transform == 'cos'", "accuracy", 0.69),
    ],
)
def test_a_claim_holds_on_the_papers_curves_and_differs_off_them(
    claim, table, where, column, value
):
    tables = as_published()
    tables[table].loc[tables[table].eval(where), column] = value
    assert verdicts(tables) == {f"A{n}": "holds" for n in range(1, 7)} | {claim: "differs"}


@pytest.mark.parametrize(
    "part",
    ["repeat < 5", "repair == 'clip'", "classifier != 'perceptron'", "correlation == 0.4"],
)
def test_claims_are_not_judged_on_less_than_the_papers_experiment(part):
    found = verdicts({"dsc": as_published()["dsc"].query(part)})
    assert found == {f"A{n}": "not run" for n in range(1, 7)}
