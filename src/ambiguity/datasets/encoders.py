"""Where a sentence encoder's files are: in the model hub's cache, once they are downloaded."""

from pathlib import Path

from ambiguity.checks import InputError

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
FILES = [  # none is a pickle or code
    "config.json",
    "model.safetensors",
    "tokenizer*",
    "special_tokens_map.json",
    "vocab.*",
    "merges.txt",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
]


def downloaded(name: str) -> Path:
    try:
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils import disable_progress_bars
    except ImportError:
        raise InputError(f"{name} needs the extra `text`, as in pip install '.[text]'.") from None
    disable_progress_bars()
    try:
        return Path(snapshot_download(name, allow_patterns=FILES))
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} could not be downloaded: {cause}") from None
