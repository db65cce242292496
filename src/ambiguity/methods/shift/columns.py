"""What the checks on new rows share: the columns of the inputs, and how numbers are written."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

Inputs = np.ndarray | Iterable[np.ndarray]  # all rows, or blocks of them
Categories = Mapping[str, Sequence[str]]

IMAGE_SIDE = 32  # of the grid of pixels that stands for a larger image
MOST_VALUES = 1 << 24  # in the rows that a check is fitted on
ENOUGH_ROWS = 2000  # are taken however wide they are
DIGITS = 3


IMAGE_STATISTICS = ("brightness", "contrast", "fine detail")
MIN_CONTRAST = 1e-6  # is added to the contrast, so that a blank image has a logarithm
PIXEL_AXES = (2, 3)


@dataclass(frozen=True)
class Column:
    name: str
    levels: Sequence[str] | None = None  # what a category's indices stand for; None for a number
    is_summary: bool = False  # whether it is one of the `IMAGE_STATISTICS`

    def level(self, index: int) -> str:
        if self.levels is None or index >= len(self.levels):
            return "a new value"
        return f"“{self.levels[index]}”"


def columns_of(
    count: int, names: Sequence[str] | None = None, categories: Categories | None = None
) -> list[Column]:
    if names is None:
        return [Column(f"feature {index}") for index in range(count)]
    return [Column(name, (categories or {}).get(name)) for name in names]


def most_rows(shape: Sequence[int]) -> int:
    """Return how many rows of this shape to fit a check on. Sample them if there are more."""
    if len(shape) == 3:
        shape = [shape[0], min(shape[1], IMAGE_SIDE), min(shape[2], IMAGE_SIDE)]
    return max(ENOUGH_ROWS, MOST_VALUES // max(1, math.prod(shape)))


def reduce_blocks(inputs: Inputs, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return `reduce` of all rows as one array. Each block is reduced before the next is read."""
    if isinstance(inputs, np.ndarray):
        return reduce(inputs)
    return np.concatenate([reduce(block) for block in inputs])


def commonest_levels(column: np.ndarray, most: int) -> np.ndarray:
    """Return the codes of a column's `most` commonest categories, from the commonest down."""
    seen, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return seen[np.argsort(-counts, kind="stable")[:most]]


def flatten_rows(inputs: np.ndarray) -> np.ndarray:
    return inputs.reshape(len(inputs), math.prod(inputs.shape[1:]))


def packed(prefix: str, part: Any) -> dict[str, np.ndarray]:
    """Return the fields of a dataclass of arrays, under names that begin with `prefix`."""
    names = [each.name for each in fields(part)]
    return {f"{prefix}.{name}": np.array(getattr(part, name), order="C") for name in names}


def unpacked(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    start = f"{prefix}."
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}


def format_number(number: float) -> str:
    """Format a number for a sentence, with all its whole digits or three significant ones.

    >>> tuple(map(format_number, [70000.0, 38.2999992, -0.00123456, 1e30]))
    ('70,000', '38.3', '-0.00123', '1e+30')
    """
    if 10 ** (DIGITS - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number:.{DIGITS}g}"


def subsample_pixels(inputs: np.ndarray) -> np.ndarray:
    """Return images as an even grid of their pixels, and other inputs as (N, D).

    Averaging the pixels would hide noise.
    """
    if inputs.ndim != 4:
        return flatten_rows(inputs)
    down, across = (
        np.linspace(0, side - 1, min(side, IMAGE_SIDE)).round().astype(int)
        for side in inputs.shape[2:]
    )
    return inputs[:, :, down[:, None], across]


def image_statistics(images: np.ndarray) -> np.ndarray:
    """Return (N, channels, 3): the pixels' mean, standard deviation and mean absolute gradient."""
    pixels = images.astype(float)
    gradients = np.abs(np.diff(pixels, axis=3, prepend=pixels[..., :1]))
    return np.stack(
        [pixels.mean(PIXEL_AXES), pixels.std(PIXEL_AXES), gradients.mean(PIXEL_AXES)], axis=2
    )


def log_image_statistics(images: np.ndarray) -> np.ndarray:
    """Return `image_statistics` as (N, D), with all but the mean on a logarithmic scale.

    A blank image then lies far from all others.
    """
    statistics = image_statistics(images)
    statistics[:, :, 1:] = np.log(statistics[:, :, 1:] + MIN_CONTRAST)
    return flatten_rows(statistics)
