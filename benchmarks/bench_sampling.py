"""`sample` beside a loop of 100 passes, and `bc_uncertainty` beside a loop of histograms."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

import ambiguity
from ambiguity.networks.architectures import made_bayesian
from benchmarks.measure import Row, measure
from benchmarks.networks import agreement, cifar_cnn, loop_of_passes, mnist_cnn

PASSES = 100


def histogram_loop(samples: np.ndarray) -> np.ndarray:
    values = []
    for passes in samples:
        top = np.argsort(-passes.mean(axis=0))[:2]
        first, second = (np.histogram(passes[:, k], bins=100, range=(0, 1))[0] for k in top)
        values.append(np.sqrt(first * second).sum() / len(passes))
    return np.array(values)


def rows(device: str) -> Iterator[Row]:
    torch.manual_seed(0)
    on_cpu = device == "cpu"
    for name, model, shape, count, target in [
        ("mnist-cnn", mnist_cnn(), (1, 28, 28), 1000, "6×"),
        ("cifar-cnn", cifar_cnn(), (3, 32, 32), 1000, "90×"),
        ("Bayes by Backprop", made_bayesian(mnist_cnn()), (1, 28, 28), 500, "3×"),
    ]:
        inputs = torch.randn(count if on_cpu else 10_000, *shape, device=device)
        loop = partial(loop_of_passes, model.to(device), inputs)
        batches = (64, 256) if on_cpu else (1000, 10_000)
        batch = min(batches, key=lambda size: measure(partial(loop, 1, size)).seconds)
        theirs = measure(partial(loop, PASSES, batch), repeats=1)
        ours = measure(partial(ambiguity.sample, model, inputs, passes=PASSES))
        words, agrees = agreement(ours.result, theirs.result)
        work = f"Sampling, {name}, N = {len(inputs):,}"
        yield Row(work, ours, "a loop of passes", theirs, target if on_cpu else "", words, agrees)

    if on_cpu:
        samples = np.random.default_rng(0).dirichlet(np.full(10, 0.3), (10_000, PASSES))
        samples = samples.astype(np.float32)
        ours = measure(partial(ambiguity.bc_uncertainty, samples))
        theirs = measure(partial(histogram_loop, samples))
        same = np.isclose(ours.result, theirs.result).mean()
        words = f"{same:.2%} of values equal"
        yield Row(
            "BC, 10,000 × 100 × 10",
            ours,
            "`np.histogram` per sample",
            theirs,
            "20×",
            words,
            same > 0.999,
        )
