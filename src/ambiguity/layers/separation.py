"""The GDV of each layer of one network, and its value under shuffled labels."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import listing
from ambiguity.datasets.dataset import Dataset
from ambiguity.layers.activations import Activations
from ambiguity.layers.gdv import gdv
from ambiguity.layers.specs import LayersSpec
from ambiguity.methods.networks.devices import resolve
from ambiguity.workflow.runner import place


def measure(spec: LayersSpec, model: Path, dataset: Path, out: Path) -> None:
    """A class with under two test samples is left out. Without two others, there is no GDV."""
    data = Dataset(dataset)
    device = resolve(place("device"))
    layers = Activations(model, data, spec, device)
    kept = layers.rows["label"].duplicated(keep=False).to_numpy()
    labels = layers.rows["label"].to_numpy()[kept]
    shuffled = np.random.default_rng(spec.keys.seed).permutation(labels)
    classes = set(labels)

    def separation(points: np.ndarray, given: np.ndarray) -> float:
        return gdv(points[kept], given, device=device) if len(classes) > 1 else np.nan

    rows = [
        {
            **asdict(spec.keys),
            "layer": layer,
            "module": layers.modules[layer],
            "width": points.shape[1],
            "gdv": separation(points, labels),
            "gdv_shuffled": separation(points, shuffled),
            "points": len(labels),
            "left_out": listing(repr(name) for name in data.classes if name not in classes),
        }
        for layer, points in enumerate(layers)
    ]
    storage.write_table(out, pd.DataFrame(rows), {"settings": spec})
