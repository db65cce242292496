"""Which columns and arrays are a signal."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_breast_cancer, load_digits

from ambiguity.methods.signals.recognition import signal_of_array, signal_of_table
from benchmarks.signals import numbered_table, outlines, spectra, wrists

RANDOM = np.random.default_rng(0)
WALKS = RANDOM.normal(size=(80, 40)).cumsum(axis=1)
NOISE = RANDOM.normal(size=(300, 60))


@pytest.mark.parametrize("draw", [outlines, wrists, spectra])
def test_a_channel_of_any_kind_of_signal_is_recognised(draw):
    values = draw(np.random.default_rng(0), 40)[0][:, 0]
    assert signal_of_array(values) == {"signal": list(range(values.shape[1]))}


@pytest.mark.parametrize(
    "values",
    [
        NOISE,
        NOISE + NOISE[:, :1] * np.linspace(0.2, 3, 60),  # one factor, in order of its loadings
        numbered_table(RANDOM, 300)[0][:, 0],
        np.digitize(WALKS, [-3, -1, 1, 3]),  # answers on a scale of five
        load_digits().data,
        load_breast_cancer().data,
        WALKS[:, :12],
        RANDOM.integers(256, size=(20, 12, 60), dtype=np.uint8),
        gaussian_filter(RANDOM.normal(size=(50, 32, 96)), (0, 2, 2)),
    ],
)
def test_tables_with_numbered_columns_and_images_are_no_signal(values):
    assert signal_of_array(values) == {}
    assert signal_of_array(values, is_sure=True)


@pytest.mark.parametrize("channels", [3, 32])
def test_channels_may_come_first_or_last(channels):
    values = RANDOM.normal(size=(20, channels, 50)).cumsum(axis=2)
    for given in (values, values.swapaxes(1, 2)):
        places = list(signal_of_array(given).values())
        assert np.array_equal(given.reshape(20, -1)[:, places], values)


@pytest.mark.parametrize("pattern", ["t{}", "{}", "ch2_{:03}", "{}.5 nm", "t{}_x", "V.{}"])
def test_columns_are_taken_in_the_order_of_their_numbers_and_others_are_left(pattern):
    order = RANDOM.permutation(40)
    names = ["age", *map(pattern.format, order), *(f"q{index}" for index in range(60))]
    values = np.hstack([NOISE[:80, :1], WALKS[:, order], NOISE[:80]])
    (places,) = signal_of_table(values, names).values()
    assert np.array_equal(values[:, places], WALKS)


def test_interleaved_columns_are_several_channels():
    traces = np.stack([WALKS, WALKS[::-1]], axis=1)
    values = traces.swapaxes(1, 2).reshape(80, -1)
    found = signal_of_table(values, [f"acc{axis}_{step}" for step in range(40) for axis in (1, 2)])
    assert np.array_equal(values[:, list(found.values())], traces)
