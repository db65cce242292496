"""One recording's epochs and features, and its row in the table of recordings.

A bad recording is no failure here. Its cause is stored, and `prepare` names them all at once.
"""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.sleep import sleep_edf
from ambiguity.datasets.sleep.cohort import recording_problem
from ambiguity.datasets.sleep.epochs import (
    around_sleep,
    epoch_counts,
    epoch_inputs,
    epoch_rows,
    features_title,
)
from ambiguity.datasets.sleep.features import spectrogram
from ambiguity.datasets.sleep.header import read_header
from ambiguity.datasets.sleep.night import read_night
from ambiguity.jobs.runner import Spec, place, run

TYPES = dict.fromkeys(["dataset", "features", "recording", "subject", "hypnogram"], "str")
TYPES |= {"channel": "str", "rate": "float", "start": "str"}
TYPES |= dict.fromkeys(["used", "unscored", "flat", "trimmed"], "Int64")
TYPES |= {"simulated": "boolean", "problem": "str"}


def main(spec: Spec, out: Path, recordings: Path) -> None:
    row = {key: spec[key] for key in ("dataset", "recording", "subject", "problem")}
    files, epochs = _files(spec), pa.table({})
    row |= {"features": features_title(spec), "hypnogram": files[1].name if files[1:] else None}
    if not row["problem"]:
        try:
            epochs, facts = _read(spec, *files)
            row |= facts
        except (InputError, OSError) as error:
            row["problem"] = str(error)
    if row["problem"]:
        row["problem"] = recording_problem(spec["recording"], files, row["problem"])
    night = row | {"metadata": spec["metadata"]}
    storage.write_table(out, epochs, {"settings": spec, "night": night})
    storage.write_table(recordings, pd.DataFrame([row], columns=list(TYPES)).astype(TYPES))


def _files(spec: Spec) -> list[Path]:
    """The recording and, unless the scoring is inside it, its hypnogram."""
    places = [Path(place(name)) for name in spec["places"]]
    if "sleep_edf" in spec:
        subject, night = spec["sleep_edf"]
        return list(sleep_edf.night_files(subject, night, places[0]))
    return places


def _read(
    spec: Spec, recording: Path, hypnogram: Path | None = None
) -> tuple[pa.Table, dict[str, Any]]:
    options = {key: spec.get(key) for key in ("channel", "stages", "stage_column")}
    night = read_night(recording, hypnogram, **options)
    inputs = epoch_inputs(night, spec)  # before trimming, which a night without a scoring lacks
    kept = around_sleep(night, spec["trim_wake"])
    counts = epoch_counts(night, kept)
    if not counts["used"]:
        raise InputError("has no scored epoch" + ("." if hypnogram else ", and no hypnogram."))
    kept &= ~night.flat
    epochs = storage.as_arrow(epoch_rows(night, spec["recording"])[kept])
    epochs = epochs.append_column("input", storage.as_column(inputs[kept]))
    epochs = epochs.append_column("spectrogram", storage.as_column(spectrogram(night)[kept]))
    facts = {"channel": night.channel, "rate": night.rate, "start": night.start.isoformat()}
    facts["simulated"] = read_header(recording).is_simulated
    return epochs.combine_chunks(), facts | counts


if __name__ == "__main__":
    run(main)
