"""The config's entries for data sets: what all share, public ones, images, arrays and tables."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from ambiguity.checks import InputError
from ambiguity.datasets.npz import array_keys
from ambiguity.datasets.specs import SearchSpec
from ambiguity.workflow.entries import Location, Name, Settings, Several, Share, Some

Split = Literal["train", "validation", "calibration", "test"]
Side = Annotated[int, Field(ge=4, le=2048)]  # of an image, in pixels


class Backbone(Settings):
    """A pretrained network. A name alone will do."""

    name: Name
    """`inception-v1`, a name of timm's such as `resnet50.a1_in1k`, or one on the Hugging Face hub
    such as `facebook/dinov2-small`. For a table's text, a sentence encoder on that hub."""
    weights: Location | None = None
    """A safetensors file, or a sentence encoder's folder. By default the model hub's."""
    mean: Some[float] | None = None
    """What the network expects to be taken off each channel, with pixels from 0 to 1. By default
    a pretrained network's own."""
    std: Some[Annotated[float, Field(gt=0)]] | None = None
    """Beside `mean`: what each channel is then divided by."""

    @model_validator(mode="after")
    def _has_both_statistics(self) -> Self:
        if len(self.mean or []) != len(self.std or []):
            raise InputError("give `mean` and `std` together, with as many numbers in each.")
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _from_a_name(cls, given: Any, validate: Any) -> Self:
        return validate({"name": given} if isinstance(given, str) else given)


class Earlier(Settings):
    """The results that `ambiguity adapt` builds on."""

    dataset: Location
    """Their data set. The new rows are read as it was, and its own rows teach the model too."""
    answers: Location | None = None
    """The answered cases of their log. Where `path` names the same file, there are no others."""
    alike: bool = False
    """The new cases are like theirs, which then go on calibrating and being reported."""
    accuracy: Share | None = None
    """Of their model on the reported rows, for the report to compare with."""
    accepted: Share | None = None
    """Likewise, the share that their rule decides, unless that is stopped."""
    group: tuple[Name, str] | None = None
    """The column in which they found groups, and the part of its names that tells them, or ""."""
    site: tuple[Name, str] | None = None
    """Likewise for a few groups that recur."""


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
    """A pretrained network that turns each image or text into a vector, once for all studies."""

    like: Name | None = None
    """Another data set, whose features this test set is read for, as `predict` would read it."""
    earlier: Earlier | None = None
    """Written by `ambiguity adapt`."""
    train_only: Location | None = None
    """A table whose column `row` numbers, from 1, the rows that were not drawn at random, such as
    referred ones. They only train. `analyze` and `adapt` write it from the log."""

    @property
    def has_only_answers(self) -> bool:
        """Whether its new rows all come from a log."""
        return self.earlier is not None and self.earlier.answers == dict(self).get("path")

    @property
    def may_have_ratings(self) -> bool:
        """Whether it can have several people's classes, as far as is known before reading."""
        return False

    @property
    def embeds_text(self) -> bool:
        """Whether a `backbone` is for its text, and not for images."""
        return False

    @property
    def search(self) -> SearchSpec | None:
        """What to tell the search for pitfalls. A kind whose rows are known to us has none."""
        return None

    @property
    def is_of_a_paper(self) -> bool:
        """Whether one of the two papers makes a claim about it."""
        return self.kind in ("mnist", "cifar10", "imagenet", "ham10000")

    def location(self, data_dir: Path) -> Path:
        return data_dir / self.kind

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        if isinstance(self.split, dict):
            total = round(sum(self.split.values()), 9)
            if total > 1 or (total < 1 and len(self.split) == len(get_args(Split))):
                raise InputError(f"the shares of `split` add up to {total:g}, not to 1.")
        return self


class Searched(Data):
    """What a table, arrays and your own images share: they are searched for pitfalls."""

    time: Name | None = None
    """The column that says when each row came. The figures are then those for later rows."""
    independent: bool = False
    """New cases are drawn like these rows, so look for no hidden groups, order, time or copies."""
    keep: Several[Name] = []
    """Columns that are ordinary features, known when a case is decided, whatever they tell."""

    @property
    def search(self) -> SearchSpec | None:
        return SearchSpec(self.time, self.independent, self.keep)

    @model_validator(mode="after")
    def _has_one_reading(self) -> Self:
        if self.time and self.independent:
            raise InputError("rows cannot be both `independent` and in order of `time`.")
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


