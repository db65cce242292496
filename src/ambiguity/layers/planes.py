"""Each layer of one network as a plane, turned to lie on that of the layer before."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.layers.activations import Activations
from ambiguity.layers.mds import align, mds, stress
from ambiguity.layers.specs import LayersSpec
from ambiguity.methods.networks.devices import resolve
from ambiguity.workflow.runner import place


def place_points(spec: LayersSpec, model: Path, dataset: Path, out: Path) -> None:
    device = resolve(place("device"))
    layers = Activations(model, Dataset(dataset), spec, device)
    samples = layers.rows[["id", "label"]].assign(**asdict(spec.keys))
    tables: list[pd.DataFrame] = []
    for layer, points in enumerate(layers):
        plane = mds(points, device=device)
        if tables:
            plane = align(plane, tables[-1][["x", "y"]].to_numpy())
        x, y = plane.T
        tables.append(samples.assign(layer=layer, x=x, y=y, stress=stress(points, plane)))
    storage.write_table(out, pd.concat(tables), {"settings": spec})
