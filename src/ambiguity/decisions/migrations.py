"""The deciders of earlier formats, rewritten as the arrays and metadata of today's."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset
from ambiguity.workflow import paths

Stored = tuple[dict[str, np.ndarray], dict[str, Any]]

SAFEGUARDS = "runs/{key}/safeguards.safetensors"  # of format 2
RENAMED_IN_FORMAT_4 = {  # the beginnings of the arrays' names, of which the first that fits counts
    "model/chances": "model/probabilities",
    "safeguards/cutoffs": "sets/cutoffs",
    "safeguards/familiarity/": "row_check/familiarity/",
    "safeguards/topics/": "row_check/topics/",
    "safeguards/reference/reliance": "batch_check/reference/importance",
    "safeguards/reference/": "batch_check/reference/",
    "safeguards/sureness/chances": "batch_check/isotonic/probabilities",
    "safeguards/sureness/": "batch_check/isotonic/",
    "explainer/usual/places": "explainer/background/columns",
    "explainer/usual/speakers": "explainer/background/representatives",
    "explainer/usual/": "explainer/background/",
    "explainer/mimic/": "explainer/surrogate/",
}


def as_format_4(arrays: dict[str, np.ndarray], about: dict[str, Any]) -> Stored:
    """A decider of format 3 or later. Format 3 kept the model's clipping among its checks."""
    if about["format_version"] >= 4:
        return arrays, about
    model = about["model"]
    unused = {
        model["layout"]["features"][int(column)]: (lowest, highest)
        for column, lowest, highest in arrays.get("safeguards/unused", np.empty((3, 0))).T.tolist()
    }
    recalibration = None
    if (costs := about.get("costs")) and costs["by_class"]:
        recalibration = {
            "costs": costs["by_class"],
            "slope": costs["power"],
            "intercepts": costs["biases"],
        }
    renamed = {_name_in_format_4(name): array for name, array in arrays.items()}
    return renamed, about | {"model": model | {"unused": unused}, "recalibration": recalibration}


def as_format_3(results: Path, row: pd.Series, version: int) -> Stored:
    """Formats 1 and 2 kept the model, checks and backbone apart, and the rule in a table's `row`.

    A piece that a later run has replaced counts as missing, and raises `FileNotFoundError`.
    """

    def piece(name: str) -> Stored:
        arrays, about = storage.read_tensors(results / name)
        if about["format_version"] != version:
            raise FileNotFoundError(name)
        return arrays, about

    model_arrays, model = piece(paths.MODEL.format(key=row["run"]))
    arrays = storage.prefixed("model", model_arrays)
    if embedding := model["facts"]["source"].get("embedding"):
        embedding["precision"] = _precision_used(results, row["dataset"])
        arrays |= storage.prefixed("backbone", piece(embedding["weights"])[0])
    has_rule = pd.notna(row.get("threshold"))
    if has_rule and version == 2:
        name = SAFEGUARDS.format(key=paths.on(row["run"], row["dataset"]))
        checks, about = piece(name)
        train_size = model["facts"].get("train_size", 0)
        if about["classes"] != model["classes"] or row["train_size"] != train_size:
            raise FileNotFoundError(name)
        arrays |= storage.prefixed("safeguards", checks)
    sampling = {name: int(row[name]) for name in ("passes", "bins", "seed")}
    return arrays, {
        "format_version": 3,
        "model": model,
        "sampling": sampling | {"masks": "own" if version == 1 else "shared"},
        "rule": _rule_in(row) if has_rule else None,
    }


def _name_in_format_4(name: str) -> str:
    for old, new in RENAMED_IN_FORMAT_4.items():
        if name.startswith(old):
            return new + name.removeprefix(old)
    return name


def _rule_in(row: pd.Series) -> dict[str, Any]:
    defaults = {"coverage": np.nan, "coverage_by_class": False, "calibration_needed": None}
    rule: dict[str, Any] = defaults | row.dropna().to_dict()
    in_words = re.findall(r"([\d.e-]+)% of “(.*?)”", rule.get("risk_by_class", ""))
    by_class = {name: float(percent) / 100 for percent, name in in_words}
    rule["risk"] = {"overall": rule.get("risk"), "by_class": by_class}
    return rule if rule["promised"] else rule | {"basis": "estimate"}


def _precision_used(results: Path, dataset: str) -> str:
    """The precision that the machine chose. Embeddings in bfloat16 have their lower bits clear."""
    file = results / paths.EMBEDDED.format(key=paths.slug(dataset))
    if file.exists() and not (Dataset(file).inputs(np.arange(1)).view(np.uint32) & 0xFFFF).any():
        return "bfloat16"
    return "float32"
