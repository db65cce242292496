"""Invented signals with overlapping classes, as (N, channels, steps) and labels."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

Drawn = tuple[np.ndarray, np.ndarray]


def outlines(random: np.random.Generator, size: int, steps: int = 400) -> Drawn:
    """The distance of a leaf's edge from its middle, from anywhere on. Teeth tell four kinds."""
    labels = random.integers(4, size=size)
    angles = np.linspace(0, 2 * np.pi, steps, endpoint=False) + random.uniform(0, 7, (size, 1))
    lobes = np.array([3, 3, 5, 5])[labels, None]
    teeth = np.array([24, 30, 24, 30])[labels, None] + random.integers(-4, 5, (size, 1))
    radii = random.uniform(0, 0.4, (size, 1)) * np.cos(lobes * angles)
    radii += 0.05 * np.abs(np.sin(teeth * angles / 2))
    radii += gaussian_filter1d(random.normal(0, 1, radii.shape), steps / 30, mode="wrap")
    radii += random.normal(0, 0.005, radii.shape)
    return ((radii - radii.mean(1, keepdims=True)) / radii.std(1, keepdims=True))[:, None], labels


def wrists(random: np.random.Generator, size: int, steps: int = 200) -> Drawn:
    """Three axes of a watch that is worn at any angle. Pace and jerks tell three activities."""
    labels = random.integers(3, size=size)
    pace = np.array([0.2, 0.3, 0.3])[labels] * random.lognormal(0, 0.15, size)
    phases = pace[:, None] * np.arange(steps) + random.uniform(0, 7, (size, 1))
    jerks = np.array([0.1, 0.1, 0.5])[labels, None] * random.uniform(0, 2, (size, 1))
    swing = np.sin(phases) + jerks * np.sin(3 * phases)
    axis, gravity = random.normal(size=(2, size, 3, 1))
    return gravity + axis * swing[:, None] + random.normal(0, 0.5, (size, 3, steps)), labels


def spectra(random: np.random.Generator, size: int, steps: int = 200) -> Drawn:
    """Twelve broad bands on a sloping baseline. The height of one narrow band tells two classes."""
    labels = random.integers(2, size=size)
    places = np.linspace(0, 1, steps)
    bands = np.exp(-(((places - np.linspace(0.05, 0.95, 12)[:, None]) / 0.06) ** 2))
    values = (
        random.lognormal(0, 0.3, (size, 12)) @ bands + random.normal(0, 0.3, (size, 1)) * places
    )
    heights = 0.02 * (labels + random.normal(0, 0.3, size))
    values += heights[:, None] * np.exp(-(((places - 0.4) / 0.02) ** 2))
    return (values + random.normal(0, 0.005, values.shape))[:, None], labels


def numbered_table(random: np.random.Generator, size: int, steps: int = 60) -> Drawn:
    """No signal: blocks of five related columns, of which three tell two classes."""
    factors = random.normal(size=(size, steps // 5))
    labels = factors[:, 0] * factors[:, 1] + factors[:, 2] > 0
    return (factors.repeat(5, axis=1) + random.normal(size=(size, steps)))[:, None], labels * 1


SIGNALS = {each.__name__: each for each in (outlines, wrists, spectra, numbered_table)}
