"""Claims U8 and U9: the skin lesions of HAM10000."""

from collections.abc import Iterator
from math import sqrt

import pandas as pd

from ambiguity.report.claims.predictions import first_study, full_run
from ambiguity.report.claims.verdict import Claim, Verdict
from ambiguity.report.section import Tables

TEST_SIZE = 501  # the paper's

U8 = Claim(
    "U8",
    "HAM10000: accuracy 0.82; BC < 0.2 on 72%; BC = 0 on 55%, of which 0.97 are right",
    "each within three standard errors of the paper's 501 test images",
)
U9 = Claim(
    "U9",
    "Nevi have the lowest BC; among them, those confirmed by histopathology spread widest",
    "lowest mean BC of all classes; largest standard deviation of all confirmation types",
)


def judge_skin(tables: Tables) -> Iterator[Verdict]:
    dataset = _embedded_lesions(tables)
    run = full_run(first_study(tables, list(dataset["dataset"]), model="mlp"))
    if run.empty:
        yield U8.not_run("HAM10000 with a backbone")
        yield U9.not_run("HAM10000 with a backbone")
        return
    stand_in = _stand_in(dataset.iloc[0])
    yield _shares(run, stand_in)
    yield _nevi(run, stand_in)


def _embedded_lesions(tables: Tables) -> pd.DataFrame:
    """The first row of `datasets` that has HAM10000 behind a backbone, or no row."""
    if "datasets" not in tables:
        return pd.DataFrame(columns=["dataset"])
    rows = tables["datasets"]
    return rows[(rows["kind"] == "ham10000") & rows["backbone"].notna()].head(1)


def _stand_in(dataset: pd.Series) -> str:
    stand_ins = []
    if dataset["stand_in"]:
        stand_ins.append(dataset["stand_in"])
    if "resnet50" not in dataset["backbone"]:
        stand_ins.append(f"{dataset['backbone']} for ResNet50")
    return "; ".join(stand_ins)


def _shares(run: pd.DataFrame, stand_in: str) -> Verdict:
    accuracy = run["correct"].mean()
    low = (run["bc"] < 0.2).mean()
    zero = (run["bc"] == 0).mean()
    accuracy_at_zero = run["correct"][run["bc"] == 0].mean()
    holds = (
        _agrees(accuracy, published=0.82)
        and _agrees(low, published=0.72)
        and _agrees(zero, published=0.55)
        and _agrees(accuracy_at_zero, published=0.97, images=0.55 * TEST_SIZE)
    )
    words = f"{accuracy:.3f}; {low:.0%}; {zero:.0%}, {accuracy_at_zero:.3f}"
    return U8.judged(holds, words, stand_in)


def _agrees(share: float, *, published: float, images: float = TEST_SIZE) -> bool:
    """`images` is how many the published share rests on."""
    standard_error = sqrt(published * (1 - published) / images)
    return abs(share - published) <= max(0.02, 3 * standard_error)


def _nevi(run: pd.DataFrame, stand_in: str) -> Verdict:
    means = run.groupby("label")["bc"].mean().sort_values()
    nevi = run[run["label"] == "nv"]
    spreads = nevi.groupby("dx_type")["bc"].std(ddof=0).sort_values(ascending=False)
    holds = means.index[0] == "nv" and not spreads.empty and spreads.index[0] == "histo"
    words = f"lowest means: {_first_two(means)}; widest: {_first_two(spreads)}"
    return U9.judged(holds, words, stand_in)


def _first_two(values: pd.Series) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in values.head(2).items())
