"""All repeats of one cell of a DSC grid."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import place, run
from ambiguity.limit.synthetic import dsc_cell
from ambiguity.separability.gdv import gdv
from ambiguity.specs.synthetic import DscSpec


def main(spec: DscSpec, out: Path) -> None:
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
        device=place("device"),
    )
    storage.write_table(out, table, {"settings": spec})


if __name__ == "__main__":
    run(main)
