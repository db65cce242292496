"""Traces as features that do not depend on when something happens in them.

The spectrum and the autocorrelation are those of Metzner et al. (2022). Stored models rely on what
these functions compute, so to compute something else, add a function.
"""

from collections.abc import Sequence

import numpy as np
from scipy.fft import rfft

MOST_BANDS = 128
MOST_LAGS = 48
LARGEST = 1e15  # stands in for anything larger, so that squares stay finite in float32
MOST_STRETCHES = 18  # of all channels together, unless the channels are more
STRETCHES = 8  # of one channel, at most
SUMMARIES = ("standard deviation", "roughness", "share missing")


def filled(traces: np.ndarray) -> np.ndarray:
    """Return the traces as floats, with a straight line across each gap, and level at the ends."""
    traces = traces.astype(float).clip(-LARGEST, LARGEST)
    steps = np.arange(traces.shape[-1])
    for index in np.argwhere(np.isnan(traces).any(axis=-1)):
        trace = traces[tuple(index)]
        known = steps[~np.isnan(trace)]
        trace[:] = np.interp(steps, known, trace[known]) if len(known) else 0
    return traces


def spectrum(traces: np.ndarray, most_bands: int = MOST_BANDS) -> np.ndarray:
    """Return (..., bands): the root of the Fourier transform's magnitude, in bands of equal width.

    A band has the root mean square of its frequencies' magnitudes. The mean is a band of its own.
    """
    power = np.abs(rfft(traces, norm="forward")) ** 2
    starts = np.unique(np.linspace(1, power.shape[-1], most_bands, endpoint=False).astype(int))
    starts = np.append(0, starts)
    widths = np.diff(starts, append=power.shape[-1])
    return (np.add.reduceat(power, starts, axis=-1) / widths) ** 0.25


def usual_lags(steps: int) -> list[int]:
    """Return every short lag and ever fewer long ones, up to half of the steps."""
    return np.unique(np.geomspace(1, max(1, steps // 2), MOST_LAGS).round()).astype(int).tolist()


def autocorrelation(traces: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """Return (..., lags): Pearson's coefficient of each trace with itself, `lag` steps later."""
    traces = traces - traces.mean(axis=-1, keepdims=True)
    columns = []
    for lag in lags:
        early = traces[..., :-lag]
        late = traces[..., lag:]
        count = traces.shape[-1] - lag
        # A whole trace sums to 0, so each part sums to minus what it leaves out.
        early_sum = -traces[..., -lag:].sum(axis=-1)
        late_sum = -traces[..., :lag].sum(axis=-1)
        covariance = np.vecdot(early, late) - early_sum * late_sum / count
        early_spread = np.vecdot(early, early) - early_sum**2 / count
        late_spread = np.vecdot(late, late) - late_sum**2 / count
        columns.append(
            covariance / np.sqrt((early_spread * late_spread).clip(np.finfo(float).tiny))
        )
    return np.stack(columns, axis=-1).clip(-1, 1)


def stretches(channels: int, steps: int) -> list[slice]:
    """Return the few equal parts of a channel by which it is described to a person."""
    count = int(np.clip(MOST_STRETCHES // channels, 1, min(STRETCHES, steps)))
    edges = np.linspace(0, steps, count + 1).round().astype(int).tolist()
    return list(map(slice, edges, edges[1:]))


def summaries(traces: np.ndarray) -> np.ndarray:
    """Return (N, channels, stretches + 3): the mean of each stretch, and then the `SUMMARIES`.

    Roughness is the mean absolute change from step to step, over the standard deviation.
    """
    missing = np.isnan(traces).mean(axis=2)
    traces = filled(traces)
    means = [traces[:, :, part].mean(axis=2) for part in stretches(*traces.shape[1:])]
    deviation = traces.std(axis=2)
    roughness = np.abs(np.diff(traces)).mean(axis=2) / deviation.clip(np.finfo(float).tiny)
    return np.stack([*means, deviation, roughness, missing], axis=2)
