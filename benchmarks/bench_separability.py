"""GDV beside SciPy's distances, and MDS beside scikit-learn's."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.manifold import MDS

from ambiguity.layers.gdv import gdv
from ambiguity.layers.mds import mds
from benchmarks.measure import Row, measure
from benchmarks.sizes import sized


def clusters(size: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten overlapping classes behind a ReLU, like a hidden layer's output."""
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=size)
    points = rng.standard_normal((size, features), dtype=np.float32)
    points += rng.standard_normal((10, features), dtype=np.float32)[labels]
    return np.maximum(points, 0, out=points), labels


def scipy_gdv(points: np.ndarray, labels: np.ndarray) -> float:
    """The definition, in float64."""
    x = np.asarray(points, dtype=np.float64)
    varies = np.ptp(x, axis=0) > 0
    x = (x - x.mean(axis=0)) / (2 * np.where(varies, x.std(axis=0), np.inf))
    classes = [x[labels == label] for label in np.unique(labels)]
    within = np.mean([pdist(one).mean() for one in classes])
    between = np.mean([cdist(one, other).mean() for one, other in combinations(classes, 2)])
    return float((within - between) / np.sqrt(x.shape[1]))


def scipy_stress(points: np.ndarray, plane: np.ndarray) -> float:
    wanted = pdist(points)
    return float(np.linalg.norm(pdist(plane) - wanted) / np.linalg.norm(wanted))


def sklearn_mds(points: np.ndarray) -> np.ndarray:
    return MDS(init="classical_mds", random_state=0).fit_transform(points)


def rows(device: str) -> Iterator[Row]:
    points, labels = clusters(sized(10_000, 100), 784)
    ours = measure(partial(gdv, points, labels, device=device))
    peer = measure(partial(scipy_gdv, points, labels), repeats=1)
    gap = abs(ours.result - peer.result)
    yield Row("GDV, 10,000 × 784", ours, "SciPy", peer, "8×", f"{gap:.0e} apart", gap < 1e-5)

    for size in sized((2000, 5000), (50,)):
        points, _ = clusters(size, 64)
        ours = measure(partial(mds, points, device=device))
        peer = measure(partial(sklearn_mds, points), repeats=1)
        mine, theirs = scipy_stress(points, ours.result), scipy_stress(points, peer.result)
        stresses = f"stress {mine:.5f} against {theirs:.5f}"
        yield Row(
            f"MDS, {size:,} × 64", ours, "scikit-learn", peer, "10×", stresses, mine <= theirs
        )


def large(device: str) -> Iterator[Row]:
    points, labels = clusters(100_000, 784)
    ours = measure(partial(gdv, points, labels, device=device), repeats=1)
    yield Row("GDV, 100,000 × 784", ours, target="under 2 GB")
