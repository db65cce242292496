"""Texts as the vectors of a pretrained sentence encoder, such as those of sentence-transformers."""

import json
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
    """All of an encoder but its weights."""

    config: dict[str, Any]
    tokenizer: str  # as JSON
    window: int  # the most tokens that it reads at once
    pools_first: bool  # the first token stands for the text, and not the mean of all


class Window(NamedTuple):
    text: int  # the place of the text that it is a part of
    ids: list[int]


def read_encoder(folder: Path) -> dict[str, np.ndarray]:
    """A model's folder as arrays. Only safetensors are read, and none of the folder's code runs."""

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
    usual = min(MOST_TOKENS, tokenizer.model_max_length, model.config.max_position_embeddings)
    card = Card(
        config=model.config.to_dict() | {"_name_or_path": ""},
        tokenizer=tokenizer.backend_tokenizer.to_str(),
        window=settings("sentence_bert_config.json").get("max_seq_length") or usual,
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
        """(N, width), each of length 1; an empty text gives zeros."""
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        windows = [Window(places[text], ids) for text in places for ids in self._windows(text)]
        sums = np.zeros((len(places), self.width), np.float32)
        for batch in self._batches(windows):
            np.add.at(sums, [window.text for window in batch], self._pooled(batch))
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        return (sums / np.where(lengths > 0, lengths, 1))[[places[text] for text in texts]]

    def _windows(self, text: str) -> list[list[int]]:
        """Of about equal lengths, each within the marks that the model expects around a text."""
        encoding = self._tokenizer.encode(text)
        is_mark = encoding.special_tokens_mask
        if all(is_mark):
            return []
        first = is_mark.index(0)
        last = len(is_mark) - is_mark[::-1].index(0)
        ids = encoding.ids
        room = self._card.window - (len(ids) - (last - first))
        parts = np.array_split(ids[first:last], -((first - last) // room))
        return [[*ids[:first], *part.tolist(), *ids[last:]] for part in parts]

    def _batches(self, windows: list[Window]) -> Iterator[list[Window]]:
        """From the longest down, so that a batch needs little padding."""
        most = CPU_BATCH_TOKENS if self._device.type == "cpu" else GPU_BATCH_TOKENS
        waiting = sorted(windows, key=lambda window: len(window.ids), reverse=True)
        start = 0
        while start < len(waiting):
            count = max(1, most // len(waiting[start].ids))
            yield waiting[start : start + count]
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
