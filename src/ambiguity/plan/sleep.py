"""A job per recording, and the nights' part of the report."""

from typing import Any

from ambiguity.checks import listing
from ambiguity.config.sleep import Nights, SimulatedSleep, Sleep, SleepEdf
from ambiguity.datasets.sleep import sleep_edf
from ambiguity.datasets.sleep.cohort import Recording, check_usable, find_cohort
from ambiguity.datasets.sleep.simulate import simulated_cohort
from ambiguity.plan import paths
from ambiguity.plan.digests import files_digest
from ambiguity.plan.graph import Inputs, Plan

SIMULATED = "simulated/{key}"
WORKLISTS = "worklists/{key}"
READING = {"channel", "stages", "stage_column", "features", "frequencies", "lags", "trim_wake"}
NIGHT_MEGABYTES = {"spectrum": 3.0, "bands": 0.2}  # of features; the others have less


def add_recordings(plan: Plan, data: Nights, settings: dict[str, Any]) -> tuple[list[str], float]:
    """The files that `prepare` joins into the data set, and the megabytes of their inputs.

    What is found out about the cohort is added to `settings`, which are those of `prepare`.
    """
    location = data.location(plan.config.data_dir)
    if isinstance(data, Sleep) and data.otherwise and not location.exists():
        plan.warnings.append(f"{data.name} is Sleep-EDF, as {location} is absent.")
        data = data.as_sleep_edf()
        settings |= data.spec("backbone", "optional")
    if isinstance(data, SleepEdf):
        keys = _add_sleep_edf(plan, data)
    elif isinstance(data, SimulatedSleep):
        keys = _add_simulated(plan, data)
    else:
        cohort = find_cohort(location)
        problems = [f"{each.name}: {each.problem}" for each in cohort.recordings if each.problem]
        check_usable(problems, len(cohort.recordings), data.on_error)
        settings["unused"] = listing(f"{name} ({why})" for name, why in cohort.unused.items())
        keys = [_add_own(plan, data, recording) for recording in cohort.recordings]
    parts = [paths.part("recording", "epochs").format(key=key) for key in keys]
    return parts, len(parts) * NIGHT_MEGABYTES.get(data.features, 0.03)


def add_sleep(plan: Plan) -> None:
    """What the report shows of nights, and the technician's worklists."""
    names = [data.name for data in plan.config.datasets if isinstance(data, Nights)]
    worklists = {}
    for name in names:
        key, inputs = paths.slug(name), {"dataset": plan.prepared(name)}
        plan.add("stage_features", key, {}, inputs, megabytes=plan.megabytes[name])
        plan.add_rows("stage_features", "stage_features", key, public=False)
        if predictions := _first_part(plan, "score", "predictions", name):
            nights = plan.jobs["prepare"][key].inputs["parts"]
            plan.add("timelines", key, {}, {"predictions": predictions, "nights": nights})
            plan.add_rows("timelines", "timelines", key, public=False)
        if review := _first_part(plan, "review", "review", name):
            plan.add("worklist", key, {}, inputs | {"review": review})
            worklists[name] = WORKLISTS.format(key=key)
    plan.exports += worklists.values()
    if names:
        tables = ["recordings", "stage_features", "timelines", "classifiers"]
        plan.add_section("sleep", tables, {"worklists": worklists})


def _first_part(plan: Plan, rule: str, table: str, name: str) -> str | None:
    """The file of `table` from the first run that is tested on a data set."""
    keys = (k for k, job in plan.jobs[rule].items() if job.inputs["dataset"] == plan.prepared(name))
    return next((paths.part(rule, table).format(key=key) for key in keys), None)


def _add_own(plan: Plan, data: Sleep, recording: Recording) -> str:
    fingerprint, _ = files_digest(file for file in recording.files if file.is_file())
    return _add_recording(plan, data, recording, {"fingerprint": fingerprint}, {})


def _add_simulated(plan: Plan, data: SimulatedSleep) -> list[str]:
    key = paths.slug(data.name)
    plan.add("simulate_nights", key, {"nights": data.nights, "seed": plan.config.seed})
    folder = SIMULATED.format(key=key)
    recordings = simulated_cohort(folder, data.nights)
    return [_add_recording(plan, data, each, {}, {"made": folder}) for each in recordings]


def _add_sleep_edf(plan: Plan, data: SleepEdf) -> list[str]:
    """Only mne knows the files' names, so a recording's path is the folder that holds them."""
    folder, keys = data.location(plan.config.data_dir), []
    plan.places[data.kind] = str(folder)
    for subject, night in sleep_edf.available(data.subjects, data.nights):
        recording = Recording(f"SC4{subject:02}{night}", folder, None, f"SC4{subject:02}")
        key, which = f"{data.kind}/{recording.name}", {"sleep_edf": [subject, night]}
        fetching = {"module": sleep_edf.__name__, "place": data.kind}
        plan.add("fetch", key, fetching | which, imports=[sleep_edf.__name__])
        inputs = {"made": paths.FETCHED.format(key=key)}
        keys.append(_add_recording(plan, data, recording, which, inputs))
    return keys


def _add_recording(
    plan: Plan, data: Nights, recording: Recording, settings: dict[str, Any], inputs: Inputs
) -> str:
    """Its settings say nothing of other recordings, so that a new night reruns none of them."""
    key = f"{paths.slug(data.name)}/{paths.slug(recording.name)}"
    places = {f"recordings/{key}/{index}": str(file) for index, file in enumerate(recording.files)}
    plan.places |= places
    settings = settings | {name: value for name, value in data.spec().items() if name in READING}
    settings |= {
        "dataset": data.name,
        "recording": recording.name,
        "subject": recording.subject,
        "channel": recording.channel or data.channel,
        "metadata": recording.metadata,
        "problem": recording.problem,
        "places": list(places),
    }
    plan.add("recording", key, settings, inputs)
    plan.add_rows("recordings", "recording", key)
    return key
