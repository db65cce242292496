"""The readings of a signal and the search for overlaps, against slow and obvious versions."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from ambiguity.methods.signals.convolutions import KERNELS, Convolutions
from ambiguity.methods.signals.overlaps import overlapping_pairs, recordings
from ambiguity.methods.signals.readings import autocorrelation, filled, spectrum
from benchmarks.signals import SIGNALS

TRACES = np.random.default_rng(0).normal(size=(6, 2, 45)).cumsum(axis=2)


def test_each_convolution_counts_the_steps_above_its_threshold():
    fitted = Convolutions.fit(TRACES, 500, np.random.default_rng(0))
    scaled = (TRACES[0] - fitted.centre) / fitted.scale
    expected = []
    for each in fitted.dilated:
        for thresholds in each.thresholds:
            for number, kernel in enumerate(KERNELS):
                spread = np.zeros(8 * each.dilation + 1)
                spread[:: each.dilation] = kernel
                summed = scaled[each.channels[number]].sum(axis=0)
                response = np.correlate(
                    summed, spread, "same" if each.is_padded[number] else "valid"
                )
                expected.append(np.mean(response > thresholds[number]))
    assert_allclose(fitted(TRACES)[0], expected, atol=1e-6)
    assert np.array_equal(fitted(TRACES[3:4]), fitted(TRACES)[3:4])


def test_the_spectrum_and_the_autocorrelation_are_numpy_s():
    assert_allclose(spectrum(TRACES), np.sqrt(np.abs(np.fft.rfft(TRACES)) / 45))
    trace = TRACES[1, 1]
    expected = [np.corrcoef(trace[:-lag], trace[lag:])[0, 1] for lag in (1, 7)]
    assert_allclose(autocorrelation(TRACES, [1, 7])[1, 1], expected)


def test_gaps_are_bridged():
    traces = np.array([[[np.nan, 1, np.nan, 3, np.nan], [np.nan] * 5]])
    assert filled(traces).tolist() == [[[1, 1, 2, 3, 3], [0] * 5]]


def windows(count, stride, seed):
    recording = lfilter(
        [1], [1, -0.9], np.random.default_rng(seed).normal(size=count * stride + 96)
    )
    return sliding_window_view(recording, 96)[::stride][:count, None]


@pytest.mark.parametrize("stride", [5, 48, 64])
def test_shuffled_windows_are_joined_to_their_recordings_even_if_standardised_and_rounded(stride):
    order = np.random.default_rng(0).permutation(120)
    traces = np.vstack([windows(10, stride, seed) for seed in range(12)])[order]
    traces = (traces - traces.mean(axis=2, keepdims=True)) / traces.std(axis=2, keepdims=True)
    codes = recordings(overlapping_pairs(traces.round(5)), np.zeros(120, int))
    assert np.array_equal(codes[:, None] == codes, order[:, None] // 10 == order // 10)


def test_a_recording_that_holds_a_whole_class_is_cut_into_blocks_of_time():
    order = np.random.default_rng(0).permutation(200)
    codes = recordings(overlapping_pairs(windows(200, 24, seed=0)[order]), np.zeros(200, int))
    assert len(set(codes)) == 10
    assert np.count_nonzero(np.diff(codes[np.argsort(order)])) < 30


def test_signals_that_are_only_alike_do_not_overlap():
    drawn = [draw(np.random.default_rng(0), 200)[0] for draw in SIGNALS.values()]
    squares = np.sign(np.sin(np.arange(200)[:, None, None] + np.arange(96) / 5))
    for traces in [*drawn, windows(200, 96, seed=0), squares, np.zeros((50, 1, 96))]:
        assert not overlapping_pairs(traces).size
