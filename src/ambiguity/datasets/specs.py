"""The settings of the jobs that fetch, prepare and embed data sets, and fetch weights."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class FetchSpec:
    kind: str
    place: str  # of its folder
    entry: dict[str, Any]


@dataclass(frozen=True)
class WeightsSpec:
    name: str
    place: str | None  # of the user's own file
    fingerprint: str  # of that file
    is_pretrained: bool  # rather than the user's own network


@dataclass(frozen=True)
class PrepareSpec:
    name: str
    kind: str
    place: str  # of its file or folder
    fingerprint: str  # of the user's files
    split: str | dict[str, float] | None  # a column, or shares
    seed: int
    backbone: str | None
    is_learnt: bool  # whether a study fits a model to it, which takes two classes
    entry: dict[str, Any]  # in the config; it is parsed as the source's own `Settings`


@dataclass(frozen=True)
class EmbedSpec:
    name: str  # of the backbone
    weights: str  # its file within the results
    as_published: bool = False  # whether images are cropped and sized as the backbone's card says
    precision: str = "float32"
