"""Score one run on one test set: its predictions, its summary, and how each score ranks errors."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Dataset, metadata_name
from ambiguity.datasets.splits import Provenance
from ambiguity.jobs.runner import run
from ambiguity.runs import predictions as scoring
from ambiguity.runs.referring import make_rule, outcome
from ambiguity.runs.roles import assign_roles
from ambiguity.specs.uncertainty import ScoreSpec

TYPES = {"rare_class": "str", "dropout": "float", "risk": "float", "calibration_needed": "float"}


def main(
    spec: ScoreSpec,
    dataset: Path,
    samples: list[Path],
    folds: list[Path],
    other: Path | None,
    other_samples: list[Path],
    predictions: Path,
    uncertainty: Path,
    rankings: Path,
) -> None:
    own = data = Dataset(dataset)
    about = storage.read_metadata(samples[0])
    out_of_fold = scoring.read_predictions(folds, own, spec.bins) if folds else None
    roles = assign_roles(own, scoring.read_predictions(samples, own, spec.bins), out_of_fold)
    table, tested = roles.reported, roles.judging
    if other:
        data = Dataset(other)
        table = tested = scoring.read_predictions(other_samples, data, spec.bins)
    if table.empty:
        raise InputError(f"{data.name} has no labelled row in its test split.")

    row = {name: about["facts"][name] for name in ("train_size", "epochs", "trained_on")}
    row |= {"passes": about["settings"]["passes"], "bins": spec.bins}
    row["folds"] = 1 if other else len(folds) or 1
    row |= scoring.summary(table)
    row["unknown_labels"] = int((~table["label"].isin(about["classes"])).sum())
    if spec.rule:
        for name in spec.rule.risk if isinstance(spec.rule.risk, dict) else ():
            own.check_class(name)
        rule = make_rule(roles, spec.rule, leaks=Provenance.of(own.facts).leaks)
        rarest = own.rows["label"].value_counts().sort_index().idxmin()
        row |= asdict(rule) | asdict(outcome(tested, rule, rarest))
        table = table.assign(refer=rule.doubts(table))

    keys = asdict(spec.keys)
    taken = {*table, *keys, "refer"}
    metadata = data.rows[data.metadata].rename(columns=lambda name: metadata_name(name, taken))
    for path, frame in [
        (predictions, table.join(metadata)),
        (uncertainty, pd.DataFrame([row])),
        (rankings, scoring.rankings(table)),
    ]:
        named = pd.DataFrame(keys, frame.index).join(frame)
        named = named.astype({name: kind for name, kind in TYPES.items() if name in named})
        storage.write_table(path, named, {"settings": spec})


if __name__ == "__main__":
    run(main)
