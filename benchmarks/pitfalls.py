"""Whether `analyze` finds pitfalls unasked, and whether its headline holds for held-back rows.

python -m benchmarks.pitfalls planted [--draws 20] [--held-out]
python -m benchmarks.pitfalls copies DATA_DIR [--held-out]
python -m benchmarks.pitfalls held-back DATA_DIR [--only NAME ...]
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from scipy.stats import binomtest

from ambiguity import Results
from ambiguity.datasets.dataset import Dataset, write_dataset
from ambiguity.datasets.findings import BOTH_FIGURES, Pitfall
from ambiguity.datasets.guarding import guarded
from ambiguity.datasets.specs import SearchSpec
from ambiguity.datasets.tables import table
from benchmarks import planted, planted_images
from benchmarks.sizes import each_of

HELD_BACK = 0.3
ORIGINALS = 150  # images, of which a third get a copy
LESIONS = 2500  # of HAM10000, to keep it quick
RISK = 0.05
FIELD = {  # the label, how rows are held back, the columns that new cases lack, and options
    "titanic": ("survived", None, ["boat", "body"], []),
    "telco-long": ("Churn Label", None, ["Churn Value", "Churn Reason", "Churn Score"], []),
    "mice": ("class", "mouse", ["Genotype", "Treatment", "Behavior"], []),
    "parkinsons": ("status", "subject", [], []),
    "readmissions": ("readmitted", "patient_nbr", [], []),
    "heart-hospitals": ("disease", "hospital", [], []),
    "occupancy": ("Occupancy", "later", [], []),
    "weather": ("target", "later", [], []),
    "gas": ("gas", "later", [], []),
    "census-scored": ("employed", "later", [], ["--probabilities", "p_*"]),
    "banking77": ("category", None, [], []),
    "clinc150": ("intent", None, [], []),
    "abstracts": ("condition", None, [], []),
    "clothing-reviews": ("Recommended IND", None, [], []),
}


@dataclass(frozen=True)
class Case:
    name: str
    old: pd.DataFrame
    new: pd.DataFrame
    label: str
    options: list[str] = field(default_factory=list)
    are_new_groups: bool = False  # the rows that are held back, of a few that recur
    is_a_folder: bool = False  # the frames list images, which `analyze` gets as a folder


def pitfalls_of(frame: pd.DataFrame, label: str, folder: Path) -> list[Pitfall]:
    frame.to_csv(folder / "table.csv", index=False)
    source = table.read(table.Settings(label=label), folder / "table.csv")
    write_dataset(
        folder / "table.arrow",
        source,
        {"name": "table", "label": label, "id_column": source.id_column},
    )
    search = SearchSpec(time=None, independent=False, keep=[])
    return guarded(Dataset(folder / "table.arrow"), source.unused, search).pitfalls


def actions(pitfalls: list[Pitfall]) -> set[tuple]:
    return {(each.kind, each.column, each.action) for each in pitfalls if each.action != "kept"}


def simulated(tables: dict, first_seed: int, draws: int, folder: Path) -> Iterator[dict]:
    for make, wanted in each_of(tables.items()):
        for seed in range(first_seed, first_seed + draws):
            found = actions(pitfalls_of(make(planted.Problem.drawn(seed)), "outcome", folder))
            yield {"table": make.__name__, "found": found >= wanted, "other": bool(found - wanted)}


def copied_images(changes: list, data_dir: Path, folder: Path) -> Iterator[dict]:
    """How many planted copies end up in their original's group, and how many others do."""
    random = np.random.default_rng(0)
    lesions = _lesions(data_dir).drop_duplicates("lesion_id")["file"].tolist()
    photographs = sorted((data_dir / "imagenet" / "val").glob("*/*"))
    for source, files in {"photographs": photographs, "lesions": lesions}.items():
        for change in changes:
            images = folder / f"{source}-{change.__name__}"
            for number, index in enumerate(random.permutation(len(files))[:ORIGINALS]):
                (place := images / f"class {number % 2}").mkdir(parents=True, exist_ok=True)
                image = Image.open(files[index]).convert("RGB")
                for each in [image, change(image, random)][: 1 + (number % 3 == 0)]:
                    each.save(place / f"{random.bytes(6).hex()}.jpg", comment=str(number))
            _analyze(folder, images.name, "--out", f"{images.name}-results")
            rows = Results(folder / f"{images.name}-results").table("predictions")
            rows["original"] = [Image.open(images / name).info["comment"] for name in rows["id"]]
            groups = rows.assign(group=rows["group"].fillna(rows["id"]))
            yield {
                "images": source,
                "change": change.__name__,
                "copies": len(rows) - ORIGINALS,
                "found": groups.duplicated(["group", "original"]).sum(),
                "wrongly linked": (groups.groupby("group")["original"].nunique() - 1).sum(),
            }


def table_cases(data_dir: Path) -> Iterator[Case]:
    def read(path: Path) -> pd.DataFrame:
        return pd.read_csv(path, dtype="str", keep_default_na=False)

    for name, (label, by, unknown, options) in FIELD.items():
        frame = read(data_dir / "field" / f"{name}.csv")
        is_new = held_back(frame, by)
        new = frame[is_new].assign(**dict.fromkeys(unknown, ""))
        yield Case(name, frame[~is_new], new, label, options, are_new_groups=by == "hospital")
    for path in sorted(data_dir.glob("tables/*.csv")):
        frame = read(path)
        if "label" in frame:
            by = "subject" if "subject" in frame else None
            is_new = held_back(frame, by)
            yield Case(path.stem, frame[~is_new], frame[is_new], "label", are_new_groups=bool(by))
    for path in sorted(data_dir.glob("signals/*-train.csv")):
        name = path.stem.removesuffix("-train")
        yield Case(name, read(path), read(path.with_stem(f"{name}-test")), "label")


