import copy
import random

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch import nn
from torch.nn import functional as F

from ambiguity import sample
from ambiguity.methods.networks.noise import Noise
from ambiguity.methods.sampling import sample as sampling
from benchmarks.networks import cifar_cnn
from tests.methods.sampling.models import MODELS, assert_same_distribution, make, plain_loop


@pytest.mark.parametrize("name", MODELS)
def test_samples_have_the_plain_loops_distribution(name):
    model, inputs = make(name)
    untouched = inputs.clone()
    assert_same_distribution(sample(model, inputs, passes=600), plain_loop(model, inputs, 600))
    assert torch.equal(inputs, untouched)


@pytest.mark.parametrize("name", MODELS)
def test_the_model_and_the_global_generators_are_left_as_found(name):
    model, inputs = make(name)
    next(model.children()).train()
    before = copy.deepcopy(model)
    state, python_state = torch.get_rng_state(), random.getstate()
    first = sample(model, inputs, passes=4)
    assert [m.training for m in model.modules()] == [m.training for m in before.modules()]
    assert vars(model).keys() == vars(before).keys()
    torch.testing.assert_close(
        model.state_dict(), before.state_dict(), rtol=0, atol=0, check_stride=True
    )
    assert torch.equal(state, torch.get_rng_state())
    assert python_state == random.getstate()
    assert np.array_equal(first, sample(model, inputs, passes=4))
    assert not np.array_equal(first, sample(model, inputs, passes=4, seed=1))


def test_a_functional_batch_norm_is_frozen_while_its_module_still_drops_out():
    def wiring(training):
        return lambda m, x: m.b(
            F.dropout(
                F.batch_norm(m.a(x), m.centre, m.spread, training=training(m)), 0.4, m.training
            )
        )

    model, inputs = make("residual")
    model.wiring = wiring(lambda m: m.training)
    ours = sample(model, inputs, passes=600)
    assert torch.equal(model.centre, torch.full((12,), 0.3))
    model.wiring = wiring(lambda m: False)
    assert_same_distribution(ours, plain_loop(model, inputs, 600))


def test_modes_are_restored_after_a_failure():
    model, _ = make("residual")
    with pytest.raises(ValueError, match=r"fails on inputs of shape \(3, 5\)"):
        sample(model, np.ones((3, 5)))
    assert not any(module.training for module in model.modules())


def test_copies_of_a_sample_get_independent_masks():
    model, inputs = make("mnist-cnn", rows=1)
    first_class = sample(model, inputs.expand(6, -1, -1, -1), passes=400)[:, :, 0]
    assert np.abs(np.corrcoef(first_class) - np.eye(6)).max() < 0.2
    assert len(np.unique(first_class[0])) > 390


@pytest.mark.parametrize("inplace", [False, True])
def test_the_part_before_the_first_dropout_sees_each_row_once(inplace):
    model, seen = cifar_cnn(), []
    model[-5].inplace = inplace
    model[0].register_forward_hook(lambda _, __, output: seen.append(len(output)))
    sample(model, torch.randn(100, 3, 32, 32), passes=50)
    assert sum(seen) <= 100 + 8  # the rest are trial runs on two rows


@pytest.mark.parametrize("name", ["residual", "untraceable"])
def test_batches_stay_bounded_however_many_rows_and_passes(name, monkeypatch):
    monkeypatch.setattr(sampling, "CPU_BLOCK", 48 * 64)
    monkeypatch.setattr(sampling, "MEMORY", 48 * 2000 * sampling.TENSORS_ALIVE)
    model, inputs = make(name, rows=300)
    seen = []
    model.b.register_forward_hook(lambda _, __, output: seen.append(len(output)))
    assert sample(model, inputs, passes=60).shape == (300, 60, 3)
    assert max(seen) <= 70


@pytest.mark.parametrize(
    "name", ["residual", "overwrites the cache", "overwrites the cache unseen"]
)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_many_small_batches_start_from_the_same_cache(name, mode, monkeypatch):
    monkeypatch.setattr(sampling, "CPU_BLOCK", 48 * 21)
    model, inputs = make(name)
    with mode():
        ours = sample(model, inputs, passes=600)
    assert_same_distribution(ours, plain_loop(model, inputs, 600))


@pytest.mark.parametrize(
    ("name", "spared"), [("normalised", F.batch_norm), ("bayesian", F.softplus)]
)
def test_what_is_the_same_in_every_pass_is_folded_away(name, spared, monkeypatch):
    monkeypatch.setattr(sampling, "CPU_BLOCK", 1)
    calls = []
    monkeypatch.setattr(F, spared.__name__, lambda *a, **k: calls.append(1) or spared(*a, **k))
    sample(*make(name), passes=200)
    assert 0 < len(calls) < 200


