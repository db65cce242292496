"""The parts of the pages, which `page` fills in and `html.render` lays out.

Only `Cases`, forms and a section's confidential blocks hold anything of a single case or person.
"""

from base64 import b64encode
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ambiguity.figures.blocks import Block, Finding, TableBlock, read_section
from ambiguity.report.automation import Automation
from ambiguity.report.confusions import Confusions
from ambiguity.report.measures import Importance
from ambiguity.report.methods import Methods
from ambiguity.report.quality import Quality
from ambiguity.report.review_list import Review, Trace
from ambiguity.report.risks import Risks
from ambiguity.report.steps import Steps


@dataclass(frozen=True)
class Topic:
    """A part of the first screen: mostly a data set, but also "The papers", for one."""

    name: str
    summary: str = ""
    quality: Quality | None = None
    automation: Automation | None = None
    steps: Steps | None = None
    warnings: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    note_count: int = 0  # the notes themselves are among its `Cases`


@dataclass(frozen=True)
class Evidence:
    name: str
    confusions: Confusions
    risks: Risks | None = None
    sets: str | None = None
    subgroups: list[TableBlock] = field(default_factory=list)
    withheld: str = ""  # the columns that have further subgroups among the `Cases`
    to_review: str = ""  # such as "100 cases"
    clinical: TableBlock | None = None
    comparisons: TableBlock | None = None
    importance: Importance | None = None
    methods: Methods | None = None


@dataclass(frozen=True)
class Card:
    """One case on a `Form`. The fields from `predicted` on are shown once it has an answer."""

    id: str
    hides_id: bool
    values: dict[str, str]
    texts: dict[str, str]
    picture: str | None  # a data URI
    traces: list[Trace]
    more_channels: int  # that have no trace
    predicted: str
    probability: str
    label: str | None
    reason: str


@dataclass(frozen=True)
class Form:
    """The cases that a person answers one at a time."""

    cards: list[Card]
    settings: dict[str, Any]  # what answering.js needs, as JSON


@dataclass(frozen=True)
class Cases:
    """What is confidential of one data set."""

    name: str
    notes: list[str]  # their words come from the readers and the checks, and may quote any cell
    review: Review | None = None
    form: Form | None = None  # for the cases of `review`
    subgroups: list[TableBlock] = field(default_factory=list)


@dataclass(frozen=True)
class ShownSection:
    folder: Path
    title: str
    findings: list[Finding]
    blocks: list[Block]
    is_open: bool

    @classmethod
    def read(cls, folder: Path, *, is_open: bool) -> "ShownSection":
        written = read_section(folder)
        return cls(folder, written.title, written.findings, written.blocks, is_open)

    @property
    def name(self) -> str:
        return self.folder.name

    def part(self, *, confidential: bool) -> "ShownSection":
        """With the blocks of one page alone, and the headings under which those stand."""
        kept: list[Block] = []
        heading: list[Block] = []
        for block in self.blocks:
            if block.kind == "heading":
                is_hidden = block.is_confidential and not confidential
                heading = [] if is_hidden else [block]
            elif block.is_confidential == confidential:
                kept += [*heading, block]
                heading = []
        return replace(self, blocks=kept)

    def files(self) -> dict[str, bytes]:
        """Its figures as PNG and PDF, under names that tell the section."""
        names = [block.name for block in self.blocks if block.kind == "figure"]
        files = [f"{name}.{suffix}" for name in names for suffix in ("png", "pdf")]
        return {f"{self.name}-{file}": (self.folder / file).read_bytes() for file in files}

    def picture(self, figure: Block) -> str:
        """Its PNG in base 64."""
        return b64encode((self.folder / f"{figure.name}.png").read_bytes()).decode()
