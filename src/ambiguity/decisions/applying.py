"""A finished run's decider, applied to new data."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ambiguity.checks import InputError, listing
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import KEYS, Layout, Source, as_columns, metadata_name
from ambiguity.datasets.kinds import NewData, Reader, reader_of
from ambiguity.datasets.specs import Embedding
from ambiguity.decisions.decider import Decider
from ambiguity.decisions.predictions import scores_of
from ambiguity.decisions.recent import SMALL, Recent, StoredRecent
from ambiguity.decisions.safeguards import some_rows
from ambiguity.decisions.stored import FinishedRun
from ambiguity.methods.explaining import Ask, Rows
from ambiguity.methods.scoring.condensed import condense
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.methods.shift.batches import Shift, ShiftVerdict
from ambiguity.models.kinds import KINDS
from ambiguity.models.trained import Predictor, Request, load
from ambiguity.storage import parse

BECAUSE = "unfamiliar_because"
LARGE_BYTES = 20_000_000  # of a file that takes some seconds to read
Blocks = Iterable[np.ndarray]


@dataclass(frozen=True)
class Batch:
    """Some of the new rows, which are checked together."""

    name: str
    rows: np.ndarray
    shift: Shift | None  # None where the run cannot check for one
    with_recent: bool = False  # it was too small, and the recent calls were checked with it


@dataclass(frozen=True)
class Applied:
    table: pd.DataFrame  # a row for each input, in order
    batches: list[Batch]
    source: Source
    reader: Reader

    @property
    def shift(self) -> Shift | None:
        """Of new data that are one batch."""
        return self.batches[0].shift


def as_one_batch(source: Source) -> dict[str, np.ndarray]:
    return {"all": np.arange(len(source.rows))}


class Applier:
    """It loads the run's networks once, and may be used by several threads."""

    def __init__(self, run: FinishedRun, recent: Recent | StoredRecent | None = None) -> None:
        self.run = run
        self.decider = run.decider
        self._recent = recent
        # A network changes its state while it is sampled.
        self._turn = (
            Lock() if KINDS[run.decider.trained.spec.method].dropout is not None else nullcontext()
        )

    def __call__(
        self,
        data: NewData,
        *,
        asked: Mapping[str, Any] | None = None,
        batches: Callable[[Source], dict[str, np.ndarray]] = as_one_batch,
        ignore_shift: bool = False,
        explain: bool = False,
        progress: bool = False,
    ) -> Applied:
        """`asked` are settings of the reader that differ from those of training."""
        ask = self._ask if explain else None
        if (
            progress
            and isinstance(data, Path)
            and data.is_file()
            and data.stat().st_size > LARGE_BYTES
        ):
            print(f"Reading {data.name}.", file=sys.stderr, flush=True)
        reader, source, blocks = self._read(data, asked or {})
        named = batches(source)
        count = len(source.rows)
        marks = np.full(count, "") if source.unfamiliar is None else source.unfamiliar
        compared = {name: self._compared(rows[marks[rows] == ""]) for name, rows in named.items()}
        kept = np.sort(np.concatenate(list(compared.values())))

        parts = []
        kept_inputs = []
        with (
            tqdm(total=count, unit="row", delay=2, mininterval=2, disable=None)
            if progress
            else nullcontext() as bar
        ):
            for places, block, part in self._predicted(blocks, source, ask):
                parts.append(part)
                kept_inputs.append(block[np.isin(places, kept)])
                if bar is not None:
                    bar.update(len(block))
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        columns[BECAUSE] = np.where(marks == "", columns[BECAUSE], marks)
        inputs = np.concatenate(kept_inputs)

        found = []
        decisions = []
        for name, rows in named.items():
            own = inputs[np.searchsorted(kept, compared[name])]
            shift, with_recent = self._shift(
                own, _at(columns, compared[name]), source, compared[name]
            )
            found.append(Batch(name, rows, shift, with_recent))
            decisions.append(
                self.decider.decide(_at(columns, rows), None if ignore_shift else shift)
            )
        order = np.argsort(np.concatenate(list(named.values())))
        decided = {
            name: np.concatenate([each[name] for each in decisions])[order] for name in decisions[0]
        }
        return Applied(self._table(source, columns, decided), found, source, reader)

    def _compared(self, rows: np.ndarray) -> np.ndarray:
        return rows[some_rows(len(rows), self.decider.trained.layout)]

    def _shift(
        self, inputs: np.ndarray, columns: dict[str, np.ndarray], source: Source, rows: np.ndarray
    ) -> tuple[Shift | None, bool]:
        """Also whether the rows were too few, and were judged with the recent ones."""
        series = source.nature.series
        groups = pd.factorize(source.rows[series])[0][rows] if series else _groups(source, rows)
        is_small = 0 < len(rows) < SMALL and not series and self.decider.safeguards.sureness
        shift = None
        if len(rows) > 1 or not (is_small and self._recent):
            shift = self.decider.shift([inputs], columns, groups)
        if not (is_small and self._recent) or (shift and shift.verdict is not ShiftVerdict.TOO_FEW):
            return shift, False
        texts = (
            [b""] * len(rows)
            if source.texts is None
            else [str(row).encode() for row in source.texts.to_numpy()[rows]]
        )
        contents = zip(inputs, columns["probabilities"].astype(np.float16), texts, strict=True)
        with self._recent.held() as recent:
            new, add = recent.take(
                [row.tobytes() + chances.tobytes() + text for row, chances, text in contents]
            )
            return self.decider.shift([inputs[new]], _at(columns, new), None, add), True

    def _table(
        self, source: Source, columns: dict[str, np.ndarray], decided: dict[str, np.ndarray]
    ) -> pd.DataFrame:
        chances = zip(self.decider.trained.classes, columns["probabilities"].T, strict=True)
        table = {"id": source.rows["id"].array, "predicted": columns["predicted"]}
        table |= {f"p_{name}": values for name, values in chances}
        table |= {name: columns[name] for name in SCORES}
        table |= {name: (decided | columns)[name] for name in ("refer", "refer_reason", BECAUSE)}
        table["prediction_set"] = pd.array(decided["prediction_set"], dtype="str")
        table |= {"because": columns["because"]} if "because" in columns else {}
        for name in source.rows:
            if name not in KEYS:
                table[metadata_name(name, table)] = source.rows[name].array
        return pd.DataFrame(table, copy=False)

    def _read(self, data: NewData, asked: Mapping[str, Any]) -> tuple[Reader, Source, Blocks]:
        """The reader, what it read, and the inputs in blocks as the model takes them."""
        if isinstance(data, Path) and not data.exists():
            raise InputError(f"no file or folder {data}.")
        trained = self.decider.trained
        layout = self._layout
        reader = reader_of(trained.facts.source["kind"])
        if reader.read_new is None or not isinstance(data, (Path, *reader.takes)):
            reader = reader_of(_general_kind(layout, data))
        assert reader.read_new
        source = reader.read_new(
            reader.parsed({**trained.facts.source, "classes": trained.classes, **asked}),
            layout,
            data,
        )
        blocks: Blocks = source.blocks()
        if layout.has_features:
            blocks = map(converter(source.layout, layout), blocks)
        return reader, source, self._embedding(blocks, source) if self.decider.backbone else blocks

    @cached_property
    def _layout(self) -> Layout:
        """Of the inputs as they are read, before any network embeds them."""
        trained = self.decider.trained
        embedding = trained.facts.source.get("embedding")
        layout = Layout(**embedding["layout"]) if embedding else trained.layout
        if layout.embedded:
            layout, _ = layout.without(layout.derived[-layout.embedded :])
        reads_given = KINDS[trained.spec.method].reads_given
        return layout if reads_given else replace(layout, given_classes=None)

    @cached_property
    def _embedding(self) -> Callable[[Blocks, Source], Blocks]:
        from ambiguity.methods.networks.devices import resolve  # these load PyTorch
        from ambiguity.methods.networks.sentences import SentenceEncoder
        from ambiguity.models.embedding import Embedder, with_vectors

        if embedding := self.decider.trained.facts.source.get("embedding"):
            spec = parse(Embedding, embedding)
            embedder = Embedder(spec, self.decider.backbone, self._layout, resolve("auto"))
            return lambda blocks, source: embedder(blocks)
        encoder = SentenceEncoder(self.decider.backbone, resolve("auto"))
        return lambda blocks, source: with_vectors(blocks, source.texts, encoder)

    @cached_property
    def _predictor(self) -> Predictor:
        return load(self.decider.trained, "auto", self.run.factory_folder())

    @cached_property
    def _ask(self) -> Ask:
        """The model, or what stands in for it, as the explainer asks it."""
        decider = self.decider
        if decider.explainer is None:
            raise InputError(
                "--explain needs a run of this release on named columns, text or vectors. Images "
                "and nights have none, and older results get it when their config is run again."
            )
        if decider.explainer.mimic:
            return decider.explainer.ask_mimic
        if KINDS[decider.trained.spec.method].reads_given:
            raise InputError(
                "--explain cannot ask your own model, and the table's columns do not tell its "
                "probabilities well enough to speak for it."
            )
        sampling = decider.sampling

        def ask(rows: Rows) -> np.ndarray:
            request = Request(
                rows.inputs, sampling.passes, sampling.seed, texts=rows.texts.T.tolist()
            )
            with self._turn:
                return np.concatenate(
                    [each.mean(axis=1) for each in self._predictor.passes(request)]
                )

        return ask

    def _predicted(
        self, blocks: Blocks, source: Source, ask: Ask | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]]:
        """For each block: its rows' places, the block, and its predictions."""
        decider = self.decider
        sampling = decider.sampling
        done = 0
        for index, block in enumerate(blocks):
            places = np.arange(done, done + len(block))
            done += len(block)
            texts = (
                source.texts.iloc[places]
                if source.layout.texts and source.texts is not None
                else None
            )
            given = source.given.at(places) if source.given else None
            request = Request(
                inputs=decider.safeguards.tamed(block),
                passes=sampling.passes,
                seed=sampling.seed if sampling.masks == "shared" else sampling.seed + index,
                given=given,
                texts=() if texts is None else as_columns(texts),
                masks=sampling.masks,
            )
            answers = given.answers(decider.trained.classes) if given else None
            with self._turn:
                parts = [
                    _scores(decider, each, answers) for each in self._predictor.passes(request)
                ]
            columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            columns[BECAUSE] = decider.safeguards.unfamiliar_because(block, texts)
            if ask and decider.explainer:
                words = np.empty((len(block), 0), object)
                if texts is not None and not decider.explainer.mimic:
                    words = texts.to_numpy(object)
                rows = Rows(request.inputs[:], words, places)
                found = decider.explainer.because(
                    ask, rows, columns["place"], decider.trained.layout
                )
                columns["because"] = np.array(found, object)
            yield places, block, columns


