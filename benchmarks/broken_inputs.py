"""python -m benchmarks.broken_inputs DATA [PART ...]: what do the checks on new rows catch?

DATA holds `tables/` (CSV files with the class in `label`), `mnist/`, `cifar10/` and `ham10000/`.
Each data set is split 60:20:20 into training, calibration and test rows. The test rows are then
broken, and go through the whole rule: unfamiliar rows, shift, and a threshold on doubt.
The parts are `tables`, `images`, `embeddings` (which needs the `vision` extra) and `clean`.
"""

import argparse
import gzip
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ambiguity.methods.referral.threshold import referral_threshold
from ambiguity.methods.shift.batches import Reference, ShiftVerdict
from ambiguity.methods.shift.familiarity import Familiarity
from ambiguity.methods.surrogate import permutation_importance
from benchmarks.sizes import each_of, sized
from benchmarks.suite.markdown import markdown

RISKS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)  # the first that accepts anything is taken
MOST_ROWS = sized(10_000, 300)
MOST_IMAGES = sized(5000, 100)
MOST_EMBEDDED = sized(1500, 50)
BACKBONE = "resnet18.a1_in1k"
SIDE = 32
COMPONENTS = sized(30, 5)
EMBEDDED_SIDE = sized(224, 32)
GROUPED = "sleep-edf-features"
FILE_SIZES = sized((10, 30, 100, 300, 1000), (30,))
TRAINING_SIZES = sized((50, 100, 300), (50,))
DRAWS = sized(20, 2)


@dataclass
class Data:
    name: str
    inputs: np.ndarray
    labels: np.ndarray
    names: list[str] | None = None
    categories: dict[str, list[str]] | None = None
    groups: np.ndarray | None = None
    embedded: bool = False

    def split(self, seed: int) -> list[np.ndarray]:
        """Training, calibration and test rows, by group if there are groups."""
        rng = np.random.default_rng(seed)
        units = np.arange(len(self.labels)) if self.groups is None else self.groups
        place = rng.permutation(units.max() + 1)[units] / (units.max() + 1)
        part = np.digitize(place, [0.6, 0.8])
        return [rng.permutation(np.flatnonzero(part == each)) for each in range(3)]

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.groups is None else self.groups[rows]

    def familiarity(self, rows: np.ndarray) -> Familiarity:
        return Familiarity.fit(
            self.inputs[rows],
            names=self.names,
            categories=self.categories,
            groups=self.groups_of(rows),
            embedded=self.embedded,
        )


