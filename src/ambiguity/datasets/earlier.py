"""New labelled rows, read as an earlier data set was, and joined with that set's rows.

No case is in the result twice. While new cases are like the earlier ones, those go on calibrating
beside the new rows that were drawn at random. Otherwise they only train.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, counted
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import (
    CHOSEN,
    EARLIER,
    KEY,
    SITE,
    TRAIN_ONLY,
    Dataset,
    Given,
    Layout,
    Source,
    are_train_only,
    metadata_name,
)
from ambiguity.datasets.found import Found
from ambiguity.datasets.images.columns import with_kept_categories
from ambiguity.datasets.kinds import Reader
from ambiguity.datasets.repeats import (
    FEW_REPEATS,
    Fingerprints,
    occurrences,
    repeat_share,
    repeated_rows,
)
from ambiguity.datasets.splits import Provenance, joining_their_groups
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.classes import new_label_note, new_labels
from ambiguity.datasets.tables.sheets import column, read_sheet


def read_like(
    earlier: Dataset,
    reader: Reader,
    settings: Mapping[str, Any],
    place: Any,
    *,
    keeps_groups: bool,
    is_test_set: bool,
) -> Source:
    """In the earlier layout, to which new categories are added.

    Rows that `keep` the earlier way to tell groups have those that `predict` finds in them. Any
    others are yet to be searched.
    """
    assert reader.read_new
    embedding = earlier.settings.get("embedding")
    old = Layout(**embedding["layout"]) if embedding else earlier.layout
    asked = reader.parsed({**settings, "classes": earlier.classes, "reads_unused": True})
    source = reader.read_new(asked, old, place)
    found = Found.of({"found": settings.get("earlier")} if not is_test_set else earlier.settings)
    if is_test_set:
        source = found.applied(source)
    elif keeps_groups:
        source = replace(found.applied(source), unfamiliar=source.unfamiliar)
    else:
        source = found.with_columns(source)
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
    if "group" in known and (known["group"].nunique() > 1 or (keeps_groups and not is_test_set)):
        source.rows["group"] = known["group"]
    elif "group" in known:
        source.facts["is_one_group"] = True
    if "site" in known and not is_test_set:
        source.rows[SITE] = known["site"]
    # The next cases are spelt as these are.
    layout = replace(with_categories(old, [source]), date_spellings=source.layout.date_spellings)
    return replace(in_layout(source, layout), label_type=earlier.settings.get("label_type", "str"))


def with_categories(layout: Layout, sources: Sequence[Source]) -> Layout:
    """With those of the sources' categories appended that it lacks."""
    categories = {
        name: list(dict.fromkeys(chain(own, *(each.layout.categories[name] for each in sources))))
        for name, own in layout.categories.items()
    }
    return replace(layout, categories=categories)


def in_layout(source: Source, layout: Layout) -> Source:
    if (seconds := source.layout.epoch_seconds) != layout.epoch_seconds:
        raise InputError(
            f"The new epochs last {seconds} s, and the earlier ones {layout.epoch_seconds} s."
        )
    if not layout.has_features:
        return replace(source, layout=layout)
    inputs = map(converter(source.layout, layout), source.blocks())
    return replace(source, inputs=inputs, layout=layout)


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


def with_chosen_rows(source: Source, table: Path) -> Source:
    """With the rows that a table lists by their numbers marked as not drawn at random."""
    listed = read_sheet(table)
    numbers = listed[column(listed, "row", table)]
    if not numbers.isin(range(1, len(source.rows) + 1)).all():
        raise InputError(f"{table.name}: each `row` must be a number from 1 to {len(source.rows)}.")
    is_chosen = np.isin(np.arange(len(source.rows)) + 1, numbers)
    marks = pd.Series(CHOSEN, source.rows.index, dtype="str").where(is_chosen)
    return replace(source, rows=source.rows.assign(**{TRAIN_ONLY: marks}))


def joined_with(
    earlier: Dataset,
    new: Sequence[Source],
    *,
    are_alike: bool,
    is_learnt: bool,
    pattern: str | None,
) -> Source:
    """The earlier rows that have a label, and then those of the `new` sources that are new cases.

    If they `are_alike`, all rows have their splits. Otherwise none has. Of several models'
    probabilities, those of the `pattern` are kept.
    """
    layout = with_categories(
        replace(earlier.layout, date_spellings=new[-1].layout.date_spellings), new
    )
    old = replace(earlier.as_source(), layout=layout, rows=earlier.rows.copy())
    old.given = old.given and old.given.of(pattern)
    parts = [old.rereadable(), *(in_layout(each, layout).rereadable() for each in new)]
    for part in parts:
        part.given = None if is_learnt else part.given
        part.rows = part.rows.reindex(
            columns=part.rows.columns.union([TRAIN_ONLY, KEY], sort=False)
        )
        part.rows = part.rows.astype({TRAIN_ONLY: "str", KEY: "str"})
    if not are_alike:
        parts[0].rows[TRAIN_ONLY] = parts[0].rows[TRAIN_ONLY].fillna(EARLIER)
    repeats = _drop_repeats(parts, layout, within=are_alike)

    kept = [part.rows["label"].notna().to_numpy() for part in parts]
    if not is_learnt:  # a user's own model has nothing to train
        kept = [own & ~are_train_only(part.rows) for own, part in zip(kept, parts, strict=True)]
    source = concatenated(parts, kept)
    rows, is_new = source.rows, np.arange(len(source.rows)) >= kept[0].sum()
    if are_train_only(rows).all():
        raise InputError("None of the new rows was drawn at random, so none can set a rule.")
    rows["id"] = _distinct_ids(rows["id"])
    source.layout = with_kept_categories(source.layout, rows)
    provenance = Provenance.of(earlier.facts)
    if are_alike:
        rows["split"] = joining_their_groups(rows, rows["split"], is_new, "calibration")
        has_an_old_group = rows["group"].isin(rows["group"][~is_new].dropna())
        rows.loc[is_new & are_train_only(rows) & ~has_an_old_group, "split"] = "train"
        facts = earlier.facts | {"splits": replace(provenance, notes=[])}
    else:
        rows["split"] = "train"
        facts = new[-1].facts
    notes = [note for each in new for note in each.notes] + _notes(rows, repeats, are_alike)
    label_type = earlier.settings.get("label_type", "str")
    id_column = new[-1].id_column or old.id_column
    return replace(source, notes=notes, facts=facts, label_type=label_type, id_column=id_column)


