"""The validation images of ILSVRC 2012, in a folder per WordNet id. For evaluation only."""

from pathlib import Path

from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Source
from ambiguity.datasets.sources.images import Settings, by_folder, from_files

ADVICE = (
    "ImageNet is for non-commercial research, and you must accept its terms at "
    "https://image-net.org/download.php. Put the 2012 validation images in {location}/val, in a "
    "folder per class such as n01440764."
)
WORDS = "synset_words.txt"  # optional: a line per class, its id and then its names


def files(settings: Settings, location: Path) -> list[Path]:
    if not (location / "val").is_dir():
        raise InputError(ADVICE.format(location=location))
    _, found = by_folder(location / "val")
    return [*found, *location.glob(WORDS)]


def read(settings: Settings, location: Path) -> Source:
    rows, found = by_folder(location / "val")
    if not settings.split:
        rows["split"] = "test"
    source = from_files(rows, found, settings)
    lines = [line for file in location.glob(WORDS) for line in file.read_text("utf-8").splitlines()]
    pairs = (line.partition(" ") for line in lines)
    source.facts["class_names"] = {code: names.split(",")[0] for code, _, names in pairs}
    return source
