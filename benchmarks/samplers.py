"""Other ways to sample a network, each timed at its best batch size."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ambiguity.methods.networks.bayesian import drawing_weights
from benchmarks.measure import Measured, measure
from benchmarks.sizes import sized

PASSES = sized(100, 3)
TRIAL_PASSES = sized(25, 2)  # of a loop, while the fastest peer is sought
STEADY_SECONDS = sized(2, 0)  # a shorter call is repeated

Sampler = Callable[[Tensor], Tensor]  # from a batch to logits (rows, passes, classes)


@dataclass(frozen=True)
class Sizes:
    rows: int
    peer_rows: int  # a peer's batches are independent, so its time on these is scaled to `rows`
    batches: Sequence[int]  # tried for a loop of passes, and for the deterministic pass
    tiled_batches: Sequence[int] = ()  # tried where all passes share a batch


class Peer(NamedTuple):
    name: str
    make: Callable[..., Sampler]  # of a model, the number of passes, and `tiled`
    tiled: bool  # do all passes share one batch?

    def sampler(self, model: nn.Module, passes: int) -> Sampler:
        return self.make(deepcopy(model).eval(), passes, self.tiled)


def baal(model: nn.Module, passes: int, tiled: bool) -> Sampler:
    from baal.bayesian import caching_utils, dropout

    model = dropout.patch_module(model if tiled else caching_utils.patch_module(model))
    return _through_baal(model, passes, tiled)


def baal_consistent(model: nn.Module, passes: int, tiled: bool) -> Sampler:
    """Every batch meets the same masks, drawn once. In batches of 1, so does every row."""
    from baal.bayesian import consistent_dropout

    return _through_baal(consistent_dropout.patch_module(model), passes, tiled)


def _through_baal(model: nn.Module, passes: int, tiled: bool) -> Sampler:
    from baal.modelwrapper import ModelWrapper, TrainingArgs

    wrapper = ModelWrapper(model.eval(), TrainingArgs(use_cuda=False, replicate_in_memory=tiled))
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


def drawn_weights(model: nn.Module, passes: int, tiled: bool) -> Sampler:
    loop = plain(model, passes, tiled)

    def sampler(batch: Tensor) -> Tensor:
        with drawing_weights(model):
            return loop(batch)

    return sampler


LOOP = Peer("a loop of passes", plain, tiled=False)
WEIGHTS_LOOP = Peer("a loop that draws the weights", drawn_weights, tiled=False)
CACHED_LOOP = Peer("baal, cached loop", baal, tiled=False)
PEERS = {
    "baal": [
        CACHED_LOOP,
        Peer("baal, tiled", baal, tiled=True),
        Peer("baal, consistent dropout", baal_consistent, tiled=True),
    ],
    "torch_uncertainty": [
        Peer("torch-uncertainty, loop", torch_uncertainty, tiled=False),
        Peer("torch-uncertainty, tiled", torch_uncertainty, tiled=True),
    ],
}


def installed() -> list[Peer]:
    """Without either library, plain PyTorch stands in."""
    found = [peer for library in PEERS if find_spec(library) for peer in PEERS[library]]
    return found or [LOOP, Peer("all passes in one batch", plain, tiled=True)]


def fastest(
    peers: list[Peer], model: nn.Module, inputs: Tensor, sizes: Sizes
) -> tuple[str, Measured]:
    """Try each peer on one batch of each size, and time the fastest of those on `inputs`."""
    trials = {}
    for peer in peers:
        passes = PASSES if peer.tiled else TRIAL_PASSES
        sampler = peer.sampler(model, passes)
        for batch in sizes.tiled_batches if peer.tiled else sizes.batches:
            trials[peer, batch] = seconds_a_row(sampler, inputs, batch) / passes
    peer, batch = min(trials, key=trials.get)
    sampler = peer.sampler(model, PASSES)
    timed = steadily(partial(probabilities, sampler, inputs[: sizes.peer_rows], batch))
    scaled = replace(timed, seconds=timed.seconds * len(inputs) / sizes.peer_rows)
    return f"{peer.name}, batches of {batch:,}", scaled


def one_pass(model: Callable[[Tensor], Tensor], inputs: Tensor, batches: Sequence[int]) -> Measured:
    batch = min(batches, key=partial(seconds_a_row, model, inputs))
    return steadily(partial(probabilities, model, inputs, batch))


def seconds_a_row(sampler: Sampler, inputs: Tensor, batch: int) -> float:
    return steadily(partial(probabilities, sampler, inputs[:batch], batch)).seconds / batch


def steadily(call: Callable[[], Any]) -> Measured:
    """Repeat a call that is short enough for warming up and noise to count."""
    first = measure(call, repeats=1)
    return first if first.seconds > STEADY_SECONDS else measure(call)


@torch.inference_mode()
def probabilities(sampler: Sampler, inputs: Tensor, batch: int) -> np.ndarray:
    return torch.cat([sampler(block).softmax(-1) for block in inputs.split(batch)]).cpu().numpy()


def agreement(
    ours: np.ndarray, theirs: np.ndarray, independent_rows: int | None = None
) -> tuple[str, bool]:
    """Do two sets of (N, T, K) samples have the same means and spread, within their noise?"""
    rows, passes, classes = ours.shape
    our_variance = ours.var(axis=1, ddof=1, dtype=float)
    their_variance = theirs.var(axis=1, ddof=1, dtype=float)
    error = np.sqrt(our_variance / passes + their_variance / theirs.shape[1])
    gaps = ours.mean(axis=1, dtype=float) - theirs.mean(axis=1, dtype=float)
    z = np.sqrt(np.mean((gaps / error) ** 2))
    spread = np.sqrt(our_variance.mean() / their_variance.mean())
    words = f"means {z:.2f} standard errors apart (1 expected), spread ×{spread:.3f}"
    most_z = 1.02 + 3 / np.sqrt((independent_rows or rows) * classes)  # 1.02: estimated errors
    return words, bool(z < most_z and abs(spread - 1) < 0.05)
