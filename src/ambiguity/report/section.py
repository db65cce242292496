"""What a study contributes to the report: findings for the first screen, then its evidence."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ambiguity import storage

MOST_ROWS = 60  # of a table on the page; the files have all

Tables = dict[str, pd.DataFrame]


class Section:
    """All text is plain, and is escaped on the page. A `topic` is mostly a data set's name."""

    def __init__(self, title: str, folder: Path) -> None:
        self._title, self._folder = title, folder
        self._findings: list[dict[str, str]] = []
        self._blocks: list[dict[str, Any]] = []

    def finding(self, topic: str, text: str) -> None:
        """A sentence or two with numbers, for the first screen. Keep them few."""
        self._findings.append({"topic": topic, "text": text, "kind": "finding"})

    def warning(self, topic: str, text: str) -> None:
        """A reason to distrust the findings, shown beside them."""
        self._findings.append({"topic": topic, "text": text, "kind": "warning"})

    def heading(self, text: str) -> None:
        self._blocks.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        self._blocks.append({"kind": "text", "text": text})

    def table(self, table: pd.DataFrame, caption: str) -> None:
        cells = [
            [_cell(value) for value in row] for row in table.head(MOST_ROWS).itertuples(index=False)
        ]
        if len(table) > MOST_ROWS:
            caption += f" The first {MOST_ROWS} of {len(table):,} rows."
        self._blocks.append(
            {"kind": "table", "text": caption, "columns": [*map(str, table)], "rows": cells}
        )

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """`name` may hold a user's words. The caption says how to read the figure."""
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100]
        while any(block.get("name") == stem for block in self._blocks):
            stem += "-2"
        for suffix, undated in [("png", {}), ("pdf", {"CreationDate": None})]:
            file = BytesIO()
            figure.savefig(file, format=suffix, metadata=undated)
            storage.write_bytes(self._folder / f"{stem}.{suffix}", file.getvalue())
        width = round(figure.get_figwidth() * 100)
        self._blocks.append({"kind": "figure", "text": caption, "name": stem, "width": width})

    def save(self) -> None:
        content = {"title": self._title, "findings": self._findings, "blocks": self._blocks}
        storage.write_json(self._folder / "section.json", content)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}"
    return f"{value:,}" if type(value) is int else str(value)
