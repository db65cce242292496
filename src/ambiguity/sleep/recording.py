"""One recording's epochs and features, and its row in the table of recordings.

A bad recording is no failure here. Its cause is stored, and `prepare` names them all at once.
"""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.ratings import from_choices, majority
from ambiguity.sleep import sleep_edf
from ambiguity.sleep.cohorts.cohort import Recording
from ambiguity.sleep.epochs import (
    SCORER,
    Summary,
    around_sleep,
    artefact_counts,
    epoch_inputs,
    epoch_rows,
    features_title,
    write_part,
)
from ambiguity.sleep.extent import extent_of
from ambiguity.sleep.features import spectrogram
from ambiguity.sleep.night import Night, scored_night
from ambiguity.sleep.scorings.probabilities import read_probabilities
from ambiguity.sleep.scorings.scoring import Reading
from ambiguity.sleep.signals.recordings import Recorded, read_recording
from ambiguity.sleep.specs import RecordingSpec, SleepEdfSpec
from ambiguity.sleep.stages import UNSCORED, stages_among
from ambiguity.workflow.runner import place

TYPES = dict.fromkeys(["dataset", "features", "recording", "subject", "hypnogram"], "str")
TYPES |= {"channel": "str", "stager_reads": "str", "rate": "float", "start": "str"}
TYPES |= dict.fromkeys(["used", "unscored", "flat", "artefact", "trimmed"], "Int64")
TYPES |= {"epoch_seconds": "Int64"}
TYPES |= {"artefact_reasons": "str", "simulated": "boolean", "notes": "str", "problem": "str"}
FIRST_SCORER = "hypnogram"  # the name that this column's scorer has among further ones


def cut_recording(spec: RecordingSpec, out: Path, recordings: Path) -> None:
    files = located(spec)
    try:
        if spec.problem:
            raise InputError(spec.problem)
        summary, epochs, arrays = _read(spec, files)
    except (InputError, OSError) as error:
        hypnogram = files.hypnogram.name if files.hypnogram else None
        summary = Summary(hypnogram, problem=files.named(str(error)))
        epochs = pd.DataFrame()
        arrays = {}
    write_part(out, spec, summary, epochs, arrays)
    row = asdict(summary) | {
        "dataset": spec.dataset,
        "features": features_title(spec.features),
        "recording": spec.recording,
        "subject": spec.subject,
        "start": summary.start or None,
        "notes": " ".join(summary.notes) or None,
    }
    storage.write_table(recordings, pd.DataFrame([row], columns=list(TYPES)).astype(TYPES))


def located(spec: RecordingSpec) -> Recording:
    """The recording with its files as they lie on this machine."""
    files = spec.files
    if isinstance(files, SleepEdfSpec):
        path, hypnogram = sleep_edf.night_files(files.subject, files.night, _path(files.place))
        return Recording(spec.recording, path, hypnogram, spec.subject)
    return Recording(
        name=spec.recording,
        path=_path(files.recording),
        hypnogram=_path(files.hypnogram) if files.hypnogram else None,
        subject=spec.subject,
        scorers={scorer: _path(name) for scorer, name in files.scorers.items()},
        probabilities=_path(files.probabilities) if files.probabilities else None,
    )


def _path(name: str) -> Path:
    return Path(place(name))


def _read(
    spec: RecordingSpec, files: Recording
) -> tuple[Summary, pd.DataFrame, dict[str, np.ndarray]]:
    recorded = read_recording(files.path, spec.channel)
    night, scorers = _scored(spec, files, recorded)
    scored = night.stages != UNSCORED
    if not scored.any():
        if files.hypnogram:
            raise InputError("has no scored epoch.")
        raise InputError("has no scored epoch, and no hypnogram.")
    # Features come before trimming, which a night without a scoring lacks.
    inputs, stager_reads = epoch_inputs(night, recorded, spec.features)
    arrays = {"input": inputs, "spectrogram": spectrogram(night)}
    if files.probabilities:
        arrays["probabilities"] = read_probabilities(
            files.probabilities, night.onsets, stages_among(night.stages), night.seconds
        )
    kept = around_sleep(night, spec.trim_wake)
    is_eeg = night.artefacts == ""
    summary = Summary(
        hypnogram=files.hypnogram.name if files.hypnogram else None,
        channel=night.channel,
        rate=night.rate,
        start=night.start.isoformat(),
        simulated=recorded.is_simulated,
        used=int(np.sum(kept & is_eeg & scored)),
        unscored=int(np.sum(kept & is_eeg & ~scored)),
        flat=int(np.sum(kept & night.flat)),
        artefact=int(np.sum(kept & ~is_eeg & ~night.flat)),
        trimmed=int(np.sum(~kept)),
        artefact_reasons=artefact_counts(night.artefacts[kept]) or None,
        stager_reads=stager_reads,
        extent=extent_of(night),
        notes=list(night.notes),
        epoch_seconds=night.seconds,
    )
    epochs = epoch_rows(night, spec.recording).join(scorers.add_prefix(SCORER))
    return summary, epochs[kept], {name: values[kept] for name, values in arrays.items()}


def _scored(
    spec: RecordingSpec, files: Recording, recorded: Recorded
) -> tuple[Night, pd.DataFrame]:
    """The night, and each scorer's stages. Without a `hypnogram`, their majority scores it."""
    reading = Reading(
        stages=spec.stages,
        stage_column=spec.stage_column,
        epoch_seconds=spec.epoch_seconds,
        offset=spec.offset,
    )
    hypnograms: dict[str, Path | None] = dict(files.scorers)
    if files.hypnogram or not files.scorers:
        hypnograms = {FIRST_SCORER: files.hypnogram} | hypnograms
    first, *others = hypnograms.values()
    night = scored_night(recorded, first, reading)
    nights = [night, *(scored_night(recorded, path, reading, like=night) for path in others)]
    stages = pd.DataFrame(dict(zip(hypnograms, (each.stages for each in nights), strict=True)))
    stages = stages.astype("str").mask(stages == UNSCORED)
    if FIRST_SCORER not in hypnograms and stages.notna().any(axis=None):
        ids = epoch_rows(night, spec.recording)["id"]
        labels, ties = majority(from_choices(stages), ids, spec.seed)
        night = replace(
            night, stages=labels.fillna(UNSCORED).to_numpy("U4"), notes=(*night.notes, *ties)
        )
    return night, stages
