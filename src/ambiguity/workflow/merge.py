"""Join the parts that the jobs of one rule wrote into public tables, each with a CSV twin."""

from pathlib import Path

from ambiguity import storage
from ambiguity.workflow.runner import by_table
from ambiguity.workflow.specs import MergeSpec


def merge(spec: MergeSpec, parts: list[Path], out: list[Path]) -> None:
    parts_of = by_table(parts)
    for name, path in zip(spec.tables, out, strict=True):
        table = storage.concatenated(parts_of[name])
        settings = [storage.read_metadata(part).get("settings") for part in parts_of[name]]
        storage.write_table(path, table, {"settings": settings})
        storage.write_csv(path.with_suffix(".csv"), table)
