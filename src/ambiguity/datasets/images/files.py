"""Image files: a folder per class, or a table of files and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ambiguity.checks import InputError, check_choice, listing
from ambiguity.datasets.dataset import Layout, Source, metadata_name
from ambiguity.datasets.images.pixels import (
    SUFFIXES,
    choose_layout,
    decoded,
    depth_notes,
    image_files,
)
from ambiguity.datasets.kinds import Reader
from ambiguity.datasets.labels import type_of_spelling
from ambiguity.datasets.splits import SPELLINGS
from ambiguity.datasets.tables import audit
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.sheets import (
    carried_columns,
    column,
    known_columns,
    open_sheet,
    read_sheet,
    sheet_of,
    text_columns,
)
from ambiguity.datasets.tables.spellings import in_one_spelling, tidied

ID_COLUMN = "file name"


@dataclass(frozen=True)
class Settings:
    size: int | None = None
    crop: bool = False
    colour: bool | None = None
    split: str | dict[str, float] | None = None
    # The columns of a table of files.
    file: str | None = None
    label: str = "label"
    group: str | None = None
    # Of new images: the classes that their folders may name, and further columns to be `known`.
    classes: list[str] = field(default_factory=list)
    carried: list[str] = field(default_factory=list)


def files(settings: Settings, location: Path) -> list[Path]:
    _, found = listed(settings, location)
    return [*found, location] if location.is_file() else found


def read(settings: Settings, location: Path) -> Source:
    rows, found = listed(settings, location)
    notes = []
    for key in rows.filter(["label", "group"]):
        rows[key], respellings = in_one_spelling(rows[key].astype("str"), key)
        notes += respellings
    source = from_files(rows, found, settings)
    source.id_column = ID_COLUMN
    source.facts["is_a_folder"] = location.is_dir()
    if location.is_file():  # the names of folders are text
        source.label_type = type_of_spelling(rows["label"].dropna().unique())
    source.notes += notes + audit.class_notes(rows["label"].dropna().unique().tolist())
    return source


def read_new(settings: Settings, layout: Layout, data: Path | pd.DataFrame) -> Source:
    """One image, all under a folder, or those that a table names.

    An image in a folder carries that `folder`, and has a label if it lies among classes' folders.
    """
    known = carried = unused = None
    if isinstance(data, Path) and data.is_dir():
        found = _found(data)
        ids = [file.relative_to(data).as_posix() for file in found]
        folders = [Path(name).parent for name in ids]
        known = pd.DataFrame({"label": _new_labels(folders, settings.classes)}, dtype="str")
        carried = pd.DataFrame({"folder": list(map(str, folders))}, dtype="str")
        for name in settings.carried:
            check_choice("column", name, ["folder"])
    elif isinstance(data, Path) and data.suffix.lower() in SUFFIXES:
        found = [data]
        ids = [data.name]
    else:
        sheet = sheet_of(data)
        table = sheet.frame(text=[settings.file] if settings.file else [])
        file_column = _file_column(table, settings.file, sheet.path)
        ids = list(table[file_column])
        found = _named(ids, sheet.path)
        keys = {"label": settings.label, "group": settings.group}
        known = known_columns(sheet, keys)
        carried = carried_columns(sheet, settings.carried)
        taken = {folded(name) for name in (file_column, *keys.values()) if name}
        unused = text_columns(sheet, [name for name in sheet.names if folded(name) not in taken])
    inputs = decoded(found, layout, crop=settings.crop)
    return Source(
        pd.DataFrame({"id": ids}),
        inputs,
        layout,
        depth_notes(found, layout),
        known=known,
        carried=carried,
        facts={"is_a_folder": isinstance(data, Path) and data.is_dir()},
        id_column=ID_COLUMN,
        unused=unused,
    )


def _new_labels(folders: list[Path], classes: Sequence[str]) -> list[str | None]:
    """For each folder, the class's folder that it is in. One beside those is a new class."""
    ways = {folder: [*reversed(folder.parents), folder][1:] for folder in set(folders)}
    homes = {step.parent for way in ways.values() for step in way if step.name in classes}

    def label(way: list[Path]) -> str | None:
        known = [step.name for step in way if step.name in classes]
        return next(iter(known or [step.name for step in way if step.parent in homes]), None)

    return [label(ways[folder]) for folder in folders]


def from_files(rows: pd.DataFrame, found: Sequence[Path], settings: Settings) -> Source:
    layout = choose_layout(found, size=settings.size, colour=settings.colour)
    return Source(rows, decoded(found, layout, crop=settings.crop), layout)


def by_folder(folder: Path) -> tuple[pd.DataFrame, list[Path]]:
    """The first folder is the class, or the split if all are called `train`, `test` and so on."""
    found = _found(folder)
    places = [file.relative_to(folder) for file in found]
    folders = [place.parent.parts for place in places]
    tops = {names[0].lower() for names in folders if names}
    has_splits = tops <= set(SPELLINGS) and any(len(names) > 1 for names in folders)
    depth = 1 if has_splits else 0
    labels = [names[depth] if len(names) > depth else None for names in folders]
    if not any(labels):
        raise InputError(f"{folder} needs a folder per class, but holds its images itself.")
    rows = pd.DataFrame({"id": [place.as_posix() for place in places], "label": labels})
    if has_splits:
        rows["split"] = [place.parts[0] for place in places]
    return rows, found


def lists_images(table: Path, label: str) -> bool:
    """Whether one column of a table names image files, the first of which is there."""
    named = [
        values.drop_null()[0].as_py()
        for values in open_sheet(table, expected=[label]).cells.columns.values()
        if values.null_count < len(values)
    ]
    files = [table.parent / name.replace("\\", "/") for name in named if isinstance(name, str)]
    return sum(file.suffix.lower() in SUFFIXES and file.is_file() for file in files) == 1


def listed(settings: Settings, location: Path) -> tuple[pd.DataFrame, list[Path]]:
    if location.is_dir():
        if settings.group:
            raise InputError("`group` needs a table of files, labels and groups as `path`.")
        return by_folder(location)
    declared = {"label": settings.label}
    if settings.group:
        declared["group"] = settings.group
    if isinstance(settings.split, str):
        declared[settings.split] = settings.split
    table = read_sheet(location, text=declared.values())
    named = {key: column(table, name, location) for key, name in declared.items()}
    rows = pd.DataFrame({key: tidied(table[name]) for key, name in named.items()})
    if rows["label"].isna().all():
        raise InputError(f"{location.name}: the label {named['label']!r} is empty in every row.")
    file_column = _file_column(table, settings.file, location)
    rows["id"] = table[file_column]
    others = table.drop(columns=[*named.values(), file_column])
    return rows.join(others.rename(columns=metadata_name)), _named(rows["id"], location)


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
    if (empty := pd.isna(list(names))).any():
        raise InputError(f"{table.name}: data row {empty.argmax() + 1} names no file.")
    found = [table.parent / str(name).replace("\\", "/") for name in names]
    if missing := [name for name, file in zip(names, found, strict=True) if not file.is_file()]:
        raise InputError(
            f"{table.name} names files that are not in {table.parent}: {listing(missing)}."
        )
    return found


READER = Reader(Settings, read, files=files, read_new=read_new, takes=(pd.DataFrame,))
