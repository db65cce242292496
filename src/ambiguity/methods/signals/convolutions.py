"""Random convolutions: MiniRocket (Dempster, Schmidt and Webb 2021), in NumPy.

A feature is the share of the steps at which a dilated kernel's response lies above a threshold.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

TAPS = 9
# Every kernel with three weights of 2 and six of −1.
KERNELS = np.array(
    [[2 if tap in high else -1 for tap in range(TAPS)] for high in combinations(range(TAPS), 3)],
    np.float32,
)
MOST_DILATIONS = 32
MOST_SUMMED = 9  # channels that one kernel reads
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples spread the thresholds' quantiles evenly
ROUNDING = 1e-5  # is added to a threshold, lest rounding decide about a level stretch
FARTHEST = 1e6  # in standard deviations
BLOCK_VALUES = 1 << 17  # of responses at a time, which so stay in cache
WORD = 8  # booleans that are counted at once


@dataclass(frozen=True)
class Dilated:
    """All kernels at one dilation."""

    dilation: np.ndarray  # one number
    channels: np.ndarray  # (kernels, channels), true for those whose responses a kernel sums
    is_padded: np.ndarray  # (kernels,): whether it also counts the steps at which it overhangs
    thresholds: np.ndarray  # (count, kernels)

    def responses(self, traces: np.ndarray) -> np.ndarray:
        """Return (N, kernels, steps), with the steps rounded up to whole words."""
        rows, _, steps = traces.shape
        dilation = self.dilation.item()
        reach = TAPS // 2 * dilation
        padded = np.pad(traces, [(0, 0), (0, 0), (reach, reach + -steps % WORD)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, steps + -steps % WORD, axis=2)
        taps = np.ascontiguousarray(windows[:, :, ::dilation]).reshape(rows, -1, windows.shape[3])
        weights = (self.channels[:, :, None] * KERNELS[:, None]).reshape(len(KERNELS), -1)
        return weights @ taps  # a product for each row, which rounds alike wherever the row stands

    def __call__(self, traces: np.ndarray) -> np.ndarray:
        """Return the features (N, count · kernels)."""
        steps = traces.shape[2]
        margins = np.where(self.is_padded, 0, TAPS // 2 * self.dilation)[:, None]
        places = np.arange(steps + -steps % WORD)
        is_counted = (margins <= places) & (places < steps - margins)
        thresholds = self.thresholds[:, :, None]
        counts = np.empty((len(traces), *self.thresholds.shape), np.float32)
        at_once = max(1, BLOCK_VALUES // is_counted.size)
        for first in range(0, len(traces), at_once):
            rows = slice(first, first + at_once)
            is_above = self.responses(traces[rows])[:, None] > thresholds
            words = is_above.view(np.uint64) & is_counted.view(np.uint64)
            counts[rows] = np.bitwise_count(words).sum(axis=3, dtype=np.uint32)
        shares = counts / is_counted.sum(axis=1, dtype=np.float32).clip(1)
        return shares.reshape(len(traces), self.thresholds.size)


@dataclass(frozen=True)
class Convolutions:
    centre: np.ndarray  # (channels, 1)
    scale: np.ndarray  # (channels, 1), so that no channel's unit drowns the others
    dilated: tuple[Dilated, ...]

    @classmethod
    def fit(cls, traces: np.ndarray, features: int, random: np.random.Generator) -> Self:
        """Return about `features` of them. Each threshold is a quantile of one trace's response."""
        _, channels, steps = traces.shape
        centre = np.median(traces.mean(axis=2), axis=0)[:, None]
        scale = np.median(traces.std(axis=2), axis=0)[:, None]
        scale = np.where(scale > 0, scale, traces.std(axis=(0, 2))[:, None])
        scaling = cls(centre, np.where(scale > 0, scale, 1), ())
        traces = scaling._scaled(traces)

        per_kernel = max(1, features // len(KERNELS))
        widest = max(1, (steps - 1) / (TAPS - 1))
        choices = np.geomspace(1, widest, min(per_kernel, MOST_DILATIONS)).astype(int)
        dilations = choices[np.arange(per_kernel) % len(choices)]
        dilated: list[Dilated] = []
        for dilation, count in zip(*np.unique(dilations, return_counts=True), strict=True):
            most = min(channels, MOST_SUMMED)
            sizes = ((most + 1) ** random.random((len(KERNELS), 1))).astype(int)
            summed = random.random((len(KERNELS), channels)).argsort(axis=1) < sizes
            is_padded = (np.arange(len(KERNELS)) + len(dilated)) % 2 == 0
            unfitted = Dilated(np.array(dilation), summed, is_padded, np.empty(0))
            levels = (random.random() + GOLDEN_RATIO * np.arange(len(KERNELS) * count)) % 1
            examples = random.integers(len(traces), size=(len(KERNELS), 1))
            thresholds = [
                np.quantile(unfitted.responses(traces[examples[kernel]])[0, kernel, :steps], own)
                for kernel, own in enumerate(levels.reshape(-1, count))
            ]
            fitted = np.ascontiguousarray(np.transpose(thresholds) + ROUNDING, np.float32)
            dilated.append(Dilated(unfitted.dilation, summed, is_padded, fitted))
        return cls(scaling.centre, scaling.scale, tuple(dilated))

    def __call__(self, traces: np.ndarray) -> np.ndarray:
        """Return the features (N, D) of traces without gaps."""
        traces = self._scaled(traces)
        return np.hstack([each(traces) for each in self.dilated])

    def _scaled(self, traces: np.ndarray) -> np.ndarray:
        return ((traces - self.centre) / self.scale).clip(-FARTHEST, FARTHEST).astype(np.float32)
