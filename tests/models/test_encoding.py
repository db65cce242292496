import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from ambiguity.datasets import dataset
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import Dataset, Layout, Source, write_dataset
from ambiguity.models.encoding import Encoder

NAN = np.nan
TABLE = Layout([2], "float64", ["dose", "site"], {"site": ["a", "b", "c"]})


def test_standardising_in_blocks_is_scikit_learns_even_at_a_large_offset():
    inputs = np.random.default_rng(0).normal([0, 1e9, -5], [1, 3, 1e-4], (500, 3))
    encoder = Encoder(Layout([3], "float64")).fit(iter(np.array_split(inputs, 7)))
    expected = StandardScaler().fit_transform(inputs)
    np.testing.assert_allclose(encoder.transform(inputs), expected, atol=1e-5)


def test_images_are_standardised_by_channel():
    images = np.random.default_rng(0).integers(256, size=(20, 3, 4, 4), dtype=np.uint8)
    mean, std = (f(images, axis=(0, 2, 3), keepdims=True) for f in (np.mean, np.std))
    encoded = Encoder(Layout([3, 4, 4], "uint8")).fit([images]).transform(images)
    np.testing.assert_allclose(encoded, (images - mean) / std, atol=1e-5)


def test_a_feature_that_was_constant_in_training_stays_zero():
    encoder = Encoder(Layout([1], "float64")).fit([np.full((7, 1), 0.1)])
    assert encoder.transform(np.array([[0.1], [50.0]])).tolist() == [[0], [0]]


def test_missing_values_and_categories_get_indicators_of_what_training_saw():
    encoder = Encoder(TABLE).fit([np.array([[1, 0], [3, 1], [NAN, 1]])])
    encoded = encoder.transform(np.array([[3, 0], [NAN, 1], [4, 2]]))
    assert encoded.tolist() == [[1, 0, 1, 0], [0, 1, 0, 1], [2, 0, 0, 0]]


def test_features_and_categories_of_another_data_set_match_by_name():
    other = Layout([3], "float64", ["site", "age", "dose"], {"site": ["c", "new", "a"]})
    converted = converter(other, TABLE)(np.array([[0, 9, 1], [2, 9, 2], [1, 9, 3], [NAN, 9, 4]]))
    np.testing.assert_array_equal(converted, [[1, 2], [2, 0], [3, 3], [4, NAN]])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (Layout([1], "float64", ["dose"]), "lack: site"),
        (Layout([2], "float64", ["dose", "site"]), "numbers and text: site"),
        (Layout([5], "float64"), r"shape \(2,\), and these have \(5,\)"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        converter(given, TABLE)


def test_a_data_set_in_many_batches_gives_any_rows_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "BATCH_BYTES", 100)
    inputs = np.arange(30 * 8, dtype=np.float32).reshape(30, 2, 2, 2)
    rows = pd.DataFrame({"id": range(30), "label": ["10", "2", "NA"] * 10, "age": range(30)})
    write_dataset(tmp_path / "d.arrow", Source(rows, inputs, Layout([2, 2, 2], "float32")), {})
    data, chosen = Dataset(tmp_path / "d.arrow"), np.array([29, 0, 7, 7, 16])
    np.testing.assert_array_equal(data.inputs(chosen), inputs[chosen])
    assert (data.classes, data.metadata) == (["10", "2", "NA"], ["age"])


BYTES = Layout([1, 1, 2], "uint8")


def floats(*span):
    return Layout([1, 1, 2], "float32", span=list(span))


@pytest.mark.parametrize(
    ("given", "wanted", "values", "expected"),
    [
        (floats(0.2, 1), BYTES, [0.2, 1], [51, 255]),
        (BYTES, floats(0, 1), [51, 255], [0.2, 1]),
        (floats(51, 255), BYTES, [51, 255], [51, 255]),
        (BYTES, floats(0, 255), [51, 255], [51, 255]),
        (floats(0, 1), Layout([1, 1, 2], "uint8", span=[0, 1]), [0, 1], [0, 1]),
    ],
)
def test_pixels_get_the_scale_of_the_model(given, wanted, values, expected):
    converted = converter(given, wanted)(np.array(values, given.dtype).reshape(1, 1, 1, 2))
    np.testing.assert_allclose(converted.ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [(floats(-2, 2), BYTES), (floats(0, 255), floats(0, 1)), (floats(0, 1), floats(0, 4095))],
)
def test_pixels_on_a_scale_that_cannot_be_told_are_refused(given, wanted):
    with pytest.raises(ValueError, match="Give them the same scale"):
        converter(given, wanted)