class TableEntry(Searched):
    """A row per sample. Every column that no key names is a feature."""

    kind: Literal["table"]
    path: Location
    """A CSV, TSV, Excel, Parquet, Arrow, JSON Lines or Stata file."""
    label: Name | None = None
    """The column of classes, or one-hot columns such as `is_*`; by default the raters' majority.
    Rows without one are left out."""
    group: Name | None = None
    """The column of patients, sites or the like, whose rows stay on one side of every split."""
    id: Name | None = None
    """The column that names each row. By default one called `id`, or else the row numbers."""
    ignore: Several[Name] = []
    """Columns to leave out."""
    metadata: Several[Name] = []
    """Columns that are no features, but are copied to the results and can serve as `by`."""
    categorical: Several[Name] = []
    """Columns that are categories, even though their values look like numbers."""
    text: Several[Name] = []
    """Columns of free text, where that is not recognised."""
    answer: Name | None = None
    """The column of your model's answers, if it gives no probabilities."""
    confidence: Name | None = None
    """The column beside `answer`, with any number that rises with the model's confidence."""
    probabilities: Name | Some[Name] | None = None
    """The columns of your model's probabilities, such as `p_*`, where `*` is the class. A list has
    a pattern for each of several models."""
    logits: Name | None = None
    """Likewise, if your model gave logits."""
    raters: Name | None = None
    """The columns of several people's classes, such as `reader_*`, where `*` is the rater."""
    votes: Name | None = None
    """The columns that count people's votes, such as `votes_*`, where `*` is the class."""
    signal: bool | None = None
    """Whether its runs of numbered columns are a signal. By default, if neighbours are alike."""

    def location(self, data_dir: Path) -> Path:
        return self.path

    @property
    def embeds_text(self) -> bool:
        return True

    @property
    def may_have_ratings(self) -> bool:
        return bool(self.raters or self.votes)

    @field_validator("probabilities", "logits", "raters", "votes")
    @classmethod
    def _has_one_star(cls, given: str | list[str] | None) -> str | list[str] | None:
        for pattern in given if isinstance(given, list) else [given or ""]:
            if pattern.count("*") > 1:
                raise InputError(f"a pattern has one `*` at most, got {pattern!r}.")
        return given

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if self.probabilities and self.logits:
            raise InputError("give `probabilities` or `logits`, not both.")
        if bool(self.answer) != bool(self.confidence):
            raise InputError("give `answer` and `confidence` together.")
        if self.answer and (self.probabilities or self.logits):
            raise InputError("give `answer`, or else `probabilities` or `logits`.")
        if self.raters and self.votes:
            raise InputError("give `raters` or `votes`, not both.")
        if not (self.label or self.may_have_ratings):
            raise InputError("the key 'label' is required, unless there are `raters` or `votes`.")
        return self


class Arrays(Searched):
    """Vectors, signals, images or a model's probabilities, as NumPy arrays."""

    kind: Literal["arrays"]
    path: Location
    """An .npz file with x and y, and optionally groups, probabilities, votes and classes."""
    signal: bool | None = None
    """Whether each row of x is a signal, and no image or plain vector. By default recognised."""

    def location(self, data_dir: Path) -> Path:
        return self.path

    @property
    def may_have_ratings(self) -> bool:
        return "votes" in array_keys(self.path)


class Pictures(Data):
    """What the sources of image files share."""

    size: Side | None = None
    """The side in pixels that images get: what the backbone takes, or else their own up to 64.
    With it, a backbone sees the whole image at this size, or at 224 if it is smaller."""
    crop: bool | None = None
    """Cut out the central square, rather than stretch the image to one. By default it is stretched,
    unless a backbone without `size` was published otherwise."""
    colour: bool | None = None
    """RGB or greyscale. By default greyscale if every file is."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of the backbone. `bfloat16` is quicker on new hardware, but machines differ in it."""


class Images(Pictures, Searched):
    """Your own image files."""

    kind: Literal["images"]
    path: Location
    """A folder with a folder per class, or a table of files and labels."""
    file: Name | None = None
    """The table's column of file names, which are sought in the table's folder and below it."""
    label: Name = "label"
    """The table's column of classes."""
    group: Name | None = None
    """The table's column whose equal values stay on one side of every split. By default, DICOM
    files go by their patient."""
    keep: Several[Name] = []
    """The table's columns that the model sees beside each image. They need a `backbone`."""
    categorical: Several[Name] = []
    """Those among them that are categories, even though their values look like numbers."""
    ignore: Several[Name] = []
    """The table's columns to leave out of the results, and of the search for pitfalls."""

    @model_validator(mode="after")
    def _can_keep_columns(self) -> Self:
        if self.keep and not self.backbone:
            raise InputError("columns to `keep` beside an image need a `backbone`.")
        return self

    def location(self, data_dir: Path) -> Path:
        return self.path


class Ham10000(Pictures):
    """Photographs of skin lesions, which you download yourself."""

    kind: Literal["ham10000"]
    path: Location | None = None
    """The folder of the download; by default `ham10000` in `data_dir`."""
    group: Literal["lesion_id"] | None = "lesion_id"
    """Null splits by image, which puts pictures of one lesion on both sides."""

    def location(self, data_dir: Path) -> Path:
        return self.path or super().location(data_dir)


class ImageNet(Pictures):
    """ImageNet's validation images, which you download yourself."""

    kind: Literal["imagenet"]
    path: Location | None = None
    """The folder of the download; by default `imagenet` in `data_dir`."""
    size: Side | None = 256
    """The side in pixels that images get, before the network's own preprocessing."""
    crop: bool | None = True
    """Cut out the central square, rather than stretch the image to one."""

    def location(self, data_dir: Path) -> Path:
        return self.path or super().location(data_dir)


FileData = Bundled | Mnist | Cifar10 | Ham10000 | ImageNet | Images | Arrays | TableEntry
