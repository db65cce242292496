import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from ambiguity import accuracy_limit
from ambiguity.limit.classifiers import cross_validated
from ambiguity.limit.estimate import (
    apparent_gains,
    last_gain,
    limit_of,
    more_data,
    stacks_by_fraction,
)
from ambiguity.limit.study import limit_study
from ambiguity.methods.stack.folds import make_folds
from ambiguity.methods.stack.views import as_features

ROWS = 1200


@pytest.fixture(scope="module")
def trial():
    """A quarter are ill, with a marker two standard deviations higher. Nothing else matters."""
    random = np.random.default_rng(0)
    ill = np.arange(ROWS) % 4 == 0
    table = pd.DataFrame(
        {
            "marker": random.normal(2.0 * ill),
            "age": np.where(random.random(ROWS) < 0.2, np.nan, random.normal(50, 9, ROWS)),
            "site": random.choice(["north", "south"], ROWS),
        }
    )
    labels = np.where(ill, "ill", "well")
    return table, limit_study(table, labels, groups=np.arange(ROWS) // 12)


def test_each_metrics_interval_holds_its_closed_form(trial):
    _, study = trial
    cut = 1 + np.log(3) / 2
    exact = [
        0.75 * stats.norm.cdf(cut) + 0.25 * stats.norm.sf(cut - 2),
        stats.norm.cdf(1),
        stats.norm.cdf(2**0.5),
    ]
    assert study.limits.metric.tolist() == ["accuracy", "balanced_accuracy", "auroc"]
    assert study.limits.estimate.tolist() == pytest.approx(exact, abs=0.04)
    assert ((study.limits.low < exact) & (exact < study.limits.high)).all()
    assert study.limits.leading.tolist() == [False, True, False]


def test_out_of_fold_probabilities_are_the_true_posteriors_in_row_order(trial):
    table, study = trial
    posterior = 1 / (1 + 3 * np.exp(2 - 2 * table.marker))
    assert study.classes.tolist() == ["ill", "well"]
    assert study.probabilities.sum(axis=1) == pytest.approx(1)
    assert np.abs(study.probabilities[:, 0] - posterior).mean() < 0.04


def test_the_confusion_matrices_add_up_to_the_limits(trial):
    _, study = trial
    assert study.confusion.groupby(["metric", "label"]).share.sum().tolist() == pytest.approx(
        [1] * 4
    )
    recalls = study.confusion.query("label == predicted").share.to_numpy().reshape(2, 2)
    expected = study.limits.estimate[:2].tolist()
    assert [recalls[0] @ [0.25, 0.75], recalls[1].mean()] == pytest.approx(expected)


def test_the_curve_ends_at_the_score_reached_and_each_group_is_scored(trial):
    _, study = trial
    last = study.curve.groupby("metric", sort=False).last()
    assert last.score.tolist() == study.limits.reached.tolist()
    assert study.curve.train_size.unique().tolist() == [240, 480, 960]
    assert len(study.classifiers) == 4 * 100
    assert study.classifiers.groupby("classifier").accuracy.mean().min() > 0.8


def test_groups_keep_a_patients_fingerprint_from_passing_for_signal():
    random = np.random.default_rng(0)
    groups = np.arange(40).repeat(5)
    features = random.normal(size=(40, 4))[groups] + random.normal(0, 0.01, (200, 4))
    honest, leaky = (accuracy_limit(features, groups % 2, groups=g) for g in (groups, None))
    assert honest.low == 0.5
    assert honest.estimate < 0.7
    assert leaky.estimate > 0.95


def test_an_interaction_among_noise_is_found_and_the_seed_fixes_the_result():
    random = np.random.default_rng(0)
    features = random.normal(size=(300, 12))
    data = make_folds(features, features[:, 3] * features[:, 8] > 0)
    first, second = (stacks_by_fraction(data, (1.0,))[1.0] for _ in range(2))
    assert np.mean(first.argmax(axis=1) == data.labels) > 0.93
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        (np.ones((15, 2)), 1 / 3),
        (np.arange(15) % 3, 1),
        (np.random.default_rng(0).normal(np.arange(15) % 3 * 9, size=(300, 15)).T * 1e150, 1),
    ],
    ids=["constant", "the label itself", "wide and huge"],
)
def test_the_smallest_data_gives_finite_sensible_probabilities(features, expected):
    data = make_folds(features, np.arange(15) % 3)
    probabilities = stacks_by_fraction(data, (1.0,))[1.0]
    assert probabilities[data.indicators].mean() == pytest.approx(expected, abs=0.15)


def test_two_groups_of_very_different_sizes_and_classes_are_scored():
    groups, labels = np.repeat(["b", "a"], [97, 3]), np.r_[np.arange(97) % 3, 0, 1, 2]
    table = cross_validated(make_folds(labels * 10.0, labels, groups=groups))
    assert table[["group", "size"]][:2].to_numpy().tolist() == [["a", 3], ["b", 97]]
    assert (table.kappa == 1).all()


