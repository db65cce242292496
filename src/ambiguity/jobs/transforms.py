"""The classifiers and the limit of two normal classes, after each transform."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import run
from ambiguity.limit.synthetic import transform_sweep
from ambiguity.specs.synthetic import TransformsSpec


def main(spec: TransformsSpec, out: Path) -> None:
    table = transform_sweep(size=spec.size, classifiers=spec.classifiers, seed=spec.seed)
    storage.write_table(out, table, {"settings": spec})


if __name__ == "__main__":
    run(main)
