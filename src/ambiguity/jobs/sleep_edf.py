"""Download one night of Sleep-EDF unless it is there, and check it."""

from pathlib import Path

from ambiguity import storage
from ambiguity.datasets.sleep.sleep_edf import fetch_night
from ambiguity.jobs.runner import place, run
from ambiguity.specs.sleep import SleepEdfSpec


def main(spec: SleepEdfSpec, out: Path) -> None:
    fetch_night(spec.subject, spec.night, Path(place(spec.place)))
    storage.write_json(out, {"settings": spec})


if __name__ == "__main__":
    run(main)
