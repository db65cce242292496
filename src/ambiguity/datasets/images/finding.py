"""Which files are a data set's images: those under a folder, or those that a table names."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

import pandas as pd

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets.images import dicom, pixels
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.sheets import Sheet, table_stem, text_columns

SUFFIXES = pixels.SUFFIXES | dicom.SUFFIXES
VOLUMES = {".nii": "NIfTI", ".nii.gz": "NIfTI", ".nrrd": "NRRD", ".mgz": "MGH"}
VOLUMES |= {".mha": "MetaImage", ".mhd": "MetaImage"}
RESULTS_MARK = ".snakemake"
DEEPEST = 3  # folders below a table's own, in which a name is sought
MOST_COLUMNS = 200  # the first of a table, among which names of images are sought
PROBES = 200  # of a column's values, by which it is known to name images
# The shares of those that must be found. A number may be any row's, and any stray file's.
LEAST_FOUND = 0.1
LEAST_FOUND_NUMBERS = 0.9
MASK_WORDS = r"(?:masks?|seg|segmentations?|gt|ground[-_ ]?truths?|annotations?)"
MASK_FOLDER = re.compile(rf"(?:.*[-_ ])?{MASK_WORDS}", re.IGNORECASE)
MASK_NAME = re.compile(rf"^{MASK_WORDS}[-_ .]|[-_ .]{MASK_WORDS}(?:[-_ ]?\d+)?$", re.IGNORECASE)


def is_image(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES or dicom.is_dicom(file)


def is_volume(file: Path) -> bool:
    return file.name.lower().endswith(tuple(VOLUMES))


def refuse_volumes(files: Sequence[Path]) -> None:
    for file in filter(is_volume, files):
        form = next(form for end, form in VOLUMES.items() if file.name.lower().endswith(end))
        raise InputError(
            f"{file.name} is a {form} volume, and only flat images can be read. Save the slices "
            "that matter as images, list them with their patient, and give that column as --per."
        )


def image_files(folder: Path) -> list[Path]:
    """The images under `folder`. If it has volumes in their place, those are refused."""
    everything = sorted(_files_under(folder))
    if not (found := list(filter(is_image, everything))):
        refuse_volumes(everything)
    return found


def volume_notes(folder: Path) -> list[str]:
    volumes = sorted(file.name for file in _files_under(folder) if is_volume(file))
    return [f"Left out as volumes: {listing(volumes)}."] if volumes else []


def _files_under(folder: Path, deepest: int | None = None) -> Iterator[Path]:
    """Less hidden files, results, and the folders that archivers add."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        yield from (Path(parent, name) for name in names if not name.startswith("."))
        if len(Path(parent).relative_to(folder).parts) == deepest:
            folders.clear()
        above = {each.resolve() for each in Path(parent, "_").parents} if folders else set()
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and os.access(Path(parent, name), os.X_OK)
            and not Path(parent, name, RESULTS_MARK).is_dir()
            and Path(parent, name).resolve() not in above  # a link there is a loop
        ]


def without_masks(files: Sequence[Path], folder: Path) -> tuple[list[Path], list[str]]:
    """The files under `folder` that are no mask of another, and a note on those that are.

    A name alone does not tell, as `mask` may be a class of faces. A mask also has few colours.
    """
    by_stem, by_place = defaultdict(list), defaultdict(list)
    for file in files:
        by_stem[file.stem].append(file)
        by_place[file.parent, file.stem].append(file)

    def in_a_mask_folder(file: Path) -> bool:
        return any(map(MASK_FOLDER.fullmatch, file.relative_to(folder).parent.parts))

    def is_mask(file: Path) -> bool:
        bare = MASK_NAME.sub("", file.stem)
        if bare != file.stem and bare in by_stem:
            return pixels.has_few_colours(file)
        namesakes = by_stem[file.stem]
        if len(namesakes) > 1 and not in_a_mask_folder(file):
            namesakes = by_place[file.parent, file.stem]
        if len(namesakes) == 1 or not pixels.has_few_colours(file):
            return False
        return not all(map(pixels.has_few_colours, namesakes))

    masks = dict.fromkeys(filter(is_mask, files))
    if not masks:
        return list(files), []
    first = next(iter(masks)).relative_to(folder).as_posix()
    note = f"Left out as masks of other images: {counted(len(masks), 'file')}, such as {first}."
    return [file for file in files if file not in masks], [note]


