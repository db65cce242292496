"""The stack's passes, against closed forms and against rows that it has not seen."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

from ambiguity import uncertainty_scores
from ambiguity.methods.stack import fitting, passes
from ambiguity.methods.stack.fitted import Pooling
from ambiguity.methods.stack.passes import PASSES, centred, draw_departures, pooled_passes

OLD = 1000
FEATURES, LABELS = make_classification(
    5000, 6, n_informative=4, n_classes=3, flip_y=0.05, random_state=0
)


@pytest.fixture(scope="module")
def fitted():
    return fitting.fit_stack(FEATURES[:OLD], LABELS[:OLD], classes=3)


def test_a_pass_is_students_prediction_of_one_more_learner(monkeypatch):
    monkeypatch.setattr(passes, "PASSES", 20_000)
    said = np.array([0.3, -1.0, 2.0, 0.5, 1.1])
    weights = np.full(5, 0.2)
    drawn = (weights + draw_departures(weights, seed=0)) @ said
    textbook = stats.t(df=4, loc=said.mean(), scale=said.std(ddof=1) * np.sqrt(1 + 1 / 5))
    assert stats.kstest(drawn, textbook.cdf).statistic < 0.01


def test_passes_differ_only_where_learners_with_a_weight_do():
    weights = np.array([0.7, -1e-18, 0.4, 0.1])  # as the optimiser may give a weight of 0
    pooling = Pooling(weights, np.zeros(2), np.array([0.01]), np.array([0.5, 0.5]))
    log_ratios = np.zeros((4, 2, 2), np.float32)
    log_ratios[:, 1] = np.transpose([[1, -9, 1, 1], [2, 0, -1, 1]])
    agreed, disputed = pooled_passes(pooling, draw_departures(weights, seed=0), [log_ratios])[:, 1]
    assert agreed == pytest.approx(0.99 * expit(1.2) + 0.005, abs=1e-4)
    assert disputed.std() > 0.1


def test_centring_shifts_the_logits_as_a_root_finder_does():
    logits = np.random.default_rng(0).normal(1, 1, PASSES)
    shift = brentq(lambda shift: expit(logits + shift).mean() - 0.9, -9, 9)
    moved = centred(expit(np.array([[-logits, logits]])), np.array([[0.1, 0.9]]))
    assert logit(moved[0, 1]) == pytest.approx(logits + shift, abs=1e-3)


def test_centring_is_exact_however_wide_the_passes_spread():
    random = np.random.default_rng(0)
    spread = softmax(30 * random.normal(size=(50, 7, PASSES)), axis=1) + 1e-9
    mean = softmax(5 * random.normal(size=(50, 7)), axis=1)
    moved = centred(spread, mean)
    assert moved.min() >= 0
    assert moved.sum(axis=1) == pytest.approx(1)
    assert moved.mean(axis=2) == pytest.approx(mean, rel=1e-6)


def test_passes_change_smoothly_with_what_the_learners_say(fitted):
    stack, _ = fitted
    (by_fold,) = stack.log_ratios(FEATURES[OLD : OLD + 1])

    def largest_step(steps):
        path = [each * np.linspace(0, 1, steps, dtype=np.float32) for each in by_fold]
        return np.abs(np.diff(np.concatenate(list(stack.passes_of(path))), axis=0)).max()

    # A jump would stay as high, however finely the path is divided.
    assert 0 < largest_step(20_000) < largest_step(2000) / 8


def test_bc_finds_errors_nearly_as_well_as_plain_confidence(fitted):
    scores = uncertainty_scores(fitted[0].passes(FEATURES[OLD:]))
    is_wrong = scores["predicted"] != LABELS[OLD:]
    bc, doubt = (roc_auc_score(is_wrong, scores[name]) for name in ("bc", "doubt"))
    assert bc > doubt - 0.05 > 0.7


@pytest.mark.parametrize("score", ["bc", "bc_gaussian", "variance", "mutual_information"])
def test_a_threshold_from_out_of_fold_passes_does_the_same_on_new_rows(fitted, score):
    stack, out_of_fold = fitted
    old = uncertainty_scores(np.concatenate(list(out_of_fold.pass_blocks())))
    new = uncertainty_scores(stack.passes(FEATURES[OLD:]))
    old["wrong"] = old["predicted"] != LABELS[out_of_fold.rows]
    new["wrong"] = new["predicted"] != LABELS[OLD:]
    threshold = old[score].quantile(0.7)
    old_accepted, new_accepted = (rows[rows[score] <= threshold] for rows in (old, new))
    assert len(new_accepted) / len(new) == pytest.approx(len(old_accepted) / OLD, abs=0.06)
    assert new_accepted["wrong"].mean() == pytest.approx(old_accepted["wrong"].mean(), abs=0.03)


@pytest.fixture
def refit(fitted, monkeypatch):
    """Return a function that fits only the weights again, on other labels or other terms."""
    data = fitting.split_into_folds(FEATURES[:OLD], LABELS[:OLD])
    monkeypatch.setattr(fitting, "fit_committees", lambda *_, **__: list(fitted[0].committees))

    def fit(labels):
        folded = replace(data, labels=labels)
        monkeypatch.setattr(fitting, "split_into_folds", lambda *_, **__: folded)
        stack, out_of_fold = fitting.fit_stack(FEATURES[:OLD], labels, classes=3)
        return stack, np.concatenate(list(out_of_fold.pass_blocks()))

    return fit


def test_the_labels_of_a_fold_do_not_reach_its_passes(fitted, refit):
    first = fitted[0].folds == 0
    shuffled = LABELS[:OLD].copy()
    shuffled[first] = np.random.default_rng(0).permutation(shuffled[first])
    (_, true), (_, other) = refit(LABELS[:OLD]), refit(shuffled)
    assert np.array_equal(true[: first.sum()], other[: first.sum()])
    assert np.abs(true - other).max() > 0.1


def test_out_of_fold_passes_do_not_spread_if_those_of_new_rows_cannot(refit, monkeypatch):
    fit_pooling = fitting.fit_pooling

    def with_one_learner_in_the_end(*arguments, rows, **options):
        pooling = fit_pooling(*arguments, rows=rows, **options)
        is_kept = (pooling.weights == pooling.weights.max()) | (len(rows) < OLD)
        return replace(pooling, weights=pooling.weights * is_kept)

    monkeypatch.setattr(fitting, "fit_pooling", with_one_learner_in_the_end)
    stack, out_of_fold = refit(LABELS[:OLD])
    for each in (out_of_fold, stack.passes(FEATURES[OLD : OLD + 50])):
        assert np.ptp(each, axis=1).max() < 1e-6
