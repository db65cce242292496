"""Pretrained networks for images: timm's, the model hub's, and torchvision's Inception v1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import floor
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ambiguity.checks import InputError, naming_missing_libraries, no_such
from ambiguity.methods.networks import transformers_vision
from ambiguity.methods.networks.hub import downloaded_or_cached

INCEPTION = "inception-v1"
IMAGENET_CLASSES = 1000
USUAL_SIDE = 224  # pixels; a smaller image is enlarged to this, and to no more
MOST_QUOTED = 600  # characters of torch's list of the weights that do not fit


@dataclass(frozen=True)
class Card:
    """A network's published preprocessing and head. The defaults are those of Inception v1."""

    size: tuple[int, int] = (224, 224)
    crop_share: float = 0.875  # of each side of the scaled image, that the network sees
    crop_mode: str = "center"  # how an oblong image becomes square: or `squash`, or `border`
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    classes: int = IMAGENET_CLASSES
    heads: tuple[str, ...] = ("fc",)  # the last layers; a distilled network averages several
    has_weights: bool = True
    has_fixed_size: bool = False

    @property
    def uncropped(self) -> tuple[int, int]:
        height, width = self.size
        return floor(height / self.crop_share), floor(width / self.crop_share)


class Pretrained(nn.Module):
    """Takes greyscale or RGB images in [0, 1], of any size, and normalises them as in training.

    With `as_published`, an image is scaled and its centre cut out as the network's card says.
    Without, the whole image is scaled bilinearly: to the card's size, or as near to a `side` as
    the network allows. A `mean` and `std` replace the card's.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        name: str,
        weights: Mapping[str, Tensor] | None = None,
        *,
        as_published: bool = False,
        side: int | None = None,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
        description: str | None = None,
    ) -> None:
        """A network of the hub is built from its `description`, which its weights also hold."""
        super().__init__()
        weights, described = transformers_vision.unpacked(weights)
        self.description = description or described
        self.card = card_of(name, self.description)
        if mean and std:
            if len(mean) not in (1, 3):
                raise InputError(f"{name} takes one `mean` or three, got {len(mean)}.")
            self.card = replace(self.card, mean=tuple(mean), std=tuple(std))
        self.size = self.card.size
        self.as_published = as_published
        self.network = _create(name, self.description)
        for key in ("mean", "std"):
            values = torch.tensor(getattr(self.card, key)).view(-1, 1, 1).expand(3, 1, 1)
            self.register_buffer(key, values.clone(), persistent=False)
        if weights is not None:
            if name == INCEPTION:  # its auxiliary heads serve only in training
                weights = {key: each for key, each in weights.items() if not key.startswith("aux")}
            load_weights(self.network, weights, name)
        if side:
            self._resize(side)

    def _resize(self, side: int) -> None:
        """A transformer's position embeddings are resampled, for a whole number of patches."""
        if self.card.has_fixed_size and not hasattr(self.network, "set_input_size"):
            return
        patches = getattr(self.network, "patch_embed", self.network)
        patch = int(torch.tensor(getattr(patches, "patch_size", 1)).max())
        side = patch * max(1, round(side / patch))
        if self.card.has_fixed_size and (side, side) != self.size:
            self.network.set_input_size(img_size=(side, side))
        self.size = (side, side)

    @property
    def preprocessing(self) -> str:
        """What `forward` does to an image, in words."""
        card = self.card
        is_cropped = self.as_published and card.uncropped != self.size
        part = f"the central {card.crop_share:.0%} of each side " if is_cropped else "it whole "
        mean, std = (", ".join(f"{each:.3g}" for each in own) for own in (card.mean, card.std))
        return (
            f"{part}at {self.size[1]} × {self.size[0]} pixels, normalised with the mean ({mean}) "
            f"and the standard deviation ({std})"
        )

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
        elif not self.description:
            self.network.fc = nn.Identity()
        return self


def backbone_side(card: Card, size: int) -> int:
    """Return the side at which a backbone gets images that the user has given a `size`.

    DINOv2's card asks for 518 pixels, which costs ten times as much as 224 and adds no detail.
    """
    return max(size, min(USUAL_SIDE, *card.size))


def is_of_the_hub(name: str) -> bool:
    return "/" in name.removeprefix("timm/")


def download_weights(name: str) -> dict[str, Tensor]:
    """Return the published weights, from the model hub or its local cache."""
    if is_of_the_hub(name):
        return downloaded_or_cached(name, partial(transformers_vision.published_weights, name))
    if not card_of(name).has_weights:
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


def card_of(name: str, description: str | None = None) -> Card:
    if description:
        return Card(**transformers_vision.preprocessing(description), classes=0, heads=())
    if is_of_the_hub(name):
        raise InputError(f"{name} takes no `weights` of your own, as it is no network of timm's.")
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
        crop_mode=config.crop_mode,
        interpolation=config.interpolation,
        mean=config.mean,
        std=config.std,
        classes=config.num_classes,
        heads=(heads,) if isinstance(heads, str) else heads,
        has_weights=bool(config.has_weights),
        has_fixed_size=config.fixed_input_size,
    )


def _create(name: str, description: str | None) -> Any:
    """The architecture, with random weights."""
    if description:
        return transformers_vision.Features(description)
    if name == INCEPTION:
        from torchvision.models import googlenet

        # The published weights expect `transform_input`. Its dropout gives way to ours.
        return googlenet(transform_input=True, dropout=0.0, aux_logits=False, init_weights=False)
    return _timm().create_model(name.removeprefix("timm/"))


@naming_missing_libraries()
def _timm() -> Any:
    import timm.data

    return timm
