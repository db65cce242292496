"""The report's page: findings first, then each section, then settings and versions."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ambiguity import storage


def render(folders: Sequence[Path], config: Mapping[str, Any]) -> str:
    sections, topics = [], dict[str, list[dict[str, str]]]()
    for folder in folders:
        section: dict[str, Any] = storage.read_json(folder / "section.json") | {"name": folder.name}
        for block in section["blocks"]:
            if block["kind"] == "figure":
                block["png"] = b64encode((folder / f"{block['name']}.png").read_bytes()).decode()
        for finding in section["findings"]:
            topics.setdefault(finding["topic"], []).append(finding | {"section": folder.name})
        sections.append(section)
    for findings in topics.values():
        findings.sort(key=lambda finding: finding["kind"] == "warning")
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return templates.get_template("page.html").render(
        topics=topics,
        sections=sections,
        style="page.css",
        settings=yaml.safe_dump(
            _given(config), allow_unicode=True, default_flow_style=None, width=100
        ),
        versions=storage.versions(),
    )


def _given(settings: Any) -> Any:
    """Without what is unset or empty."""
    if isinstance(settings, dict):
        return {
            key: _given(value) for key, value in settings.items() if value not in (None, [], {})
        }
    return [_given(value) for value in settings] if isinstance(settings, list) else settings
