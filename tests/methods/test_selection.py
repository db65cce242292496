"""Selecting cases to label, against the slow obvious version and on pools with planted copies."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ambiguity.checks import InputError
from ambiguity.methods.selection import RADII, select_cases, shortlist, spacing


def pool(rng, size, width=6, classes=3):
    points = rng.normal(size=(size, width))
    return softmax(2 * points @ rng.normal(size=(width, classes)), axis=1), points


def by_margin(probabilities):
    ordered = np.sort(probabilities, axis=1)
    return np.argsort(ordered[:, -1] - ordered[:, -2])


def slowly(probabilities, points, count):
    distances = cdist(points, points)
    chosen = []
    for radius in [*np.multiply(RADII, spacing(points)), -1]:
        for row in by_margin(probabilities):
            if row not in chosen and all(distances[row, other] > radius for other in chosen):
                chosen.append(row)
    return chosen[:count]


@pytest.mark.parametrize("seed", range(8))
def test_it_equals_the_slow_version_for_dense_and_sparse_points(seed):
    rng = np.random.default_rng(seed)
    probabilities, points = pool(rng, rng.integers(2, 600), width=rng.choice([1, 2, 10]))
    half = len(points) // 2
    points[:half] = points[-half:] + rng.choice([0, 0.01, 0.2], (half, 1))
    count = rng.integers(1, 1.3 * len(points))
    expected = slowly(probabilities, points, count)
    assert select_cases(probabilities, points, count).tolist() == expected
    assert select_cases(probabilities, sparse.csr_matrix(points), count).tolist() == expected


@pytest.mark.parametrize("width", [5, 50])
@pytest.mark.parametrize("noise", [0, 0.03])
def test_of_many_copies_of_the_most_doubtful_cases_one_each_is_taken(width, noise):
    rng = np.random.default_rng(0)
    probabilities, points = pool(rng, 1000, width)
    order = by_margin(probabilities)
    originals = np.concatenate([np.arange(1000), order[:10].repeat(400)])
    copied = points[originals] + noise * rng.normal(size=(len(originals), width))
    chosen = originals[select_cases(probabilities[originals], copied, 50)]
    assert len(set(chosen)) == 50
    assert set(chosen) <= set(order[:100])


def test_without_copies_and_in_many_dimensions_it_is_margin_sampling():
    probabilities, points = pool(np.random.default_rng(0), 500, width=40)
    points[0] = 1e9  # an outlier sets no scale
    assert select_cases(probabilities, points, 30).tolist() == list(by_margin(probabilities)[:30])


def test_exact_copies_come_last_and_every_case_comes_once():
    probabilities, points = pool(np.random.default_rng(0), 40)
    chosen = select_cases(np.tile(probabilities, (3, 1)), np.tile(points, (3, 1)), 1000)
    assert sorted(chosen) == list(range(120))
    assert sorted(chosen[:40] % 40) == list(range(40))


def test_neither_the_unit_nor_the_origin_of_the_points_counts():
    probabilities, points = pool(np.random.default_rng(0), 400, width=2)
    chosen = select_cases(probabilities, points, 60)
    assert np.array_equal(chosen, select_cases(probabilities, 1e-9 * points, 60))
    assert np.array_equal(chosen, select_cases(probabilities, points + 1e9, 60))


def test_another_doubt_sets_the_order_and_points_without_coordinates_leave_it():
    probabilities, _ = pool(np.random.default_rng(0), 6)
    doubt = np.array([3, 9, 0, 7, 1, 2], np.uint8)
    assert select_cases(probabilities, np.empty((6, 0)), 3, doubt=doubt).tolist() == [1, 3, 0]


def test_ties_do_not_favour_the_first_rows_and_are_broken_alike_each_time():
    points = np.random.default_rng(0).normal(size=(1000, 20))
    chosen = select_cases(np.ones((1000, 1)), points, 100)
    assert 30 < np.sum(chosen < 500) < 70
    assert np.array_equal(chosen, select_cases(np.ones((1000, 1)), points, 100))


@pytest.mark.parametrize("size", [0, 1, 2])
def test_a_tiny_pool_is_given_whole(size):
    probabilities, points = pool(np.random.default_rng(0), size)
    assert sorted(select_cases(probabilities, points, 5)) == list(range(size))
    assert shortlist(probabilities, 5).tolist() == list(range(size))


def test_the_shortlist_has_the_most_doubtful_and_enough_others_where_those_are_copies():
    probabilities, points = pool(np.random.default_rng(0), 20_000)
    order = by_margin(probabilities)
    listed = shortlist(probabilities, 20)
    assert len(set(listed)) == len(listed) == 2000
    assert set(order[:1000]) < set(listed)

    originals = np.concatenate([np.arange(20_000), order[:1].repeat(5000)])
    listed = originals[shortlist(probabilities[originals], 20)]
    chosen = listed[select_cases(probabilities[listed], points[listed], 20)]
    assert len(set(chosen)) == 20
    assert set(chosen) <= set(order[:2000])


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"count": 0}, "count"),
        ({"probabilities": np.ones(4)}, r"shape \(N, K\)"),
        ({"points": np.ones((3, 2))}, r"shape \(4, D\)"),
        ({"points": sparse.csr_array(np.full((4, 2), np.nan))}, "finite"),
        ({"doubt": np.ones(3)}, "each of 4 rows"),
        ({"doubt": np.full(4, np.nan)}, "finite"),
    ],
)
def test_bad_arguments_are_named(changed, message):
    sound = {"probabilities": np.full((4, 2), 0.5), "points": np.eye(4), "count": 2}
    with pytest.raises(InputError, match=message):
        select_cases(**sound | changed)
