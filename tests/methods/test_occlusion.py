from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from ambiguity.methods.occlusion import CELLS, nearest, occlusion_map, place_in_words


def finds_a_bright_mark(images):
    """A model that does not care where the mark is."""
    marked = (images > 200).sum(axis=(1, 2, 3))
    return softmax(np.column_stack([np.full(len(images), 2.0), marked / 4]), axis=1)


def marked_at(top, left):
    image = np.random.default_rng(0).integers(100, size=(3, 48, 60), dtype=np.uint8)
    image[:, top : top + 3, left : left + 3] = 255
    return image


@pytest.mark.parametrize(("row", "column"), list(product(range(CELLS), repeat=2))[::5])
def test_the_map_is_highest_in_the_cell_of_the_mark(row, column):
    falls = occlusion_map(finds_a_bright_mark, marked_at(8 * row + 2, 10 * column + 3), answer=1)
    assert falls[row, column] == pytest.approx(27 / 4)
    assert falls.max() == pytest.approx(falls[row, column])
    rows, columns = np.nonzero(falls > 1e-9)
    assert max(np.abs(rows - row).max(), np.abs(columns - column).max()) == 1


def test_a_place_is_named_only_if_it_speaks_for_the_answer():
    image = marked_at(42, 2)
    assert place_in_words(occlusion_map(finds_a_bright_mark, image, answer=1)) == "lower left"
    assert place_in_words(occlusion_map(finds_a_bright_mark, image, answer=0)) is None


def test_the_nearest_vectors_are_those_of_the_highest_cosine():
    others = np.array([[1, 0], [100, 90], [0, 0], [0.4, 0.6]])
    assert nearest(np.array([1.0, 1.0]), others, 2).tolist() == [1, 3]
