"""Each layer of one network as a plane, turned to lie on that of the layer before."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.jobs.runner import place, run
from ambiguity.networks.devices import resolve
from ambiguity.runs.layers import Layers
from ambiguity.separability.mds import align, mds, stress
from ambiguity.specs.layers import LayersSpec


def main(spec: LayersSpec, model: Path, dataset: Path, out: Path) -> None:
    device = resolve(place("device"))
    layers = Layers(model, Dataset(dataset), spec.points, device)
    samples = layers.rows[["id", "label"]].assign(**asdict(spec.keys))
    tables: list[pd.DataFrame] = []
    for layer, points in enumerate(layers):
        plane = mds(points, device=device)
        if tables:
            plane = align(plane, tables[-1][["x", "y"]].to_numpy())
        x, y = plane.T
        tables.append(samples.assign(layer=layer, x=x, y=y, stress=stress(points, plane)))
    storage.write_table(out, pd.concat(tables), {"settings": spec})


if __name__ == "__main__":
    run(main)
