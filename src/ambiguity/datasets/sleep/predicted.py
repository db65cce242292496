"""Predicted hypnograms as EDF+ files, to lay over their recordings."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Source
from ambiguity.datasets.sleep.hypnogram import hypnogram_edf
from ambiguity.datasets.sleep.names import file_stems
from ambiguity.datasets.sleep.stages import UNSCORED

MARKED = 0.1  # of a night's epochs, where the referral rule accepts none


def write_predictions(source: Source, table: pd.DataFrame, out: Path) -> list[Path]:
    """Each night's stages beside `out`, with a mark on each doubtful epoch and each artefact.

    `source` is what `read_new` gave, and `table` has a row for each of its rows.
    """
    epochs = source.rows[["recording", "onset"]].assign(
        artefact=source.rows["unfamiliar_because"],
        **{name: table[name].to_numpy() for name in ("predicted", "entropy", "refer")},
    )
    is_eeg = epochs["artefact"] == ""
    doubtful = epochs["refer"] & is_eeg
    if is_eeg.any() and doubtful.equals(is_eeg):  # a mark on every epoch would point at none
        entropy = epochs["entropy"].where(is_eeg).groupby(epochs["recording"])
        budget = np.ceil(MARKED * entropy.transform("count"))
        doubtful = entropy.rank(method="first", ascending=False) <= budget
        source.notes.append(
            f"Every epoch is referred, so a hypnogram marks only its {MARKED:.0%} most ambiguous."
        )
    epochs = epochs.assign(doubtful=doubtful, stage=epochs["predicted"].where(is_eeg, UNSCORED))
    stems = file_stems(source.facts["starts"])
    written = []
    for name, night in epochs.groupby("recording", sort=False):
        flat = source.facts["flat"][name]
        content = hypnogram_edf(
            onsets=[*night["onset"], *flat],
            stages=[*night["stage"], *(UNSCORED for _ in flat)],
            start=datetime.fromisoformat(source.facts["starts"][name]),
            marks=_marks(night),
        )
        # No name that pairing would take for the night's scoring.
        written.append(out.with_name(f"{out.stem}-{stems[name]}-predicted.edf"))
        storage.write_bytes(written[-1], content)
    return written


def _marks(night: pd.DataFrame) -> list[tuple[float, str]]:
    ranked = night[night["doubtful"]].sort_values("entropy", ascending=False)
    artefacts = night[night["artefact"] != ""]
    return [
        *((onset, f"Doubtful {rank}") for rank, onset in enumerate(ranked["onset"], start=1)),
        *zip(artefacts["onset"], artefacts["artefact"], strict=True),
    ]
