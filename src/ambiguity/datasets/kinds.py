"""What a kind of data set can do, and which reader it has. Stored files name only the kind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ambiguity.datasets.dataset import Layout, Source
from ambiguity.storage import parse

NewData: TypeAlias = Path | pd.DataFrame | np.ndarray

# Named, not imported, so that a job loads and depends on its own reader alone.
READERS = {
    "table": "datasets.tables.table:READER",
    "arrays": "datasets.npz:READER",
    "images": "datasets.images.files:READER",
    "ham10000": "datasets.images.collections:HAM10000",
    "imagenet": "datasets.images.collections:IMAGENET",
    "mnist": "datasets.public:MNIST",
    "cifar10": "datasets.public:CIFAR10",
    "digits": "datasets.public:BUNDLED",
    "breast-cancer": "datasets.public:BUNDLED",
    "sleep": "sleep.source:READER",
    "sleep-edf": "sleep.source:READER",
    "simulated-sleep": "sleep.source:READER",
}


@dataclass(frozen=True)
class Reader:
    """All but `beside` take the source's settings first, and its file or folder last."""

    # A frozen dataclass of the keys of the config's entry that it reads, and of the config's `seed`
    # if it needs that. Its defaults stand in for keys that older results lack.
    settings: type
    read: Callable[[Any, Any], Source]
    # The user's own files. A change to one reruns the data set, and a missing one is refused.
    files: Callable[[Any, Path], list[Path]] | None = None
    fetch: Callable[[Any, Path], None] | None = None
    advice: str = ""  # where to download it by hand, and to which `{location}`
    # New inputs for `predict`. Without this, they are taken as a table, arrays or image files.
    read_new: Callable[[Any, Layout, Any], Source] | None = None
    takes: tuple[type, ...] = ()  # the kinds of `NewData` besides a path
    # Further files that `predict` writes, from the new inputs, their decisions and `--out`.
    beside: Callable[[Source, pd.DataFrame, Path], dict[Path, bytes]] | None = None

    def parsed(self, entry: Mapping[str, Any]) -> Any:
        """The settings in a data set's entry, as the config has it or as it was stored."""
        return parse(self.settings, entry)


def module_of(kind: str) -> str:
    return f"ambiguity.{READERS[kind].partition(':')[0]}"


def reader_of(kind: str) -> Reader:
    return getattr(import_module(module_of(kind)), READERS[kind].partition(":")[2])
