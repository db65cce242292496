"""Score one run on one test set, and say what its referral rule does there."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.breakdown import as_subgroups, by_columns
from ambiguity.datasets.dataset import Dataset, metadata_name
from ambiguity.datasets.splits import Provenance
from ambiguity.jobs.runner import run
from ambiguity.runs import outcomes
from ambiguity.runs import predictions as scoring
from ambiguity.runs.calibration import Calibrated, calibrated
from ambiguity.runs.roles import assign_roles
from ambiguity.runs.samples import passes_in
from ambiguity.runs.trained import Facts
from ambiguity.specs.parsing import parse
from ambiguity.specs.uncertainty import RuleSpec, RunKeys, ScoreSpec
from ambiguity.uncertainty.scores import suitable_bins

# Of the columns that may hold nothing but nulls in a run, and must still merge with other runs'.
TYPES = dict.fromkeys(["rare_class", "risk_by_class"], "str")
TYPES |= dict.fromkeys(["dropout", "risk", "calibration_needed", "more_needed"], "float")


@dataclass(frozen=True)
class Scored:
    predictions: pd.DataFrame
    of_the_rule: dict[str, Any] = field(default_factory=dict)  # columns of `uncertainty`
    operating_points: pd.DataFrame = field(default_factory=pd.DataFrame)
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)


def main(
    spec: ScoreSpec,
    dataset: Path,
    samples: list[Path],
    own_dataset: Path,
    own_samples: list[Path],
    own_folds: list[Path],
    predictions: Path,
    uncertainty: Path,
    rankings: Path,
    operating_points: Path,
    subgroups: Path,
    safeguards: Path,
) -> None:
    """`dataset` is the test set. The rule comes from the run's own, which is often the same."""
    data = Dataset(own_dataset)
    is_own = dataset == own_dataset
    test_set = data if is_own else Dataset(dataset)
    about = storage.read_metadata(own_samples[0])
    classes = about["classes"]
    passes = max(map(passes_in, own_samples))
    bins = spec.bins or suitable_bins(passes)
    own = scoring.read_predictions(own_samples, data, bins)
    out_of_fold = scoring.read_predictions(own_folds, data, bins) if own_folds else None
    elsewhere = None if is_own else scoring.read_predictions(samples, test_set, bins)
    reported = assign_roles(data, own, out_of_fold).reported if elsewhere is None else elsewhere
    if reported.empty:
        raise InputError(f"{test_set.name} has no labelled row in its test split.")

    by = by_columns(test_set, spec.by)
    if spec.rule is None:
        scored = Scored(reported)
        storage.write_tensors(safeguards, tensors={}, metadata={})  # Snakemake expects the file
    else:
        found = calibrated(data, classes, own, out_of_fold, spec.rule)
        found.safeguards.save(safeguards)
        if elsewhere is None:
            scored = _on_its_own_data(found, spec.rule, data, by)
        else:
            scored = _on_other_data(found, spec.rule, elsewhere, test_set, _rarest(data))

    table = scored.predictions.drop(columns="probabilities")
    table.insert(table.columns.get_loc("label") + 1, "split", test_set.rows["split"])
    facts = parse(Facts, about["facts"])
    row = {
        "train_size": facts.train_size,
        "epochs": facts.epochs,
        "trained_on": facts.trained_on,
        "passes": passes,
        "bins": bins,
        "folds": len(own_folds) if own_folds and is_own else 1,
        **scoring.summary(table),
        "test_split_accuracy": table["correct"][table["split"] == "test"].mean(),
        "unknown_labels": int((~table["label"].isin(classes)).sum()),
        **scored.of_the_rule,
    }
    keys = spec.keys if facts.takes_dropout else replace(spec.keys, dropout=None)
    for path, frame in [
        (predictions, table.join(_metadata(test_set, by, taken={*table, *asdict(keys)}))),
        (uncertainty, pd.DataFrame([row])),
        (rankings, scoring.rankings(table)),
        (operating_points, scored.operating_points),
        (subgroups, scored.subgroups),
    ]:
        storage.write_table(path, _named(keys, frame), {"settings": spec})


def _on_its_own_data(found: Calibrated, spec: RuleSpec, data: Dataset, by: pd.DataFrame) -> Scored:
    roles = found.roles
    rule = found.rule
    leaks = Provenance.of(data.facts).leaks
    table = found.decide(roles.reported)
    outcome = outcomes.outcome(found.decide(roles.judging), _rarest(data))
    prospects = outcomes.prospects(roles, rule, spec.risk, data.rows.dropna(subset="label"))
    columns = {name: as_subgroups(values[table.index]) for name, values in by.items()}
    return Scored(
        predictions=table,
        of_the_rule=_rule_columns(found, spec)
        | asdict(outcome)
        | asdict(prospects)
        | {"leaks": leaks},
        operating_points=outcomes.operating_points(roles, rule, spec.risk, leaks=leaks),
        subgroups=outcomes.subgroups(table, {"label": table["label"]} | columns),
    )


def _on_other_data(
    found: Calibrated, spec: RuleSpec, predictions: pd.DataFrame, data: Dataset, rarest: str
) -> Scored:
    """The rows are decided as `predict` would decide them, with and without `--ignore-shift`."""
    screened = found.screen(predictions, data)
    shift = found.shift(screened, data)
    table = found.decide(screened, shifted=shift.shifted)
    regardless = outcomes.outcome(found.decide(screened), rarest)
    of_the_shift = {
        "shift": str(shift.verdict),
        "shift_differences": "; ".join(difference.words for difference in shift.differences),
        "accepted_ignoring_shift": regardless.accepted,
        "accepted_error_ignoring_shift": regardless.accepted_error,
    }
    outcome = outcomes.outcome(table, rarest)
    return Scored(table, _rule_columns(found, spec) | asdict(outcome) | of_the_shift)


def _rule_columns(found: Calibrated, spec: RuleSpec) -> dict[str, Any]:
    sets = {"coverage": spec.coverage, "coverage_by_class": spec.coverage_by_class}
    return asdict(found.rule) | sets


def _rarest(data: Dataset) -> str:
    return data.rows["label"].value_counts().sort_index().idxmin()


def _metadata(data: Dataset, by: pd.DataFrame, taken: set[str]) -> pd.DataFrame:
    """The data set's metadata and the `by` columns, under names that no result column has."""
    columns = data.rows[data.metadata]
    columns = columns.join(by[[name for name in by if metadata_name(name) not in columns]])
    reserved = taken | {"refer", "refer_reason", "unfamiliar_because", "prediction_set"}
    return columns.rename(columns=lambda name: metadata_name(name, reserved))


def _named(keys: RunKeys, frame: pd.DataFrame) -> pd.DataFrame:
    named = pd.DataFrame(asdict(keys), frame.index).join(frame)
    return named.astype({name: kind for name, kind in TYPES.items() if name in named})


if __name__ == "__main__":
    run(main)
