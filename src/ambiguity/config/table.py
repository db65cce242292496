"""A data set from a table."""

from typing import Literal

from ambiguity.config.base import Location, Name, Several
from ambiguity.config.sources import Data


class Table(Data):
    """A row per sample. Every column that no key names is a feature."""

    reader = "table"
    kind: Literal["table"]
    path: Location
    """A CSV, TSV, Excel, Parquet or Arrow file."""
    label: Name
    """The column of classes. Rows where it is empty are left out."""
    group: Name | None = None
    """The column of patients, sites or the like, whose rows stay on one side of every split."""
    id: Name | None = None
    """The column that names each row. By default rows are numbered from 1."""
    ignore: Several[Name] = []
    """Columns to leave out."""
    metadata: Several[Name] = []
    """Columns that are no features, but are copied to the results."""
