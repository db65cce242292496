"""`ambiguity score`: scores, and with labels their evaluation, for samples from any framework."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.commands.output import check_output, table_bytes, write_outputs
from ambiguity.core.evaluation import metrics, rankings
from ambiguity.core.predictions import Predictions
from ambiguity.datasets import given
from ambiguity.datasets.tables import sheets
from ambiguity.methods.scoring.condensed import checked_blocks, condense
from ambiguity.methods.scoring.scores import SCORES, bins_warning, suitable_bins

MOST_CHECKED = 10_000_000  # probabilities, in the check of their order


def score(samples: Path, out: Path, labels: Path | None = None, bins: int | None = None) -> None:
    evaluation = out.with_stem(f"{out.stem}-evaluation")
    check_output(out, [samples, labels])
    if labels:
        check_output(evaluation, [samples, labels])
    ids = _ids(samples)
    array, classes = _from_table(samples) if sheets.is_table(samples) else _from_array(samples)
    rows, passes, _ = array.shape
    bins = suitable_bins(passes) if bins is None else bins
    truth = _labels(labels, rows, classes) if labels else None
    if labels and truth is not None and ids is not None and (own := _ids(labels)) is not None:
        truth = truth[_places(ids, own, labels)]

    names = classes.astype("str").tolist()
    blocks = checked_blocks(array, bins)
    predictions = Predictions.concatenate(
        [Predictions.from_samples(condense(block), names, bins) for block in blocks]
    )
    table = pd.DataFrame({"id": range(rows) if ids is None else ids})
    table["predicted"] = classes[predictions.predicted]
    table[list(SCORES)] = pd.DataFrame(predictions.scores)
    if passes > 1 and (warning := bins_warning(bins, passes)):
        print(f"warning: {warning}", file=sys.stderr)
    files = {}
    if truth is not None:
        step = 1 + rows * len(classes) // MOST_CHECKED
        with sheets.naming(samples):
            given.check_order(predictions.probabilities[::step], truth[::step], classes.tolist())
        for note in given.chance_notes(predictions.predicted, truth):
            print(f"warning: {note}", file=sys.stderr)
        labelled = predictions.labelled(pd.Series(np.array(names, object)[truth]))
        table.insert(1, "label", classes[truth])
        table = table.join(labelled.table().drop(columns=table.columns, errors="ignore"))
        summary = metrics(labelled)
        ranked = rankings(labelled)
        print(", ".join(f"{name} {value:.4g}" for name, value in summary.items()))
        print(ranked.to_string(index=False, float_format="{:.4f}".format))
        files[evaluation] = table_bytes(evaluation, ranked.assign(**summary))
    write_outputs({out: table_bytes(out, table), **files}, [samples, labels])
    print(out)


def _ids(path: Path) -> pd.Series | None:
    """A table's column called id."""
    found = sheets.read_sheet(path, text=["id"], only=["id"]) if sheets.is_table(path) else None
    return found.iloc[:, 0] if found is not None and found.shape[1] else None


def _places(ids: pd.Series, among: pd.Series, path: Path) -> np.ndarray:
    """Where each sample's id stands among those of the labels."""
    if ids.equals(among):
        return np.arange(len(ids))
    if not among.is_unique or set(ids) != set(among):
        raise InputError(f"{path.name} has other ids than the samples, or has one twice.")
    return pd.Index(among).get_indexer(ids)


def _from_array(path: Path) -> tuple[np.ndarray, pd.Index]:
    """Probabilities (N, T, K), and the classes, which are their indices."""
    array = _mapped(path)
    if array.ndim not in (2, 3):
        raise InputError(f"{path.name} must have the shape (N, T, K) or (N, K), got {array.shape}.")
    if array.ndim == 2:
        array = array[:, None]  # a single pass
    return array, pd.RangeIndex(array.shape[-1])


def _from_table(path: Path) -> tuple[np.ndarray, pd.Index]:
    """A column for each class, called as the class is, with or without `p_` before it."""
    table = sheets.read_sheet(path).drop(columns=sheets.UNNAMED, errors="ignore")
    table = table.drop(columns=[name for name in table if name.casefold() == "id"])
    headings = pd.to_numeric(table.columns.to_series(), errors="coerce")
    if headings.between(0, 1, inclusive="neither").any():  # they are a first row of probabilities
        raise InputError(f"{path.name} needs a header that names each column's class.")
    if prefixed := [name for name in table if name.startswith("p_")]:
        table = table[prefixed].rename(columns=lambda name: name.removeprefix("p_"))
    if words := [repr(name) for name in table if not pd.api.types.is_numeric_dtype(table[name])]:
        raise InputError(
            f"{path.name}: these columns hold no probabilities: {listing(words)}. Call those that "
            "do p_CLASS, or use `ambiguity analyze --probabilities`."
        )
    with sheets.naming(path):
        return given.checked_probabilities(table.to_numpy(float)), pd.Index(table.columns)


def _mapped(path: Path) -> np.ndarray:
    """Mapped, so that it may be larger than memory. Pickled objects cannot be."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"{path.name} is no whole .npy file of numbers: {error}") from None


def _labels(path: Path, rows: int, classes: pd.Index) -> np.ndarray:
    """Each row's index among `classes`, from their names or from those indices."""
    labels = _label_column(path, rows, classes)
    if len(labels) != rows:
        raise InputError(f"{path.name} has {len(labels):,} labels for {rows:,} samples.")
    by_name = classes.astype("str").get_indexer(labels.astype("str"))
    if (by_name >= 0).all():
        return by_name
    numbers = pd.to_numeric(labels, errors="coerce").astype(float)
    is_index = numbers.isin(range(len(classes)))
    if is_index.all():
        return numbers.to_numpy(int)
    if not isinstance(classes, pd.RangeIndex):
        raise InputError(
            f"{path.name}: the label {labels[by_name < 0].iloc[0]!r} has no column among the "
            f"probabilities: {listing(classes)}."
        )
    raise InputError(
        f"{path.name}: a label must be its class's index on the samples' last axis, from 0 to "
        f"{len(classes) - 1}, got {labels[~is_index].iloc[0]}. For labels that are names, give "
        "the probabilities as a table whose header names the classes."
    )


def _label_column(path: Path, rows: int, classes: pd.Index) -> pd.Series:
    """An .npy file, a table's `label` column, or one column with or without a name."""
    if path.suffix.lower() == ".npy":
        return pd.Series(_mapped(path).ravel())
    first_two = ["0", "1"]  # without a header, columns go by their places
    cells = sheets.read_sheet(path, text=first_two, header=False, only=first_two)
    if cells.shape[1] > 1:
        table = sheets.read_sheet(path, text=["label"])
        return table[sheets.column(table, "label", path)]
    values = cells.iloc[:, 0]
    first = values.iloc[0]
    is_label = first in classes or pd.notna(pd.to_numeric(first, errors="coerce"))
    has_header = len(values) == rows + 1 and not is_label
    return values.iloc[1:] if has_header else values
