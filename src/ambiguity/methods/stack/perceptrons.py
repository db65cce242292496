"""Many small perceptrons, each with its own data, trained as one batched model.

One such network is too small to keep a processor busy: its time goes on starting operations.
Stacked along a first axis of M models, they share that cost.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch.nn import functional

from ambiguity.methods.networks.devices import resolve
from ambiguity.methods.stack.fitted import Network
from ambiguity.methods.stack.views import Examples, Task

CPU_MODELS = 10  # in a block, whose activations then stay in the cache
GPU_MODELS = 200
PREDICTED_ROWS = 2048  # at a time
# The weight of a new step in Adam's running means, 1 − β₁ and 1 − β₂.
MOMENTUM_RATE = 0.1
ENERGY_RATE = 0.01
EPSILON = 1e-8  # keeps a root, and its slope, finite at 0
AVERAGED_PART = 8  # the weights are averaged over about the last eighth of the steps

Layers = list[torch.Tensor]  # weights (M, out, in) and biases (M, out, 1), in turn
AnyExamples = TypeVar("AnyExamples", bound=Examples)


@dataclass(frozen=True)
class PerceptronSettings:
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
    tasks: Sequence[Task],
    classes: int,
    settings: PerceptronSettings,
    *,
    seed: int = 0,
    device: str = "cpu",
) -> list[np.ndarray]:
    """For each task, log probabilities (len(settings.steps), N', K). Inputs should be standardised.

    Tasks may differ in rows and in features. All random draws are made on the CPU, so that
    devices differ by rounding alone.
    """
    where = resolve(device)
    logits = []
    for block, randoms in _blocks(tasks, seed, where):
        test = _padded([task.test for task in block]).to(where)
        stages = [
            _predict(layers, test, settings)
            for layers in _train(block, classes, settings, randoms, where)
        ]
        by_task = np.stack(stages, axis=1)  # (M, stages, N', K)
        logits += [rows[:, : len(task.test)] for rows, task in zip(by_task, block, strict=True)]
    return logits


def fit_networks(
    examples: Sequence[Examples],
    settings: PerceptronSettings,
    *,
    seed: int = 0,
    device: str = "cpu",
) -> list[list[Network]]:
    """For each set of examples, its network after each of `settings.steps`, which are `smooth`."""
    where = resolve(device)
    classes = max(own.labels.max() for own in examples) + 1
    networks = []
    for block, randoms in _blocks(examples, seed, where):
        stages = [
            [_network(layers, model, own) for model, own in enumerate(block)]
            for layers in _train(block, classes, settings, randoms, where)
        ]
        networks += [list(own) for own in zip(*stages, strict=True)]
    return networks


def _blocks(
    examples: Sequence[AnyExamples], seed: int, device: torch.device
) -> Iterator[tuple[Sequence[AnyExamples], list[np.random.Generator]]]:
    """The models that train together, and the random numbers of each."""
    size = CPU_MODELS if device.type == "cpu" else GPU_MODELS
    for first in range(0, len(examples), size):
        block = examples[first : first + size]
        yield block, [np.random.default_rng([seed, first + model]) for model in range(len(block))]


def _network(layers: Layers, model: int, examples: Examples) -> Network:
    """One of the models, without the inputs and classes that only the others have."""
    weights = [layer[model].cpu().numpy().T for layer in layers[::2]]
    biases = [layer[model, :, 0].cpu().numpy() for layer in layers[1::2]]
    classes = examples.labels.max() + 1
    weights[0] = weights[0][: examples.train.shape[1]]
    weights[-1] = weights[-1][:, :classes]
    biases[-1] = biases[-1][:classes]
    return Network(tuple(part.copy() for part in weights), tuple(part.copy() for part in biases))


# Callers may be inside no_grad or inference_mode; leaving the latter also turns gradients on.
@torch.inference_mode(mode=False)
def _train(
    examples: Sequence[Examples],
    classes: int,
    settings: PerceptronSettings,
    randoms: list[np.random.Generator],
    device: torch.device,
) -> Iterator[Layers]:
    """Adam at a constant rate. Yields running averages of the weights, in place of a schedule."""
    inputs = _padded([own.train for own in examples]).to(device)  # (M, N, D)
    labels = _padded([own.labels[:, None] for own in examples]).long().flatten().to(device)
    _, rows, width = inputs.shape
    start = _initial([*settings.hidden, classes], examples, randoms)
    start[:2] = [layer * settings.gain for layer in start[:2]]
    weights = torch.cat([layer.flatten() for layer in start]).to(device).requires_grad_()
    optimiser = _AveragedAdam(weights, settings)

    def as_layers(flat: torch.Tensor) -> Layers:
        parts = flat.split([layer.numel() for layer in start])
        return [part.view_as(layer) for part, layer in zip(parts, start, strict=True)]

    draws = settings.steps[-1] * settings.batch
    orders = [
        _epochs(len(own.train), draws, random) + model * rows
        for model, (own, random) in enumerate(zip(examples, randoms, strict=True))
    ]
    batches = torch.from_numpy(np.stack(orders)).to(device).split(settings.batch, dim=1)
    for step, batch in enumerate(batches, start=1):
        layers = as_layers(weights)
        logits = _forward(layers, functional.embedding(batch, inputs.view(-1, width)), settings)
        loss = functional.cross_entropy(logits, labels[batch], reduction="sum") / settings.batch
        if settings.sparsity:
            # It grows with time, or it would switch off an interaction before that is found.
            lasso = settings.sparsity * (step / settings.steps[-1]) ** 0.5
            loss = loss + lasso * (layers[0].square().sum(dim=1) + EPSILON).sqrt().sum()
        (gradient,) = torch.autograd.grad(loss, weights)
        optimiser.update(gradient, step)
        if step in settings.steps:
            yield as_layers(optimiser.average)


class _AveragedAdam:
    """AdamW by hand, since torch.optim takes longer to import than most jobs take to run."""

    def __init__(self, weights: torch.Tensor, settings: PerceptronSettings) -> None:
        self.weights = weights
        self.settings = settings
        self.average = torch.zeros_like(weights)
        self.momentum = torch.zeros_like(weights)
        self.energy = torch.zeros_like(weights)

    @torch.no_grad()
    def update(self, gradient: torch.Tensor, step: int) -> None:
        self.momentum.lerp_(gradient, MOMENTUM_RATE)
        self.energy.lerp_(gradient.square().add_(EPSILON**2), ENERGY_RATE)
        # Both means start at 0, and have gathered only this much of their weight.
        momentum_weight = 1 - (1 - MOMENTUM_RATE) ** step
        energy_weight = 1 - (1 - ENERGY_RATE) ** step
        rate = self.settings.rate * energy_weight**0.5 / momentum_weight
        self.weights.mul_(1 - self.settings.rate * self.settings.decay)
        self.weights.addcdiv_(self.momentum, self.energy.sqrt(), value=-rate)
        self.average.lerp_(self.weights, AVERAGED_PART / (step + AVERAGED_PART - 1))


def _initial(
    widths: list[int], examples: Sequence[Examples], randoms: list[np.random.Generator]
) -> Layers:
    """Uniform within ±1/√inputs, where the inputs that pad a narrow model do not count."""
    models = []
    for own, random in zip(examples, randoms, strict=True):
        layers = []
        for inputs, outputs in pairwise([own.train.shape[1], *widths]):
            weight = random.uniform(-1, 1, size=(outputs, inputs))
            bias = random.uniform(-1, 1, size=(outputs, 1))
            layers += [weight / inputs**0.5, bias / inputs**0.5]
        models.append(layers)
    return [_padded(layer) for layer in zip(*models, strict=True)]


def _epochs(rows: int, draws: int, random: np.random.Generator) -> np.ndarray:
    """`draws` row numbers: one shuffled pass over the rows after another."""
    passes = np.tile(np.arange(rows), (math.ceil(draws / rows), 1))
    return random.permuted(passes, axis=1).ravel()[:draws]


def _forward(layers: Layers, inputs: torch.Tensor, settings: PerceptronSettings) -> torch.Tensor:
    """(M, B, D) to logits (M, K, B). With rows last, even two classes fill the vector units."""
    signal = torch.baddbmm(layers[1], layers[0], inputs.mT)
    for weight, bias in zip(layers[2::2], layers[3::2], strict=True):
        signal = functional.silu(signal) if settings.smooth else signal.relu_()
        signal = torch.baddbmm(bias, weight, signal)
    return signal


def _predict(layers: Layers, inputs: torch.Tensor, settings: PerceptronSettings) -> np.ndarray:
    blocks = [_forward(layers, block, settings) for block in inputs.split(PREDICTED_ROWS, dim=1)]
    return torch.cat(blocks, dim=2).log_softmax(dim=1).mT.cpu().numpy()


def _padded(matrices: Sequence[np.ndarray]) -> torch.Tensor:
    """Matrices of any shapes as one float32 tensor, filled up with zeros."""
    stack = np.zeros((len(matrices), *np.max([m.shape for m in matrices], axis=0)), np.float32)
    for padded, matrix in zip(stack, matrices, strict=True):
        padded[: len(matrix), : matrix.shape[1]] = matrix
    return torch.from_numpy(stack)
