"""Bring a network's weights into the results: from its model hub, or from the user's file."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.encoders import downloaded
from ambiguity.datasets.specs import WeightsSpec
from ambiguity.methods.networks.pretrained import download_weights, image_side
from ambiguity.methods.networks.sentences import read_encoder
from ambiguity.models.network_storage import as_arrays
from ambiguity.workflow.runner import place


def fetch_weights(spec: WeightsSpec, out: Path) -> None:
    if spec.reads_text:
        folder = Path(place(spec.place)) if spec.place else downloaded(spec.name)
        is_ours = folder.is_file()  # as `adapt` gives it
        arrays = storage.read_tensors(folder)[0] if is_ours else read_encoder(folder)
        storage.write_tensors(out, arrays, {"settings": spec})
        return
    weights = _own_weights(place(spec.place)) if spec.place else download_weights(spec.name)
    side = image_side(spec.name) if spec.is_pretrained else None  # `prepare` loads no PyTorch
    storage.write_tensors(out, as_arrays(weights), {"settings": spec, "side": side})


def _own_weights(file: str) -> dict[str, Tensor]:
    try:
        return load_file(file)
    except SafetensorError:
        raise InputError(
            f"{file} is no safetensors file. PyTorch's own files are pickles, which can run "
            "code. Convert it: safetensors.torch.save_model(model, 'w.safetensors')"
        ) from None
