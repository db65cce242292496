import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.manifold import smacof
from sklearn.metrics import pairwise_distances

from ambiguity import mds
from ambiguity.layers import distances
from ambiguity.layers.mds import align, stress
from benchmarks.bench_separability import clusters, scipy_stress

POINTS = clusters(200, 16)[0].astype(float)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(distances, "TILE", {"cpu": 64, "cuda": 128})


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_points_on_a_tilted_plane_keep_their_distances(scale):
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(150, 2)) @ rng.normal(size=(2, 9)) + 1e4) * scale
    assert pdist(mds(points)) / scale == pytest.approx(pdist(points) / scale, abs=1e-4)


@pytest.mark.parametrize(
    "points",
    [POINTS, POINTS[np.arange(200) % 30], np.vstack([POINTS[:1] * 100, POINTS[1:]])],
    ids=["clusters", "repeated points", "an outlier"],
)
def test_stress_is_no_higher_than_that_of_scikit_learn_s_smacof(points):
    start = PCA(2, random_state=0).fit_transform(points)
    theirs, _ = smacof(pairwise_distances(points), init=start, n_init=1, eps=1e-6)
    assert scipy_stress(points, mds(points)) <= scipy_stress(points, theirs) * (1 + 1e-6)


def test_stress_agrees_with_scipy():
    assert stress(POINTS, POINTS[:, :2]) == pytest.approx(scipy_stress(POINTS, POINTS[:, :2]))


@pytest.mark.parametrize("points", [[[1, 2]], [[1, 2], [1, 2]], [[0, 0], [3, 4]], [[0], [1], [5]]])
def test_the_smallest_inputs_are_drawn_exactly(points):
    plane = mds(points)
    assert plane.shape == (len(points), 2)
    assert pdist(plane) == pytest.approx(pdist(points))
    assert stress(points, plane) == pytest.approx(0, abs=1e-6)


def test_the_same_seed_gives_the_same_picture_and_the_input_is_unchanged():
    points = POINTS.copy()
    assert (mds(points, seed=3) == mds(POINTS, seed=3)).all()
    assert (points == POINTS).all()


def test_too_many_points_are_refused_before_any_work():
    with pytest.raises(ValueError, match=r"at most 30,000 rows, got 1,000,000.*sample"):
        mds(np.zeros((1_000_000, 1)))


def test_alignment_undoes_a_mirrored_turn_despite_an_outlier():
    reference = POINTS[:, :2]
    turned = reference @ np.array([[0.6, 0.8], [0.8, -0.6]]) + 7
    turned[0] = [1e6, -1e6]
    assert align(turned, reference)[1:] == pytest.approx(reference[1:])


@pytest.mark.gpu
def test_cuda_finds_a_picture_as_true_as_the_cpu_s():
    points, _ = clusters(1000, 32)
    on_gpu, on_cpu = mds(points, device="cuda"), mds(points)
    assert scipy_stress(points, on_gpu) == pytest.approx(scipy_stress(points, on_cpu), rel=1e-3)
    assert np.corrcoef(pdist(on_gpu), pdist(on_cpu))[0, 1] > 0.99
