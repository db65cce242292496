import numpy as np
import pytest
from torch import nn

from ambiguity import sample
from ambiguity.methods.networks.factory import build, takes_dropout


def widths(network):
    return [len(layer.weight) for layer in network if hasattr(layer, "weight")]


@pytest.mark.parametrize(
    ("name", "shape", "expected", "dropouts"),
    [
        ("mlp", (30,), [256, 128, 10], 2),
        ("mnist-cnn", (1, 28, 28), [16, 32, 128, 10], 3),
        ("cifar-cnn", (3, 32, 32), [32, 32, 64, 64, 128, 128, 128, 64, 10], 2),
    ],
)
def test_the_architectures_are_the_papers(name, shape, expected, dropouts):
    network = build({"name": name}, shape, 10, 0.6)
    assert widths(network) == expected
    assert [layer.p for layer in network if isinstance(layer, nn.Dropout)] == [0.6] * dropouts


@pytest.mark.parametrize("bayesian", [False, True])
@pytest.mark.parametrize("name", ["mlp", "mnist-cnn", "cifar-cnn"])
@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 11, 17)])
def test_every_architecture_samples_by_every_method(name, bayesian, shape):
    network = build({"name": name}, shape, 4, 0.5, bayesian=bayesian)
    samples = sample(network, np.ones((2, *shape), np.float32), passes=3)
    assert samples.shape == (2, 3, 4)
    assert samples.std(axis=1).min() > 0


def test_a_cnn_refuses_vectors_and_names_the_way_out():
    with pytest.raises(ValueError, match=r"mnist-cnn needs images.*\(30,\).*`mlp`"):
        build({"name": "mnist-cnn"}, (30,), 2, 0.5)


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_networks.py").write_text(
        "from torch import nn\n"
        "def wide(classes, width): return nn.Linear(width, classes)\n"
        "def nothing(): return 3\n"
        "def named(dropout): ...\n"
        "def anything(**options): ...\n"
    )
    return lambda factory, **args: build({"factory": factory, "args": args}, (5,), 2, 0.5)


def test_a_factory_gets_its_args_and_only_what_else_it_names(own):
    assert own("own_networks:wide", width=7).weight.shape == (2, 7)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        ("own_networks:wide", "missing a required argument: 'width'"),
        ("own_networks:wde", "Did you mean 'wide'"),
        ("own_networks:nothing", "must return a torch.nn.Module, got 3"),
        ("no_networks:wide", "No module named 'no_networks'"),
    ],
)
def test_a_wrong_factory_is_explained(own, factory, message):
    with pytest.raises(ValueError, match=message):
        own(factory)


@pytest.mark.usefixtures("own")
def test_whether_a_runs_dropout_rate_reaches_a_factory_is_known():
    assert takes_dropout("own_networks:named", {})
    assert takes_dropout("own_networks:anything", {})
    assert not takes_dropout("own_networks:wide", {"width": 7})
    assert not takes_dropout("own_networks:named", {"dropout": 0.1})
