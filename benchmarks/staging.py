"""How well `analyze` and `predict` stage a subject whom they have not seen, beside YASA alone.

python -m benchmarks.staging NIGHTS [VARIANT ...], with a folder or a sheet of scored nights.
It also shows what artefact and hours of wake do to the other epochs, and what becomes of clips.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import edfio
import mne
import numpy as np
import pandas as pd
import yaml
import yasa
from sklearn.metrics import accuracy_score, cohen_kappa_score, recall_score

from ambiguity import Night, Results, analyze, read_night
from ambiguity.commands.drafting import Options, draft_config
from ambiguity.sleep.cohorts.cohort import Recording, find_cohort
from ambiguity.sleep.stages import STAGES, UNSCORED
from benchmarks.commands import measure_run
from benchmarks.sizes import each_of, sized

# The keys that each changes in the data set that `analyze` writes.
VARIANTS = {
    "default": {},
    "bands": {"stager": None},
    "autocorrelation": {"stager": None, "features": "autocorrelation"},
    "fourier": {"stager": None, "features": "fourier"},
}
ARTEFACTS = {"10 min at the rail": 20, "1 h of mains and noise": 120}  # epochs
STEP = sized(120, 1000)  # epochs from one place of an artefact to the next
HELD_OUT = sized(slice(None), slice(-1, None))  # which of the nights, each in turn
SHORTEST_NIGHT = 600  # epochs; of a shorter one, an hour is too large a part
ADDED_HOURS = sized((0, 3, 14), (0,))  # of the night's own wake, half before it and half after
CLIPS = {"5 min of N3": ("N3", 10), "30 min of wake": ("W", 60), "2 h of wake": ("W", 240)}


def usable(night: Night) -> np.ndarray:
    return (night.stages != UNSCORED) & (night.artefacts == "")


def trained(recordings: list[Recording], keys: dict, folder: Path) -> Results:
    folder.mkdir()
    sheet = folder / "nights.csv"
    rows = [(each.path, each.hypnogram, each.subject) for each in recordings]
    pd.DataFrame(rows, columns=["recording", "hypnogram", "subject"]).to_csv(sheet, index=False)
    if not keys:
        return analyze(sheet, out=folder / "results")
    config = yaml.safe_load(draft_config(sheet, Options()).text)
    config["datasets"][0] |= keys
    measure_run(config, folder, "tables/uncertainty.arrow")
    return Results(folder)


def predicted(results: Results, night: Night, epochs: np.ndarray, folder: Path) -> pd.DataFrame:
    """For these epochs as a recording like the night's, with a row for each, even a flat one."""
    unit = "" if any("no unit" in note for note in night.notes) else "uV"
    signal = edfio.EdfSignal(epochs.ravel(), night.rate, label="EEG", physical_dimension=unit)
    edfio.Edf([signal]).write(folder / "new.edf")
    table = results.predict(folder / "new.edf")
    return table.set_index("onset").reindex(30.0 * np.arange(len(epochs)))


def by_yasa(night: Night) -> np.ndarray:
    """As a careful user would run it, who scales an uncalibrated night by hand."""
    factor = 20 / np.median(night.epochs[~night.flat].std(axis=1)) if night.notes else 1
    channels = mne.create_info(["EEG"], night.rate, "eeg")
    raw = mne.io.RawArray(night.epochs.reshape(1, -1) * factor / 1e6, channels, verbose="error")
    stages = yasa.SleepStaging(raw, "EEG").predict().proba.idxmax(axis=1)
    return stages.replace("WAKE", "W").to_numpy()


