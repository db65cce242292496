"""The classifiers and the limit of two normal classes, at each distance."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import run
from ambiguity.limit.synthetic import gaussian_sweep
from ambiguity.specs.synthetic import GaussianSpec


def main(spec: GaussianSpec, out: Path) -> None:
    table = gaussian_sweep(
        spec.distances,
        correlation=spec.correlation,
        size=spec.size,
        classifiers=spec.classifiers,
        seed=spec.seed,
    )
    storage.write_table(out, table, {"settings": spec})


if __name__ == "__main__":
    run(main)
