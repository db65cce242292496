import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import integrate, stats

from ambiguity import bc_uncertainty, uncertainty_scores
from ambiguity.methods.scoring import condensed, scores
from ambiguity.methods.scoring.scores import histograms


def draw(seed, rows=40, passes=30, classes=5):
    rng = np.random.default_rng(seed)
    return np.stack([rng.dirichlet(a, passes) for a in rng.uniform(0.2, 4, (rows, classes))])


def slow_scores(passes, bins):
    mean = passes.mean(0)
    order = np.argsort(-mean)
    counts = [np.histogram(passes[:, k], bins, (0, 1))[0] for k in order]
    overlaps = [np.sqrt(counts[0] * other).sum() / len(passes) for other in counts[1:]]
    first, second = (stats.norm(mean[k], passes[:, k].std()) for k in order[:2])
    grid = np.linspace(-3, 4, 20001)
    return {
        "predicted": order[0],
        "bc": overlaps[0],
        "bc_max": max(overlaps),
        "bc_gaussian": integrate.trapezoid(np.sqrt(first.pdf(grid) * second.pdf(grid)), grid),
        "variance": passes.var(0).mean(),
        "entropy": stats.entropy(mean),
        "mutual_information": stats.entropy(mean) - stats.entropy(passes, axis=1).mean(),
        "doubt": 1 - mean.max(),
    }


@pytest.mark.parametrize(("seed", "bins", "classes"), [(0, 100, 5), (1, 7, 2), (2, 1, 12)])
def test_every_score_equals_its_slow_definition(seed, bins, classes, monkeypatch):
    monkeypatch.setattr(condensed, "BLOCK", 2000)
    monkeypatch.setattr(scores, "BLOCK", 1000)  # so that rivals are compared a few at a time
    samples = draw(seed, classes=classes)
    table = uncertainty_scores(samples, bins=bins)
    for row, passes in zip(table.to_dict("records"), samples, strict=True):
        assert row == pytest.approx(slow_scores(passes, bins), abs=1e-9)
    assert np.array_equal(bc_uncertainty(samples, bins=bins), table["bc"])


@pytest.mark.parametrize("bins", [3, 10, 49, 100])
def test_values_on_an_edge_fall_where_numpy_puts_them(bins):
    values = np.concatenate([np.arange(101) / 100, np.linspace(0, 1, bins + 1)])
    assert np.array_equal(histograms(values[None], bins)[0], np.histogram(values, bins, (0, 1))[0])


def test_certainty_scores_zero_and_a_coin_toss_one():
    table = uncertainty_scores([[[1, 0]] * 4, [[1, 0], [0, 1]] * 2])
    assert table.iloc[0].tolist() == [0] * 8
    expected = [0, 1, 1, 1, 0.25, np.log(2), np.log(2), 0.5]
    assert table.iloc[1].tolist() == pytest.approx(expected)


def test_scores_ignore_the_order_of_passes_and_classes():
    samples = draw(3)
    one, other = (uncertainty_scores(s) for s in (samples, samples[:, ::-1, ::-1]))
    np.testing.assert_allclose(one.iloc[:, 1:], other.iloc[:, 1:], atol=1e-12)
    assert np.array_equal(one["predicted"], 4 - other["predicted"])


def test_cutting_classes_changes_only_bc_max():
    samples = draw(4, classes=12)
    cut = scores.score(scores.condense(samples, keep=3), bins=20)
    assert np.isnan(cut.pop("bc_max")).all()
    whole = uncertainty_scores(samples, bins=20)
    for name, values in cut.items():
        np.testing.assert_allclose(values, whole[name], atol=1e-12)


def test_without_bins_only_the_overlaps_of_histograms_are_null():
    found = scores.score(scores.condense(draw(4)), bins=0)
    assert {name for name, values in found.items() if np.isnan(values).any()} == {"bc", "bc_max"}


def test_tensors_of_any_precision_are_accepted():
    samples = torch.tensor(draw(5), requires_grad=True)
    expected = uncertainty_scores(draw(5))["doubt"]
    for dtype, tolerance in [(torch.float32, 1e-6), (torch.bfloat16, 5e-3)]:
        doubt = uncertainty_scores(samples.to(dtype))["doubt"]
        np.testing.assert_allclose(doubt, expected, atol=tolerance)


@pytest.mark.parametrize("function", [bc_uncertainty, uncertainty_scores])
@pytest.mark.parametrize(
    ("samples", "bins", "message"),
    [
        (np.log(draw(0)), 100, "logits"),
        (draw(0).swapaxes(1, 2), 100, "sum to 1"),
        (np.where(np.arange(40)[:, None, None] == 7, np.nan, draw(0)), 100, "NaN.*row 7"),
        (draw(0)[0, 0], 100, r"\(N, T, K\)"),
        (np.ones((3, 4, 1)), 100, "at least 2 classes"),
        (draw(0)[:0], 100, "shape"),
        (draw(0).astype(str), 100, "real numbers"),
        (draw(0), 0, "bins must"),
        (draw(0), 10**9, "at most"),
    ],
)
def test_bad_input_is_refused_with_its_cause(function, samples, bins, message):
    with pytest.raises(ValueError, match=message):
        function(samples, bins=bins)


def test_without_passes_only_the_scores_of_the_mean_are_given():
    samples = draw(0)
    of_passes, of_means = uncertainty_scores(samples), uncertainty_scores(samples.mean(axis=1))
    known = ["predicted", "entropy", "doubt"]
    np.testing.assert_allclose(of_means[known], of_passes[known])
    assert of_means.drop(columns=known).isna().all(axis=None)
    assert list(of_means) == list(of_passes)


def test_scoring_loads_neither_torch_nor_snakemake():
    code = "import sys, ambiguity; ambiguity.bc_uncertainty([[[1, 0]]]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "snakemake"} & set(loaded)