def spoilt(night: Night, artefact: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The epochs with the artefact at each place in turn, and which of them are untouched."""
    rng = np.random.default_rng(0)
    count = ARTEFACTS[artefact]
    size = np.median(night.epochs.std(axis=1))
    seconds = np.arange(count * night.epochs.shape[1]).reshape(count, -1) / night.rate
    if "rail" in artefact:
        signal = 25 * size * np.sign(np.sin(2 * np.pi * 0.2 * seconds))
    else:
        signal = 5 * size * np.sin(2 * np.pi * 50 * seconds + 1)
        signal += rng.normal(scale=size / 3, size=seconds.shape)
    for first in range(0, len(night.epochs) - count, STEP):
        rows = first + np.arange(count)
        epochs = night.epochs.copy()
        epochs[rows] = signal
        untouched = usable(night)
        untouched[rows] = False
        yield epochs, untouched


def amid_wake(results: Results, night: Night, hours: int, folder: Path) -> np.ndarray:
    """The stages that the night's own epochs get within a longer recording."""
    wake = night.epochs[usable(night) & (night.stages == "W")]
    half = wake[np.arange(60 * hours) % len(wake)]
    table = predicted(results, night, np.vstack([half, night.epochs, half]), folder)
    return table["predicted"].to_numpy()[len(half) :][: len(night.epochs)]


def print_agreement(name: str, nights: list[Night], stages: list[np.ndarray]) -> None:
    truth = np.hstack([night.stages[usable(night)] for night in nights])
    found = np.hstack([own[usable(night)] for own, night in zip(stages, nights, strict=True)])
    recalls = recall_score(truth, found, labels=list(STAGES), average=None)
    by_stage = ", ".join(f"{s} {recall:.2f}" for s, recall in zip(STAGES, recalls, strict=True))
    accuracy = accuracy_score(truth, found)
    kappa = cohen_kappa_score(truth, found)
    print(f"{name}: {len(truth):,} epochs, accuracy {accuracy:.3f}, κ {kappa:.3f}; {by_stage}")


def judge(variant: str, recordings: list[Recording], nights: list[Night], folder: Path) -> None:
    stages = []
    changed = defaultdict(list)
    clips = defaultdict(list)
    nights = nights[HELD_OUT]
    for number, (recording, night) in enumerate(zip(recordings[HELD_OUT], nights, strict=True)):
        others = [each for each in recordings if each.subject != recording.subject]
        results = trained(others, VARIANTS[variant], folder / f"{variant}-{number}")
        whole = results.predict(recording.path).set_index("onset").reindex(night.onsets)
        stages.append(whole["predicted"].to_numpy())
        unfamiliar = whole["refer_reason"][usable(night)] == "unfamiliar"
        clips["the whole night"].append(unfamiliar.mean())
        for hours in ADDED_HOURS if len(night.epochs) >= SHORTEST_NIGHT else ():
            found = amid_wake(results, night, hours, folder)
            print_agreement(f"  {recording.name} with {hours} h of wake", [night], [found])
        for artefact in ARTEFACTS if len(night.epochs) >= SHORTEST_NIGHT else ():
            for epochs, untouched in spoilt(night, artefact):
                after = predicted(results, night, epochs, folder)["predicted"].to_numpy()
                changed[artefact].append(np.mean((after != stages[-1])[untouched]))
        for clip, (stage, count) in CLIPS.items():
            epochs = night.epochs[usable(night) & (night.stages == stage)][:count]
            if len(epochs) == count:
                table = predicted(results, night, epochs, folder)
                clips[clip].append(np.mean(table["refer_reason"] == "unfamiliar"))
    print_agreement(variant, nights, stages)
    for artefact, shares in changed.items():
        print(f"  {artefact}: changes {np.mean(shares):.1%}, at most {max(shares):.1%}")
    for clip, shares in clips.items():
        print(f"  {clip}: unfamiliar {', '.join(f'{share:.0%}' for share in shares)}", flush=True)


def main(path: Path, variants: list[str]) -> None:
    warnings.simplefilter("ignore")
    recordings = find_cohort(path.resolve()).recordings
    nights = [read_night(each.path, each.hypnogram, channel=each.channel) for each in recordings]
    print_agreement("YASA", each_of(nights), list(map(by_yasa, each_of(nights))))
    with TemporaryDirectory() as folder:
        for variant in variants or VARIANTS:
            judge(variant, recordings, nights, Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
