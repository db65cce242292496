"""Join the parts of a public table, which gets a CSV twin."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs import gather
from ambiguity.jobs.runner import Spec, run


def main(spec: Spec, parts: list[Path], out: Path, csv: Path) -> None:
    gather.main(spec, parts, out)
    storage.write_csv(csv, storage.open_table(out).read_all())


if __name__ == "__main__":
    run(main)
