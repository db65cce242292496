import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ambiguity.methods.shift.batches import DISTANCE, Reference, ShiftVerdict
from ambiguity.methods.shift.columns import columns_of
from ambiguity.methods.shift.support import Support

NO_OUTPUTS = np.empty((0, 2))


def on_a_line(size, rng, parted=0.0):
    """Four columns follow one level. Parting the last two leaves each column much as it was."""
    level = rng.uniform(-3, 3, (size, 1))
    return level + 0.1 * rng.normal(size=(size, 4)) + parted * np.array([0, 0, 1, -1])


def compare(reference, rows, **options):
    return reference.compare(rows, np.full((len(rows), 2), 0.5), **options)


def test_remote_rows_are_those_that_the_slow_search_finds_and_a_tenth_of_fresh_ones():
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=(2, 1500, 6))
    importance = np.array([0.4, 0.3, 0.1, 0.1, 0.1, 0])
    support = Support.fit(old, columns_of(6), importance, None)
    old_points, new_points = (each / old.std(axis=0) * importance**0.5 for each in (old, new))
    third_nearest = np.sort(cdist(new_points, old_points), axis=1)[:, 2]
    is_remote = support.are_remote(new)
    assert np.mean(is_remote == (third_nearest > support.radius)) > 0.99
    assert is_remote.mean() == pytest.approx(0.1, abs=0.04)


def test_a_batch_between_the_old_rows_is_shifted_as_far_as_the_model_uses_those_columns():
    rng = np.random.default_rng(0)
    old, new = on_a_line(1000, rng), on_a_line(300, rng, parted=0.4)
    found = compare(Reference.fit(old, NO_OUTPUTS, classes=["a", "b"]), new)
    assert (found.verdict, found.differences[0].column) == (ShiftVerdict.SHIFTED, DISTANCE)
    unused = Reference.fit(
        old, NO_OUTPUTS, classes=["a", "b"], importance=np.array([1, 1, 0, 0]) / 2
    )
    assert compare(unused, new).verdict is ShiftVerdict.ALIKE


def test_a_period_may_lie_as_far_off_as_the_old_ones_did_from_each_other():
    rng = np.random.default_rng(0)
    old = np.vstack([on_a_line(200, rng, parted) for parted in [0] * 11 + [-0.6]])
    new = on_a_line(300, rng, parted=0.4)
    periods = np.repeat(np.arange(12), 200)
    assert compare(Reference.fit(old, NO_OUTPUTS, classes=["a", "b"]), new).shifted
    by_period = Reference.fit(old, NO_OUTPUTS, classes=["a", "b"], groups=periods)
    assert not compare(by_period, new).shifted
