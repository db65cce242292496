"""Image files: a folder per class, or a table of files and labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, check_choice, listing
from ambiguity.datasets.dataset import Layout, Source, metadata_name
from ambiguity.datasets.images import dicom, finding, pixels
from ambiguity.datasets.images.columns import with_kept_columns, with_new_columns
from ambiguity.datasets.images.finding import Finder
from ambiguity.datasets.kinds import Reader
from ambiguity.datasets.labels import type_of_spelling
from ambiguity.datasets.splits import SPELLINGS
from ambiguity.datasets.tables import audit
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.sheets import (
    Sheet,
    carried_columns,
    column,
    known_columns,
    open_sheet,
    sheet_of,
    text_columns,
)
from ambiguity.datasets.tables.spellings import in_one_spelling, tidied

ID_COLUMN = "file name"
MEASURED_IMAGES = 50  # about how many are opened to learn their usual shape


@dataclass(frozen=True)
class Published:
    """How the authors of a backbone bring an image to its size."""

    side: int
    crop_mode: str  # timm's: center, squash or border
    border: list[int]  # the colour of one


@dataclass(frozen=True)
class Settings:
    size: int | None = None
    crop: bool | None = None
    published: Published | None = None  # it decides what `size` and `crop` leave open
    colour: bool | None = None
    split: str | dict[str, float] | None = None
    # The columns of a table of files.
    file: str | None = None
    label: str = "label"
    group: str | None = None
    keep: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    # Of new images: the classes that their folders may name, and further columns to be `known`.
    classes: list[str] = field(default_factory=list)
    carried: list[str] = field(default_factory=list)

    @property
    def crop_mode(self) -> str:
        if self.crop is None and self.published:
            return self.published.crop_mode
        return "center" if self.crop else "squash"


@dataclass(frozen=True)
class Listed:
    """Images before they are decoded."""

    rows: pd.DataFrame
    files: list[Path]
    notes: list[str] = field(default_factory=list)
    sheet: Sheet | None = None  # that lists them
    others: list[str] = field(default_factory=list)  # its columns that no key names

    @property
    def unused(self) -> pd.DataFrame | None:
        """Those as they are spelt, since 1.1 and 1.10 may name two cases."""
        return text_columns(self.sheet, self.others) if self.sheet else None


def files(settings: Settings, location: Path) -> list[Path]:
    if location.is_dir() and not settings.group:
        return _found(location)  # with any masks, which take long to tell
    return [*listed(settings, location).files, location]


def read(settings: Settings, location: Path) -> Source:
    found = listed(settings, location)
    rows, notes = found.rows, list(found.notes)
    pixels.refuse_stacks(found.files)
    for key in rows.filter(["label", "group"]):
        rows[key], respellings = in_one_spelling(rows[key].astype("str"), key)
        notes += respellings
    by_patient = False
    if (patients := _patients(found.files)) is not None and dicom.PATIENT not in rows:
        rows[dicom.PATIENT] = patients
        if by_patient := "group" not in rows and patients.nunique() > 1:
            rows["group"] = patients
            notes.append(f"The DICOM files are grouped by their {dicom.PATIENT}.")
        elif "group" not in rows:
            notes.append(f"The DICOM files share one {dicom.PATIENT}, so it tells no groups.")
    source = from_files(rows, found.files, settings)
    source.layout = replace(source.layout, by_patient=by_patient)
    source.id_column, source.unused = ID_COLUMN, found.unused
    source.facts["is_a_folder"] = location.is_dir()
    source.facts["unused_columns"] = found.others
    if location.is_file():  # the names of folders are text
        source.label_type = type_of_spelling(rows["label"].dropna().unique())
    source.notes += notes + audit.class_notes(rows["label"].dropna().unique().tolist())
    if found.sheet and settings.keep:
        return with_kept_columns(source, found.sheet, settings.keep, settings.categorical)
    return source


def read_new(settings: Settings, layout: Layout, data: Path | pd.DataFrame) -> Source:
    """One image, all under a folder, or those that a table names.

    An image in a folder carries that `folder`, and has a label if it lies among classes' folders.
    """
    is_a_folder = isinstance(data, Path) and data.is_dir()
    found = _listed_anew(settings, data)
    rows, sheet = found.rows, found.sheet
    pixels.refuse_stacks(found.files)
    known = rows.filter(["label"])
    offered = rows.filter(["folder"])
    if sheet:
        keys = {"label": settings.label, "group": settings.group}
        known = pd.DataFrame(known_columns(sheet, keys), index=rows.index)
    if (patients := _patients(found.files)) is not None:
        offered[dicom.PATIENT] = patients
        if not settings.group and (layout.by_patient or patients.nunique() > 1):
            known["group"] = patients
    for name in settings.carried:
        if name not in offered and sheet:
            offered[name] = pd.DataFrame(carried_columns(sheet, [name]))[name]
        check_choice("column", name, offered)
    source = Source(
        rows[["id"]],
        _decoded(found.files, layout, settings),
        layout,
        found.notes + pixels.depth_notes(found.files, layout),
        known=known if len(known.columns) else None,
        carried=offered if len(offered.columns) else None,
        facts={
            "is_a_folder": is_a_folder,
            "crop_mode": settings.crop_mode,
            "unused_columns": found.others,
        },
        id_column=ID_COLUMN,
        unused=found.unused,
    )
    return with_new_columns(source, sheet)


def _listed_anew(settings: Settings, data: Path | pd.DataFrame) -> Listed:
    if isinstance(data, Path) and data.is_dir():
        found, notes = _samples(data)
        ids = [file.relative_to(data).as_posix() for file in found]
        folders = [Path(name).parent for name in ids]
        columns = {"id": ids, "label": _new_labels(folders, settings.classes)}
        rows = pd.DataFrame(columns | {"folder": list(map(str, folders))}, dtype="str")
        return Listed(rows, found, notes)
    if isinstance(data, Path):
        finding.refuse_volumes([data])
        if finding.is_image(data):
            return Listed(pd.DataFrame({"id": [data.name]}), [data])
    sheet = sheet_of(data)
    finder = Finder(sheet.path)
    file_column = _file_column(sheet, settings, finder)
    ids = sheet.text(file_column)
    taken = {folded(name) for name in (file_column, settings.label, settings.group) if name}
    taken.update(map(folded, [*settings.keep, *settings.ignore]))
    others = [name for name in sheet.names if folded(name) not in taken]
    return Listed(pd.DataFrame({"id": ids}), finder.files(ids), sheet=sheet, others=others)


def _patients(found: Sequence[Path]) -> pd.Series | None:
    """Whose each DICOM file is. None if no file says so."""
    names = [dicom.patient(file) if dicom.is_dicom(file) else None for file in found]
    return pd.Series(names, dtype="str") if any(names) else None


def _new_labels(folders: list[Path], classes: Sequence[str]) -> list[str | None]:
    """For each folder, the class's folder that it is in. One beside those is a new class."""
    ways = {folder: [*reversed(folder.parents), folder][1:] for folder in set(folders)}
    homes = {step.parent for way in ways.values() for step in way if step.name in classes}

    def label(way: list[Path]) -> str | None:
        known = [step.name for step in way if step.name in classes]
        return next(iter(known or [step.name for step in way if step.parent in homes]), None)

    return [label(ways[folder]) for folder in folders]