class Rule:
    """Boosted trees with their checks, and their thresholds with and without those."""

    def __init__(self, data: Data, seed: int) -> None:
        train, self.calibration, self.test = data.split(seed)
        self.model = boosted_trees(data).fit(data.inputs[train], data.labels[train])
        self.familiarity = data.familiarity(train)
        inputs = data.inputs[self.calibration]
        probabilities = self.model.predict_proba(inputs)
        self.reference = Reference.fit(
            data.inputs[train],
            probabilities,
            classes=self.model.classes_,
            names=data.names,
            categories=data.categories,
            groups=data.groups_of(train),
            held_out_groups=data.groups_of(self.calibration),
            importance=permutation_importance(inputs, probabilities) if data.names else None,
        )
        labels = data.labels[self.calibration]
        doubt = 1 - probabilities.max(axis=1)
        correct = self.model.predict(inputs) == labels
        familiar = self.familiarity.reasons(inputs) == ""
        for risk in RISKS:
            self.threshold = referral_threshold(doubt[familiar], correct[familiar], risk=risk)
            self.unchecked_threshold = referral_threshold(doubt, correct, risk=risk)
            if self.threshold > -np.inf:
                break

    def apply(self, inputs: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> dict:
        """Counts of one file's rows."""
        probabilities = self.model.predict_proba(inputs)
        doubt = 1 - probabilities.max(axis=1)
        wrong = self.model.classes_[probabilities.argmax(axis=1)] != labels
        unfamiliar = self.familiarity.reasons(inputs) != ""
        shift = self.reference.compare(
            inputs, probabilities, groups=groups, unfamiliar=unfamiliar.sum()
        )
        shifted = shift.shifted
        by_row = (doubt <= self.threshold) & ~unfamiliar
        accepted = {"none": doubt <= self.unchecked_threshold, "row": by_row}
        accepted["both"] = by_row & (not shifted)
        counts = {"rows": len(wrong), "wrong": wrong.sum(), "unfamiliar": unfamiliar.sum()}
        for checks, rows in accepted.items():
            counts |= {f"accepted {checks}": rows.sum(), f"missed {checks}": (rows & wrong).sum()}
        return counts | {"shifted": shifted}


def boosted_trees(data: Data):
    trees = HistGradientBoostingClassifier(
        max_iter=sized(40, 3), l2_regularization=1, random_state=0
    )
    if data.names is not None:
        return trees.set_params(categorical_features=[n in data.categories for n in data.names])
    if data.embedded:
        return make_pipeline(PCA(COMPONENTS, random_state=0), trees)
    flatten = FunctionTransformer(lambda images: images.reshape(len(images), -1) / np.float32(255))
    return make_pipeline(flatten, PCA(COMPONENTS, random_state=0), trees)


def tables(folder: Path) -> Iterator[Data]:
    for path in each_of(sorted((folder / "tables").glob("*.csv"))):
        frame = pd.read_csv(path)
        if "label" not in frame:
            continue
        frame = frame.sample(min(len(frame), MOST_ROWS), random_state=0)
        labels = frame.pop("label").to_numpy(str)
        groups = None
        if path.stem == GROUPED:
            groups = pd.factorize(frame["subject"])[0]
            frame = frame.drop(columns=["subject", "night", "epoch"])
        categories = {}
        for name in frame.select_dtypes(exclude="number"):
            codes, categories[name] = pd.factorize(frame[name])
            frame[name] = np.where(codes < 0, np.nan, codes)
        yield Data(path.stem, frame.to_numpy(float), labels, list(frame), categories, groups)


def columns_by_importance(data: Data, rule: Rule) -> np.ndarray:
    """By how far shuffling each moves the calibration rows' probabilities."""
    inputs = data.inputs[rule.calibration]
    before = rule.model.predict_proba(inputs)
    moves = []
    for index in range(inputs.shape[1]):
        shuffled = inputs.copy()
        shuffled[:, index] = np.roll(inputs[:, index], 1)
        moves.append(np.abs(rule.model.predict_proba(shuffled) - before).mean())
    return np.argsort(moves)[::-1]


def faults(data: Data, rule: Rule) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each fault's name, and the test rows that it changes with their inputs."""
    rows = rule.test
    inputs = data.inputs[rows]
    yield "none", rows, inputs

    def changed(fault: str, index: int, values: np.ndarray | float) -> tuple:
        broken = inputs.copy()
        broken[:, index] = values
        differs = ~np.isclose(broken[:, index], inputs[:, index], atol=0, equal_nan=True)
        return fault, rows[differs], broken[differs]

    order = columns_by_importance(data, rule)
    numeric = [index for index in order if data.names[index] not in data.categories]
    for index in numeric[:1]:
        yield changed("× 1000", index, inputs[:, index] * 1000)
        yield changed("÷ 1000", index, inputs[:, index] / 1000)
        yield changed("× 2.2", index, inputs[:, index] * 2.2)
        yield changed("−999", index, -999)
    first = order[0]
    yield changed("empty", first, np.nan)
    column = inputs[:, first]
    if first in numeric:
        part = column >= np.nanquantile(column, 2 / 3)
    else:
        yield changed("new category", first, len(data.categories[data.names[first]]))
        part = column == pd.Series(column).mode()[0]
    yield "subpopulation", rows[part], inputs[part]


def on_tables(folder: Path, seeds: int) -> pd.DataFrame:
    files = []
    for data in tables(folder):
        for seed in range(seeds):
            rule = Rule(data, seed)
            for fault, rows, inputs in faults(data, rule):
                counts = rule.apply(inputs, data.labels[rows], data.groups_of(rows))
                files.append({"data": data.name, "fault": fault} | counts)
    return pd.DataFrame(files)


def idx_file(path: Path, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)


def digits(folder: Path) -> Data:
    pixels = idx_file(folder / "mnist" / "train-images-idx3-ubyte.gz", header=16)
    labels = idx_file(folder / "mnist" / "train-labels-idx1-ubyte.gz", header=8)
    return Data("MNIST", pixels.reshape(-1, 1, 28, 28)[:MOST_IMAGES], labels[:MOST_IMAGES])


def objects(folder: Path) -> Data:
    records = np.fromfile(next(folder.glob("cifar10/*/data_batch_1.bin")), np.uint8)
    records = records.reshape(-1, 1 + 3 * SIDE * SIDE)[:MOST_IMAGES]
    return Data("CIFAR-10", records[:, 1:].reshape(-1, 3, SIDE, SIDE), records[:, 0])


def lesions(folder: Path, count: int, side: int) -> Data:
    sheet = pd.read_csv(next(folder.glob("ham10000/*metadata*")))
    sheet = sheet.drop_duplicates("lesion_id").sample(count, random_state=0)
    paths = {path.stem: path for path in (folder / "ham10000").rglob("*.jpg")}
    pixels = [np.array(Image.open(paths[name]).resize((side, side))) for name in sheet["image_id"]]
    return Data("HAM10000", np.array(pixels).transpose(0, 3, 1, 2), sheet["dx"].to_numpy(str))


def broken_images(
    data: Data, other: Data | None, embed: Callable[[np.ndarray], np.ndarray] | None = None
) -> Iterator[dict]:
    """Every answer counts as wrong for noise, a blank image or one of the `other` data set."""
    seen = replace(data, inputs=embed(data.inputs), embedded=True) if embed else data
    rule = Rule(seen, seed=0)
    inputs = data.inputs[rule.test]
    labels = data.labels[rule.test]
    no_class = np.full(len(labels), None)
    noise = np.random.default_rng(0).integers(256, size=inputs.shape, dtype=np.uint8)
    broken = {
        "none": (inputs, labels),
        "inverted": (255 - inputs, labels),
        "noise": (noise, no_class),
        "blank": (np.zeros_like(inputs), no_class),
    }
    if other:
        broken[other.name] = (other.inputs[: len(labels)], no_class)
    for fault, (images, truth) in broken.items():
        counts = rule.apply(embed(images) if embed else images, truth, groups=None)
        yield {"data": data.name, "fault": f"{data.name}: {fault}"} | counts


def on_images(folder: Path) -> pd.DataFrame:
    skin = lesions(folder, MOST_IMAGES, SIDE)
    things = objects(folder)
    pairs = [(digits(folder), None), (things, skin), (skin, things)]
    return pd.DataFrame([file for data, other in pairs for file in broken_images(data, other)])


def on_embeddings(folder: Path) -> pd.DataFrame:
    """As `analyze` treats a folder of images."""
    import torch

    from ambiguity.methods.networks.pretrained import Pretrained, download_weights

    network = Pretrained(BACKBONE, download_weights(BACKBONE), as_published=True).headless().eval()

    @torch.no_grad()
    def embed(images: np.ndarray) -> np.ndarray:
        blocks = torch.tensor(images).split(16)
        return torch.cat([network(block / 255) for block in blocks]).numpy()

    skin = lesions(folder, MOST_EMBEDDED, EMBEDDED_SIDE)
    return pd.DataFrame(broken_images(skin, objects(folder), embed))


def summary(files: pd.DataFrame) -> pd.DataFrame:
    """Per fault. Each file weighs the same, however many rows it has."""
    shares = files.drop(columns=["data", "fault", "shifted"]).div(files["rows"], axis=0)
    mean = shares.assign(shifted=files["shifted"]).groupby(files["fault"], sort=False).mean()
    table = pd.DataFrame({"Unfamiliar": mean["unfamiliar"], "Files shifted": mean["shifted"]})
    for checks in ("none", "row", "both"):
        table[f"Errors referred: {checks}"] = 1 - mean[f"missed {checks}"] / mean["wrong"]
    for checks in ("none", "row", "both"):
        table[f"Accepted error: {checks}"] = mean[f"missed {checks}"] / mean[f"accepted {checks}"]
    return table.map("{:.1%}".format, na_action="ignore").reset_index()


def on_clean_rows(folder: Path) -> pd.DataFrame:
    """False alarms: rows flagged after little training, and files of each size called shifted."""
    table = []
    for data in tables(folder):
        row = {"data": data.name}
        for size in TRAINING_SIZES:
            splits = (data.split(seed) for seed in range(DRAWS))
            flagged = [
                data.familiarity(train[:size]).reasons(data.inputs[test]) != ""
                for train, _, test in splits
            ]
            row[f"flagged, {size} rows"] = f"{np.concatenate(flagged).mean():.1%}"
        verdicts = [verdict for seed in each_of(range(3)) for verdict in clean_files(data, seed)]
        table.append(row | {str(each): verdicts.count(each) for each in ShiftVerdict})
    return pd.DataFrame(table)


def clean_files(data: Data, seed: int) -> Iterator[ShiftVerdict]:
    """Drawn from the test rows, every other one with −999 in a column of 5% of its rows."""
    rule = Rule(data, seed)
    rng = np.random.default_rng(seed)
    for size in FILE_SIZES:
        for draw in range(DRAWS):
            rows = rng.permutation(rule.test)
            if data.groups is not None:
                rows = rows[data.groups[rows] == data.groups[rows[0]]]
            rows = rows[:size]
            inputs = data.inputs[rows]
            if draw % 2:
                inputs[: len(rows) // 20, rng.integers(inputs.shape[1])] = -999
            probabilities = rule.model.predict_proba(inputs)
            yield rule.reference.compare(inputs, probabilities, groups=data.groups_of(rows)).verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["tables", "images", "embeddings", "clean"])
    parser.add_argument("--seeds", type=int, default=3, help="splits of each table")
    arguments = parser.parse_args()
    if "tables" in arguments.parts:
        files = on_tables(arguments.data, arguments.seeds)
        print(markdown(summary(files)))
        totals = files.groupby(["data", "fault"], sort=False).sum()
        print("Unfamiliar rows:", (totals["unfamiliar"] / totals["rows"]).unstack(), sep="\n")
        referred = 1 - totals["missed row"] / totals["wrong"]
        print("Errors referred without the check for shift:", referred.unstack(), sep="\n")
    if "images" in arguments.parts:
        print(markdown(summary(on_images(arguments.data))))
    if "embeddings" in arguments.parts:
        print(markdown(summary(on_embeddings(arguments.data))))
    if "clean" in arguments.parts:
        print(markdown(on_clean_rows(arguments.data)))


if __name__ == "__main__":
    pd.set_option(
        "display.width", 200, "display.max_columns", None, "display.float_format", "{:.3f}".format
    )
    main()
