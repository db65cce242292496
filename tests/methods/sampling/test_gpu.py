"""A GPU samples as exactly and as repeatably as a CPU. A CPU can show a part of that."""

import numpy as np
import pytest
import torch
from torch import nn

from ambiguity import sample
from ambiguity.methods.networks.devices import exact_arithmetic
from ambiguity.methods.sampling import sample as sampling
from ambiguity.methods.sampling.passes import Sampler
from ambiguity.methods.sampling.split import is_close
from tests.methods.sampling.models import make

CUDA = torch.device("cuda")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def cudnn_settings():
    cudnn = torch.backends.cudnn
    return cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision, cudnn.deterministic


class SlightlyMixed(nn.Module):
    """A row's logits depend on the rest of its batch, by under 2%."""

    def __init__(self):
        super().__init__()
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(6, 3))

    def forward(self, x):
        return self.head(x + 0.01 * x.mean(dim=0))


@pytest.mark.parametrize("padded", [False, True])
def test_cudas_blocks_do_not_follow_its_free_memory(monkeypatch, padded):
    sampler = Sampler(None, trunk_bytes=400, tail_bytes=400, tiles=True, padded=padded)
    sizes = set()
    for free in (1 << 28, 1 << 36):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _, free=free: (free, 1 << 37))
        sizes.add(sampling._block_sizes(sampler, CUDA, outputs=200, batch_size=None))
    ((rows, _),) = sizes
    assert (rows == 1024) == padded


@pytest.mark.parametrize("masks", ["own", "shared"])
def test_every_call_of_the_model_is_without_tf32_and_the_settings_come_back(monkeypatch, masks):
    monkeypatch.setattr(sampling, "exact_arithmetic", lambda _: exact_arithmetic(CUDA))
    model, inputs = make("untraceable")
    before, seen = cudnn_settings(), set()
    model.register_forward_pre_hook(lambda *_: seen.add(cudnn_settings()))
    for _ in sampling.sample_blocks(model, inputs, passes=3, seed=0, masks=masks):
        assert cudnn_settings() == before
    for _ in sampling.ensemble_blocks([model, model], inputs):
        assert cudnn_settings() == before
    assert seen == {("ieee", "ieee", True)}


@pytest.mark.parametrize("device", DEVICES)
def test_one_percent_is_rounding_only_in_half_precision(device):
    values = torch.ones(3, device=device)
    assert not is_close(1.01 * values, values)
    assert is_close((1.01 * values).bfloat16(), values.bfloat16())


@pytest.mark.parametrize("device", DEVICES)
def test_a_model_that_mixes_its_rows_slightly_still_answers_each_alone(device):
    torch.manual_seed(0)
    model, inputs = SlightlyMixed().to(device), torch.randn(9, 6)
    together = sample(model, inputs, passes=4, masks="shared")
    alone = sample(model, inputs[5:6], passes=4, masks="shared")
    np.testing.assert_allclose(alone, together[5:6], atol=1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize("masks", ["own", "shared"])
def test_a_seed_gives_the_same_results_on_a_gpu_that_is_mostly_taken(masks):
    model, inputs = make("mnist-cnn", rows=3000)
    expected = sample(model.cuda(), inputs, masks=masks)
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info()
    taken = torch.empty(max(0, free - (3 << 30)), dtype=torch.uint8, device=CUDA)
    assert np.array_equal(sample(model, inputs, masks=masks), expected)
    del taken
