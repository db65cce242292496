import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn
from torch.nn import functional as F

from ambiguity import sample
from ambiguity.checks import InputError
from ambiguity.methods.networks.bayesian import Bayesian
from ambiguity.methods.sampling import sample as sampling
from ambiguity.methods.sampling.feed import TRIAL_ROWS
from tests.methods.sampling.models import MODELS, assert_same_distribution, make, plain_loop


def shared(model, inputs, **options):
    return sample(model, inputs, masks="shared", **{"passes": 4} | options)


@pytest.mark.parametrize("name", MODELS)
def test_a_rows_passes_are_the_same_in_any_company(name):
    model, inputs = make(name, rows=9)
    together = shared(model, inputs)
    np.testing.assert_allclose(shared(model, inputs.flip(0))[::-1], together, atol=1e-6)
    np.testing.assert_allclose(shared(model, inputs[5:6]), together[5:6], atol=1e-6)


def test_blocks_have_one_size_however_many_rows_there_are_so_that_they_round_alike():
    model, inputs = make("residual", rows=1500)
    sizes = set()
    model.a.register_forward_hook(lambda _, __, output: sizes.add(len(output)))
    for count in (1, 7, 1500):
        shared(model, inputs[:count])
    assert sizes == {TRIAL_ROWS, sampling.MOST_PADDED}


@pytest.mark.parametrize("name", ["mnist-cnn", "bayesian", "transformer"])
def test_the_block_size_changes_only_the_rounding(name, monkeypatch):
    model, inputs = make(name, rows=9)
    expected = shared(model, inputs)
    monkeypatch.setattr(sampling, "CPU_BLOCK", 1)
    monkeypatch.setattr(sampling, "MEMORY", 1)
    np.testing.assert_allclose(shared(model, inputs), expected, atol=1e-6)


@pytest.mark.parametrize(
    "name", ["transformer", "normalised", "untraceable", "weight noise", "activation noise"]
)
def test_a_rows_passes_have_the_plain_loops_distribution(name):
    model, inputs = make(name, rows=2)
    assert_same_distribution(shared(model, inputs, passes=200), plain_loop(model, inputs, 200))


def test_noise_that_seldom_acts_is_shared_too():
    model, inputs = make("residual", rows=1)
    model.wiring = lambda m, x: m.b(m.drop(F.dropout1d(m.a(x)[:, None], 0.02).flatten(1)))
    samples = shared(model, inputs.expand(20, -1), passes=200)
    assert np.ptp(samples, axis=0).max() < 1e-6
    silenced = np.isclose(samples[0], model.b.bias.softmax(0).detach()).all(1)
    assert 0 < silenced.sum() < 15


def test_the_seed_chooses_the_networks_and_more_passes_only_add_some():
    model, inputs = make("residual")
    assert np.array_equal(shared(model, inputs, passes=9)[:, :4], shared(model, inputs))
    assert not np.isclose(shared(model, inputs, seed=1), shared(model, inputs)).any()


def test_a_bayesian_pass_is_one_draw_of_the_weights():
    torch.manual_seed(0)
    layer = Bayesian(nn.Linear(3, 2))
    nn.init.constant_(layer.weight.rho, -1)
    corners = torch.cat([torch.zeros(1, 3), torch.eye(3), torch.ones(1, 3)])
    log_odds = np.diff(np.log(shared(layer, corners, passes=300)))[..., 0]
    slopes = log_odds[1:4] - log_odds[0]  # (3, T): the differences of two weights
    np.testing.assert_allclose(log_odds[4], log_odds[0] + slopes.sum(0), atol=1e-5)
    means = layer.weight.mean.diff(dim=0).T.detach().numpy()
    spread = np.sqrt(2) * np.log1p(np.exp(-1))
    assert stats.kstest(((slopes - means) / spread).ravel(), "norm").pvalue > 1e-3
    assert not layer.draws_weights


def test_a_model_with_a_generator_of_its_own_is_refused():
    model, inputs = make("residual")
    generator = np.random.default_rng(0)
    model.wiring = lambda m, x: m.b(m.a(x if x.sum() < 1e9 else -x)) * generator.random()
    with pytest.raises(InputError, match="repeats itself under one seed"):
        shared(model, inputs)


def test_a_model_that_needs_other_rows_is_refused():
    model = nn.Sequential(nn.BatchNorm1d(6, track_running_stats=False), nn.Dropout())
    with pytest.raises(InputError, match="a batch of one row"):
        shared(model, torch.randn(5, 6))


def test_an_unknown_kind_of_masks_is_named():
    with pytest.raises(InputError, match="Did you mean 'shared'"):
        sample(*make("residual"), masks="share")


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["mnist-cnn", "bayesian", "residual", "untraceable"])
def test_cuda_meets_the_same_networks_as_the_cpu(name):
    model, inputs = make(name)
    expected = shared(model, inputs)
    np.testing.assert_allclose(shared(model.cuda(), inputs), expected, atol=1e-4)
