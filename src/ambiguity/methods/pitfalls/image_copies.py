"""Copies of an image that differ by exposure, a crop, a flip or a turn.

Each image is aligned with its nearest neighbours, by coarse pixels and by embedding, and their fine
detail is correlated. Two are copies if they match far better than either matches its other
neighbours, which is the ratio test of Lowe (2004). So no level of likeness is assumed.
"""

from collections.abc import Iterable
from itertools import pairwise, product, starmap

import numpy as np
from scipy import fft, ndimage
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from ambiguity.methods.pitfalls.trial import linked

SIDE = 64  # pixels, of a thumbnail
PATCH = 24  # points a side, at which the middle of a thumbnail is compared
BAND = (1, 3)  # the Gaussian widths in pixels between which detail lies
COARSE = 10  # spatial frequencies a side, by which neighbours are sought
NEIGHBOURS = 32  # by each view
# A copy has at most this share of the mismatch of the neighbour that comes so many ranks after it.
MAX_RATIO = 1 / 3
RANKS_APART = 12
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
    if count <= 1 + RANKS_APART:
        return np.arange(count)
    alignments = np.array(list(_alignments()))
    patches = _standardised(details[:, _sampling_points(0, 1, (0, 0))]).reshape(-1, PATCH, PATCH)
    views = [_spectra(patches), *([] if embeddings is None else [embeddings])]
    neighbours = min(NEIGHBOURS, count - 1)
    graphs = [kneighbors_graph(normalize(view - view.mean(axis=0)), neighbours) for view in views]
    graph = graphs[0] + graphs[-1]
    match = (graph + graph.T).tocsr()  # its entries become 2 plus the best correlations
    for image, entries in enumerate(starmap(slice, pairwise(match.indptr))):
        others = patches[match.indices[entries]]
        mirrored = np.stack([others, others[:, ::-1]], axis=1)
        oriented = np.stack([np.rot90(mirrored, turns, (2, 3)) for turns in range(4)], axis=1)
        correlations = oriented.reshape(-1, PATCH**2) @ _standardised(details[image, alignments]).T
        match.data[entries] = 2 + correlations.reshape(len(others), -1).max(axis=1)
    match = match.maximum(match.T)  # either image may be the crop
    limits = np.array([_copy_limit(3 - own) for own in np.split(match.data, match.indptr[1:-1])])
    pairs = match.tocoo()
    are_copies = 3 - pairs.data < np.minimum(limits[pairs.row], limits[pairs.col])
    return linked(pairs.row[are_copies], pairs.col[are_copies], count)


def _copy_limit(mismatches: np.ndarray) -> float:
    """Return the mismatch below which an image's neighbours are its copies."""
    mismatches = np.sort(mismatches)
    limits = MAX_RATIO * mismatches[RANKS_APART:]
    return float(limits[mismatches[:-RANKS_APART] < limits].max(initial=0))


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
