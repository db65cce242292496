"""Public images that users must download: HAM10000 (Tschandl et al. 2018) and ImageNet."""

from pathlib import Path

import pandas as pd

from ambiguity.checks import InputError, counted, listing
from ambiguity.datasets.dataset import Source
from ambiguity.datasets.images.files import Settings, by_folder, from_files
from ambiguity.datasets.images.finding import image_files
from ambiguity.datasets.images.pixels import typical_side
from ambiguity.datasets.kinds import Reader
from ambiguity.datasets.tables.sheets import column, read_sheet

METADATA = "HAM10000_metadata.csv"
SHORTER_SIDE = 450  # pixels, of the official images
MEASURED_IMAGES = 10
HAM_ADVICE = (
    "HAM10000 is for non-commercial use, and you must accept its terms at "
    "https://doi.org/10.7910/DVN/DBW86T. Put the metadata, as HAM10000_metadata.csv, and both "
    "unpacked image folders in {location}."
)

IMAGENET_ADVICE = (
    "ImageNet is for non-commercial research, and you must accept its terms at "
    "https://image-net.org/download.php. Put the 2012 validation images in {location}/val, in a "
    "folder per class such as n01440764."
)
WORDS = "synset_words.txt"  # optional: a line per class, its id and then its names


def ham_files(settings: Settings, location: Path) -> list[Path]:
    if not (location / METADATA).is_file():
        raise InputError(HAM_ADVICE.format(location=location))
    return [location / METADATA, *image_files(location)]


def read_ham(settings: Settings, location: Path) -> Source:
    sheet, *images = ham_files(settings, location)
    table = read_sheet(sheet)
    by_id = {image.stem: image for image in images}
    named = {"id": "image_id", "label": "dx"}
    rows = pd.DataFrame({key: table.pop(column(table, name, sheet)) for key, name in named.items()})
    if settings.group:
        rows["group"] = table[column(table, settings.group, sheet)]
    if missing := [name for name in rows["id"] if name not in by_id]:
        raise InputError(
            f"{location} lacks {counted(len(missing), 'image')}: {listing(missing)}. Are "
            "HAM10000_images_part_1 and HAM10000_images_part_2 both unpacked there?"
        )
    source = from_files(rows.join(table), [by_id[name] for name in rows["id"]], settings)
    if typical_side(images[:MEASURED_IMAGES]) < SHORTER_SIDE:
        source.facts["stand_in"] = "reduced images"
    return source


def imagenet_files(settings: Settings, location: Path) -> list[Path]:
    if not (location / "val").is_dir():
        raise InputError(IMAGENET_ADVICE.format(location=location))
    return [*image_files(location / "val"), *location.glob(WORDS)]


def read_imagenet(settings: Settings, location: Path) -> Source:
    listed = by_folder(location / "val")
    rows, found = listed.rows, listed.files
    if not settings.split:
        rows["split"] = "test"
    source = from_files(rows, found, settings)
    lines = [line for file in location.glob(WORDS) for line in file.read_text("utf-8").splitlines()]
    pairs = (line.partition(" ") for line in lines)
    source.facts["class_names"] = {code: names.split(",")[0] for code, _, names in pairs}
    return source


HAM10000 = Reader(Settings, read_ham, files=ham_files, advice=HAM_ADVICE)
IMAGENET = Reader(Settings, read_imagenet, files=imagenet_files, advice=IMAGENET_ADVICE)
