"""`ambiguity analyze`: write a short config that suits the user's data, and run it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ambiguity import storage
from ambiguity.checks import listing
from ambiguity.commands.run import run
from ambiguity.datasets import pixels, sheets
from ambiguity.datasets.sources.arrays import load_arrays
from ambiguity.plan.digests import digest

SMALL = 2000  # rows, below which one test split would say too little
LARGE_FILE = 20e6  # bytes of a table or array that is not read just to count its rows
BACKBONE = "resnet18.a1_in1k"  # a quarter of ResNet50's time on a CPU
HEADING = "# Written by `ambiguity analyze` ({}). Once you edit this file, it is kept as it is.\n"


@dataclass
class Draft:
    """Keys of the config, each with its value and a comment."""

    dataset: dict[str, tuple[Any, str]]
    uncertainty: dict[str, tuple[Any, str]] = field(default_factory=dict)
    small: bool = False


def analyze(
    data: Path,
    out: Path,
    label: str | None = None,
    group: str | None = None,
    ignore: Sequence[str] = (),
    channel: str | None = None,
    flags: Sequence[str] = (),
) -> int:
    config = out / "config.yaml"
    if not data.exists():
        raise ValueError(f"no file or folder {data}.")
    if _is_edited(config):
        print(
            f"{config} has been edited, so it is run as it is. Delete it to start anew.", flush=True
        )
    else:
        options = {"label": label, "group": group, "ignore": list(ignore), "channel": channel}
        body = _text(data.resolve(), _draft(data, {k: v for k, v in options.items() if v}))
        storage.write_bytes(config, (HEADING.format(digest([body])) + body).encode())
    return run(str(config), out, flags=flags)


def _is_edited(config: Path) -> bool:
    if not config.exists():
        return False
    heading, _, body = config.read_text("utf-8").partition("\n")
    return f"{heading}\n" != HEADING.format(digest([body]))


def _draft(data: Path, options: dict[str, Any]) -> Draft:
    if data.suffix.lower() in sheets.SUFFIXES and data.is_file():
        draft, allowed = _table(data, options), {"label", "group", "ignore"}
    elif data.suffix.lower() == ".npz":
        small = data.stat().st_size < LARGE_FILE and len(load_arrays(data).get("y", ())) < SMALL
        draft, allowed = Draft({"kind": ("arrays", "")}, small=small), set()
    elif data.is_dir() and any(data.rglob("*.[eEbB][dD][fF]")):
        features = ("bands", "or the paper's: fourier, autocorrelation, spectrum")
        draft, allowed = (
            Draft({"kind": ("sleep", ""), "features": features}, small=True),
            {"channel"},
        )
    elif data.is_dir():
        draft, allowed = _images(data), set()
    else:
        raise ValueError(
            f"{data.name}: give a table ({listing(sheets.SUFFIXES)}), an .npz file, "
            "a folder with a folder of images per class, or a folder of EDF files."
        )
    if unused := sorted(options.keys() - allowed):
        raise ValueError(
            f"--{unused[0]} does not apply to {draft.dataset['kind'][0]} such as {data.name}."
        )
    draft.dataset = {key: (value, "") for key, value in options.items()} | draft.dataset
    return draft


def _table(data: Path, options: dict[str, Any]) -> Draft:
    if "label" in options and data.stat().st_size >= LARGE_FILE:
        return Draft({"kind": ("table", "")})
    named = [options[key] for key in ("label", "group") if key in options] + options.get(
        "ignore", []
    )
    table = sheets.read_sheet(data, text=named)
    if "label" not in options:
        raise ValueError(f"{data.name}: name the column of classes with --label: {listing(table)}.")
    for name in named:
        sheets.column(table, name, data)
    return Draft({"kind": ("table", "")}, small=len(table) < SMALL)


def _images(data: Path) -> Draft:
    files = pixels.image_files(data)
    if not files:
        raise ValueError(f"{data} holds neither images nor EDF files.")
    side = pixels.typical_side(files[:: max(1, len(files) // 50)])
    if side > pixels.LARGEST_OWN_SIDE and find_spec("timm"):
        backbone = (BACKBONE, "embeds each image once; resnet50.a1_in1k is slower and better")
        return Draft({"kind": ("images", ""), "backbone": backbone}, small=len(files) < SMALL)
    size = (
        min(max(side, 4), 32),
        "pixels a side; for photographs, install `vision` and name a backbone",
    )
    model = {
        "model": ("mnist-cnn", "a small CNN; cifar-cnn is slower and better"),
        "dropout": (0.3, ""),
    }
    return Draft({"kind": ("images", ""), "size": size}, dict(model))


def _text(data: Path, draft: Draft) -> str:
    name = (data.stem if data.is_file() else data.name)[:100] or "data"
    own = {"dataset": (name, "")}
    folds = {"folds": (5, "so that every sample is tested; `predict` uses one further model")}
    risk = {"risk": (0.05, "error among accepted cases; or by class, as in {rare class: 0.1}")}
    dataset = {"name": (name, ""), "kind": draft.dataset["kind"], "path": (str(data), "")}
    parts: dict[str, dict[str, tuple[Any, str]]] = {
        "datasets:": dataset | draft.dataset,
        "uncertainty:  # which predictions to trust": own
        | draft.uncertainty
        | (folds if draft.small else {})
        | risk,
        "limit:  # how accurate any classifier can get": dict(own),
        "layers:  # where the classes separate": own
        | {"networks": (["perceptron"], "also: autoencoder")},
    }
    lines = []
    for heading, keys in parts.items():
        lines += ["", heading]
        for index, (key, (value, comment)) in enumerate(keys.items()):
            line = f"  {' ' if index else '-'} {key}: {json.dumps(value, ensure_ascii=False)}"
            lines.append(f"{line}  # {comment}" if comment else line)
    return "\n".join(lines) + "\n"
