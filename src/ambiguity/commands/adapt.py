"""`ambiguity adapt`: new results from old ones, and from a log's answers or a labelled file."""

import math
import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import yaml

from ambiguity import storage
from ambiguity.checks import InputError
from ambiguity.commands.analyze import HEADING, is_edited
from ambiguity.commands.run import cores_flags, run_and_wait
from ambiguity.commands.run import run as run_config
from ambiguity.core.alternatives import as_settings
from ambiguity.core.batches import labels_of
from ambiguity.core.decider import Decider
from ambiguity.datasets.config import Arrays, Data, Images, TableEntry
from ambiguity.datasets.dataset import CHOSEN, TRAIN_ONLY, Dataset, write_dataset
from ambiguity.datasets.found import Found
from ambiguity.datasets.tables.sheets import parquet_bytes
from ambiguity.decisions.config import Uncertainty
from ambiguity.decisions.stored import FinishedRun, inputs_of, open_run
from ambiguity.loop.log import Log
from ambiguity.loop.serving import Server, log_of
from ambiguity.loop.sorting import chosen_rows_file, is_stopped, old_outcomes, sort_file, sort_log
from ambiguity.models.config import ARCHITECTURES
from ambiguity.models.kinds import KINDS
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
OF_THE_OLD_ROWS |= {"earlier", "like", "train_only"}
FOLDS = 5


@dataclass(frozen=True)
class Draft:
    """The config of adapted results, and the files that it names within their folder."""

    settings: dict[str, Any]
    files: dict[str, bytes]
    notes: list[str]


def adapt(
    results: Path,
    labelled_data: Path | None,
    out: Path,
    run: str | None,
    log: Path | None,
    flags: Sequence[str] = (),
) -> NoReturn:
    config = write_config(open_run(results, run), labelled_data, out, log)
    run_config(str(config), out, flags=flags, shows_answers=True)


def adapt_and_wait(
    old: FinishedRun,
    data: Path | pd.DataFrame | np.ndarray | None,
    out: Path,
    log: Path | None,
    cores: int | None,
) -> None:
    """The same for Python. It warns if the new model does worse than the old on the same rows."""
    flags = cores_flags(cores)
    config = write_config(
        old, pd.DataFrame(data) if isinstance(data, np.ndarray) else data, out, log
    )
    run_and_wait(config, out, flags)
    (entry,) = read_config(config)["datasets"]
    now = storage.read_table(out / paths.TABLE.format(key="uncertainty")).iloc[0]
    for name, verb in {"accuracy": "is right on", "accepted": "decides"}.items():
        before = entry["earlier"].get(name, 0)
        if now[name] < before and not math.isclose(now[name], before):
            words = (
                f"The adapted model {verb} {now[name]:.1%}, and the old one {verb} {before:.1%}."
            )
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


def write_config(
    old: FinishedRun, data: Path | pd.DataFrame | None, out: Path, log: Path | None = None
) -> Path:
    """Write the config into `out` with the files that it needs, once all of them are checked.

    A log in the old folder is copied too, and so follows the results.
    """
    check_out(old, out)
    kept = log_of(old, log)
    if log or data is None:
        kept.check_exists()
    if isinstance(data, Path):
        _check_data_outside(data, out)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        files = {paths.FRAME: parquet_bytes(data)} if isinstance(data, pd.DataFrame) else {}
        _write_files(files, scratch)
        file = scratch / paths.FRAME if isinstance(data, pd.DataFrame) else data
        draft = _drafted(Server(old, kept, pools=False), file)
        _write_files(draft.files, scratch)
        load(deepcopy(draft.settings), scratch / "config.yaml")
    if isinstance(data, pd.DataFrame):
        draft.settings["datasets"][0]["path"] = str((out / paths.FRAME).resolve())
    text = yaml.safe_dump(draft.settings, allow_unicode=True, sort_keys=False)
    files |= draft.files | {"config.yaml": (HEADING.format(digest([text])) + text).encode()}
    with folder.claimed(out):
        _write_files(files, out)
        if kept.exists and kept.path.resolve() == (old.results / paths.LOG).resolve():
            kept.copy_to(Log(out / paths.LOG))
    for note in draft.notes:
        print(f"note: {note}", flush=True)
    return out / "config.yaml"


