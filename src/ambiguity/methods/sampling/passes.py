"""What each way of sampling hands to the loop over blocks, and the way with a row's own noise."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from ambiguity.methods.networks.noise import Noise
from ambiguity.methods.sampling.feed import Batch, Feed
from ambiguity.methods.sampling.halves import halve
from ambiguity.methods.sampling.trial import Trial


@dataclass(frozen=True)
class Passes:
    """The *trunk* is the part of a model that runs once, and the *tail* runs in every pass."""

    run: Callable[[Batch, int], Tensor]  # a block, and passes at once, to logits (T, rows, K)
    trunk_bytes: int  # of the largest tensor, for one row
    tail_bytes: int  # likewise, for one row and pass
    tiles: bool = False  # may several passes share one batch?
    fits_cache: bool = False  # is a CPU faster on blocks that fit its cache?
    padded: bool = False  # must all blocks have the same number of rows, so as to round alike?


def own_masks(feed: Feed, trial: Trial, passes: int, seed: int) -> Passes:
    noise = Noise()
    halves = halve(feed.caller(feed.model), trial, noise)
    if feed.device.type == "cpu":
        noise.start(seed)

    def run(block: Batch, at_once: int) -> Tensor:
        cached = halves.trunk(block)
        if at_once > 1 and any(
            a.dim() != b.dim() for a, b in zip(cached, halves.cached, strict=True)
        ):
            at_once = 1  # the model's `squeeze` took the axis of a single row
        return halves.passes(cached, passes, at_once).view(passes, len(block[0]), -1)

    return Passes(
        run, halves.trunk_bytes, halves.tail_bytes, tiles=halves.tiles, fits_cache=halves.tiles
    )
