"""The only place where result files are written: atomically, and with their format's version."""

from __future__ import annotations

import json
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ambiguity.checks import InputError
from ambiguity.replacing import atomic

if TYPE_CHECKING:  # a job that only merges tables starts in half the time without it
    import pandas as pd

FORMAT_VERSION = 4
LIBRARIES = ("ambiguity", "torch", "numpy", "scipy", "pandas", "pyarrow", "scikit-learn")
FORMULA = r"^([\t\r]|\s*[=+\-@])"  # how a cell starts that a spreadsheet would evaluate
NUMBER = r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"  # starts like a formula, but is none
FIRST_WITH_CHECKSUM = 4  # format
_KEY = "ambiguity"

Metadata = Mapping[str, Any]

T = TypeVar("T")


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_if_changed(path: Path, content: bytes) -> None:
    """An equal file is left alone, so that no job which reads it reruns."""
    if not path.exists() or path.read_bytes() != content:
        write_bytes(path, content)


def replace_files(folder: Path, files: Mapping[str, bytes], record: Path) -> None:
    """Write `files` into a folder that may hold the user's too, and delete only our stale ones.

    `record` lists what the last call wrote there.
    """
    earlier = read_json(record)["files"] if record.exists() else []
    for name in set(earlier) - set(files):
        (folder / name).unlink(missing_ok=True)
    write_json(record, {"files": list(files)})
    for name, content in files.items():
        write_bytes(folder / name, content)


def write_json(path: Path, content: Metadata) -> None:
    write_bytes(path, _stamp(content).encode())


def read_json(path: Path) -> dict[str, Any]:
    return _checked(path, path.read_bytes())


@contextmanager
def batch_writer(
    target: Path | pa.NativeFile, metadata: Metadata
) -> Iterator[Callable[[pa.Table], None]]:
    """A function that appends to an Arrow file or buffer, whose schema is the first table's."""
    with ExitStack() as stack:
        sink = target
        if isinstance(target, Path):
            sink = stack.enter_context(pa.OSFile(str(stack.enter_context(atomic(target))), "wb"))
        writer: pa.RecordBatchFileWriter = None  # until the first table gives it a schema

        def append(table: pa.Table) -> None:
            nonlocal writer
            if writer is None:
                schema = table.schema.with_metadata({_KEY: _stamp(metadata)})
                writer = pa.ipc.new_file(sink, schema)
            writer.write_table(table)

        yield append
        writer.close()


def write_table(
    path: Path, table: pd.DataFrame | pa.Table, metadata: Metadata | None = None
) -> None:
    with batch_writer(path, metadata or {}) as append:
        append(as_arrow(table))


def arrow_bytes(table: pd.DataFrame) -> bytes:
    file = pa.BufferOutputStream()
    with batch_writer(file, {}) as append:
        append(as_arrow(table))
    return file.getvalue().to_pybytes()


def concatenated(parts: Sequence[Path]) -> pa.Table:
    """A column that a part lacks is null there, and one of numbers and text becomes text."""
    tables = [open_table(part).read_all() for part in parts]
    types = defaultdict(set)
    for table in tables:
        for field in table.schema:
            types[field.name].add(field.type)
    mixed = {name for name, found in types.items() if not _unifiable(found)}
    for index, table in enumerate(tables):
        fields = [
            field.with_type(pa.large_string()) if field.name in mixed else field
            for field in table.schema
        ]
        tables[index] = table.cast(pa.schema(fields))
    return pa.concat_tables(tables, promote_options="permissive")


def write_csv(path: Path, table: pd.DataFrame | pa.Table) -> None:
    with atomic(path) as partial:
        csv.write_csv(_without_formulas(as_arrow(table)), partial)


def csv_bytes(table: pd.DataFrame) -> bytes:
    file = BytesIO()
    csv.write_csv(_without_formulas(as_arrow(table)), file)
    return file.getvalue()


def _without_formulas(table: pa.Table) -> pa.Table:
    """Text that would start a formula, in a cell or a heading, gets a leading apostrophe."""
    names = [
        name if re.match(NUMBER, name) else re.sub(FORMULA, r"'\1", name)
        for name in table.column_names
    ]
    return pa.Table.from_arrays([_as_plain_text(column) for column in table.columns], names)


def _as_plain_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    quoted = pc.replace_substring_regex(column, FORMULA, r"'\1")
    return pc.if_else(pc.match_substring_regex(column, NUMBER), column, quoted)


