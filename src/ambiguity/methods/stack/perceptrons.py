"""Many small perceptrons, each with its own data, trained as one batched model.

One such network is too small to keep a processor busy: its time goes on starting operations.
Stacked along a first axis of M models, they share that cost.

Backpropagation and AdamW are written out, because the stack must fit on a CPU without PyTorch, and
the same code then serves PyTorch on a GPU. scikit-learn's `MLPClassifier` in their place is as
accurate on real tables, but doubles the time of a whole fit (docs/benchmarks.md).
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
BETAS = (0.9, 0.99)  # of Adam
EPSILON = 1e-8  # keeps a root, and its derivative, finite at 0
AVERAGED_PART = 8  # the weights are averaged over about the last eighth of the steps

Array = Any  # of NumPy or of PyTorch
Layers = list[Array]  # weights (M, out, in) and biases (M, out, 1), in turn
AnyExamples = TypeVar("AnyExamples", bound=Examples)


@dataclass(frozen=True)
class PerceptronSettings:
    """A network and its training. The defaults are the paper's perceptron."""

    hidden: tuple[int, ...] = (100,)
    silu: bool = False  # or else ReLU
    gain: float = 1.0  # of the first layer at the start; more of it finds finer structure
    steps: tuple[int, ...] = (800,)  # predictions are made after each of these
    batch: int = 200
    learning_rate: float = 0.01
    weight_decay: float = 0.01  # decoupled, as in AdamW
    group_lasso: float = 0.0  # a penalty that switches off the inputs that do not help


@dataclass(frozen=True)
class Backend:
    """NumPy, or PyTorch on a device, with the conversions there and back."""

    library: ModuleType
    to_device: Callable[[np.ndarray], Array]
    to_numpy: Callable[[Array], np.ndarray]
    models: int  # that train together

    @classmethod
    def of(cls, device: Any) -> "Backend":
        if device == "cpu":
            return cls(np, np.asarray, np.asarray, CPU_MODELS)
        import torch

        from ambiguity.methods.networks.devices import resolve

        backend = resolve(device)
        models = CPU_MODELS if backend.type == "cpu" else GPU_MODELS
        return cls(
            torch, lambda x: torch.from_numpy(x).to(backend), lambda x: x.cpu().numpy(), models
        )


def perceptron_logits(
    tasks: Sequence[Task],
    classes: int,
    settings: PerceptronSettings,
    *,
    seed: int = 0,
    device: str = "cpu",
) -> list[np.ndarray]:
    """Return, for each task, its test rows' log probabilities (len(settings.steps), N', K).

    Inputs should be standardised, and tasks may differ in rows and in features. All random draws
    are made on the CPU, so that devices differ by rounding alone.
    """
    backend = Backend.of(device)
    logits = []
    for block, randoms in _blocks(tasks, seed, backend):
        test = backend.to_device(_padded([task.test for task in block]))
        stages = [
            _predict(layers, test, settings, backend)
            for layers in _train(block, classes, settings, randoms, backend)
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
    """Return each set's network after each of `settings.steps`. `settings.silu` must be true."""
    backend = Backend.of(device)
    classes = max(each.labels.max() for each in examples) + 1
    networks = []
    for block, randoms in _blocks(examples, seed, backend):
        by_model: list[list[Network]] = [[] for _ in block]
        for layers in _train(block, classes, settings, randoms, backend):
            arrays = [backend.to_numpy(layer) for layer in layers]
            for model, stages in enumerate(by_model):
                stages.append(_network(arrays, model, block[model]))
        networks += by_model
    return networks


def _blocks(
    examples: Sequence[AnyExamples], seed: int, backend: Backend
) -> Iterator[tuple[Sequence[AnyExamples], list[np.random.Generator]]]:
    """Yield the models that train together, and the random numbers of each."""
    for first in range(0, len(examples), backend.models):
        block = examples[first : first + backend.models]
        yield block, [np.random.default_rng([seed, first + model]) for model in range(len(block))]


def _network(layers: Layers, model: int, examples: Examples) -> Network:
    """Return one of the models, without the inputs and classes that only the others have."""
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
    backend: Backend,
) -> Iterator[Layers]:
    """Yield the Polyak average of the weights after each of `settings.steps`.

    The optimiser is AdamW at a constant learning rate, and the average takes a schedule's place.
    """
    padded = _padded([each.train for each in examples])
    _, rows, width = padded.shape
    inputs = backend.to_device(padded.reshape(-1, width))
    labels = backend.to_device(_padded([each.labels[:, None] for each in examples]).ravel())
    every_class = backend.to_device(np.arange(classes, dtype=np.float32)[:, None])
    start = _initial([*settings.hidden, classes], examples, randoms)
    start[:2] = [layer * settings.gain for layer in start[:2]]
    ends = np.cumsum([0, *(layer.size for layer in start)]).tolist()

    def as_layers(flat: Array) -> Layers:
        spans = zip(pairwise(ends), start, strict=True)
        return [flat[first:last].reshape(layer.shape) for (first, last), layer in spans]

    weights = backend.to_device(np.hstack([layer.ravel() for layer in start]))
    optimiser = _AveragedAdam(weights, settings, backend)
    layers = as_layers(optimiser.weights)
    gradient = backend.library.zeros_like(optimiser.weights)
    layer_gradients = as_layers(gradient)
    draws = settings.steps[-1] * settings.batch
    orders = [
        _epochs(len(each.train), draws, random) + model * rows
        for model, (each, random) in enumerate(zip(examples, randoms, strict=True))
    ]
    batches = backend.to_device(np.stack(orders))
    for step in range(1, settings.steps[-1] + 1):
        batch = batches[:, (step - 1) * settings.batch : step * settings.batch]
        targets = labels[batch][:, None] == every_class
        _backward(layers, inputs[batch], targets, settings, backend, out=layer_gradients)
        if settings.group_lasso:
            # It grows with time, or it would switch off an interaction before that is found.
            lasso = settings.group_lasso * (step / settings.steps[-1]) ** 0.5
            squares = (layers[0] * layers[0]).sum(axis=1, keepdims=True)
            layer_gradients[0] += layers[0] * (lasso / backend.library.sqrt(squares + EPSILON))
        optimiser.update(gradient, step)
        if step in settings.steps:
            yield as_layers(optimiser.average)


