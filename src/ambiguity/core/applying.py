"""A decider at work: it reads new data, predicts, checks each row and batch, and decides."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ambiguity.checks import InputError, listing
from ambiguity.core.batches import Applied, Batch
from ambiguity.core.decider import Decider
from ambiguity.core.predictions import Decisions, Predictions
from ambiguity.core.recent import SMALL, Recent, StoredRecent
from ambiguity.core.safeguards import check_rows, ignoring_shift, subsample
from ambiguity.datasets.cases import as_new_cases, case_codes
from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import Layout, Source, as_columns
from ambiguity.datasets.found import Found
from ambiguity.datasets.images.columns import with_columns
from ambiguity.datasets.kinds import NewData, Reader, reader_of
from ambiguity.datasets.specs import Embedding
from ambiguity.methods.explaining import Predict, Rows
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.methods.shift.batches import Shift, ShiftVerdict
from ambiguity.models.kinds import KINDS
from ambiguity.models.samples import condensed
from ambiguity.models.trained import LoadedModel, Request
from ambiguity.storage import parse

LARGE_BYTES = 20_000_000  # of a file that takes some seconds to read

Blocks = Iterable[np.ndarray]


class Applier:
    """It loads the decider's networks once, and may be used by several threads."""

    def __init__(
        self,
        decider: Decider,
        *,
        recent: Recent | StoredRecent | None = None,
        folder: Path | None = None,
    ) -> None:
        """Small calls are judged with the `recent` ones. `folder` holds the user's own module."""
        self.decider = decider
        self._recent = recent
        self._folder = folder
        self._kind = KINDS[decider.trained.spec.method]
        # A network changes its state while it is sampled, so threads take turns.
        self._turn = nullcontext() if self._kind.dropout is None else Lock()

    def __reduce__(self) -> tuple[Callable[..., "Applier"], tuple[Any, ...]]:
        """A copy loads the model anew, and has no recent calls yet."""
        return _restored, (self.decider, self._folder)

    def reader_for(self, data: NewData) -> Reader:
        """That of the training data, or a general one where that does not take such data."""
        reader = reader_of(self.decider.trained.facts.source["kind"])
        if reader.read_new and isinstance(data, (Path, *reader.takes)):
            return reader
        return reader_of(_general_kind(self._layout, data))

    def read(self, data: NewData, *, progress: bool = False, **asked: Any) -> Source:
        """New data, read as the training data were, but for the settings that are `asked`."""
        if isinstance(data, Path) and not data.exists():
            raise InputError(f"no file or folder {data}.")
        if progress and isinstance(data, Path) and data.stat().st_size > LARGE_BYTES:
            print(f"Reading {data.name}.", file=sys.stderr, flush=True)
        trained = self.decider.trained
        reader = self.reader_for(data)
        assert reader.read_new
        found = Found.of(trained.facts.source)
        per = self.decider.sampling.per
        own = {"classes": trained.classes, "reads_unused": bool(found.columns or per)}
        settings = reader.parsed({**trained.facts.source, **own, **asked})
        source = found.applied(reader.read_new(settings, self._layout, data))
        return as_new_cases(source, per, trained.facts.source) if per else source

    def predict(self, source: Source) -> Predictions:
        """The predictions alone, with no check of the rows."""
        blocks = self._blocks(source)
        parts = [self._predict(source, *each) for each in blocks]
        return self._of_cases(source, Predictions.concatenate(parts))

    def decide(
        self,
        source: Source,
        batches: Mapping[str, np.ndarray] | None = None,
        *,
        ignore_shift: bool = False,
        explain: bool = False,
        progress: bool = False,
    ) -> Applied:
        """Predict and check all rows, and decide them batch by batch. By default they are one."""
        count = len(source.rows)
        batches = batches or {"all": np.arange(count)}
        # A reader may itself rule rows out, such as the epochs of a night that are artefacts.
        ruled_out = np.full(count, "") if source.unfamiliar is None else source.unfamiliar
        compared = {}  # the rows of each batch that its check looks at
        for name, rows in batches.items():
            usable = rows[ruled_out[rows] == ""]
            compared[name] = usable[subsample(len(usable), self.decider.trained.layout)]
        kept = np.sort(np.concatenate(list(compared.values())))

        predictions, kept_inputs, explanations = self._scan(source, kept, explain, progress)
        because = np.where(ruled_out == "", predictions.unfamiliar_because, ruled_out)
        predictions = self._of_cases(source, replace(predictions, unfamiliar_because=because))

        judged = ignoring_shift(predictions) if ignore_shift else predictions
        checked, decisions = [], []
        for name, rows in batches.items():
            inputs = kept_inputs[np.searchsorted(kept, compared[name])]
            shift, with_recent = self._shift(source, compared[name], inputs, predictions)
            checked.append(Batch(name, rows, shift, with_recent))
            decisions.append(self.decider.decide(judged[rows], None if ignore_shift else shift))
        in_order = np.argsort(np.concatenate(list(batches.values())))
        decided = Decisions.concatenate(decisions)[in_order]
        return Applied(source, judged, decided, checked, explanations)

    def _scan(
        self, source: Source, kept: np.ndarray, explain: bool, progress: bool
    ) -> tuple[Predictions, np.ndarray, np.ndarray | None]:
        """One pass over the inputs: the checked predictions, the `kept` rows, and explanations."""
        decider = self.decider
        ask = self._ask_model if explain else None
        parts, kept_inputs, explanations = [], [], []
        bar = tqdm(total=len(source.rows), unit="row", delay=2, disable=None) if progress else None
        with nullcontext() if bar is None else bar:
            for number, rows, inputs in self._blocks(source):
                part = self._predict(source, number, rows, inputs)
                texts = _texts(source, rows)
                if decider.row_check:
                    because = check_rows(
                        decider.row_check,
                        decider.check_of_outputs,
                        inputs,
                        texts,
                        part.probabilities,
                    )
                    part = replace(part, unfamiliar_because=because)
                if ask and decider.explainer:
                    asked = decider.explainer.rows(decider.trained.clipped(inputs), texts, rows)
                    layout = decider.trained.layout
                    explanations += decider.explainer.because(ask, asked, part.predicted, layout)
                parts.append(part)
                kept_inputs.append(inputs[np.isin(rows, kept)])
                if bar is not None:
                    bar.update(len(rows))
        explained = np.array(explanations, object) if explain else None
        return Predictions.concatenate(parts), np.concatenate(kept_inputs), explained

    def _blocks(self, source: Source) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each block: its number, its rows' indices, and its inputs as the model takes them."""
        blocks: Blocks = source.blocks()
        if self._layout.has_features:
            blocks = map(converter(source.layout, self._layout), blocks)
        if self.decider.backbone:
            blocks = self._embedding(blocks, source)
        done = 0
        for number, inputs in enumerate(blocks):
            yield number, np.arange(done, done + len(inputs)), inputs
            done += len(inputs)

    def _predict(
        self, source: Source, number: int, rows: np.ndarray, inputs: np.ndarray
    ) -> Predictions:
        """The predictions for one block: recalibrated, unless they are yet to be pooled."""
        sampling = self.decider.sampling
        classes = self.decider.trained.classes
        texts = _texts(source, rows)
        given = source.given.at(rows) if source.given else None
        request = Request(
            inputs=inputs,
            passes=sampling.passes,
            seed=sampling.seed if sampling.masks == "shared" else sampling.seed + number,
            given=given,
            texts=() if texts is None else as_columns(texts),
            masks=sampling.masks,
        )
        answers = given.answers(classes) if given else None
        parts = []
        with self._turn:
            for own, samples in condensed(self._model.passes(request), rows - rows[0], keep=None):
                self._check_passes(samples.passes.shape[2])
                own_answers = None if answers is None else answers[own]
                parts.append(Predictions.from_samples(samples, classes, sampling.bins, own_answers))
        joined = Predictions.concatenate(parts)
        return joined if sampling.per else self.decider.recalibrated(joined)

    def _of_cases(self, source: Source, predictions: Predictions) -> Predictions:
        """Where rows are pooled into cases, each row gets its case's recalibrated prediction."""
        if (cases := self.decider.sampling.cases) is None:
            return predictions
        codes = case_codes(source.rows, cases.per)
        return self.decider.recalibrated(cases.pooled(predictions, codes))[codes]

    def _check_passes(self, passes: int) -> None:
        score = self.decider.rule.referral_score if self.decider.rule else "doubt"
        if passes != self.decider.sampling.passes and SCORES[score].needs != "mean":
            raise InputError(
                f"The run's rule goes by {score} over {self.decider.sampling.passes} passes, and "
                f"these probabilities have {passes}."
            )

    def _shift(
        self, source: Source, rows: np.ndarray, inputs: np.ndarray, predictions: Predictions
    ) -> tuple[Shift | None, bool]:
        """How some rows differ from the old, and whether they were judged with the recent calls."""
        check = self.decider.batch_check
        if check is None:
            return None, False
        predictions = predictions[rows]
        is_small = 0 < len(rows) < SMALL and not source.nature.series
        if not (is_small and self._recent and check.accuracy_by_confidence):
            return check([inputs], predictions, _groups(source, rows)), False
        if len(rows) > 1:
            alone = check([inputs], predictions, _groups(source, rows))
            if alone.verdict is not ShiftVerdict.TOO_FEW:
                return alone, False
        with self._recent.held() as recent:
            new, add_recent = recent.take(_contents(source, rows, inputs, predictions))
            return check([inputs[new]], predictions[new], None, add_recent), True

    @cached_property
    def _model(self) -> LoadedModel:
        return LoadedModel(self.decider.trained, "auto", self._folder)

    @cached_property
    def _layout(self) -> Layout:
        """Of the inputs as they are read, before any network embeds them."""
        trained = self.decider.trained
        embedding = trained.facts.source.get("embedding")
        layout = Layout(**embedding["layout"]) if embedding else trained.layout
        if layout.embedded:
            layout, _ = layout.without(layout.derived[-layout.embedded :])
        return layout if self._kind.reads_given else replace(layout, given_classes=None)

    @cached_property
    def _embedding(self) -> Callable[[Blocks, Source], Blocks]:
        from ambiguity.methods.networks.devices import resolve  # these load PyTorch
        from ambiguity.methods.networks.sentences import SentenceEncoder
        from ambiguity.models.embedding import Embedder, with_vectors

        if embedding := self.decider.trained.facts.source.get("embedding"):
            spec = parse(Embedding, embedding)
            embedder = Embedder(spec, self.decider.backbone, self._layout, resolve("auto"))
            layout = self.decider.trained.layout
            return lambda blocks, source: with_columns(embedder(blocks), source.rows, layout)
        encoder = SentenceEncoder(self.decider.backbone, resolve("auto"))
        return lambda blocks, source: with_vectors(blocks, source.texts, encoder)

    @cached_property
    def _ask_model(self) -> Predict:
        """The model, or its surrogate, as the explainer asks it."""
        explainer, sampling = self.decider.explainer, self.decider.sampling
        if explainer is None:
            raise InputError(
                "--explain needs a run of this release on named columns, text or vectors. Images "
                "and nights have none, and older results get it when their config is run again."
            )
        if explainer.surrogate:
            return explainer.ask_surrogate
        if self._kind.reads_given:
            raise InputError(
                "--explain cannot ask your own model, and the table's columns do not tell its "
                "probabilities well enough to speak for it."
            )

        def ask(rows: Rows) -> np.ndarray:
            texts = rows.texts.T.tolist()
            request = Request(rows.inputs, sampling.passes, sampling.seed, texts=texts)
            with self._turn:
                return np.concatenate([each.mean(axis=1) for each in self._model.passes(request)])

        return ask


