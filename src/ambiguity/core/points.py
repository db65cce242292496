"""A model's inputs of any kind as points, among which near copies lie close together."""

from math import prod

import numpy as np
import pandas as pd
from scipy import sparse

from ambiguity.datasets.dataset import Layout, joined
from ambiguity.methods.encoding import fit_standard_encoding
from ambiguity.methods.selection import Points
from ambiguity.methods.stack.tokens import count_tokens

LARGEST = 1e100  # stands in for anything larger, so that squares stay finite
MOST_STEPS = 32  # along each side of an image


def as_points(layout: Layout, inputs: np.ndarray, texts: pd.DataFrame | None) -> Points:
    """Return a point (N, D) for each of the model's inputs. Only those of one call compare.

    Numbers are standardised, categories are one-hot encoded, and images are shrunk. Free text is
    its encoder's vector, or else its TF-IDF, and counts as much as all other columns together.
    """
    if not inputs.size:
        return np.zeros((len(inputs), 0))
    if layout.is_image:
        return _shrunk(inputs)
    inputs = inputs.reshape(len(inputs), prod(layout.shape))
    categorical = layout.indices(layout.categories)
    is_number = np.ones(inputs.shape[1], bool)
    is_number[categorical + layout.indices([*layout.texts, *layout.opinion.values()])] = False
    is_number[inputs.shape[1] - layout.embedded :] = False
    columns = [_standardised(inputs[:, is_number])]
    if categorical:
        columns.append(_without_empty_columns(count_tokens((), inputs[:, categorical])))
    parts = [_side_by_side(columns)]
    if (vectors := layout.vectors(inputs)) is not None:
        parts.append(vectors.astype(float))
    elif layout.texts and texts is not None:
        parts.append(_tf_idf(joined(texts[layout.texts].fillna(""))))
    return _side_by_side([_of_unit_variance(part) for part in parts])


def _shrunk(images: np.ndarray) -> np.ndarray:
    """Return the means over a grid of patches, which also hide a shift by a few pixels."""
    rows, columns = (
        np.linspace(0, side, min(side, MOST_STEPS), endpoint=False).astype(int)
        for side in images.shape[2:]
    )
    areas = np.outer(np.diff([*rows, images.shape[2]]), np.diff([*columns, images.shape[3]]))
    points = np.empty((len(images), images.shape[1] * areas.size), np.float32)
    for point, image in zip(points, images, strict=True):
        sums = np.add.reduceat(np.add.reduceat(image, rows, axis=1, dtype=float), columns, axis=2)
        point[:] = (sums / areas).ravel()
    return points


def _standardised(numbers: np.ndarray) -> np.ndarray:
    numbers = numbers.astype(float).clip(-LARGEST, LARGEST)
    return fit_standard_encoding([numbers])(numbers)


def _tf_idf(texts: list[str]) -> Points:
    """The stack's `Vocabulary` drops the tokens of a single row, which here tell rows apart."""
    from sklearn.feature_extraction.text import TfidfTransformer  # only texts need it

    counts = _without_empty_columns(count_tokens([texts]))
    if not counts.nnz:
        return counts
    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts))


def _without_empty_columns(counts: sparse.csr_array) -> sparse.csr_array:
    used, columns = np.unique(counts.indices, return_inverse=True)
    shape = (counts.shape[0], len(used))
    return sparse.csr_array((counts.data.astype(float), columns, counts.indptr), shape)


def _of_unit_variance(points: Points) -> Points:
    """Return the points, scaled so that the variances of their coordinates sum to 1."""
    count = points.shape[0]
    second_moment = (points * points).sum() / count
    variance = second_moment - np.sum((points.sum(axis=0) / count) ** 2)
    is_constant = variance <= 1e-12 * second_moment
    return points * (0 if is_constant else variance**-0.5)


def _side_by_side(parts: list[Points]) -> Points:
    if any(map(sparse.issparse, parts)):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.hstack(parts)
