"""Several models on the same rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import balanced_accuracy_score, roc_curve

from ambiguity.commands.drafting import Options, draft_config
from ambiguity.decisions.class_curves import curve_counts
from ambiguity.decisions.thresholding import correct_if_recalibrated

PATTERNS = ["p_*", "q_*"]
MODELS = [{"name": "given", "probabilities": each} for each in PATTERNS]


def two_models(clinic):
    table = clinic.patients(810).query("p_ill != 0.5")[:800].reset_index(drop=True)
    noise = np.random.default_rng(1).normal(0, 3, len(table))
    return table.assign(q_ill=expit(logit(table["p_ill"]) + noise))


def test_two_patterns_are_two_runs_that_are_compared_and_applied(clinic):
    table = two_models(clinic)
    results = clinic.study(table, {"model": MODELS}, further=["compare"], probabilities=PATTERNS)
    answers = {name: table[f"{name}_ill"] > 0.5 for name in "pq"}
    truth = table["outcome"] == "ill"
    found = results.table("comparisons")
    assert found["verdict"].tolist() == ["better", "worse"]
    assert found["size"].tolist() == [800, 800]
    first = found.iloc[0]
    assert first["difference"] == pytest.approx(
        (answers["p"] == truth).mean() - (answers["q"] == truth).mean()
    )
    balanced = [balanced_accuracy_score(truth, each) for each in answers.values()]
    assert first["balanced_difference"] == pytest.approx(balanced[0] - balanced[1])

    decided = results.predict(table.drop(columns="p_ill"), run="trial-given-q")
    np.testing.assert_allclose(decided["p_ill"], table["q_ill"], atol=1e-6)


def test_no_model_s_columns_become_features(clinic, tmp_path):
    two_models(clinic).drop(columns=["weight", "age", "city"]).to_csv(
        tmp_path / "a.csv", index=False
    )
    draft = draft_config(tmp_path / "a.csv", Options(label="outcome", probabilities=PATTERNS))
    assert "limit:" not in draft.text
    with pytest.raises(ValueError, match="fit two patterns: p_ill"):
        draft_config(tmp_path / "a.csv", Options(label="outcome", probabilities=["p_*", "p_ill"]))


def test_the_curves_are_scikit_learn_s():
    rng = np.random.default_rng(0)
    chances = rng.random(500).round(2)
    has_it = rng.random(500) < chances
    found, alarms = curve_counts(chances, has_it)
    false_rate, true_rate, _ = roc_curve(has_it, chances, drop_intermediate=False)
    np.testing.assert_allclose(
        [found / found[-1], alarms / alarms[-1]], [true_rate[1:], false_rate[1:]]
    )


def test_the_best_cut_of_a_miscalibrated_score_reaches_the_closed_form():
    rng = np.random.default_rng(0)
    is_ill = rng.random(20_000) < 0.05
    chance = expit(0.3 * (rng.normal(size=len(is_ill)) + 2 * is_ill) - 4)
    labels = np.where(is_ill, "ill", "well")
    rows = pd.DataFrame({"label": labels, "p_ill": chance, "p_well": 1 - chance})
    rows = rows.assign(id=rows.index.astype("str"), group=None)
    right = correct_if_recalibrated(rows, balanced=True)
    assert pd.Series(right).groupby(labels).mean().mean() == pytest.approx(
        stats.norm.cdf(1), abs=0.015
    )
