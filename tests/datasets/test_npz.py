import io
from dataclasses import replace
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pytest

from ambiguity.datasets import npz, public
from ambiguity.datasets.config import Arrays


@pytest.fixture
def read(tmp_path):
    def read(**content):
        np.savez(tmp_path / "data.npz", **content)
        return npz.read(npz.Settings(), tmp_path / "data.npz")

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


def test_a_file_that_no_memory_holds_is_refused(read, tmp_path, monkeypatch):
    header = io.BytesIO()
    stated = {"descr": "<f4", "fortran_order": False, "shape": (10**12, 1000)}
    np.lib.format.write_array_header_1_0(header, stated)
    with ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(ValueError, match=r"huge\.npz states an array that no memory holds"):
        npz.read(npz.Settings(), tmp_path / "huge.npz")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=1000))
    with pytest.raises(ValueError, match="is read whole, but unpacks to"):
        read(x=np.zeros(1000))


SAID = np.array([[0.9, 0.1], [0.2, 0.8]])  # of dog and cat


@pytest.mark.parametrize(
    "content",
    [
        {"probabilities": SAID, "classes": ["dog", "cat"], "y": ["dog", "cat"]},
        {"probabilities": SAID, "classes": ["dog", "cat"], "y": [0, 1]},
        {"probabilities": SAID[:, ::-1], "y": ["dog", "cat"]},
        {"logits": np.log(SAID), "classes": ["dog", "cat"], "votes": [[3, 1], [0, 2]]},
    ],
)
def test_probabilities_stand_in_for_x(read, tmp_path, content):
    source = read(**content)
    assert source.rows.to_dict("list") == {"id": ["0", "1"], "label": ["dog", "cat"]}
    assert (source.given.classes, source.layout.has_features) == (["cat", "dog"], False)
    np.testing.assert_allclose(source.given.probabilities[:, 0], SAID[:, ::-1])
    config = Arrays(name="pets", kind="arrays", path=tmp_path / "data.npz")
    assert config.may_have_ratings == ("votes" in content)


def test_new_passes_come_in_the_stored_order_of_classes(read, tmp_path):
    source = read(x=np.eye(2), probabilities=SAID, classes=["dog", "cat"], y=[0, 1])
    layout = replace(source.layout, given_classes=source.given.classes)
    passes = np.stack([SAID, SAID[::-1], SAID], axis=1)
    np.savez(tmp_path / "new.npz", x=np.eye(2), probabilities=passes, classes=["Dog", "Cat"])
    found = npz.read_new(npz.Settings(), layout, tmp_path / "new.npz")
    np.testing.assert_allclose(found.given.probabilities, passes[:, :, ::-1])
    np.savez(tmp_path / "new.npz", x=np.eye(2), probabilities=passes)
    with pytest.raises(ValueError, match="`classes` must name these"):
        npz.read_new(npz.Settings(), layout, tmp_path / "new.npz")


@pytest.mark.real_data
def test_cifar10h_has_a_majority_that_is_nearly_always_the_label(read, real_data):
    votes = np.load(real_data / "human-labels" / "cifar10h-counts.npy")
    source = read(votes=votes, classes=public.CIFAR_CLASSES)
    labels = public.read_cifar(public.Settings("cifar10"), real_data / "cifar10").rows["label"][
        50_000:
    ]
    assert np.mean(source.rows["label"].to_numpy() == labels.to_numpy()) > 0.99
