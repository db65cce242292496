"""Digests that tell Snakemake when code or data have changed, which it cannot see by itself."""

import ast
import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from os.path import commonpath
from pathlib import Path

from ambiguity.checks import InputError

PACKAGE_ROOT = Path(__file__).parents[2]
SPECS = re.compile(r"ambiguity\.\w+\.specs")  # data only: a job sees a change in its spec's JSON
ASSETS = (".html", ".css", ".js")  # count for a module that lies beside them and names them
DIGEST_DIGITS = 16


def digest(parts: Iterable[object]) -> str:
    joined = "\0".join(map(str, parts)).encode(errors="replace")
    return hashlib.sha256(joined).hexdigest()[:DIGEST_DIGITS]


@cache
def code_digest(*modules: str, root: Path = PACKAGE_ROOT) -> str:
    """Of the syntax trees of `modules` and of all that they import from under `root`.

    Comments, docstrings, formatting and a reinstall leave it as it is.
    """
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if SPECS.fullmatch(name):
            continue
        stem = root.joinpath(*name.split("."))
        for path in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"):
            if name not in found and path.is_file():
                found[name], imports = _parsed(path, root)
                waiting += imports
    return digest(sorted(found.items()))


def files_digest(files: Iterable[Path]) -> tuple[str, float]:
    """Of names, sizes and times, so that even an older replacement shows; and the megabytes."""
    stats = {path: path.stat() for path in files}
    # The folders in which the files differ may be their classes or splits. The rest may move.
    folders = {path.parent for path in stats} or {Path()}
    shared = len(Path(commonpath(folders)).parts)
    entries = [
        (path.parts[shared:], stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()
    ]
    megabytes = sum(stat.st_size for stat in stats.values()) / 1e6
    return digest(sorted(entries)), megabytes


@cache
def _parsed(path: Path, root: Path) -> tuple[str, list[str]]:
    """The digest of one module, and the names that it imports."""
    source = path.read_bytes()
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    within = path.relative_to(root).parts
    named = [each for each in _assets(path.parent) if each.name.encode() in source]
    imports: list[str] = []
    waiting: list[ast.AST] = [tree]
    for node in waiting:  # it grows; expressions hold no import, and are far more
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports += _imported(node, within)
        waiting += [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)]
    return digest([ast.dump(tree), *(each.read_text("utf-8") for each in named)]), imports


@cache
def _assets(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if each.suffix in ASSETS)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imported(node: ast.Import | ast.ImportFrom, within: tuple[str, ...]) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    else:
        parts = list(within[: -node.level]) if node.level else []  # a level is a leading dot
        if node.module:
            parts.append(node.module)
        if parts != ["ambiguity"]:  # whose public names, listed for type checkers, lead everywhere
            yield ".".join(parts)
        yield from (".".join([*parts, alias.name]) for alias in node.names)
