"""What a study contributes to the report: findings for the first screen, then its figures."""

import re
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ambiguity import storage
from ambiguity.report import fonts
from ambiguity.report.blocks import NOTHING, Block, Finding, Row, Table, Written, write_section

MOST_ROWS = 60  # of a table on the page; the files have all
LONGEST_STEM = 100
PIXELS_PER_INCH = 100  # on the page
UNDATED = {"png": {}, "pdf": {"CreationDate": None}}  # so that a rerun writes the same bytes

Tables = dict[str, pd.DataFrame]


class Section:
    """All text is plain, and is escaped on the page. A `topic` is mostly a data set's name."""

    def __init__(self, title: str, folder: Path) -> None:
        self._title = title
        self._folder = folder
        self._findings: list[Finding] = []
        self._blocks: list[Block] = []

    def finding(self, topic: str, text: str) -> None:
        """A sentence or two with numbers, below the first screen's answers. Keep them few."""
        self._findings.append(Finding("finding", topic, text))

    def warning(self, topic: str, text: str) -> None:
        """A reason to distrust the findings, shown beside them."""
        self._findings.append(Finding("warning", topic, text))

    def heading(self, text: str) -> None:
        self._blocks.append(Block("heading", text))

    def text(self, text: str) -> None:
        self._blocks.append(Block("text", text))

    def table(self, table: pd.DataFrame, caption: str) -> None:
        shown = table.head(MOST_ROWS).itertuples(index=False)
        rows = [Row([_cell(value) for value in row]) for row in shown]
        if len(table) > MOST_ROWS:
            caption += f" The first {MOST_ROWS} of {len(table):,} rows."
        self._blocks.append(Block("table", table=Table(caption, list(map(str, table)), rows)))

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """`name` may hold a user's words. The caption says how to read the figure."""
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:LONGEST_STEM]
        while any(block.name == stem for block in self._blocks):
            stem += "-2"
        with warnings.catch_warnings():
            if not fonts.give_fonts(figure):
                self.warning("Figures", fonts.NOTE)
                warnings.filterwarnings("ignore", fonts.MATPLOTLIBS_WARNINGS)
            _fix_layout(figure)
            for suffix, metadata in UNDATED.items():
                file = BytesIO()
                figure.savefig(file, format=suffix, metadata=metadata)
                storage.write_bytes(self._folder / f"{stem}.{suffix}", file.getvalue())
        width = round(figure.get_figwidth() * PIXELS_PER_INCH)
        self._blocks.append(Block("figure", caption, name=stem, width=width))

    def save(self) -> None:
        write_section(self._folder, Written(self._title, self._findings, self._blocks))


def _fix_layout(figure: Figure) -> None:
    """Solve it once. Otherwise each format solves it anew, and draws the figure twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return NOTHING
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}"
    return f"{value:,}" if type(value) is int else str(value)
