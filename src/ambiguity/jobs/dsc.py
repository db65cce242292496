"""All repeats of one cell of a DSC grid."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import Spec, place, run
from ambiguity.limit.synthetic import dsc_cell
from ambiguity.separability.gdv import gdv


def main(spec: Spec, out: Path) -> None:
    settings = {name: value for name, value in spec.items() if name != "code"}
    table = dsc_cell(**settings, gdv=gdv, device=place("device"))
    storage.write_table(out, table, {"settings": spec})


if __name__ == "__main__":
    run(main)
