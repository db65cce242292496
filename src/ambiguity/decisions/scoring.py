"""The jobs that make a run's decider and judge it: on its own data set, and on further ones."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, counted
from ambiguity.datasets.breakdown import as_subgroups, by_columns
from ambiguity.datasets.dataset import Dataset, class_called, metadata_name
from ambiguity.datasets.given import check_order
from ambiguity.datasets.splits import Provenance, group_codes
from ambiguity.decisions import outcomes
from ambiguity.decisions.calibrating import calibrated
from ambiguity.decisions.classes import class_table
from ambiguity.decisions.decider import Decider, Sampling
from ambiguity.decisions.explainer import Explainer, some_of
from ambiguity.decisions.outcomes import JudgedAtHome, JudgedElsewhere, Performance, Tested
from ambiguity.decisions.points import Point, operating_points
from ambiguity.decisions.predictions import (
    as_arrays,
    probabilities_of,
    rankings,
    read_predictions,
    summary,
)
from ambiguity.decisions.roles import Roles, assign_roles
from ambiguity.decisions.safeguards import Safeguards, some_rows
from ambiguity.decisions.specs import ElsewhereSpec, RuleSpec, RunKeys, ScoreSpec
from ambiguity.figures.words import percent, whole_percent
from ambiguity.methods.intervals import proportion
from ambiguity.methods.referral.costs import Costs
from ambiguity.methods.scoring.scores import suitable_bins
from ambiguity.models.kinds import KINDS
from ambiguity.models.samples import passes_in
from ambiguity.models.trained import StoredInputs, Trained, with_splits_of
from ambiguity.workflow import paths

MOST_CLASSES = 20  # whose probabilities the table `predictions` has
# Of the columns that may hold nothing but nulls in a run, and must still merge with other runs'.
TYPES = dict.fromkeys(["rare_class", "risk_by_class", "costs"], "str") | {"dropout": "float"}


def score(
    spec: ScoreSpec,
    model: Path,
    backbone: Path | None,
    dataset: Path,
    samples: list[Path],
    folds: list[Path],
    out: Path,
    tables: list[Path],
) -> None:
    """`samples` are of the run's own model, and `folds` of its folds' models."""
    data = Dataset(dataset)
    passes = max(map(passes_in, samples))
    sampling = Sampling(passes, spec.bins or suitable_bins(passes), spec.keys.seed)
    weights = storage.read_tensors(backbone)[0] if backbone else {}
    trained = Trained.load(model)
    decider = Decider(trained, sampling, Safeguards(trained.layout), backbone=weights)

    def read(costs: Costs) -> list[pd.DataFrame]:
        """Rows from earlier results only teach."""
        first = Provenance.of(data.facts).earlier_rows
        files = [each for each in (samples, folds) if each]
        return [read_predictions(each, data, sampling.bins, costs).loc[first:] for each in files]

    predictions = read(decider.costs)
    taught = _taught(decider, dataset)
    roles = assign_roles(data, taught, *predictions)
    if roles.reported.empty:
        raise InputError(f"{data.name} has no labelled row in its test split.")
    classes = trained.classes
    if taught.empty and not data.has_answers:  # it came trained, with the classes in its own order
        own = predictions[0]
        check_order(_probabilities(decider, own), data.labels(classes)[own.index], classes)
    decider = _with_explainer(decider, data, roles.reported)
    if not spec.rule:
        decider.save(out)
        empty = {name: pd.DataFrame() for name in ("operating_points", "subgroups", "classes")}
        _write(tables, spec, decider, data, roles.reported, None, len(folds) or 1, empty)
        return

    asked = _with_own_names(spec.rule, data)
    if asked.costs or asked.recalibrate:
        decider = _with_costs(decider, asked.costs, roles.calibrating, data)
        predictions = read(decider.costs)
    decider, roles = _with_checks(decider, data, taught, predictions)
    decider, table = calibrated(decider, roles, asked, data)
    decider.save(out)

    judged = outcomes.at_home(decider, roles, table, data)
    by = by_columns(data, spec.by).loc[table.index]
    columns = {name: as_subgroups(values) for name, values in by.items()}
    if Provenance.of(data.facts).given_test and not Provenance.of(data.facts).by_time:
        columns = {"split": data.rows["split"][table.index]} | columns
    points = operating_points(decider, roles, table)
    found = {
        "operating_points": pd.DataFrame([point.columns() for point in points]),
        "subgroups": outcomes.subgroups(table, {"label": table["label"]} | columns),
        "classes": class_table(decider, table),
    }
    _write(tables, spec, decider, data, table, judged, len(folds) or 1, found, points)
    if paths.SHOWS_ANSWERS in os.environ:
        print(_first_answer(spec.keys, table, judged, data))


def score_elsewhere(
    spec: ElsewhereSpec,
    decider: Path,
    own_dataset: Path,
    dataset: Path,
    samples: list[Path],
    tables: list[Path],
) -> None:
    """The rows are decided as `predict` would decide them, with and without `--ignore-shift`."""
    stored = Decider.load(decider)
    data = Dataset(dataset)
    table = read_predictions(samples, data, stored.sampling.bins, stored.costs)
    layout = stored.trained.layout
    judged = None
    if stored.rule:
        table = table.assign(unfamiliar_because=_reasons(stored, data, table.index))
    some = table.iloc[some_rows(len(table), layout)]
    blocks = StoredInputs(data, some.index.to_numpy(), layout).blocks()
    rows = as_arrays(some, stored.trained.classes)
    if stored.rule and (shift := stored.shift(blocks, rows, group_codes(some))):
        regardless = stored.decided(table)
        table = stored.decided(table, shift)
        judged = outcomes.elsewhere(stored, table, regardless, shift, Dataset(own_dataset))
    _write(tables, spec, stored, data, table, judged, 1, {})


def _first_answer(keys: RunKeys, table: pd.DataFrame, rule: JudgedAtHome, data: Dataset) -> str:
    """For those who wait for the report."""
    footing = "with a promise" if rule.promised else "by estimate"
    decides = f"{whole_percent(rule.accepted)} of them, {footing}" if rule.accepted else "none"
    return (
        f"{paths.slug(keys.name)} is right on {percent(table['correct'].mean())} of "
        f"{counted(len(table), data.nature.case)}, and decides {decides}."
    )


def _taught(decider: Decider, dataset: Path) -> pd.Index:
    """The rows that the model has learnt from."""
    trained = decider.trained
    rows = with_splits_of(trained.spec, dataset).split("train", "validation")
    return pd.Index(rows if trained.facts.train_size else rows[:0])


def _with_explainer(decider: Decider, data: Dataset, predictions: pd.DataFrame) -> Decider:
    some = predictions.iloc[some_of(len(predictions), data.layout)]
    rows, probabilities = some.index.to_numpy(), _probabilities(decider, some)
    explainer = Explainer.fit(data, rows, probabilities)
    if explainer and KINDS[decider.trained.spec.method].reads_given:
        explainer, _ = explainer.mimicking(data.inputs(rows), probabilities)
    return replace(decider, explainer=explainer)


def _with_own_names(spec: RuleSpec, data: Dataset) -> RuleSpec:
    def named(numbers: dict[str, float]) -> dict[str, float]:
        return {class_called(name, data.classes, data.name): numbers[name] for name in numbers}

    risk = replace(spec.risk, by_class=named(spec.risk.by_class))
    return replace(spec, risk=risk, costs=named(spec.costs))


def _with_costs(
    decider: Decider, costs: dict[str, float], calibrating: pd.DataFrame, data: Dataset
) -> Decider:
    classes = decider.trained.classes
    by_class = [costs.get(name, 1.0) for name in classes]
    labels = data.labels(classes)[calibrating.index]
    return replace(decider, costs=Costs.fit(by_class, _probabilities(decider, calibrating), labels))


def _with_checks(
    decider: Decider, data: Dataset, taught: pd.Index, predictions: list[pd.DataFrame]
) -> tuple[Decider, Roles]:
    """The checks on new data, and the roles of predictions that say which rows are unfamiliar."""
    usual = np.union1d(taught, data.split("train", "validation")).astype(int)
    usual = usual[usual >= Provenance.of(data.facts).earlier_rows]
    unseen = assign_roles(data, taught, *predictions).unseen
    safeguards, reasons = Safeguards.fit(decider.trained, data, usual, unseen)
    decider = replace(decider, safeguards=safeguards)
    others = predictions[0].index.union(predictions[-1].index).difference(reasons.index)
    reasons = pd.concat([reasons, _reasons(decider, data, others)])
    marked = [each.assign(unfamiliar_because=reasons) for each in predictions]
    return decider, assign_roles(data, taught, *marked)


def _reasons(decider: Decider, data: Dataset, rows: pd.Index) -> pd.Series:
    layout = decider.trained.layout
    reasons = pd.Series("", rows, dtype="str")
    for start in range(0, len(rows), layout.batch_rows):
        some = rows[start : start + layout.batch_rows]
        inputs = StoredInputs(data, some.to_numpy(), layout)[:]
        reasons[some] = decider.safeguards.unfamiliar_because(
            inputs, data.texts.loc[some, layout.texts]
        )
    return reasons


def _probabilities(decider: Decider, predictions: pd.DataFrame) -> np.ndarray:
    return probabilities_of(predictions, len(decider.trained.classes))


def _write(
    files: list[Path],
    spec: ScoreSpec | ElsewhereSpec,
    decider: Decider,
    data: Dataset,
    predictions: pd.DataFrame,
    judged: JudgedAtHome | JudgedElsewhere | None,
    folds: int,
    further: dict[str, pd.DataFrame],
    points: Sequence[Point] = (),
) -> None:
    """Each table carries `Tested` as itself, for the page."""
    table = predictions.drop(columns="probabilities")
    if len(classes := decider.trained.classes) <= MOST_CLASSES:
        table[[f"p_{name}" for name in classes]] = _probabilities(decider, predictions)
    table.insert(table.columns.get_loc("label") + 1, "split", data.rows["split"])
    facts = decider.trained.facts
    keys = spec.keys if facts.takes_dropout else replace(spec.keys, dropout=None)
    _, fewest_errors, most_errors = proportion(~table["correct"].to_numpy(), group_codes(table))
    performance = Performance(
        **asdict(keys),
        train_size=facts.train_size,
        epochs=facts.epochs,
        trained_on=facts.trained_on,
        passes=decider.sampling.passes,
        bins=decider.sampling.bins,
        folds=folds,
        **summary(table),
        accuracy_low=1 - most_errors,
        accuracy_high=1 - fewest_errors,
        test_split_accuracy=table["correct"][table["split"] == "test"].mean(),
        unknown_labels=int((~table["label"].isin(decider.trained.classes)).sum()),
    )
    tested = Tested(performance, judged)
    metadata = _metadata(data, spec.by, taken={*table, *asdict(keys)})
    tables = {
        "predictions": table.join(metadata),
        "uncertainty": pd.DataFrame([tested.columns()]).drop(columns=list(asdict(keys))),
        "rankings": rankings(table),
    }
    for file in files:
        frame = (tables | further)[file.stem]
        shown = {"points": list(points)} if file.stem == "uncertainty" else {}
        storage.write_table(file, _named(keys, frame), {"settings": spec, "tested": tested} | shown)


def _metadata(data: Dataset, names: list[str], taken: set[str]) -> pd.DataFrame:
    """The data set's metadata and the `by` columns, under names that no result column has."""
    by = by_columns(data, names)
    columns = data.rows[data.metadata]
    columns = columns.join(by[[name for name in by if metadata_name(name) not in columns]])
    reserved = taken | {"refer", "refer_reason", "unfamiliar_because", "prediction_set"}
    return columns.rename(columns=lambda name: metadata_name(name, reserved))


def _named(keys: RunKeys, frame: pd.DataFrame) -> pd.DataFrame:
    named = pd.DataFrame(asdict(keys), frame.index).join(frame)
    return named.astype({name: kind for name, kind in TYPES.items() if name in named})
