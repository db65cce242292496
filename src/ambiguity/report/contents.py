"""The parts of the page, which `page` fills in and `html.render` lays out."""

from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path

from ambiguity.figures.blocks import Block, Finding, TableBlock, read_section
from ambiguity.report.automation import Automation
from ambiguity.report.confusions import Confusions
from ambiguity.report.measures import Importance
from ambiguity.report.methods import Methods
from ambiguity.report.quality import Quality
from ambiguity.report.review_list import Review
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


@dataclass(frozen=True)
class Evidence:
    name: str
    confusions: Confusions
    risks: Risks | None = None
    sets: str | None = None
    subgroups: list[TableBlock] = field(default_factory=list)
    review: Review | None = None
    clinical: TableBlock | None = None
    comparisons: TableBlock | None = None
    importance: Importance | None = None
    methods: Methods | None = None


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

    def picture(self, figure: Block) -> str:
        """Its PNG in base 64."""
        return b64encode((self.folder / f"{figure.name}.png").read_bytes()).decode()
