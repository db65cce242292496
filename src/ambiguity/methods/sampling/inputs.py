"""Whatever `sample` is given, as columns of rows: one for each parameter of the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from inspect import Parameter, signature
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from torch import Tensor, nn
from torch.utils import data

from ambiguity.arrays import as_numbers
from ambiguity.checks import InputError, listing, no_such

LABELS = ("label", "labels")
DATASET_BATCH = 32  # rows read at a time


class Rows(Protocol):
    """An array, or whatever reads a slice of rows when asked for it."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Any, /) -> Any: ...


@dataclass(frozen=True)
class Inputs:
    columns: Sequence[Rows]  # of all rows, or of a loader's first batch
    keywords: Sequence[str] = ()  # the columns' parameters; without, they are filled in order
    later: Iterator[Sequence[Rows]] = field(default_factory=lambda: iter(()))  # further batches
    later_rows: int | None = 0  # in all of those, if that is known

    @property
    def count(self) -> int | None:
        return None if self.later_rows is None else len(self.columns[0]) + self.later_rows


@dataclass(frozen=True)
class Parameters:
    """The parameters of a model's `forward`."""

    in_order: list[str]
    names: list[str]  # also those that can only be named
    required: list[str]
    takes_more: bool  # *args
    takes_any_name: bool  # **kwargs

    @classmethod
    def of(cls, model: nn.Module) -> "Parameters":
        try:
            given = list(signature(model.forward).parameters.values())
        except ValueError:  # TorchScript hides it
            return cls(["input"], ["input"], [], takes_more=False, takes_any_name=True)
        kinds = {each.kind for each in given}
        named = [each for each in given if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        return cls(
            in_order=[each.name for each in named if each.kind is not each.KEYWORD_ONLY],
            names=[each.name for each in named],
            required=[each.name for each in named if each.default is each.empty],
            takes_more=Parameter.VAR_POSITIONAL in kinds,
            takes_any_name=Parameter.VAR_KEYWORD in kinds,
        )


def as_inputs(model: nn.Module, inputs: Any) -> Inputs:
    """Return the checked inputs, matched to the parameters of the model's `forward`."""
    parameters = Parameters.of(model)
    if isinstance(inputs, data.Dataset):
        inputs = data.DataLoader(inputs, batch_size=DATASET_BATCH)
    if isinstance(inputs, data.DataLoader):
        return _from_loader(inputs, parameters)
    if isinstance(inputs, Mapping):
        return _by_name(inputs, parameters)
    if isinstance(inputs, tuple) and not _holds_rows(inputs, parameters):
        return _in_order(inputs, parameters)
    return Inputs(_checked({"inputs": inputs}))


def _holds_rows(items: tuple[Any, ...], parameters: Parameters) -> bool:
    """Return whether a bare tuple holds the rows of one input, rather than several inputs."""
    if len(parameters.in_order) <= 1:
        return True
    return len(parameters.required) <= 1 and len(items) > len(parameters.in_order)


def _from_loader(loader: data.DataLoader, parameters: Parameters) -> Inputs:
    rows = _rows_in_order(loader)
    batches = (_from_batch(batch, parameters) for batch in loader)
    first = next(batches, None)
    if first is None:
        raise InputError("inputs must have at least one row, but gives no batch.")
    later_rows = None if rows is None else rows - len(first.columns[0])
    return Inputs(first.columns, first.keywords, _columns(batches, first.keywords), later_rows)


def _rows_in_order(loader: data.DataLoader) -> int | None:
    """Return the loader's number of rows, if known. Raise unless it gives them all in order."""
    is_stream = isinstance(loader.dataset, data.IterableDataset)
    if loader.num_workers > 1 and (is_stream or not loader.in_order):
        remedy = "num_workers=0" if is_stream else "in_order=True"
        raise InputError(
            "inputs is a DataLoader whose workers mix their batches, so the samples could not be "
            f"matched to their rows. Make it with {remedy}, or pass its `dataset`."
        )
    sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    indices: Any = sampler
    whole_batch = 1  # the rows must be a multiple of this
    if type(sampler) is data.BatchSampler:
        whole_batch = sampler.batch_size if sampler.drop_last else 1
        indices = sampler.sampler
    if is_stream:
        count = len(loader.dataset) if isinstance(loader.dataset, Sized) else None
    else:
        count = _count_ordered_indices(indices)
    if whole_batch > 1 and (count is None or count % whole_batch):
        raise InputError(
            "inputs is a DataLoader with drop_last=True, so its last rows would get no samples. "
            "Make it with drop_last=False, or pass its `dataset`."
        )
    # Otherwise an item may be a whole batch, and a stream's length is only its own estimate.
    return None if is_stream or (loader.batch_sampler is None and indices is sampler) else count


def _count_ordered_indices(sampler: Any) -> int:
    """Return how many indices a sampler gives. Raise unless they are known to be increasing.

    Only exact types are trusted, since a subclass may draw another order each time.
    """
    if type(sampler) is data.SequentialSampler:
        return len(sampler)
    if type(sampler) is data.DistributedSampler:
        if not sampler.shuffle and sampler.num_replicas == 1:
            return len(sampler)
    elif type(sampler) in (range, list, tuple, np.ndarray, Tensor):
        indices = [index for batch in sampler for index in np.ravel(batch).tolist()]
        if all(earlier < later for earlier, later in pairwise(indices)):
            return len(indices)
    raise InputError(
        f"inputs is a DataLoader whose {type(sampler).__name__} is not known to keep the rows in "
        "order, so the samples could not be matched to them. Make it with shuffle=False and no "
        "sampler, or pass its `dataset`."
    )


def _columns(batches: Iterable[Inputs], keywords: Sequence[str]) -> Iterator[Sequence[Rows]]:
    for batch in batches:
        if batch.keywords != keywords:
            raise InputError(
                f"inputs must have the same keys in each batch, got {listing(keywords)} and "
                f"then {listing(batch.keywords)}."
            )
        yield batch.columns


def _from_batch(batch: Any, parameters: Parameters) -> Inputs:
    if isinstance(batch, Mapping):
        return _by_name(batch, parameters)
    if not isinstance(batch, list | tuple):
        return Inputs(_checked({"inputs": batch}))
    if isinstance(batch[0], Mapping) and len(batch) <= 2:  # a tokenizer's output, and the labels
        return _by_name(batch[0], parameters)
    if len(batch) == len(parameters.in_order) + 1 and not parameters.takes_more:
        batch = batch[:-1]
    return _in_order(batch, parameters)


def _in_order(items: Sequence[Any], parameters: Parameters) -> Inputs:
    if len(items) > len(parameters.in_order) and not parameters.takes_more:
        raise InputError(
            f"inputs has {len(items)} parts, but the model's `forward` takes only "
            f"{listing(parameters.in_order)}."
        )
    _check_filled(parameters.in_order[: len(items)], parameters)
    return Inputs(_checked({f"inputs[{index}]": item for index, item in enumerate(items)}))


def _by_name(items: Mapping[str, Any], parameters: Parameters) -> Inputs:
    keywords = sorted(name for name in items if name not in LABELS)
    for name in keywords:
        if name not in parameters.names and not parameters.takes_any_name:
            missing = no_such("parameter", name, parameters.names)
            raise InputError(f"inputs has a key for which the model's `forward` has {missing}")
    _check_filled(keywords, parameters)
    return Inputs(_checked({f"inputs[{name!r}]": items[name] for name in keywords}), keywords)


def _check_filled(filled: Sequence[str], parameters: Parameters) -> None:
    if missing := [name for name in parameters.required if name not in filled]:
        raise InputError(f"inputs lacks what the model's `forward` needs: {listing(missing)}.")


def _checked(parts: Mapping[str, Any]) -> list[Rows]:
    """Return each part as finite numbers. Raise unless all have the same number of rows."""
    columns = {name: _as_numbers(name, values) for name, values in parts.items()}
    for name, column in columns.items():
        if column.ndim == 0 or len(column) == 0:
            raise InputError(f"{name} must have at least one row, got shape {tuple(column.shape)}.")
    if len({len(column) for column in columns.values()}) != 1:
        counts = listing(f"{len(column)} in {name}" for name, column in columns.items())
        raise InputError(f"inputs must have parts of equally many rows, got {counts or 'none'}.")
    return list(columns.values())


def _as_numbers(name: str, values: Any) -> Any:
    """Return checked numbers. A finite float tensor stays on its device, to save two copies."""
    if isinstance(values, Tensor) and values.is_floating_point() and values.numel():
        values = values.detach()
        if all(extreme.isfinite() for extreme in values.aminmax()):
            return values
    return as_numbers(name, values)