class Finder:
    """Finds the files that a table names, also if a name lacks its folder or its suffix."""

    def __init__(self, table: Path) -> None:
        self._table = table

    def image_columns(self, sheet: Sheet, without: Collection[str | None] = ()) -> list[str]:
        """The columns that name files which are there. Of several, those of masks do not count."""
        taken = {folded(name) for name in without if name}
        free = [name for name in sheet.names[:MOST_COLUMNS] if folded(name) not in taken]
        probes = {name: _probes(sheet, name) for name in free}
        columns = [name for name in free if self._names_images(probes[name])]
        # Numbers may fit by chance, where another column spells the names out.
        columns = [name for name in columns if not all(map(str.isdigit, probes[name]))] or columns
        of_masks = [name for name in columns if re.search(MASK_WORDS, name, re.IGNORECASE)]
        return [name for name in columns if name not in of_masks] or columns

    def files(self, names: Sequence[str]) -> list[Path]:
        table = self._table
        if (empty := pd.isna(list(names))).any():
            raise InputError(f"{table.name}: data row {empty.argmax() + 1} names no file.")
        found = [self._candidates(name) for name in names]
        if missing := [name for name, files in zip(names, found, strict=True) if not files]:
            raise InputError(
                f"{table.name} names {counted(len(missing), 'file')} not in {table.parent} or "
                f"the folders there: {listing(missing)}. If the model is to do without images, "
                "--ignore that column."
            )
        homes = set.intersection(*({file.parent for file in files} for files in found))
        chosen = [self._chosen(*each, homes) for each in zip(names, found, strict=True)]
        refuse_volumes(chosen)
        return chosen

    def _names_images(self, probes: list[str]) -> bool:
        are_numbers = all(map(str.isdigit, probes))
        least = LEAST_FOUND_NUMBERS if are_numbers else LEAST_FOUND
        found = [files for name in probes if (files := self._candidates(name))]
        are_images = all(is_image(files[0]) or is_volume(files[0]) for files in found)
        return bool(found) and are_images and len(found) >= least * len(probes)

    def _candidates(self, name: str) -> list[Path]:
        """From the table's own folder, with Windows' separators or without; or else by ending."""
        path = PurePosixPath(name.replace("\\", "/"))
        if os.path.isfile(exact := self._table.parent / path):  # noqa: PTH113, any text may come
            return [exact]
        folders = path.parent.parts
        return [
            file
            for file in self._by_name.get(path.name.casefold(), [])
            if (not folders or file.parent.parts[-len(folders) :] == folders)
            and (is_image(file) or is_volume(file))
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for file in sorted(_files_under(self._table.parent, DEEPEST)):
            name = file.name.casefold()
            for key in {name, PurePosixPath(name.removesuffix(".gz")).stem}:
                index[key].append(file)
        return index

    def _chosen(self, name: str, files: list[Path], homes: set[Path]) -> Path:
        """The one that is meant. `homes` are the folders that have a file for every name."""
        if len(files) == 1:
            return files[0]
        table = self._table
        stem = table_stem(table).casefold()
        preferences: list[Callable[[Path], bool]] = [
            lambda file: not MASK_FOLDER.fullmatch(file.parent.name),
            lambda file: stem in str(file.parent.relative_to(table.parent)).casefold(),
        ]
        files = without_masks(list(filter(is_image, files)), table.parent)[0] or files
        for is_preferred in preferences:
            files = list(filter(is_preferred, files)) or files
        if len(homes) == 1:
            files = [file for file in files if file.parent in homes] or files
        if all(filecmp.cmp(files[0], other, shallow=False) for other in files[1:]):
            return files[0]
        places = listing(file.relative_to(table.parent).as_posix() for file in files)
        raise InputError(
            f"{table.name}: {name!r} could be any of {places}. Write each name with its folder "
            "and suffix."
        )


def columns_with_suffixes(sheet: Sheet) -> list[str]:
    """The columns that look like names of images, whether those are there or not."""
    return [
        name for name in sheet.names[:MOST_COLUMNS] if any(map(has_suffix, _probes(sheet, name)))
    ]


def has_suffix(name: str) -> bool:
    return name.lower().endswith((*SUFFIXES, *VOLUMES))


def _probes(sheet: Sheet, name: str) -> list[str]:
    """Values from all over a column. None of one that repeats too much to name a file a row."""
    some = sheet.part([name], step=max(1, len(sheet) // PROBES))
    values = text_columns(some, [name]).get(name, pd.Series()).dropna()
    distinct = values.unique().tolist()
    return distinct if 2 * len(distinct) > len(values) or any(map(has_suffix, distinct)) else []
