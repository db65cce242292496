"""What a section's job hands to the page, in the file `section.json` beside its figures."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from ambiguity import storage
from ambiguity.storage import parse

FILE = "section.json"
NOTHING = "–"  # in a cell that has no value


@dataclass(frozen=True)
class Captions:
    """Of one section. As a param it reaches the caption's template, and never causes a rerun."""

    folder: str

    def of(self, figure: str) -> str:
        blocks = read_section(Path(self.folder)).blocks
        return next(" ".join(block.text.split()) for block in blocks if block.name == figure)


@dataclass(frozen=True)
class Row:
    cells: list[str]  # the first names the row
    is_marked: bool = False
    figure: str = ""  # its first cell links to the first figure whose name fits this expression


@dataclass(frozen=True)
class TableBlock:
    caption: str
    columns: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class Finding:
    kind: Literal["finding", "warning"]
    topic: str
    text: str


@dataclass(frozen=True)
class Block:
    kind: Literal["heading", "text", "table", "figure"]
    text: str = ""  # a figure's caption, too
    table: TableBlock | None = None
    name: str = ""  # of a figure's files
    width: int = 0  # of a figure, in pixels
    is_confidential: bool = False  # it shows a single case or person, so it stays out of the report


@dataclass(frozen=True)
class Written:
    title: str
    findings: list[Finding]
    blocks: list[Block]


def write_section(folder: Path, section: Written) -> None:
    storage.write_json(folder / FILE, asdict(section))


def read_section(folder: Path) -> Written:
    return parse(Written, storage.read_json(folder / FILE))
