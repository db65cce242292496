"""What Metzner et al. find in sleep EEG. Their nights are private, so a real cohort stands in."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ambiguity.checks import listing
from ambiguity.report.claims.verdict import Claim, Verdict, of_kind
from ambiguity.report.section import Tables

TABLES = ("recordings", "classifiers", "layers")
CLASSIFIERS = ["naive-bayes", "perceptron", "gaussian-bayes"]
NETWORKS = ["perceptron", "autoencoder"]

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


def judge(tables: Tables) -> Iterator[Verdict]:
    yield _accuracies(tables)
    yield _separation(tables)


def _accuracies(tables: Tables) -> Verdict:
    holds, measured, used = True, [], []
    for features in ("fourier", "autocorrelation"):
        found = {name: _medians(tables, name) for name in _real(tables, features)}
        name = next((name for name in found if found[name].notna().all()), None)
        if name is None:
            return A7.not_run(
                "the limit study, by subject, on real nights with `fourier` and with "
                "`autocorrelation` features"
            )
        *good, gaussian = medians = found[name]
        holds &= min(good) >= 0.25 and max(good) <= 0.65 and gaussian <= min(good) - 0.1
        measured.append(f"{features}: " + ", ".join(f"{n} {v:.2f}" for n, v in medians.items()))
        used.append(name)
    return A7.judged(holds, "; ".join(measured), _stand_in(tables, used))


def _separation(tables: Tables) -> Verdict:
    for name in _real(tables, "spectrum") if "layers" in tables else []:
        rows = tables["layers"][tables["layers"]["dataset"] == name]
        gdv = rows.groupby(["network", "layer"])["gdv"].mean().unstack()
        gdv = gdv.reindex(index=NETWORKS, columns=range(4))
        if gdv.isna().any(axis=None):
            continue
        perceptron, autoencoder = gdv.to_numpy()
        holds = (
            -0.1 < perceptron[0] < 0
            and (np.diff(perceptron) < 0).all()
            and np.abs(autoencoder - autoencoder[0]).max() <= np.ptp(perceptron) / 4
        )
        lines = (f"{net} " + ", ".join(f"{v:.3f}" for v in gdv.loc[net]) for net in NETWORKS)
        return A10.judged(
            bool(holds), "; ".join(lines).replace("-", "−"), _stand_in(tables, [name])
        )
    return A10.not_run("the layer study on real nights with `spectrum` features")


def _real(tables: Tables, features: str) -> list[str]:
    """The data sets with the paper's own features, and no simulated night."""
    if "recordings" not in tables:
        return []
    rows = tables["recordings"][tables["recordings"]["features"] == features]
    simulated = rows.groupby("dataset", sort=False)["simulated"].any()
    return [name for name in simulated.index if not simulated[name]]


def _medians(tables: Tables, name: str) -> pd.Series:
    if "classifiers" not in tables:
        return pd.Series(np.nan, CLASSIFIERS)
    rows = tables["classifiers"]
    rows = rows[(rows["dataset"] == name) & rows["group"].notna()]
    return rows.groupby("classifier")["accuracy"].median().reindex(CLASSIFIERS)


def _stand_in(tables: Tables, names: list[str]) -> str:
    rows = tables["recordings"]
    rows = rows[rows["dataset"].isin(names) & rows["problem"].isna()]
    nights, subjects = rows["recording"].nunique(), rows["subject"].unique()
    cohort = "Sleep-EDF" if {*names} <= {*of_kind(tables, "sleep-edf")} else listing(subjects)
    return f"{nights} nights of {len(subjects)} subjects ({cohort}) for the paper's 68"
