"""A pass with shared masks as the smaller network that it is: dropped units are not computed.

Activations are tables (units, rows) that hold only the units in use. A dense layer keeps some of
its rows and columns, and a convolution becomes a sparse matrix.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ambiguity.methods.sampling.fixed import FixedNoise

ACTIVATIONS = (nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Softplus, nn.Tanh, nn.Sigmoid)
WEIGHTED = (nn.Linear, nn.Conv2d)
MOST_CONNECTIONS = 1 << 22  # of one layer, before thinning

Step = Callable[[Tensor], Tensor]
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Layer:
    module: Any
    inputs: int  # units
    outputs: int
    windows: Tensor | None  # the input units that each place reads; `inputs` stands for padding


@dataclass(frozen=True)
class Dense:
    weight: Tensor
    bias: Tensor  # (units, 1)

    def __call__(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, self.weight, x)


@dataclass(frozen=True)
class Sparse:
    """Output i is the weighted sum of the inputs `sources[starts[i] : starts[i + 1]]`."""

    sources: Tensor
    starts: Tensor
    weight: Tensor
    bias: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        """`embedding_bag` is this very product, and twice as fast as that of `torch.sparse`."""
        sums = F.embedding_bag(
            self.sources, x, self.starts, mode="sum", per_sample_weights=self.weight
        )
        return sums.add_(self.bias)


@dataclass(frozen=True)
class Maximum:
    """Max-pooling of units that are ordered by their place in the window."""

    window: int

    def __call__(self, x: Tensor) -> Tensor:
        return x.unflatten(0, (self.window, -1)).amax(dim=0)


@dataclass(frozen=True)
class Selection:
    units: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        return x.index_select(0, self.units)


def thinned_networks(
    modules: Sequence[nn.Module],
    cached: tuple[Tensor, ...],
    passes: int,
    seed: int,
    most_bytes: int,
) -> Callable[[int, tuple[Tensor, ...]], Tensor] | None:
    """From a number of passes and the first dropout's input to logits (T, rows, K).

    None where `modules`, the last layers of the model, are not suited to it, or where the networks
    would take more than `most_bytes`. A GPU is better at the dense products.
    """
    tail = list(dropwhile(lambda module: type(module) is not nn.Dropout, modules))
    if len(cached) != 1 or not cached[0].is_cpu or not _is_plain(tail):
        return None
    layers = _measured(tail, cached[0][:1])
    if layers is None:
        return None
    first = _thin(layers, FixedNoise(seed, 0))
    if passes * _bytes(first) > most_bytes:
        return None
    networks = [first, *(_thin(layers, FixedNoise(seed, index)) for index in range(1, passes))]

    def run(count: int, block: tuple[Tensor, ...]) -> Tensor:
        units = block[0].flatten(1).T.contiguous()
        return torch.stack([_apply(steps, units) for steps in networks[:count]]).transpose(1, 2)

    return run


def _apply(steps: Sequence[Step], x: Tensor) -> Tensor:
    for step in steps:
        x = step(x)
    return x


def _is_plain(modules: Sequence[nn.Module]) -> bool:
    """Are all layers known, and does each dropout feed straight into one with weights?"""
    kinds = [type(module) for module in modules if type(module) is not nn.Flatten]
    known = {nn.Dropout, nn.MaxPool2d, *WEIGHTED, *ACTIVATIONS}
    if not kinds or not known.issuperset(kinds):
        return False
    return all(after in WEIGHTED for kind, after in pairwise([*kinds, None]) if kind is nn.Dropout)


def _measured(modules: Sequence[Any], x: Tensor) -> list[Layer] | None:
    """The layers with their sizes, found by running them on the single row `x`."""
    layers = []
    for module in modules:
        try:
            y = module(x.clone())
        except (RuntimeError, IndexError):  # `x` is not what these layers follow
            return None
        if not _fits(module, x, y):
            return None
        if type(module) is not nn.Flatten:
            layers.append(Layer(module, x.numel(), y.numel(), _windows(module, x)))
        x = y
    return layers


def _fits(module: Any, x: Tensor, y: Tensor) -> bool:
    if isinstance(module, WEIGHTED) and y.numel() * module.weight[0].numel() > MOST_CONNECTIONS:
        return False
    match module:
        case nn.Dropout():
            return 0 < module.p < 1
        case nn.Linear():
            return x.dim() == 2
        case nn.Conv2d():
            is_plain = module.groups == 1 and module.padding_mode == "zeros"
            return x.dim() == 4 and is_plain and not isinstance(module.padding, str)
        case nn.MaxPool2d():
            return x.dim() == 4 and module.padding == 0 and not module.ceil_mode
    return True


def _windows(module: Any, x: Tensor) -> Tensor | None:
    """(places, window) for a convolution; for pooling, a place is a channel and a position."""
    if not isinstance(module, nn.Conv2d | nn.MaxPool2d):
        return None
    numbers = torch.arange(1, x.numel() + 1, dtype=torch.float64, device=CPU).view(
        x.shape
    )  # padding is 0
    if isinstance(module, nn.MaxPool2d):
        numbers = numbers.transpose(0, 1)  # each channel as an image of its own
    shape = {
        name: getattr(module, name) for name in ("kernel_size", "dilation", "padding", "stride")
    }
    windows = F.unfold(numbers, **shape)
    windows = windows.transpose(1, 2).flatten(0, 1).long()
    return torch.where(windows == 0, x.numel(), windows - 1)


def _thin(layers: Sequence[Layer], noise: FixedNoise) -> list[Step]:
    """One pass's network, built from the logits backwards: each step makes what the next reads."""
    kept = {
        place: torch.from_numpy(noise.kept((layer.inputs,), layer.module.p).nonzero()[0])
        for place, layer in enumerate(layers)
        if isinstance(layer.module, nn.Dropout)
    }
    steps: list[Step] = []
    wanted = torch.arange(layers[-1].outputs, device=CPU)
    for place, layer in reversed(list(enumerate(layers))):
        if isinstance(layer.module, WEIGHTED):
            follows_dropout = place - 1 in kept
            given = kept[place - 1] if follows_dropout else torch.arange(layer.inputs, device=CPU)
            scale = 1 / (1 - layers[place - 1].module.p) if follows_dropout else 1
            steps.append(_weighted(layer, given, wanted, scale))
            wanted = given
        elif layer.windows is not None:
            steps.append(Maximum(window=layer.windows.shape[1]))
            wanted = layer.windows[wanted].T.flatten()
        elif place not in kept:
            steps.append(layer.module.forward)
    first, *rest = reversed(steps)
    if isinstance(first, Sparse):  # which can pick its inputs from all units just as well
        return [replace(first, sources=wanted.int().index_select(0, first.sources)), *rest]
    return [Selection(wanted), first, *rest]


