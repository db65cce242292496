"""One run's review list, and its examples with their passes and thumbnails."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.jobs.runner import run
from ambiguity.runs import review as choosing
from ambiguity.runs.samples import read_samples
from ambiguity.specs.uncertainty import ReviewSpec

THUMBNAIL = (128, 128)


def main(
    spec: ReviewSpec,
    predictions: Path,
    samples: list[Path],
    dataset: Path,
    review: Path,
    examples: Path,
) -> None:
    data, table = Dataset(dataset), storage.read_table(predictions)
    table.index = pd.Index(data.rows["id"]).get_indexer(table["id"])
    listed = choosing.review_list(table, spec.count)
    storage.write_table(review, listed, {"settings": spec})

    chosen, details = choosing.examples(table, listed), {}
    classes = storage.read_metadata(samples[0])["classes"]
    for rows, batch in (pair for file in samples for pair in read_samples(file)):
        for place in np.flatnonzero(np.isin(rows, chosen.index)):
            pixels = data.inputs(rows[[place]])[0]
            details[rows[place]] = {
                "classes": [classes[index] for index in batch.leading[place]],
                "passes": batch.passes[place].tolist(),
                "image": _png(pixels) if data.layout.is_image else None,
            }
    chosen = chosen.join(pd.DataFrame.from_dict(details, "index")).assign(bins=spec.bins)
    names = data.facts.get("class_names", {})  # words for classes that go by a code
    for column in ("label", "predicted"):
        chosen[column] = [names.get(name, name) for name in chosen[column]]
    chosen["classes"] = [[names.get(name, name) for name in row] for row in chosen["classes"]]
    storage.write_table(examples, chosen)


def _png(pixels: np.ndarray) -> bytes:
    """An input (C, H, W) as a picture, stretched to full contrast unless it is 8-bit RGB."""
    if len(pixels) != 3 or pixels.dtype != np.uint8:
        shown = (pixels if len(pixels) == 3 else pixels[:1].repeat(3, axis=0)).astype(float)
        pixels = (255 * (shown - shown.min()) / (np.ptp(shown) or 1)).astype(np.uint8)
    image, file = Image.fromarray(pixels.transpose(1, 2, 0)), BytesIO()
    image.thumbnail(THUMBNAIL)
    image.save(file, "png")
    return file.getvalue()


if __name__ == "__main__":
    run(main)
