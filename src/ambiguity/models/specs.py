"""The settings of fitting and sampling. Models store theirs, so a new field needs a default."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelSpec:
    name: str
    factory: str | None = None
    args: dict[str, Any] = field(default_factory=dict)
    scaling: str | None = None
    classes: list[str] | None = None
    probabilities: str | None = None  # of `given`: one of the data set's patterns
    mean: list[float] | None = None
    std: list[float] | None = None
    finetune: bool = False


@dataclass(frozen=True)
class RecipeSpec:
    """The fields of `methods.networks.training.Recipe`. What is None keeps its default there."""

    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    weight_decay: float | None = None
    augment: list[str] | None = None
    patience: int | None = None
    precision: str | None = None
    kl_weight: float | None = None
    prior_std: float | None = None


@dataclass(frozen=True)
class Fold:
    folds: int
    fold: int  # the one that is held out


@dataclass(frozen=True)
class TrainSpec:
    model: ModelSpec
    method: str  # a key of `models.kinds.KINDS`
    split_seed: int
    seed: int = 0
    fold: Fold | None = None
    train_fraction: float = 1
    takes_every_row: bool = False  # it is cross-validated, and may learn from all rows not reserved
    tests_new_sites: bool = False  # where the data have a few recurring groups
    class_fractions: dict[str, float] = field(default_factory=dict)
    # Only networks have the rest.
    dropout: float = 0
    recipe: RecipeSpec = RecipeSpec()
    members: int = 1
    reconstructs: bool = False  # as an autoencoder does
    as_published: bool = False  # a pretrained network crops and scales as its authors did
    description: str | None = None  # of a fine-tuned network of the hub, once it is trained
    resplits: bool = False  # the data set is split anew, by `split_seed`
    factory_code: str | None = None  # a hash, so that an edit to the user's module retrains


@dataclass(frozen=True)
class SampleSpec:
    splits: list[str]
    passes: int  # 0 where the predictor has a number of its own
    kept_classes: int | None  # None keeps all
    is_external: bool  # on another data set than the model's own
    seed: int
