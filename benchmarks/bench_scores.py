"""`bc_uncertainty` beside a loop of histograms."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ambiguity import bc_uncertainty
from benchmarks.measure import Row, measure
from benchmarks.sizes import sized


def histogram_loop(samples: np.ndarray) -> np.ndarray:
    values = []
    for passes in samples:
        top = np.argsort(-passes.mean(axis=0))[:2]
        first, second = (np.histogram(passes[:, k], bins=100, range=(0, 1))[0] for k in top)
        values.append(np.sqrt(first * second).sum() / len(passes))
    return np.array(values)


def rows(device: str) -> Iterator[Row]:
    if device != "cpu":
        return
    shape = sized(10_000, 100), 100
    samples = np.random.default_rng(0).dirichlet(np.full(10, 0.3), shape).astype(np.float32)
    ours, theirs = (measure(partial(way, samples)) for way in (bc_uncertainty, histogram_loop))
    same = np.isclose(ours.result, theirs.result).mean()
    work, words = "BC, 10,000 × 100 × 10", f"{same:.2%} of values equal"
    yield Row(work, ours, "`np.histogram` per sample", theirs, "20×", words, same > 0.999)
