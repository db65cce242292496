"""Nights of EEG, a row for each epoch. Each recording has had a job of its own."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ambiguity.checks import InputError, listing
from ambiguity.datasets.dataset import Given, Layout, Nature, Ratings, Source, metadata_name
from ambiguity.datasets.given import from_probabilities, label_notes
from ambiguity.datasets.kinds import Reader
from ambiguity.datasets.ratings import from_choices
from ambiguity.sleep import pretrained
from ambiguity.sleep.artefacts import FLAT
from ambiguity.sleep.cohorts.cohort import Recording, check_usable, find_cohort
from ambiguity.sleep.epochs import COLUMNS, Part, artefact_counts, epoch_inputs, epoch_rows
from ambiguity.sleep.extent import extent_of, least_extent, too_little
from ambiguity.sleep.features import feature_names
from ambiguity.sleep.night import scored_night, unscored_night
from ambiguity.sleep.scorings.hypnogram import hypnogram_edf
from ambiguity.sleep.scorings.probabilities import read_probabilities
from ambiguity.sleep.scorings.scoring import Reading
from ambiguity.sleep.signals.channels import default_of_format_1, numbered
from ambiguity.sleep.signals.header import read_header
from ambiguity.sleep.signals.names import MNE_SUFFIXES, file_stems, suffix_of
from ambiguity.sleep.signals.recordings import read_recording
from ambiguity.sleep.specs import Features
from ambiguity.sleep.stages import EPOCH, STAGES, UNSCORED, WITHIN_NREM, stages_among

TRACE_STEPS = 3000  # of an epoch, which makes 100 a second
NATURE = Nature(
    case="epoch",
    group="subject",
    place=("recording", "onset", "clock"),
    has_telling_features=False,
)

MOST_NOTES = 3  # of one kind, on the report's first screen
MUCH_ARTEFACT = 0.1  # of a night's scored epochs

Channels = str | list[str] | None

MARKED_SHARE = 0.1  # of a night's epochs, where the referral rule accepts none


@dataclass(frozen=True)
class NewNight:
    name: str
    start: str
    rows: pd.DataFrame
    unfamiliar: np.ndarray
    inputs: np.ndarray
    traces: np.ndarray  # (E, 1, steps), for a person to see
    probabilities: np.ndarray | None
    flat_onsets: list[float]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Settings(Features):
    channel: str | list[str] | None = None
    group: str | None = "subject"
    split: Any = None  # shares, or the name of one of the sheet's columns
    on_error: str = "stop"
    # Whether new nights are read with their scoring, and how.
    with_labels: bool = False
    stages: str | dict[str, str] | None = None
    stage_column: str | None = None
    epoch_seconds: float | None = None
    offset: float = 0
    unused: str = ""  # the files that look as if they belong to the cohort, and why they do not


def read(settings: Settings, parts: list[Path]) -> Source:
    """Join what the `recording` jobs wrote, less the epochs that are no EEG."""
    nights = [Part(path) for path in parts]
    problems = [night.summary.problem for night in nights if night.summary.problem]
    check_usable(problems, len(nights), settings.on_error)
    nights = [night for night in nights if not night.summary.problem]
    notes = _at_most_a_few(_skipped(problems), "recordings are skipped") + _notes(nights, settings)
    if any(night.summary.used for night in nights):
        kept = {night: (night.epochs["artefact"] == "").to_numpy() for night in nights}
        notes += _artefact_notes(nights)
    else:
        kept = {night: (night.epochs["artefact"] != FLAT).to_numpy() for night in nights}
        notes.append(
            "No scored epoch of any night looks like EEG. They are used all the same, so distrust"
            " every result, and check `channel`. `predict` refers all such epochs."
        )
    rows = pd.concat([_rows(night, settings)[kept[night]] for night in nights], ignore_index=True)
    stages = stages_among(rows["label"].dropna())
    layout = _layout(settings, stages, _common_epoch(nights))
    if settings.yasa_version and not layout.opinion:
        notes.append(f"YASA is not used, as it cannot stage epochs of {layout.epoch_seconds} s.")
    given = _given(kept, stages)
    least = None if given else least_extent([night.summary.extent for night in nights])
    notes += _partial_notes(nights, least)
    return Source(
        rows=rows,
        inputs=(_for_layout(night.array("input")[kept[night]], layout) for night in nights),
        layout=replace(layout, least_extent=least),
        nature=NATURE,
        notes=notes + (label_notes(given, rows["label"]) if given else []),
        facts={"starts": {night.spec.recording: night.summary.start for night in nights}},
        given=given,
        ratings=_ratings(kept),
    )


def read_new(settings: Settings, layout: Layout, path: Path) -> Source:
    """One recording, or all in a folder or a sheet. Any scoring is ignored unless it is asked for.

    Flat epochs get no row. Other artefacts do, and are unfamiliar for their reason. So are all
    epochs of a recording that is too little of a night.
    """
    stager_notes = _other_stager(settings)
    recordings = find_cohort(path).recordings
    if not layout.given_classes:
        recordings = [replace(recording, probabilities=None) for recording in recordings]
    elif lacking := [each.name for each in recordings if not each.probabilities]:
        raise InputError(
            "this run judges another stager's probabilities, so it needs a sheet with the columns"
            f" recording and probabilities. There are none for: {listing(lacking)}."
        )
    nights = []
    problems = []
    for recording in recordings:
        try:
            nights.append(read_new_night(recording, settings, layout))
        except (InputError, OSError) as error:
            problems.append(recording.named(str(error)))
    check_usable(problems, len(recordings), settings.on_error)
    probabilities = [night.probabilities for night in nights if night.probabilities is not None]
    rows = pd.concat([night.rows for night in nights], ignore_index=True)
    stages = stages_among([*layout.opinion, *(layout.given_classes or [])])
    known = pd.DataFrame({"label": rows.pop("label"), "recording": rows["recording"]})
    return Source(
        rows=rows,
        known=known,
        unfamiliar=np.concatenate([night.unfamiliar for night in nights]),
        inputs=_for_layout(np.vstack([night.inputs for night in nights]), layout),
        layout=_layout(settings, stages, layout.epoch_seconds),
        traces=np.concatenate([night.traces for night in nights]),
        nature=NATURE,
        notes=[note for night in nights for note in night.notes]
        + _skipped(problems)
        + stager_notes,
        facts={
            "starts": {night.name: night.start for night in nights},
            "flat": {night.name: night.flat_onsets for night in nights},
        },
        given=from_probabilities(np.vstack(probabilities), stages) if probabilities else None,
    )


def _skipped(problems: list[str]) -> list[str]:
    return [f"A recording is skipped. {problem}" for problem in problems]


def _other_stager(settings: Settings) -> list[str]:
    if not settings.yasa_version or settings.yasa_version == (
        installed := pretrained.installed_version()
    ):
        return []
    return [f"The model has learnt with YASA {settings.yasa_version}, and this is {installed}."]


def _partial_notes(nights: list[Part], least: list[float] | None) -> list[str]:
    notes = [
        f"{night.spec.recording} gets no predicted sleep statistics, as {lack}."
        for night in nights
        if night.summary.used and (lack := too_little(night.summary.extent, least))
    ]
    return notes[:MOST_NOTES]


def _at_most_a_few(notes: list[str], what: str) -> list[str]:
    if len(notes) <= MOST_NOTES:
        return notes
    return [f"{len(notes)} {what}. tables/recordings.csv has each cause."]


def _notes(nights: list[Part], settings: Settings) -> list[str]:
    recordings = defaultdict(list)
    for night in nights:
        for note in night.summary.notes:
            recordings[note].append(night.spec.recording)
    notes = [f"{listing(names)}: {note}" for note, names in recordings.items()]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = ["tables/recordings.csv has more such notes."]
    if any(night.summary.simulated for night in nights):
        notes.append("These nights are simulated. They show the workflow, and nothing about sleep.")
    if len(channels := sorted({str(night.summary.channel) for night in nights})) > 1:
        notes.append(f"The nights are read from different channels: {listing(channels)}.")
    if settings.unused:
        notes.append(f"These files are not read: {settings.unused}.")
    return notes


def _artefact_notes(nights: list[Part]) -> list[str]:
    notes = []
    for night in nights:
        scored = night.epochs["artefact"][night.epochs["label"].notna()]
        if (share := (scored != "").mean()) > MUCH_ARTEFACT:
            notes.append(
                f"{night.spec.recording}: {share:.0%} of the scored epochs are no EEG, and are left"
                f" out ({artefact_counts(scored)})."
            )
    return _at_most_a_few(notes, "recordings have much artefact, which is left out")


def _rows(night: Part, settings: Settings) -> pd.DataFrame:
    rows = night.epochs[COLUMNS].copy()
    for name, value in night.spec.metadata.items():
        column = name if name == settings.split else metadata_name(name, COLUMNS)
        rows[column] = pd.Series(value, index=rows.index, dtype="str")
    return rows.assign(group=night.spec.subject if settings.group else None)


def _given(kept: dict[Part, np.ndarray], stages: tuple[str, ...]) -> Given | None:
    lacking = [night.spec.recording for night in kept if not night.has("probabilities")]
    if len(lacking) == len(kept):
        return None
    if lacking:
        raise InputError(f"the sheet gives `probabilities`, but none for: {listing(lacking)}.")
    values = np.vstack([night.array("probabilities")[rows] for night, rows in kept.items()])
    return from_probabilities(values, stages)


def _ratings(kept: dict[Part, np.ndarray]) -> Ratings | None:
    chosen = pd.concat([night.scorers[rows] for night, rows in kept.items()], ignore_index=True)
    return from_choices(chosen) if len(chosen.columns) > 1 else None


def _common_epoch(nights: list[Part]) -> int:
    """The length of all nights' epochs. It refuses nights that are scored in different ways."""
    by_length = {night.summary.epoch_seconds: night.spec.recording for night in nights}
    labels = {night.spec.recording: night.epochs["label"] for night in nights}
    coarse = [name for name, own in labels.items() if own.eq("NREM").any()]
    fine = [name for name, own in labels.items() if own.isin(WITHIN_NREM).any()]
    if coarse and fine:
        raise InputError(
            f"{coarse[0]} has the stage NREM, and {fine[0]} has N1, N2 or N3, which are parts of "
            "it. To join them, set `stages: {N1: NREM, N2: NREM, N3: NREM}`, with the files' codes."
        )
    if len(by_length) > 1:
        lengths = listing(f"{seconds} s in {name}" for seconds, name in by_length.items())
        raise InputError(f"the epochs must all be as long, and last {lengths}.")
    return next(iter(by_length))


