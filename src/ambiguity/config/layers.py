"""The layer study."""

from typing import Annotated, Literal

from pydantic import Field

from ambiguity.config.base import Count, Name, Seed, Settings, Some
from ambiguity.config.networks import Optimiser

Network = Literal["perceptron", "autoencoder", "mlp", "mnist-cnn", "cifar-cnn"]


class Layers(Settings):
    """Train networks, and measure on the test split how far the classes separate in each layer."""

    dataset: Name
    """The name of a data set."""
    networks: Some[Network] = ["perceptron", "autoencoder"]
    """The paper's two, or the uncertainty study's architectures."""
    seeds: Some[Seed] = [0]
    """A network is trained for each. The pictures show the lowest."""
    widths: Annotated[list[Count], Field(min_length=1)] = [128, 64, 16]
    """The hidden layers of the perceptron, and of the autoencoder up to its bottleneck."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.6
    """In training `mlp`, `mnist-cnn` and `cifar-cnn`. Layers are measured without it."""
    scaling: Literal["standard", "unit", "range", "none"] = "standard"
    """How inputs are scaled. `unit` divides 8-bit values by 255, and `range` maps all to [0, 1]."""
    epochs: Count | None = None
    """An upper bound; training stops early on the validation split."""
    train: Optimiser = Optimiser()
    """The optimiser's settings."""
    gdv_points: Annotated[int, Field(ge=10)] = 20_000
    """A larger test split is measured on a stratified sample of about this size."""
    mds_points: Annotated[int, Field(ge=10, le=20_000)] = 2000
    """A larger test split is drawn as a stratified sample of about this size."""
