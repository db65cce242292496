"""`ambiguity analyze`: write a short config that suits the user's data, and run it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

from ambiguity import storage
from ambiguity.checks import InputError, listing
from ambiguity.commands.run import run
from ambiguity.datasets import pixels, sheets
from ambiguity.datasets.sleep import header
from ambiguity.datasets.sleep.cohort import find_cohort
from ambiguity.datasets.sources.arrays import load_arrays
from ambiguity.plan.digests import digest

SMALL = 2000  # rows, below which one test split would say too little
FOLDS = 5
LARGE_FILE = 20e6  # bytes of a table or array that is not read just to count its rows
BACKBONE = "resnet18.a1_in1k"  # a quarter of ResNet50's time on a CPU
HEADING = "# Written by `ambiguity analyze` ({}). Once you edit this file, it is kept as it is.\n"
OPTIONS = {"table": {"label", "group", "ignore"}, "sleep": {"channel"}}
COMMENTS = {
    "uncertainty": "which predictions to trust",
    "limit": "how accurate any classifier can get",
    "layers": "where the classes separate",
    "features": "or the paper's: fourier, autocorrelation, spectrum",
    "stages": "what a hypnogram's integers mean: aasm, rk, or a map such as {0: W, 1: N1}",
    "on_error": "or skip, to go on without the recordings that cannot be read",
    "backbone": "embeds each image once; resnet50.a1_in1k is slower and better",
    "size": "pixels a side; for photographs, install `vision` and name a `backbone`",
    "model": "a small CNN; cifar-cnn is slower and better",
    "folds": "so that every sample is tested; `predict` uses one further model",
    "risk": "error among accepted cases; or by class, as in {rare class: 0.1}",
    "networks": "also: autoencoder",
}


@dataclass
class Draft:
    """The keys that one kind of data adds to its data set and to its uncertainty study."""

    dataset: dict[str, Any]
    uncertainty: dict[str, Any] = field(default_factory=dict)


def analyze(data: Path, out: Path, flags: Sequence[str] = (), **options: Any) -> NoReturn:
    """`options` are `label`, `group` and `ignore` for a table, and `channel` for nights."""
    config = out / "config.yaml"
    if not data.exists():
        raise InputError(f"no file or folder {data}.")
    if _is_edited(config):
        print(f"{config} is edited, so it runs as it is. Delete it to start anew.", flush=True)
    else:
        body = draft_config(data, {key: value for key, value in options.items() if value})
        storage.write_bytes(config, (HEADING.format(digest([body])) + body).encode())
    run(str(config), out, flags=flags)


def draft_config(data: Path, options: dict[str, Any]) -> str:
    draft, data = _draft(data, options), data.resolve()
    kind, name = draft.dataset["kind"], (data.stem if data.is_file() else data.name)[:100] or "data"
    if unused := sorted(options.keys() - OPTIONS.get(kind, set())):
        raise InputError(f"--{unused[0]} does not apply to {data.name}, whose kind is {kind}.")
    entries: dict[str, dict[str, Any]] = {
        "datasets": {"name": name, "kind": kind, "path": str(data)} | options | draft.dataset,
        "uncertainty": {"dataset": name} | draft.uncertainty | {"risk": 0.05},
        "limit": {"dataset": name},
        "layers": {"dataset": name, "networks": ["perceptron"]},
    }
    lines = []
    for heading, keys in entries.items():
        lines += ["", _commented(f"{heading}:", heading)]
        for index, (key, value) in enumerate(keys.items()):
            line = f"  {' ' if index else '-'} {key}: {json.dumps(value, ensure_ascii=False)}"
            lines.append(_commented(line, key))
    return "\n".join(lines) + "\n"


def _commented(line: str, key: str) -> str:
    return f"{line}  # {COMMENTS[key]}" if key in COMMENTS else line


def _is_edited(config: Path) -> bool:
    if not config.exists():
        return False
    heading, _, body = config.read_text("utf-8").partition("\n")
    return f"{heading}\n" != HEADING.format(digest([body]))


def _draft(data: Path, options: dict[str, Any]) -> Draft:
    if data.is_dir():
        has_nights = any(file.suffix.lower() in header.SUFFIXES for file in data.rglob("*"))
        return _nights(data) if has_nights else _images(data)
    is_large = data.stat().st_size >= LARGE_FILE
    if data.suffix.lower() in sheets.SUFFIXES:
        known = is_large and "label" in options
        return Draft({"kind": "table"}, {} if known else _folds(_table_rows(data, options)))
    if data.suffix.lower() == ".npz":
        rows = SMALL if is_large else len(load_arrays(data).get("y", ()))
        return Draft({"kind": "arrays"}, _folds(rows))
    raise InputError(
        f"{data.name}: give a table ({listing(sheets.SUFFIXES)}), an .npz file, "
        "a folder with a folder of images per class, or a folder of EDF files."
    )


def _folds(rows: int) -> dict[str, int]:
    return {"folds": FOLDS} if rows < SMALL else {}


def _table_rows(data: Path, options: dict[str, Any]) -> int:
    """Count them, and refuse a wrong column before a config is written."""
    named = [options[key] for key in ("label", "group") if key in options]
    named += options.get("ignore", [])
    table = sheets.read_sheet(data, text=named)
    if "label" not in options:
        raise InputError(f"{data.name}: name the column of classes with --label: {listing(table)}.")
    for name in named:
        sheets.column(table, name, data)
    return len(table)


def _nights(data: Path) -> Draft:
    subjects = {recording.subject for recording in find_cohort(data).recordings}
    dataset = {"kind": "sleep", "features": "bands", "stages": None, "on_error": "stop"}
    return Draft(dataset, {"folds": min(FOLDS, max(2, len(subjects)))})


def _images(data: Path) -> Draft:
    if not (files := pixels.image_files(data)):
        raise InputError(f"{data} holds neither images nor EDF files.")
    side = pixels.typical_side(files[:: max(1, len(files) // 50)])
    if side > pixels.LARGEST_OWN_SIDE and find_spec("timm"):
        return Draft({"kind": "images", "backbone": BACKBONE}, _folds(len(files)))
    size = min(max(side, 4), 32)
    return Draft({"kind": "images", "size": size}, {"model": "mnist-cnn", "dropout": 0.3})
