"""Networks trained on ImageNet: timm's, by name, and torchvision's Inception v1."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from math import floor
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ambiguity.checks import InputError, naming_missing_libraries, no_such
from ambiguity.methods.networks.hub import downloaded_or_cached

INCEPTION = "inception-v1"
IMAGENET_CLASSES = 1000
MOST_QUOTED = 600  # characters of torch's list of the weights that do not fit


@dataclass(frozen=True)
class Card:
    """A network's published preprocessing and head. The defaults are those of Inception v1."""

    size: tuple[int, int] = (224, 224)
    crop_share: float = 0.875  # of each side of the scaled image, that the network sees
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    classes: int = IMAGENET_CLASSES
    heads: tuple[str, ...] = ("fc",)  # the last layers; a distilled network averages several
    has_weights: bool = True

    @property
    def uncropped(self) -> tuple[int, int]:
        height, width = self.size
        return floor(height / self.crop_share), floor(width / self.crop_share)


class Pretrained(nn.Module):
    """Takes greyscale or RGB images in [0, 1], of any size, and normalises them as in training.

    With `as_published`, an image is scaled and its centre cut out as the network's card says.
    Without, the whole image is scaled bilinearly, as in results of format 1.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, name: str, weights: Mapping[str, Tensor] | None = None, *, as_published: bool = False
    ) -> None:
        super().__init__()
        self.card = _card(name)
        self.size = self.card.size
        self.as_published = as_published
        self.network = _create(name)
        self.register_buffer("mean", torch.tensor(self.card.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(self.card.std).view(3, 1, 1), persistent=False)
        if weights is None:
            return
        if name == INCEPTION:  # its auxiliary heads serve only in training
            weights = {key: value for key, value in weights.items() if not key.startswith("aux")}
        load_weights(self.network, weights, name)

    def forward(self, images: Tensor) -> Tensor:
        if not self.as_published:
            images = F.interpolate(images, self.size, mode="bilinear", antialias=True)
            return self.network((images - self.mean) / self.std)
        scaled_size = self.card.uncropped
        images = F.interpolate(images, scaled_size, mode=self.card.interpolation, antialias=True)
        images = (images.clamp(0, 1) - self.mean) / self.std  # bicubic curves overshoot
        return self.network(F.pad(images, _margins(scaled_size, self.size)))

    def with_dropout(self, rate: float) -> "Pretrained":
        """Return the classifier, with dropout before its last layer, or before each of several."""
        if self.card.classes != IMAGENET_CLASSES or not self.card.heads:
            raise InputError(
                "A pretrained `model` must classify ImageNet-1k; use this one as `backbone`."
            )
        for name in self.card.heads:
            head = self.network.get_submodule(name)
            self.network.set_submodule(name, nn.Sequential(nn.Dropout(rate), head))
        return self

    def headless(self) -> "Pretrained":
        """Return the network without its last layer, whose input is the embedding."""
        if hasattr(self.network, "reset_classifier"):
            self.network.reset_classifier(0)
        else:
            self.network.fc = nn.Identity()
        return self


def image_side(name: str) -> int:
    """Return the side in pixels at which images lose no detail that this network could use."""
    return max(_card(name).uncropped)


def download_weights(name: str) -> dict[str, Tensor]:
    """Return the published weights, from the model hub or its local cache."""
    if not _card(name).has_weights:
        raise InputError(
            f"timm knows the architecture {name!r}, but publishes no weights for it. Name one of "
            "`timm.list_pretrained()`, or give a file of your own as `weights`."
        )
    return downloaded_or_cached(name, partial(_published_weights, name.removeprefix("timm/")))


def _published_weights(name: str, is_offline: bool) -> dict[str, Tensor]:
    if name == INCEPTION:  # torchvision looks in its cache first
        from torchvision.models import GoogLeNet_Weights

        return GoogLeNet_Weights.IMAGENET1K_V1.get_state_dict(check_hash=True, weights_only=True)
    timm = _timm()
    source = {}
    if is_offline:
        from huggingface_hub import hf_hub_download

        repository = timm.models.get_pretrained_cfg(name).hf_hub_id
        file = hf_hub_download(repository, "model.safetensors", local_files_only=True)
        source = {"file": file, "custom_load": False}
    return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source).state_dict()


def imagenet_classes() -> list[str]:
    """Return the WordNet ids of the 1,000 classes, in the order of the logits."""
    return _timm().data.ImageNetInfo("imagenet-1k").label_names()


def load_weights(network: nn.Module, weights: Mapping[str, Tensor], name: str) -> None:
    """Load a state dict, in which tied weights need only one of their names.

    `safetensors.torch.save_model` keeps only one.
    """
    own = network.state_dict()
    given = {_address(own[key]): weights[key] for key in own if key in weights}
    tied = {key: given[_address(own[key])] for key in own if _address(own[key]) in given}
    try:
        network.load_state_dict(tied | dict(weights))
    except RuntimeError as error:
        raise InputError(f"The weights do not fit {name}: {str(error)[:MOST_QUOTED]}") from None


def _address(value: Any) -> int:
    """Return a number that two entries of a state dict share only if they are tied."""
    holds_numbers = isinstance(value, Tensor) and not nn.parameter.is_lazy(value)
    return value.data_ptr() if holds_numbers else id(value)


def _margins(scaled: tuple[int, int], wanted: tuple[int, int]) -> list[int]:
    """Return the left, right, top and bottom padding of a centre crop, negative where it cuts."""
    margins = []
    for have, want in zip(reversed(scaled), reversed(wanted), strict=True):
        before = round((want - have) / 2)
        margins += [before, want - have - before]
    return margins


def _card(name: str) -> Card:
    timm = _timm()
    if name == INCEPTION:
        return Card()
    name = name.removeprefix("timm/")
    if name not in timm.list_pretrained() and name not in timm.list_models():
        raise InputError(no_such("pretrained network", name, timm.list_pretrained()))
    config = timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    heads = config.classifier or ()
    return Card(
        size=config.input_size[1:],
        crop_share=config.crop_pct,
        interpolation=config.interpolation,
        mean=config.mean,
        std=config.std,
        classes=config.num_classes,
        heads=(heads,) if isinstance(heads, str) else heads,
        has_weights=bool(config.has_weights),
    )


def _create(name: str) -> Any:
    """The architecture, with random weights."""
    if name == INCEPTION:
        from torchvision.models import googlenet

        # The published weights expect `transform_input`. Its dropout gives way to ours.
        return googlenet(transform_input=True, dropout=0.0, aux_logits=False, init_weights=False)
    return _timm().create_model(name.removeprefix("timm/"))


@naming_missing_libraries()
def _timm() -> Any:
    import timm.data

    return timm
