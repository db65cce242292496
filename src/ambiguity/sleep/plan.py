"""A job per recording, and the nights' part of the report."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ambiguity.checks import InputError, listing
from ambiguity.datasets.config import Data
from ambiguity.datasets.plan import add_dataset
from ambiguity.decisions.config import Run, Uncertainty, all_runs, main_runs
from ambiguity.decisions.plan import samples_of
from ambiguity.sleep import bands, pretrained, sleep_edf
from ambiguity.sleep.cohorts.cohort import Cohort, Recording, check_usable, find_cohort
from ambiguity.sleep.config import Nights, SimulatedSleep, Sleep, SleepEdf
from ambiguity.sleep.simulate import simulated_cohort
from ambiguity.sleep.specs import (
    ExcerptsSpec,
    Features,
    NightPlaces,
    RecordingSpec,
    SimulateNightsSpec,
    SleepEdfSpec,
    SleepSection,
    StageFeaturesSpec,
    TimelinesSpec,
    WorklistSpec,
)
from ambiguity.workflow import paths
from ambiguity.workflow.digests import files_digest
from ambiguity.workflow.plan import Inputs, Plan

SIMULATED = "simulated/{key}"
SLEEP_EDF = "work/sleep_edf/{key}.json"
WORKLISTS = "worklists/{key}"
WORKLISTS_MARK = f"{WORKLISTS}/.written"
# Of one night's features, by their kind.
NIGHT_MEGABYTES = {"spectrum": 3.0, "bands": 0.2, "fourier": 0.03, "autocorrelation": 0.03}
OF_TEST_NIGHTS = ["timelines", "confusions", "traces"]  # tables that only figures read


def add_nights(plan: Plan, data: Nights) -> None:
    """A job for each recording, and the one that joins them, which is told about the cohort."""
    settings = data.spec("backbone", "optional")
    location = data.location(plan.data_dir)
    if isinstance(data, Sleep) and data.otherwise and not location.exists():
        plan.warnings.append(f"{data.name} is Sleep-EDF, as {location} is absent.")
        data = data.as_sleep_edf()
        settings |= data.spec("backbone", "optional")
    settings |= asdict(_features(data))
    if isinstance(data, SleepEdf):
        keys = _add_sleep_edf(plan, data)
    elif isinstance(data, SimulatedSleep):
        keys = _add_simulated(plan, data)
    else:
        cohort = _checked_cohort(data, location)
        settings["unused"] = listing(f"{name} ({why})" for name, why in cohort.unused.items())
        keys = [_add_own(plan, data, recording) for recording in cohort.recordings]
    parts = [paths.part("recording", "epochs").format(key=key) for key in keys]
    add_dataset(plan, data, settings, parts, len(parts) * NIGHT_MEGABYTES[data.features])


def add_sleep(plan: Plan, all_datasets: Sequence[Data], uncertainty: list[Uncertainty]) -> None:
    """What the report shows of nights, and the technician's worklists."""
    datasets = [
        data for data in all_datasets if isinstance(data, Nights) and not data.has_only_answers
    ]
    worklists = {}
    for data in datasets:
        key = paths.slug(data.name)
        inputs = {"dataset": plan.prepared(data.name)}
        spec = StageFeaturesSpec(data.features)
        plan.add("stage_features", key, spec, inputs, megabytes=plan.megabytes[data.name])
        plan.add_rows("stage_features", "stage_features", key, public=False)
        if tested := [run for run in all_runs(uncertainty) if data.name in run.test_sets]:
            _add_timelines(plan, data.name, tested)
        mains = main_runs(uncertainty)
        if main := next((run for run in mains if run.variant.dataset == data.name), None):
            _add_excerpts(plan, main)
            inputs = inputs | {"review": paths.part("review", "review").format(key=main.key)}
            plan.add("worklist", key, WorklistSpec(f"work/worklist/{key}.json"), inputs)
            plan.exports.append(WORKLISTS_MARK.format(key=key))
            worklists[data.name] = WORKLISTS.format(key=key)
    if datasets:
        tables = ["recordings", "stage_features", "classifiers", "sleep_statistics"]
        plan.add_section("sleep", "sleep.section", tables + OF_TEST_NIGHTS, SleepSection(worklists))


def _add_timelines(plan: Plan, name: str, runs: list[Run]) -> None:
    """The report shows the first of the runs."""
    key = paths.slug(name)
    inputs = {
        "predictions": [run.part(name, "predictions") for run in runs],
        "samples": samples_of(plan, runs[0], name),
        "review": paths.part("review", "review").format(key=runs[0].key),
        "dataset": plan.prepared(name),
        "nights": plan.jobs["prepare"][key].inputs["parts"],
    }
    plan.add("timelines", key, TimelinesSpec(name), inputs)
    plan.add_rows("sleep_statistics", "timelines", key)
    for table in OF_TEST_NIGHTS:
        plan.add_rows(table, "timelines", key, public=False)


