import numpy as np
import pytest
import torch
from scipy.special import log_softmax, poch

from ambiguity.methods.stack import perceptrons
from ambiguity.methods.stack.perceptrons import PerceptronSettings, fit_networks, perceptron_logits
from ambiguity.methods.stack.views import Task


def exclusive_or(rows, width, seed=0):
    points = np.random.default_rng(seed).normal(size=(rows + 200, width)).astype(np.float32)
    labels = (points[:, 0] * points[:, 1] > 0).astype(int)
    return Task(points[:rows], labels[:rows], points[rows:]), labels[rows:]


def test_tasks_of_different_shapes_each_learn_their_own_rule():
    tasks, truths = zip(exclusive_or(500, 2), exclusive_or(900, 4, seed=1), strict=True)
    flipped = Task(tasks[0].train, 1 - tasks[0].labels, tasks[0].test[:50])
    logits = perceptron_logits([*tasks, flipped], 2, PerceptronSettings(steps=(5, 200)))
    assert [stages.shape for stages in logits] == [(2, 200, 2), (2, 200, 2), (2, 50, 2)]
    for stages, truth in zip(logits, [*truths, 1 - truths[0][:50]], strict=True):
        assert np.mean(stages[-1].argmax(axis=1) == truth) > 0.9


def test_a_model_learns_the_same_alone_as_in_a_batch():
    task, other = exclusive_or(300, 3)[0], exclusive_or(700, 6, seed=1)[0]
    settings = PerceptronSettings(silu=True, steps=(30,), group_lasso=0.01)
    alone, batched = (perceptron_logits(tasks, 2, settings)[0] for tasks in ([task], [task, other]))
    assert batched == pytest.approx(alone, abs=1e-4)


def test_networks_kept_as_arrays_predict_as_they_did_in_training():
    tasks = [exclusive_or(300, 3)[0], exclusive_or(200, 6, seed=1)[0]]
    settings = PerceptronSettings(hidden=(8, 8), silu=True, steps=(5, 30))
    expected = perceptron_logits(tasks, 2, settings)
    for task, stages, logits in zip(tasks, fit_networks(tasks, settings), expected, strict=True):
        found = log_softmax([network.logits(task.test) for network in stages], axis=2)
        assert found == pytest.approx(logits, abs=1e-5)


@pytest.mark.parametrize("device", ["cpu", torch.device("cpu")], ids=["NumPy", "PyTorch"])
@pytest.mark.parametrize(("unit", "group_lasso"), [(torch.nn.ReLU, 0), (torch.nn.SiLU, 0.02)])
def test_training_follows_torchs_own_layers_and_adamw(unit, group_lasso, device):
    task, _ = exclusive_or(64, 3)  # so that every batch is the whole set
    settings = PerceptronSettings(
        hidden=(8, 8), silu=unit is torch.nn.SiLU, steps=(10,), batch=64, group_lasso=group_lasso
    )
    linear = torch.nn.Linear
    network = torch.nn.Sequential(linear(3, 8), unit(), linear(8, 8), unit(), linear(8, 2))
    start = perceptrons._initial([8, 8, 2], [task], [np.random.default_rng([0, 0])])
    flat = torch.nn.utils.parameters_to_vector
    torch.nn.utils.vector_to_parameters(flat(map(torch.from_numpy, start)), network.parameters())
    optimiser = torch.optim.AdamW(network.parameters(), settings.learning_rate, (0.9, 0.99))
    visited = []
    for step in range(1, 11):
        optimiser.zero_grad()
        logits = network(torch.from_numpy(task.train))
        loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(task.labels))
        (loss + group_lasso * (step / 10) ** 0.5 * network[0].weight.norm(dim=0).sum()).backward()
        optimiser.step()
        visited.append(flat(network.parameters()).detach().numpy())
    # Polynomial-decay averaging in closed form: step t weighs t (t + 1) … (t + 6).
    average = np.average(visited, axis=0, weights=poch(np.arange(1, 11), 7))
    torch.nn.utils.vector_to_parameters(torch.from_numpy(average).float(), network.parameters())
    expected = network(torch.from_numpy(task.test)).log_softmax(dim=1).detach().numpy()
    # Ours has its epsilon under the root, which tells where a gradient is nearly 0.
    assert perceptron_logits([task], 2, settings, device=device)[0][0] == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_training_ignores_the_callers_autograd_mode_and_random_state(context):
    tasks, settings = [exclusive_or(100, 2)[0]], PerceptronSettings(steps=(5,))
    state, expected = torch.get_rng_state(), perceptron_logits(tasks, 2, settings)
    with context():
        assert np.array_equal(perceptron_logits(tasks, 2, settings), expected)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.gpu
def test_cuda_takes_the_same_first_steps_as_the_cpu():
    tasks = [exclusive_or(300 + seed, 2 + seed % 3, seed)[0] for seed in range(12)]
    settings = PerceptronSettings(hidden=(16, 16), silu=True, steps=(5, 20), group_lasso=0.001)
    cpu, cuda = (perceptron_logits(tasks, 2, settings, device=device) for device in ("cpu", "cuda"))
    assert np.array(cuda) == pytest.approx(np.array(cpu), abs=2e-3)


@pytest.mark.gpu
def test_cuda_ends_at_the_same_predictions_as_the_cpu_and_repeats_itself():
    tasks = [exclusive_or(4000, 5, seed)[0] for seed in range(12)]
    cpu, cuda, again = (
        np.array(perceptron_logits(tasks, 2, PerceptronSettings(), device=device))
        for device in ("cpu", "cuda", "cuda")
    )
    assert np.mean(cpu.argmax(axis=-1) == cuda.argmax(axis=-1)) > 0.99
    assert np.array_equal(cuda, again)
