"""The files of a sentence encoder, none of which is a pickle or code, or can lead to one.

sentence-transformers falls back on pickled weights, imports any of its own names that
`modules.json` gives, and follows paths in a model's settings. So it is only ever shown a copy of
the files that are listed here, after they have been checked.
"""

import json
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ambiguity.checks import InputError, listing

FILES = (
    "modules.json",
    "config.json",
    "config_sentence_transformers.json",
    "sentence_*_config.json",
    "model.safetensors",
    "model-*-of-*.safetensors",
    "model.safetensors.index.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "tokenizer.model",
    "spiece.model",
    "spm.model",
    "sentencepiece.bpe.model",
)
MODULES = ("Transformer", "Pooling", "WeightedLayerPooling", "Dense", "LayerNorm", "Normalize")
MODULES_FILE = "modules.json"
POOLING = "1_Pooling"
# The settings with which a model would be read from somewhere else.
REDIRECTIONS = ("tokenizer_name_or_path", "transformers_weights", "gguf_file", "variant")

Files = Mapping[str, np.ndarray]  # the bytes of each, by its path within the model's folder


def read_files(folder: Path) -> dict[str, np.ndarray]:
    """Return the listed files of a model's folder, and of its modules' folders."""
    files = _listed_in(folder, "")
    if MODULES_FILE not in files and (folder / POOLING).is_dir():  # the library would ignore it
        modules = [
            {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"}
            for kind, path in [("Transformer", ""), ("Pooling", POOLING)]
        ]
        files[MODULES_FILE] = np.frombuffer(json.dumps(modules).encode(), np.uint8)
    for module in _modules(files):
        files |= _listed_in(folder, module["path"])
    return files


def unpack(files: Files, folder: Path) -> None:
    """Check the files, and write them into an empty folder."""
    _modules(files)
    for name, content in files.items():
        path = PurePosixPath(name)
        if not (_is_listed(path.name) and _is_subfolder(str(path.parent))):
            raise InputError(f"{name} is no file of a sentence encoder.")
        if path.name.endswith(("config.json", "index.json")):
            _check_settings(path, files)
        (folder / path).parent.mkdir(exist_ok=True)
        content.tofile(folder / path)


def _listed_in(folder: Path, subfolder: str) -> dict[str, np.ndarray]:
    return {
        str(PurePosixPath(subfolder, file.name)): np.fromfile(file, np.uint8)
        for file in sorted((folder / subfolder).glob("*"))
        if _is_listed(file.name)
    }


def _is_listed(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in FILES)


def _is_subfolder(path: str) -> bool:
    return bool(re.fullmatch(r"\.?|[\w-]+/?", path))


def _modules(files: Files) -> list[dict[str, Any]]:
    modules = json.loads(files[MODULES_FILE].tobytes()) if MODULES_FILE in files else []
    for module in modules:
        kind = module["type"]
        if not (kind.startswith("sentence_transformers.") and kind.rpartition(".")[2] in MODULES):
            raise InputError(f"it has the module {kind}, and may have only {listing(MODULES)}.")
        if not _is_subfolder(module["path"]):
            raise InputError(f"its module {module['path']} lies outside its own folders.")
    return modules


def _check_settings(path: PurePosixPath, files: Files) -> None:
    def checked(settings: dict[str, Any]) -> dict[str, Any]:  # at every depth
        if keys := [key for key in REDIRECTIONS if settings.get(key)]:
            raise InputError(f"{path} points to other files, with {listing(keys)}.")
        return settings

    settings = json.loads(files[str(path)].tobytes(), object_hook=checked)
    for shard in settings.get("weight_map", {}).values():
        if not (shard.endswith(".safetensors") and str(path.parent / shard) in files):
            raise InputError(f"{path} lists {shard}, which is none of its safetensors files.")
    activation = settings.get("activation_function", "")
    is_dense = "out_features" in settings
    if is_dense and activation and not activation.startswith("torch.nn."):  # it would become tanh
        raise InputError(f"{path} has the activation {activation}, which is not PyTorch's.")
