"""What each way of sampling hands to the loop over blocks."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from ambiguity.uncertainty.sampler.feed import Batch


@dataclass(frozen=True)
class Passes:
    """The *trunk* is the part of a model that runs once, and the *tail* runs in every pass."""

    run: Callable[[Batch, int], Tensor]  # a block, and passes at once, to logits (T, rows, K)
    trunk_bytes: int  # of the largest tensor, for one row
    tail_bytes: int  # likewise, for one row and pass
    tiles: bool = False  # may several passes share one batch?
    fits_cache: bool = False  # is a CPU faster on blocks that fit its cache?
    padded: bool = False  # must all blocks have the same number of rows, so as to round alike?
