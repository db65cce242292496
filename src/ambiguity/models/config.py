"""Which network, and how to train it."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from ambiguity.checks import InputError, no_such
from ambiguity.datasets.config import Backbone
from ambiguity.models.specs import ModelSpec, RecipeSpec
from ambiguity.workflow.entries import Count, Name, Settings, Several

ARCHITECTURES = ("mlp", "mnist-cnn", "cifar-cnn")
INCEPTION = "inception-v1"
# Each is a `method` of its own in `models.kinds`.
NO_NETWORKS = ("stack", "given")


class Model(Backbone):
    """A built-in model, a pretrained classifier, the user's network, or their probabilities."""

    name: Name
    """`mlp`, `mnist-cnn`, `cifar-cnn`, `stack`, `given`, a pretrained network, or any name beside
    `factory`."""
    factory: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None
    """`module:function` that returns the network; the module lies beside the config."""
    args: dict[str, JsonValue] = {}
    """Keyword arguments of the factory. `mlp` takes `hidden`, its layers' widths."""
    scaling: Literal["standard", "range", "unit", "none"] | None = None
    """How inputs are scaled: `standard` for a network trained here, else `unit`. Your own network
    with `weights` needs this for images, or else `mean` and `std`."""
    finetune: bool = False
    """Train a pretrained network on these images, below a new head with dropout."""
    classes: Several[Name] | None = None
    """The classes in the order of the logits, where that is not the sorted order."""
    probabilities: Name | None = None
    """For `given`: which of the data set's patterns of `probabilities`. By default the first."""

    @property
    def title(self) -> str:
        """What tells it from the other models of a study."""
        pattern = (self.probabilities or "").replace("*", "").strip("_-. ")
        return f"{self.name}-{pattern}" if pattern else self.name

    @property
    def is_network(self) -> bool:
        return bool(self.factory) or self.name not in NO_NETWORKS

    @property
    def is_pretrained(self) -> bool:
        return not self.factory and self.name not in (*ARCHITECTURES, *NO_NETWORKS)

    @property
    def is_trained_here(self) -> bool:
        return self.finetune or not (self.is_pretrained or self.weights)

    def as_spec(self) -> ModelSpec:
        return ModelSpec(**{key: getattr(self, key) for key in ModelSpec.__annotations__})

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        is_named_in_full = "." in self.name or "/" in self.name or self.name == INCEPTION
        if self.is_pretrained and not (self.weights or is_named_in_full):
            raise InputError(
                f"{no_such('model', self.name, [*ARCHITECTURES, *NO_NETWORKS, INCEPTION])} "
                "A network of timm's needs its tag, as in resnet50.a1_in1k."
            )
        if not self.is_network and (self.weights or self.args or self.scaling or self.classes):
            raise InputError(f"`{self.name}` takes no `weights`, `args`, `scaling` or `classes`.")
        if self.finetune and (self.scaling or not self.is_pretrained):
            raise InputError("`finetune` needs the name of a pretrained network, and no `scaling`.")
        if self.mean and (self.scaling or not self.is_network):
            raise InputError("`mean` and `std` are for a network, in place of its `scaling`.")
        if self.probabilities and self.name != "given":
            raise InputError("only the model `given` takes `probabilities`.")
        return self


class Optimiser(Settings):
    """AdamW with a one-cycle schedule. What is left out follows the size of the train set."""

    learning_rate: Annotated[float, Field(gt=0)] = 3e-3
    """The schedule's peak. Pretrained layers get a hundredth of it, or with batch norm a third."""
    batch_size: Count | None = None
    """By default 32 under 4,000 rows, 128 under 200,000, and 1,024 from there on."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    """As in AdamW. Bayes by Backprop has its prior instead."""
    augment: Several[Literal["flip", "shift"]] | None = None
    """For images. By default fine-tuning has both, CIFAR-10 is flipped, and all else has none."""
    patience: Count | None = None
    """Stop after this many epochs without a lower validation loss. By default a third of `epochs`,
    and at least 5."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` trains convolutions in bfloat16 where the hardware has it."""

    def recipe(self, epochs: int | None) -> RecipeSpec:
        return RecipeSpec(
            epochs=epochs,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
            weight_decay=self.weight_decay,
            augment=None if self.augment is None else list(self.augment),
            patience=self.patience,
            precision=self.precision,
        )
