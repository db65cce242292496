"""The samples file: each row's passes for its leading classes, and its moments over all."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ambiguity import storage
from ambiguity.uncertainty.condensed import BLOCK, Condensed, condense


def write_samples(
    path: Path, blocks: Iterable[np.ndarray], rows: np.ndarray, keep: int, about: dict[str, Any]
) -> None:
    """Store blocks (n, T, K) as they come. `rows` are their places in the data set."""
    with storage.batch_writer(path, about) as append:
        done, waiting = 0, list[Condensed]()
        for block in blocks:
            step = max(1, BLOCK // block[0].size)
            for start in range(0, len(block), step):
                waiting.append(condense(block[start : start + step], keep))
                count = sum(len(part.mean) for part in waiting)
                if count * waiting[0].passes[0].size >= BLOCK or done + count == len(rows):
                    append(_table(waiting, rows[done : done + count]))
                    done, waiting = done + count, []
        if not len(rows):  # a fold can be empty, where there are more folds than groups
            append(pa.table({"row": rows}))


def read_samples(path: Path) -> Iterator[tuple[np.ndarray, Condensed]]:
    """Batches of rows and their samples. The file is mapped anew, so no page stays resident."""
    for index in range(storage.open_table(path).num_record_batches):
        batch = storage.open_table(path).get_batch(index)
        leading, passes, mean = (
            storage.from_column(batch[n]) for n in ("leading", "passes", "mean")
        )
        moments = (batch[name].to_numpy() for name in ("variance", "pass_entropy"))
        passes = passes.reshape(*leading.shape, -1)
        yield (
            batch["row"].to_numpy().copy(),
            Condensed(leading.copy(), passes, mean, *map(np.copy, moments)),
        )


def _table(parts: list[Condensed], rows: np.ndarray) -> pa.Table:
    arrays = map(np.concatenate, zip(*parts, strict=True))
    columns = [storage.as_column(array) if array.ndim > 1 else array for array in arrays]
    return pa.table([rows, *columns], ["row", *Condensed._fields])
