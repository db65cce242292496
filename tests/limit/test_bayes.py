import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import BernoulliNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from ambiguity.limit.bayes import GaussianBayes, NaiveBayes, binned_density

MODELS = [NaiveBayes(), NaiveBayes(expand=True), GaussianBayes()]


def two_classes(rows=600, width=3, shift=1.0):
    labels = np.arange(rows) % 2
    return np.random.default_rng(0).normal(size=(rows, width)) + shift * labels[:, None], labels


@parametrize_with_checks(MODELS)
def test_the_classifiers_are_scikit_learn_estimators(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "source", [stats.norm(), stats.cauchy(), stats.lognorm(2), stats.poisson(1)]
)
def test_a_binned_density_matches_the_sum_over_all_kernels(source):
    values, queries = source.rvs((2, 1000), random_state=0).astype(float)
    exact = stats.gaussian_kde(values)
    density = binned_density(values, np.sqrt(exact.covariance.item()))
    assert density.log_at(queries) == pytest.approx(exact.logpdf(queries), rel=0.01, abs=0.005)


def test_a_binned_density_keeps_falling_in_gaps_and_far_outside():
    values, queries = np.array([0.0, 0.5, 100.0]), np.array([-500, -11, 9, 30, 80, 115, 1e6])
    exact = logsumexp(stats.norm.logpdf(queries[:, None], values), axis=1) - np.log(3)
    assert binned_density(values, 1.0).log_at(queries) == pytest.approx(exact, rel=0.01)


def test_naive_bayes_gives_the_posterior_of_scipys_densities():
    points, labels = two_classes()
    points, labels = points[:-200], np.where(np.arange(400) < 100, 0, labels[:-200])
    logs = [
        sum(stats.gaussian_kde(column[labels == k]).logpdf(column) for column in points.T)
        for k in (0, 1)
    ]
    expected = softmax(np.transpose(logs) + np.log(np.bincount(labels)), axis=1)
    assert NaiveBayes().fit(points, labels).predict_proba(points) == pytest.approx(
        expected, abs=2e-3
    )


def test_naive_bayes_counts_two_valued_features_and_so_favours_no_class_for_its_size():
    labels = np.arange(500) % 10 == 0
    flags = np.random.default_rng(0).random((500, 12)) < np.geomspace(0.02, 0.5, 12)
    expected = BernoulliNB(fit_prior=False).fit(flags, labels).predict_proba(flags)
    found = NaiveBayes(priors="flat").fit(flags, labels).predict_proba(flags)
    assert found == pytest.approx(expected, abs=1e-4)


def test_gaussian_bayes_with_many_rows_is_scikit_learns_quadratic_discriminant():
    points, labels = two_classes(20_000, 3, 0.3)
    fresh = np.random.default_rng(1).normal(size=(50, 3))
    expected = QuadraticDiscriminantAnalysis().fit(points, labels).predict_proba(fresh)
    found = GaussianBayes().fit(points, labels).predict_proba(fresh)
    assert found == pytest.approx(expected, abs=1e-3)


def test_gaussian_bayes_with_fewer_rows_than_features_is_scikit_learns_regularised_mixture():
    """Its ridge is then a whole variance within classes, which is made 1 here."""
    points, labels = two_classes(12, 20, 0.3)
    points /= np.sqrt(np.mean([points[labels == k].var(axis=0) for k in (0, 1)], axis=0))
    fresh = np.random.default_rng(1).normal(size=(50, 20))
    normals = [GaussianMixture(reg_covar=1).fit(points[labels == k]) for k in (0, 1)]
    logs = np.transpose([normal.score_samples(fresh) for normal in normals])
    found = GaussianBayes().fit(points, labels).predict_proba(fresh)
    assert found == pytest.approx(softmax(logs, axis=1))


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, y: np.c_[x, np.full(len(x), 0.1)],
        lambda x, y: np.sign(x - 1.5),
        lambda x, y: np.c_[x, x, -2 * x],
        lambda x, y: np.c_[x, y],
        lambda x, y: x * [1e-9, 1, 1e9],
    ],
    ids=["constant", "two-valued", "copies", "constant in each class", "scales"],
)
def test_degenerate_features_are_classified_well(model, spoil):
    points, labels = two_classes(shift=3.0)
    points = spoil(points, labels)
    assert model.fit(points[:400], labels[:400]).score(points[400:], labels[400:]) > 0.95


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_far_points_go_to_the_wider_class(model):
    points, labels = two_classes(shift=0)
    points[labels == 1] *= 3
    far = np.array([[50.0] * 3, [-1e8] * 3, [1e300, 0, 0]])
    assert model.fit(points, labels).predict_proba(far) == pytest.approx(np.eye(2)[[1, 1, 1]])


@pytest.mark.parametrize("model", [NaiveBayes, GaussianBayes])
@pytest.mark.parametrize(("priors", "expected"), [("train", [0.8, 0.2]), ("flat", [0.5, 0.5])])
def test_constant_features_leave_the_priors(model, priors, expected):
    fitted = model(priors=priors).fit(np.ones((10, 2)), ["a"] * 8 + ["b"] * 2)
    assert fitted.predict_proba([[1, 7]])[0] == pytest.approx(expected)


def test_unknown_priors_are_refused():
    with pytest.raises(ValueError, match="Did you mean 'flat'"):
        NaiveBayes(priors="Flat").fit(*two_classes())