def _drop_repeats(parts: Sequence[Source], layout: Layout, *, within: bool) -> int:
    """Take the label from each row that is a case of a part before it, and return their number.

    That case gets the label, and calibrates from now on if it has turned out to be a random one.
    With `within`, a part's own repeats go too, as no search will find them.
    """
    prints = [Fingerprints.of(part, layout) for part in parts]
    are_distinct = repeat_share(prints[0].contents) < FEW_REPEATS
    dropped = 0
    for index, part in enumerate(parts[1:], start=1):
        rows = part.rows
        for before, its_prints in zip(parts[:index], prints, strict=False):
            keys = before.rows[KEY].dropna()
            by_key = rows[KEY].map(pd.Series(keys.index, keys))
            same = by_key.fillna(pd.Series(repeated_rows(its_prints, prints[index]))).astype(int)
            is_kept = before.rows["label"].notna().to_numpy()
            again = same[(same >= 0) & rows["label"].notna() & is_kept[same]]
            before.rows.loc[again, "label"] = rows["label"][again.index].to_numpy()
            random = again[rows[TRAIN_ONLY][again.index].isna()]
            was_chosen = before.rows[TRAIN_ONLY][random].eq(CHOSEN).to_numpy()
            before.rows.loc[random[was_chosen], TRAIN_ONLY] = None
            rows.loc[again.index, "label"] = None
            dropped += len(again)
        # Rows with ids of their own are repeats only if far more have twins than earlier ones had.
        are_twins_repeats = (
            not part.id_column or repeat_share(prints[index].contents) >= FEW_REPEATS
        )
        if within and are_distinct and are_twins_repeats:
            is_twin = (occurrences(prints[index].contents) > 0) & rows["label"].notna()
            rows.loc[is_twin, "label"] = None
            dropped += is_twin.sum()
    return dropped


def concatenated(parts: Sequence[Source], kept: Sequence[np.ndarray]) -> Source:
    """Some rows of rereadable sources of one layout, as one source."""
    first, pairs = parts[0], list(zip(parts, kept, strict=True))
    step = first.layout.batch_rows
    inputs = (
        part.array[np.flatnonzero(own)[start : start + step]]
        for part, own in pairs
        for start in range(0, own.sum(), step)
    )

    def joined_frames(frames: list[pd.DataFrame | None]) -> pd.DataFrame:
        whole = (
            (pd.DataFrame() if frame is None else frame).reindex(range(len(own)))
            for frame, own in zip(frames, kept, strict=True)
        )
        return pd.concat(
            [each[own] for each, own in zip(whole, kept, strict=True)], ignore_index=True
        )

    rows = joined_frames([part.rows for part in parts])
    mixed = rows.select_dtypes("object", exclude="str")  # numbers in one part, text in another
    rows = rows.astype(dict.fromkeys(mixed, "str"))
    source = Source(rows, inputs, first.layout, nature=first.nature)
    source.unused = joined_frames([part.unused for part in parts])
    if first.layout.texts:
        source.texts = joined_frames([part.texts for part in parts])
    if first.given:
        source.given = _joined_given([part.given.at(own) for part, own in pairs if part.given])
    return source


def _joined_given(parts: Sequence[Given]) -> Given:
    """In the order of classes that the first has."""
    classes = parts[0].classes
    if len({each.probabilities.shape[1] for each in parts}) > 1:
        raise InputError("The new probabilities have another number of passes than the earlier.")
    in_order = (each.probabilities[:, :, list(map(each.classes.index, classes))] for each in parts)
    confidences = [each.confidence for each in parts if each.confidence is not None]
    return Given(
        classes,
        np.concatenate(list(in_order)),
        np.concatenate(confidences) if confidences else None,
    )


def _distinct_ids(ids: pd.Series) -> pd.Series:
    """New rows keep their ids. Any row before one with the same id gets a prefix."""
    while (is_taken := ids.duplicated(keep="last")).any():
        ids = ids.mask(is_taken, f"{EARLIER} " + ids)
    return ids


def _notes(rows: pd.DataFrame, repeats: int, are_alike: bool) -> list[str]:
    notes = []
    if repeats:
        notes.append(f"Known already, and counted once: {counted(repeats, 'new row')}.")
    if are_alike:
        notes.append("The new cases are like the earlier ones, which go on setting the rule.")
    else:
        notes.append(
            "The new cases differ from the earlier ones, in their inputs or their labels. So the "
            "rule and all figures are for the new alone. Keep the earlier results for any cases "
            "of the earlier kind."
        )
    if count := (rows[TRAIN_ONLY] == EARLIER).sum():
        notes.append(f"The model also learns from {counted(count, 'earlier row')}.")
    return notes
