"""`ambiguity predict`: a finished run's encoding, model and referral rule, applied to new data."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, listing, no_such
from ambiguity.commands.output import check_output, write_output
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import KEYS, Layout, metadata_name
from ambiguity.datasets.sources.kinds import settings_for, source_of
from ambiguity.networks.devices import resolve
from ambiguity.plan import paths
from ambiguity.runs.embedding import Embedder
from ambiguity.runs.predictions import scored
from ambiguity.runs.predictors.interface import Predictor, Request, load
from ambiguity.runs.trained import Trained
from ambiguity.uncertainty.condensed import condense


def predict(
    results: Path, new_data: Path, out: Path, run: str | None = None, channel: str | None = None
) -> None:
    check_output(out, new_data)
    if not new_data.exists():
        raise InputError(f"no file or folder {new_data}.")
    chosen = _choose_run(results, run)
    file = results / paths.MODEL.format(key=chosen["run"])
    trained = Trained.load(file)
    device = resolve("auto")
    predictor = load(trained, "auto", _factory_folder(file, results))

    settings: dict[str, Any] = trained.facts.source | ({"channel": channel} if channel else {})
    embedding = settings.get("embedding")
    layout = Layout(**embedding["layout"]) if embedding else trained.layout
    reader = _reader(settings, layout, new_data)
    source = reader.read_new(settings_for(reader, settings), layout, new_data)
    blocks: Iterable[np.ndarray] = map(converter(source.layout, layout), source.blocks())
    if embedding:
        blocks = Embedder(embedding["name"], results / embedding["weights"], layout, device)(blocks)

    table = pd.concat(_predictions(trained, blocks, chosen, predictor), ignore_index=True)
    has_rule = pd.notna(chosen.get("threshold"))
    table["refer"] = table[chosen["referral_score"]] > chosen["threshold"] if has_rule else True
    rows = source.rows.reset_index(drop=True)
    metadata = rows.drop(columns=KEYS, errors="ignore")
    metadata = metadata.rename(columns=lambda name: metadata_name(name, table))
    table = pd.concat([rows["id"], table, metadata], axis=1)
    write_output(out, table)
    extras = []
    if hasattr(reader, "write_predictions"):
        extras = reader.write_predictions(source, table, out)

    promise = "no risk is promised"
    if not has_rule or chosen["threshold"] == -np.inf:
        promise = "the run has no safe threshold"
    elif chosen["promised"]:
        promise = "the risk is promised only for data like the old"
    for note in source.notes:
        print(f"note: {note}")
    print(f"{chosen['run']}: {table['refer'].sum():,} of {len(table):,} are referred ({promise}).")
    print(*extras, out, sep="\n")


def _choose_run(results: Path, wanted: str | None) -> dict[str, Any]:
    """A study's name stands for the run that the report shows, which is its first."""
    file = results / paths.TABLE.format(key="uncertainty")
    if not file.is_file():
        raise InputError(f"{results} holds no finished uncertainty study: {file} is missing.")
    runs = storage.read_table(file)
    runs = runs[runs["test_set"] == runs["dataset"]]
    names = list(runs["name"].unique())
    if wanted is None and len(names) > 1:
        raise InputError(
            f"{results} holds several studies. Choose one with --run: {listing(names)}."
        )
    found = runs[(runs["run"] == wanted) | (runs["name"] == (wanted or names[0]))]
    if found.empty:
        raise InputError(no_such("run", wanted, [*names, *runs["run"]]))
    return found.iloc[0].to_dict()


def _factory_folder(model: Path, results: Path) -> Path | None:
    """Where the user's own module lies now: as it lay to the results, where it was, or here."""
    about = storage.read_tensors(model)[1]
    if not (factory := about["settings"]["model"]["factory"]):
        return None
    top = factory.partition(":")[0].partition(".")[0]
    folders = [results / folder for folder in about["facts"]["folders"]] + [results, Path.cwd()]
    found = (each for each in folders if (each / f"{top}.py").is_file() or (each / top).is_dir())
    return next(found, Path.cwd()).resolve()


def _reader(settings: Mapping[str, Any], layout: Layout, path: Path) -> Any:
    """The source that the model was trained on. A public set's model takes the general ones."""
    own = source_of(settings["kind"])
    if hasattr(own, "read_new"):
        return own
    if path.suffix.lower() in (".npz", ".npy"):
        return source_of("arrays")
    if layout.features:
        return source_of("table")
    if layout.dtype == "uint8":
        return source_of("images")
    shape = listing(["N", *layout.shape])
    raise InputError(f"A model of {settings['name']} takes an .npz file with x of shape ({shape}).")


def _predictions(
    trained: Trained, blocks: Iterable[np.ndarray], run: Mapping[str, Any], predictor: Predictor
) -> Iterator[pd.DataFrame]:
    columns = [f"p_{name}" for name in trained.classes]
    for index, block in enumerate(blocks):
        for samples in predictor.passes(Request(block, run["passes"], run["seed"] + index)):
            condensed = condense(samples)
            table = scored(condensed, trained.classes, run["bins"])
            probabilities = pd.DataFrame(condensed.mean, columns=columns)
            yield pd.concat(
                [table[["predicted"]], probabilities, table.drop(columns="predicted")], axis=1
            )
