"""What a CPU can show of the GPU's path."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from ambiguity import gdv, mds, sample
from ambiguity.methods.stack.perceptrons import PerceptronSettings, perceptron_logits
from ambiguity.methods.stack.views import Task
from benchmarks import networks
from benchmarks.gpu import ROOT, gpu_test_files

POINTS = np.random.default_rng(0).normal(size=(40, 3))
LABELS = np.arange(40) % 2


@pytest.fixture
def elsewhere():
    """A tensor that is made without a device lands on `meta`, and cannot meet the model's."""
    yield lambda: torch.set_default_device("meta")
    torch.set_default_device(None)


@pytest.mark.parametrize("masks", ["own", "shared"])
@pytest.mark.parametrize(
    ("make", "dropout"),
    [(networks.mnist_cnn, None), (networks.bayesian_cnn, None), (networks.mnist_cnn, 0.2)],
)
def test_the_sampler_makes_no_tensor_on_another_device(elsewhere, make, dropout, masks):
    model, inputs = make(), torch.randn(5, 1, 28, 28)
    expected = sample(model, inputs, passes=4, dropout=dropout, masks=masks)
    elsewhere()
    found = sample(model, inputs, passes=4, dropout=dropout, masks=masks)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_neither_do_the_layers_measures_and_the_perceptrons(elsewhere):
    def results():
        task = Task(POINTS, LABELS, POINTS)
        (logits,) = perceptron_logits(
            [task], 2, PerceptronSettings(steps=(3,)), device=torch.device("cpu")
        )
        return np.hstack([gdv(POINTS, LABELS), mds(POINTS).ravel(), logits.ravel()])

    expected = results()
    elsewhere()
    np.testing.assert_allclose(results(), expected)


def test_the_gpu_s_tests_and_benchmarks_import_without_snakemake_or_mne():
    script = (
        "import sys, pytest; sys.modules.update(snakemake=None, mne=None, selenium=None);"
        "import benchmarks.profile_sampling; sys.exit(pytest.main(sys.argv[1:]))"
    )
    command = [sys.executable, "-c", script, "--collect-only", "-q", "-m", "gpu", *gpu_test_files()]
    collected = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert collected.returncode == 0, collected.stdout + collected.stderr
    assert "test_a_real_gpu_is_found" in collected.stdout
