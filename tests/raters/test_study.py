import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score


def test_raters_are_reported_with_a_model_and_alone(project):
    rng = np.random.default_rng(0)
    ill = rng.random(300) < 0.4
    reads = pd.DataFrame(
        {f"reader_{name}": np.where(ill ^ (rng.random(300) < 0.2), "ill", "well") for name in "ab"}
    )
    reads.to_csv(project.folder / "alone.csv", index=False)
    reads.assign(p_ill=np.where(ill, 0.9, 0.1)).to_csv(project.folder / "scored.csv", index=False)
    table = {"kind": "table", "raters": "reader_*"}
    datasets = [
        table | {"name": "alone", "path": "alone.csv"},
        table | {"name": "scored", "path": "scored.csv", "probabilities": "p_*"},
    ]
    study = {"dataset": "scored", "model": "given"}
    project.run({"datasets": datasets, "uncertainty": [study]}, "raters")

    raters = project.table("raters")
    assert raters["kind"].tolist() == ["all", "rater", "rater"] * 2 + ["run"]
    assert raters["kappa"][1] == pytest.approx(cohen_kappa_score(reads.reader_a, reads.reader_b))
    model = raters.iloc[-1]
    assert model["agreement"] == pytest.approx((reads == "ill").eq(ill, axis=0).mean(axis=None))
    assert model["standing"] == "above"
