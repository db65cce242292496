"""Passes in which each row has noise of its own."""

from torch import Tensor

from ambiguity.networks.noise import Noise
from ambiguity.uncertainty.sampler.feed import Batch, Feed
from ambiguity.uncertainty.sampler.halves import halve
from ambiguity.uncertainty.sampler.passes import Passes
from ambiguity.uncertainty.sampler.trial import Trial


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
