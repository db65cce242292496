"""What a study contributes to the report: findings for the first screen, then its figures.

A subject's section module has a `TITLE` and `write(section, tables, settings)`.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from io import BytesIO
from itertools import chain, repeat
from pathlib import Path
from typing import Any, get_type_hints

import matplotlib as mpl
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from ambiguity import storage
from ambiguity.figures.blocks import (
    NOTHING,
    Block,
    Finding,
    Row,
    TableBlock,
    Written,
    write_section,
)
from ambiguity.storage import parse
from ambiguity.workflow.runner import by_table
from ambiguity.workflow.specs import FiguresSpec

MOST_ROWS = 60  # of a table on the page; the files have all
LONGEST_STEM = 100
PIXELS_PER_INCH = 100  # on the page
UNDATED = {"png": {}, "pdf": {"CreationDate": None}}  # so that a rerun writes the same bytes

Tables = dict[str, pd.DataFrame]

MISSING_FONT_NOTE = (
    "Some names have letters that no installed font has, so the figures show boxes in their place. "
    "The text of this page is not affected. To mend the figures, install a font for that script, "
    "such as one of the Noto fonts, and run again with `--forcerun figures`."
)
MATPLOTLIBS_WARNINGS = "Glyph .* missing from|Matplotlib currently does not support"


class Section:
    """All text is plain, and is escaped on the page. A `topic` is mostly a data set's name."""

    def __init__(self, title: str, folder: Path) -> None:
        self._title = title
        self._folder = folder
        self._findings: list[Finding] = []
        self._blocks: list[Block] = []
        self._is_confidential = False

    @contextmanager
    def confidential(self, applies: bool = True) -> Iterator[None]:
        """The texts, tables and figures written within go to cases.html, and not to the report.

        Use it for all that names or shows a single case or person. Findings and warnings always
        go to the report, so they must do neither.
        """
        before = self._is_confidential
        self._is_confidential = before or applies
        try:
            yield
        finally:
            self._is_confidential = before

    def finding(self, topic: str, text: str) -> None:
        """A sentence or two with numbers, below the first screen's answers. Keep them few."""
        self._findings.append(Finding("finding", topic, text))

    def warning(self, topic: str, text: str) -> None:
        """A reason to distrust the findings, shown beside them."""
        self._findings.append(Finding("warning", topic, text))

    def heading(self, text: str) -> None:
        self._add(Block("heading", text))

    def text(self, text: str) -> None:
        self._add(Block("text", text))

    def table(self, table: pd.DataFrame, caption: str, figures: Sequence[str] = ()) -> None:
        """Each row may link to one of the page's `figures`, as in `Row`."""
        shown = zip(
            table.head(MOST_ROWS).itertuples(index=False), chain(figures, repeat("")), strict=False
        )
        rows = [Row([_cell(value) for value in row], figure=figure) for row, figure in shown]
        if len(table) > MOST_ROWS:
            caption += f" The first {MOST_ROWS} of {len(table):,} rows."
        self._add(Block("table", table=TableBlock(caption, list(map(str, table)), rows)))

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """`name` may hold a user's words. The caption says how to read the figure."""
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:LONGEST_STEM]
        while any(block.name == stem for block in self._blocks):
            stem += "-2"
        with warnings.catch_warnings():
            if not give_fonts(figure):
                self.warning("Figures", MISSING_FONT_NOTE)
                warnings.filterwarnings("ignore", MATPLOTLIBS_WARNINGS)
            _fix_layout(figure)
            for suffix, metadata in UNDATED.items():
                file = BytesIO()
                figure.savefig(file, format=suffix, metadata=metadata)
                storage.write_bytes(self._folder / f"{stem}.{suffix}", file.getvalue())
        width = round(figure.get_figwidth() * PIXELS_PER_INCH)
        self._add(Block("figure", caption, name=stem, width=width))

    def save(self) -> None:
        write_section(self._folder, Written(self._title, self._findings, self._blocks))

    def _add(self, block: Block) -> None:
        self._blocks.append(replace(block, is_confidential=self._is_confidential))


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


def give_fonts(figure: Figure) -> bool:
    """Give each text further fonts to fall back on. False if some letter is in none."""
    has_all = True
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            continue
        families = [_family_with(letter) for letter in sorted(set(text.get_text()) - {"\n"})]
        has_all &= None not in families
        text.set_fontfamily(list(dict.fromkeys([_default().family_name, *filter(None, families)])))
    return has_all


@cache
def _family_with(letter: str) -> str | None:
    if _default().get_char_index(ord(letter)):
        return _default().family_name
    for path in _installed():
        font = _opened(path)
        if font and font.get_char_index(ord(letter)):
            return _registered(path)
    return None


@cache
def _default() -> FT2Font:
    properties = font_manager.FontProperties(family=mpl.rcParams["font.family"])
    return font_manager.get_font(font_manager.findfont(properties))


@cache
def _installed() -> list[str]:
    """Asked anew, as matplotlib's cached list lacks what was installed after it was made."""
    return sorted(font_manager.findSystemFonts())


def _opened(path: str) -> FT2Font | None:
    """None unless it is an upright font of outlines, which emoji in colour are not."""
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return None
    is_upright = font.style_name in ("Regular", "Book", "Roman", "Normal", "Medium")
    return font if font.scalable and is_upright else None


@cache
def _registered(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return FT2Font(path).family_name


def write_figures(spec: FiguresSpec, tables: list[Path], out: Path) -> None:
    """`tables` are the merged public ones, and the parts of those that only figures read."""
    module = import_module(spec.module)
    settings = parse(get_type_hints(module.write).get("settings", Any), spec.settings)
    frames = {
        name: storage.concatenated(parts).to_pandas() for name, parts in by_table(tables).items()
    }
    section = Section(module.TITLE, out)
    module.write(section, frames, settings)
    section.save()
