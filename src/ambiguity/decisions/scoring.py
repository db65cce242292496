"""The jobs that make a run's decider and validate it: on its own data set, and on further ones."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import counted
from ambiguity.core import evaluation
from ambiguity.core.calibration import calibrate, case_pooling, reported
from ambiguity.core.cases import by_case, by_row
from ambiguity.core.decider import Decider, Sampling
from ambiguity.core.evaluation import RunSummary
from ambiguity.core.explainer import Explainer
from ambiguity.core.gallery import Gallery
from ambiguity.core.predictions import LabelledPredictions, Outcomes, predictions_for
from ambiguity.core.safeguards import check_stored_rows, compared_rows
from ambiguity.datasets.breakdown import by_columns
from ambiguity.datasets.dataset import Dataset, metadata_name
from ambiguity.datasets.findings import with_model_figures
from ambiguity.datasets.found import Found
from ambiguity.datasets.given import check_order
from ambiguity.decisions.breakdowns import class_table, subgroup_table
from ambiguity.decisions.points import OperatingPoint, operating_points
from ambiguity.decisions.specs import ExternalSpec, ScoreSpec
from ambiguity.figures.words import percent, whole_percent
from ambiguity.methods.scoring.scores import default_bins
from ambiguity.models.samples import passes_in, read_samples
from ambiguity.models.trained import StoredInputs, Trained
from ambiguity.models.validation import as_split_for, as_trained_on
from ambiguity.workflow import paths

MOST_CLASSES = 20  # whose probabilities the table `predictions` has
# Of the columns that may hold nothing but nulls in a run, and must still merge with other runs'.
TYPES = dict.fromkeys(["rare_class", "risk_by_class", "only", "costs", "prediction_set"], "str")
TYPES["dropout"] = "float"


def score(
    spec: ScoreSpec,
    model: Path,
    backbone: Path | None,
    dataset: Path,
    samples: list[Path],
    folds: list[Path],
    found: Path,
    out: Path,
    tables: list[Path],
    pitfalls: Path,
) -> None:
    """`samples` are of the run's own model, and `folds` of its folds' models.

    `pitfalls` are those that were `found` in the data set, with this model's figures for its sites.
    """
    trained = Trained.load(model)
    data = as_split_for(Dataset(dataset), trained.spec)
    passes = max(map(passes_in, samples + folds))
    sampling = Sampling(passes, spec.bins or default_bins(passes), spec.keys.seed)
    batches = chain.from_iterable(map(read_samples, samples + folds))
    predictions = predictions_for(data, trained, batches, sampling.bins)
    if not trained.facts.train_size and not data.has_answers:  # it has its own order of classes
        check_order(predictions.probabilities, predictions.labels, trained.classes)
    if spec.per:
        sampling = replace(sampling, cases=case_pooling(trained, data, predictions, spec.per))
    shown = reported(trained, data, predictions)
    decider = Decider(
        trained,
        sampling,
        backbone=storage.read_tensors(backbone)[0] if backbone else {},
        explainer=Explainer.fit(trained, data, shown.rows, shown.probabilities),
        gallery=Gallery.of(as_trained_on(data, trained.spec)),
    )
    shown = by_case(shown, data, sampling.cases)
    if not spec.rule:
        decider.save(out)
        run = evaluation.performance(spec.keys, decider, data, shown, len(folds) or 1)
        _write(tables, spec, RunSummary(run, None), _prediction_tables(spec, data, shown))
        _write_pitfalls(pitfalls, found, data, run)
        return

    calibrated = calibrate(decider, data, predictions, spec.rule)
    decider, outcomes = calibrated.decider, calibrated.outcomes
    decider.save(out)
    summary = RunSummary(
        evaluation.performance(spec.keys, decider, data, outcomes.predictions, len(folds) or 1),
        evaluation.internal_validation(calibrated, data),
    )
    points = operating_points(calibrated)
    frames = _prediction_tables(spec, data, outcomes) | {
        "operating_points": pd.DataFrame([point.columns() for point in points]),
        "subgroups": subgroup_table(outcomes, data, spec.by),
        "classes": class_table(outcomes, decider),
    }
    if data.has_answers and not decider.recalibration:  # cross-fitting blurs their own order
        frames["rankings"] = evaluation.rankings(shown)
    _write(tables, spec, summary, frames, points)
    _write_pitfalls(pitfalls, found, data, summary.run)
    if paths.SHOWS_ANSWERS in os.environ:
        print(_first_answer(summary, data))


def score_external(
    spec: ExternalSpec,
    decider: Path,
    own_dataset: Path,
    dataset: Path,
    samples: list[Path],
    tables: list[Path],
) -> None:
    """A further test set is decided as `predict` decides it, with and without `--ignore-shift`."""
    stored = Decider.load(decider)
    data = Dataset(dataset)
    batches = chain.from_iterable(map(read_samples, samples))
    predictions = predictions_for(data, stored.trained, batches, stored.sampling.bins)
    cases = stored.sampling.cases
    of_rows, predictions = predictions, stored.recalibrated(by_case(predictions, data, cases))
    run = evaluation.performance(spec.keys, stored, data, predictions)
    if not stored.batch_check:
        _write(tables, spec, RunSummary(run, None), _prediction_tables(spec, data, predictions))
        return

    because = ruled_out = data.unfamiliar[of_rows.rows]
    if stored.row_check:
        checked = of_rows if cases else predictions
        found = check_stored_rows(stored.row_check, stored.check_of_outputs, data, checked)
        because = np.where(ruled_out == "", found, ruled_out)
    because = by_case(replace(of_rows, unfamiliar_because=because), data, cases).unfamiliar_because
    predictions = replace(predictions, unfamiliar_because=because)
    of_rows = by_row(predictions, of_rows.rows, data, cases)
    compared = of_rows[compared_rows(ruled_out, stored.trained.layout)]
    inputs = StoredInputs(data, compared.rows, stored.trained.layout)
    blocks = inputs.blocks() if len(inputs) else [inputs[:]]
    shift = stored.batch_check(blocks, compared, _batch_groups(data, compared))
    outcomes = Outcomes(predictions, stored.decide(predictions, shift))
    rule = evaluation.external_validation(stored, outcomes, shift, Dataset(own_dataset))
    _write(tables, spec, RunSummary(run, rule), _prediction_tables(spec, data, outcomes))


def _write_pitfalls(file: Path, found: Path, data: Dataset, run: evaluation.Performance) -> None:
    table = with_model_figures(
        storage.read_table(found), Found.of(data.settings), run.accuracy, run.new_site_accuracy
    )
    storage.write_table(file, table, {"settings": data.settings})


def _batch_groups(data: Dataset, compared: LabelledPredictions) -> np.ndarray | None:
    """The series or groups that the check of a batch goes by, if the test set names any."""
    if data.nature.series:
        return pd.factorize(data.rows[data.nature.series])[0][compared.rows]
    if data.facts.get("is_one_group"):
        return np.zeros(len(compared), int)
    return compared.units if data.rows["group"].notna().any() else None


def _first_answer(summary: RunSummary, data: Dataset) -> str:
    """A line for those who wait for the report."""
    run, rule = summary.run, summary.rule
    assert rule
    footing = "with a promise" if rule.promised else "by estimate"
    if rule.is_kept_on_average:
        footing = "keeping the risk on average"
    decides = f"{whole_percent(rule.accepted)} of them, {footing}" if rule.accepted else "none"
    words = (
        f"{paths.slug(run.name)} is right on {percent(run.accuracy)} of "
        f"{counted(run.test_size, data.nature.case)}, and decides {decides}."
    )
    if math.isnan(run.new_site_accuracy):
        return words
    span = f"{percent(run.new_site_accuracy_low)} to {percent(run.new_site_accuracy_high)}"
    return f"{words} For a new group, it is right on {percent(run.new_site_accuracy)} ({span})."


def _prediction_tables(
    spec: ScoreSpec | ExternalSpec, data: Dataset, rows: Outcomes | LabelledPredictions
) -> dict[str, pd.DataFrame]:
    """The tables `predictions` and `rankings`. A run without a rule has no decisions."""
    predictions = rows.predictions if isinstance(rows, Outcomes) else rows
    keys = data.rows.loc[predictions.rows, ["id", "group", "label", "split"]]
    table = keys.join(predictions.table().drop(columns="label"))
    if isinstance(rows, Outcomes):
        table = table.assign(
            unfamiliar_because=pd.array(predictions.unfamiliar_because, dtype="str"),
            **rows.decisions.columns(predictions.classes),
        )
    if len(predictions.classes) <= MOST_CLASSES:
        table[[f"p_{name}" for name in predictions.classes]] = predictions.probabilities
    metadata = _metadata(data, spec.by, taken={*table, *asdict(spec.keys)})
    return {"predictions": table.join(metadata), "rankings": evaluation.rankings(predictions)}


def _metadata(data: Dataset, names: list[str], taken: set[str]) -> pd.DataFrame:
    """The data set's metadata and the `by` columns, under names that no result column has."""
    by = by_columns(data, names)
    columns = data.rows[data.metadata]
    columns = columns.join(by[[name for name in by if metadata_name(name) not in columns]])
    reserved = taken | {"refer", "refer_reason", "unfamiliar_because", "prediction_set"}
    return columns.rename(columns=lambda name: metadata_name(name, reserved))


def _write(
    files: list[Path],
    spec: ScoreSpec | ExternalSpec,
    summary: RunSummary,
    frames: dict[str, pd.DataFrame],
    points: Sequence[OperatingPoint] = (),
) -> None:
    """A table that is not among the `frames` is empty. Each carries the summary, for the page."""
    row = summary.columns()
    keys = {name: row.pop(name) for name in asdict(spec.keys)}
    frames = frames | {"uncertainty": pd.DataFrame([row])}
    for file in files:
        frame = frames.get(file.stem, pd.DataFrame())
        named = pd.DataFrame(keys, frame.index).join(frame)
        named = named.astype({name: kind for name, kind in TYPES.items() if name in named})
        about = {"settings": spec, "tested": summary}
        shown = {"points": list(points)} if file.stem == "uncertainty" else {}
        storage.write_table(file, named, about | shown)
