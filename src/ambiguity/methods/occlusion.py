"""Why a model gave its answer for an image: the parts that move it, and the images most like it.

The map is one of occlusion sensitivity (Zeiler and Fergus 2014), which needs nothing of a model
but its probabilities.
"""

from collections.abc import Callable
from itertools import product

import numpy as np

CELLS = 6  # along each side of a map
WINDOW = 2  # cells along each side of what is covered, so a small mark lies whole within one window
LEAST_PROBABILITY = 1e-30
LEAST_FALL = 0.05  # in log odds; a part that moves the answer less is not named
PLACES = (
    ("upper left", "top", "upper right"),
    ("left", "middle", "right"),
    ("lower left", "bottom", "lower right"),
)


def occlusion_map(
    ask: Callable[[np.ndarray], np.ndarray], image: np.ndarray, answer: int
) -> np.ndarray:
    """Return (CELLS, CELLS): by how much the answer's log odds fall when each cell is covered.

    `ask` gives the probabilities (N, K) of images (N, C, H, W). A window is covered in the image's
    median colour, and each cell gets the mean over the windows that it lies in.
    """
    corners = list(product(range(CELLS - WINDOW + 1), repeat=2))
    rows, columns = (
        np.linspace(0, side, CELLS + 1).round().astype(int) for side in image.shape[1:]
    )
    colour = np.median(image, axis=(1, 2), keepdims=True)
    versions = np.repeat(image[None], 1 + len(corners), axis=0)  # the first stays whole
    is_covered = np.zeros((len(corners), CELLS, CELLS))
    for version, cells, (top, left) in zip(versions[1:], is_covered, corners, strict=True):
        version[:, rows[top] : rows[top + WINDOW], columns[left] : columns[left + WINDOW]] = colour
        cells[top : top + WINDOW, left : left + WINDOW] = 1
    probabilities = ask(versions).astype(float).clip(LEAST_PROBABILITY)
    # The others are summed, as float32 rounds a sure answer's own probability to 1.
    others = np.delete(probabilities, answer, axis=1).sum(axis=1)
    log_odds = np.log(probabilities[:, answer] / others)
    falls = log_odds[0] - log_odds[1:]
    return np.tensordot(falls, is_covered, axes=1) / is_covered.sum(axis=0)


def place_in_words(falls: np.ndarray) -> str | None:
    """Return the ninth of the image that a map points to, or None if no part speaks for it."""
    if falls.max() < LEAST_FALL:
        return None
    row, column = np.unravel_index(falls.argmax(), falls.shape)
    return PLACES[row * len(PLACES) // CELLS][column * len(PLACES) // CELLS]


def nearest(vector: np.ndarray, others: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `others` (N, D) whose cosine with the vector is highest."""
    others = others.astype(np.float32, copy=False)
    lengths = np.linalg.norm(others, axis=1)
    similarity = others @ vector.astype(np.float32) / np.where(lengths > 0, lengths, 1)
    return np.argsort(-similarity, kind="stable")[:count]
