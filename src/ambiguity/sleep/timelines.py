"""The test nights beside their predictions: epoch by epoch, summed up, and as traces of EEG."""

from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.models.samples import read_samples
from ambiguity.sleep.epochs import COLUMNS, Part
from ambiguity.sleep.extent import too_little
from ambiguity.sleep.recording import located
from ambiguity.sleep.signals.recordings import read_recording
from ambiguity.sleep.specs import TimelinesSpec
from ambiguity.sleep.stages import ALL_STAGES, UNSCORED
from ambiguity.sleep.statistics import SleepStatistics, sleep_statistics, statistic_ranges

MOST_NIGHTS = 24  # each adds about 0.2 MB to the page
TRACES = 6
LEADING = 3  # stages that a trace names
STATISTICS = dict.fromkeys(["run", "dataset", "recording", "subject", "source"], "str")
STATISTICS |= {field.name: "float" for field in fields(SleepStatistics)}
RANGED = [field.name for field in fields(SleepStatistics)][1:-1]  # all but the time that is known
STATISTICS |= {f"{name}_{end}": "float" for name in RANGED for end in ("low", "high")}


def write_timelines(
    spec: TimelinesSpec,
    predictions: list[Path],
    samples: list[Path],
    review: Path,
    dataset: Path,
    nights: list[Path],
    timelines: Path,
    confusions: Path,
    traces: Path,
    statistics: Path,
) -> None:
    """`predictions` are of every run. The report shows the first, whose `samples` these are."""
    parts = {part.spec.recording: part for part in map(Part, nights)}
    data = Dataset(dataset)
    rows = [
        row for file in predictions for row in _statistics(storage.read_table(file), parts, data)
    ]
    summed = pd.DataFrame(rows, columns=list(STATISTICS)).assign(dataset=spec.dataset)
    storage.write_table(statistics, summed.astype(STATISTICS))

    table = storage.read_table(predictions[0])
    about = {"dataset": spec.dataset, "name": table["name"].iloc[0], "run": table["run"].iloc[0]}
    score = _referral_score(predictions[0])
    epochs = _timelines(table, score, parts)
    # Only the nights that a run is trained on have a worklist.
    listed = storage.read_table(review)["id"] if table["dataset"].iloc[0] == spec.dataset else []
    for path, shown in [
        (timelines, epochs.assign(listed=epochs["id"].isin(listed))),
        (confusions, _confusions(table, parts)),
        (traces, _traces(table, score, parts, samples, data)),
    ]:
        storage.write_table(path, shown.assign(**about))


def _referral_score(predictions: Path) -> str:
    """The score that the run's rule uses, or plain confidence for a run without a rule."""
    rule = storage.read_metadata(predictions)["tested"]["rule"]
    return rule["referral_score"] if rule else "doubt"


def _statistics(
    table: pd.DataFrame, parts: dict[str, Part], data: Dataset
) -> list[dict[str, object]]:
    """Of the nights that are tested as a whole, as all are unless the split is by epoch."""
    rows = []
    for name, tested in table.groupby("recording", sort=False):
        part = parts[name]
        if len(tested) < (part.summary.used or 0):
            continue
        predicted = part.epochs["id"].map(tested.set_index("id")["predicted"])
        keys = {"run": tested["run"].iloc[0], "recording": name, "subject": part.spec.subject}
        hypnograms = {"scored": part.epochs["label"]}
        if not too_little(part.summary.extent, data.layout.least_extent):
            hypnograms["predicted"] = predicted
        for source, stages in hypnograms.items():
            hypnogram = stages.fillna(UNSCORED).to_numpy("U4")
            summed = sleep_statistics(
                part.epochs["onset"].to_numpy(), hypnogram, data.layout.epoch_seconds
            )
            ranges = _ranges(part, tested, summed) if source == "predicted" else {}
            rows.append(keys | {"source": source} | asdict(summed) | ranges)
    return rows


def _ranges(part: Part, tested: pd.DataFrame, predicted: SleepStatistics) -> dict[str, float]:
    """They hold the `predicted` values. An artefact that was scored is like the epochs around."""
    epochs = part.epochs
    probabilities = (
        tested.set_index("id")
        .filter([f"p_{stage}" for stage in ALL_STAGES])
        .rename(columns=lambda name: name[2:])
    )
    probabilities = probabilities.reindex(epochs["id"]).interpolate(limit_direction="both")
    probabilities[epochs["label"].isna().to_numpy()] = np.nan
    ends = statistic_ranges(epochs["onset"].to_numpy(), probabilities, part.summary.epoch_seconds)
    own = pd.Series(asdict(predicted))
    low, high = np.fmin(ends.loc["low"], own), np.maximum(ends.loc["high"], own)
    return {
        f"{name}_{end}": values[name]
        for name in RANGED
        for end, values in [("low", low), ("high", high)]
    }


def _timelines(table: pd.DataFrame, score: str, parts: dict[str, Part]) -> pd.DataFrame:
    names = table["recording"].unique()
    shown = [
        part.epochs[[*COLUMNS, "artefact"]].assign(
            spectrogram=list(part.array("spectrogram")),
            start=part.summary.start,
            seconds=part.summary.epoch_seconds,
        )
        for part in (parts[name] for name in names[:MOST_NIGHTS])
    ]
    predicted = table[["id", "predicted"]].assign(score=table[score])
    epochs = pd.concat(shown).merge(predicted, how="left", on="id")
    return epochs.assign(referral_score=score, test_nights=len(names))


def _confusions(table: pd.DataFrame, parts: dict[str, Part]) -> pd.DataFrame:
    """How many `epochs` of each subject have each pair of a scored and a predicted stage."""
    subjects = table["recording"].map({name: part.spec.subject for name, part in parts.items()})
    pairs = table[["label", "predicted"]].assign(subject=subjects)
    counts = pairs.value_counts(sort=False).reset_index(name="epochs")
    return counts.assign(method=table["method"].iloc[0], by_subject=table["group"].notna().all())


def _traces(
    table: pd.DataFrame, score: str, parts: dict[str, Part], samples: list[Path], data: Dataset
) -> pd.DataFrame:
    """The most doubtful epochs, each with the EEG from the epoch before it to the one after."""
    chosen = table.nlargest(TRACES, score)[COLUMNS]
    chosen.index = pd.Index(data.rows["id"]).get_indexer(chosen["id"])
    details = _leading_stages(samples, chosen.index.to_numpy())
    for name, epochs in chosen.groupby("recording"):
        spec, seconds = parts[name].spec, parts[name].summary.epoch_seconds
        channel = read_recording(located(spec).path, spec.channel).channel
        for row, onset in epochs["onset"].items():
            details[row] |= {
                "eeg": channel.excerpt(onset - seconds, 3 * seconds).astype(np.float32),
                "unit": channel.unit,
                "seconds": seconds,
            }
    return chosen.join(pd.DataFrame.from_dict(details, orient="index"))


def _leading_stages(samples: list[Path], wanted: np.ndarray) -> dict[int, dict[str, object]]:
    classes = np.array(storage.read_metadata(samples[0])["classes"])
    found: dict[int, dict[str, object]] = {}
    for rows, batch in (pair for file in samples for pair in read_samples(file)):
        for place in np.flatnonzero(np.isin(rows, wanted)):
            order = np.argsort(-batch.mean[place], kind="stable")[:LEADING]
            found[rows[place]] = {
                "leading": classes[order].tolist(),
                "probabilities": batch.mean[place, order].tolist(),
            }
    return found
