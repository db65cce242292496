"""A one-dimensional Gaussian kernel density estimate, tabulated so that a look-up costs O(1)."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt

# The grid's step follows the bandwidth, not the range, so heavy tails cost no accuracy. Nor do
# they cost much memory: N values span at most 2√N standard deviations.
BINS_PER_BANDWIDTH = 16
REACH = 10 * BINS_PER_BANDWIDTH  # bins; from there on a kernel is under 2e-22 of its peak


@dataclass(frozen=True)
class Density:
    start: float
    step: float
    table: np.ndarray  # log density at start, start + step, …

    def log_at(self, values: np.ndarray) -> np.ndarray:
        """Log density. Beyond the table it falls as the outermost kernel does."""
        position = (values - self.start) / self.step
        inside = np.clip(position, 0, len(self.table) - 1)
        left = np.minimum(inside.astype(np.intp), len(self.table) - 2)
        level = self.table[left] + (inside - left) * (self.table[left + 1] - self.table[left])
        return level + _log_kernel(np.abs(position - inside) + REACH) - _log_kernel(REACH)


def scott_bandwidth(spread: float, count: int) -> float:
    return spread * count ** (-1 / 5)


def binned_density(values: np.ndarray, bandwidth: float) -> Density:
    """Share each value between its two nearest grid points, and convolve with the kernel."""
    step = bandwidth / BINS_PER_BANDWIDTH
    lowest = values.min()
    position = (values - lowest) / step
    left = position.astype(np.intp)
    share = position - left
    bins = left.max() + 2
    counts = np.bincount(left, weights=1 - share, minlength=bins)
    counts += np.bincount(left + 1, weights=share, minlength=bins)
    # Not by FFT, whose rounding noise would swamp the tails.
    sums = np.convolve(counts, np.exp(_log_kernel(np.arange(-REACH, REACH + 1))))
    # In a gap that no kernel reaches, the nearest value alone decides.
    table = _log_kernel(distance_transform_edt(np.pad(counts, REACH) == 0))
    np.log(sums, out=table, where=sums > 0)
    table -= np.log(len(values) * bandwidth * np.sqrt(2 * np.pi))
    return Density(lowest - REACH * step, step, table)


def _log_kernel(bins: np.ndarray | int) -> np.ndarray:
    return -0.5 * np.square(bins / BINS_PER_BANDWIDTH)
