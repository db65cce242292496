"""Another stager's probabilities for a night: a row for each epoch, and a column for each stage."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.given import checked_probabilities
from ambiguity.datasets.tables import sheets
from ambiguity.sleep.scorings import tables
from ambiguity.sleep.stages import EPOCH, STAGES, WITHIN_NREM, stage_of

PREFIX = re.compile(r"^(?:p|pp|prob|proba|probability)[-_. ]+", re.IGNORECASE)


def read_probabilities(
    path: Path, onsets: np.ndarray, stages: Sequence[str] = STAGES, epoch: int = EPOCH
) -> np.ndarray:
    """(E, stages). The table's rows count an `epoch` each from the recording's start.

    Where the epochs follow a scorer's grid instead, each takes the row that it overlaps most.
    """
    frame = sheets.read_sheet(path)
    try:
        _check_order(frame)
        values = checked_probabilities(_by_stage(frame, stages))[:, 0]
        expected = onsets[-1] / epoch + 1
        if not expected - 1 < len(values) < expected + 2:  # the last row may be of a part
            raise InputError(
                f"has {len(values):,} rows, and the recording {expected:,.0f} epochs. It needs a"
                f" row for every {epoch} s from the recording's start, gaps included."
            )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    rows = np.round(onsets / epoch).astype(int)
    return values[np.minimum(rows, len(values) - 1)]


def _check_order(frame: pd.DataFrame) -> None:
    name = tables.find(frame, [*tables.EPOCHS, "unnamed"])
    if name and pd.api.types.is_integer_dtype(frame[name]) and (np.diff(frame[name]) != 1).any():
        raise InputError(f"column {name!r} must count the epochs in order, with none left out.")


def _by_stage(frame: pd.DataFrame, wanted: Sequence[str]) -> np.ndarray:
    """R&K's stages 3 and 4 add up to N3, and N1 to N3 add up to NREM where that has no column."""
    stages = {name: stage_of(PREFIX.sub("", name), {}) for name in frame}
    if "NREM" in wanted and "NREM" not in stages.values():
        stages |= {name: "NREM" for name in frame if stages[name] in WITHIN_NREM}
    values = []
    for stage in wanted:
        names = [name for name in frame if stages[name] == stage]
        if not names:
            raise InputError(
                f"has no column for the stage {stage}. Call the columns {listing(wanted)}."
                f" They are: {listing(frame.columns)}."
            )
        if texts := [name for name in names if not pd.api.types.is_numeric_dtype(frame[name])]:
            raise InputError(f"column {texts[0]!r} must hold probabilities, but holds text.")
        values.append(frame[names].to_numpy(float).sum(axis=1))
    return np.column_stack(values)
