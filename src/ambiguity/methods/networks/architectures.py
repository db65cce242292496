"""The built-in classifiers. Each is a plain `nn.Sequential` that returns logits.

Pooling stands before the activation. For a monotonic function the order makes no difference, and
this one leaves the activation a quarter of the work.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

from torch import nn

from ambiguity.checks import InputError
from ambiguity.methods.networks.bayesian import Bayesian

Shape = Sequence[int]


def mlp(
    input_shape: Shape, classes: int, dropout: float, hidden: Shape = (256, 128)
) -> nn.Sequential:
    """Dense layers on the flattened input, with dropout after each hidden one."""
    return nn.Sequential(*_dense([prod(input_shape), *hidden], classes, dropout))


def mnist_cnn(input_shape: Shape, classes: int, dropout: float) -> nn.Sequential:
    """Two unpadded convolutions and a dense layer, with dropout after each."""
    channels, height, width = _image("mnist-cnn", input_shape, least=4)
    padding = 1 if min(height, width) < 10 else 0  # smaller images would shrink to nothing
    layers: list[nn.Module] = []
    for before, after in pairwise([channels, 16, 32]):
        layers += [nn.Conv2d(before, after, 3, padding=padding), nn.MaxPool2d(2)]
        layers += [nn.ReLU(), nn.Dropout(dropout)]
        height, width = height // 2 - 1 + padding, width // 2 - 1 + padding  # 28, 13, 5
    return nn.Sequential(*layers, *_dense([32 * height * width, 128], classes, dropout))


def cifar_cnn(input_shape: Shape, classes: int, dropout: float) -> nn.Sequential:
    """Three pairs of padded convolutions, and dropout after the two dense layers only."""
    channels, height, width = _image("cifar-cnn", input_shape, least=8)
    layers: list[nn.Module] = []
    for before, after in pairwise([channels, 32, 64, 128]):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU()]
        layers += [nn.Conv2d(after, after, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]
        height, width = height // 2, width // 2  # 32, 16, 8, 4
    for layer in layers:
        if isinstance(layer, nn.Conv2d):  # six deep, activations vanish under the default init
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return nn.Sequential(*layers, *_dense([128 * height * width, 128, 64], classes, dropout))


def autoencoder(input_shape: Shape, hidden: Shape) -> nn.Sequential:
    """An autoencoder whose encoder has the widths `hidden`, and whose decoder mirrors it."""
    size = prod(input_shape)
    decoder = reversed(hidden[:-1])
    return mlp(input_shape, size, dropout=0, hidden=[*hidden, *decoder])


def made_bayesian(network: nn.Sequential) -> nn.Sequential:
    """The same network for Bayes by Backprop: Gaussian weights, Softplus and no dropout."""
    layers: list[nn.Module] = []
    for layer in network:
        if isinstance(layer, nn.Linear | nn.Conv2d):
            layers.append(Bayesian(layer))
        elif not isinstance(layer, nn.Dropout):
            layers.append(nn.Softplus() if isinstance(layer, nn.ReLU) else layer)
    return nn.Sequential(*layers)


def _dense(widths: Shape, classes: int, dropout: float) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), nn.ReLU(), nn.Dropout(dropout)]
    return [*layers, nn.Linear(widths[-1], classes)]


def _image(name: str, shape: Shape, least: int) -> Shape:
    if len(shape) != 3 or min(shape[1:]) < least:
        raise InputError(
            f"{name} needs images of at least {least}×{least} pixels, got inputs of shape "
            f"{tuple(shape)}. The model `mlp` takes any input."
        )
    return shape
