"""A finished run's decider, applied to a file of new data."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ambiguity.checks import InputError, listing
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import KEYS, Layout, Source, as_columns, metadata_name
from ambiguity.datasets.kinds import Reader, reader_of
from ambiguity.datasets.specs import Embedding
from ambiguity.decisions.decider import Decider, some_rows
from ambiguity.decisions.predictions import scored
from ambiguity.decisions.stored import FinishedRun
from ambiguity.methods.scoring.condensed import condense
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.methods.shift.batches import Shift
from ambiguity.models.kinds import KINDS
from ambiguity.models.trained import Request, load
from ambiguity.storage import parse

BECAUSE = "unfamiliar_because"
LARGE_BYTES = 20_000_000  # of a file that takes some seconds to read


@dataclass(frozen=True)
class Applied:
    table: pd.DataFrame  # a row for each input, in order
    shift: Shift | None  # None where the run cannot check for one
    source: Source
    reader: Reader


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
    decider = run.decider
    reader, source, blocks = _read(decider, path, channel)
    rows = source.rows.reset_index(drop=True)
    marks = np.full(len(rows), "") if source.unfamiliar is None else source.unfamiliar
    unmarked = np.flatnonzero(marks == "")
    compared = unmarked[some_rows(len(unmarked), decider.trained.layout)]

    parts = []
    compared_inputs = []
    with tqdm(total=len(rows), unit="row", delay=2, mininterval=2, disable=not progress) as bar:
        for places, block, part in _predicted(run, blocks, source):
            parts.append(part)
            compared_inputs.append(block[np.isin(places, compared)])
            bar.update(len(block))
    table = pd.concat(parts, ignore_index=True)
    table[BECAUSE] = table[BECAUSE].where(marks == "", marks)

    probabilities = table[_probability_columns(decider)].to_numpy()
    series = source.nature.series
    groups = pd.factorize(rows[series])[0][compared] if series else None
    shift = decider.shift(compared_inputs, probabilities[compared], groups)
    shifted = shift is not None and shift.shifted and not ignore_shift
    table = decider.decide(table, probabilities, shifted=shifted)
    for name in (BECAUSE, "prediction_set"):  # the two reasons stand side by side
        table[name] = table.pop(name)
    metadata = rows.drop(columns=KEYS, errors="ignore")
    metadata = metadata.rename(columns=lambda name: metadata_name(name, table))
    return Applied(pd.concat([rows["id"], table, metadata], axis=1), shift, source, reader)


def _read(
    decider: Decider, path: Path, channel: str | None
) -> tuple[Reader, Source, Iterable[np.ndarray]]:
    """The reader, what it read, and the inputs in blocks as the model takes them."""
    if not path.exists():
        raise InputError(f"no file or folder {path}.")
    trained = decider.trained
    settings: dict[str, Any] = trained.facts.source | ({"channel": channel} if channel else {})
    embedding = settings.get("embedding")
    layout = Layout(**embedding["layout"]) if embedding else trained.layout
    if layout.embedded:
        layout, _ = layout.without(layout.derived[-layout.embedded :])
    if not KINDS[trained.spec.method].reads_given:
        layout = replace(layout, given_classes=None)
    reader = reader_of(settings["kind"])
    if reader.read_new is None:  # a public set's model takes one of the general kinds
        reader = reader_of(_general_kind(layout, path))
    assert reader.read_new
    source = reader.read_new(reader.parsed(settings), layout, path)
    blocks: Iterable[np.ndarray] = source.blocks()
    if layout.has_features:
        blocks = map(converter(source.layout, layout), blocks)
    if embedding:
        from ambiguity.methods.networks.devices import resolve  # these load PyTorch
        from ambiguity.models.embedding import Embedder

        spec = parse(Embedding, embedding)
        blocks = Embedder(spec, decider.backbone, layout, resolve("auto"))(blocks)
    if trained.layout.embedded:
        from ambiguity.methods.networks.devices import resolve
        from ambiguity.methods.networks.sentences import SentenceEncoder
        from ambiguity.models.embedding import with_vectors

        encoder = SentenceEncoder(decider.backbone, resolve("auto"))
        blocks = with_vectors(blocks, source.texts, encoder)
    return reader, source, blocks


def _general_kind(layout: Layout, path: Path) -> str:
    if path.suffix.lower() in (".npz", ".npy"):
        return "arrays"
    if layout.features or layout.dtype == "uint8":
        return "table" if layout.features else "images"
    shape = listing(["N", *layout.shape])
    raise InputError(f"This model takes an .npz file with x of shape ({shape}).")


def _predicted(
    run: FinishedRun, blocks: Iterable[np.ndarray], source: Source
) -> Iterator[tuple[np.ndarray, np.ndarray, pd.DataFrame]]:
    """For each block: its rows' places, the block, and its predictions."""
    decider = run.decider
    sampling = decider.sampling
    predictor = load(decider.trained, "auto", run.factory_folder())
    done = 0
    for index, block in enumerate(blocks):
        places = np.arange(done, done + len(block))
        done += len(block)
        texts = pd.DataFrame(index=places) if source.texts is None else source.texts.iloc[places]
        given = source.given.at(places) if source.given else None
        request = Request(
            inputs=block,
            passes=sampling.passes,
            seed=sampling.seed if sampling.masks == "shared" else sampling.seed + index,
            given=given,
            texts=as_columns(texts),
            masks=sampling.masks,
        )
        answers = given.answers(decider.trained.classes) if given else None
        table = pd.concat(
            [_rows(decider, samples, answers) for samples in predictor.passes(request)]
        )
        table[BECAUSE] = decider.unfamiliar_because(block, texts)
        yield places, block, table


def _rows(decider: Decider, samples: np.ndarray, answers: np.ndarray | None) -> pd.DataFrame:
    score = decider.rule.referral_score if decider.rule else "doubt"
    passes = decider.sampling.passes
    if samples.shape[1] != passes and SCORES[score].needs != "mean":
        raise InputError(
            f"The run's rule goes by {score} over {passes} passes, and these probabilities have "
            f"{samples.shape[1]}."
        )
    condensed = condense(samples)
    scores = scored(
        condensed,
        decider.trained.classes,
        decider.sampling.bins,
        costs=decider.costs,
        answers=answers,
    )
    mean = decider.costs.calibrated(condensed.mean)
    probabilities = pd.DataFrame(mean, columns=_probability_columns(decider))
    return pd.concat([scores.pop("predicted"), probabilities, scores], axis=1)


def _probability_columns(decider: Decider) -> list[str]:
    return [f"p_{name}" for name in decider.trained.classes]
