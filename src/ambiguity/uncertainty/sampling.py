"""T stochastic passes through any PyTorch classifier."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from math import ceil
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ambiguity.arrays import as_numbers
from ambiguity.checks import InputError, check_choice, check_count
from ambiguity.networks.bayesian import drawing_weights
from ambiguity.networks.noise import Noise
from ambiguity.networks.seeding import seeded
from ambiguity.uncertainty.sampler.halves import Halves, halve, logits_of
from ambiguity.uncertainty.sampler.modes import sampling_mode
from ambiguity.uncertainty.sampler.probe import Probe
from ambiguity.uncertainty.sampler.shared import shared_passes

CPU_BLOCK = 4 << 20  # bytes of a block's largest tensor: a few of them fit the last-level cache
LEAST_ROWS = 4  # of a CPU block; with fewer, reading the weights costs more than using them
TENSORS_ALIVE = 8  # at once, counted as the largest; turns a memory budget into a block size
MEMORY = 512 << 20  # the CPU's budget; a GPU's is half of its free memory
GPU_BLOCK = 256 << 20  # larger blocks gain nothing
PROBE_ROWS = 4
SHARED_ROWS = {"cpu": 256}  # at most, in a block of shared passes
MASKS = ("own", "shared")


class Rows(Protocol):
    """An array, or whatever reads a slice of rows when asked for it."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Any, /) -> Any: ...


def sample(
    model: nn.Module, inputs: Any, *, passes: int = 100, seed: int = 0, masks: str = "own"
) -> np.ndarray:
    """Class probabilities of `passes` stochastic forward passes, as float32 (N, T, K).

    `model` maps a batch of `inputs` to logits (N, K), and runs on the device that holds it. All
    that is random in training is random here, with masks of its own for each sample and pass.
    Normalisation uses its running statistics, and the model is left as it was found.

    >>> model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Dropout(0.5), nn.Linear(16, 3))
    >>> sample(model, np.ones((5, 4)), passes=20).shape
    (5, 20, 3)
    """
    rows = as_numbers("inputs", inputs)
    if rows.ndim == 0 or len(rows) == 0:
        raise InputError(f"inputs must have at least one row, got shape {rows.shape}.")
    samples, done = np.empty(0, np.float32), 0
    for block in sample_blocks(model, rows, passes=passes, seed=seed, masks=masks):
        if not done:
            samples = np.empty((len(rows), *block.shape[1:]), np.float32)
        samples[done : done + len(block)] = block
        done += len(block)
    return samples


