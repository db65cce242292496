"""A data set from a table."""

from typing import Literal

from ambiguity.config.base import Location, Name, Several
from ambiguity.config.sources import Data


class Table(Data):
    reader = "table"
    kind: Literal["table"]
    path: Location
    label: Name
    group: Name | None = None
    id: Name | None = None
    ignore: Several[Name] = []
    metadata: Several[Name] = []
