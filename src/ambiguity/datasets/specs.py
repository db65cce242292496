"""The settings of the jobs that fetch, prepare and embed data sets, and fetch weights."""

from dataclasses import dataclass
from typing import Any

# For images: the default, a quicker one, and one to try beside the default.
BACKBONE = "vit_small_patch14_dinov2.lvd142m"
QUICK_BACKBONE = "resnet18.a1_in1k"
OTHER_BACKBONE = "convnext_tiny.fb_in22k"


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
    reads_text: bool


@dataclass(frozen=True)
class SearchSpec:
    """What the user says of their rows, for the search for pitfalls."""

    time: str | None
    independent: bool
    keep: list[str]


@dataclass(frozen=True)
class SettleSpec:
    """How a data set gets its groups and splits."""

    shares: dict[str, float] | None
    seed: int
    search: SearchSpec | None  # None where nothing is sought


@dataclass(frozen=True)
class EarlierSpec:
    """The places of what a data set builds on."""

    dataset: str
    answers: str | None
    has_only_answers: bool
    are_alike: bool


@dataclass(frozen=True)
class PrepareSpec:
    name: str
    kind: str
    place: str  # of its file or folder
    fingerprint: str  # of the user's files
    split_column: str | None
    settling: SettleSpec
    earlier: EarlierSpec | None
    train_only: str | None  # the place of that table
    backbone: str | None
    is_learnt: bool  # whether a study fits a model to it, which takes two classes
    entry: dict[str, Any]  # in the config; it is parsed as the source's own `Settings`
    per: str | None = None  # the column that names each row's case


@dataclass(frozen=True)
class Embedding:
    name: str  # of the backbone
    weights: str  # its file within the results
    as_published: bool = False  # whether images are cropped and sized as the backbone's card says
    precision: str = "float32"
    size: int | None = None  # that the user gave the images, which are then seen whole
    mean: list[float] | None = None  # with `std`, in place of the card's
    std: list[float] | None = None


@dataclass(frozen=True)
class EmbedSpec:
    embedding: Embedding
    settling: SettleSpec
    reads_text: bool
    cache: str  # the file within the results that keeps the images' vectors
    earlier: str | None  # the place of a data set that it builds on
