"""The jobs that make a run's decider and judge it: on its own data set, and on further ones."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.breakdown import as_subgroups, by_columns
from ambiguity.datasets.dataset import Dataset, metadata_name
from ambiguity.datasets.given import check_order
from ambiguity.datasets.splits import Provenance, group_codes
from ambiguity.decisions import outcomes
from ambiguity.decisions.decider import Decider, Safeguards, Sampling, some_rows
from ambiguity.decisions.outcomes import JudgedAtHome, JudgedElsewhere, Performance, Tested
from ambiguity.decisions.predictions import probabilities_of, rankings, read_predictions, summary
from ambiguity.decisions.rule import Roles, Rule, assign_roles, make_rule
from ambiguity.decisions.specs import ElsewhereSpec, RuleSpec, RunKeys, ScoreSpec
from ambiguity.methods.referral.rates import error_interval
from ambiguity.methods.referral.sets import set_cutoffs
from ambiguity.methods.scoring.scores import suitable_bins
from ambiguity.methods.shift.batches import Reference
from ambiguity.methods.shift.familiarity import Familiarity
from ambiguity.models.samples import passes_in
from ambiguity.models.trained import StoredInputs, Trained

# Of the columns that may hold nothing but nulls in a run, and must still merge with other runs'.
TYPES = dict.fromkeys(["rare_class", "risk_by_class"], "str") | {"dropout": "float"}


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
    decider = Decider(Trained.load(model), sampling, backbone=weights)
    own = read_predictions(samples, data, sampling.bins)
    out_of_fold = read_predictions(folds, data, sampling.bins) if folds else None
    roles = assign_roles(data, own, out_of_fold)
    if roles.reported.empty:
        raise InputError(f"{data.name} has no labelled row in its test split.")
    if not decider.trained.facts.train_size:  # it came trained, with the classes in its own order
        classes = decider.trained.classes
        check_order(_probabilities(decider, own), data.labels(classes)[own.index], classes)

    table = roles.reported
    judged = None
    points = subgroups = pd.DataFrame()
    if spec.rule:
        decider, rule, roles = _calibrated(decider, data, own, out_of_fold, spec.rule)
        table = _decided(decider, roles.reported)
        judged = outcomes.at_home(rule, roles, _decided(decider, roles.judging), data)
        points = outcomes.operating_points(roles, judged)
        by = by_columns(data, spec.by).loc[table.index]
        columns = {name: as_subgroups(values) for name, values in by.items()}
        subgroups = outcomes.subgroups(table, {"label": table["label"]} | columns)
    decider.save(out)
    found = {"operating_points": points, "subgroups": subgroups}
    _write(tables, spec, decider, data, table, judged, len(folds) or 1, found)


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
    table = read_predictions(samples, data, stored.sampling.bins)
    layout = stored.trained.layout
    some = table.iloc[some_rows(len(table), layout)]
    inputs = StoredInputs(data, some.index.to_numpy(), layout)
    shift = stored.shift(inputs.blocks(), _probabilities(stored, some), group_codes(some))
    judged = None
    if stored.rule and shift:
        table = table.assign(unfamiliar_because=_reasons(stored, data, table.index))
        regardless = _decided(stored, table)
        table = _decided(stored, table, shifted=shift.shifted)
        judged = outcomes.elsewhere(stored.rule, table, regardless, shift, Dataset(own_dataset))
    _write(tables, spec, stored, data, table, judged, 1, {})


def _calibrated(
    decider: Decider,
    data: Dataset,
    own: pd.DataFrame,
    out_of_fold: pd.DataFrame | None,
    spec: RuleSpec,
) -> tuple[Decider, Rule, Roles]:
    """Unfamiliar rows are found first, so that the threshold's promise covers the whole rule."""
    for name in spec.risk.by_class:
        data.check_class(name)
    training = data.split("train", "validation") if data.layout.has_features else np.arange(0)
    training = training[some_rows(len(training), data.layout)]
    familiarity = _familiarity(data, training) if len(training) else None
    decider = replace(decider, safeguards=Safeguards(familiarity))
    rows = own.index if out_of_fold is None else own.index.union(out_of_fold.index)
    reasons = _reasons(decider, data, rows)
    if out_of_fold is not None:
        out_of_fold = out_of_fold.assign(unfamiliar_because=reasons)
    roles = assign_roles(data, own.assign(unfamiliar_because=reasons), out_of_fold)

    rule = make_rule(roles, spec, Provenance.of(data.facts))
    reference = _reference(decider, data, training, roles.unseen)
    safeguards = Safeguards(familiarity, reference, _cutoffs(decider, roles.calibrating, spec))
    return replace(decider, rule=rule, safeguards=safeguards), rule, roles


def _familiarity(data: Dataset, training: np.ndarray) -> Familiarity:
    return Familiarity.fit(
        data.blocks(training),
        names=data.layout.features,
        categories=data.layout.categories,
        groups=group_codes(data.rows.iloc[training]),
        by_column=data.nature.has_telling_features,
        embedded="embedding" in data.settings,
    )


def _reference(
    decider: Decider, data: Dataset, training: np.ndarray, unseen: pd.DataFrame
) -> Reference:
    return Reference.fit(
        data.blocks(training) if len(training) else None,
        _probabilities(decider, unseen),
        classes=decider.trained.classes,
        names=data.layout.features,
        categories=data.layout.categories,
        groups=group_codes(data.rows.iloc[training]),
        held_out_groups=group_codes(unseen),
    )


def _cutoffs(decider: Decider, calibrating: pd.DataFrame, spec: RuleSpec) -> np.ndarray | None:
    if calibrating.empty:
        return None
    return set_cutoffs(
        _probabilities(decider, calibrating),
        pd.Index(decider.trained.classes).get_indexer(calibrating["label"]),
        coverage=spec.coverage,
        by_class=spec.coverage_by_class,
    )


def _reasons(decider: Decider, data: Dataset, rows: pd.Index) -> pd.Series:
    blocks = StoredInputs(data, rows.to_numpy(), decider.trained.layout).blocks()
    return pd.Series(decider.safeguards.reasons(blocks), rows, dtype="str")


def _probabilities(decider: Decider, predictions: pd.DataFrame) -> np.ndarray:
    return probabilities_of(predictions, len(decider.trained.classes))


def _decided(decider: Decider, predictions: pd.DataFrame, *, shifted: bool = False) -> pd.DataFrame:
    return decider.decide(predictions, _probabilities(decider, predictions), shifted=shifted)


def _write(
    files: list[Path],
    spec: ScoreSpec | ElsewhereSpec,
    decider: Decider,
    data: Dataset,
    predictions: pd.DataFrame,
    judged: JudgedAtHome | JudgedElsewhere | None,
    folds: int,
    further: dict[str, pd.DataFrame],
) -> None:
    """Each table carries `Tested` as itself, for the page."""
    table = predictions.drop(columns="probabilities")
    table.insert(table.columns.get_loc("label") + 1, "split", data.rows["split"])
    facts = decider.trained.facts
    keys = spec.keys if facts.takes_dropout else replace(spec.keys, dropout=None)
    fewest_errors, most_errors = error_interval(~table["correct"].to_numpy(), group_codes(table))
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
        storage.write_table(file, _named(keys, frame), {"settings": spec, "tested": tested})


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