def _at(columns: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values[rows] for name, values in columns.items()}


def _groups(source: Source, rows: np.ndarray) -> np.ndarray | None:
    if source.known is None or "group" not in source.known:
        return None
    return pd.factorize(source.known["group"], use_na_sentinel=False)[0][rows]


def _general_kind(layout: Layout, data: NewData) -> str:
    """For a public set's model, and for data in memory that the run's own reader does not take."""
    if not isinstance(data, Path) or data.suffix.lower() in (".npz", ".npy"):
        return "table" if layout.features and isinstance(data, pd.DataFrame) else "arrays"
    if layout.features or layout.dtype == "uint8":
        return "table" if layout.features else "images"
    shape = listing(["N", *layout.shape])
    raise InputError(f"This model takes an .npz file with x of shape ({shape}).")


def _scores(
    decider: Decider, samples: np.ndarray, answers: np.ndarray | None
) -> dict[str, np.ndarray]:
    score = decider.rule.referral_score if decider.rule else "doubt"
    passes = decider.sampling.passes
    if samples.shape[1] != passes and SCORES[score].needs != "mean":
        raise InputError(
            f"The run's rule goes by {score} over {passes} passes, and these probabilities have "
            f"{samples.shape[1]}."
        )
    classes = decider.trained.classes
    return scores_of(condense(samples), classes, decider.sampling.bins, decider.costs, answers)
