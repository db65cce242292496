"""python -m benchmarks.images DATA_DIR OUT [PART ...]: `analyze` on images, beside short scripts.

One script embeds with DINOv2-small through transformers, in bfloat16, and fits a logistic
regression. The other fine-tunes a ResNet18. The parts are `skin`, `finetune`, `tiles` and `brains`.
OUT keeps all results and vectors, so that a second call embeds nothing.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ambiguity.commands.analyze import write_config
from ambiguity.commands.drafting import EXTERNAL, Options
from ambiguity.commands.results import Results
from ambiguity.commands.run import cores_flags, run_and_wait
from benchmarks.suite.markdown import markdown

LESIONS = (1100, 410)  # to learn from, and to hold back
KEPT = ["age", "sex", "localization"]
BATCH = 32
SIDE = 112  # pixels, for fine-tuning
EPOCHS = 10


def analyzed(table: Path, out: Path, **options) -> pd.DataFrame:
    """The predictions of `analyze`: for the held-back images if there are any, else out of fold."""
    config = write_config(table, out, Options(**options))
    run_and_wait(config, out, [*cores_flags(1), "--", "tables/predictions.arrow"])
    rows = Results(out).table("predictions")
    return rows[rows["test_set"] == EXTERNAL] if "test" in options else rows


def dinov2(files: list[Path], kept: Path) -> np.ndarray:
    from transformers import AutoImageProcessor, AutoModel

    if kept.exists():
        return np.load(kept)
    processor = AutoImageProcessor.from_pretrained("facebook/dinov2-small")
    model = AutoModel.from_pretrained("facebook/dinov2-small", dtype=torch.bfloat16)
    vectors = []
    start = time.process_time()
    for first in range(0, len(files), BATCH):
        images = [Image.open(file).convert("RGB") for file in files[first : first + BATCH]]
        pixels = processor(images, return_tensors="pt").pixel_values.bfloat16()
        with torch.no_grad():
            vectors.append(model(pixels).pooler_output.float().numpy())
    print(f"The script takes {(time.process_time() - start) / len(files):.3f} s an image.")
    np.save(kept, np.concatenate(vectors))
    return np.concatenate(vectors)


def regression():
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))


def finetuned_resnet(train: list[Path], labels: np.ndarray, test: list[Path]) -> np.ndarray:
    import timm

    def load(files):
        pixels = np.stack([Image.open(file).resize((SIDE, SIDE)) for file in files]) / 255
        normalised = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        return torch.tensor(normalised, dtype=torch.float32).permute(0, 3, 1, 2)

    torch.manual_seed(0)
    classes, codes = np.unique(labels, return_inverse=True)
    images, codes = load(train), torch.tensor(codes)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=len(classes))
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters())
    steps = EPOCHS * -(-len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=steps)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(images)).split(BATCH):
            batch = images[rows].flip([axis for axis in (2, 3) if torch.rand(()) < 0.5])
            with torch.autocast("cpu", dtype=torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(model(batch), codes[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    with torch.no_grad():
        logits = torch.cat([model.eval()(batch) for batch in load(test).split(BATCH)])
    return classes[logits.argmax(dim=1)]


def figures(name: str, model: str, labels, predicted) -> dict:
    row = {
        "set": name,
        "model": model,
        "tested": len(labels),
        "accuracy": accuracy_score(labels, predicted),
        "balanced": balanced_accuracy_score(labels, predicted),
    }
    print(row, flush=True)
    return row


def ours(name: str, model: str, rows: pd.DataFrame) -> dict:
    return figures(name, model, rows["label"], rows["predicted"])


def skin_lists(data: Path, out: Path) -> tuple[pd.DataFrame, Path, Path]:
    """Some of HAM10000, as tables to learn from and to hold back, beside a link to its images."""
    table = pd.read_csv(data / "ham10000/HAM10000_metadata.csv")
    lesions = np.random.default_rng(0).permutation(np.asarray(table["lesion_id"].unique()))
    table = table[table["lesion_id"].isin(lesions[: sum(LESIONS)])]
    is_held = ~table["lesion_id"].isin(lesions[: LESIONS[0]])
    folder = out / "lists"
    folder.mkdir(parents=True, exist_ok=True)
    lists = folder / "HAM10000_metadata.csv", folder / "held.csv"
    if not (folder / "images").exists():
        (folder / "images").symlink_to((data / "ham10000/images").resolve())
        table[~is_held].to_csv(lists[0], index=False)
        table[is_held].to_csv(lists[1], index=False)
    files = [folder / f"images/{name}.jpg" for name in table["image_id"]]
    return table.assign(is_held=is_held, file=files), *lists


def skin(data: Path, out: Path) -> list[dict]:
    table, train, test = skin_lists(data, out)
    options = {"label": "dx", "group": "lesion_id", "test": test}
    rows = [
        ours("HAM10000", name, analyzed(train, out / "skin", **options, **further))
        for name, further in {"ours": {}, "ours, --keep": {"keep": KEPT}}.items()
    ]
    vectors = dinov2(list(table["file"]), out / "skin.npy")
    columns = pd.get_dummies(table[KEPT]).fillna(table["age"].median()).to_numpy(float)
    is_held, labels = table["is_held"].to_numpy(), table["dx"].to_numpy(str)
    for name, inputs in {"script": vectors, "script, columns": np.c_[vectors, columns]}.items():
        model = regression().fit(inputs[~is_held], labels[~is_held])
        rows.append(figures("HAM10000", name, labels[is_held], model.predict(inputs[is_held])))
    return rows


def finetune(data: Path, out: Path) -> list[dict]:
    table, train, test = skin_lists(data, out)
    options = {"label": "dx", "group": "lesion_id", "test": test, "finetune": True}
    rows = [ours("HAM10000", "ours, --finetune", analyzed(train, out / "finetune", **options))]
    old, new = table[~table["is_held"]], table[table["is_held"]]
    predicted = finetuned_resnet(list(old["file"]), old["dx"].to_numpy(str), list(new["file"]))
    return [*rows, figures("HAM10000", "fine-tuning script", new["dx"], predicted)]


def cross_validated(name: str, table: pd.DataFrame, out: Path) -> list[dict]:
    """`table` has each `file`, with its `label` and `group`."""
    if not (listed := out / f"{name}.csv").exists():
        table.to_csv(listed, index=False)
    rows = [ours(name, "ours", analyzed(listed, out / name, label="label", group="group"))]
    labels, vectors = table["label"].to_numpy(str), dinov2(list(table["file"]), out / f"{name}.npy")
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
    predicted = cross_val_predict(regression(), vectors, labels, groups=table["group"], cv=folds)
    return [*rows, figures(name, "script", labels, predicted)]


def tiles(data: Path, out: Path) -> list[dict]:
    """Every second photograph, grouped by its tile."""
    table = pd.read_csv(data / "images/magnetic-tiles-pieces.csv")[::2]
    files = [data.resolve() / "images" / name for name in table["file"]]
    return cross_validated(
        "tiles", table.assign(file=files).rename(columns={"piece": "group"}), out
    )


def brains(data: Path, out: Path) -> list[dict]:
    """Every third slice, with exact copies in one group."""
    files = sorted((data.resolve() / "images/brain-mri").rglob("*.jpg"))[::3]
    copies, _ = pd.factorize(np.array([file.read_bytes() for file in files], object))
    labels = [file.parent.name for file in files]
    return cross_validated(
        "brains", pd.DataFrame({"file": files, "label": labels, "group": copies}), out
    )


PARTS = {part.__name__: part for part in (skin, finetune, tiles, brains)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    found = [row for part in arguments.parts for row in PARTS[part](arguments.data, arguments.out)]
    print(markdown(pd.DataFrame(found)))
