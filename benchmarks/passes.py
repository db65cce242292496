"""python -m benchmarks.passes FOLDER: what passes add to plain confidence, if anything.

Every figure is measured on rows of real tables that the model and its rule have not seen.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from ambiguity import Results, uncertainty_scores
from ambiguity.methods.referral.bounds import safe_bounds
from ambiguity.methods.referral.cases import Answers, Risk
from ambiguity.methods.stack.fitting import OutOfFold, fit_stack
from ambiguity.methods.stack.model import Stack
from ambiguity.methods.stack.views import as_features
from benchmarks import small_samples
from benchmarks.commands import measure_run
from benchmarks.sizes import each_of, sized
from benchmarks.suite.markdown import markdown
from benchmarks.tables import TABLES, read_table

SCORES = ["doubt", "entropy", "bc", "bc_gaussian", "variance", "mutual_information"]
MOST_OLD = sized(3000, 200)
MOST_NEW = 8000
OLD_SHARE = 0.6
SPLITS = sized(3, 1)

PROMISE_ROWS = 1000
PROMISE_DRAWS = sized(20, 1)
OF_SEVERAL_CLASSES = ("yeast", "car", "segment", "splice", "letter")
OF_NUMBERS = ("diabetes", "yeast", "segment", "phoneme", "magic", "letter")
STRETCH = 3
TO_LABEL = ("car", "segment", "splice", "sick", "phoneme", "magic", "letter", "adult")
BATCH = sized(100, 40)
ROUNDS = sized(3, 1)
MEMBERS = sized((5, 20), (2,))


@dataclass(frozen=True)
class Table:
    features: np.ndarray
    categorical: tuple[int, ...]
    labels: np.ndarray

    @classmethod
    def read(cls, folder: Path, name: str) -> "Table":
        frame, names = read_table(folder, name)
        return cls(*as_features(frame), pd.factorize(names, sort=True)[0])

    def split(self, seed: int, most_old: int = MOST_OLD) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows to learn from, and the new ones."""
        order = np.random.default_rng([most_old, seed]).permutation(len(self.labels))
        old = min(most_old, round(OLD_SHARE * len(order)))
        return order[:old], order[old : old + MOST_NEW]

    def fit(self, rows: np.ndarray, seed: int) -> tuple[Stack, OutOfFold]:
        return fit_stack(
            self.features[rows],
            self.labels[rows],
            classes=self.labels.max() + 1,
            categorical=self.categorical,
            seed=seed,
        )


def scored(blocks: Iterable[np.ndarray]) -> pd.DataFrame:
    return pd.concat(map(uncertainty_scores, blocks), ignore_index=True)


def aurocs(scores: pd.DataFrame, is_positive: np.ndarray) -> dict[str, float]:
    """Return nothing if there are no rows of one kind."""
    if len(np.unique(is_positive)) < 2:
        return {}
    return {name: roc_auc_score(is_positive, scores[name]) for name in SCORES}


def errors(folder: Path) -> Iterator[dict]:
    """The AUROC for errors."""
    for name, seed in product(each_of(TABLES), range(SPLITS)):
        table = Table.read(folder, name)
        old, new = table.split(seed)
        scores = scored(table.fit(old, seed)[0].pass_blocks(table.features[new]))
        found = aurocs(scores, scores["predicted"] != table.labels[new])
        yield {"case": name, **found, "BC = 0": (scores["bc"] == 0).mean()}


def promise(folder: Path) -> Iterator[dict]:
    """A rule on each score is set out of fold, and then meets new rows."""
    risk = Risk.of(small_samples.RISK, protects_classes=True)
    for name, seed in product(each_of(small_samples.TABLES), range(PROMISE_DRAWS)):
        table = Table.read(folder, name)
        old, new = table.split(seed, PROMISE_ROWS)
        stack, out_of_fold = table.fit(old, seed)
        seen = _answers(
            np.concatenate(list(out_of_fold.pass_blocks())), table.labels[old][out_of_fold.rows]
        )
        unseen = _answers(stack.passes(table.features[new]), table.labels[new])
        for score in SCORES:
            bounds = safe_bounds(seen[score], risk)
            protected = {seen[score].classes[label]: risk.overall for label in bounds.protected}
            promised = Risk(risk.overall, protected)
            outcome = small_samples.outcome(bounds, promised, unseen[score])
            expected = bounds.accepts(seen[score]).mean()
            yield {
                "case": score,
                "accepted out of fold": expected,
                "accepted": outcome["accepted"],
                "absolute difference": abs(outcome["accepted"] - expected),
                "broken": float(outcome["exceeded"]),
            }


