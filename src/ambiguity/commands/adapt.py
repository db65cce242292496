"""`ambiguity adapt`: new results from old ones and a few labelled cases of a new source."""

import math
import warnings
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import yaml

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.commands.analyze import HEADING, is_edited
from ambiguity.commands.run import run as run_config
from ambiguity.commands.run import run_and_wait
from ambiguity.core.applying import Applier
from ambiguity.core.batches import outcomes_of
from ambiguity.core.decider import Decider
from ambiguity.datasets.config import Arrays, Data, Images, TableEntry
from ambiguity.datasets.tables.sheets import parquet_bytes
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.models.config import ARCHITECTURES
from ambiguity.sleep import bands
from ambiguity.sleep.config import Sleep
from ambiguity.studies import load
from ambiguity.workflow import folder, paths
from ambiguity.workflow.digests import digest
from ambiguity.workflow.reading import read_config

ENTRIES: dict[str, type[Data]] = {
    "table": TableEntry,
    "arrays": Arrays,
    "images": Images,
    "sleep": Sleep,
}
ENTRIES |= dict.fromkeys(["sleep-edf", "simulated-sleep"], Sleep)
OF_THE_OLD_ROWS = {"path", "split", "time", "optional", "otherwise", "raters", "votes"}
OF_THE_OLD_ROWS |= {"earlier", "like"}
FOLDS = 5


def adapt(results: Path, labelled_data: Path, out: Path, run: str | None) -> NoReturn:
    config = write_config(open_run(results, run), labelled_data, out)
    run_config(str(config), out, shows_answers=True)


def adapt_and_wait(old: FinishedRun, data: Path | pd.DataFrame | np.ndarray, out: Path) -> None:
    """The same for Python. It warns if the new model is less accurate than the old one."""
    if not isinstance(data, Path):
        check_out(old, out)
        with folder.claimed(out):
            storage.write_bytes(out / paths.FRAME, parquet_bytes(pd.DataFrame(data)))
        data = out / paths.FRAME
    config = write_config(old, data, out)
    run_and_wait(config, out, [])
    (entry,) = read_config(config)["datasets"]
    before = entry["earlier"]["accuracy"]
    now = storage.read_table(out / paths.TABLE.format(key="uncertainty"))["accuracy"][0]
    if now < before and not math.isclose(now, before):
        words = f"The adapted model is right on {now:.1%}, and the old one on {before:.1%}."
        warnings.warn(words, stacklevel=3)


def check_out(old: FinishedRun, out: Path) -> None:
    if out.resolve().is_relative_to(old.results.resolve()):
        raise InputError(
            "adapt leaves the old results alone. Choose a folder outside them as --out."
        )
    folder.check_ours(out)
    config = out / "config.yaml"
    is_adapted = (
        config.exists()
        and not is_edited(config)
        and "earlier" in read_config(config)["datasets"][0]
    )
    if not is_adapted and (config.exists() or (out / "tables").exists()):
        raise InputError(f"{out} holds other results. Choose another --out.")


def write_config(old: FinishedRun, data: Path, out: Path) -> Path:
    check_out(old, out)
    folder.check_no_input_is_an_output(out, [data], outputs=[])
    config = out / "config.yaml"
    entry = _entry(old, data)
    study = {"dataset": entry["name"]} | _model(old.decider) | _rule(old.decider)

    applier = Applier(old.decider, folder=old.factory_folder())
    source = applier.read(data, progress=True, with_labels=True)
    outcomes = outcomes_of(applier.decide(source, ignore_shift=True, progress=True))
    if outcomes is None:
        raise InputError(f"{data.name} has no labels. Give them as the earlier data had them.")
    entry["earlier"]["accuracy"] = float(outcomes.predictions.correct.mean())

    text = yaml.safe_dump(
        {"datasets": [entry], "uncertainty": [study]}, allow_unicode=True, sort_keys=False
    )
    load(yaml.safe_load(text), config)
    with folder.claimed(out):
        storage.write_bytes(config, (HEADING.format(digest([text])) + text).encode())
    return config


def _entry(old: FinishedRun, data: Path) -> dict[str, Any]:
    settings = old.decider.trained.facts.source
    kind = ENTRIES.get(settings["kind"])
    dataset = old.results / paths.DATASET.format(key=paths.slug(settings["name"]))
    if kind is None or not dataset.exists():
        raise InputError(
            "adapt needs a run on your own table, arrays, images or nights, whose results still "
            "hold their folder datasets/."
        )
    if kind is Sleep and settings.get("bands_version", 1) < bands.VERSION:
        raise InputError("these nights have older features. Run their config again, then adapt.")
    entry = {
        key: settings[key]
        for key, field in kind.model_fields.items()
        if key not in OF_THE_OLD_ROWS and settings.get(key) not in (None, field.default)
    }
    if network := settings.get("embedding") or settings.get("encoder"):
        weights = (old.results / network["weights"]).resolve()
        entry["backbone"] = {"name": network["name"], "weights": str(weights)}
    if "group" not in entry and (group := _found_group(old)) and kind is not Arrays:
        entry["group"] = group
    own = {"kind": "sleep" if kind is Sleep else settings["kind"], "path": str(data.resolve())}
    return entry | own | {"earlier": {"dataset": str(dataset.resolve())}}


def _found_group(old: FinishedRun) -> str | None:
    """The column that the search for pitfalls made the group."""
    file = old.results / paths.TABLE.format(key="pitfalls")
    if not file.exists():
        return None
    name = old.decider.trained.facts.source["name"]
    found = storage.read_table(file)
    columns = found["column"][(found["kind"] == "group") & (found["dataset"] == name)]
    return next(iter(columns), None)


def _model(decider: Decider) -> dict[str, Any]:
    spec = decider.trained.spec
    if spec.method in ("stack", "given"):
        return {"model": spec.method}
    if (
        spec.model.factory
        or spec.model.name not in ARCHITECTURES
        or not decider.trained.facts.train_size
    ):
        raise InputError(
            f"adapt cannot train {spec.model.name} again. Add its probabilities to the labelled "
            "data, and analyze those with --probabilities."
        )
    model = {"name": spec.model.name, "args": spec.model.args}
    return {"model": model, "method": spec.method, "dropout": spec.dropout, "folds": FOLDS}


def _rule(decider: Decider) -> dict[str, Any]:
    """The old rule's aims. A model that cannot be refitted is calibrated anew."""
    rule = decider.rule
    trained = decider.trained
    keys: dict[str, Any] = {}
    if rule:
        keys["risk"] = rule.risk.overall or rule.risk.by_class
        keys["protect_classes"] = rule.risk.at(0).protects_classes
        keys |= {"coverage": rule.coverage} if 0 < rule.coverage < 1 else {}
    if decider.costs:
        return keys | {"costs": decider.costs}
    has_probabilities = trained.spec.method == "given" and not trained.arrays
    return keys | {"recalibrate": True} if has_probabilities else keys
