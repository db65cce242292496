"""T stochastic passes through any PyTorch classifier."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from inspect import signature
from math import ceil
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ambiguity.checks import InputError, check_choice, check_count
from ambiguity.methods.networks.bayesian import drawing_weights
from ambiguity.methods.networks.devices import exact_arithmetic
from ambiguity.methods.networks.noise import seeded
from ambiguity.methods.sampling.added import added_dropout
from ambiguity.methods.sampling.feed import Batch, Feed, repeated_to
from ambiguity.methods.sampling.inputs import Inputs, Rows, as_inputs
from ambiguity.methods.sampling.passes import Sampler, own_masks
from ambiguity.methods.sampling.shared import shared_masks
from ambiguity.methods.sampling.trial import check_logits, check_randomness, try_model

MASKS = ("own", "shared")
CPU_BLOCK = 4 << 20  # bytes of a block's largest tensor: a few of them fit the last-level cache
GPU_BLOCK = 128 << 20  # likewise on CUDA, so that a block works within about 1 GB
LEAST_ROWS = 4  # of a CPU block; with fewer, reading the weights costs more than using them
MOST_PADDED = 1024  # rows of a padded block, which even a single row pays for
MEMORY = 512 << 20  # the budget of any device but CUDA
TENSORS_ALIVE = 8  # at once, counted as the largest; turns a memory budget into a block size
OUTPUT_BYTES = 8  # of a logit and its probability

Result = TypeVar("Result")


class _RunningStatistics(TorchFunctionMode):
    """Makes `F.batch_norm` use its running statistics, even in a module that also drops out."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is not F.batch_norm:
            return func(*args, **kwargs)
        given = signature(func).bind(*args, **kwargs).arguments
        given["training"] = given["running_mean"] is None
        return func(**given)


def sample(
    model: nn.Module,
    inputs: Any,
    *,
    passes: int = 100,
    seed: int = 0,
    dropout: float | None = None,
    masks: str = "own",
    batch_size: int | None = None,
    progress: bool = False,
) -> np.ndarray:
    """Return the class probabilities of `passes` stochastic forward passes, as float32 (N, T, K).

    `model` returns logits (B, K), or one logit for two classes, and runs on the device that holds
    it. `inputs` is an array of N rows, a dict or tuple of such arrays, a Dataset or a DataLoader.

    All that is random in training is random here. With `dropout`, nothing is but dropout at that
    rate before the last linear layer. With `masks="own"`, each row has noise of its own in each
    pass. With `"shared"`, a pass is one fixed network, so a row's answer does not depend on the
    other rows. `batch_size` caps the rows that the model gets at once, and `progress` shows a bar.
    Normalisation uses its running statistics, and the model is left as it was found.

    >>> model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Dropout(0.5), nn.Linear(16, 3))
    >>> sample(model, np.ones((5, 4)), passes=20).shape
    (5, 20, 3)
    """
    _check_options(model, passes, seed, dropout, masks, batch_size)
    with seeded(torch.device("cpu"), seed):  # even a DataLoader that keeps its order draws a seed
        given = as_inputs(model, inputs)
    collected = bytearray()  # grows in place, as not every loader knows its length
    with _progress_bar(given.count) if progress else nullcontext() as bar:
        for block in _blocks(model, given, passes, seed, dropout, masks, batch_size):
            collected += block.tobytes()
            if bar is not None:
                bar.update(len(block))
    return np.frombuffer(collected, np.float32).reshape(-1, *block.shape[1:])


def sample_blocks(
    model: nn.Module, inputs: Rows, *, passes: int, seed: int, masks: str = "own"
) -> Iterator[np.ndarray]:
    """Yield the result of `sample` a block of rows at a time, so memory does not grow with N."""
    _check_options(model, passes, seed, dropout=None, masks=masks, batch_size=None)
    yield from _blocks(
        model, Inputs([inputs]), passes, seed, dropout=None, masks=masks, batch_size=None
    )


