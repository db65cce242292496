"""`ambiguity adapt`: new results from old ones and a few labelled cases of a new source."""

import math
import warnings
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import yaml

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.commands.analyze import HEADING, is_edited
from ambiguity.commands.run import cores_flags, run_and_wait
from ambiguity.commands.run import run as run_config
from ambiguity.core.alternatives import as_settings
from ambiguity.core.applying import Applier
from ambiguity.core.batches import outcomes_of
from ambiguity.core.decider import Decider
from ambiguity.datasets.config import Arrays, Data, Images, TableEntry
from ambiguity.datasets.found import Found
from ambiguity.datasets.tables.sheets import parquet_bytes
from ambiguity.decisions.stored import FinishedRun, inputs_of, open_run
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


def adapt(
    results: Path, labelled_data: Path, out: Path, run: str | None, flags: Sequence[str] = ()
) -> NoReturn:
    config = write_config(open_run(results, run), labelled_data, out)
    run_config(str(config), out, flags=flags, shows_answers=True)


def adapt_and_wait(
    old: FinishedRun, data: Path | pd.DataFrame | np.ndarray, out: Path, cores: int | None
) -> None:
    """The same for Python. It warns if the new model is less accurate than the old one."""
    flags = cores_flags(cores)
    config = write_config(old, data if isinstance(data, Path) else pd.DataFrame(data), out)
    run_and_wait(config, out, flags)
    (entry,) = read_config(config)["datasets"]
    before = entry["earlier"]["accuracy"]
    now = storage.read_table(out / paths.TABLE.format(key="uncertainty"))["accuracy"][0]
    if now < before and not math.isclose(now, before):
        words = f"The adapted model is right on {now:.1%}, and the old one on {before:.1%}."
        warnings.warn(words, stacklevel=3)


def check_out(old: FinishedRun, out: Path) -> None:
    """Refuse a folder that holds other results, or anything that the old results came from."""
    place = out.resolve()
    for earlier in _lineage(old.results.resolve()):
        if place.is_relative_to(earlier) or earlier.is_relative_to(place):
            raise InputError(
                f"adapt leaves the old results alone, and they rest on {earlier}. Choose a folder "
                "as --out that neither holds that one nor lies within it."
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


def _lineage(results: Path) -> list[Path]:
    """Return these results, those that they were adapted from, and so on."""
    lineage = [results]
    for each in lineage:  # it grows
        read = [file.resolve() for file in inputs_of(each)]
        parents = {file.parents[1] for file in read if file.match(paths.DATASET.format(key="*"))}
        lineage += [parent for parent in parents - set(lineage) if folder.is_ours(parent)]
    return lineage


def write_config(old: FinishedRun, data: Path | pd.DataFrame, out: Path) -> Path:
    """Write the config into `out`, and a frame too. Nothing is written until both are checked."""
    check_out(old, out)
    config = out / "config.yaml"
    kept = out / paths.FRAME
    files = {}
    if isinstance(data, Path):
        _check_data_outside(data, out)
        settings = _checked_config(old, data, config)
    else:
        content = parquet_bytes(data)
        with TemporaryDirectory() as scratch:
            trial = Path(scratch, kept.name)
            trial.write_bytes(content)
            settings = _checked_config(old, trial, config)
        settings["datasets"][0]["path"] = str(kept.resolve())
        if not kept.exists() or kept.read_bytes() != content:  # an equal frame reruns nothing
            files[kept] = content
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    files[config] = (HEADING.format(digest([text])) + text).encode()
    with folder.claimed(out):
        for file, content in files.items():
            storage.write_bytes(file, content)
    return config


def _check_data_outside(data: Path, out: Path) -> None:
    found = data.resolve()
    if found.is_relative_to(out.resolve()) and found != (out / paths.FRAME).resolve():
        raise InputError(f"{out} holds the data {data}. Choose another --out.")


def _checked_config(old: FinishedRun, data: Path, file: Path) -> dict[str, Any]:
    entry = _entry(old, data)
    study = {"dataset": entry["name"]} | _model(old) | _rule(old.decider)

    applier = Applier(old.decider, folder=old.factory_folder())
    source = applier.read(data, progress=True, with_labels=True)
    outcomes = outcomes_of(applier.decide(source, ignore_shift=True, progress=True))
    if outcomes is None:
        raise InputError(f"{data.name} has no labels. Give them as the earlier data had them.")
    entry["earlier"]["accuracy"] = float(outcomes.predictions.correct.mean())

    settings = {"datasets": [entry], "uncertainty": [study]}
    load(deepcopy(settings), file)
    return settings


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
        entry["backbone"] |= {key: network[key] for key in ("mean", "std") if network.get(key)}
    own = {"kind": "sleep" if kind is Sleep else settings["kind"], "path": str(data.resolve())}
    found = Found.of(settings)
    keys = {"group": found.group, "site": found.site}
    earlier = {name: list(key) for name, key in keys.items() if key}
    return entry | own | {"earlier": {"dataset": str(dataset.resolve())} | earlier}


def _model(old: FinishedRun) -> dict[str, Any]:
    decider = old.decider
    spec = decider.trained.spec
    if spec.method in ("stack", "given"):
        return {"model": spec.method}
    scaling = {"mean": spec.model.mean, "std": spec.model.std} if spec.model.mean else {}
    sampling = {"method": spec.method, "dropout": spec.dropout, "folds": FOLDS}
    if spec.model.finetune:
        weights = (
            old.results
            / paths.DECIDER.format(key=paths.on(old.key, decider.trained.facts.source["name"]))
        ).resolve()
        start = {"name": spec.model.name, "finetune": True, "weights": str(weights)}
        return {"model": start | scaling} | sampling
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
    return {"model": model | scaling} | sampling


def _rule(decider: Decider) -> dict[str, Any]:
    """The old rule's aims. A model that cannot be refitted is calibrated anew."""
    rule = decider.rule
    trained = decider.trained
    keys: dict[str, Any] = {"per": decider.sampling.per} if decider.sampling.per else {}
    if rule:
        keys |= as_settings(rule.risk)
        keys |= {"coverage": rule.coverage} if 0 < rule.coverage < 1 else {}
    if decider.costs:
        return keys | {"costs": decider.costs}
    has_probabilities = trained.spec.method == "given" and not trained.arrays
    return keys | {"recalibrate": True} if has_probabilities else keys
