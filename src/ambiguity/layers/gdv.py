"""The generalised discrimination value: how far labelled points separate by class."""

from typing import Any

import numpy as np
import torch

from ambiguity.arrays import as_codes, as_points
from ambiguity.checks import InputError, listing
from ambiguity.layers.distances import distance_tiles, with_float64
from ambiguity.methods.networks.devices import resolve

COPY_CELLS = 2**22  # copied at a time, so that the input is never held twice in its own type


def gdv(points: Any, labels: Any, *, device: str | torch.device = "cpu") -> float:
    """Mean distance within classes less that between them: 0 if they mix, lower as they part.

    `points` is (N, D), or (N, ...) to be flattened, and `labels` is (N,). Each feature is scaled
    to a standard deviation of ½, and the result is divided by √D, in which constant features
    count. Classes weigh alike whatever their size. Every pair is measured, so time grows as N²·D.

    It rewards compact clusters: classes that wind round each other score near 0 even where a
    classifier separates them. Reference: Metzner et al., Scientific Reports 12, 22121 (2022).

    >>> round(gdv([[0], [0], [1], [1]], ["a", "a", "b", "b"]), 6)
    -1.0
    """
    points = as_points("points", points)
    codes, names = as_codes("labels", labels, len(points))
    sizes = np.bincount(codes)
    if len(names) < 2:
        raise InputError(f"labels must name at least two classes, got only {str(names[0])!r}.")
    if (sizes < 2).any():
        lone = listing(repr(str(name)) for name in names[sizes < 2])
        raise InputError(f"labels must give each class at least two points, got one of {lone}.")
    chosen = with_float64(resolve(device))
    order = np.argsort(codes, kind="stable")
    within, between = _mean_distances(_standardised(points, order), codes[order], chosen)
    return float((within - between) / np.sqrt(points.shape[1]))


def _standardised(points: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The features that vary, as (x − mean) / (2·std) in float64, with the rows in `order`."""
    varies = points.min(axis=0) < points.max(axis=0)
    scaled = np.empty((len(points), varies.sum()))
    step = max(1, COPY_CELLS // points.shape[1])
    for start in range(0, len(points), step):
        scaled[start : start + step] = points[order[start : start + step]][:, varies]
    scaled -= scaled[0].copy()  # exact for a large offset, as subtracting the mean is not
    span = scaled.max(axis=0) - scaled.min(axis=0)
    scaled /= np.where(span > 0, span, 1)  # so that squares neither overflow nor vanish
    scaled -= scaled.mean(axis=0)
    deviation = np.sqrt(np.einsum("nd,nd->d", scaled, scaled) / len(scaled))
    scaled /= np.where(deviation > 0, 2 * deviation, 1)
    return scaled


def _mean_distances(
    points: np.ndarray, codes: np.ndarray, device: torch.device
) -> tuple[float, float]:
    """The mean over classes, and over pairs of classes, of the mean distance. Codes are sorted."""
    classes = int(codes[-1]) + 1
    code = torch.from_numpy(codes).to(device)
    size = torch.from_numpy(np.bincount(codes)[codes]).to(device, torch.float64)  # (N,)
    share = 1 / size
    share_of_others = 1 / (size - 1)
    within, between = torch.zeros(2, dtype=torch.float64, device=device)
    for rows, columns, distances in distance_tiles(points, device):
        orders = 1 if rows == columns else 2  # (i, j) and (j, i)
        if codes[rows][-1] >= codes[columns][0]:  # some class is on both sides
            same = distances * (code[rows, None] == code[columns])
            within += orders * (share[rows] @ same @ share_of_others[columns])
            distances -= same
        between += orders * (share[rows] @ distances @ share[columns])
    return within.item() / classes, between.item() / (classes * (classes - 1))
