"""Many small perceptrons, each with its own data, trained as one batched model.

One such network is too small to keep a processor busy: its time goes on starting operations.
Stacked along a first axis of M models, they share that cost. The gradients are written out, so that
one code serves NumPy on a CPU, which spares the time to load PyTorch, and PyTorch on a GPU.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from scipy.special import log_softmax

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

Array = Any  # of NumPy or of PyTorch
Layers = list[Array]  # weights (M, out, in) and biases (M, out, 1), in turn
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


@dataclass(frozen=True)
class Place:
    """Where the arrays lie: their library, and the ways there and back."""

    library: ModuleType
    put: Callable[[np.ndarray], Array]
    fetch: Callable[[Array], np.ndarray]
    models: int  # that train together

    @classmethod
    def of(cls, device: Any) -> "Place":
        if device == "cpu":
            return cls(np, np.asarray, np.asarray, CPU_MODELS)
        import torch

        from ambiguity.methods.networks.devices import resolve

        where = resolve(device)
        models = CPU_MODELS if where.type == "cpu" else GPU_MODELS
        return cls(
            torch, lambda x: torch.from_numpy(x).to(where), lambda x: x.cpu().numpy(), models
        )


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
    where = Place.of(device)
    logits = []
    for block, randoms in _blocks(tasks, seed, where):
        test = where.put(_padded([task.test for task in block]))
        stages = [
            _predict(layers, test, settings, where)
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
    where = Place.of(device)
    classes = max(own.labels.max() for own in examples) + 1
    networks = []
    for block, randoms in _blocks(examples, seed, where):
        stages = [
            [
                _network(list(map(where.fetch, layers)), model, own)
                for model, own in enumerate(block)
            ]
            for layers in _train(block, classes, settings, randoms, where)
        ]
        networks += [list(own) for own in zip(*stages, strict=True)]
    return networks


def _blocks(
    examples: Sequence[AnyExamples], seed: int, where: Place
) -> Iterator[tuple[Sequence[AnyExamples], list[np.random.Generator]]]:
    """The models that train together, and the random numbers of each."""
    for first in range(0, len(examples), where.models):
        block = examples[first : first + where.models]
        yield block, [np.random.default_rng([seed, first + model]) for model in range(len(block))]


def _network(layers: Layers, model: int, examples: Examples) -> Network:
    """One of the models, without the inputs and classes that only the others have."""
    weights = [layer[model].T for layer in layers[::2]]
    biases = [layer[model, :, 0] for layer in layers[1::2]]
    classes = examples.labels.max() + 1
    weights[0] = weights[0][: examples.train.shape[1]]
    weights[-1] = weights[-1][:, :classes]
    biases[-1] = biases[-1][:classes]
    return Network(tuple(part.copy() for part in weights), tuple(part.copy() for part in biases))


def _train(
    examples: Sequence[Examples],
    classes: int,
    settings: PerceptronSettings,
    randoms: list[np.random.Generator],
    where: Place,
) -> Iterator[Layers]:
    """Adam at a constant rate. Yields running averages of the weights, in place of a schedule."""
    padded = _padded([own.train for own in examples])
    _, rows, width = padded.shape
    inputs = where.put(padded.reshape(-1, width))
    labels = where.put(_padded([own.labels[:, None] for own in examples]).ravel())
    every_class = where.put(np.arange(classes, dtype=np.float32)[:, None])
    start = _initial([*settings.hidden, classes], examples, randoms)
    start[:2] = [layer * settings.gain for layer in start[:2]]
    ends = np.cumsum([0, *(layer.size for layer in start)]).tolist()

    def as_layers(flat: Array) -> Layers:
        return [
            flat[a:b].reshape(own.shape) for (a, b), own in zip(pairwise(ends), start, strict=True)
        ]

    optimiser = _AveragedAdam(
        where.put(np.hstack([each.ravel() for each in start])), settings, where
    )
    layers = as_layers(optimiser.weights)
    gradient = where.library.zeros_like(optimiser.weights)
    slopes = as_layers(gradient)
    draws = settings.steps[-1] * settings.batch
    orders = [
        _epochs(len(own.train), draws, random) + model * rows
        for model, (own, random) in enumerate(zip(examples, randoms, strict=True))
    ]
    batches = where.put(np.stack(orders))
    for step in range(1, settings.steps[-1] + 1):
        batch = batches[:, (step - 1) * settings.batch : step * settings.batch]
        truth = labels[batch][:, None] == every_class
        _backward(layers, inputs[batch], truth, settings, where, out=slopes)
        if settings.sparsity:
            # It grows with time, or it would switch off an interaction before that is found.
            lasso = settings.sparsity * (step / settings.steps[-1]) ** 0.5
            squares = (layers[0] * layers[0]).sum(axis=1, keepdims=True)
            slopes[0] += layers[0] * (lasso / where.library.sqrt(squares + EPSILON))
        optimiser.update(gradient, step)
        if step in settings.steps:
            yield as_layers(optimiser.average)


class _AveragedAdam:
    """AdamW, in place."""

    def __init__(self, weights: Array, settings: PerceptronSettings, where: Place) -> None:
        self.weights = weights
        self.settings = settings
        self.root = where.library.sqrt
        self.average, self.momentum, self.energy = (0 * weights for _ in range(3))

    def update(self, gradient: Array, step: int) -> None:
        gradient += EPSILON**2  # which keeps the means from becoming subnormal, and slow
        self.momentum += MOMENTUM_RATE * (gradient - self.momentum)
        self.energy += ENERGY_RATE * (gradient * gradient + EPSILON**2 - self.energy)
        # Both means start at 0, and have gathered only this much of their weight.
        momentum_weight = 1 - (1 - MOMENTUM_RATE) ** step
        energy_weight = 1 - (1 - ENERGY_RATE) ** step
        rate = self.settings.rate * energy_weight**0.5 / momentum_weight
        self.weights *= 1 - self.settings.rate * self.settings.decay
        self.weights -= rate * self.momentum / self.root(self.energy)
        self.average += AVERAGED_PART / (step + AVERAGED_PART - 1) * (self.weights - self.average)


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


def _forward(
    layers: Layers, inputs: Array, settings: PerceptronSettings, where: Place
) -> tuple[list[Array], list[Array]]:
    """From (M, B, D): what enters each layer and last the logits (M, K, B); and the units' gates.

    With rows last, even two classes fill the vector units.
    """
    signals, gates = [inputs.mT], []
    for weight, bias in zip(layers[::2], layers[1::2], strict=True):
        if len(signals) > 1:
            last = signals[-1]
            gates.append(
                0.5 + 0.5 * where.library.tanh(0.5 * last) if settings.smooth else last > 0
            )
            last *= gates[-1]
        signals.append(weight @ signals[-1])
        signals[-1] += bias
    return signals, gates


def _backward(
    layers: Layers,
    inputs: Array,
    truth: Array,
    settings: PerceptronSettings,
    where: Place,
    out: Layers,
) -> None:
    """The gradient of the mean cross entropy. `truth` (M, K, B) is true at each row's class."""
    (*signals, logits), gates = _forward(layers, inputs, settings, where)
    odds = where.library.exp(logits - where.library.amax(logits, axis=1, keepdims=True))
    total = odds.sum(axis=1, keepdims=True)
    error = (odds - truth * total) / (settings.batch * total)
    for number, signal in reversed(list(enumerate(signals))):
        out[2 * number][...] = error @ signal.mT
        out[2 * number + 1][...] = error.sum(axis=2, keepdims=True)
        if number:
            gate = gates[number - 1]
            error = layers[2 * number].mT @ error
            error *= gate + signal * (1 - gate) if settings.smooth else gate


def _predict(
    layers: Layers, inputs: Array, settings: PerceptronSettings, where: Place
) -> np.ndarray:
    starts = range(0, inputs.shape[1], PREDICTED_ROWS)
    blocks = (inputs[:, first : first + PREDICTED_ROWS] for first in starts)
    logits = [where.fetch(_forward(layers, each, settings, where)[0][-1]) for each in blocks]
    return log_softmax(np.concatenate(logits, axis=2), axis=1).mT


def _padded(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Matrices of any shapes as one float32 array, filled up with zeros."""
    stack = np.zeros((len(matrices), *np.max([m.shape for m in matrices], axis=0)), np.float32)
    for padded, matrix in zip(stack, matrices, strict=True):
        padded[: len(matrix), : matrix.shape[1]] = matrix
    return stack