def _answers(passes: np.ndarray, labels: np.ndarray) -> dict[str, Answers]:
    """Return the rows as a rule on each score takes them."""
    mean = passes.mean(axis=1, dtype=float)
    scores = uncertainty_scores(passes)
    eligible = scores[SCORES].where(scores["doubt"] <= 0.5, np.inf)
    classes = [str(label) for label in range(mean.shape[1])]
    return {
        name: Answers(classes, mean, mean.argmax(axis=1), labels, eligible[name].to_numpy())
        for name in SCORES
    }


def unseen_classes(folder: Path) -> Iterator[dict]:
    """The AUROC for rows of a class that training lacked, for each of the three commonest."""
    for name, seed in product(each_of(OF_SEVERAL_CLASSES), range(SPLITS)):
        table = Table.read(folder, name)
        old, new = table.split(seed)
        unseen = np.argsort(-np.bincount(table.labels), kind="stable")[seed]
        stack, _ = table.fit(old[table.labels[old] != unseen], seed)
        scores = scored(stack.pass_blocks(table.features[new]))
        yield {"case": name} | aurocs(scores, table.labels[new] == unseen)


def far_rows(folder: Path) -> Iterator[dict]:
    """The AUROC for rows that were moved, beside that of the distance to the nearest old row."""
    for name, seed in product(each_of(OF_NUMBERS), range(SPLITS)):
        table = Table.read(folder, name)
        old, new = table.split(seed)
        stack, _ = table.fit(old, seed)
        near, known = table.features[new], table.features[old]
        centre, scale = known.mean(axis=0), known.std(axis=0)
        scale[scale == 0] = 1
        neighbours = NearestNeighbors(n_neighbors=1).fit(known / scale)
        moved = {
            "stretched": centre + STRETCH * (near - centre),
            "shuffled": np.random.default_rng(seed).permuted(near, axis=0),
        }
        for case, far in moved.items():
            rows = np.vstack([near, far])
            is_far = np.arange(len(rows)) >= len(near)
            distance = roc_auc_score(is_far, neighbours.kneighbors(rows / scale)[0])
            found = aurocs(scored(stack.pass_blocks(rows)), is_far)
            yield {"case": case, **found, "distance": distance}


def labelling(folder: Path) -> Iterator[dict]:
    """The accuracy after a random batch of labels, and further ones with the highest scores."""
    for name, seed in product(each_of(TO_LABEL), range(SPLITS)):
        table = Table.read(folder, name)
        pool, new = table.split(seed)  # in random order, which breaks ties
        first, _ = table.fit(pool[:BATCH], seed)
        row: dict = {"case": name}
        for score in each_of([*SCORES, "random"]):
            stack, labelled, rest = first, pool[:BATCH], pool[BATCH:]
            for _ in range(ROUNDS):
                order = np.arange(len(rest))
                if score != "random":
                    values = scored(stack.pass_blocks(table.features[rest]))[score]
                    order = np.argsort(-values.to_numpy(), kind="stable")
                labelled = np.append(labelled, rest[order[:BATCH]])
                rest = np.delete(rest, order[:BATCH])
                stack, _ = table.fit(labelled, seed)
            predicted = stack.probabilities(table.features[new]).argmax(axis=1)
            row[score] = np.mean(predicted == table.labels[new])
        yield row


def ensembles(folder: Path) -> Iterator[dict]:
    """The AUROC for errors of ensembles of `mlp`, which get their BC by asking for `bins`."""
    names = each_of(OF_NUMBERS)
    split = {"train": 0.5, "validation": 0.1, "calibration": 0.1, "test": 0.3}
    datasets = [
        {"name": name, "kind": "table", "path": f"{name}.csv", "label": "label", "split": split}
        for name in names
    ]
    study = {"dataset": names, "method": "ensemble", "epochs": sized(15, 1)}
    studies = [study | {"name": f"of{size}", "members": size, "bins": size} for size in MEMBERS]
    with TemporaryDirectory() as temporary:
        out = Path(temporary)
        for name in names:
            rows = pd.read_csv(folder / f"{name}.csv").sample(frac=1, random_state=0)
            rows[:MOST_OLD].to_csv(out / f"{name}.csv", index=False)
        measure_run({"datasets": datasets, "uncertainty": studies}, out)
        for (name, _), rows in Results(out).table("predictions").groupby(["name", "dataset"]):
            yield {"case": name.partition("-")[0]} | aurocs(rows, ~rows["correct"])


PARTS: dict[str, Callable[[Path], Iterator[dict]]] = {
    part.__name__: part
    for part in (errors, promise, unseen_classes, far_rows, labelling, ensembles)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a file NAME.csv for each table")
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.parts:
        means = pd.DataFrame(PARTS[name](arguments.folder)).groupby("case", sort=False).mean()
        means.loc["mean"] = means.mean()
        print(PARTS[name].__doc__, markdown(means.reset_index()), sep="\n\n", flush=True)


if __name__ == "__main__":
    main()
