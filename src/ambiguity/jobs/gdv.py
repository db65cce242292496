"""The GDV of each layer of one network, and its value under shuffled labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import listing
from ambiguity.datasets.dataset import Dataset
from ambiguity.jobs.runner import Spec, place, run
from ambiguity.networks.devices import resolve
from ambiguity.runs.layers import Layers
from ambiguity.separability.gdv import gdv


def main(spec: Spec, model: Path, dataset: Path, out: Path) -> None:
    """A class with under two test samples is left out. Without two others, there is no GDV."""
    data, device = Dataset(dataset), resolve(place("device"))
    layers = Layers(model, data, spec["points"], device)
    kept = layers.rows["label"].duplicated(keep=False).to_numpy()
    labels = layers.rows["label"].to_numpy()[kept]
    shuffled, classes = np.random.default_rng(spec["keys"]["seed"]).permutation(labels), {*labels}
    about = {
        "points": len(labels),
        "left_out": listing(repr(name) for name in data.classes if name not in classes),
    }
    rows = []
    for layer, points in enumerate(layers):
        values = {
            column: gdv(points[kept], given, device=device) if len(classes) > 1 else np.nan
            for column, given in [("gdv", labels), ("gdv_shuffled", shuffled)]
        }
        rows.append(spec["keys"] | {"layer": layer, "width": points.shape[1]} | values | about)
    storage.write_table(out, pd.DataFrame(rows), {"settings": spec})


if __name__ == "__main__":
    run(main)
