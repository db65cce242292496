"""The jobs of the synthetic study, each of which writes one experiment's table."""

from pathlib import Path

from ambiguity import storage
from ambiguity.layers.gdv import gdv
from ambiguity.papers.experiments import dsc_cell, gaussian_sweep, transform_sweep
from ambiguity.papers.specs import DscSpec, GaussianSpec, TransformsSpec
from ambiguity.workflow.runner import place


def dsc(spec: DscSpec, out: Path) -> None:
    table = dsc_cell(
        spec.dimensions,
        spec.separation,
        spec.correlation,
        repair=spec.repair,
        repeats=spec.repeats,
        size=spec.size,
        classifiers=spec.classifiers,
        gdv=gdv,
        seed=spec.seed,
        device=place("device") if spec.uses_gpu else "cpu",
    )
    storage.write_table(out, table, {"settings": spec})


def gaussian(spec: GaussianSpec, out: Path) -> None:
    table = gaussian_sweep(
        spec.distances,
        correlation=spec.correlation,
        size=spec.size,
        classifiers=spec.classifiers,
        seed=spec.seed,
    )
    storage.write_table(out, table, {"settings": spec})


def transforms(spec: TransformsSpec, out: Path) -> None:
    table = transform_sweep(size=spec.size, classifiers=spec.classifiers, seed=spec.seed)
    storage.write_table(out, table, {"settings": spec})
