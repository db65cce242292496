import gzip

import numpy as np
import pandas as pd
import pytest
import torch

from ambiguity import gdv
from ambiguity.layers import distances
from benchmarks.bench_separability import clusters, scipy_gdv

POINTS, LABELS = clusters(300, 120)  # wide enough for float32 tiles


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(distances, "TILE", {"cpu": 64, "cuda": 128})


HARD = {
    "plain": POINTS,
    "two features": POINTS[:, :2],
    "bytes": (POINTS * 30).astype(np.uint8),
    "signed bytes": (POINTS * 30 - 128).astype(np.int8),
    "booleans": POINTS > 1,
    "large offset": POINTS.astype(float) + 1e9,
    "large integers": (POINTS * 30).astype(np.int64) + 10**12,
    "repeated points": POINTS[LABELS],
    "points repeated across classes": POINTS[np.arange(300) % 7],
    "nearly repeated points": POINTS[LABELS] + 1e-4 * POINTS,
    "an outlier": np.vstack([POINTS[:1] * 1e6, POINTS[1:]]),
    "constant features": np.hstack([POINTS, np.full((300, 50), 0.1)]),
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("kind", HARD)
def test_gdv_agrees_with_scipy(kind, device):
    expected = scipy_gdv(HARD[kind], LABELS)
    assert gdv(HARD[kind], LABELS, device=device) == pytest.approx(expected, abs=1e-6)


@pytest.mark.gpu
def test_cuda_agrees_with_the_cpu(monkeypatch):
    monkeypatch.undo()
    points, labels = clusters(9000, 200)
    assert gdv(points, labels, device="cuda") == pytest.approx(gdv(points, labels), abs=1e-6)


def test_two_points_per_class_at_the_same_place_give_minus_one():
    assert gdv([0, 0, 5, 5], list("aabb")) == pytest.approx(-1)


def test_constant_features_count_as_dimensions():
    assert gdv(np.pad([[0], [0], [5], [5]], [(0, 0), (0, 3)]), list("aabb")) == pytest.approx(-0.5)
    assert gdv(np.ones((4, 3)), list("aabb")) == 0


@pytest.mark.parametrize("seed", range(5))
def test_row_order_label_names_shift_and_scale_change_nothing(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(40), rng.integers(2, 12, size=40))
    points = rng.normal(size=(len(labels), 6)) + rng.normal(size=(40, 6))[labels]
    order, names = rng.permutation(len(labels)), rng.permutation(40).astype(str)
    scale = rng.choice([-1, 1], 6) * 10.0 ** rng.integers(-200, 200, 6)
    moved = (points + rng.normal(size=6) * 1e4) * scale
    assert gdv(moved[order], names[labels][order]) == pytest.approx(scipy_gdv(points, labels))


def test_tensors_frames_and_images_are_taken_alike_and_left_unchanged():
    expected, points = gdv(POINTS, LABELS), POINTS.astype(float)
    assert gdv(torch.tensor(POINTS, requires_grad=True), torch.tensor(LABELS)) == expected
    assert gdv(pd.DataFrame(POINTS), pd.Series(LABELS)) == expected
    assert gdv(points.reshape(300, 10, 12), LABELS) == expected
    assert (points == POINTS).all()


def test_a_caller_s_lower_precision_for_products_is_not_used():
    products = torch.backends.mkldnn.matmul
    before, products.fp32_precision = products.fp32_precision, "bf16"
    try:
        assert gdv(POINTS, LABELS) == pytest.approx(scipy_gdv(POINTS, LABELS), abs=1e-12)
    finally:
        products.fp32_precision = before


@pytest.mark.parametrize(
    ("points", "labels", "message"),
    [
        ([1, 2, 3], ["ill"] * 3, "two classes, got only 'ill'"),
        ([1, 2, 3], ["ill", "ill", "well"], "two points, got one of 'well'"),
        ([1, 2, 3], [0, 1], "each of 3 rows"),
        ([1, 2, 3, np.nan], [0, 0, 1, 1], "finite"),
        ([], [], "rows and features"),
    ],
)
def test_bad_input_is_refused_with_the_cause(points, labels, message):
    with pytest.raises(ValueError, match=message):
        gdv(points, labels)


@pytest.mark.real_data
def test_the_mnist_test_set_gives_the_published_value(real_data, monkeypatch):
    monkeypatch.undo()

    def read(name, header):
        return np.frombuffer(gzip.decompress((real_data / name).read_bytes()), np.uint8)[header:]

    images = read("mnist/t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    assert round(gdv(images, read("mnist/t10k-labels-idx1-ubyte.gz", 8)), 4) == -0.0612
