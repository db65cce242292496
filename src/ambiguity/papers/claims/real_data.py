"""Claims A7 to A10: what Metzner et al. find in MNIST and, on a cohort of ours, in sleep EEG.

The GDV of MNIST's input involves no training, so it must match to its last digit. A hidden layer's
holds within 0.02, like every other figure that depends on a training run.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ambiguity.checks import listing
from ambiguity.figures.section import Tables
from ambiguity.layers.section import signed
from ambiguity.papers.claims.verdict import Claim, ClaimVerdict, of_kind

CLASSIFIERS = ["naive-bayes", "perceptron", "gaussian-bayes"]
NETWORKS = ["perceptron", "autoencoder"]
LAYERS = [0, 1, 2, 3]

A7 = Claim(
    "A7",
    "Sleep: naive Bayes and the perceptron reach roughly 0.3 to 0.6 per subject, and Gaussian "
    "Bayes is far worse.",
    "With Fourier and with autocorrelation features, the median accuracy over held-out subjects "
    "is within 0.25 to 0.65 for naive Bayes and the perceptron, and at least 0.1 below both for "
    "Gaussian Bayes.",
)
A10 = Claim(
    "A10",
    "Sleep GDV in layers 0 to 3: perceptron −0.035, −0.096, −0.122, −0.181; autoencoder −0.035, "
    "−0.037, −0.041, −0.036.",
    "As the cohort differs, by pattern: the input's GDV is between −0.1 and 0, the perceptron's "
    "falls in every layer, and the autoencoder's stays within a quarter of that fall of the "
    "input's.",
)

MNIST_WIDTHS = [784, 128, 64, 16]
MNIST_TEST_SIZE = 10_000
MNIST_TOLERANCES = [0.001, 0.02, 0.02, 0.02]
MNIST_RULE = "in the mean over seeds, the input is within 0.001 and each hidden layer within 0.02"


def judge(tables: Tables) -> Iterator[ClaimVerdict]:
    yield from judge_sleep(tables)
    yield from judge_layers(tables)


def judge_sleep(tables: Tables) -> Iterator[ClaimVerdict]:
    yield _sleep_accuracies(tables)
    yield _stage_separation(tables)


def judge_layers(tables: Tables) -> Iterator[ClaimVerdict]:
    yield _mnist_separation(tables, "A8", "perceptron", published=[-0.061, -0.174, -0.250, -0.300])
    yield _mnist_separation(tables, "A9", "autoencoder", published=[-0.061, -0.115, -0.122, -0.137])


def _sleep_accuracies(tables: Tables) -> ClaimVerdict:
    holds = True
    words = []
    used = []
    for features in ("fourier", "autocorrelation"):
        medians = {name: _medians(tables, name) for name in _real(tables, features)}
        complete = [name for name in medians if medians[name].notna().all()]
        if not complete:
            return A7.not_run(
                "the limit study, by subject, on real nights with `fourier` and with "
                "`autocorrelation` features"
            )
        dataset = complete[0]
        accuracies = medians[dataset]
        good = accuracies[["naive-bayes", "perceptron"]]
        far_worse = accuracies["gaussian-bayes"] <= good.min() - 0.1
        holds &= good.between(0.25, 0.65).all() and far_worse
        each = ", ".join(f"{name} {accuracy:.2f}" for name, accuracy in accuracies.items())
        words.append(f"{features}: {each}")
        used.append(dataset)
    return A7.judged(holds, "; ".join(words), _stand_in(tables, used))


def _stage_separation(tables: Tables) -> ClaimVerdict:
    for dataset in _real(tables, "spectrum"):
        gdv = _gdv(tables, dataset)
        if gdv.notna().all(axis=None):
            words = "; ".join(f"{network} {listed(gdv[network])}" for network in NETWORKS)
            return A10.judged(_has_the_pattern(gdv), words, _stand_in(tables, [dataset]))
    return A10.not_run("the layer study on real nights with `spectrum` features")


def _has_the_pattern(gdv: pd.DataFrame) -> bool:
    perceptron = gdv["perceptron"].to_numpy()
    autoencoder = gdv["autoencoder"].to_numpy()
    starts_weak = -0.1 < perceptron[0] < 0
    falls = (np.diff(perceptron) < 0).all()
    fall = perceptron[0] - perceptron[-1]
    stays_flat = np.abs(autoencoder - autoencoder[0]).max() <= fall / 4
    return bool(starts_weak and falls and stays_flat)


def _real(tables: Tables, features: str) -> list[str]:
    """The data sets with the paper's own features, and no simulated night."""
    if "recordings" not in tables:
        return []
    rows = tables["recordings"]
    rows = rows[rows["features"] == features]
    simulated = rows.groupby("dataset", sort=False)["simulated"].any()
    return list(simulated.index[~simulated])


def _medians(tables: Tables, dataset: str) -> pd.Series:
    """Each classifier's median accuracy over held-out subjects; NaN where it has none."""
    if "classifiers" not in tables:
        return pd.Series(np.nan, index=CLASSIFIERS)
    rows = tables["classifiers"]
    rows = rows[(rows["dataset"] == dataset) & rows["group"].notna()]
    return rows.groupby("classifier")["accuracy"].median().reindex(CLASSIFIERS)


def _gdv(tables: Tables, dataset: str) -> pd.DataFrame:
    """Means over seeds, in a row for each layer and a column for each network; NaN if not run."""
    if "layers" not in tables:
        return pd.DataFrame(np.nan, index=LAYERS, columns=NETWORKS)
    rows = tables["layers"]
    rows = rows[rows["dataset"] == dataset]
    means = rows.pivot_table(values="gdv", index="layer", columns="network")
    return means.reindex(index=LAYERS, columns=NETWORKS)


def _stand_in(tables: Tables, datasets: list[str]) -> str:
    rows = tables["recordings"]
    rows = rows[rows["dataset"].isin(datasets) & rows["problem"].isna()]
    nights = rows["recording"].nunique()
    subjects = rows["subject"].unique()
    is_sleep_edf = set(datasets) <= set(of_kind(tables, "sleep-edf"))
    cohort = "Sleep-EDF" if is_sleep_edf else listing(datasets)
    return f"{nights} nights of {len(subjects)} subjects ({cohort}) for the paper's 68"


def listed(gdvs: Iterable[float]) -> str:
    return ", ".join(signed(gdv) for gdv in gdvs)


def _mnist_separation(
    tables: Tables, name: str, network: str, published: list[float]
) -> ClaimVerdict:
    claim = Claim(name, f"MNIST {network} GDV in layers 0 to 3: {listed(published)}", MNIST_RULE)
    measured = _measured(tables, network)
    if not measured:
        return claim.not_run(f"the layer study's {network} on the whole MNIST test set")
    close = np.abs(np.subtract(measured, published)) <= MNIST_TOLERANCES
    return claim.judged(bool(close.all()), listed(measured))


def _measured(tables: Tables, network: str) -> list[float]:
    """Each layer's mean over seeds, for the first data set that is measured as the paper's was."""
    if "layers" not in tables:
        return []
    rows = tables["layers"]
    rows = rows[(rows["network"] == network) & (rows["points"] == MNIST_TEST_SIZE)]
    for dataset in of_kind(tables, "mnist"):
        layers = rows[rows["dataset"] == dataset].groupby("layer")
        if list(layers["width"].first()) == MNIST_WIDTHS:
            return list(layers["gdv"].mean())
    return []
