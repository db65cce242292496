"""Score one run on one test set: its predictions, its summary, and how each score ranks errors."""

from pathlib import Path

import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.datasets.dataset import Dataset, metadata_name
from ambiguity.jobs.runner import Spec, run
from ambiguity.runs import predictions as scoring
from ambiguity.runs.referring import make_rule, outcome, refers


def main(
    spec: Spec,
    samples: list[Path],
    dataset: Path,
    own_samples: list[Path],
    own_dataset: Path,
    predictions: Path,
    uncertainty: Path,
    rankings: Path,
) -> None:
    """`own_samples` are those on the run's own data set: of its model, then of each fold's."""
    (whole, *folds), data, own = own_samples, Dataset(dataset), Dataset(own_dataset)
    about, held_out = (
        storage.read_metadata(whole),
        scoring.read_predictions([whole], own, spec["bins"]),
    )
    validation, calibration, tested = (
        held_out[own.rows["split"][held_out.index] == name]
        for name in ("validation", "calibration", "test")
    )
    table = out_of_fold = scoring.read_predictions(folds, own, spec["bins"]) if folds else None
    if dataset != own_dataset:
        table = tested = scoring.read_predictions(samples, data, spec["bins"])
    table = tested if table is None else table
    if table.empty:
        raise InputError(f"{data.name} has no labelled row in its test split.")

    row = {name: about["facts"][name] for name in ("train_size", "epochs", "trained_on")}
    row |= {"passes": about["settings"]["passes"], "bins": spec["bins"], "folds": len(samples)}
    row |= scoring.summary(table) | {
        "unknown_labels": int((~table["label"].isin(about["classes"])).sum())
    }
    if spec["risk"] is not None:
        for name in spec["risk"] if isinstance(spec["risk"], dict) else ():
            own.check_class(name)
        rule = make_rule(validation, calibration, out_of_fold, spec["risk"], spec["score"])
        row |= rule | outcome(tested, rule, own.rows["label"].value_counts().sort_index().idxmin())
        table = table.assign(refer=refers(table, rule))

    keys = dict(spec["keys"])
    taken = {*table, *keys, "refer"}
    metadata = data.rows[data.metadata].rename(columns=lambda name: metadata_name(name, taken))
    for path, frame in [
        (predictions, table.join(metadata)),
        (uncertainty, pd.DataFrame([row])),
        (rankings, scoring.rankings(table)),
    ]:
        named = pd.DataFrame(keys, frame.index).astype({"rare_class": "str"})
        storage.write_table(path, named.join(frame), {"settings": spec})


if __name__ == "__main__":
    run(main)