def ensemble_blocks(members: Sequence[nn.Module], inputs: Rows) -> Iterator[np.ndarray]:
    """Yield blocks (rows, members, K) of probabilities, from one deterministic pass per member."""
    feed = Feed(members[0], Inputs([inputs]))
    callers = [feed.caller(member.eval()) for member in members]

    def run(block: Batch, at_once: int) -> Tensor:
        return torch.stack([caller.logits(block) for caller in callers])

    with torch.no_grad():
        with exact_arithmetic(feed.device):
            trial = try_model(feed)
        sampler = Sampler(
            run, trunk_bytes=trial.row_bytes, tail_bytes=1, fits_cache=True, padded=True
        )
        yield from _run(sampler, feed, passes=len(members), classes=trial.logits.shape[1])


def _check_options(
    model: Any, passes: Any, seed: Any, dropout: Any, masks: Any, batch_size: Any
) -> None:
    if not isinstance(model, nn.Module):
        raise InputError(f"model must be a torch.nn.Module, got {type(model).__name__}.")
    check_count("passes", passes)
    check_count("seed", seed, least=0)
    check_choice("masks", masks, MASKS)
    if batch_size is not None:
        check_count("batch_size", batch_size)
    if dropout is not None and not (isinstance(dropout, Real) and 0 < float(dropout) < 1):
        raise InputError(f"dropout must be a rate above 0 and below 1, got {dropout!r}.")


def _progress_bar(rows: int | None) -> Any:
    from tqdm.auto import tqdm

    return tqdm(total=rows, desc="sampling", unit=" rows")


def _blocks(
    model: nn.Module,
    inputs: Inputs,
    passes: int,
    seed: int,
    dropout: float | None,
    masks: str,
    batch_size: int | None,
) -> Iterator[np.ndarray]:
    feed = Feed(model, inputs)
    varied = passes == 1
    prepared = _prepared(feed, passes, seed, dropout, shared=masks == "shared")
    with seeded(feed.device, seed), ExitStack() as stack:
        with exact_arithmetic(feed.device):  # it holds a lock, so it must not span a `yield`
            sampler, classes = stack.enter_context(prepared)
        for block in _run(sampler, feed, passes, classes, batch_size):
            varied = varied or bool((block != block[:, :1]).any())
            yield block
    if not varied:
        warnings.warn(
            "Every pass gave the same output: the model's noise has no effect.", stacklevel=3
        )


@contextmanager
def _prepared(
    feed: Feed, passes: int, seed: int, dropout: float | None, *, shared: bool
) -> Iterator[tuple[Sampler, int]]:
    """Check the model and set its mode, and give the sampler and the number of logits."""
    if dropout is not None:
        with evaluation_mode(feed.model):
            yield added_dropout(feed, float(dropout), passes, seed, shared=shared)
        return
    weights = drawing_weights(feed.model) if shared else nullcontext()
    with weights, sampling_mode(feed.model, partial(try_model, feed)) as trial:
        check_randomness(trial, feed)
        check_logits(trial)
        prepare = shared_masks if shared else own_masks
        yield prepare(feed, trial, passes, seed), trial.logits.shape[1]


