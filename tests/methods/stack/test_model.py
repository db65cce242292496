"""The stack as a model to keep."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer

from ambiguity.methods.stack.fitted import Forest
from ambiguity.methods.stack.fitting import fit_stack
from ambiguity.methods.stack.folds import split_into_folds
from ambiguity.methods.stack.learners import fit_committees
from ambiguity.methods.stack.model import Stack
from ambiguity.methods.stack.passes import PASSES
from ambiguity.methods.stack.tokens import CHARACTERS, WORDS, Vocabulary, count_tokens
from benchmarks import holes


def patients(rows, seed):
    """A dose, an incomplete noise and a site; and class 1's chance, which site 2 raises."""
    random = np.random.default_rng(seed)
    dose, noise = random.normal(size=(2, rows))
    site = random.integers(4, size=rows)
    chance = expit(3 * dose + 3 * (site == 2))
    noise[random.random(rows) < 0.2] = np.nan
    return np.column_stack([dose, noise, site]), (random.random(rows) < chance).astype(int), chance


def all_passes(out_of_fold):
    """Return them in the order in which the rows were given."""
    return np.concatenate(list(out_of_fold.pass_blocks()))[np.argsort(out_of_fold.rows)]


@pytest.fixture(scope="module")
def fitted():
    features, labels, _ = patients(1200, seed=0)
    features[:3, 0] = [1e30, -1e300, np.inf]
    return fit_stack(features, labels, classes=3, categorical=[2])


def test_the_mean_of_the_passes_is_the_true_posterior_despite_missing_values_and_outliers(fitted):
    stack, out_of_fold = fitted
    features, _, chance = patients(500, seed=1)
    passes = stack.passes(features)
    assert (passes.shape, passes.dtype) == ((500, PASSES, 3), np.float32)
    assert passes.sum(axis=2) == pytest.approx(1)
    assert not passes[:, :, 2].any()  # a class without rows
    assert np.abs(passes[:, :, 1].mean(axis=1) - chance).mean() < 0.05
    held_out = all_passes(out_of_fold).mean(axis=1, dtype=float)
    assert np.abs(held_out[:, 1] - patients(1200, seed=0)[2]).mean() < 0.05
    assert held_out == pytest.approx(out_of_fold.probabilities(), abs=1e-6)
    assert passes.mean(axis=1, dtype=float) == pytest.approx(
        stack.probabilities(features), abs=1e-6
    )


def test_members_differ_on_new_rows_and_out_of_fold(fitted):
    stack, out_of_fold = fitted
    for passes in (stack.passes(patients(50, seed=1)[0]), all_passes(out_of_fold)):
        assert np.median(passes[:, :, 1].std(axis=1)) > 1e-4


def test_a_rows_passes_depend_on_that_row_alone(fitted):
    stack, _ = fitted
    features, _, _ = patients(700, seed=1)
    features[:2] = [[np.nan, -np.inf, 99], [1e308, 0, np.nan]]
    whole = stack.passes(features)
    order = np.random.default_rng(0).permutation(700)
    assert np.isfinite(whole).all()
    assert np.array_equal(stack.passes(features[order]), whole[order])
    assert np.array_equal(stack.passes(features[333:334]), whole[333:334])
    assert stack.passes(features[:0]).shape == (0, PASSES, 3)


