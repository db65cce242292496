"""Simulated nights, each as the two EDF files that a lab would have."""

from pathlib import Path

from ambiguity import storage
from ambiguity.datasets.sleep.simulate import simulated_cohort, simulated_files
from ambiguity.jobs.runner import Spec, run


def main(spec: Spec, out: Path) -> None:
    for index, recording in enumerate(simulated_cohort(out, spec["nights"])):
        contents = simulated_files(spec["seed"] * 1000 + index)
        for path, content in zip(recording.files, contents, strict=True):
            storage.write_bytes(path, content)


if __name__ == "__main__":
    run(main)
