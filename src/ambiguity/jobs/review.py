"""One run's review list, and its examples with their passes and thumbnails."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.jobs.runner import run
from ambiguity.raters.comparison import unanimous_class
from ambiguity.runs import review as choosing
from ambiguity.runs.samples import passes_in, read_samples
from ambiguity.specs.uncertainty import ReviewSpec
from ambiguity.uncertainty.scores import suitable_bins

THUMBNAIL = (128, 128)
RGB_CHANNELS = 3


def main(
    spec: ReviewSpec,
    predictions: Path,
    samples: list[Path],
    dataset: Path,
    review: Path,
    examples: Path,
) -> None:
    data = Dataset(dataset)
    table = storage.read_table(predictions)
    table.index = pd.Index(data.rows["id"]).get_indexer(table["id"])
    listed = choosing.review_list(table, spec.count, _unanimous(data))
    storage.write_table(review, listed, {"settings": spec})

    chosen = choosing.examples(table, listed)
    bins = spec.bins or suitable_bins(max(map(passes_in, samples)))
    chosen = chosen.join(_details(data, samples, chosen.index)).assign(bins=bins)
    for column in ("label", "predicted"):
        chosen[column] = _in_words(data, chosen[column])
    storage.write_table(examples, chosen)


def _unanimous(data: Dataset) -> pd.Series | None:
    """The class that all raters gave each row, or null. None for a data set without raters."""
    if data.ratings is None:
        return None
    codes = unanimous_class(data.ratings.votes)
    classes = np.array(data.ratings.classes, dtype=object)
    return pd.Series(classes[codes], dtype="str").where(codes >= 0)


def _details(data: Dataset, samples: list[Path], wanted: pd.Index) -> pd.DataFrame:
    """Of each wanted row: its leading classes, their passes, and its picture if it is one."""
    classes = _in_words(data, storage.read_metadata(samples[0])["classes"])
    details = {}
    for file in samples:  # the folds' come last, and so replace those of the run's own model
        for rows, batch in read_samples(file):
            for place in np.flatnonzero(np.isin(rows, wanted)):
                image = _png(data.inputs(rows[[place]])[0]) if data.layout.is_image else None
                details[rows[place]] = {
                    "classes": [classes[index] for index in batch.leading[place]],
                    "passes": batch.passes[place].tolist(),
                    "image": image,
                }
    return pd.DataFrame.from_dict(details, orient="index")


def _in_words(data: Dataset, classes: Iterable[str]) -> list[str]:
    """Some data sets have words for classes that go by a code."""
    words = data.facts.get("class_names", {})
    return [words.get(name, name) for name in classes]


def _png(pixels: np.ndarray) -> bytes:
    """An input (C, H, W) as a picture, stretched to full contrast unless it is 8-bit RGB."""
    is_rgb = len(pixels) == RGB_CHANNELS
    if not is_rgb:
        pixels = pixels[:1].repeat(RGB_CHANNELS, axis=0)
    if not is_rgb or pixels.dtype != np.uint8:
        values = pixels.astype(float)
        pixels = (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
    image = Image.fromarray(pixels.transpose(1, 2, 0))
    image.thumbnail(THUMBNAIL)
    file = BytesIO()
    image.save(file, "png")
    return file.getvalue()


if __name__ == "__main__":
    run(main)
