"""Join the parts that the jobs of one rule wrote into public tables, each with a CSV twin."""

from pathlib import Path

from ambiguity import storage
from ambiguity.jobs.runner import by_table, run
from ambiguity.specs.tables import MergeSpec


def main(spec: MergeSpec, parts: list[Path], out: list[Path]) -> None:
    parts_of = by_table(parts)
    for name, path in zip(spec.tables, out, strict=True):
        table = storage.concatenated(parts_of[name])
        settings = [storage.read_metadata(part).get("settings") for part in parts_of[name]]
        storage.write_table(path, table, {"settings": settings})
        storage.write_csv(path.with_suffix(".csv"), table)


if __name__ == "__main__":
    run(main)
