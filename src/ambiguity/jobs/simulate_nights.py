"""Simulated nights, each as the two EDF files that a lab would have."""

from pathlib import Path

from ambiguity import storage
from ambiguity.datasets.sleep.simulate import simulated_cohort, simulated_files
from ambiguity.jobs.runner import run
from ambiguity.specs.sleep import SimulateNightsSpec

MOST_NIGHTS = 1000  # as in the config, so that no two seeds share a night


def main(spec: SimulateNightsSpec, out: Path) -> None:
    for index, recording in enumerate(simulated_cohort(out, spec.nights)):
        contents = simulated_files(spec.seed * MOST_NIGHTS + index)
        for path, content in zip(recording.files, contents, strict=True):
            storage.write_bytes(path, content)


if __name__ == "__main__":
    run(main)
