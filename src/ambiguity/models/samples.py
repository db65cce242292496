"""The job that stores each row's passes for its leading classes, and its moments over all."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset, as_columns
from ambiguity.methods.scoring.condensed import BLOCK, Condensed, condense
from ambiguity.models.kinds import KINDS
from ambiguity.models.specs import SampleSpec
from ambiguity.models.trained import Request, StoredInputs, Trained, load, with_splits_of
from ambiguity.workflow.runner import place


def write_samples(
    path: Path,
    blocks: Iterable[np.ndarray],
    rows: np.ndarray,
    keep: int | None,
    about: dict[str, Any],
) -> None:
    """Store blocks (n, T, K) as they come. `rows` are their places in the data set."""
    with storage.batch_writer(path, about) as append:
        done = 0
        for batch in _batches(blocks, keep):
            count = len(batch.mean)
            columns = [storage.as_column(array) if array.ndim > 1 else array for array in batch]
            append(pa.table([rows[done : done + count], *columns], ["row", *Condensed._fields]))
            done += count
        if not done:  # a fold can be empty, where there are more folds than groups
            append(pa.table({"row": rows}))


def passes_in(path: Path) -> int:
    """How many passes each row has; 0 if there is no row."""
    return next((samples.passes.shape[2] for _, samples in read_samples(path)), 0)


def read_samples(path: Path) -> Iterator[tuple[np.ndarray, Condensed]]:
    """Batches of rows and their samples. The file is mapped anew, so no page stays resident."""
    for index in range(storage.open_table(path).num_record_batches):
        batch = storage.open_table(path).get_batch(index)
        leading = storage.from_column(batch["leading"]).copy()
        samples = Condensed(
            leading=leading,
            passes=storage.from_column(batch["passes"]).reshape(*leading.shape, -1),
            mean=storage.from_column(batch["mean"]),
            variance=batch["variance"].to_numpy().copy(),
            pass_entropy=batch["pass_entropy"].to_numpy().copy(),
        )
        yield batch["row"].to_numpy().copy(), samples


def _batches(blocks: Iterable[np.ndarray], keep: int | None) -> Iterator[Condensed]:
    """Blocks of any size, condensed and regrouped into batches of about `BLOCK` values."""
    waiting: list[Condensed] = []
    for block in blocks:
        step = max(1, BLOCK // math.prod(block.shape[1:]))
        for start in range(0, len(block), step):
            waiting.append(condense(block[start : start + step], keep))
            if sum(part.passes.size for part in waiting) >= BLOCK:
                yield _joined(waiting)
                waiting = []
    if waiting:
        yield _joined(waiting)


def _joined(parts: list[Condensed]) -> Condensed:
    return Condensed(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def sample(spec: SampleSpec, model: Path, dataset: Path, out: Path) -> None:
    trained = Trained.load(model)
    data = Dataset(dataset) if spec.is_elsewhere else with_splits_of(trained.spec, dataset)
    rows = data.split(*spec.splits)
    predictor = load(trained, place("device"), Path(place("folder")))
    request = Request(
        inputs=StoredInputs(data, rows, trained.layout),
        passes=spec.passes,
        seed=spec.seed,
        given=data.given.of(trained.spec.model.probabilities).at(rows) if data.given else None,
        texts=as_columns(data.texts.iloc[rows][trained.layout.texts]),
    )
    blocks = predictor.passes(request) if len(rows) else ()
    about = {"settings": spec, "classes": trained.classes, "facts": trained.facts}
    about["reads_given"] = KINDS[trained.spec.method].reads_given
    write_samples(out, blocks, rows, spec.kept_classes, about)
