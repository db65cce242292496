"""What stands on the page: a topic and its evidence for each data set, and the sections."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.wording import counted
from ambiguity.report.answers.automation import Automation, automation
from ambiguity.report.answers.quality import Quality, quality
from ambiguity.report.answers.steps import Steps, next_steps
from ambiguity.report.blocks import Block, Finding, Row, Table, read_section
from ambiguity.report.evidence.confusions import Confusions, confusions
from ambiguity.report.evidence.review import Review, review
from ambiguity.report.evidence.risks import Risks, risks
from ambiguity.report.evidence.subgroups import sets_in_words, subgroups
from ambiguity.report.studied import SPLITS, Results, Studied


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
    subgroups: list[Table] = field(default_factory=list)
    review: Review | None = None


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


def topics(studied: Sequence[Studied], sections: Iterable[ShownSection]) -> list[Topic]:
    """Those that have something to say. A warning that several sections give stands once."""
    found = {data.name: _topic(data) for data in studied}
    for finding in dict.fromkeys(each for section in sections for each in section.findings):
        topic = found.setdefault(finding.topic, Topic(finding.topic))
        (topic.warnings if finding.kind == "warning" else topic.findings).append(finding.text)
    return [topic for topic in found.values() if topic.quality or topic.warnings or topic.findings]


def _topic(data: Studied) -> Topic:
    summary = f"{data.cases(data.sizes.sum())} in {counted(len(data.sizes), 'class', 'classes')}"
    if data.groups:
        summary += f", from {counted(data.groups, data.group)}"
    return Topic(
        name=data.name,
        summary=summary,
        quality=quality(data),
        automation=automation(data),
        steps=next_steps(data),
        warnings=list(data.notes),
    )


def evidence(data: Studied, results: Results, rows: Dataset | None) -> Evidence | None:
    """`rows` is the data set itself, where it has a model and so a review list."""
    matrices = confusions(data)
    if matrices is None:
        return None
    found = Evidence(data.name, matrices)
    model = data.model
    if model and rows:
        listed = results.rows("review", dataset=data.name)
        excerpts = results.rows("excerpts", dataset=data.name)
        found = replace(found, review=review(listed, model.predictions, rows, excerpts))
    if model and model.rule:
        found = replace(
            found,
            risks=risks(data, model, model.rule),
            sets=sets_in_words(data, model.rule),
            subgroups=subgroups(data, model, model.rule),
        )
    return found


def splits_table(counts: pd.DataFrame) -> Table:
    """From the table `datasets`."""
    rows = []
    for name, classes in counts.groupby("dataset", sort=False) if len(counts) else []:
        about = classes.iloc[0]
        numbers = [len(classes), about["groups"], *classes[SPLITS].sum()]
        rows.append(Row([name, about["kind"], about["shape"], *(f"{n:,}" for n in numbers)]))
    return Table(
        "Labelled rows in each split. Models learn from train and validation, and calibration "
        "sets the threshold for automatic decisions. No model learns from test.",
        ["dataset", "kind", "shape", "classes", "groups", *SPLITS],
        rows,
    )
