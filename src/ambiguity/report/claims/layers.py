"""Claims A8 and A9: the GDV of MNIST in each layer, by Metzner et al.

The input's GDV involves no training, so it must match to its last digit. A hidden layer's holds
within 0.02, like every other figure that depends on a training run.
"""

from collections.abc import Iterator

import numpy as np

from ambiguity.report.claims.verdict import Claim, Verdict, of_kind
from ambiguity.report.layers.depth import signed
from ambiguity.report.section import Tables

WIDTHS = [784, 128, 64, 16]
TEST_SIZE = 10_000
TOLERANCES = [0.001, 0.02, 0.02, 0.02]
PUBLISHED = {
    "A8": ("perceptron", [-0.061, -0.174, -0.250, -0.300]),
    "A9": ("autoencoder", [-0.061, -0.115, -0.122, -0.137]),
}
RULE = "in the mean over seeds, the input is within 0.001 and each hidden layer within 0.02"


def judge(tables: Tables) -> Iterator[Verdict]:
    for name, (network, published) in PUBLISHED.items():
        claim = Claim(name, f"MNIST {network} GDV in layers 0 to 3: {_listed(published)}", RULE)
        if measured := _measured(tables, network):
            close = np.abs(np.subtract(measured, published)) <= TOLERANCES
            yield claim.judged(bool(close.all()), _listed(measured))
        else:
            yield claim.not_run(f"the layer study's {network} on the whole MNIST test set")


def _measured(tables: Tables, network: str) -> list[float]:
    """Each layer's mean over seeds, for the first data set that is measured as the paper's was."""
    for dataset in of_kind(tables, "mnist") if "layers" in tables else []:
        rows = tables["layers"].set_index(["dataset", "network", "points"])
        layers = rows[rows.index.isin([(dataset, network, TEST_SIZE)])].groupby("layer")
        if list(layers["width"].first()) == WIDTHS:
            return list(layers["gdv"].mean())
    return []


def _listed(values: list[float]) -> str:
    return ", ".join(map(signed, values))
