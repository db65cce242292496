"""Bring a network's weights into the results: from its model hub, or from the user's file."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.jobs.runner import Spec, place, run
from ambiguity.networks.pretrained import download_weights
from ambiguity.runs.trained import as_arrays


def main(spec: Spec, out: Path) -> None:
    if "place" in spec:
        file = place(spec["place"])
        try:
            weights = load_file(file)
        except SafetensorError:
            raise InputError(
                f"{file} is no safetensors file. PyTorch's own files are pickles, which can run "
                "code. Convert it: safetensors.torch.save_file(model.state_dict(), 'w.safetensors')"
            ) from None
    else:
        weights = download_weights(spec["name"])
    storage.write_tensors(out, as_arrays(weights), {"settings": spec})


if __name__ == "__main__":
    run(main)
