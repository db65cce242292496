"""Networks trained on ImageNet: timm's, by name, and torchvision's Inception v1."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ambiguity.checks import InputError, no_such

INCEPTION = "inception-v1"
_INCEPTION_INPUT = {
    "input_size": (3, 224, 224),
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
}


class Pretrained(nn.Module):
    """Takes greyscale or RGB images in [0, 1], of any size, and scales them as it was trained."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, weights: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        self.network = _create(name, download=False)
        given = getattr(self.network, "pretrained_cfg", _INCEPTION_INPUT)
        self.size = tuple(given["input_size"][1:])
        self._last = given.get("classifier", "fc")
        for moment in ("mean", "std"):
            self.register_buffer(
                moment, torch.tensor(given[moment]).view(3, 1, 1), persistent=False
            )
        if weights is not None:
            load_weights(
                self.network, {k: v for k, v in weights.items() if not k.startswith("aux")}, name
            )

    def forward(self, images: Tensor) -> Tensor:
        images = F.interpolate(images, self.size, mode="bilinear", antialias=True)
        return self.network((images - self.mean) / self.std)

    def with_dropout(self, rate: float) -> "Pretrained":
        """The classifier, with dropout before its last layer."""
        last = self.network.get_submodule(self._last)
        if getattr(last, "out_features", getattr(last, "out_channels", 0)) != 1000:
            raise InputError(
                "A pretrained `model` must classify ImageNet-1k; use this one as `backbone`."
            )
        self.network.set_submodule(self._last, nn.Sequential(nn.Dropout(rate), last))
        return self

    def headless(self) -> "Pretrained":
        """The network up to its last layer, whose input is the embedding."""
        if hasattr(self.network, "reset_classifier"):
            self.network.reset_classifier(0)
        else:
            self.network.fc = nn.Identity()
        return self


def download_weights(name: str) -> dict[str, Tensor]:
    """The published weights, from the model hub or its local cache."""
    return _create(name, download=True).state_dict()


def imagenet_classes() -> list[str]:
    """The WordNet ids of the 1,000 classes, in the order of the logits."""
    return _timm().data.ImageNetInfo("imagenet-1k").label_names()


def load_weights(network: nn.Module, weights: Mapping[str, Tensor], name: str) -> None:
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"The weights do not fit {name}: {str(error)[:600]}") from None


def _create(name: str, *, download: bool) -> Any:
    timm = _timm()
    if name == INCEPTION:
        from torchvision.models import googlenet

        # The published weights expect `transform_input`. Its dropout gives way to ours.
        weights = "IMAGENET1K_V1" if download else None
        options = {} if download else {"aux_logits": False, "init_weights": False}
        return googlenet(weights=weights, transform_input=True, dropout=0.0, **options)
    name = name.removeprefix("timm/")
    if name not in timm.list_pretrained() and name not in timm.list_models():
        raise InputError(no_such("pretrained network", name, timm.list_pretrained()))
    return timm.create_model(name, pretrained=download)


def _timm() -> Any:
    try:
        import timm.data
    except ImportError as error:
        raise InputError(
            f"Pretrained networks need the package's `vision` extra: {error}"
        ) from None
    return timm
