"""A finished run's model, safeguards and referral rule, applied to new data."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ambiguity.checks import InputError, listing
from ambiguity.commands.finished import FinishedRun
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import KEYS, Dataset, Given, Layout, Source, metadata_name
from ambiguity.datasets.sources.kinds import settings_for, source_of
from ambiguity.plan import paths
from ambiguity.runs.predictions import scored
from ambiguity.runs.predictors.interface import Request, load
from ambiguity.runs.predictors.kinds import KINDS
from ambiguity.runs.referring import decided
from ambiguity.runs.safeguards import some_rows
from ambiguity.uncertainty.condensed import condense
from ambiguity.uncertainty.scores import SCORES
from ambiguity.uncertainty.shift import Shift

BECAUSE = "unfamiliar_because"
LARGE_BYTES = 20_000_000  # of a file that takes some seconds to read


@dataclass(frozen=True)
class Applied:
    table: pd.DataFrame  # a row for each input, in order
    shift: Shift | None  # None where the run cannot check for one
    source: Source
    reader: ModuleType


def apply(
    run: FinishedRun,
    path: Path,
    *,
    channel: str | None = None,
    ignore_shift: bool = False,
    progress: bool = False,
) -> Applied:
    if progress and path.is_file() and path.stat().st_size > LARGE_BYTES:
        print(f"Reading {path.name}.", file=sys.stderr, flush=True)
    reader, source, blocks = _read(run, path, channel)
    rows = source.rows.reset_index(drop=True)
    # A reader may itself know that a row is not to be decided, as of an epoch that is no EEG.
    marks = rows.pop(BECAUSE).fillna("") if BECAUSE in rows else pd.Series("", rows.index)
    unmarked = np.flatnonzero(marks == "")
    compared = unmarked[some_rows(len(unmarked), run.trained.layout)]

    parts = []
    compared_inputs = []
    with tqdm(total=len(rows), unit="row", delay=2, mininterval=2, disable=not progress) as bar:
        for places, block, part in _predicted(run, blocks, source.given):
            parts.append(part)
            compared_inputs.append(block[np.isin(places, compared)])
            bar.update(len(block))
    table = pd.concat(parts, ignore_index=True)
    because = marks.where(marks != "", table.pop(BECAUSE))

    probabilities = table[_probability_columns(run)].to_numpy()
    shift = None
    sets = pd.Series(index=table.index, dtype="str")
    if run.safeguards:
        sets = run.safeguards.sets(probabilities)
        nights = pd.factorize(rows["recording"])[0][compared] if "recording" in rows else None
        inputs = compared_inputs if run.trained.layout.has_features else None
        shift = run.safeguards.reference.compare(inputs, probabilities[compared], groups=nights)
    shifted = shift is not None and shift.shifted and not ignore_shift
    table = decided(table.assign(unfamiliar_because=because), run.rule, shifted=shifted)
    table[BECAUSE] = table.pop(BECAUSE)  # beside the other reason
    table["prediction_set"] = sets

    metadata = rows.drop(columns=KEYS, errors="ignore")
    metadata = metadata.rename(columns=lambda name: metadata_name(name, table))
    return Applied(pd.concat([rows["id"], table, metadata], axis=1), shift, source, reader)


def _read(
    run: FinishedRun, path: Path, channel: str | None
) -> tuple[ModuleType, Source, Iterable[np.ndarray]]:
    """The reader, what it read, and the inputs in blocks as the model takes them."""
    if not path.exists():
        raise InputError(f"no file or folder {path}.")
    settings: dict[str, Any] = dict(run.trained.facts.source)
    if channel:
        settings["channel"] = channel
    embedding = settings.get("embedding")
    layout = Layout(**embedding["layout"]) if embedding else run.trained.layout
    if not KINDS[run.trained.spec.method].reads_given:
        layout = replace(layout, given_classes=None)
    reader = _reader(settings["kind"], settings["name"], layout, path)
    source = reader.read_new(settings_for(reader, settings), layout, path)
    blocks: Iterable[np.ndarray] = source.blocks()
    if layout.has_features:
        blocks = map(converter(source.layout, layout), blocks)
    if embedding:
        from ambiguity.networks.devices import resolve  # these load PyTorch
        from ambiguity.runs.embedding import Embedder

        embedder = Embedder(
            embedding["name"],
            run.results / embedding["weights"],
            layout,
            resolve("auto"),
            as_published=embedding.get("as_published", False),
            precision=embedding.get("precision") or _precision_used(run.results, settings["name"]),
        )
        blocks = embedder(blocks)
    return reader, source, blocks


def _precision_used(results: Path, dataset: str) -> str:
    """Before format 3 the machine chose it. Embeddings in bfloat16 have their lower bits clear."""
    file = results / paths.EMBEDDED.format(key=paths.slug(dataset))
    if file.exists() and not (Dataset(file).inputs(np.arange(1)).view(np.uint32) & 0xFFFF).any():
        return "bfloat16"
    return "float32"


def _reader(kind: str, name: str, layout: Layout, path: Path) -> ModuleType:
    """The source that the model was trained on. A public set's model takes the general ones."""
    own = source_of(kind)
    if hasattr(own, "read_new"):
        return own
    if path.suffix.lower() in (".npz", ".npy"):
        return source_of("arrays")
    if layout.features:
        return source_of("table")
    if layout.dtype == "uint8":
        return source_of("images")
    shape = listing(["N", *layout.shape])
    raise InputError(f"A model of {name} takes an .npz file with x of shape ({shape}).")


def _predicted(
    run: FinishedRun, blocks: Iterable[np.ndarray], given: Given | None
) -> Iterator[tuple[np.ndarray, np.ndarray, pd.DataFrame]]:
    """For each block: its rows' places, the block, and its predictions."""
    predictor = load(run.trained, "auto", run.factory_folder())
    familiarity = run.safeguards.familiarity if run.safeguards else None
    done = 0
    for index, block in enumerate(blocks):
        places = np.arange(done, done + len(block))
        done += len(block)
        request = Request(
            inputs=block,
            passes=run.passes,
            seed=run.seed if run.masks == "shared" else run.seed + index,
            given=Given(given.classes, given.probabilities[places]) if given else None,
            masks=run.masks,
        )
        table = pd.concat([_rows(run, samples) for samples in predictor.passes(request)])
        table[BECAUSE] = familiarity.reasons(block) if familiarity else ""
        yield places, block, table


def _rows(run: FinishedRun, samples: np.ndarray) -> pd.DataFrame:
    if (
        run.rule
        and samples.shape[1] != run.passes
        and SCORES[run.rule.referral_score].needs != "mean"
    ):
        raise InputError(
            f"The run's rule goes by {run.rule.referral_score} over {run.passes} passes, and "
            f"these probabilities have {samples.shape[1]}."
        )
    condensed = condense(samples)
    scores = scored(condensed, run.trained.classes, run.bins)
    probabilities = pd.DataFrame(condensed.mean, columns=_probability_columns(run))
    return pd.concat([scores.pop("predicted"), probabilities, scores], axis=1)


def _probability_columns(run: FinishedRun) -> list[str]:
    return [f"p_{name}" for name in run.trained.classes]
