import pytest
import torch
from torch import distributions, nn
from torch.nn import functional as F

from ambiguity.methods.networks.architectures import made_bayesian, mnist_cnn
from ambiguity.methods.networks.bayesian import Bayesian, Gaussian, kl_divergence


@pytest.mark.parametrize("prior_std", [0.1, 2.0])
def test_the_kl_term_is_that_of_torch_distributions_summed_over_weights(prior_std):
    torch.manual_seed(0)
    network = made_bayesian(mnist_cnn((1, 12, 12), 3, 0.5)).double()
    expected = 0
    for part in (part for part in network.modules() if isinstance(part, Gaussian)):
        nn.init.uniform_(part.rho, -4, 1)
        posterior = distributions.Normal(part.mean, F.softplus(part.rho))
        prior = distributions.Normal(part.mean.new_zeros(()), part.mean.new_tensor(prior_std))
        expected += distributions.kl_divergence(posterior, prior).sum()
    torch.testing.assert_close(kl_divergence(network, prior_std), expected)


def test_a_plain_network_has_no_kl_term():
    assert kl_divergence(nn.Linear(2, 2)) == 0


@pytest.mark.parametrize(
    ("layer", "shape", "apply"),
    [(nn.Linear(4, 3), (1, 4), F.linear), (nn.Conv2d(2, 3, 3), (1, 2, 4, 4), F.conv2d)],
)
@torch.no_grad()
def test_drawing_outputs_gives_the_moments_of_drawing_weights(layer, shape, apply):
    torch.manual_seed(0)
    bayesian, x, count = Bayesian(layer), torch.randn(shape), 4000
    parts = (bayesian.weight, bayesian.bias)
    for part in parts:
        nn.init.uniform_(part.rho, -2, 0)
    ours = bayesian(x.expand(count, *shape[1:]))
    slow = torch.cat(
        [apply(x, *(torch.normal(p.mean, F.softplus(p.rho)) for p in parts)) for _ in range(count)]
    )
    assert ((ours.mean(0) - slow.mean(0)).abs() < 5 * slow.std(0) * (2 / count) ** 0.5).all()
    torch.testing.assert_close(ours.std(0), slow.std(0), rtol=0.08, atol=0)


def test_the_bayesian_twin_has_softplus_and_no_dropout():
    kinds = {type(layer) for layer in made_bayesian(mnist_cnn((1, 28, 28), 10, 0.6))}
    assert kinds == {Bayesian, nn.MaxPool2d, nn.Softplus, nn.Flatten}