def _restored(decider: Decider, folder: Path | None) -> Applier:
    return Applier(decider, recent=Recent(), folder=folder)


def _texts(source: Source, rows: np.ndarray) -> pd.DataFrame | None:
    return source.texts.iloc[rows] if source.layout.texts and source.texts is not None else None


def _groups(source: Source, rows: np.ndarray) -> np.ndarray | None:
    """Codes for the series or groups of some rows, if the data name those."""
    if source.nature.series:
        return pd.factorize(source.rows[source.nature.series])[0][rows]
    if source.known is None or "group" not in source.known:
        return None
    return pd.factorize(source.known["group"], use_na_sentinel=False)[0][rows]


def _contents(
    source: Source, rows: np.ndarray, inputs: np.ndarray, predictions: Predictions
) -> list[bytes]:
    """The bytes by which a row is known when it comes again."""
    texts = _texts(source, rows)
    words = [""] * len(rows) if texts is None else map(str, texts.to_numpy())
    parts = zip(inputs, predictions.probabilities.astype(np.float16), words, strict=True)
    return [values.tobytes() + rounded.tobytes() + text.encode() for values, rounded, text in parts]


def _general_kind(layout: Layout, data: NewData) -> str:
    """For a public set's model, and for data in memory that the run's own reader does not take."""
    if not isinstance(data, Path) or data.suffix.lower() in (".npz", ".npy"):
        return "table" if layout.features and isinstance(data, pd.DataFrame) else "arrays"
    if layout.features or layout.dtype == "uint8":
        return "table" if layout.features else "images"
    shape = listing(["N", *layout.shape])
    raise InputError(f"This model takes an .npz file with x of shape ({shape}).")