def _weighted(layer: Layer, given: Tensor, wanted: Tensor, scale: float) -> Dense | Sparse:
    """The step from the input units `given` to the output units `wanted`."""
    weight = layer.module.weight.flatten(1)
    bias = weight.new_zeros(len(weight)) if layer.module.bias is None else layer.module.bias
    if layer.windows is None:
        return Dense(
            weight.index_select(0, wanted).index_select(1, given) * scale, bias[wanted, None]
        )
    places = len(layer.windows)
    channels = wanted // places
    rows = torch.full((layer.inputs + 1,), -1, dtype=torch.int32, device=CPU)  # in the table
    rows[given] = torch.arange(len(given), dtype=torch.int32, device=CPU)
    sources = rows[layer.windows].index_select(0, wanted % places)  # (wanted, window)
    present = sources >= 0
    counts = present.sum(dim=1)
    starts = (counts.cumsum(dim=0) - counts).int()
    chosen = torch.from_numpy(present.numpy().ravel().nonzero()[0])  # NumPy is far faster at it
    weights = (weight * scale).index_select(0, channels).flatten().index_select(0, chosen)
    return Sparse(sources.flatten().index_select(0, chosen), starts, weights, bias[channels, None])


def _bytes(steps: Sequence[Step]) -> int:
    parts = (
        part for step in steps if isinstance(step, Dense | Sparse) for part in vars(step).values()
    )
    return sum(part.nbytes for part in parts)
