"""Copies of an image that differ by exposure, a crop, a flip or a turn.

Each image is aligned with its nearest neighbours, by coarse pixels and by embedding, and their fine
detail is correlated. Two are copies if they match far better than either matches its other
neighbours, which is the ratio test of Lowe (2004). So no level of likeness is assumed.
"""

from collections.abc import Iterable
from itertools import product

import numpy as np
from scipy import fft, ndimage
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from ambiguity.methods.pitfalls.trial import linked

SIDE = 64  # pixels, of a thumbnail
PATCH = 24  # points a side, at which the middle of a thumbnail is compared
BAND = (1, 3)  # the Gaussian widths in pixels between which detail lies
COARSE = 10  # spatial frequencies a side, by which neighbours are sought
NEIGHBOURS = 20  # by each view; an image can have fewer copies than this
MAX_RATIO = 1 / 3  # of the mismatch with a copy, to that with the last of those neighbours
# The turns in degrees and the zooms that are tried, each with so many shifts to either side.
ALIGNMENTS = [(0, 1, 1), (0, 0.93, 1), (0, 0.87, 3), (0, 0.8, 4)]
ALIGNMENTS += [(degrees, 1, 0) for degrees in (-15, -10, -5, 5, 10, 15)]


def thumbnails(images: np.ndarray) -> np.ndarray:
    """Return the band-passed detail (N, SIDE²) of images (N, C, H, W), at one local contrast."""
    grey = images.mean(axis=1, dtype=np.float32)
    zooms = np.array([1, *(SIDE / np.array(grey.shape[1:]))])
    grey = ndimage.uniform_filter(grey, np.ceil(1 / zooms).astype(int))  # against aliasing
    grey = ndimage.zoom(grey, zooms, order=1, grid_mode=True, mode="nearest")
    fine, coarse = (ndimage.gaussian_filter(grey, (0, width, width)) for width in BAND)
    contrast = np.sqrt(ndimage.gaussian_filter((fine - coarse) ** 2, (0, BAND[1], BAND[1])))
    contrast += 0.1 * contrast.mean(axis=(1, 2), keepdims=True) + 1e-9  # or noise would be detail
    return ((fine - coarse) / contrast).reshape(len(grey), -1).astype(np.float16)


def copy_codes(details: np.ndarray, embeddings: np.ndarray | None) -> np.ndarray:
    """Return a code for each image, which its copies share, from distinct `thumbnails`."""
    count = len(details)
    if count <= NEIGHBOURS:
        return np.arange(count)
    as_it_is = _sampling_points(0, 1, (0, 0))
    alignments = np.array(list(_alignments()))
    patches = _standardised(details[:, as_it_is]).reshape(count, PATCH, PATCH)
    views = [_spectra(patches), *([] if embeddings is None else [embeddings])]
    neighbours = np.hstack(
        [
            NearestNeighbors(n_neighbors=NEIGHBOURS)
            .fit(normalize(view - view.mean(axis=0)))
            .kneighbors(return_distance=False)
            for view in views
        ]
    )
    mismatch = np.empty(neighbours.shape)  # 1 minus the best correlation
    for image, others in enumerate(neighbours):
        mirrored = np.stack([patches[others], patches[others, ::-1]], axis=1)
        oriented = np.stack([np.rot90(mirrored, turns, (2, 3)) for turns in range(4)], axis=1)
        correlations = oriented.reshape(-1, PATCH**2) @ _standardised(details[image, alignments]).T
        mismatch[image] = 1 - correlations.reshape(len(others), -1).max(axis=1)
    usual = np.sort(mismatch, axis=1)[:, NEIGHBOURS - 1]
    images, ranks = np.nonzero(mismatch < MAX_RATIO * np.minimum(usual[:, None], usual[neighbours]))
    return linked(images, neighbours[images, ranks], count)


def _alignments() -> Iterable[np.ndarray]:
    for degrees, zoom, shifts in ALIGNMENTS:
        for shift in product(np.arange(-shifts, shifts + 1) / 20, repeat=2):
            yield _sampling_points(degrees, zoom, shift)


def _sampling_points(degrees: float, zoom: float, shift: tuple[float, ...]) -> np.ndarray:
    """Return the indices (PATCH²,) of a patch in a thumbnail, which runs from -1 to 1 each way."""
    axis = np.linspace(-0.75, 0.75, PATCH)
    grid = (axis[:, None] + 1j * axis).ravel() * zoom * np.exp(1j * np.radians(degrees))
    pixels = (np.array([grid.real + shift[0], grid.imag + shift[1]]) + 1) * SIDE / 2
    return np.ravel_multi_index(tuple(pixels.astype(int)), (SIDE, SIDE), mode="clip")


def _standardised(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(axis=1, keepdims=True, dtype=np.float32)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def _spectra(patches: np.ndarray) -> np.ndarray:
    """Return the sizes of their coarse cosine coefficients, unchanged by flips and right angles."""
    sizes = np.abs(fft.dctn(patches, axes=(1, 2), norm="ortho")[:, :COARSE, :COARSE])
    transposed = sizes.swapaxes(1, 2)
    return (np.triu(sizes + transposed) + np.tril(abs(sizes - transposed))).reshape(len(sizes), -1)