def learning(accuracies, rows=20_000):
    """Data, and stacks that are right at the given rates on a quarter, half and all of it."""
    data = make_folds(np.zeros(rows), np.arange(rows) % 2)
    place = np.arange(rows) // 2 / (rows / 2)
    right = [(place < accuracy)[:, None] == data.indicators for accuracy in accuracies]
    return data, dict(zip([0.25, 0.5, 1.0], np.where(right, 0.999, 0.001), strict=True))


@pytest.mark.parametrize(
    ("accuracies", "estimate", "gain"),
    [
        ([0.8, 0.8, 0.8], 0.8, 0),
        ([0.76, 0.78, 0.79], 0.8, 0.01),
        ([0.5, 0.5, 0.8], 0.8, 0.3),
        ([0.5, 0.5, 0.5], 0.5, 0),
    ],
    ids=["level", "halving its gap", "a leap", "no signal"],
)
def test_the_estimate_and_the_gain_follow_the_learning_curve(accuracies, estimate, gain):
    data, fitted = learning(accuracies)
    limit = limit_of("accuracy", data, fitted)
    assert limit.estimate == pytest.approx(estimate, abs=1e-3)
    assert 0.5 <= limit.low <= limit.estimate < limit.high <= 1
    assert apparent_gains("accuracy", fitted)[1] == pytest.approx(gain, abs=1e-3)


@pytest.mark.parametrize(("error_of_half", "verdict"), [(0.5, "unlikely"), (1.2, "likely")])
def test_stacks_that_merely_disagree_gain_nothing_and_a_real_gain_is_found(error_of_half, verdict):
    random = np.random.default_rng(0)
    logits = random.normal(size=20_000)
    data = make_folds(logits, random.random(20_000) < expit(logits))
    guesses = {0.5: random.normal(logits, error_of_half), 1.0: random.normal(logits, 0.5)}
    fitted = {share: expit(np.c_[-guess, guess]) for share, guess in guesses.items()}
    half, whole = (expit(np.sign(guess) * logits).mean() for guess in guesses.values())
    gain = last_gain("accuracy", data, fitted)
    assert gain == pytest.approx(whole - half, abs=0.004)
    assert more_data(gain, data, fitted, low=0.65, high=0.7, chance=0.5) == verdict


def test_a_data_frame_of_any_column_types_becomes_numbers_and_categories():
    table = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], dtype="Int64"),
            "mixed": [1.5, None, pd.NA],
            "text": ["b", None, "a"],
            "stage": pd.Categorical([2, 1, 2]),
            "day": pd.to_datetime(["2020-01-02", None, "2020-01-01"]),
        }
    )
    values, categorical = as_features(table)
    gap = np.nan
    expected = [[1, 1.5, 1, 1, 86_400], [gap, gap, gap, 0, gap], [3, gap, 0, 1, 0]]
    assert np.array_equal(values, expected, equal_nan=True)
    assert categorical == [2, 3]


def test_too_many_classes_are_refused_before_any_fitting():
    with pytest.raises(ValueError, match="1,000 classes"):
        accuracy_limit(np.arange(5000), np.arange(5000) % 1000)


def test_a_perfect_score_on_few_rows_is_no_certainty():
    limit = limit_of("accuracy", *learning([1, 1, 1], rows=20))
    assert limit.low < stats.binomtest(20, 20).proportion_ci().low
    assert limit.estimate == limit.high == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": ["a"] * 30}, "one class: a"),
        ({"labels": ["a"] * 28 + ["b"] * 2}, "too small to split.*b has 2"),
        ({"labels": [0, 1] * 10}, "labels must have one value for each of 30"),
        ({"labels": [None] + [0] * 29}, "labels must have no missing"),
        ({"features": np.r_[np.nan, np.ones(29)]}, "features must be finite.*NaN"),
        ({"features": np.r_[np.inf, np.ones(29)]}, "features must be finite.*infinite"),
        ({"groups": np.arange(30) % 3 == 0}, "class 0, 1, 2 occurs in one group"),
        ({"metric": "auroc"}, "needs two classes"),
        ({"metric": "balanced"}, "no metric 'balanced'"),
        ({"seed": 0.5}, "seed"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        accuracy_limit(**{"features": np.arange(30), "labels": np.arange(30) % 3} | change)


@pytest.mark.gpu
def test_the_stack_agrees_between_cuda_and_the_cpu():
    random = np.random.default_rng(0)
    features = random.normal(size=(2000, 5))
    data = make_folds(features, features[:, 0] * features[:, 1] > random.normal(0, 0.5, 2000))
    cpu, cuda = (stacks_by_fraction(data, (1.0,), device)[1.0] for device in ("cpu", "cuda"))
    assert np.abs(cpu - cuda).mean() < 0.01
