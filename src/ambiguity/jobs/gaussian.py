"""The classifiers and the limit of two normal classes, at each distance."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import Spec, run
from ambiguity.limit.synthetic import gaussian_sweep


def main(spec: Spec, out: Path) -> None:
    settings = {name: spec[name] for name in ("correlation", "size", "classifiers", "seed")}
    table = gaussian_sweep(sorted(spec["distances"]), **settings)
    storage.write_table(out, table, {"settings": spec})


if __name__ == "__main__":
    run(main)
