"""Each layer of one network as a plane, turned to lie on that of the layer before."""

from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.jobs.runner import Spec, place, run
from ambiguity.networks.devices import resolve
from ambiguity.runs.layers import Layers
from ambiguity.separability.mds import align, mds, stress


def main(spec: Spec, model: Path, dataset: Path, out: Path) -> None:
    device = resolve(place("device"))
    layers = Layers(model, Dataset(dataset), spec["points"], device)
    samples, tables = layers.rows[["id", "label"]].assign(**spec["keys"]), list[pd.DataFrame]()
    for layer, points in enumerate(layers):
        plane = mds(points, device=device)
        if tables:
            plane = align(plane, tables[-1][["x", "y"]].to_numpy())
        x, y = plane.T
        tables.append(samples.assign(layer=layer, x=x, y=y, stress=stress(points, plane)))
    storage.write_table(out, pd.concat(tables), {"settings": spec})


if __name__ == "__main__":
    run(main)
