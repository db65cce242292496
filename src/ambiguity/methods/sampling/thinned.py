"""A pass with shared masks as its thinned network, in which dropped units are not computed.

Activations are matrices (units, rows) that hold only the units in use. A dense layer keeps some of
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
    windows: Tensor | None  # each position's receptive field; the index `inputs` is padding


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
        """Return the sparse product by `embedding_bag`, twice as fast as by `torch.sparse`."""
        sums = F.embedding_bag(
            self.sources, x, self.starts, mode="sum", per_sample_weights=self.weight
        )
        return sums.add_(self.bias)


@dataclass(frozen=True)
class MaxPool:
    """Max-pooling of units that are ordered by their position in the window."""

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
    """Return a function from a number of passes and the first dropout's input to the logits.

    The logits are (T, rows, K). The result is None where `modules`, the last layers of the model,
    are not supported, where the networks would take more than `most_bytes`, and on a GPU, which is
    faster at the dense products.
    """
    tail = list(dropwhile(lambda module: type(module) is not nn.Dropout, modules))
    if len(cached) != 1 or not cached[0].is_cpu or not _is_plain(tail):
        return None
    layers = _layers_with_sizes(tail, cached[0][:1])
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
    """Return whether all layers are supported, and each dropout directly feeds one with weights."""
    kinds = [type(module) for module in modules if type(module) is not nn.Flatten]
    known = {nn.Dropout, nn.MaxPool2d, *WEIGHTED, *ACTIVATIONS}
    if not kinds or not known.issuperset(kinds):
        return False
    return all(after in WEIGHTED for kind, after in pairwise([*kinds, None]) if kind is nn.Dropout)


def _layers_with_sizes(modules: Sequence[Any], x: Tensor) -> list[Layer] | None:
    """Return the layers with their sizes, found by running them on the single row `x`."""
    layers = []
    for module in modules:
        try:
            y = module(x.clone())
        except (RuntimeError, IndexError):  # `x` is not what these layers follow
            return None
        if not _is_supported(module, x, y):
            return None
        if type(module) is not nn.Flatten:
            layers.append(Layer(module, x.numel(), y.numel(), _windows(module, x)))
        x = y
    return layers


def _is_supported(module: Any, x: Tensor, y: Tensor) -> bool:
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
    """Return the input indices (positions, window) of each receptive field; None for other layers.

    For pooling, each channel has positions of its own.
    """
    if not isinstance(module, nn.Conv2d | nn.MaxPool2d):
        return None
    # They count from 1, since `unfold` pads with 0.
    unit_numbers = torch.arange(1, x.numel() + 1, dtype=torch.float64, device=CPU).view(x.shape)
    if isinstance(module, nn.MaxPool2d):
        unit_numbers = unit_numbers.transpose(0, 1)  # each channel as an image of its own
    shape = {
        name: getattr(module, name) for name in ("kernel_size", "dilation", "padding", "stride")
    }
    windows = F.unfold(unit_numbers, **shape)
    windows = windows.transpose(1, 2).flatten(0, 1).long()
    return torch.where(windows == 0, x.numel(), windows - 1)


def _thin(layers: Sequence[Layer], noise: FixedNoise) -> list[Step]:
    """Return the steps of one pass's thinned network.

    They are built from the logits backwards, so that each computes only the units that the next
    reads.
    """
    kept = {
        index: torch.from_numpy(noise.kept((layer.inputs,), layer.module.p).nonzero()[0])
        for index, layer in enumerate(layers)
        if isinstance(layer.module, nn.Dropout)
    }
    steps: list[Step] = []
    output_units = torch.arange(layers[-1].outputs, device=CPU)
    for index, layer in reversed(list(enumerate(layers))):
        if isinstance(layer.module, WEIGHTED):
            if index - 1 in kept:  # the layer follows a dropout
                input_units = kept[index - 1]
                scale = 1 / (1 - layers[index - 1].module.p)
            else:
                input_units = torch.arange(layer.inputs, device=CPU)
                scale = 1
            steps.append(_pruned_layer(layer, input_units, output_units, scale))
            output_units = input_units
        elif layer.windows is not None:
            steps.append(MaxPool(window=layer.windows.shape[1]))
            output_units = layer.windows[output_units].T.flatten()
        elif index not in kept:
            steps.append(layer.module.forward)
    first, *rest = reversed(steps)
    if isinstance(first, Sparse):  # which can pick its inputs from all units just as well
        return [replace(first, sources=output_units.int().index_select(0, first.sources)), *rest]
    return [Selection(output_units), first, *rest]


def _pruned_layer(
    layer: Layer, input_units: Tensor, output_units: Tensor, scale: float
) -> Dense | Sparse:
    """Return the layer restricted to these input and output units, with its weights scaled."""
    weight = layer.module.weight.flatten(1)
    bias = weight.new_zeros(len(weight)) if layer.module.bias is None else layer.module.bias
    if layer.windows is None:
        return Dense(
            weight.index_select(0, output_units).index_select(1, input_units) * scale,
            bias[output_units, None],
        )
    positions = len(layer.windows)
    channels = output_units // positions
    rows = torch.full((layer.inputs + 1,), -1, dtype=torch.int32, device=CPU)  # in the activations
    rows[input_units] = torch.arange(len(input_units), dtype=torch.int32, device=CPU)
    sources = rows[layer.windows].index_select(0, output_units % positions)  # (wanted, window)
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
