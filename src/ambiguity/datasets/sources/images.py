"""Image files: a folder per class, or a table of files and labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.audit import spelling_notes
from ambiguity.datasets.dataset import Layout, Source, metadata_name
from ambiguity.datasets.pixels import SUFFIXES, choose_layout, decoded, image_files
from ambiguity.datasets.sheets import column, read_sheet
from ambiguity.datasets.splits import SPELLINGS

Settings = Mapping[str, Any]


def files(settings: Settings, location: Path) -> list[Path]:
    return _listed(settings, location)[1] + [location] * location.is_file()


def read(settings: Settings, location: Path) -> Source:
    source = from_files(*_listed(settings, location), settings)
    source.notes += spelling_notes(source.rows.filter(["label", "group"]))
    return source


def read_new(settings: Settings, layout: Layout, path: Path) -> Source:
    """One image, all under a folder, or those that a table names."""
    if path.is_dir():
        found = _found(path)
        ids = [file.relative_to(path).as_posix() for file in found]
    elif path.suffix.lower() in SUFFIXES:
        found, ids = [path], [path.name]
    else:
        table = read_sheet(path)
        ids = list(table[_file_column(table, settings.get("file"), path)])
        found = _named(ids, path)
    inputs = decoded(found, layout, crop=settings.get("crop", False))
    return Source(pd.DataFrame({"id": ids}), inputs, layout)


def from_files(rows: pd.DataFrame, found: Sequence[Path], settings: Settings) -> Source:
    layout = choose_layout(found, settings)
    return Source(rows, decoded(found, layout, crop=settings["crop"]), layout)


def by_folder(folder: Path) -> tuple[pd.DataFrame, list[Path]]:
    """The first folder is the class, or the split if all are called `train`, `test` and so on."""
    found = _found(folder)
    parts = [file.relative_to(folder).parts for file in found]
    tops = {each[0].lower() for each in parts if len(each) > 1}
    depth = int(tops <= set(SPELLINGS) and any(len(each) > 2 for each in parts))
    labels = [each[depth] if len(each) > depth + 1 else None for each in parts]
    if not any(labels):
        raise InputError(f"{folder} needs a folder per class, but holds its images itself.")
    rows = pd.DataFrame({"id": ["/".join(each) for each in parts], "label": labels})
    return rows.assign(split=[each[0] for each in parts]) if depth else rows, found


def _listed(settings: Settings, location: Path) -> tuple[pd.DataFrame, list[Path]]:
    if location.is_dir():
        if settings["group"]:
            raise InputError("`group` needs a table of files, labels and groups as `path`.")
        return by_folder(location)
    declared = {key: settings[key] for key in ("label", "group") if settings[key]}
    table = read_sheet(location, text=declared.values())
    named = {key: column(table, name, location) for key, name in declared.items()}
    named["id"] = _file_column(table, settings["file"], location)
    rows = pd.DataFrame({key: table[name] for key, name in named.items()})
    others = table.drop(columns=list(named.values()))
    kept = {name: metadata_name(name) for name in others if name != settings["split"]}
    return rows.join(others.rename(columns=kept)), _named(rows["id"], location)


def _found(folder: Path) -> list[Path]:
    if not (found := image_files(folder)):
        raise InputError(
            f"{folder} holds no image. Their names end in {listing(sorted(SUFFIXES))}."
        )
    return found


def _file_column(table: pd.DataFrame, name: str | None, path: Path) -> str:
    if name:
        return column(table, name, path)
    suffixes = tuple(SUFFIXES)
    found = [
        name for name in table if table[name].astype("str").str.lower().str.endswith(suffixes).any()
    ]
    if len(found) != 1:
        raise InputError(
            f"{path.name}: name the column of image files as `file`, one of {listing(table)}."
        )
    return found[0]


def _named(names: Sequence[str], table: Path) -> list[Path]:
    """The files that a table names, from its own folder, with Windows' separators or without."""
    found = [table.parent / str(name).replace("\\", "/") for name in names]
    if missing := [name for name, file in zip(names, found, strict=True) if not file.is_file()]:
        raise InputError(
            f"{table.name} names files that are not in {table.parent}: {listing(missing)}."
        )
    return found
