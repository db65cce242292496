"""Join the parts of one table."""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa

from ambiguity import storage
from ambiguity.jobs.runner import Spec, run


def main(spec: Spec, parts: list[Path], out: Path) -> None:
    """A column that a part lacks is null there, and one of numbers and text becomes text."""
    tables = [storage.open_table(part).read_all() for part in parts]
    types = defaultdict(set)
    for field in (field for table in tables for field in table.schema):
        types[field.name].add(field.type)
    mixed = {name for name, found in types.items() if not _unifiable(found)}
    for index, table in enumerate(tables):
        fields = [f.with_type(pa.large_string()) if f.name in mixed else f for f in table.schema]
        tables[index] = table.cast(pa.schema(fields))
    settings = [storage.read_metadata(part).get("settings") for part in parts]
    storage.write_table(
        out, pa.concat_tables(tables, promote_options="permissive"), {"settings": settings}
    )


def _unifiable(types: set[pa.DataType]) -> bool:
    try:
        pa.unify_schemas(
            [pa.schema({"column": each}) for each in types], promote_options="permissive"
        )
    except pa.ArrowTypeError:
        return False
    return True


if __name__ == "__main__":
    run(main)
