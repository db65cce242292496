"""python -m benchmarks.human_labels RESULTS LABELS: the review list against people's judgements.

RESULTS is the folder of `ambiguity run benchmarks/human_labels.yaml`. LABELS holds
mnist_mturk.json and cifar10_mturk.json (Northcutt et al. 2021). It needs cleanlab, which
`make bench` installs.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset, Nature
from ambiguity.decisions.review import review_list
from ambiguity.models.samples import read_samples
from ambiguity.workflow import paths

DATASETS = ("mnist", "cifar10")
TOP = 100  # 1% of either test set
MAJORITY = 3  # of the five people who checked each label


def full_run(results, name):
    """Predictions, indexed by their place in the official test set."""
    table = storage.read_table(results / "tables" / "predictions.arrow")
    table = table.query("dataset == @name and test_set == @name and method == 'dropout'")
    table = table.query("train_fraction == 1 and class_fraction == 1")
    return table.set_index(table["id"].str.removeprefix("test-").astype(int)).sort_index()


def probabilities_and_labels(results, name, run):
    data = Dataset(results / paths.DATASET.format(key=name))
    file = results / paths.part("sample", "samples").format(key=f"{run}/on-{name}")
    means = pd.concat(pd.DataFrame(batch.mean, rows) for rows, batch in read_samples(file))
    return means.loc[data.split("test")].to_numpy(), data.labels()[data.split("test")]


def label_errors(results, labels, name):
    """How many confirmed errors each ranking has among its first `TOP`."""
    from cleanlab.rank import get_label_quality_scores

    checked = json.loads((labels / f"{name}_mturk.json").read_bytes())
    errors = {each["id"] for each in checked if each["mturk"]["given"] < MAJORITY}
    table = full_run(results, name)
    ours = review_list(table, TOP, Nature())
    listed = {reason: rows.index for reason, rows in ours.groupby("reason")}
    probabilities, given = probabilities_and_labels(results, name, table["run"].iloc[0])
    for method in ("self_confidence", "normalized_margin"):
        quality = get_label_quality_scores(given, probabilities, method=method)
        listed[f"cleanlab, {method}"] = np.argsort(quality, kind="stable")[:TOP]
    found = {ranking: len(errors & set(places)) for ranking, places in listed.items()}
    return {"confirmed": len(errors)} | found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("labels", type=Path)
    arguments = parser.parse_args()
    found = {name: label_errors(arguments.results, arguments.labels, name) for name in DATASETS}
    print(f"Confirmed label errors among the first {TOP}:")
    print(pd.DataFrame(found))


if __name__ == "__main__":
    main()