def open_table(path: Path | pa.Buffer) -> pa.RecordBatchFileReader:
    """A file is mapped into memory, so that a batch costs nothing until it is used."""
    try:
        reader = pa.ipc.open_file(pa.memory_map(str(path)) if isinstance(path, Path) else path)
    except pa.ArrowInvalid as error:
        raise InputError(f"{path}: not a whole Arrow file: {error}") from None
    _checked(path, (reader.schema.metadata or {}).get(_KEY.encode()))
    return reader


def read_table(path: Path) -> pd.DataFrame:
    return open_table(path).read_pandas()


def read_metadata(path: Path | pa.Buffer) -> dict[str, Any]:
    return json.loads(open_table(path).schema.metadata[_KEY.encode()])


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray], metadata: Metadata) -> None:
    """Write a safetensors file, whose metadata also hold a checksum of all its content."""
    arrays = {name: _as_stored(array) for name, array in tensors.items()}
    stamp = json.loads(_stamp(metadata))
    stamp["crc32"] = checksum(arrays, stamp)
    write_bytes(path, save(arrays, {_KEY: json.dumps(stamp)}))


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Return the arrays and the metadata, unless they fail their checksum."""
    try:
        with safe_open(path, "np") as file:
            metadata = _checked(path, (file.metadata() or {}).get(_KEY))
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    except SafetensorError as error:
        raise InputError(f"{path}: not a whole safetensors file: {error}") from None
    stored = metadata.pop("crc32", None)
    needs_one = stored is not None or metadata["format_version"] >= FIRST_WITH_CHECKSUM
    if needs_one and stored != checksum(tensors, metadata):
        raise InputError(
            f"{path} is damaged: its content does not match its checksum. Restore it from a copy, "
            "or make it again, as by running its config with --forceall."
        )
    return tensors, metadata


def _as_stored(array: np.ndarray) -> np.ndarray:
    array = np.asarray(array)
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")


def checksum(arrays: Mapping[str, np.ndarray], metadata: Metadata) -> int:
    """Return the CRC-32 of the metadata, and of each array's name, type, shape and bytes."""
    names = sorted(arrays)
    layout = [(name, arrays[name].dtype.str, arrays[name].shape) for name in names]
    checksum = zlib.crc32(json.dumps([metadata, layout]).encode())
    for name in names:
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def prefixed(part: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays of one part, named so that they can share a file with other parts'."""
    return {f"{part}/{name}": array for name, array in arrays.items()}


def under(part: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays that `prefixed` named for this part, by their own names."""
    prefix = f"{part}/"
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def as_arrow(table: pd.DataFrame | pa.Table) -> pa.Table:
    if isinstance(table, pa.Table):
        return table
    return pa.Table.from_pandas(table, preserve_index=False, nthreads=1).replace_schema_metadata()


def as_column(array: np.ndarray) -> pa.FixedSizeListArray:
    """An array (N, ...) as a column with a flat row in each cell."""
    width = int(np.prod(array.shape[1:]))
    return pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), width)


def from_column(column: pa.FixedSizeListArray) -> np.ndarray:
    """The rows (N, width) that `as_column` stored, without a copy."""
    return column.flatten().to_numpy().reshape(len(column), column.type.list_size)


@cache
def versions() -> dict[str, str]:
    """Of Python, and of those of the libraries that are installed."""
    found = {"python": sys.version.split()[0]}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def _unifiable(types: set[pa.DataType]) -> bool:
    schemas = [pa.schema({"column": each}) for each in types]
    try:
        pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowTypeError:
        return False
    return True


def _stamp(metadata: Metadata) -> str:
    stamp = {**metadata, "format_version": FORMAT_VERSION, "versions": versions()}
    return json.dumps(stamp, default=asdict)  # the metadata may hold dataclasses


def _checked(path: Path, stamp: str | bytes | None) -> dict[str, Any]:
    try:
        metadata = json.loads(stamp or "{}")
    except (json.JSONDecodeError, UnicodeDecodeError):
        metadata = None
    if not (isinstance(metadata, dict) and isinstance(metadata.get("format_version"), int)):
        raise InputError(
            f"{path} is damaged, or was not written by ambiguity: it has no format version."
        )
    if metadata["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {metadata['format_version']}, and this release reads up "
            f"to {FORMAT_VERSION}. Upgrade ambiguity to open it."
        )
    return metadata


def parse(kind: type[T], given: Any) -> T:
    """JSON as a `kind`. Further keys are ignored, and defaults fill in what older files lack."""
    key: Any = kind
    return _adapter(key).validate_python(given)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
