from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from ambiguity.methods.networks import training as examples_module
from ambiguity.methods.networks.factory import build
from ambiguity.methods.networks.noise import BulkNoise, seeded
from ambiguity.methods.networks.training import Examples, Recipe, augmented, train_network
from ambiguity.models import network_fitting

CPU = torch.device("cpu")
DIGITS = load_digits()
ORDER = np.random.default_rng(0).permutation(len(DIGITS.target))
X, Y = (DIGITS.images[ORDER, None] / 8 - 0.6).astype(np.float32), DIGITS.target[ORDER]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def network(name="mlp", dropout=0.2, bayesian=False):
    with seeded(CPU, 0):
        return build({"name": name}, (1, 8, 8), 10, dropout, bayesian=bayesian)


def splits(size=1000, device="cpu", labels=Y):
    parts = (slice(size), slice(1200, 1400))
    return [Examples(X[rows], labels[rows], torch.device(device)) for rows in parts]


@torch.no_grad()
def accuracy(model):
    return (model.cpu()(torch.tensor(X[1400:])).argmax(1).numpy() == Y[1400:]).mean()


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "bayesian"), [("mlp", False), ("mlp", True), ("mnist-cnn", False)]
)
def test_networks_learn_digits_about_as_well_as_logistic_regression(name, bayesian, device):
    flat = X.reshape(len(X), -1)
    peer = LogisticRegression(max_iter=500).fit(flat[:1000], Y[:1000]).score(flat[1400:], Y[1400:])
    model = network(name, bayesian=bayesian)
    train_network(model, *splits(device=device), Recipe(epochs=15, learning_rate=0.01), seed=0)
    assert accuracy(model) > peer - 0.03


@pytest.mark.gpu
def test_without_noise_cuda_trains_the_weights_that_the_cpu_does():
    models = {device: network(dropout=0) for device in ("cpu", "cuda")}
    for device, model in models.items():
        train_network(model, *splits(200, device), Recipe(epochs=2), seed=0)
    outputs = [model.cpu()(torch.tensor(X)) for model in models.values()]
    torch.testing.assert_close(*outputs, atol=1e-3, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["mlp", "mnist-cnn"])
def test_a_resumed_training_equals_an_undisturbed_one(name, device):
    recipe, states = Recipe(epochs=4, augment=["flip", "shift"]), []
    whole, resumed = network(name), network(name)

    def keep(epoch, epochs, loss, state):
        states.append({key: value.cpu().clone() for key, value in state.items()})

    train_network(whole, *splits(100, device), recipe, seed=3, after_epoch=keep)
    assert train_network(resumed, *splits(100, device), recipe, seed=3, resume=states[1]) == 4
    assert same_weights(whole, resumed)


def test_a_checkpoint_counts_only_for_the_job_that_wrote_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(network_fitting, "SAVE_SECONDS", -1)

    def train(identity):
        model, options = network(), {"seed": 0, "checkpoint": tmp_path / "state"}
        network_fitting.fit_resumably(model, *splits(64), Recipe(2), identity=identity, **options)
        return model, "resuming after epoch 2" in capsys.readouterr().out

    models, resumed = zip(*map(train, ["a", "a", "b"]), strict=True)
    assert resumed == (False, True, False)
    assert same_weights(*models[:2])


def test_training_stops_early_and_keeps_its_best_weights():
    model, seen = network(dropout=0), []
    noise = np.random.default_rng(0).integers(10, size=len(Y))

    def keep(epoch, epochs, loss, state):
        seen.append((loss, deepcopy(model)))

    recipe = Recipe(epochs=100, patience=3, learning_rate=0.02)
    epochs = train_network(model, *splits(100, labels=noise), recipe, seed=0, after_epoch=keep)
    best = int(np.argmin([loss for loss, _ in seen]))
    assert epochs == best + 1 + 3 < 100
    assert same_weights(model, seen[best][1])


def test_diverging_is_an_error():
    with pytest.raises(ValueError, match=r"diverged in epoch \d.*lower `learning_rate`"):
        train_network(network(), *splits(200), Recipe(epochs=5, learning_rate=1e20), seed=0)


def test_training_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    train_network(network(), *splits(64), Recipe(epochs=1), seed=0)
    assert torch.equal(before, torch.get_rng_state())


def test_data_that_does_not_fit_in_memory_trains_the_same_model(monkeypatch):
    resident, streamed = network(), network()
    train_network(resident, *splits(100), Recipe(epochs=2), seed=0)
    monkeypatch.setattr(examples_module, "RESIDENT_BYTES", 0)
    train_network(streamed, *splits(100), Recipe(epochs=2), seed=0)
    assert same_weights(resident, streamed)


@pytest.mark.parametrize("rows", [1, 10, 500, 50_000])
def test_even_a_tiny_train_set_gets_hundreds_of_steps(rows):
    batch, epochs, _ = Recipe().sized(rows)
    assert epochs * -(-rows // batch) >= 300


def test_a_flip_mirrors_about_half_of_the_images():
    torch.manual_seed(0)
    images = torch.rand(400, 2, 4, 4)
    flipped = augmented(images, ["flip"])
    kept, mirrored = ((flipped == each).flatten(1).all(1) for each in (images, images.flip(3)))
    assert (kept ^ mirrored).all()
    assert 150 < kept.sum() < 250


def test_a_shift_moves_a_pixel_up_to_an_eighth_of_the_side():
    torch.manual_seed(0)
    images = torch.zeros(600, 1, 16, 16)
    images[:, 0, 8, 8] = 1
    places = {tuple(place) for place in augmented(images, ["shift"]).nonzero()[:, 2:].tolist()}
    assert places == {(down, right) for down in range(6, 11) for right in range(6, 11)}


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_bulk_dropout_has_torchs_rate_scale_and_gradient(layout):
    torch.manual_seed(0)
    x = torch.rand(50, 4, 10, 10).add(1).to(memory_format=layout).requires_grad_()
    with BulkNoise():
        dropped, untouched = (torch.nn.Dropout(0.6).train(mode)(x) for mode in (True, False))
    dropped.sum().backward()
    kept = dropped != 0
    assert stats.binomtest(int(kept.sum()), x.numel(), 0.4).pvalue > 1e-3
    torch.testing.assert_close(dropped, x * kept / 0.4)
    torch.testing.assert_close(x.grad, kept / 0.4)
    assert torch.equal(untouched, x)


def test_frozen_and_unused_weights_rest_also_when_training_is_resumed():
    def partly_trainable():
        torch.manual_seed(0)
        model = network(dropout=0)
        model.register_parameter("unused", torch.nn.Parameter(torch.ones(3)))
        list(model.parameters())[1].requires_grad = False
        return model

    start, whole, resumed = (partly_trainable() for _ in range(3))
    recipe, states = Recipe(epochs=3), []

    def keep(epoch, epochs, loss, state):
        states.append(deepcopy(state))

    train_network(whole, *splits(64), recipe, seed=0, after_epoch=keep)
    train_network(resumed, *splits(64), recipe, seed=0, resume=states[0])
    rests = list(map(torch.equal, start.parameters(), whole.parameters()))
    assert rests[:2] == [True, True]
    assert not any(rests[2:])
    assert same_weights(whole, resumed)
