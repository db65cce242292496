import numpy as np
import pytest
import torch
from torch import nn

from ambiguity import sample
from ambiguity.methods.networks.architectures import mlp, mnist_cnn
from ambiguity.methods.sampling.fixed import FixedNoise
from ambiguity.methods.sampling.thinned import thinned_networks

NETWORKS = {
    "mlp": (lambda: mlp((7,), 3, 0.6), (7,)),
    "all units dropped": (lambda: mlp((7,), 3, 0.9, hidden=(2, 2)), (7,)),
    "mnist-cnn": (lambda: mnist_cnn((1, 14, 17), 3, 0.6), (1, 14, 17)),
    "padded mnist-cnn": (lambda: mnist_cnn((2, 8, 8), 3, 0.2), (2, 8, 8)),
    "strides and overlaps": (
        lambda: nn.Sequential(
            *(nn.Dropout(0.3), nn.Conv2d(2, 3, (2, 3), stride=(2, 1), dilation=2, bias=False)),
            *(nn.GELU(), nn.Conv2d(3, 4, 3, padding=(1, 2)), nn.Sigmoid(), nn.MaxPool2d(3, 2)),
            *(nn.Flatten(), nn.Linear(24, 5), nn.Tanh(), nn.Linear(5, 3)),
        ),
        (2, 11, 9),
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
@torch.no_grad()
def test_a_thinned_network_is_the_whole_one_under_the_masks_of_its_pass(name):
    torch.manual_seed(0)
    factory, shape = NETWORKS[name]
    model = factory()
    inputs = torch.randn(3, *shape)
    first = [type(layer) for layer in model].index(nn.Dropout)
    cached = (model[:first](inputs),)
    logits = thinned_networks(list(model), cached, passes=5, seed=7, most_bytes=10**8)(5, cached)
    for index in range(5):
        for row in range(3):
            with FixedNoise(seed=7, index=index):
                torch.testing.assert_close(logits[index, row], model(inputs[row : row + 1])[0])


def test_sample_does_not_compute_the_dropped_units(monkeypatch):
    widths = []
    addmm = torch.addmm
    monkeypatch.setattr(torch, "addmm", lambda *a: widths.append(a[1].shape[1]) or addmm(*a))
    sample(mlp((7,), 3, 0.6, hidden=(1000,)), np.ones((2, 7)), passes=20, masks="shared")
    assert np.mean(widths) == pytest.approx(400, abs=20)


@pytest.mark.parametrize(
    "layers",
    [
        [nn.Dropout(), nn.Sigmoid(), nn.Linear(4, 2)],
        [nn.Dropout(), nn.Linear(4, 4), nn.LayerNorm(4)],
        [nn.Dropout(), nn.Linear(5, 2)],
    ],
)
def test_other_layers_are_left_to_the_general_way(layers):
    assert thinned_networks(layers, (torch.ones(2, 4),), passes=2, seed=0, most_bytes=10**8) is None
