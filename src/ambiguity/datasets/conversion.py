"""Inputs of one data set as those of another, for a model that was trained on the other."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Layout
from ambiguity.datasets.tables.numerals import SIGNS
from ambiguity.datasets.tables.spellings import known_spellings, means_missing

WHITE = 255  # in 8 bits
OTHER_SCALE = 10  # pixels that reach this many times as far, or as little, are on another scale

Convert = Callable[[np.ndarray], np.ndarray]


def converter(given: Layout, wanted: Layout) -> Convert:
    """Features and categories match by name, and pixels get the scale that is wanted.

    A gap that training hid is filled by a donor that the row's own values choose, so that a row
    always gets the same answer.
    """
    convert = _converter(given, wanted)
    if not wanted.donors:
        return convert

    def convert_and_fill(inputs: np.ndarray) -> np.ndarray:
        inputs = convert(inputs)
        draws = pd.util.hash_pandas_object(pd.DataFrame(inputs, dtype=float), index=False)
        return with_gaps_filled(inputs, wanted, draws.to_numpy())

    return convert_and_fill


def with_gaps_filled(inputs: np.ndarray, layout: Layout, draws: np.ndarray) -> np.ndarray:
    """Hot-deck imputation from the layout's `donors`, among which whole numbers (N,) choose."""
    inputs = inputs.copy()
    for index, (name, donors) in zip(
        layout.indices(layout.donors), layout.donors.items(), strict=True
    ):
        is_gap = gaps_in(inputs[:, index], name, layout)
        inputs[is_gap, index] = np.take(donors, (draws[is_gap] % len(donors)).astype(int))
    return inputs


def gaps_in(values: np.ndarray, name: str, layout: Layout) -> np.ndarray:
    """Which of a feature's values are missing, or are a category that says so."""
    categories = enumerate(layout.categories.get(name, []))
    codes = [code for code, category in categories if means_missing(category) or category == "?"]
    return np.isnan(values) | np.isin(values, codes)


def _converter(given: Layout, wanted: Layout) -> Convert:
    if given.features and wanted.features and given != wanted:
        return _by_name(given, wanted)
    if wanted.left_out and given != wanted:
        whole = replace(wanted, shape=[wanted.shape[0] + len(wanted.left_out)], left_out=[])
        convert = _converter(given, whole)
        return lambda inputs: np.delete(convert(inputs), wanted.left_out, axis=1)
    reshape = _reshaping(given, wanted)
    factor = _pixel_factor(given, wanted) if given.is_image or wanted.is_image else 1
    if factor == 1:
        return reshape
    if wanted.dtype == "uint8":
        return lambda inputs: np.round(reshape(inputs) * factor).astype(np.uint8)
    return lambda inputs: (reshape(inputs) * factor).astype(wanted.dtype)


def _reshaping(given: Layout, wanted: Layout) -> Convert:
    is_grey_for_colour = given.shape == [1, *wanted.shape[1:]] and given.shape != wanted.shape
    if wanted.is_image and is_grey_for_colour:
        return lambda inputs: inputs.repeat(wanted.shape[0], axis=1)
    one_is_flat = 1 in (len(given.shape), len(wanted.shape))
    if given.shape != wanted.shape and not (
        one_is_flat and prod(given.shape) == prod(wanted.shape)
    ):
        raise InputError(
            f"The model takes inputs of shape {tuple(wanted.shape)}, and these have "
            f"{tuple(given.shape)}. For images, give both data sets the same `size` and `colour`."
        )
    return lambda inputs: inputs.reshape(len(inputs), *wanted.shape)


def _pixel_factor(given: Layout, wanted: Layout) -> float:
    """8-bit pixels and those from 0 to 1 become each other. Any other scale is refused."""
    given_span = _span(given)
    wanted_span = _span(wanted)
    if given_span is None or wanted_span is None or given.dtype == wanted.dtype == "uint8":
        return 1
    if _is_eight_bit(wanted) and _is_within_one(given_span):
        return WHITE
    if given.dtype == "uint8" and given_span[1] > 1 and _is_within_one(wanted_span):
        return 1 / WHITE
    given_reach = max(map(abs, given_span))
    wanted_reach = max(map(abs, wanted_span))
    too_large = given_reach > OTHER_SCALE * wanted_reach
    too_small = 0 < given_reach < wanted_reach / OTHER_SCALE and given.dtype != "uint8"
    if too_large or too_small or (wanted.dtype == "uint8" and given_span[0] < 0):
        raise InputError(
            f"The model takes pixels from {wanted_span[0]:.3g} to {wanted_span[1]:.3g}, and these "
            f"run from {given_span[0]:.3g} to {given_span[1]:.3g}. Give them the same scale."
        )
    return 1


def _span(layout: Layout) -> list[float] | None:
    return layout.span or ([0, WHITE] if layout.dtype == "uint8" else None)


def _is_within_one(span: list[float]) -> bool:
    return span[0] >= 0 and 0 < span[1] <= 1


def _is_eight_bit(layout: Layout) -> bool:
    """Masks and counts come as bytes too, but leave the upper half of the values unused."""
    return layout.dtype == "uint8" and (layout.span is None or layout.span[1] > WHITE / 2)


def _by_name(given: Layout, wanted: Layout) -> Convert:
    names = pd.Index(wanted.features)
    order = pd.Index(given.features).get_indexer(names)
    if (order < 0).any():
        raise InputError(
            f"The model needs features that these data lack: {listing(names[order < 0])}."
        )
    if unlike := [name for name in names if _kind(name, given) != _kind(name, wanted)]:
        raise InputError(
            f"These features are of different kinds, such as numbers and text: {listing(unlike)}."
        )
    for name in names.intersection(list(given.units)):
        unit = given.units[name]
        usual = wanted.units.get(name, unit if unit in SIGNS else "no unit")
        if unit != usual:
            raise InputError(f"The column {name!r} has the unit {unit}, and training had {usual}.")
    recoding = {
        names.get_loc(name): _codes(given.categories[name], categories)
        for name, categories in wanted.categories.items()
    }

    def convert(inputs: np.ndarray) -> np.ndarray:
        inputs = inputs[:, order]
        for index, codes in recoding.items():
            inputs[:, index] = codes[np.nan_to_num(inputs[:, index], nan=-1).astype(int)]
        return inputs

    return convert


def _kind(name: str, layout: Layout) -> tuple[bool, ...]:
    return tuple(name in each for each in (layout.categories, layout.texts, layout.dates))


def _codes(given: list[str], wanted: list[str]) -> np.ndarray:
    """Each given category's wanted index, one past the last if it has none; and NaN at -1."""
    spellings = known_spellings(given, wanted)
    codes = pd.Index(wanted).get_indexer([spellings.get(name, name) for name in given])
    return np.append(np.where(codes < 0, len(wanted), codes), np.nan)