def test_stored_arrays_predict_the_same_without_torch_or_scikit_learn(fitted, tmp_path):
    stack, _ = fitted
    features, _, _ = patients(20, seed=1)
    np.savez(tmp_path / "stack.npz", allow_pickle=False, **stack.to_arrays())
    np.save(tmp_path / "rows.npy", features)
    script = f"""
import sys, numpy as np
from ambiguity.methods.stack.model import Stack
stack = Stack.from_arrays(np.load({str(tmp_path / "stack.npz")!r}))
np.save({str(tmp_path / "passes.npy")!r}, stack.passes(np.load({str(tmp_path / "rows.npy")!r})))
assert not {{"torch", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert np.array_equal(np.load(tmp_path / "passes.npy"), stack.passes(features))


def test_stored_tokens_and_a_stored_pretrained_model_are_read_by_their_released_names():
    none = np.zeros(0, int)
    encoding = ("numeric", "fill", "gaps", "flagged_columns", "flagged_categories")
    committee = {f"encoding/{name}": none for name in encoding} | {
        "counts": [5, 5],
        "token_view/vocabulary/hashes": [7],
        "token_view/vocabulary/rarities": [2.0, 3.0],
        "token_view/learners/0/weights": [[0.0, 1.5]],
        "token_view/learners/0/biases": [0.0, 0.0],
        "opinion/columns": [1, 2],
        "opinion/priors": [0.5, 0.5],
    }
    pooling = {"weights": [1.0, 1.0], "biases": [0.0, 0.0], "noise": [0.0], "priors": [0.5, 0.5]}
    arrays = {"known": [True, True], "tokenised": [0]}
    for prefix, part in [("committees/0", committee), ("members/0", pooling), ("pooling", pooling)]:
        arrays |= {f"{prefix}/{name}": values for name, values in part.items()}
    stack = Stack.from_arrays({name: np.array(values) for name, values in arrays.items()})
    rows = [[category, np.log(0.2), np.log(0.8)] for category in (7, 8)]
    assert stack.passes(rows)[:, 0, 1] == pytest.approx([expit(np.log(4) + 1.5), 0.8])
    assert set(stack.to_arrays()) == set(arrays)


def test_out_of_fold_passes_cannot_recognise_a_group():
    random = np.random.default_rng(0)
    groups = np.arange(120).repeat(4)
    features = random.normal(size=(120, 3))[groups]
    labels = groups % 2
    passes = all_passes(fit_stack(features, labels, classes=2, groups=groups)[1])
    assert np.mean(passes.mean(axis=1).argmax(axis=1) == labels) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("labels", "groups"),
    [
        ([0, 1], None),
        ([1] * 6, [0] * 6),
        ([0] * 6 + [2] * 5 + [1], [0] * 6 + [1] * 6),
        (np.arange(260) % 250, None),
    ],
    ids=["two rows", "one class and group", "two groups with classes of their own", "many classes"],
)
def test_the_least_data_still_gives_probabilities(labels, groups):
    features = np.column_stack([labels, np.full(len(labels), np.nan), np.ones(len(labels))])
    stack, out_of_fold = fit_stack(features, labels, classes=250, categorical=[2], groups=groups)
    stored = Stack.from_arrays(stack.to_arrays())
    for passes in (all_passes(out_of_fold), stored.passes(features)):
        assert passes.shape == (len(labels), PASSES, 250)
        assert passes.sum(axis=2) == pytest.approx(1)


def test_signal_in_directions_of_low_variance_is_found():
    features, labels = holes.spreads(np.random.default_rng(0), rows=1500)
    stack, _ = fit_stack(features[:600], labels[:600], classes=3)
    ours = stack.passes(features[600:]).mean(axis=1).argmax(axis=1) == labels[600:]
    peer = QuadraticDiscriminantAnalysis().fit(features[:600], labels[:600])
    assert ours.mean() > peer.score(features[600:], labels[600:]) - 0.03


def test_many_classes_get_trees_only_where_a_linear_learner_is_not_far_better():
    def has_trees(features, labels):
        (committee, *_) = fit_committees(split_into_folds(features, labels))
        return any(isinstance(each, Forest) for view in committee.views for each in view.learners)

    rng = np.random.default_rng(0)
    labels = np.arange(500) % 25
    assert not has_trees(
        0.6 * rng.normal(size=(25, 80))[labels] + rng.normal(size=(500, 80)), labels
    )
    assert has_trees(rng.choice([-1, 1], (500, 1)) * (labels[:, None] + 1.0), labels)


def test_tf_idf_is_scikit_learns():
    texts = ["red fish, blue fish", "one fish two fish", "red one", "blue two, red two"] * 2
    counts = count_tokens([texts])
    ours = Vocabulary.fit(counts, most=10_000)(counts).toarray()
    kinds = [TfidfVectorizer(sublinear_tf=True, **kind) for kind in (WORDS, CHARACTERS)]
    theirs = np.hstack([kind.fit_transform(texts).toarray() for kind in kinds])
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-5)
