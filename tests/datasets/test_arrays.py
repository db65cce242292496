import numpy as np
import pytest

from ambiguity.datasets.sources import arrays


@pytest.fixture
def read(tmp_path):
    def read(**content):
        np.savez(tmp_path / "data.npz", **content)
        return arrays.read({"split": None}, tmp_path / "data.npz")

    return read


def test_labels_and_groups_become_text_and_other_vectors_metadata(read):
    source = read(X=np.eye(3), Y=[[1.0], [np.nan], [2.0]], groups=[b"a", b"a", b"b"], age=[5, 6, 7])
    assert source.rows.fillna("none").to_dict("list") == {
        "id": ["0", "1", "2"],
        "label": ["1", "none", "2"],
        "group": ["a", "a", "b"],
        "age": [5, 6, 7],
    }


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((), [1]), ((5,), [5]), ((6, 7), [1, 6, 7]), ((3, 6, 7), [3, 6, 7]), ((6, 7, 3), [3, 6, 7])],
)
def test_images_get_their_channels_first(read, shape, expected):
    assert read(x=np.zeros((2, *shape)), y=[0, 1]).layout.shape == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"x": np.eye(2), "labels": [0, 1]}, "no key 'y'"),
        ({"x": np.eye(2), "y": [0, 1, 1]}, r"y needs a value for each of 2 rows, got shape \(3,\)"),
        ({"x": np.eye(2), "y": np.eye(2)}, r"got shape \(2, 2\)"),
        ({"x": np.eye(2), "y": [0.3, 1.7]}, "y is continuous"),
        ({"x": [[np.inf], [0]], "y": [0, 1]}, "infinite"),
        ({"x": [["a"], ["b"]], "y": [0, 1]}, "x must be numbers"),
        ({"x": np.eye(2), "y": np.array([{}, {}])}, "pickled, and are not read"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(**content)
