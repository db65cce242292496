import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from ambiguity.methods.scoring import evaluation


def tied_scores(seed, size=400):
    rng = np.random.default_rng(seed)
    scores = np.maximum(rng.normal(size=size), 0).round(1)  # half of them are 0
    return scores, rng.random(size) > 0.1 + 0.3 * scores


@pytest.mark.parametrize("seed", range(5))
def test_auroc_is_scikit_learns(seed):
    scores, correct = tied_scores(seed)
    expected = metrics.roc_auc_score(~correct, scores)
    assert evaluation.ranking(scores, correct).auroc() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_aurc_is_the_mean_risk_at_each_samples_own_threshold(seed):
    scores, correct = tied_scores(seed)
    expected = np.mean([1 - correct[scores <= score].mean() for score in scores])
    assert evaluation.ranking(scores, correct).aurc() == pytest.approx(expected)


def test_the_order_of_tied_samples_cannot_flatter_a_score():
    ranking = evaluation.ranking(np.zeros(10), np.arange(10) < 7)
    assert (ranking.auroc(), ranking.aurc()) == pytest.approx((0.5, 0.3))


def test_without_errors_auroc_is_unknown():
    table = evaluation.compare_scores({"bc": np.arange(5.0)}, np.ones(5, bool))
    assert table[["auroc", "auroc_low"]].isna().all(axis=None)
    assert table["aurc"][0] == 0


def test_the_interval_is_about_scipys_bootstrap():
    scores, correct = tied_scores(0)

    def auroc(rows):
        wrong, right = scores[rows][~correct[rows]], scores[rows][correct[rows]]
        return (np.sign(wrong[:, None] - right).mean() + 1) / 2

    theirs = stats.bootstrap([np.arange(400)], auroc, n_resamples=1000, method="percentile", rng=0)
    ours = evaluation.compare_scores({"bc": scores}, correct)[["auroc_low", "auroc_high"]]
    np.testing.assert_allclose(ours.iloc[0], theirs.confidence_interval, atol=0.02)


@pytest.mark.parametrize("copies", [1, 5])
def test_the_interval_of_the_aurc_holds_that_of_endless_rows(copies):
    truth = evaluation.ranking(*tied_scores(0, size=500_000)).aurc()
    groups = np.arange(300).repeat(copies)
    samples = [tied_scores(seed, size=300) for seed in range(1, 301)]
    found = np.array([evaluation.aurc(s[groups], c[groups], groups) for s, c in samples])
    assert np.mean((found[:, 1] < truth) & (truth < found[:, 2])) > 0.93
    assert np.mean(found[:, 2] - found[:, 1]) == pytest.approx(3.92 * found[:, 0].std(), rel=0.15)


def test_copies_within_a_group_do_not_narrow_the_interval():
    scores, correct = tied_scores(0)
    copies = np.arange(400).repeat(10)
    alone = evaluation.compare_scores({"bc": scores}, correct)
    grouped = evaluation.compare_scores({"bc": scores[copies]}, correct[copies], copies)
    np.testing.assert_allclose(grouped.drop(columns="score"), alone.drop(columns="score"))


def test_log_loss_and_brier_score_are_scikit_learns():
    rng = np.random.default_rng(0)
    mean, labels = rng.dirichlet(np.ones(4), 200), rng.integers(4, size=200)
    ours = evaluation.against_labels(mean, labels)
    assert ours["brier"].mean() == pytest.approx(metrics.brier_score_loss(labels, mean))
    loss = evaluation.log_loss(ours["label_probability"])
    assert loss == pytest.approx(metrics.log_loss(labels, mean))


def test_calibration_error_weighs_each_bins_gap_by_its_share():
    confidence, correct = np.array([1, 1, 1, 0.5]), np.array([True, True, False, True])
    assert evaluation.calibration_error(confidence, correct) == pytest.approx(0.75 / 3 + 0.25 / 2)