def _write_files(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        storage.write_if_changed(folder / name, content)


def _check_data_outside(data: Path, out: Path) -> None:
    found = data.resolve()
    if found.is_relative_to(out.resolve()) and found != (out / paths.FRAME).resolve():
        raise InputError(f"{out} holds the data {data}. Choose another --out.")


def _drafted(server: Server, data: Path | None) -> Draft:
    old = server.run
    entry, model = _entry(old), _model(old.decider)
    earlier, files, samples = entry["earlier"], {}, []
    if data:
        source = server.applier.read(data, progress=True, with_labels=True, reads_unused=True)
        labels = labels_of(source, old.decider.trained.classes)
        if labels is None or labels.isna().all():
            raise InputError(f"{data.name} has no labels. Give them as the earlier data had them.")
        of_file = sort_file(server, source, labels, progress=True)
        sample = of_file.sample
        # Nights, and rows that drift, are never like the earlier ones.
        if entry["kind"] == "sleep" or (old.reported.get("by_time") and len(sample.is_right)):
            sample = replace(sample, differs=True)
        samples.append(sample)
        entry["path"] = str(data.resolve())
        if of_file.is_chosen.any() and entry["kind"] != "sleep":
            entry["train_only"] = paths.TRAIN_ONLY
            files[paths.TRAIN_ONLY] = chosen_rows_file(of_file.is_chosen)
    logged = sort_log(server, only_train=any(each.differs for each in samples))
    samples.append(logged.sample)
    if logged.source:
        earlier["answers"] = paths.ANSWERED
        entry.setdefault("path", paths.ANSWERED)
        buffer = pa.BufferOutputStream()
        write_dataset(buffer, logged.source, {})
        files[paths.ANSWERED] = buffer.getvalue().to_pybytes()
    elif not data:
        words = (
            "the log has no answer to learn from. Give people's answers to `ambiguity feedback`."
        )
        raise InputError(" ".join([words, *logged.notes]))

    earlier["alike"] = not any(each.differs for each in samples)
    samples += [old_outcomes(old)] if earlier["alike"] else []
    earlier["accuracy"] = float(np.concatenate([each.is_right for each in samples]).mean())
    notes = list(logged.notes)
    if is_stopped(server):
        notes.append("The earlier rule has broken its promise, and stays stopped.")
    else:
        earlier["accepted"] = float(np.concatenate([each.accepted for each in samples]).mean())
    if old.decider.trained.spec.model.finetune:
        model["model"]["weights"] = str(_finetuning_start(old, is_alike=earlier["alike"]))
    study = {"dataset": entry["name"]} | model | _study(old, is_alike=earlier["alike"])
    settings: dict[str, Any] = {"datasets": [entry], "uncertainty": [study]}
    if seed := old.decider.trained.spec.split_seed:
        settings["seed"] = seed
    return Draft(settings, files, notes)


def _entry(old: FinishedRun) -> dict[str, Any]:
    settings = old.decider.trained.facts.source
    kind = ENTRIES.get(settings["kind"])
    if kind is None or not old.dataset.exists():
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
    own = {"kind": "sleep" if kind is Sleep else settings["kind"]}
    found = Found.of(settings)
    keys = {"group": found.group, "site": found.site}
    earlier = {name: list(key) for name, key in keys.items() if key}
    return entry | own | {"earlier": {"dataset": str(old.dataset.resolve())} | earlier}


def _model(decider: Decider) -> dict[str, Any]:
    spec = decider.trained.spec
    if spec.method in ("stack", "given"):
        return {"model": spec.method}
    scaling = {"mean": spec.model.mean, "std": spec.model.std} if spec.model.mean else {}
    sampling = {"method": spec.method, "dropout": spec.dropout, "folds": FOLDS}
    if spec.model.finetune:
        return {"model": {"name": spec.model.name, "finetune": True} | scaling} | sampling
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


def _finetuning_start(old: FinishedRun, *, is_alike: bool) -> Path:
    """The old network or, if rows that it has learnt may calibrate, the weights that it began with.

    Chosen rows do so once they turn out to be random ones.
    """
    has_chosen = Dataset(old.dataset).rows.get(TRAIN_ONLY, pd.Series()).eq(CHOSEN).any()
    if is_alike or has_chosen:
        return (old.results / old.decider.trained.facts.started_from).resolve()
    decider = paths.DECIDER.format(key=paths.on(old.key, old.dataset_name))
    return (old.results / decider).resolve()


def _study(old: FinishedRun, *, is_alike: bool) -> dict[str, Any]:
    """The old study's settings. A model that cannot be refitted is calibrated for a new source."""
    decider = old.decider
    rule, trained, spec = decider.rule, decider.trained, decider.trained.spec
    stored = storage.read_metadata(old.results / paths.TABLE.format(key="uncertainty"))
    of_runs = (each for each in stored.get("settings", []) if each and "keys" in each)
    scoring: dict[str, Any] = next((each for each in of_runs if each["keys"]["run"] == old.key), {})
    keys: dict[str, Any] = {
        "seeds": [spec.seed],
        "score": (scoring.get("rule") or {}).get("score"),
        "by": scoring.get("by", []),
        "costs": decider.costs,
        "per": decider.sampling.per,
    }
    if rule:
        keys |= as_settings(rule.risk)
        keys |= {"coverage": rule.coverage} if 0 < rule.coverage < 1 else {}
        keys["coverage_by_class"] = rule.coverage_by_class
    has_probabilities = spec.method == "given" and not trained.arrays
    is_asked = decider.recalibration is not None or (has_probabilities and not is_alike)
    keys["recalibrate"] = is_asked and not decider.costs
    if KINDS[spec.method].passes != "own":
        recipe = {name: value for name, value in asdict(spec.recipe).items() if value is not None}
        keys |= {
            name: recipe.pop(name)
            for name in ("epochs", "kl_weight", "prior_std")
            if name in recipe
        }
        keys |= {KINDS[spec.method].passes: decider.sampling.passes, "train": recipe}
    return {
        key: value for key, value in keys.items() if value != Uncertainty.model_fields[key].default
    }