def image_cases(data_dir: Path) -> Iterator[Case]:
    """Tiles and lesions are held back whole, and so are the equal files of `brain-mri`."""
    tiles = pd.read_csv(data_dir / "images" / "magnetic-tiles-pieces.csv")
    tiles["file"] = [data_dir / "images" / name for name in tiles["file"]]
    slices = pd.DataFrame({"file": sorted((data_dir / "images" / "brain-mri").glob("*/*/*"))})
    slices["label"] = [file.parent.name for file in slices["file"]]
    slices["content"] = [file.read_bytes() for file in slices["file"]]
    for name, frame, by in [("magnetic-tiles", tiles, "piece"), ("brain-mri", slices, "content")]:
        is_new = held_back(frame, by)
        new = frame[is_new][["file", "label"]]
        yield Case(name, frame[~is_new], new, "label", is_a_folder=True)
    lesions = _lesions(data_dir)
    lesions = lesions[
        lesions["lesion_id"].isin(lesions["lesion_id"].sample(LESIONS, random_state=0))
    ]
    is_new = held_back(lesions, "lesion_id")
    yield Case("ham10000", lesions[~is_new], lesions[is_new], "dx")


def _lesions(data_dir: Path) -> pd.DataFrame:
    frame = pd.read_csv(data_dir / "ham10000" / "HAM10000_metadata.csv")
    files = {file.stem: file for file in (data_dir / "ham10000").glob("*/*.jpg")}
    return frame.assign(file=frame["image_id"].map(files))


def held_back(frame: pd.DataFrame, by: str | None) -> np.ndarray:
    if by == "later":
        return np.arange(len(frame)) >= (1 - HELD_BACK) * len(frame)
    units = pd.factorize(frame[by])[0] if by else np.arange(len(frame))
    count = units.max() + 1
    return np.random.default_rng(0).permutation(count)[units] < round(HELD_BACK * count)


def _analyze(folder: Path, *arguments: str) -> None:
    """Only the jobs that lead to the headline and the rule are run."""
    command = [sys.executable, "-m", "ambiguity", "analyze", *arguments]
    command += ["tables/uncertainty.arrow", "tables/predictions.arrow", "tables/pitfalls.arrow"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def judged(case: Case, folder: Path) -> dict:
    if case.is_a_folder:
        top = next(
            parent for parent in case.old["file"].iloc[0].parents if parent.name == case.name
        )
        for file in case.old["file"]:
            (copy := folder / "old" / case.name / file.relative_to(top)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(file, copy)
        data = [f"old/{case.name}"]
    else:
        case.old.to_csv(folder / f"{case.name}.csv", index=False)
        data = [f"{case.name}.csv", "--label", case.label]
    case.new.drop(columns=case.label).to_csv(folder / "new.csv", index=False)
    _analyze(folder, *data, *case.options, "--out", case.name)

    results = Results(folder / case.name)
    run = results.table("uncertainty").iloc[0]
    pitfalls = results.table("pitfalls")
    of_new_groups = case.are_new_groups and BOTH_FIGURES in set(pitfalls["action"])
    figure = "new_site_accuracy" if of_new_groups else "accuracy"
    headline, low, high = run[[figure, f"{figure}_low", f"{figure}_high"]]
    decided = results.predict(folder / "new.csv", ignore_shift=not of_new_groups)
    is_right = decided["predicted"].astype("str") == case.new[case.label].astype("str").to_numpy()
    wrong = ~is_right[~decided["refer"]]
    accuracy = is_right.mean()
    is_promised = bool(run["promised"] and len(wrong))
    is_broken = (
        is_promised and binomtest(int(wrong.sum()), len(wrong), RISK, "greater").pvalue < 0.05
    )
    return {
        "data": case.name,
        "found": ", ".join(dict.fromkeys(pitfalls["kind"] + " " + pitfalls["action"])),
        "headline": f"{headline:.1%} ({low:.0%} to {high:.0%})",
        "held back": f"{accuracy:.1%}",
        "holds": low <= accuracy <= high or abs(headline - accuracy) <= 0.05,
        "promised": f"{wrong.mean():.1%} wrong" if is_promised else "",
        "broken": is_broken,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["planted", "copies", "held-back"])
    parser.add_argument("data_dir", type=Path, nargs="?")
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--held-out", action="store_true", help="the cases that shaped nothing")
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    half = "HELD_OUT" if arguments.held_out else "DEVELOPMENT"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if arguments.part == "planted":
            started = time.process_time()
            tables = getattr(planted, half)
            found = pd.DataFrame(simulated(tables, arguments.seed, arguments.draws, folder))
            print(found.groupby("table", sort=False).sum().to_string())
            print(f"{(time.process_time() - started) / len(found):.1f} s for each table")
            return
        data_dir = arguments.data_dir.resolve()
        if arguments.part == "copies":
            found = pd.DataFrame(copied_images(getattr(planted_images, half), data_dir, folder))
            print(found.to_string(index=False))
            return
        for cases in each_of([table_cases, image_cases]):
            for case in each_of(cases(data_dir)):
                if not arguments.only or case.name in arguments.only:
                    print(*judged(case, folder).values(), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
