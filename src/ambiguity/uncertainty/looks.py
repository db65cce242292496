"""Images as the checks on new rows see them: a grid of pixels, and a few measures of the whole."""

import numpy as np

from ambiguity.uncertainty.columns import IMAGE_SIDE, flat

MEASURES = ("brightness", "contrast", "fine detail")
FLAT = 1e-6  # the contrast of an image that has none, so that it has a logarithm
PLANE = (2, 3)


def thinned(inputs: np.ndarray) -> np.ndarray:
    """Images as an even grid of their pixels; averaging would hide noise. Others as (N, D)."""
    if inputs.ndim != 4:
        return flat(inputs)
    down, across = (
        np.linspace(0, side - 1, min(side, IMAGE_SIDE)).round().astype(int)
        for side in inputs.shape[2:]
    )
    return inputs[:, :, down[:, None], across]


def looks(images: np.ndarray) -> np.ndarray:
    """(N, channels, `MEASURES`): the pixels' mean, spread, and mean step to the next."""
    pixels = images.astype(float)
    steps = np.abs(np.diff(pixels, axis=3, prepend=pixels[..., :1]))
    return np.stack([pixels.mean(PLANE), pixels.std(PLANE), steps.mean(PLANE)], axis=2)


def looks_in_ratios(images: np.ndarray) -> np.ndarray:
    """(N, D): `looks` with the spreads as logarithms, so that a blank image lies far from all."""
    measures = looks(images)
    measures[:, :, 1:] = np.log(measures[:, :, 1:] + FLAT)
    return flat(measures)
