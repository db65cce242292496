"""Bring a network's weights into the results: from its model hub, or from the user's file."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.conversion import WHITE
from ambiguity.datasets.encoders import downloaded
from ambiguity.datasets.specs import WeightsSpec
from ambiguity.methods.networks.finetuning import BACKBONE_KEYS
from ambiguity.methods.networks.pretrained import card_of, download_weights
from ambiguity.methods.networks.sentences import read_encoder
from ambiguity.methods.networks.transformers_vision import packed, unpacked
from ambiguity.models.network_storage import as_arrays, as_tensors
from ambiguity.workflow.runner import place

IN_A_DECIDER = "model/0/"  # begins the keys of its first network


def fetch_weights(spec: WeightsSpec, out: Path) -> None:
    if spec.reads_text:
        folder = Path(place(spec.place)) if spec.place else downloaded(spec.name)
        is_ours = folder.is_file()  # as `adapt` gives it
        arrays = storage.read_tensors(folder)[0] if is_ours else read_encoder(folder)
        storage.write_tensors(out, arrays, {"settings": spec})
        return
    weights = _own_weights(place(spec.place)) if spec.place else download_weights(spec.name)
    published = _published(spec.name, weights) if spec.is_pretrained else None
    storage.write_tensors(out, as_arrays(weights), {"settings": spec, "published": published})


def _published(name: str, weights: dict[str, Tensor]) -> dict[str, Any]:
    """How images are to be decoded for the network, since `prepare` loads no PyTorch."""
    card = card_of(name, unpacked(weights)[1])
    border = [round(WHITE * share) for share in card.mean]
    return {"side": max(card.uncropped), "crop_mode": card.crop_mode, "border": border}


def _own_weights(file: str) -> dict[str, Tensor]:
    try:
        weights = load_file(file)
    except SafetensorError:
        raise InputError(
            f"{file} is no safetensors file. PyTorch's own files are pickles, which can run "
            "code. Convert it: safetensors.torch.save_model(model, 'w.safetensors')"
        ) from None
    if not any(key.startswith(IN_A_DECIDER + BACKBONE_KEYS) for key in weights):
        return weights
    # It is a fine-tuned run of ours, as `adapt` gives it, and training goes on from there.
    arrays, about = storage.read_tensors(Path(file))
    network = as_tensors(storage.under(IN_A_DECIDER.rstrip("/"), arrays))
    return packed(network, about["model"]["settings"]["description"])
