"""The classifiers and the limit of two normal classes, after each transform."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import Spec, run
from ambiguity.limit.synthetic import transform_sweep


def main(spec: Spec, out: Path) -> None:
    settings = {name: spec[name] for name in ("size", "classifiers", "seed")}
    table = transform_sweep(**settings)
    storage.write_table(out, table, {"settings": spec})


if __name__ == "__main__":
    run(main)
