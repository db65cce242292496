"""A pretrained network below the head of Van Molle et al. (2021), to be trained as one."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ambiguity.methods.networks.pretrained import Pretrained, load_weights

BACKBONE_KEYS = "backbone.network."  # begins those of its weights
HIDDEN = (512, 64)
# Of the head's learning rate. Batch norm keeps a network stable at a higher one.
SHARE_WITH_BATCH_NORM = 1 / 3
SHARE_WITHOUT = 1 / 100


class Finetuned(nn.Sequential):
    """The backbone's features go through two hidden layers, each with a ReLU and dropout."""

    def __init__(self, backbone: Pretrained, classes: int, dropout: float) -> None:
        backbone.eval()
        with torch.no_grad():
            width = backbone(torch.zeros(1, 3, *backbone.size)).shape[1]
        layers: dict[str, nn.Module] = {"backbone": backbone}
        for number, hidden in enumerate(HIDDEN, start=1):
            layers[f"linear{number}"] = nn.Linear(width, hidden)
            layers[f"relu{number}"] = nn.ReLU()
            layers[f"dropout{number}"] = nn.Dropout(dropout)
            width = hidden
        super().__init__(OrderedDict(layers | {"output": nn.Linear(width, classes)}))
        has_batch_norm = any(isinstance(each, nn.BatchNorm2d) for each in backbone.modules())
        share = SHARE_WITH_BATCH_NORM if has_batch_norm else SHARE_WITHOUT
        self.learning_rate_shares = {"backbone": share}  # as `train_network` reads them


def for_finetuning(
    name: str, weights: Mapping[str, Tensor] | None, classes: int, dropout: float, **options: Any
) -> Finetuned:
    """Return the network with a new head. `options` are those of `Pretrained`.

    The `weights` are the published ones, or those of a `Finetuned` that saw images of this size.
    """
    trained = {
        key.removeprefix(BACKBONE_KEYS): value
        for key, value in (weights or {}).items()
        if key.startswith(BACKBONE_KEYS)
    }
    backbone = Pretrained(name, None if trained else weights, **options).headless()
    if trained:
        load_weights(backbone.network, trained, name)
    return Finetuned(backbone, classes, dropout)
