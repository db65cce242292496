"""The page's contents as HTML. All text is escaped, and the one script holds no data."""

import hashlib
import math
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ambiguity import storage
from ambiguity.figures.blocks import TableBlock
from ambiguity.figures.words import percent, points, short
from ambiguity.report.contents import Evidence, ShownSection, Topic

FOLDER = Path(__file__).parent
# The templates include these. Naming them here makes an edit to one rerun the page's job.
INCLUDED = ("findings.html", "evidence.html", "findings.css", "page.css")


def whole_page(
    topics: Sequence[Topic],
    evidence: Sequence[Evidence],
    sections: Sequence[ShownSection],
    splits: TableBlock,
    config: Mapping[str, Any],
) -> str:
    script = (FOLDER / "page.js").read_text("utf-8")
    settings = yaml.safe_dump(
        _given(config), allow_unicode=True, default_flow_style=None, width=100
    )
    names = short(", ".join(topic.name for topic in topics), most=80)
    template = _templates().get_template("page.html")
    return template.render(
        title=f"{names} – ambiguity report" if names else "ambiguity report",
        topics=topics,
        evidence=evidence,
        sections=sections,
        links=_links(sections),
        splits=splits,
        settings=settings,
        versions=storage.versions(),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    ).lstrip()


def monitor_page(run: str, lines: Sequence[str], picture: str, table: TableBlock) -> str:
    template = _templates().get_template("monitor.html")
    return template.render(run=run, lines=lines, picture=picture, table=table).lstrip()


def first_screen(topics: Sequence[Topic]) -> str:
    """A fragment with no script, whose styles apply to it alone."""
    return _templates().get_template("notebook.html").render(topics=topics)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {
        "prose": _prose,
        "percent": percent,
        "points": points,
        "first_sentence": lambda text: re.split(r"(?<=\.) (?=[A-Z])", text)[0],
        "short": short,
        "sqrt": math.sqrt,
        "number": "{:,}".format,
        "width": "{:.2%}".format,
    }
    return templates


def _links(sections: Sequence[ShownSection]) -> dict[str, str]:
    """The anchor for each expression by which a table's row asks for a figure."""
    blocks = [(section.name, block) for section in sections for block in section.blocks]
    rows = (row for _, block in blocks if block.table for row in block.table.rows)
    return {
        row.figure: f"{section}-{block.name}"
        for row in rows
        if row.figure
        for section, block in reversed(blocks)
        if re.search(row.figure, block.name)
    }


def _prose(text: str) -> Markup:
    """Words in backticks are set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _given(settings: Any) -> Any:
    """Without what is unset or empty."""
    if isinstance(settings, dict):
        return {
            key: _given(value) for key, value in settings.items() if value not in (None, [], {})
        }
    return [_given(value) for value in settings] if isinstance(settings, list) else settings
