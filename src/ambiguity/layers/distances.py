"""All distances between points, a tile at a time, so that no N × N matrix is needed."""

from collections.abc import Iterator

import numpy as np
import torch

TILE = {"cpu": 512, "cuda": 4096}  # rows and columns: what fits the cache, what fills a GPU
CLOSE = 1e-3  # |x − y|² / (|x|² + |y|²), below which float32 loses too many digits
WIDE = 100  # with fewer features, the products are not where the time goes

Tile = tuple[slice, slice, torch.Tensor]


def with_float64(device: torch.device) -> torch.device:
    """The CPU stands in for Apple's GPUs, which have no float64."""
    return device if device.type in TILE else torch.device("cpu")


def distance_tiles(points: np.ndarray, device: torch.device) -> Iterator[Tile]:
    """(rows, columns, distances) for the tiles on and above the diagonal, of centred points.

    A tile on the diagonal holds each of its pairs twice. Distances come from matrix products,
    which cancel for close points: in float32, repeated ones would lie 1e-4 of the data's spread
    apart. So a tile is computed in float32 only if it has no close pair.
    """
    x = torch.from_numpy(points).to(device)  # (N, D), float64
    squares = torch.einsum("nd,nd->n", x, x)
    size = TILE[device.type]
    blocks = [slice(start, start + size) for start in range(0, len(x), size)]
    try_float32 = _float32_pays(x)
    for place, rows in enumerate(blocks):
        for columns in blocks[place:]:
            sums = squares[rows, None] + squares[columns]
            if try_float32 and rows != columns:
                tile = sums.float().addmm_(x[rows].float(), x[columns].float().T, alpha=-2)
                if tile.sub(sums.float(), alpha=CLOSE).min() > 0:
                    yield rows, columns, tile.sqrt_().double()
                    continue
            tile = sums.addmm_(x[rows], x[columns].T, alpha=-2)
            if rows == columns:
                tile.fill_diagonal_(0)
            yield rows, columns, tile.clamp_(min=0).sqrt_()


def _float32_pays(x: torch.Tensor) -> bool:
    """On a CPU, with many features, unless the caller has let PyTorch round products further."""
    precision = torch.backends.mkldnn.matmul.fp32_precision  # type: ignore[attr-defined]
    return x.is_cpu and x.shape[1] >= WIDE and precision in ("none", "ieee")
