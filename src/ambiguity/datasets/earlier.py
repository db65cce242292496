"""New labelled rows, read as an earlier data set was, and that set's rows to learn from as well."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, counted
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import SITE, Dataset, Layout, Source, metadata_name
from ambiguity.datasets.found import Found
from ambiguity.datasets.kinds import Reader
from ambiguity.datasets.splits import Provenance
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.classes import new_label_note, new_labels

EARLIER = "earlier "  # before the ids of its rows


def read_like(
    earlier: Dataset, reader: Reader, settings: Mapping[str, Any], place: Any, *, is_test_set: bool
) -> Source:
    """In the earlier layout, to which new categories are added.

    A test set has the groups that `predict` finds in it. Any other rows are yet to be searched.
    """
    assert reader.read_new
    embedding = earlier.settings.get("embedding")
    old = Layout(**embedding["layout"]) if embedding else earlier.layout
    asked = reader.parsed({**settings, "classes": earlier.classes, "reads_unused": True})
    source = reader.read_new(asked, old, place)
    found = Found.of(earlier.settings)
    source = found.applied(source) if is_test_set else found.with_columns(source)
    # Images are searched by a later job, which finds only the columns of the data set.
    if not is_test_set and old.is_image and source.unused is not None:
        source.rows = source.rows.join(source.unused.rename(columns=metadata_name))
    known = source.known
    given = known["label"] if known is not None and "label" in known else pd.Series(dtype="str")
    is_declared = folded(settings.get("label") or "") in map(
        folded, settings.get("categorical", [])
    )
    labels = new_labels(given, earlier.classes, are_declared=is_declared)
    if known is None or labels.isna().all():
        raise InputError(f"{place.name} has no labels. Give them as the earlier data had them.")
    source.rows["label"] = labels
    source.notes += filter(None, [new_label_note(given, labels, earlier.classes)])
    # One new group, such as a hospital, is the source that the next cases come from.
    if "group" in known and known["group"].nunique() > 1:
        source.rows["group"] = known["group"]
    elif "group" in known:
        source.facts["is_one_group"] = True
    categories = {
        name: list(dict.fromkeys([*values, *source.layout.categories[name]]))
        for name, values in old.categories.items()
    }
    # The next cases are spelt as these are.
    layout = replace(old, categories=categories, date_spellings=source.layout.date_spellings)
    if layout.has_features:
        source.inputs = map(converter(source.layout, layout), replace(source).blocks())
    return replace(source, layout=layout, label_type=earlier.settings.get("label_type", "str"))


def without_faults(source: Source) -> Source:
    """With no label for a row that its reader ruled out, so that nothing is learnt from it."""
    if source.unfamiliar is None or not (is_faulty := source.unfamiliar != "").any():
        return replace(source, unfamiliar=None)
    first = is_faulty.argmax()
    note = (
        f"Left out as unreadable: {counted(is_faulty.sum(), 'row')}. The first has the id "
        f"{source.rows['id'].iloc[first]}: {source.unfamiliar[first]}."
    )
    rows = source.rows.assign(label=source.rows["label"].mask(is_faulty))
    if rows["label"].isna().all():
        raise InputError(f"No labelled row is left. {note}")
    return replace(source, rows=rows, notes=[*source.notes, note], unfamiliar=None)


def after(earlier: Dataset, source: Source) -> Source:
    """The earlier rows that have a label, all to train on, and then the source's."""
    rows = np.flatnonzero(earlier.rows["label"].notna())
    old = earlier.rows.iloc[rows]
    kept = map(metadata_name, (earlier.layout.beside or {}).get("features", []))
    old = old.filter(["label", "group", SITE, *kept]).assign(id=EARLIER + old["id"], split="train")
    provenance: Provenance = source.facts["splits"]
    texts = None if source.texts is None else pd.concat([earlier.texts.iloc[rows], source.texts])
    unused = source.unused
    if unused is not None:
        unused = unused.set_axis(unused.index + len(rows))
    note = (
        f"The model also learns from {len(rows):,} earlier rows. All figures are for the new ones."
    )
    return replace(
        source,
        rows=pd.concat([old, source.rows], ignore_index=True),
        inputs=chain(earlier.blocks(rows), source.blocks()),
        texts=texts,
        given=None,
        ratings=None,
        unused=unused,
        notes=[*source.notes, note],
        facts=source.facts | {"splits": replace(provenance, earlier_rows=len(rows))},
    )
