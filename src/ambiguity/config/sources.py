"""Data sets: what all have in common, the public ones, images and arrays."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import Field, model_validator

from ambiguity.checks import InputError
from ambiguity.config.base import Location, Name, Settings, Share
from ambiguity.config.networks import Backbone

Split = Literal["train", "validation", "calibration", "test"]
Side = Annotated[int, Field(ge=4, le=2048)]  # of an image, in pixels


class Data(Settings):
    """What every kind of data set takes."""

    megabytes: ClassVar[float] = 1  # of its inputs, where no file of the user's tells

    name: Name
    """What the studies and the results call this data set."""
    kind: str
    """The source that reads it."""
    split: dict[Split, Share] | Name | None = None
    """Shares by split (the unnamed ones divide the rest), or the column that names each row's."""
    optional: bool = False
    """Where its file or folder is absent, skip it and its studies with a notice."""
    backbone: Backbone | None = None
    """A pretrained network that turns each image into a vector, once for all studies."""

    @property
    def may_have_given(self) -> bool:
        """Whether it can come with a model's probabilities, as far as is known before reading."""
        return False

    @property
    def may_have_ratings(self) -> bool:
        """Likewise, for several people's classes."""
        return False

    @property
    def may_have_features(self) -> bool:
        return True

    def location(self, data_dir: Path) -> Path:
        return getattr(self, "path", None) or data_dir / self.kind

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        if isinstance(self.split, dict):
            total = round(sum(self.split.values()), 9)
            if total > 1 or (total < 1 and len(self.split) == len(get_args(Split))):
                raise InputError(f"the shares of `split` add up to {total:g}, not to 1.")
        return self


class Bundled(Data):
    """A small set that comes with scikit-learn."""

    kind: Literal["digits", "breast-cancer"]


class Mnist(Data):
    """Handwritten digits with their official test set, downloaded to `data_dir` and verified."""

    megabytes = 55
    kind: Literal["mnist"]


class Cifar10(Data):
    """Small photographs with their official test set, downloaded to `data_dir` and verified."""

    megabytes = 185
    kind: Literal["cifar10"]


class Arrays(Data):
    """Vectors, images or a model's probabilities, as NumPy arrays."""

    kind: Literal["arrays"]
    path: Location
    """An .npz file with x and y, and optionally groups, probabilities, votes and classes."""

    @property
    def may_have_given(self) -> bool:
        return not self._keys().isdisjoint({"probabilities", "logits"})

    @property
    def may_have_ratings(self) -> bool:
        return "votes" in self._keys()

    @property
    def may_have_features(self) -> bool:
        return "x" in self._keys()

    def _keys(self) -> set[str]:
        from ambiguity.datasets.archives import array_keys

        return array_keys(self.path)


class Pictures(Data):
    """What the sources of image files share."""

    size: Side | None = None
    """The side in pixels that images get: what the backbone takes, or else their own up to 64."""
    crop: bool = False
    """Cut out the central square, rather than stretch the image to one."""
    colour: bool | None = None
    """RGB or greyscale. By default greyscale if every file is."""


class Images(Pictures):
    """Your own image files."""

    kind: Literal["images"]
    path: Location
    """A folder with a folder per class, or a table of files and labels."""
    file: Name | None = None
    """The table's column of file names, which start at the table's folder."""
    label: Name = "label"
    """The table's column of classes."""
    group: Name | None = None
    """The table's column whose equal values stay on one side of every split."""


class Ham10000(Pictures):
    """Photographs of skin lesions, which you download yourself."""

    kind: Literal["ham10000"]
    path: Location | None = None
    """The folder of the download; by default `ham10000` in `data_dir`."""
    group: Literal["lesion_id"] | None = "lesion_id"
    """Null splits by image, which puts pictures of one lesion on both sides."""


class ImageNet(Pictures):
    """ImageNet's validation images, which you download yourself."""

    kind: Literal["imagenet"]
    path: Location | None = None
    """The folder of the download; by default `imagenet` in `data_dir`."""
    size: Side | None = 256
    """The side in pixels that images get, before the network's own preprocessing."""
    crop: bool = True
    """Cut out the central square, rather than stretch the image to one."""
