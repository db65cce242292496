"""Texts as the vectors of a pretrained sentence encoder, such as those of sentence-transformers."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from ambiguity.checks import InputError

CARD = "card"  # the array that holds a `Card` as JSON, beside those of the weights
MOST_TOKENS = 512  # of a window, where the encoder names no number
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


def read_encoder(folder: Path) -> dict[str, np.ndarray]:
    """Return a model's folder as arrays. Only safetensors are read, and none of its code runs."""

    def settings(name: str) -> dict[str, Any]:
        return json.loads((folder / name).read_bytes()) if (folder / name).is_file() else {}

    transformers = _transformers()
    try:
        model = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{folder.name} is no sentence encoder in safetensors: {error}") from None
    default_window = min(
        MOST_TOKENS, tokenizer.model_max_length, model.config.max_position_embeddings
    )
    card = Card(
        config=model.config.to_dict() | {"_name_or_path": ""},
        tokenizer=tokenizer.backend_tokenizer.to_str(),
        window=settings("sentence_bert_config.json").get("max_seq_length") or default_window,
        pools_first=settings("1_Pooling/config.json").get("pooling_mode_cls_token", False),
    )
    weights = {name: tensor.numpy() for name, tensor in model.float().state_dict().items()}
    return weights | {CARD: np.frombuffer(json.dumps(asdict(card), default=str).encode(), np.uint8)}


class SentenceEncoder:
    """A text that is longer than a window gets the mean of its windows, so none of it is lost."""

    def __init__(self, arrays: Mapping[str, np.ndarray], device: torch.device) -> None:
        transformers = _transformers()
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

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return embeddings (N, width) of unit length. An empty text gives zeros."""
        indices = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        windows = [Window(indices[text], ids) for text in indices for ids in self._windows(text)]
        sums = np.zeros((len(indices), self.width), np.float32)
        for batch in self._batches(windows):
            np.add.at(sums, [window.text for window in batch], self._pooled(batch))
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        return (sums / np.where(lengths > 0, lengths, 1))[[indices[text] for text in texts]]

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


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise InputError(
            "A sentence encoder needs the extra `text`, as in pip install '.[text]'."
        ) from None
    transformers.logging.disable_progress_bar()
    return transformers