class _AveragedAdam:
    """AdamW (Loshchilov and Hutter, 2019) in place, for NumPy's arrays as well as PyTorch's."""

    def __init__(self, weights: Array, settings: PerceptronSettings, backend: Backend) -> None:
        self.weights = weights
        self.settings = settings
        self.sqrt = backend.library.sqrt
        self.average, self.first_moment, self.second_moment = (0 * weights for _ in range(3))

    def update(self, gradient: Array, step: int) -> None:
        beta1, beta2 = BETAS
        gradient += EPSILON**2  # which keeps the moments from becoming subnormal, and slow
        self.first_moment += (1 - beta1) * (gradient - self.first_moment)
        self.second_moment += (1 - beta2) * (gradient * gradient + EPSILON**2 - self.second_moment)
        rate = self.settings.learning_rate
        corrected_rate = rate * (1 - beta2**step) ** 0.5 / (1 - beta1**step)  # for the bias to 0
        self.weights *= 1 - rate * self.settings.weight_decay
        self.weights -= corrected_rate * self.first_moment / self.sqrt(self.second_moment)
        self.average += AVERAGED_PART / (step + AVERAGED_PART - 1) * (self.weights - self.average)


def _initial(
    widths: list[int], examples: Sequence[Examples], randoms: list[np.random.Generator]
) -> Layers:
    """Return weights that are uniform within ±1/√inputs, not counting inputs that only pad."""
    models = []
    for each, random in zip(examples, randoms, strict=True):
        layers = []
        for inputs, outputs in pairwise([each.train.shape[1], *widths]):
            weight = random.uniform(-1, 1, size=(outputs, inputs))
            bias = random.uniform(-1, 1, size=(outputs, 1))
            layers += [weight / inputs**0.5, bias / inputs**0.5]
        models.append(layers)
    return [_padded(layer) for layer in zip(*models, strict=True)]


def _epochs(rows: int, draws: int, random: np.random.Generator) -> np.ndarray:
    """Return `draws` row numbers: one shuffled pass over the rows after another."""
    passes = np.tile(np.arange(rows), (math.ceil(draws / rows), 1))
    return random.permuted(passes, axis=1).ravel()[:draws]


def _forward(
    layers: Layers, inputs: Array, settings: PerceptronSettings, backend: Backend
) -> tuple[list[Array], list[Array]]:
    """Return each layer's input, then the logits (M, K, B); and the hidden units' gates.

    `inputs` are (M, B, D). A gate is the factor by which SiLU or ReLU multiplies its argument.
    With rows last, even two classes fill the vector units.
    """
    signals, gates = [inputs.mT], []
    for weight, bias in zip(layers[::2], layers[1::2], strict=True):
        if len(signals) > 1:
            last = signals[-1]
            gate = 0.5 + 0.5 * backend.library.tanh(0.5 * last) if settings.silu else last > 0
            last *= gate
            gates.append(gate)
        signals.append(weight @ signals[-1])
        signals[-1] += bias
    return signals, gates


def _backward(
    layers: Layers,
    inputs: Array,
    targets: Array,
    settings: PerceptronSettings,
    backend: Backend,
    out: Layers,
) -> None:
    """Backpropagate the mean cross entropy of the one-hot `targets` (M, K, B) into `out`."""
    (*signals, logits), gates = _forward(layers, inputs, settings, backend)
    exponentials = backend.library.exp(logits - backend.library.amax(logits, axis=1, keepdims=True))
    total = exponentials.sum(axis=1, keepdims=True)
    error = (exponentials - targets * total) / (settings.batch * total)
    for number, signal in reversed(list(enumerate(signals))):
        out[2 * number][...] = error @ signal.mT
        out[2 * number + 1][...] = error.sum(axis=2, keepdims=True)
        if number:
            gate = gates[number - 1]
            error = layers[2 * number].mT @ error
            error *= gate + signal * (1 - gate) if settings.silu else gate


def _predict(
    layers: Layers, inputs: Array, settings: PerceptronSettings, backend: Backend
) -> np.ndarray:
    starts = range(0, inputs.shape[1], PREDICTED_ROWS)
    blocks = (inputs[:, first : first + PREDICTED_ROWS] for first in starts)
    logits = [backend.to_numpy(_forward(layers, each, settings, backend)[0][-1]) for each in blocks]
    return log_softmax(np.concatenate(logits, axis=2), axis=1).mT


def _padded(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Return matrices of any shapes as one float32 array, filled up with zeros."""
    stack = np.zeros((len(matrices), *np.max([m.shape for m in matrices], axis=0)), np.float32)
    for padded, matrix in zip(stack, matrices, strict=True):
        padded[: len(matrix), : matrix.shape[1]] = matrix
    return stack
