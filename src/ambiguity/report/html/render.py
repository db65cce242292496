"""The pages' contents as HTML. All text is escaped, and the one script holds no data."""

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
from ambiguity.checks import counted
from ambiguity.figures.blocks import TableBlock
from ambiguity.figures.words import percent, points, short
from ambiguity.report.contents import Cases, Evidence, Form, ShownSection, Topic
from ambiguity.workflow import paths

FOLDER = Path(__file__).parent
# The templates include these. Naming them here makes an edit to one rerun the page's job.
INCLUDED = (
    *("layout.html", "findings.html", "evidence.html", "review.html"),
    *("findings.css", "page.css", "answering.html", "answering.css"),
)


def report_page(
    topics: Sequence[Topic],
    evidence: Sequence[Evidence],
    sections: Sequence[ShownSection],
    splits: TableBlock,
    config: Mapping[str, Any],
) -> str:
    """The page to share. Of the data sets' settings, which name files, it has name and kind."""
    shareable = [section.part(confidential=False) for section in sections]
    datasets = [{key: entry[key] for key in ("name", "kind")} for entry in config["datasets"]]
    return _page(
        "page.html",
        title=_title([topic.name for topic in topics], "ambiguity report"),
        topics=topics,
        evidence=evidence,
        sections=shareable,
        continued=[section.name for section in _confidential(sections)],
        links=_links(shareable),
        splits=splits,
        settings=_as_yaml({**config, "datasets": datasets}),
        versions=storage.versions(),
    )


def cases_page(
    cases: Sequence[Cases], sections: Sequence[ShownSection], config: Mapping[str, Any]
) -> str:
    """The confidential page, with all that the report leaves out."""
    return _page(
        "cases.html",
        scripts=("page.js", "answering.js"),
        title=f"Confidential: {_title([each.name for each in cases], 'ambiguity cases')}",
        cases=[each for each in cases if each.notes or each.review or each.subgroups],
        sections=_confidential(sections),
        settings=_as_yaml(config),
    )


def review_page(form: Form, name: str, more: int) -> str:
    """The confidential page on which a person answers the cases that wait."""
    title = f"Confidential: {_title([name], 'ambiguity review')}"
    return _page(
        "waiting.html", scripts=("answering.js",), title=title, name=name, form=form, more=more
    )


def _confidential(sections: Sequence[ShownSection]) -> list[ShownSection]:
    parts = (section.part(confidential=True) for section in sections)
    return [part for part in parts if part.blocks]


def _page(template: str, scripts: Sequence[str] = ("page.js",), **contents: Any) -> str:
    script = "\n".join((FOLDER / name).read_text("utf-8") for name in scripts)
    script_hash = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _templates().get_template(template)
    return page.render(script=script, script_hash=script_hash, **contents).lstrip()


def _title(names: Sequence[str], page: str) -> str:
    return f"{short(', '.join(names), most=80)} – {page}" if names else page


def _as_yaml(config: Mapping[str, Any]) -> str:
    return yaml.safe_dump(_given(config), allow_unicode=True, default_flow_style=None, width=100)


def monitor_page(
    run: str, lines: Sequence[str], picture: str | None, table: TableBlock, *, is_broken: bool
) -> str:
    template = _templates().get_template("monitor.html")
    return template.render(
        run=run, lines=lines, picture=picture, table=table, is_broken=is_broken
    ).lstrip()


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
    templates.globals |= {"REPORT": paths.REPORT, "CASES": paths.CASES}
    templates.filters |= {
        "counted": counted,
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
