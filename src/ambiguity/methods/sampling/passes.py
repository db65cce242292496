"""The interface between the samplers and the loop over blocks, and the per-row noise sampler."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from ambiguity.methods.networks.noise import Noise
from ambiguity.methods.sampling.feed import Batch, Feed
from ambiguity.methods.sampling.split import split_model
from ambiguity.methods.sampling.trial import Trial


@dataclass(frozen=True)
class Sampler:
    """A way to run all passes on a block of rows, with what is needed to choose the block's size.

    The *trunk* is the part of a model that runs once, and the *tail* runs in every pass.
    """

    run: Callable[[Batch, int], Tensor]  # a block, and passes at once, to logits (T, rows, K)
    trunk_bytes: int  # of the largest tensor, for one row
    tail_bytes: int  # likewise, for one row and pass
    tiles: bool = False  # whether several passes may share one batch
    fits_cache: bool = False  # whether a CPU is faster on blocks that fit its cache
    padded: bool = False  # whether all blocks must have equally many rows, so as to round alike


def own_masks(feed: Feed, trial: Trial, passes: int, seed: int) -> Sampler:
    """Return the sampler in which each row has independent noise in each pass."""
    noise = Noise()
    split = split_model(feed.caller(feed.model), trial, noise)
    if feed.device.type == "cpu":
        noise.start(seed)

    def run(block: Batch, at_once: int) -> Tensor:
        cached = split.trunk(block)
        pairs = zip(cached, split.cached, strict=True)
        if at_once > 1 and any(new.dim() != in_trial.dim() for new, in_trial in pairs):
            at_once = 1  # the model's `squeeze` took the axis of a single row
        return split.passes(cached, passes, at_once).view(passes, len(block[0]), -1)

    return Sampler(
        run, split.trunk_bytes, split.tail_bytes, tiles=split.tiles, fits_cache=split.tiles
    )
