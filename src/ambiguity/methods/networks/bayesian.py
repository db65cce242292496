"""Layers for Bayes by Backprop (Blundell et al. 2015), with local reparameterisation."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PRIOR_STD = 0.1
INITIAL_RHO = -5.0  # a standard deviation of 0.007, so that training starts near a plain network


class Gaussian(nn.Module):
    """Independent normal weights: their means, and standard deviations softplus(rho)."""

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self.mean = nn.Parameter(mean.detach().clone())
        self.rho = nn.Parameter(torch.full_like(mean, INITIAL_RHO))

    def variance(self) -> Tensor:
        return F.softplus(self.rho).square()

    def draw(self) -> Tensor:
        return torch.addcmul(self.mean, F.softplus(self.rho), torch.randn_like(self.mean))

    def kl(self, prior_std: float) -> Tensor:
        """KL(q‖p) to the prior N(0, prior_std²), summed over the weights."""
        ratio = self.variance() / prior_std**2
        return 0.5 * (ratio + (self.mean / prior_std).square() - 1 - ratio.log()).sum()


class Bayesian(nn.Module):
    """The variational form of a dense or convolutional layer, whose weights become the means.

    It draws the outputs, not the weights, so each sample has noise of its own. Within
    `drawing_weights` it draws the weights.
    """

    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        super().__init__()
        self.weight = Gaussian(layer.weight)
        self.bias = Gaussian(torch.zeros(len(layer.weight)))
        self.draws_weights = False
        self.padding: Any = getattr(layer, "padding", None)

    def _apply_weights(self, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if self.padding is None:
            return F.linear(x, weight, bias)
        return F.conv2d(x, weight, bias, padding=self.padding)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.draws_weights:
            return self._apply_weights(x, self.weight.draw(), self.bias.draw())
        mean = self._apply_weights(x, self.weight.mean, self.bias.mean)
        if not self.training:
            return mean
        std = self._apply_weights(x * x, self.weight.variance(), self.bias.variance()).sqrt()
        return torch.addcmul(mean, std, torch.randn_like(mean))


@contextmanager
def drawing_weights(model: nn.Module) -> Iterator[None]:
    """Within this context, a pass through `model` is one draw of its Bayesian weights."""
    layers = [layer for layer in model.modules() if isinstance(layer, Bayesian)]
    for layer in layers:
        layer.draws_weights = True
    try:
        yield
    finally:
        for layer in layers:
            layer.draws_weights = False


def kl_divergence(model: nn.Module, prior_std: float = PRIOR_STD) -> Tensor | int:
    """Return the KL divergence to the prior, summed over all Bayesian weights; 0 without any."""
    return sum(part.kl(prior_std) for part in model.modules() if isinstance(part, Gaussian))
