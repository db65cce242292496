import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ambiguity.methods.encoding import Encoding, fit_encoding, fit_standard_encoding


@pytest.fixture
def table():
    """Three numbers and a category. The second number is missing in the first 120 rows."""
    random = np.random.default_rng(0)
    numbers = random.normal([0, 50, -5], [1, 3, 0.01], (300, 3))
    numbers[:120, 1] = np.nan
    numbers[random.random(300) < 0.1, 2] = np.nan
    return np.column_stack([numbers, random.integers(4, size=300)])


def one_hot(table):
    return OneHotEncoder(sparse_output=False).fit_transform(table[:, 3:])


def test_medians_indicators_and_one_hot_columns_are_scikit_learns(table):
    imputed = SimpleImputer(strategy="median", add_indicator=True).fit_transform(table[:, :3])
    assert fit_encoding(table, [3])(table) == pytest.approx(np.hstack([imputed, one_hot(table)]))


@pytest.mark.parametrize("order", [1, -1], ids=["missing first", "missing last"])
def test_standardising_survives_a_block_in_which_a_column_is_all_missing(table, order):
    encoding = fit_standard_encoding(iter(np.split(table, 3)[::order]), [3])
    scaled = np.nan_to_num(StandardScaler().fit_transform(table[:, :3]))
    expected = np.hstack([scaled, np.isnan(table[:, 1:3]), one_hot(table)])
    assert encoding(table) == pytest.approx(expected)
    stored = Encoding.from_standard_arrays(encoding.standard_arrays())
    assert stored(table) == pytest.approx(expected)


def test_target_encodings_are_smoothed_shares_and_give_no_rare_categorys_label_away():
    sites = np.repeat([0.0, 1, np.nan, 7], [30, 20, 10, 1])[:, None]
    labels = (sites[:, 0] > 0).astype(int)
    (target,) = fit_encoding(sites, [0], labels).targets
    prior = 40 / 61
    expected = [(30 + 10 * prior) / 40, 10 * prior / 30, (10 + 10 * prior) / 20, prior, prior]
    assert target(np.array([[0], [1], [np.nan], [7], [99]]))[:, 0] == pytest.approx(expected)
