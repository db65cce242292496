"""`ambiguity score`: scores, and with labels their evaluation, for samples from any framework."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.checks import InputError
from ambiguity.commands.output import check_output, write_output
from ambiguity.datasets.sheets import column, read_sheet
from ambiguity.runs import predictions as scoring
from ambiguity.uncertainty.condensed import checked_blocks, condense
from ambiguity.uncertainty.scores import bins_warning, suitable_bins


def score(samples: Path, out: Path, labels: Path | None = None, bins: int | None = None) -> None:
    check_output(out, samples, labels)
    array = _array(samples)
    if array.ndim != 3:
        raise InputError(f"{samples.name} must have the shape (N, T, K), got {array.shape}.")
    rows, passes, classes = array.shape
    bins = suitable_bins(passes) if bins is None else bins
    truth = _labels(labels, rows, classes) if labels else None
    parts, done = [], 0
    for block in checked_blocks(array, bins):
        known = None if truth is None else truth[done : done + len(block)]
        parts.append(scoring.scored(condense(block), range(classes), bins, known))
        done += len(block)
    table = pd.concat(parts, ignore_index=True).rename_axis("id").reset_index()
    if warning := bins_warning(bins, passes):
        print(f"warning: {warning}", file=sys.stderr)
    if truth is not None:
        table.insert(1, "label", truth)
        summary, rankings = scoring.summary(table), scoring.rankings(table.assign(group=None))
        print(", ".join(f"{name} {value:.4g}" for name, value in summary.items()))
        print(rankings.to_string(index=False, float_format="{:.4f}".format))
        write_output(out.with_stem(f"{out.stem}-evaluation"), rankings.assign(**summary))
    write_output(out, table)
    print(out)


def _array(path: Path) -> np.ndarray:
    """Mapped, so that it may be larger than memory. Pickled objects cannot be."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"{path.name} is no whole .npy file of numbers: {error}") from None


def _labels(path: Path, rows: int, classes: int) -> np.ndarray:
    """Class indices from an .npy file, a table's `label` column, or one column of any name."""
    if path.suffix.lower() == ".npy":
        given = pd.Series(_array(path).ravel())
    elif (cells := read_sheet(path, text=["0", "1"], header=False, only=["0", "1"])).shape[1] == 1:
        named = len(cells) == rows + 1 and pd.isna(pd.to_numeric(cells.iloc[0, 0], errors="coerce"))
        given = cells.iloc[int(named) :, 0]
    else:
        table = read_sheet(path)
        given = table[column(table, "label", path)]
    if len(given) != rows:
        raise InputError(f"{path.name} has {len(given):,} labels for {rows:,} samples.")
    numbers = pd.to_numeric(given, errors="coerce").astype(float)
    if not (known := numbers.isin(range(classes))).all():
        raise InputError(
            f"{path.name}: a label must be its class's index on the samples' last axis, from 0 to "
            f"{classes - 1}, got {given[~known].iloc[0]}."
        )
    return numbers.to_numpy(int)
