"""Other ways to sample a network. Each turns a batch into logits (rows, passes, classes)."""

from collections.abc import Callable
from copy import deepcopy
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

Sampler = Callable[[Tensor], Tensor]


class Peer(NamedTuple):
    name: str
    make: Callable[..., Sampler]  # of a model, the number of passes, and `tiled`
    tiled: bool  # do all passes share one batch?

    def sampler(self, model: nn.Module, passes: int) -> Sampler:
        return self.make(deepcopy(model).eval(), passes, self.tiled)


def baal(model: nn.Module, passes: int, tiled: bool) -> Sampler:
    from baal.bayesian import caching_utils, dropout
    from baal.modelwrapper import ModelWrapper, TrainingArgs

    model = dropout.patch_module(model if tiled else caching_utils.patch_module(model)).eval()
    wrapper = ModelWrapper(model, TrainingArgs(use_cuda=False, replicate_in_memory=tiled))
    return lambda batch: wrapper.predict_on_batch(batch, passes).transpose(1, 2)


def torch_uncertainty(model: nn.Module, passes: int, tiled: bool) -> Sampler:
    from torch_uncertainty.methods import mc_dropout

    wrapper = mc_dropout(model, passes, on_batch=tiled).eval()
    return lambda batch: wrapper(batch).unflatten(0, (passes, -1)).transpose(0, 1)


def plain(model: nn.Module, passes: int, tiled: bool) -> Sampler:
    for module in model.modules():
        module.training = not isinstance(module, nn.BatchNorm2d)
    if tiled:
        return lambda batch: model(batch.repeat_interleave(passes, 0)).unflatten(0, (-1, passes))
    return lambda batch: torch.stack([model(batch) for _ in range(passes)], dim=1)


LOOP = Peer("a loop of passes", plain, tiled=False)
PEERS = {
    "baal": [Peer("baal, cached loop", baal, False), Peer("baal, tiled", baal, True)],
    "torch_uncertainty": [
        Peer("torch-uncertainty, loop", torch_uncertainty, False),
        Peer("torch-uncertainty, tiled", torch_uncertainty, True),
    ],
}


def installed() -> list[Peer]:
    """Without either library, plain PyTorch stands in."""
    found = [peer for library in PEERS if find_spec(library) for peer in PEERS[library]]
    return found or [LOOP, Peer("all passes in one batch", plain, tiled=True)]


@torch.inference_mode()
def probabilities(sampler: Sampler, inputs: Tensor, batch: int) -> np.ndarray:
    return torch.cat([sampler(block).softmax(-1) for block in inputs.split(batch)]).cpu().numpy()


def agreement(ours: np.ndarray, theirs: np.ndarray) -> tuple[str, bool]:
    """Do two sets of (N, T, K) samples have the same means and spread, within their noise?"""
    variances = ours.var(1, ddof=1, dtype=float), theirs.var(1, ddof=1, dtype=float)
    error = np.sqrt(variances[0] / ours.shape[1] + variances[1] / theirs.shape[1])
    z = np.sqrt(np.mean(((ours.mean(1, dtype=float) - theirs.mean(1, dtype=float)) / error) ** 2))
    spread = np.sqrt(variances[0].mean() / variances[1].mean())
    words = f"means {z:.2f} standard errors apart (1 expected), spread ×{spread:.3f}"
    return words, bool(z < 1.02 + 3 / np.sqrt(error.size) and abs(spread - 1) < 0.05)