def _run(
    sampler: Sampler, feed: Feed, passes: int, classes: int, batch_size: int | None = None
) -> Iterator[np.ndarray]:
    """Yield blocks (rows, T, K) of probabilities. If memory runs out, warn and halve the blocks."""
    rows, tile = _block_sizes(sampler, feed.device, passes * classes, batch_size)
    while block := feed.peek(rows if sampler.padded else _even_block_size(rows, feed.left)):
        size = len(block[0])
        if sampler.padded:
            block = repeated_to(block, rows)
        try:
            with exact_arithmetic(feed.device):
                logits = sampler.run(block, max(1, tile // len(block[0])))
        except torch.OutOfMemoryError:
            if len(block[0]) == 1 and tile <= 1:
                raise
            warnings.warn(
                "Memory ran out, so the blocks are halved, and this seed may not give these "
                "results again. Set a batch_size that fits.",
                stacklevel=2,
            )
            rows = max(1, len(block[0]) // 2)
            tile = min(tile, len(block[0]) * passes) // 2
            continue
        yield _probabilities(logits[:, :size], first_row=feed.done)
        feed.advance(size)


def _block_sizes(
    sampler: Sampler, device: torch.device, outputs: int, batch_size: int | None
) -> tuple[int, int]:
    """Return the batch sizes of the trunk, in rows, and of the tail, in rows × passes.

    They decide which noise a row gets and how it is rounded, so they ignore the free memory.
    """
    max_bytes = GPU_BLOCK if device.type == "cuda" else MEMORY // TENSORS_ALIVE
    block = CPU_BLOCK if device.type == "cpu" and sampler.fits_cache else max_bytes
    row_bytes = max(sampler.trunk_bytes, sampler.tail_bytes)
    rows = max(block // row_bytes, LEAST_ROWS)
    rows = max(1, min(rows, max_bytes // max(row_bytes, OUTPUT_BYTES * outputs)))
    tile = block // sampler.tail_bytes if sampler.tiles else 0
    if sampler.padded:
        rows = min(_power_of_two_within(rows), MOST_PADDED)
    if batch_size:
        return min(rows, batch_size), min(tile, batch_size)
    return rows, tile


def _power_of_two_within(count: int) -> int:
    """Return the largest power of two up to `count`.

    Kernels round the remainder rows of a block differently, and a block of this size has none.
    """
    return 2 ** (count.bit_length() - 1)


def _even_block_size(rows: int, left: int | None) -> int:
    """Return the size of equal blocks of at most `rows`, so that the last is not a single row."""
    if not left:
        return rows
    blocks = ceil(left / rows)
    return ceil(left / blocks)


def _probabilities(logits: Tensor, first_row: int) -> np.ndarray:
    """Return the softmax (rows, T, K) of logits (T, rows, K). A single logit z means (0, z)."""
    if logits.shape[2] == 1:
        logits = F.pad(logits, (1, 0))
    probabilities = logits.float().softmax(dim=2).transpose(0, 1)
    broken = probabilities[..., 0].isnan().any(dim=1)
    if broken.any():
        row = first_row + int(broken.nonzero()[0])
        raise InputError(f"model returns NaN or infinite logits, first for row {row} of inputs.")
    return probabilities.cpu().numpy()


@contextmanager
def evaluation_mode(model: nn.Module) -> Iterator[None]:
    """Switch off gradients and training mode, and restore each module's own mode afterwards."""
    modes = {module: module.training for module in model.modules()}
    try:
        for module in modes:
            module.training = False
        with torch.no_grad():
            yield
    finally:
        for module, training in modes.items():
            module.training = training


@contextmanager
def sampling_mode(model: nn.Module, trial: Callable[[], Result]) -> Iterator[Result]:
    """Put all modules without running statistics in training mode, and give `trial`'s result.

    Switching on the dropout layers alone would miss `F.dropout(x, training=self.training)`, and
    would leave a transformer layer on its fused path, which skips its dropout.
    """
    buffers = [
        (module, name, buffer, buffer.clone())
        for module in model.modules()
        for name, buffer in module.named_buffers(recurse=False)
    ]

    def restore_buffers() -> set[nn.Module]:
        """Undo what a pass changed, and return the modules that changed it."""
        changed = set()
        for module, name, buffer, saved in buffers:
            if getattr(module, name) is not buffer or not torch.equal(buffer, saved):
                setattr(module, name, buffer.resize_as_(saved).copy_(saved))
                changed.add(module)
        return changed

    with evaluation_mode(model), ExitStack() as stack:
        stack.callback(restore_buffers)
        for module in model.modules():
            module.training = not getattr(module, "track_running_stats", False)
        result = trial()
        if restore_buffers():  # a hand-made normalisation, a spectral norm, an observer
            stack.enter_context(_RunningStatistics())
            trial()
            for module in restore_buffers():
                module.training = False
            result = trial()
        yield result
