"""Claims A8 and A9: the GDV of MNIST in each layer, by Metzner et al.

The input's GDV involves no training, so it must match to its last digit. A hidden layer's holds
within 0.02, like every other figure that depends on a training run.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ambiguity.report.claims.verdict import Claim, Verdict, of_kind
from ambiguity.report.layers.depth import signed
from ambiguity.report.section import Tables

WIDTHS = [784, 128, 64, 16]
TEST_SIZE = 10_000
TOLERANCES = [0.001, 0.02, 0.02, 0.02]
RULE = "in the mean over seeds, the input is within 0.001 and each hidden layer within 0.02"


def judge(tables: Tables) -> Iterator[Verdict]:
    yield _separation(tables, "A8", "perceptron", published=[-0.061, -0.174, -0.250, -0.300])
    yield _separation(tables, "A9", "autoencoder", published=[-0.061, -0.115, -0.122, -0.137])


def listed(gdvs: Iterable[float]) -> str:
    return ", ".join(signed(gdv) for gdv in gdvs)


def _separation(tables: Tables, name: str, network: str, published: list[float]) -> Verdict:
    claim = Claim(name, f"MNIST {network} GDV in layers 0 to 3: {listed(published)}", RULE)
    measured = _measured(tables, network)
    if not measured:
        return claim.not_run(f"the layer study's {network} on the whole MNIST test set")
    close = np.abs(np.subtract(measured, published)) <= TOLERANCES
    return claim.judged(bool(close.all()), listed(measured))


def _measured(tables: Tables, network: str) -> list[float]:
    """Each layer's mean over seeds, for the first data set that is measured as the paper's was."""
    if "layers" not in tables:
        return []
    rows = tables["layers"]
    rows = rows[(rows["network"] == network) & (rows["points"] == TEST_SIZE)]
    for dataset in of_kind(tables, "mnist"):
        layers = rows[rows["dataset"] == dataset].groupby("layer")
        if list(layers["width"].first()) == WIDTHS:
            return list(layers["gdv"].mean())
    return []
