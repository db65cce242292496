"""Why a job would run, and why one failed, in few words."""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LAST_LINES = 20
# A text as Python's `repr` writes it.
QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
SPEC_KEYS = {"code": "its code", "factory_code": "the model's code", "fingerprint": "its files"}
REASONS = {  # by how Snakemake begins them, the most telling first
    "Forced": "forced",
    "Incomplete output": "it was interrupted",
    "Missing output": "no result yet",
    "Set of input": "inputs were added or removed",
    "Code has changed": "its command changed",
    "Software environment": "its environment changed",
    "Updated input": "an input is newer",
    "Input files updated": "an input will change",
}


def reason_to_run(reason: str) -> str:
    """Snakemake's `reason` lists every file and the whole spec. Name only what differs."""
    if specs := re.search(f"before: {QUOTED} now: {QUOTED}", reason):
        before, now = (json.loads(ast.literal_eval(spec)) for spec in specs.groups())
        changed = dict.fromkeys(SPEC_KEYS.get(key, key) for key in _differing(before, now))
        return f"changed: {', '.join(changed)}"
    return next((words for start, words in REASONS.items() if start in reason), reason)


def _differing(before: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    """The innermost keys whose values differ."""
    for key in before | now:
        old = before.get(key)
        new = now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differing(old, new)
        elif old != new:
            yield key


def cause_of_failure(log: Path, executor_says: str | None) -> str:
    """A job ends on a line that starts with `error:`, on a traceback, or on nothing if killed."""
    text = log.read_text("utf-8", errors="replace").rstrip() if log.is_file() else ""
    if error := re.search("^error: .*", text, re.MULTILINE | re.DOTALL):
        return error[0]
    lines = text.splitlines()[-LAST_LINES:]
    if "Traceback" not in text:
        lines.append(
            executor_says or "It ended with no message: it was killed, or memory or disk ran out."
        )
    return "\n".join(lines)
