"""A night to be staged: its rows, features and notes. Any scoring is ignored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ambiguity.datasets.sleep.channels import default_of_format_1, numbered
from ambiguity.datasets.sleep.epochs import artefact_counts, epoch_inputs, epoch_rows
from ambiguity.datasets.sleep.header import read_header
from ambiguity.datasets.sleep.members import Recording
from ambiguity.datasets.sleep.names import MNE_SUFFIXES, suffix_of
from ambiguity.datasets.sleep.night import unscored_night
from ambiguity.datasets.sleep.probabilities import read_probabilities
from ambiguity.datasets.sleep.recordings import read_recording
from ambiguity.specs.sleep import Features

Names = str | list[str] | None


@dataclass(frozen=True)
class NewNight:
    name: str
    start: str
    rows: pd.DataFrame
    inputs: np.ndarray
    probabilities: np.ndarray | None
    flat_onsets: list[float]
    notes: list[str]


def read_new_night(recording: Recording, channel: Names, wanted: Features) -> NewNight:
    night = unscored_night(read_recording(recording.path, _channel(recording, channel, wanted)))
    live = ~night.flat
    rows = epoch_rows(night, recording.name)[live].drop(columns="label")
    reasons = rows.pop("artefact")
    rows["unfamiliar_because"] = reasons.where(reasons == "", "no EEG: " + reasons)
    probabilities = None
    if recording.probabilities:
        probabilities = read_probabilities(recording.probabilities, night.onsets)[live]
    facts = [f"channel {night.channel}, {night.rate:g} Hz"]
    if night.flat.any():
        facts.append(f"{night.flat.sum():,} flat epochs get no row")
    if counts := artefact_counts(night.artefacts):
        facts.append(f"epochs that are no EEG are referred ({counts})")
    notes = [f"{'; '.join(facts)}.", *night.warnings, *night.notes]
    return NewNight(
        name=recording.name,
        start=night.start.isoformat(),
        rows=rows,
        inputs=epoch_inputs(night, wanted)[live],
        probabilities=probabilities,
        flat_onsets=night.onsets[night.flat].tolist(),
        notes=[f"{recording.name}: {note}" for note in notes],
    )


def _channel(recording: Recording, channel: Names, wanted: Features) -> Names:
    named = recording.channel or channel
    is_format_1 = wanted.bands_version == 1
    if named or not is_format_1 or suffix_of(recording.path) in MNE_SUFFIXES:
        return named
    labels = [signal.label for signal in read_header(recording.path).channels]
    return default_of_format_1(numbered(labels))