def _checked_cohort(data: Sleep, location: Path) -> Cohort:
    cohort = find_cohort(location)
    problems = [f"{each.name}: {each.problem}" for each in cohort.recordings if each.problem]
    check_usable(problems, len(cohort.recordings), data.on_error)
    if cohort.doubt and data.group:
        raise InputError(
            f"the files' names do not show whose nights they are: {cohort.doubt}. A wrong guess"
            " would test on people who were trained on. In place of the folder, give a sheet with"
            " the columns recording, hypnogram and subject."
        )
    return cohort


def _add_own(plan: Plan, data: Sleep, recording: Recording) -> str:
    fingerprint, _ = files_digest(file for file in recording.files if file.is_file())
    places = _placed(plan, data, recording)
    return _add_recording(plan, data, recording, places, fingerprint=fingerprint)


def _add_simulated(plan: Plan, data: SimulatedSleep) -> list[str]:
    key = paths.slug(data.name)
    plan.add("simulate_nights", key, SimulateNightsSpec(data.nights, plan.seed))
    folder = SIMULATED.format(key=key)
    return [
        _add_recording(plan, data, each, _placed(plan, data, each), inputs={"made": folder})
        for each in simulated_cohort(folder, data.nights)
    ]


def _add_sleep_edf(plan: Plan, data: SleepEdf) -> list[str]:
    """Only mne knows the files' names, so a recording's path is the folder that holds them."""
    folder = data.location(plan.data_dir)
    plan.places[data.kind] = str(folder)
    keys = []
    for subject, night in sleep_edf.available(data.subjects, data.nights):
        recording = Recording(f"SC4{subject:02}{night}", folder, None, f"SC4{subject:02}")
        files = SleepEdfSpec(subject, night, place=data.kind)
        plan.add("sleep_edf", recording.name, files)
        inputs = {"made": SLEEP_EDF.format(key=recording.name)}
        keys.append(_add_recording(plan, data, recording, files, inputs=inputs))
    return keys


def _key(data: Nights, recording: Recording) -> str:
    return f"{paths.slug(data.name)}/{paths.slug(recording.name)}"


def _placed(plan: Plan, data: Nights, recording: Recording) -> NightPlaces:
    def place(role: str, file: Path) -> str:
        name = f"recordings/{_key(data, recording)}/{role}"
        plan.places[name] = str(file)
        return name

    given = recording.probabilities
    return NightPlaces(
        recording=place("recording", recording.path),
        hypnogram=place("hypnogram", recording.hypnogram) if recording.hypnogram else None,
        scorers={name: place(f"scorers/{name}", file) for name, file in recording.scorers.items()},
        probabilities=place("probabilities", given) if given else None,
    )


def _features(data: Nights) -> Features:
    return Features(
        features=data.features,
        frequencies=data.frequencies,
        lags=data.lags,
        bands_version=bands.VERSION,
        yasa_version=pretrained.installed_version() if data.stager else None,
        finds_nights=True,
    )


def _add_recording(
    plan: Plan,
    data: Nights,
    recording: Recording,
    files: NightPlaces | SleepEdfSpec,
    *,
    fingerprint: str = "",
    inputs: Inputs | None = None,
) -> str:
    """Its spec says nothing of other recordings, so that a new night reruns none of them."""
    own = data if isinstance(data, Sleep) else None  # the other kinds' scorings need no settings
    offset = own.offset if own else 0.0
    epoch_seconds = own.epoch_seconds if own else None
    spec = RecordingSpec(
        dataset=data.name,
        recording=recording.name,
        subject=recording.subject,
        metadata=recording.metadata,
        problem=recording.problem,
        files=files,
        fingerprint=fingerprint,
        channel=recording.channel or data.channel,
        stages=own.stages if own else None,
        stage_column=own.stage_column if own else None,
        epoch_seconds=epoch_seconds if recording.epoch_seconds is None else recording.epoch_seconds,
        offset=offset if recording.offset is None else recording.offset,
        features=_features(data),
        trim_wake=data.trim_wake,
        seed=plan.seed if recording.scorers else 0,
    )
    key = _key(data, recording)
    plan.add("recording", key, spec, inputs)
    plan.add_rows("recordings", "recording", key)
    return key


def _add_excerpts(plan: Plan, run: Run) -> None:
    key = paths.slug(run.variant.dataset)
    inputs = {
        "review": paths.part("review", "review").format(key=run.key),
        "nights": plan.jobs["prepare"][key].inputs["parts"],
    }
    plan.add("excerpts", key, ExcerptsSpec(run.variant.dataset), inputs)
    plan.add_rows("excerpts", "excerpts", key, public=False)
