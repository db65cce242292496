"""Each quick way to apply the stack gives what the slow, obvious one gives."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction.text import HashingVectorizer

from ambiguity.methods.stack import tokens
from ambiguity.methods.stack.fitted import KERNEL_TIP, Kernel, Mixture
from ambiguity.methods.stack.trees import forest_arrays

PIECES = [
    "a",
    "The",
    "cat",
    "ΟΔΟΣ",
    "İz",
    "ß",
    "1.5",
    "?",
    "!",
    "_",
    "-",
    ".",
    ". ",
    ". ",
    " ",
    " ",
]
PIECES += ["\n", "\t", "\u00a0", "\u2028", "e\u0301"]


@pytest.mark.parametrize("seed", range(3))
def test_counting_by_sentences_and_words_is_hashing_each_whole_text(seed):
    random = np.random.default_rng(seed)
    texts = ["", *("".join(random.choice(PIECES, random.integers(40))) for _ in range(200))]
    options = {"n_features": tokens.BLOCK, "alternate_sign": False, "norm": None}
    kinds = (tokens.WORDS, tokens.CHARACTERS)
    expected = sparse.hstack([HashingVectorizer(**options, **k).transform(texts) for k in kinds])
    found = tokens.count_tokens([texts])
    assert found.dtype == np.float32
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected.tocsr(), part))


def test_a_kernel_is_laplaces_of_scipys_distances():
    random = np.random.default_rng(0)
    landmarks, weights = random.normal(size=(30, 4)), random.random((30, 3))
    points = np.vstack([landmarks, random.normal(size=(100, 4)), np.full((1, 4), 1e4)])
    kernel = Kernel(landmarks, np.array(2.0), weights, np.zeros(3), floor=np.full(3, 1e-6))
    values = np.exp(-np.hypot(cdist(points, landmarks), 2 * KERNEL_TIP) / 2)
    np.testing.assert_allclose(kernel.logits(points), np.log((values @ weights).clip(1e-6)))


def test_a_mixture_sums_each_classs_own_components():
    random = np.random.default_rng(0)
    points, coefficients = random.normal(size=(20, 2)), random.normal(size=(6, 6))
    x, y = points.T
    logs = coefficients @ [x * x, x * y, x, y * y, y, np.ones(20)]
    expected = [logsumexp(own, axis=0) for own in (logs[:3], logs[3:4], logs[4:])]
    mixture = Mixture(coefficients, np.array([3, 1, 2]), np.zeros(3))
    np.testing.assert_allclose(mixture.logits(points), np.transpose(expected), atol=1e-10)


@pytest.mark.parametrize("classes", [2, 6])
def test_a_forest_reaches_scikit_learns_leaves(classes):
    random = np.random.default_rng(0)
    points = random.normal(size=(300, 3)).astype(np.float32)
    trees = ExtraTreesRegressor(4, random_state=0).fit(points, random.random((300, classes)))
    forest = forest_arrays([tree.tree_ for tree in trees.estimators_], np.ones(classes) / classes)
    leaves = forest._leaves(points).reshape(300, 4) - forest.roots
    np.testing.assert_array_equal(leaves, trees.apply(points))