def _for_layout(inputs: np.ndarray, layout: Layout) -> np.ndarray:
    """With the stager's opinion of N1 to N3 added up, where that is wanted of NREM."""
    if "NREM" not in layout.opinion:
        return inputs
    before, within, after = np.hsplit(inputs, [1 - len(STAGES), -1])
    return np.hstack([before, np.logaddexp.reduce(within, axis=1, keepdims=True), after])


def _layout(settings: Settings, stages: tuple[str, ...], seconds: int) -> Layout:
    names = feature_names(
        settings.features,
        frequencies=settings.frequencies,
        lags=settings.lags,
        bands_version=settings.bands_version,
        seconds=seconds,
    )
    has_stager = settings.yasa_version and seconds == EPOCH
    opinion = {stage: f"YASA {stage}" for stage in stages if has_stager}
    features = [*names, *opinion.values()]
    return Layout([len(features)], "float32", features, opinion=opinion, epoch_seconds=seconds)


def read_new_night(recording: Recording, wanted: Settings, layout: Layout) -> NewNight:
    """The `layout` has no least extent for another stager, nor for models of formats 1 and 2."""
    seconds = layout.epoch_seconds
    recorded = read_recording(recording.path, _channel(recording, wanted.channel, wanted))
    if wanted.with_labels:
        reading = Reading(
            stages=wanted.stages,
            stage_column=wanted.stage_column,
            epoch_seconds=wanted.epoch_seconds,
            offset=wanted.offset,
        )
        night = scored_night(recorded, recording.hypnogram, reading, seconds=seconds)
    else:
        night = unscored_night(recorded, seconds)
    live = ~night.flat
    rows = epoch_rows(night, recording.name)[live]
    reasons = rows.pop("artefact")
    probabilities = None
    if recording.probabilities:
        stages = stages_among(layout.given_classes or [])
        probabilities = read_probabilities(recording.probabilities, night.onsets, stages, seconds)[
            live
        ]
    inputs, stager_reads = epoch_inputs(night, recorded, wanted)
    lack = too_little(extent_of(night), layout.least_extent)
    facts = [f"channel {night.channel}, {night.rate:g} Hz"]
    if stager_reads:
        facts.append(f"YASA reads {stager_reads}")
    if lack:
        facts.append(f"no epoch is staged, as {lack}")
    if night.flat.any():
        facts.append(f"{night.flat.sum():,} flat epochs get no row")
    if counts := artefact_counts(night.artefacts):
        facts.append(f"epochs that are no EEG are referred ({counts})")
    notes = [f"{'; '.join(facts)}.", *night.warnings, *night.notes]
    steps = np.linspace(0, night.epochs.shape[1] - 1, TRACE_STEPS).round().astype(int)
    return NewNight(
        name=recording.name,
        start=night.start.isoformat(),
        rows=rows,
        unfamiliar=np.where(reasons == "", lack, "no EEG: " + reasons),
        inputs=inputs[live],
        traces=night.epochs[live][:, None, steps].astype(np.float32),
        probabilities=probabilities,
        flat_onsets=night.onsets[night.flat].tolist(),
        notes=[f"{recording.name}: {note}" for note in notes],
    )


