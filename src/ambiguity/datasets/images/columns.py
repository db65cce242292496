"""The columns of a list of images that the model sees beside each image.

They are read as a table's features are, and travel among the rows' metadata, as numbers or as
categories in one spelling. They join the image's vector once it is embedded.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import IMAGE_VECTOR, Layout, Source, metadata_name
from ambiguity.datasets.tables import table
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.features import as_new_features
from ambiguity.datasets.tables.sheets import Sheet, column, naming
from ambiguity.datasets.tables.strays import Faults


def with_kept_columns(
    source: Source, sheet: Sheet, keep: Sequence[str], categorical: Sequence[str]
) -> Source:
    """The images of a training set, with the columns to `keep` of the table that lists them."""
    names = list(dict.fromkeys(column(sheet.names, name, sheet.path) for name in keep))
    coded = [column(names, name, sheet.path) for name in categorical]
    settings = table.Settings(keep=names, categorical=coded)
    with naming(sheet.path):
        found = table.read_features(settings, sheet.part(names), are_needed=True)
        plain = [name for name in found.layout.names if name not in found.layout.derived]
        if unusable := [repr(name) for name in names if name not in plain]:
            raise InputError(
                "only numbers and categories can stand beside an image, and no dates or "
                f"free text: {listing(unusable)}."
            )
    layout = replace(source.layout, beside=asdict(found.layout))
    rows = _with_values(source.rows, np.asarray(found.inputs), found.layout)
    return replace(source, rows=rows, layout=layout, notes=source.notes + found.notes)


def with_new_columns(source: Source, sheet: Sheet | None) -> Source:
    """New images with the columns that their model needs. A row with a bad cell is ruled out."""
    if not source.layout.beside:
        return source
    trained = Layout(**source.layout.beside)
    present = set(map(folded, sheet.names if sheet else []))
    missing = [repr(name) for name in trained.names if folded(name) not in present]
    if missing or sheet is None:
        raise InputError(
            f"This model also needs {listing(missing)}. Give a table that lists each image with "
            "those columns."
        )
    faults = Faults(len(sheet))
    with naming(sheet.path):
        found, notes = as_new_features(sheet, trained, faults)
        converter(found.layout, trained)  # which refuses another unit
    rows = _with_values(source.rows, found.inputs, found.layout)
    return replace(source, rows=rows, notes=source.notes + notes, unfamiliar=faults.reasons)


def _with_values(rows: pd.DataFrame, inputs: np.ndarray, layout: Layout) -> pd.DataFrame:
    spelt = zip(layout.names, inputs.T, strict=True)
    return rows.assign(**{metadata_name(name): layout.spelt(name, own) for name, own in spelt})


def with_kept_categories(images: Layout, rows: pd.DataFrame) -> Layout:
    """The layout, in which any kept columns have the categories that these rows have."""
    if not images.beside:
        return images
    names = images.beside["categories"]
    categories = {name: sorted(rows[metadata_name(name)].dropna().unique()) for name in names}
    return replace(images, beside=images.beside | {"categories": categories})


def layout_beside(images: Layout, rows: pd.DataFrame, width: int) -> Layout:
    """Of the kept columns, with the categories that these rows have, and then a vector."""
    kept = Layout(**with_kept_categories(images, rows).beside or {})
    return replace(
        kept,
        shape=[len(kept.names) + width],
        features=[*kept.names, *(f"{IMAGE_VECTOR} {index}" for index in range(width))],
        embedded=width,
    )


def with_columns(
    vectors: Iterable[np.ndarray], rows: pd.DataFrame, layout: Layout
) -> Iterator[np.ndarray]:
    """Blocks of the rows' vectors as inputs of `layout`, which may have no columns."""
    done = 0
    for block in vectors:
        yield beside(block, rows.iloc[done : done + len(block)], layout)
        done += len(block)


def beside(vectors: np.ndarray, rows: pd.DataFrame, layout: Layout) -> np.ndarray:
    """The inputs of `layout` for some rows. A new category gets the index after the last."""
    if not layout.embedded:
        return vectors
    columns = []
    for name in layout.names[: -layout.embedded]:
        values = rows[metadata_name(name)]
        if (known := layout.categories.get(name)) is not None:
            codes = pd.Index(known).get_indexer(values)
            values = np.where(values.isna(), np.nan, np.where(codes < 0, len(known), codes))
        columns.append(np.asarray(values, float))
    return np.column_stack([*columns, vectors])
