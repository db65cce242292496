"""Models that are random in awkward ways, and the slow obvious way to sample them."""

import copy
import random

import torch
from scipy import stats
from torch import nn
from torch.nn import functional as F

from ambiguity.methods.networks.architectures import made_bayesian
from benchmarks.networks import mnist_cnn


class Custom(nn.Module):
    """Two dense layers, a dropout and a batch norm, wired by `wiring(self, x)`."""

    def __init__(self, wiring):
        super().__init__()
        self.wiring = wiring
        self.a, self.b = nn.Linear(6, 12), nn.Linear(12, 3)
        self.drop, self.norm = nn.Dropout(0.4), nn.BatchNorm1d(12)
        self.norm.running_mean.fill_(0.5)
        self.register_buffer("centre", torch.full((12,), 0.3))
        self.register_buffer("spread", torch.full((12,), 2.0))

    def forward(self, x):
        return self.wiring(self, x)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.3, batch_first=True)
        self.encoder, self.out = nn.TransformerEncoder(layer, 2), nn.Linear(8, 3)

    def forward(self, x):
        return self.out(self.encoder(x).mean(1))


class Viewing(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.out = nn.Conv2d(2, 4, 3), nn.Linear(36, 3)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv(F.dropout2d(x, 0.2, self.training))), 2)
        return self.out(F.dropout(x, 0.3, self.training).view(x.size(0), -1))


def overwrites_cache(m, x):
    h = m.a(x)
    return m.b(h.add_(m.drop(h)).relu_())


def overwrites_cache_unseen(m, x):
    h = m.a(x)
    h.data.add_(m.drop(h))
    return m.b(h)


def normalised_cnn():
    model = nn.Sequential(
        *(nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Dropout()),
        *(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4, affine=False), nn.Flatten(), nn.Linear(16, 3)),
    )
    model(3 * torch.randn(9, 2, 6, 6) + 1)  # moves the running statistics
    return model


def drops_in_place_and_reuses(m, x):
    h = m.a(x)
    F.dropout(h, 0.5, m.training, inplace=True)
    return m.b(h)


def adds_to_an_alias(m, x):
    h = m.a(x)
    alias = h
    h += m.drop(h)
    return m.b(alias)


def sized_early(m, x):
    rows = x.size(0)
    return m.b(m.drop(m.a(x)).view(rows, 12))


WIRINGS = {
    "functional dropout": lambda m, x: m.b(F.dropout(m.a(x), 0.4, m.training)),
    "batch norm after dropout": lambda m, x: m.b(m.norm(m.drop(m.a(x)))),
    "residual": lambda m, x: m.b((h := m.a(x)) + m.drop(h.relu())),
    "gated on training": lambda m, x: m.b(m.drop(m.a(x)) if m.training else m.a(x)),
    "untraceable": lambda m, x: m.b(m.drop(m.a(x if x.sum() < 1e9 else -x))),
    "weight noise": lambda m, x: F.linear(m.a(x), m.drop(m.b.weight)),
    "activation noise": lambda m, x: m.b((h := m.a(x)) + torch.randn_like(h)),
    "constant-shaped noise": lambda m, x: m.b(m.drop(m.a(x)) + 3 * torch.randn(12)),
    "python noise": lambda m, x: m.b(m.drop(m.a(x)) * (0.1 + 4 * random.random())),
    "overwrites the cache": overwrites_cache,
    "overwrites the cache unseen": overwrites_cache_unseen,
    "overwrites the input": lambda m, x: m.b(m.a(F.dropout(x.mul_(2), 0.3, True, True))),
    "drops in place and reuses": drops_in_place_and_reuses,
    "adds to an alias": adds_to_an_alias,
    "sized early": sized_early,
    "auxiliary output": lambda m, x: (m.b(m.drop(h := m.a(x))), h),
}
MODELS = {
    "mnist-cnn": (mnist_cnn, (1, 28, 28)),
    "bayesian": (lambda: made_bayesian(mnist_cnn()), (1, 28, 28)),
    "transformer": (Transformer, (5, 8)),
    "normalised": (normalised_cnn, (2, 6, 6)),
    "view of channels-last": (Viewing, (2, 9, 9)),
} | {name: (lambda w=wiring: Custom(w), (6,)) for name, wiring in WIRINGS.items()}


def make(name, rows=3):
    torch.manual_seed(0)
    factory, shape = MODELS[name]
    return factory().eval(), torch.randn(rows, *shape)


@torch.no_grad()
def plain_loop(model, inputs, passes):
    torch.manual_seed(1)
    random.seed(1)
    model = copy.deepcopy(model).train()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.eval()
    outputs = [model(inputs.clone()) for _ in range(passes)]
    logits = torch.stack([o[0] if isinstance(o, tuple) else o for o in outputs], 1)
    return logits.softmax(-1).numpy()


def assert_same_distribution(ours, theirs):
    p_values = stats.ks_2samp(ours.round(6), theirs.round(6), axis=1, method="asymp").pvalue
    assert p_values.min() * p_values.size > 1e-3