def _channel(recording: Recording, channel: Channels, wanted: Features) -> Channels:
    named = recording.channel or channel
    is_format_1 = wanted.bands_version == 1
    if named or not is_format_1 or suffix_of(recording.path) in MNE_SUFFIXES:
        return named
    labels = [signal.label for signal in read_header(recording.path).channels]
    return default_of_format_1(numbered(labels))


def predicted_hypnograms(source: Source, table: pd.DataFrame, out: Path) -> dict[Path, bytes]:
    """Each night's stages beside `out`, with a mark on each doubtful epoch and each artefact.

    `source` is what `read_new` gave, and `table` has a row for each of its rows.
    """
    epochs = source.rows[["recording", "onset"]].assign(
        artefact=source.unfamiliar,
        **{name: table[name].to_numpy() for name in ("predicted", "entropy", "refer")},
    )
    is_eeg = epochs["artefact"] == ""
    doubtful = epochs["refer"] & is_eeg
    if is_eeg.any() and doubtful.equals(is_eeg):  # a mark on every epoch would point at none
        entropy = epochs["entropy"].where(is_eeg).groupby(epochs["recording"])
        budget = np.ceil(MARKED_SHARE * entropy.transform("count"))
        doubtful = entropy.rank(method="first", ascending=False) <= budget
        source.notes.append(
            "Every epoch is referred, so a hypnogram marks only its "
            f"{MARKED_SHARE:.0%} most ambiguous."
        )
    epochs = epochs.assign(doubtful=doubtful, stage=epochs["predicted"].where(is_eeg, UNSCORED))
    stems = file_stems(source.facts["starts"])
    files = {}
    for name, night in epochs.groupby("recording", sort=False):
        flat = source.facts["flat"][name]
        content = hypnogram_edf(
            onsets=[*night["onset"], *flat],
            stages=[*night["stage"], *(UNSCORED for _ in flat)],
            start=datetime.fromisoformat(source.facts["starts"][name]),
            marks=_marks(night),
            seconds=source.layout.epoch_seconds,
        )
        # No name that pairing would take for the night's scoring.
        files[out.with_name(f"{out.stem}-{stems[name]}-predicted.edf")] = content
    return files


def _marks(night: pd.DataFrame) -> list[tuple[float, str]]:
    ranked = night[night["doubtful"]].sort_values("entropy", ascending=False)
    artefacts = night[night["artefact"] != ""]
    return [
        *((onset, f"Doubtful {rank}") for rank, onset in enumerate(ranked["onset"], start=1)),
        *zip(artefacts["onset"], artefacts["artefact"], strict=True),
    ]


READER = Reader(Settings, read, read_new=read_new, beside=predicted_hypnograms)
