"""Image networks that the model hub has for the library transformers.

Such a network's *description* is JSON, with its architecture and its preprocessing. It is stored
among its weights, so that no later use needs the hub. No code of a repository is run.
"""

import json
from collections.abc import Mapping
from inspect import signature
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Resampling
from torch import Tensor, nn

from ambiguity.checks import InputError

DESCRIPTION = "(description)"  # its key among the weights
PREPROCESSING = "preprocessor_config.json"
LEAST_UNCROPPED = 384  # pixels, from which on ConvNeXt's processor stretches an image


class Features(nn.Module):
    """Gives the pooled features (B, D) of normalised images. Its weights are at first random."""

    def __init__(self, description: str) -> None:
        from transformers import AutoConfig, AutoModel

        super().__init__()
        described = json.loads(description)
        config = AutoConfig.for_model(**described["architecture"])
        self.model = _of_images(AutoModel.from_config(config, dtype=torch.float32))
        self.patch_size = getattr(self.model.config, "patch_size", 1)
        self._has_pooler = described["has_pooler"]
        can_interpolate = "interpolate_pos_encoding" in signature(self.model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if can_interpolate else {}

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.model(pixel_values=images, **self._options)
        if self._has_pooler and outputs.get("pooler_output") is not None:
            return outputs.pooler_output.flatten(1)
        states = outputs.last_hidden_state  # (B, tokens, D), or (B, D, H, W)
        return states[:, 0] if states.dim() == 3 else states.mean(dim=(2, 3))


def published_weights(name: str, is_offline: bool) -> dict[str, Tensor]:
    """Return the weights of `Features`, with its description."""
    from huggingface_hub import hf_hub_download
    from transformers import AutoModel, logging

    logging.set_verbosity_error()  # that a classifier's head is left out
    logging.disable_progress_bar()
    processor = Path(hf_hub_download(name, PREPROCESSING, local_files_only=is_offline))
    whole, loading = AutoModel.from_pretrained(
        name,
        local_files_only=is_offline,
        use_safetensors=True,
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
    )
    model = _of_images(whole)
    missing = loading["missing_keys"]
    if model.main_input_name != "pixel_values" or any("pooler" not in key for key in missing):
        raise InputError("it is no whole network for images.")
    description = {
        "architecture": json.loads(whole.config.to_json_string(use_diff=False)),
        "processor": json.loads(processor.read_bytes()),
        "has_pooler": not missing,  # a classifier is published without one, and it would be random
    }
    weights = {f"model.{key}": value for key, value in model.state_dict().items()}
    return packed(weights, json.dumps(description))


def packed(weights: Mapping[str, Tensor], description: str | None) -> dict[str, Tensor]:
    if description is None:
        return dict(weights)
    return {**weights, DESCRIPTION: torch.tensor(list(description.encode()), dtype=torch.uint8)}


def unpacked(
    weights: Mapping[str, Tensor] | None,
) -> tuple[Mapping[str, Tensor] | None, str | None]:
    """Return the weights proper, and the description among them, if there is one."""
    if weights is None or DESCRIPTION not in weights:
        return weights, None
    proper = dict(weights)
    return proper, bytes(proper.pop(DESCRIPTION).tolist()).decode()


def preprocessing(description: str) -> dict[str, Any]:
    """Return the fields of a `Card` that the repository's image processor gives."""
    described = json.loads(description)
    processor = described["processor"]
    scaled = side = _side(processor["size"])
    is_cropped = False
    if processor.get("do_center_crop", "crop_size" in processor):
        side = _side(processor["crop_size"])
        is_cropped = isinstance(processor["size"], int) or "shortest_edge" in processor["size"]
    elif processor.get("crop_pct") and side < LEAST_UNCROPPED:
        scaled, is_cropped = int(side / processor["crop_pct"]), True
    is_normalised = processor.get("do_normalize", "image_mean" in processor)
    return {
        "size": (side, side),
        "crop_share": side / (scaled + 0.5) if scaled > side else 1,  # which rounds down to it
        "crop_mode": "center" if is_cropped else "squash",
        "interpolation": "bicubic"
        if processor.get("resample") == Resampling.BICUBIC
        else "bilinear",
        "mean": tuple(processor["image_mean"]) if is_normalised else (0.0,),
        "std": tuple(processor["image_std"]) if is_normalised else (1.0,),
    }


def _side(size: int | dict[str, int]) -> int:
    return size if isinstance(size, int) else size.get("shortest_edge") or size["height"]


def _of_images(model: Any) -> Any:
    """Return the half that sees images, of a network that also reads text."""
    return getattr(model, "vision_model", model)
