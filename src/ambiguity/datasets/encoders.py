"""Where a sentence encoder's files are: in the model hub's cache, once they are downloaded."""

from pathlib import Path

from ambiguity.methods.networks.encoder_files import FILES
from ambiguity.methods.networks.hub import downloaded_or_cached

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
MODULE_FOLDERS = "[0-9]*_*"  # such as 1_Pooling and 2_Dense


def downloaded(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    def fetch(is_offline: bool) -> str:
        patterns = [*FILES, *(f"{MODULE_FOLDERS}/{file}" for file in FILES)]
        return snapshot_download(name, allow_patterns=patterns, local_files_only=is_offline)

    disable_progress_bars()
    return Path(downloaded_or_cached(name, fetch))
