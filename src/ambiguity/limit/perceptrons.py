"""Many small perceptrons, each with its own data, trained as one batched model.

One such network is too small to keep a processor busy: its time goes on starting operations.
Stacked along a first axis of M models, they share that cost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch.nn import functional

from ambiguity.networks.devices import resolve

CPU_MODELS = 10  # in a block, whose activations then stay in the cache
GPU_MODELS = 200
PREDICTED_ROWS = 2048  # at a time

Layers = list[torch.Tensor]  # weights (M, out, in) and biases (M, out, 1), in turn


@dataclass(frozen=True)
class Task:
    """What one model learns from, and the rows that it then predicts."""

    train: np.ndarray  # (N, D)
    labels: np.ndarray  # (N,) codes
    test: np.ndarray  # (N', D)


@dataclass(frozen=True)
class Recipe:
    """A network and its training. The defaults are the paper's perceptron."""

    hidden: tuple[int, ...] = (100,)
    smooth: bool = False  # SiLU, not ReLU
    gain: float = 1.0  # of the first layer at the start; more of it finds finer structure
    steps: tuple[int, ...] = (800,)  # predictions are made after each of these
    batch: int = 200
    rate: float = 0.01
    decay: float = 0.01  # of the weights, as in AdamW
    sparsity: float = 0.0  # group lasso, which switches off the inputs that do not help


def perceptron_logits(
    tasks: Sequence[Task], classes: int, recipe: Recipe, *, seed: int = 0, device: str = "cpu"
) -> list[np.ndarray]:
    """For each task, log probabilities (len(recipe.steps), N', K). Inputs should be standardised.

    Tasks may differ in rows and in features. All random draws are made on the CPU, so that
    devices differ by rounding alone.
    """
    where = resolve(device)
    size = CPU_MODELS if where.type == "cpu" else GPU_MODELS
    logits = []
    for first in range(0, len(tasks), size):
        block = tasks[first : first + size]
        randoms = [np.random.default_rng([seed, first + model]) for model in range(len(block))]
        test = _padded([task.test for task in block]).to(where)
        stages = [
            _predict(layers, test, recipe)
            for layers in _train(block, classes, recipe, randoms, where)
        ]
        by_task = np.stack(stages, axis=1)  # (M, stages, N', K)
        logits += [rows[:, : len(task.test)] for rows, task in zip(by_task, block, strict=True)]
    return logits


# Callers may be inside no_grad or inference_mode; leaving the latter also turns gradients on.
@torch.inference_mode(False)
def _train(
    tasks: Sequence[Task],
    classes: int,
    recipe: Recipe,
    randoms: list[np.random.Generator],
    device: torch.device,
) -> Iterator[Layers]:
    """Adam at a constant rate. Yields running averages of the weights, in place of a schedule."""
    inputs = _padded([task.train for task in tasks]).to(device)  # (M, N, D)
    labels = _padded([task.labels[:, None] for task in tasks]).long().flatten().to(device)
    _, rows, width = inputs.shape
    start = _initial([width, *recipe.hidden, classes], tasks, randoms)
    start[:2] = [layer * recipe.gain for layer in start[:2]]
    weights = torch.cat([layer.flatten() for layer in start]).to(device).requires_grad_()
    average, momentum, energy = (torch.zeros_like(weights) for _ in range(3))

    def as_layers(flat: torch.Tensor) -> Layers:
        parts = flat.split([layer.numel() for layer in start])
        return [part.view_as(layer) for part, layer in zip(parts, start, strict=True)]

    draws = recipe.steps[-1] * recipe.batch
    orders = [
        _epochs(len(task.train), draws, random) + model * rows
        for model, (task, random) in enumerate(zip(tasks, randoms, strict=True))
    ]
    batches = torch.from_numpy(np.stack(orders)).to(device).split(recipe.batch, dim=1)
    for step, batch in enumerate(batches, start=1):
        layers = as_layers(weights)
        logits = _forward(layers, functional.embedding(batch, inputs.view(-1, width)), recipe)
        loss = functional.cross_entropy(logits, labels[batch], reduction="sum") / recipe.batch
        if recipe.sparsity:
            # It grows with time, or it would switch off an interaction before that is found.
            lasso = recipe.sparsity * (step / recipe.steps[-1]) ** 0.5
            loss = loss + lasso * (layers[0].square().sum(dim=1) + 1e-8).sqrt().sum()
        (gradient,) = torch.autograd.grad(loss, weights)
        # By hand, since torch.optim takes longer to import than most of these jobs take to run.
        with torch.no_grad():
            momentum.lerp_(gradient, 0.1)
            energy.lerp_(gradient.square().add_(1e-16), 0.01)
            rate = recipe.rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            weights.mul_(1 - recipe.rate * recipe.decay)
            weights.addcdiv_(momentum, energy.sqrt(), value=-rate)
            average.lerp_(weights, 8 / (step + 7))  # over about the last eighth of the steps
        if step in recipe.steps:
            yield as_layers(average)


def _initial(widths: list[int], tasks: Sequence[Task], randoms: list) -> Layers:
    """Uniform within ±1/√inputs, where the inputs that pad a narrow task do not count."""
    models = []
    for task, random in zip(tasks, randoms, strict=True):
        layers = []
        for inputs, outputs in pairwise([task.train.shape[1], *widths[1:]]):
            layers += [random.uniform(-1, 1, (outputs, n)) / inputs**0.5 for n in (inputs, 1)]
        models.append(layers)
    return [_padded(layer) for layer in zip(*models, strict=True)]


def _epochs(rows: int, draws: int, random: np.random.Generator) -> np.ndarray:
    """`draws` row numbers: one shuffled pass over the rows after another."""
    passes = np.tile(np.arange(rows), (-(-draws // rows), 1))
    return random.permuted(passes, axis=1).ravel()[:draws]


def _forward(layers: Layers, inputs: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    """(M, B, D) to logits (M, K, B). With rows last, even two classes fill the vector units."""
    signal = torch.baddbmm(layers[1], layers[0], inputs.mT)
    for weight, bias in zip(layers[2::2], layers[3::2], strict=True):
        signal = functional.silu(signal) if recipe.smooth else signal.relu_()
        signal = torch.baddbmm(bias, weight, signal)
    return signal


def _predict(layers: Layers, inputs: torch.Tensor, recipe: Recipe) -> np.ndarray:
    blocks = [_forward(layers, block, recipe) for block in inputs.split(PREDICTED_ROWS, dim=1)]
    return torch.cat(blocks, dim=2).log_softmax(dim=1).mT.cpu().numpy()


def _padded(matrices: Sequence[np.ndarray]) -> torch.Tensor:
    """Matrices of any shapes as one float32 tensor, filled up with zeros."""
    stack = np.zeros((len(matrices), *np.max([m.shape for m in matrices], axis=0)), np.float32)
    for padded, matrix in zip(stack, matrices, strict=True):
        padded[: len(matrix), : matrix.shape[1]] = matrix
    return torch.from_numpy(stack)
