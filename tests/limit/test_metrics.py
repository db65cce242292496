import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as peer

from ambiguity.limit.metrics import agreement_scores, score
from ambiguity.methods.intervals import margin_of_error


def predictions(seed, rows=400):
    random = np.random.default_rng(seed)
    positive = random.beta(2, 5, rows).round(1)  # with ties
    return np.c_[1 - positive, positive], (random.random(rows) < positive).astype(int)


@pytest.mark.parametrize("seed", range(3))
def test_scores_match_scikit_learn(seed):
    probabilities, labels = predictions(seed)
    positive = probabilities[:, 1]
    expected = {
        "accuracy": peer.accuracy_score(labels, positive > 0.5),
        "balanced_accuracy": peer.balanced_accuracy_score(labels, positive > labels.mean()),
        "auroc": peer.roc_auc_score(labels, positive),
    }
    found = {metric: score(metric, probabilities, np.eye(2)[labels])[0] for metric in expected}
    assert found == pytest.approx(expected)


def test_expected_auroc_counts_each_row_in_both_classes():
    probabilities, _ = predictions(0)
    expected = peer.roc_auc_score(
        np.tile([0, 1], 400), probabilities[:, 1].repeat(2), sample_weight=probabilities.ravel()
    )
    assert score("auroc", probabilities, probabilities)[0] == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "auroc"])
def test_the_margin_matches_the_spread_over_fresh_samples(metric):
    scored = [score(metric, p, np.eye(2)[y]) for p, y in map(predictions, range(300))]
    margins = [margin_of_error(influence, np.arange(400), 0.95) for _, influence in scored]
    assert np.mean(margins) == pytest.approx(1.96 * np.std([v for v, _ in scored]), rel=0.15)


def test_copies_of_a_row_within_its_group_add_no_certainty():
    probabilities, labels = predictions(0, rows=30)
    groups = np.arange(30).repeat(10)
    _, influence = score("accuracy", probabilities[groups], np.eye(2)[labels[groups]])
    error = stats.sem(probabilities.argmax(axis=1) == labels)
    assert margin_of_error(influence, groups, 0.95) == pytest.approx(stats.t.ppf(0.975, 29) * error)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_agreement_within_parts_matches_scikit_learn():
    random = np.random.default_rng(0)
    labels, predicted, parts = random.integers([4, 4, 6], size=(60, 3)).T
    found = agreement_scores(labels, predicted, parts)
    for part in range(6):
        pair = labels[parts == part], predicted[parts == part]
        assert {name: values[part] for name, values in found.items()} == pytest.approx(
            {
                "accuracy": peer.accuracy_score(*pair),
                "balanced_accuracy": peer.balanced_accuracy_score(*pair),
                "kappa": peer.cohen_kappa_score(*pair),
                "macro_f1": peer.f1_score(*pair, average="macro"),
            }
        )
