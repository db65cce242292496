"""The sentence encoders that format 3 stored, whose deciders must keep their answers.

They cut a long text between tokens, pool by the mean or the first token, and have no other modules.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

CARD = "card"  # the array that holds a `Card` as JSON, beside those of the weights
CPU_BATCH_TOKENS = 2048
GPU_BATCH_TOKENS = 65_536


@dataclass(frozen=True)
class Card:
    """An encoder's configuration and tokenizer. The names of the fields are stored JSON keys."""

    config: dict[str, Any]
    tokenizer: str  # as JSON
    window: int  # the most tokens that it reads at once
    pools_first: bool  # CLS pooling rather than mean pooling


class Window(NamedTuple):
    text: int  # the index of the text that it is a part of
    ids: list[int]


class Format3Model:
    def __init__(self, arrays: Mapping[str, np.ndarray], device: torch.device) -> None:
        import transformers
        from tokenizers import Tokenizer

        self._card = Card(**json.loads(arrays[CARD].tobytes()))
        self._device = device
        self._tokenizer = Tokenizer.from_str(self._card.tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        config = transformers.AutoConfig.for_model(**self._card.config)
        self._model = transformers.AutoModel.from_config(config).float()
        weights = {name: torch.tensor(array) for name, array in arrays.items() if name != CARD}
        self._model.load_state_dict(weights)
        self._model.eval().to(device)
        self.width: int = config.hidden_size

    def window_sums(self, texts: Sequence[str]) -> np.ndarray:
        """Return, for each text, the sum of its windows' embeddings."""
        windows = [
            Window(row, ids) for row, text in enumerate(texts) for ids in self._windows(text)
        ]
        sums = np.zeros((len(texts), self.width), np.float32)
        for batch in self._batches(windows):
            np.add.at(sums, [window.text for window in batch], self._pooled(batch))
        return sums

    def _windows(self, text: str) -> list[list[int]]:
        """Return the token ids in windows of about equal length, each with its special tokens."""
        encoding = self._tokenizer.encode(text)
        is_special = encoding.special_tokens_mask
        if all(is_special):
            return []
        first = is_special.index(0)
        last = len(is_special) - is_special[::-1].index(0)
        ids = encoding.ids
        content = ids[first:last]
        capacity = self._card.window - (len(ids) - len(content))
        parts = np.array_split(content, math.ceil(len(content) / capacity))
        return [[*ids[:first], *part.tolist(), *ids[last:]] for part in parts]

    def _batches(self, windows: list[Window]) -> Iterator[list[Window]]:
        """Yield batches from the longest windows down, so that each needs little padding."""
        most = CPU_BATCH_TOKENS if self._device.type == "cpu" else GPU_BATCH_TOKENS
        by_length = sorted(windows, key=lambda window: len(window.ids), reverse=True)
        start = 0
        while start < len(by_length):
            count = max(1, most // len(by_length[start].ids))
            yield by_length[start : start + count]
            start += count

    @torch.no_grad()
    def _pooled(self, batch: list[Window]) -> np.ndarray:
        ids = pad_sequence([torch.tensor(window.ids) for window in batch], batch_first=True)
        lengths = torch.tensor([[len(window.ids)] for window in batch], device=self._device)
        mask = torch.arange(ids.shape[1], device=self._device) < lengths
        states = self._model(ids.to(self._device), attention_mask=mask.long()).last_hidden_state
        means = (states * mask[:, :, None]).sum(dim=1) / lengths
        return (states[:, 0] if self._card.pools_first else means).numpy(force=True)
