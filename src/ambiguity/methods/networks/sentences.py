"""Texts as the vectors of a pretrained sentence encoder, which sentence-transformers runs."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import numpy as np
import torch

from ambiguity.checks import InputError
from ambiguity.methods.networks.devices import full_float32
from ambiguity.methods.networks.encoder_files import Files, read_files, unpack
from ambiguity.methods.networks.sentences_format_3 import CARD, Format3Model

USUAL_TOKENS = 512  # of a window, where the encoder names no number
UNLIMITED = 10**9  # tokens; a tokenizer gives a still larger number if it knows none
CPU_BATCH_TOKENS = 4096
GPU_BATCH_TOKENS = 65_536
PROBE = "A text to try."


def read_encoder(folder: Path) -> dict[str, np.ndarray]:
    """Return a model's files as arrays. Only safetensors are read, and none of its code runs."""
    try:
        files = read_files(folder)
        first, second = (SentenceEncoder(files, torch.device("cpu"))([PROBE]) for _ in range(2))
        if not np.allclose(first, second, atol=1e-5):  # transformers draws missing ones at random
            raise InputError("its weights do not fit its config.json.")
    except ModuleNotFoundError:
        raise
    except Exception as error:  # the libraries fail in many ways on a file that does not fit
        raise InputError(f"{folder} is no sentence encoder in safetensors: {error}") from None
    return files


class SentenceEncoder:
    """A text that is longer than a window gets the mean of its windows, so none of it is lost."""

    def __init__(self, arrays: Files, device: torch.device) -> None:
        self._model = Format3Model(arrays, device) if CARD in arrays else _Model(arrays, device)
        self._turn = Lock()  # a tokenizer changes its settings with each call
        self.width: int = self._model.width

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return embeddings (N, width) of unit length. An empty text gives zeros."""
        indices = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        with self._turn, full_float32():
            sums = self._model.window_sums(list(indices))
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        return (sums / np.where(lengths > 0, lengths, 1))[[indices[text] for text in texts]]


class _Model:
    """A `SentenceTransformer` with its default prompt, which gets long texts in windows."""

    def __init__(self, files: Files, device: torch.device) -> None:
        self._model = _loaded(files, device)
        self._tokenizer = self._model.tokenizer
        self._batch_tokens = CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS
        self._added = self._model.preprocess([""], prompt=self._prompt)["input_ids"].shape[1]
        self._capacity = max(1, self._model.max_seq_length - self._added)
        self.width: int = len(self._model.encode(PROBE, show_progress_bar=False))

    def window_sums(self, texts: Sequence[str]) -> np.ndarray:
        """Return, for each text, the sum of its windows' embeddings."""
        sums = np.zeros((len(texts), self.width), np.float32)
        found = [(row, *each) for row, text in enumerate(texts) for each in self._windows(text)]
        if found:
            rows, windows, lengths = map(list, zip(*found, strict=True))
            batch_size = max(1, self._batch_tokens // (max(lengths) + self._added))
            vectors = self._model.encode(windows, batch_size=batch_size, show_progress_bar=False)
            np.add.at(sums, rows, vectors)
        return sums

    @property
    def _prompt(self) -> str | None:
        return self._model.prompts.get(self._model.default_prompt_name)

    def _windows(self, text: str) -> list[tuple[str, int]]:
        """Return parts of about equal length that the model reads whole, and their token counts."""
        offsets = self._tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )["offset_mapping"]
        if not offsets:
            return []
        parts = np.array_split(offsets, math.ceil(len(offsets) / self._capacity))
        cuts = sorted({0, *(part[0, 0] for part in parts[1:]), len(text)})
        if len(cuts) == 2:
            return [(text, min(len(offsets), self._capacity))]
        # A part that begins within a word may come to more tokens than it had in the whole.
        return [each for start, end in pairwise(cuts) for each in self._windows(text[start:end])]


def _loaded(files: Files, device: torch.device) -> Any:
    import transformers
    from sentence_transformers import SentenceTransformer

    transformers.logging.disable_progress_bar()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        unpack(files, Path(folder))
        model = SentenceTransformer(
            folder,
            device=str(device),
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={
                "use_safetensors": True,
                "dtype": torch.float32,
                "attn_implementation": None,  # a config could name a kernel on the hub
                "use_kernels": False,
            },
        )
    if any(model.supports(modality) for modality in ("image", "audio", "video")):
        raise InputError("it also reads media, and would open any path or address in a text.")
    tokenizer = model.tokenizer
    # Without its files, a tokenizer has its special tokens and at most a sign for the space.
    if not tokenizer.is_fast or len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise InputError("it lacks its tokenizer, which is usually tokenizer.json.")
    if tokenizer.pad_token is None:  # any will do, as the mask hides it
        tokenizer.pad_token = tokenizer.convert_ids_to_tokens(0)
    model.max_seq_length = _window(model)
    return model


def _window(model: Any) -> int:
    """Return the most tokens that the model reads at once."""
    if model.max_seq_length > UNLIMITED:
        return USUAL_TOKENS
    embeddings = getattr(model.transformers_model, "embeddings", None)
    positions = getattr(embeddings, "position_embeddings", None)
    if isinstance(positions, torch.nn.Embedding) and positions.padding_idx is not None:
        # RoBERTa counts its positions from after that index.
        return min(model.max_seq_length, positions.num_embeddings - positions.padding_idx - 1)
    return model.max_seq_length