def sample_blocks(
    model: nn.Module, inputs: Rows, *, passes: int, seed: int, masks: str = "own"
) -> Iterator[np.ndarray]:
    """`sample`, a block of rows at a time: memory does not grow with N."""
    if not isinstance(model, nn.Module):
        raise InputError(f"model must be a torch.nn.Module, got {type(model).__name__}.")
    check_count("passes", passes)
    check_count("seed", seed, least=0)
    check_choice("masks", masks, MASKS)
    feed = _Feed(model, inputs)
    weights = drawing_weights(model) if masks == "shared" else nullcontext()
    with seeded(feed.device, seed), weights, sampling_mode(model, feed.trial):
        classes = _check_model(model, feed.probe)
        noise = Noise()
        halves = halve(model, feed.probe, noise)
        rows, tile = _block_sizes(halves, feed.probe, passes * classes)
        done, varied = 0, passes == 1
        if masks == "shared":
            run, together = shared_passes(halves, feed.probe, passes, seed)
            size = min(rows, SHARED_ROWS.get(feed.device.type, 4096)) if together else 1
            for done in range(0, len(inputs), size):
                block = feed[done : done + size]
                padded = block[torch.arange(size) % len(block)]  # equal shapes round alike
                logits = run(padded)[:, : len(block)]
                varied = varied or bool((logits[0] != logits[1:]).any())
                yield _probabilities(logits, done)
            done = len(inputs)
        elif feed.device.type == "cpu":
            noise.start(seed)
        while done < len(inputs):
            left = len(inputs) - done
            size = ceil(left / ceil(left / rows))  # even blocks: no last one of a single row
            try:
                logits = _run_block(halves, feed[done : done + size], passes, max(1, tile // size))
            except torch.OutOfMemoryError:
                if size == 1 and tile <= 1:
                    raise
                rows, tile = max(1, size // 2), min(tile, size * passes) // 2
                continue
            varied = varied or bool((logits[0] != logits[1:]).any())
            yield _probabilities(logits, done)
            done += size
    if not varied:
        warnings.warn(
            "Every pass gave the same output: the model's noise has no effect.", stacklevel=3
        )


def ensemble_blocks(members: Sequence[nn.Module], inputs: Rows) -> Iterator[np.ndarray]:
    """Blocks (rows, members, K) of probabilities: one deterministic pass through each member."""
    feed = _Feed(members[0], inputs)
    for member in members:
        member.eval()
    with torch.no_grad():
        whole = Halves(trunk=lambda x: (x,), tail=members[0])
        rows, _ = _block_sizes(whole, feed.probe, len(members) * whole(feed.probe).shape[1])
        for start in range(0, len(inputs), rows):
            block = feed[start : start + rows]
            logits = [logits_of(member(block.clone())) for member in members]
            yield _probabilities(torch.stack(logits), start)


class _Feed:
    """Blocks of the inputs, on the model's device and in its precision."""

    def __init__(self, model: nn.Module, inputs: Rows) -> None:
        tensors = chain(model.parameters(), model.buffers())
        weight = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
        self._model, self._inputs, self._precision = model, inputs, weight.dtype
        self.device = weight.device
        first = np.array(inputs[:PROBE_ROWS])
        self.probe = torch.from_numpy(first[np.arange(PROBE_ROWS) % len(first)]).to(self.device)
        embeds = any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in model.modules())
        if self.probe.is_floating_point() or not (embeds or self.probe.dtype == torch.int64):
            self.probe = self.probe.to(self._precision)

    def __getitem__(self, rows: slice) -> Tensor:
        block = torch.from_numpy(np.array(self._inputs[rows], order="C"))  # a copy to overwrite
        return block.to(self.device).to(self.probe.dtype)

    def trial(self) -> None:
        """Run the model once. Integers are indices if it takes them so, and otherwise numbers."""
        try:
            self._model(self.probe.clone())
        except RuntimeError as error:
            if self.probe.is_floating_point():
                shape = (len(self._inputs), *self.probe.shape[1:])
                raise InputError(f"The model fails on inputs of shape {shape}: {error}") from error
            self.probe = self.probe.to(self._precision)
            self.trial()


def _check_model(model: nn.Module, rows: Tensor) -> int:
    """Refuse a model whose samples would mean nothing, and return its number of classes."""
    probe = Probe(rows.device, model, rows.clone())
    logits = logits_of(probe.result)
    shape = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
    if (
        not isinstance(logits, Tensor)
        or len(shape) != 2
        or shape[0] != len(rows)
        or logits.shape[1] < 2
    ):
        raise InputError(
            f"model must return logits of shape (N, K) with K ≥ 2, got {shape} for {len(rows)} "
            "rows. For a single logit z, return the two columns (0, z)."
        )
    if not probe.random and torch.equal(logits, logits_of(model(rows.clone()))):
        raise InputError(
            "model has no randomness, so every pass would be the same. "
            "It needs dropout at a rate above 0, or another random layer."
        )
    if (logits >= 0).all() and ((logits.double().sum(1) - 1).abs() < 1e-5).all():
        raise InputError("model must return logits, but returns probabilities. Remove its softmax.")
    return logits.shape[1]


def _block_sizes(halves: Halves, rows: Tensor, outputs: int) -> tuple[int, int]:
    """Rows for the trunk and rows × passes for the tail. On a CPU, only the model counts."""
    trunk = Probe(rows.device, halves.trunk, rows.clone())
    tail = Probe(rows.device, halves.passes, trunk.result, 1)
    trunk_bytes, tail_bytes = (max(1, probe.largest // len(rows)) for probe in (trunk, tail))
    most = MEMORY // TENSORS_ALIVE
    if rows.is_cuda:
        most = min(GPU_BLOCK, torch.cuda.mem_get_info(rows.device)[0] // 2 // TENSORS_ALIVE)
    block = CPU_BLOCK if rows.device.type == "cpu" and halves.tiles else most
    row_bytes = max(trunk_bytes, tail_bytes)
    count = min(max(block // row_bytes, LEAST_ROWS), most // max(row_bytes, 8 * outputs))
    return max(1, count), block // tail_bytes if halves.tiles else 0


def _run_block(halves: Halves, block: Tensor, passes: int, at_once: int) -> Tensor:
    """Logits (T, rows, K)."""
    return halves.passes(halves.trunk(block), passes, at_once).view(passes, len(block), -1)


def _probabilities(logits: Tensor, first_row: int) -> np.ndarray:
    """(T, rows, K) logits as (rows, T, K) probabilities."""
    probabilities = logits.float().softmax(-1).transpose(0, 1)
    broken = probabilities[..., 0].isnan().any(1)
    if broken.any():
        row = first_row + int(broken.nonzero()[0])
        raise InputError(f"model returns NaN or infinite logits, first for row {row} of inputs.")
    return probabilities.cpu().numpy()