def test_running_out_of_memory_halves_the_block():
    def refuse(module, inputs):
        if len(inputs[0]) > 40:
            raise torch.OutOfMemoryError

    model, inputs = make("residual")
    expected = plain_loop(model, inputs, 600)
    model.b.register_forward_pre_hook(refuse)
    with pytest.warns(UserWarning, match="Memory ran out.*this seed may not give"):
        assert_same_distribution(sample(model, inputs, passes=600), expected)


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 0.6, 0.95, 0.99])
def test_masks_from_bits_drop_at_their_rate_and_keep_the_mean(rate):
    noise = Noise()
    noise.start(0)
    dropped = noise.dropout(torch.ones(1001, 999), rate, inplace=False)
    assert stats.binomtest(int((dropped == 0).sum()), dropped.numel(), rate).pvalue > 1e-3
    assert dropped.max().item() == pytest.approx(1 / (1 - rate))


def test_normal_noise_from_bits_is_normal():
    noise = Noise()
    noise.start(0)
    assert stats.kstest(noise.normal(torch.empty(200_001)), "norm").pvalue > 1e-3


@pytest.mark.parametrize("convert", [np.float64, np.uint8, np.int64, pd.DataFrame, list])
def test_inputs_of_any_type_give_the_same_samples(convert):
    model, _ = make("residual")
    inputs = np.arange(18).reshape(3, 6)
    assert np.array_equal(
        sample(model, convert(inputs)), sample(model, torch.tensor(inputs).float())
    )


def test_a_model_that_squeezes_takes_a_single_row():
    model, inputs = make("residual", rows=1)
    model.wiring = lambda m, x: m.b(m.drop(m.a(x).squeeze()))
    assert sample(model, inputs, passes=5).shape == (1, 5, 3)


def test_token_indices_stay_integers():
    model = nn.Sequential(nn.Embedding(9, 4), nn.Flatten(), nn.Dropout(), nn.Linear(8, 2))
    tokens = torch.tensor([[1, 2], [8, 0]])
    assert_same_distribution(sample(model, tokens, passes=600), plain_loop(model, tokens, 600))


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([nn.Linear(6, 3)], "no randomness.*dropout=0.2"),
        ([nn.Dropout(0.0), nn.Linear(6, 3)], "no randomness"),
        ([nn.Dropout(), nn.Linear(6, 4), nn.Unflatten(1, (2, 2))], r"shape \(N, K\)"),
        ([nn.Dropout(), nn.Linear(6, 1), nn.Sigmoid()], "Remove its sigmoid"),
        ([nn.Dropout(), nn.Linear(6, 3), nn.Sigmoid()], "Remove its sigmoid"),
        ([nn.Dropout(), nn.Linear(6, 3), nn.Softmax(1)], "returns probabilities"),
        ([nn.Dropout(), nn.Linear(6, 3), nn.Threshold(1e9, np.nan)], "NaN or infinite logits"),
    ],
)
def test_a_model_whose_samples_would_mean_nothing_is_refused(layers, message):
    with pytest.raises(ValueError, match=message):
        sample(nn.Sequential(*layers), np.ones((2, 6)))


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (np.ones((0, 6)), {}, "at least one row"),
        (np.full((2, 6), np.nan), {}, "inputs must be finite"),
        (torch.tensor([[0.0], [np.inf]]), {}, "inputs must be finite.*row 1"),
        (np.ones((2, 6)), {"batch_size": 0}, "batch_size must be"),
        (np.ones((2, 6)), {"passes": 0}, "passes must be"),
        (np.ones((2, 6)), {"seed": 0.5}, "seed must be"),
    ],
)
def test_bad_arguments_are_named(inputs, options, message):
    with pytest.raises(ValueError, match=message):
        sample(make("residual")[0], inputs, **options)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["mnist-cnn", "bayesian", "transformer", "untraceable"])
def test_cuda_samples_have_the_cpus_distribution_and_repeat(name):
    model, inputs = make(name)
    expected = plain_loop(model, inputs, 600)
    state = torch.cuda.get_rng_state()
    ours = sample(model.cuda(), inputs, passes=600)
    assert_same_distribution(ours, expected)
    assert np.array_equal(ours, sample(model, inputs.cuda(), passes=600))
    assert torch.equal(state, torch.cuda.get_rng_state())
