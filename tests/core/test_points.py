"""Inputs of each kind as points, among which a near copy is found and other rows are not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ambiguity.core.points import as_points
from ambiguity.datasets.dataset import Layout
from ambiguity.methods.selection import select_cases

SIZE = 60


def comes_last(layout, inputs, texts=None):
    """The row that is selected last, if doubt falls from the first row to the last."""
    points = as_points(layout, inputs, texts)
    doubt = -np.arange(len(inputs))
    return select_cases(np.ones((len(inputs), 1)), points, len(inputs), doubt=doubt)[-1]


def sentences(rng):
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(400)]
    return pd.DataFrame({"note": [" ".join(rng.choice(words, 15)) for _ in range(SIZE)]})


def test_a_table_has_the_distances_of_standardised_numbers_and_one_hot_categories():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(300, 3)) * [1, 1e6, 0]
    codes = rng.integers(100, size=(300, 1))
    layout = Layout([4], "float64", list("abcd"), categories={"d": list(map(str, range(100)))})
    one_hot = OneHotEncoder(sparse_output=False).fit_transform(codes)
    expected = pdist(np.hstack([StandardScaler().fit_transform(numbers), one_hot]))
    found = pdist(as_points(layout, np.hstack([numbers, codes]), None).toarray())
    assert found / found.mean() == pytest.approx(expected / expected.mean())


def test_a_row_with_missing_values_is_a_copy_of_its_like():
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.normal(size=(SIZE, 8)), rng.integers(2, size=SIZE)])
    inputs[rng.random(inputs.shape) < 0.2] = np.nan
    inputs[:, 0] = np.nan
    inputs[9, 1] = 1e300
    inputs[1] = inputs[0] + [*[0.01] * 8, 0]
    layout = Layout([9], "float64", list("abcdefghi"), categories={"i": ["no", "yes"]})
    assert comes_last(layout, inputs) == 1


def test_a_text_with_one_word_more_is_a_copy_and_texts_of_unique_words_are_not():
    texts = sentences(np.random.default_rng(0))
    texts.loc[1, "note"] = texts["note"][0].upper() + " thanks"
    texts.loc[2:3, "note"] = ["zzz yyy xxx", "www vvv uuu"]
    layout = Layout([1], "float64", ["note"], texts=["note"])
    assert comes_last(layout, texts.map(lambda text: len(text.split())).to_numpy(float), texts) == 1


def test_an_encoder_s_vector_stands_for_the_text_and_does_not_drown_the_other_columns():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(SIZE, 105))
    inputs[1] = inputs[0]
    inputs[3, 4:] = inputs[2, 4:]
    names = [*"abcd", "note", *map(str, range(100))]
    layout = Layout([105], "float64", names, texts=["note"], embedded=100)
    points = as_points(layout, inputs, sentences(rng))
    assert points[:, :4].var(axis=0).sum() == pytest.approx(points[:, 4:].var(axis=0).sum())
    assert comes_last(layout, inputs, sentences(rng)) == 1


def test_an_embedding_with_a_little_noise_is_a_copy():
    inputs = np.random.default_rng(0).normal(size=(SIZE, 512)).astype(np.float32)
    inputs[1] = inputs[0] + 0.1 * inputs[5]
    assert comes_last(Layout([512], "float32"), inputs) == 1


def test_images_are_the_means_of_their_patches_and_a_shifted_one_is_a_copy():
    coarse = np.random.default_rng(0).integers(256, size=(SIZE, 3, 8, 8), dtype=np.uint8)
    images = coarse.repeat(16, axis=2).repeat(12, axis=3)
    images[1] = np.roll(images[0], 1, axis=1)
    layout = Layout([3, 128, 96], "uint8")
    means = images.reshape(SIZE, 3, 32, 4, 32, 3).mean(axis=(3, 5)).reshape(SIZE, -1)
    assert np.allclose(as_points(layout, images, None), means)
    assert comes_last(layout, images) == 1


@pytest.mark.parametrize("size", [0, 1, 3])
def test_no_features_empty_texts_and_few_rows_give_points_that_coincide(size):
    texts = pd.DataFrame({"note": [""] * size})
    for layout, inputs in [
        (Layout.without_features(), np.empty((size, 0))),
        (Layout([1], "float64", ["note"], texts=["note"]), np.zeros((size, 1))),
        (Layout([2, 5], "float64"), np.ones((size, 2, 5))),
    ]:
        points = sparse.csr_array(as_points(layout, inputs, texts))
        assert points.shape[0] == size
        assert not points.count_nonzero()
