"""Blocks of the inputs as the model takes them: on its device, and in its dtype."""

import warnings
from collections import deque
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ambiguity.methods.sampling.inputs import Inputs, Parameters, Rows

TRIAL_ROWS = 2

Batch = tuple[Tensor, ...]  # a tensor of rows for each input of the model


class Caller(nn.Module):
    """Calls a model on a batch. Tracing this keeps the model's hooks and default arguments."""

    def __init__(self, model: nn.Module, count: int, keywords: Sequence[str]) -> None:
        super().__init__()
        self.model = model
        self._count = count
        self._keywords = keywords

    def forward(self, batch: Batch) -> Any:
        tensors = [batch[index] for index in range(self._count)]  # the tracer cannot iterate
        if self._keywords:
            return self.model(**dict(zip(self._keywords, tensors, strict=True)))
        return self.model(*tensors)

    def logits(self, batch: Batch) -> Tensor:
        """Return the logits (rows, K), leaving `batch` unchanged."""
        return logits_of(self(copied(batch))).reshape(len(batch[0]), -1)


def logits_of(output: Any) -> Any:
    """Return the logits from a model's output, which may have auxiliary parts in training mode."""
    if isinstance(output, dict) and "logits" in output:
        return output["logits"]
    return output[0] if isinstance(output, tuple) else output


def copied(batch: Batch) -> Batch:
    """Return a copy of the batch, for a model that may overwrite its inputs."""
    return tuple(tensor.clone() for tensor in batch)


def repeated_to(batch: Batch, size: int) -> Batch:
    """Return the batch with its rows repeated cyclically, up to `size` rows."""
    return tuple(tensor[torch.arange(size, device=tensor.device) % len(tensor)] for tensor in batch)


class Feed:
    """Hands out the next rows, in blocks of any size, however they were batched when they came."""

    def __init__(self, model: nn.Module, inputs: Inputs) -> None:
        tensors = chain(model.parameters(), model.buffers())
        weight = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
        self.model = model
        self.inputs = inputs
        self.device = weight.device
        self.embeds = any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in model.modules())
        self.keeps_integers = True  # until the model turns out to take them as numbers only
        self.done = 0
        self._dtype = weight.dtype
        self._pending = deque([inputs.columns])  # batches that are read and not yet done
        self._start = 0  # within the first of those
        self._padding = _unmasked_padding(model, inputs)

    @property
    def left(self) -> int | None:
        """The rows still to come, if that is known."""
        return None if self.inputs.count is None else max(0, self.inputs.count - self.done)

    def caller(self, model: nn.Module) -> Caller:
        return Caller(model, len(self.inputs.columns), self.inputs.keywords)

    def trial_rows(self) -> Batch:
        """Return the first `TRIAL_ROWS` rows, repeating a row if there is only one."""
        return repeated_to(self.peek(TRIAL_ROWS), TRIAL_ROWS)

    def peek(self, size: int) -> Batch:
        """Return a copy of up to `size` next rows of one shape, or () after the last row."""
        pieces: list[list[Tensor]] = []
        start = self._start
        while size and (columns := self._batch(len(pieces))):
            piece = [self._tensor(column[start : start + size]) for column in columns]
            if pieces and _row_shapes(piece) != _row_shapes(pieces[0]):
                break
            pieces.append(piece)
            size -= len(piece[0])
            start = 0
        block = tuple(torch.cat(parts).contiguous() for parts in zip(*pieces, strict=True))
        self._warn_of_padding(block)
        return block

    def advance(self, size: int) -> None:
        self.done += size
        self._start += size
        while self._pending and self._start >= len(self._pending[0][0]):
            self._start -= len(self._pending.popleft()[0])

    def _batch(self, index: int) -> Sequence[Rows] | None:
        if index == len(self._pending):
            if (columns := next(self.inputs.later, None)) is None:
                return None
            self._pending.append(columns)
        return self._pending[index]

    def _tensor(self, rows: Any) -> Tensor:
        tensor = rows if isinstance(rows, Tensor) else torch.from_numpy(np.array(rows, order="C"))
        tensor = tensor.to(self.device)
        is_mask = tensor.dtype == torch.bool and len(self.inputs.columns) > 1
        is_index = tensor.dtype == torch.int64 or (self.embeds and not tensor.is_floating_point())
        if self.keeps_integers and (is_mask or is_index):
            return tensor
        return tensor.to(self._dtype)

    def _warn_of_padding(self, block: Batch) -> None:
        if self._padding is None:
            return
        tokens = [ids for ids in block if ids.dim() == 2 and not ids.is_floating_point()]
        if tokens and (tokens[0][:, [0, -1]] == self._padding).any():
            warnings.warn(
                f"inputs has rows padded with the token {self._padding}, but no attention mask, so "
                "the model reads the padding as text. Pass the tokenizer's whole output.",
                stacklevel=2,
            )
            self._padding = None


def _row_shapes(columns: Sequence[Tensor]) -> list[torch.Size]:
    return [column.shape[1:] for column in columns]


def _unmasked_padding(model: nn.Module, inputs: Inputs) -> int | None:
    """Return the model's padding token if it takes an attention mask and the inputs have none."""
    parameters = Parameters.of(model)
    filled = inputs.keywords or parameters.in_order[: len(inputs.columns)]
    masks = {name for name in parameters.names if "mask" in name}
    if not masks or masks & set(filled):
        return None
    tokens = [getattr(getattr(model, "config", None), "pad_token_id", None)]
    tokens += [layer.padding_idx for layer in model.modules() if isinstance(layer, nn.Embedding)]
    return next((token for token in tokens if token is not None), None)
