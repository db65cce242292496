"""HAM10000 (Tschandl, Rosendahl and Kittler 2018): dermatoscopic images of skin lesions."""

from pathlib import Path

import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Source
from ambiguity.datasets.pixels import image_files, typical_side
from ambiguity.datasets.sheets import column, read_sheet
from ambiguity.datasets.sources.images import Settings, from_files
from ambiguity.datasets.wording import counted

METADATA = "HAM10000_metadata.csv"
SHORTER_SIDE = 450  # pixels, of the official images
MEASURED_IMAGES = 10
ADVICE = (
    "HAM10000 is for non-commercial use, and you must accept its terms at "
    "https://doi.org/10.7910/DVN/DBW86T. Put the metadata, as HAM10000_metadata.csv, and both "
    "unpacked image folders in {location}."
)


def files(settings: Settings, location: Path) -> list[Path]:
    if not (location / METADATA).is_file():
        raise InputError(ADVICE.format(location=location))
    return [location / METADATA, *image_files(location)]


def read(settings: Settings, location: Path) -> Source:
    sheet, *images = files(settings, location)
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