def from_files(rows: pd.DataFrame, found: Sequence[Path], settings: Settings) -> Source:
    size = settings.size or (settings.published.side if settings.published else None)
    layout = pixels.choose_layout(found, size=size, colour=settings.colour)
    source = Source(rows, _decoded(found, layout, settings), layout)
    source.facts["crop_mode"] = settings.crop_mode
    is_unasked = settings.crop is None and settings.crop_mode == "center"
    if is_unasked and pixels.share_of_oblong(some_of(found)):
        source.notes.append(
            "The ends of oblong images are cut off, as the backbone's authors do. To keep them, "
            "give `crop: false` or a `size`."
        )
    return source


def some_of(found: Sequence[Path]) -> Sequence[Path]:
    return found[:: max(1, len(found) // MEASURED_IMAGES)]


def _decoded(found: Sequence[Path], layout: Layout, settings: Settings) -> Iterator[np.ndarray]:
    mode = settings.crop_mode
    border = settings.published.border if settings.published and mode == "border" else None
    return pixels.decoded(found, layout, crop=mode == "center", border=border)


def by_folder(folder: Path) -> Listed:
    """The first folder is the class, or the split if all are called `train`, `test` and so on."""
    found, notes = _samples(folder)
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
    return Listed(rows, found, notes)


def listed(settings: Settings, location: Path) -> Listed:
    if location.is_dir():
        if settings.group or settings.keep:
            key = "group" if settings.group else "keep"
            raise InputError(f"`{key}` needs a table that lists the images as `path`.")
        return by_folder(location)
    declared = {"label": settings.label}
    if settings.group:
        declared["group"] = settings.group
    if isinstance(settings.split, str):
        declared[settings.split] = settings.split
    sheet = open_sheet(location, expected=list(declared.values()))
    named = {key: column(sheet.names, name, location) for key, name in declared.items()}
    rows = pd.DataFrame({key: tidied(sheet.text(name)) for key, name in named.items()})
    if rows["label"].isna().all():
        raise InputError(f"{location.name}: the label {named['label']!r} is empty in every row.")
    finder = Finder(location)
    file_column = _file_column(sheet, settings, finder)
    rows["id"] = sheet.text(file_column)
    taken = {*named.values(), file_column}
    taken.update(column(sheet.names, name, location) for name in settings.ignore)
    kept = {column(sheet.names, name, location) for name in settings.keep}
    if both := kept & taken:
        raise InputError(
            f"{listing(map(repr, sorted(both)))} has another role, and cannot be kept."
        )
    others = [name for name in sheet.names if name not in taken | kept]
    if others:
        rows = rows.join(sheet.frame(only=others).rename(columns=metadata_name))
    return Listed(rows, finder.files(rows["id"]), sheet=sheet, others=others)


def _samples(folder: Path) -> tuple[list[Path], list[str]]:
    """The images under a folder that are no masks, and notes on what is left out."""
    found, notes = finding.without_masks(_found(folder), folder)
    return found, notes + finding.volume_notes(folder)


def _found(folder: Path) -> list[Path]:
    if not (found := finding.image_files(folder)):
        raise InputError(
            f"{folder} holds no image. Their names end in {listing(sorted(finding.SUFFIXES))}."
        )
    return found


def _file_column(sheet: Sheet, settings: Settings, finder: Finder) -> str:
    if settings.file:
        return column(sheet.names, settings.file, sheet.path)
    without = [settings.label, *settings.ignore, *settings.keep]
    found = finder.image_columns(sheet, without) or finding.columns_with_suffixes(sheet)
    if len(found) != 1:
        raise InputError(
            f"{sheet.path.name}: name the column of image files as `file`, or with --id. It is "
            f"one of {listing(found or sheet.names)}."
        )
    return found[0]


READER = Reader(Settings, read, files=files, read_new=read_new, takes=(pd.DataFrame,))
