"""A model's passes on a data set, condensed to each row's leading classes, and their file."""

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
from ambiguity.models.trained import LoadedModel, Request, StoredInputs, Trained
from ambiguity.models.validation import as_trained_on
from ambiguity.workflow.runner import place

Samples = Iterable[tuple[np.ndarray, Condensed]]  # batches, each with its rows in the data set


def draw_samples(
    trained: Trained,
    data: Dataset,
    spec: SampleSpec,
    device: str = "cpu",
    folder: Path | None = None,
) -> Samples:
    """A model's passes on some splits of a data set. `folder` holds the user's own module."""
    if not spec.is_external:
        data = as_trained_on(data, trained.spec)
    rows = data.split(*spec.splits)
    if not len(rows):
        return ()
    request = Request(
        inputs=StoredInputs(data, rows, trained.layout),
        passes=spec.passes,
        seed=spec.seed,
        given=data.given.of(trained.spec.model.probabilities).at(rows) if data.given else None,
        texts=as_columns(data.texts.iloc[rows][trained.layout.texts]),
    )
    return condensed(LoadedModel(trained, device, folder).passes(request), rows, spec.kept_classes)


def condensed(blocks: Iterable[np.ndarray], rows: np.ndarray, keep: int | None) -> Samples:
    """Blocks (n, T, K) of passes for these rows, with those of `keep` leading classes kept."""
    done = 0
    for batch in _batches(blocks, keep):
        yield rows[done : done + len(batch.mean)], batch
        done += len(batch.mean)


def write_samples(path: Path, samples: Samples, about: dict[str, Any]) -> None:
    """Store the batches as they come."""
    with storage.batch_writer(path, about) as append:
        is_empty = True
        for rows, batch in samples:
            columns = [storage.as_column(array) if array.ndim > 1 else array for array in batch]
            append(pa.table([rows, *columns], ["row", *Condensed._fields]))
            is_empty = False
        if is_empty:
            append(pa.table({"row": np.arange(0)}))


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
    """The job that draws a model's passes and stores them."""
    trained = Trained.load(model)
    device = place("device") if KINDS[trained.spec.method].samples_on_gpu else "cpu"
    samples = draw_samples(trained, Dataset(dataset), spec, device, Path(place("folder")))
    write_samples(out, samples, {"settings": spec, "classes": trained.classes})
