"""A decider at work: it reads new data, predicts, checks each row and batch, and decides."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ambiguity.checks import InputError, listing
from ambiguity.core.audits import Audits
from ambiguity.core.decider import Decider
from ambiguity.core.deciding import Applied, Batch, Checked, decided
from ambiguity.core.gallery import image_reason
from ambiguity.core.predictions import Predictions
from ambiguity.core.recent import SMALL, Memory, Recent
from ambiguity.core.safeguards import check_rows, compared_rows
from ambiguity.datasets.cases import as_new_cases, case_codes
from ambiguity.datasets.dataset import Layout, Source, as_columns
from ambiguity.datasets.found import Found
from ambiguity.datasets.images.columns import with_columns
from ambiguity.datasets.kinds import NewData, Reader, reader_of
from ambiguity.datasets.repeats import FEW_REPEATS, Digester, blocks_in
from ambiguity.datasets.specs import Embedding
from ambiguity.methods.explaining import Predict, Rows
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.methods.shift.batches import ShiftVerdict
from ambiguity.models.kinds import KINDS
from ambiguity.models.samples import condensed
from ambiguity.models.trained import LoadedModel, Request
from ambiguity.storage import parse

LARGE_BYTES = 20_000_000  # of a file that takes some seconds to read

Blocks = Iterable[np.ndarray]
Numbered = Iterator[tuple[int, np.ndarray, np.ndarray]]


class Applier:
    """It loads the decider's networks once, and may be used by several threads."""

    def __init__(
        self,
        decider: Decider,
        *,
        recent: Memory | None = None,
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
        return reader_of(_general_kind(self.layout, data))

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
        source = found.applied(reader.read_new(settings, self.layout, data))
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
        progress: bool = False,
    ) -> Applied:
        """Check and decide all rows, with nothing known from people's answers."""
        checked = self.check(source, batches, progress=progress)
        return decided(self.decider, checked, ignore_shift=ignore_shift)

    def check(
        self,
        source: Source,
        batches: Mapping[str, np.ndarray] | None = None,
        *,
        explain: bool = False,
        progress: bool = False,
    ) -> Checked:
        """Predict and check all rows, and then each batch. By default they are one."""
        explains_images = explain and self.layout.is_image and not self._kind.reads_given
        if explains_images:
            source, explain = source.rereadable(), False
        count = len(source.rows)
        batches = batches or {"all": np.arange(count)}
        # A reader may itself rule rows out, such as the epochs of a night that are artefacts.
        ruled_out = np.full(count, "") if source.unfamiliar is None else source.unfamiliar
        compared = {
            name: rows[compared_rows(ruled_out[rows], self.decider.trained.layout)]
            for name, rows in batches.items()
        }
        is_kept = np.zeros(count, bool)
        is_kept[np.concatenate(list(compared.values()))] = True

        contents: list[np.ndarray] = []
        blocks = self._blocks(source, contents)
        predictions, kept_inputs, explanations = self._scan(
            source, blocks, is_kept, explain, progress
        )
        because = np.where(ruled_out == "", predictions.unfamiliar_because, ruled_out)
        predictions = self._of_cases(source, replace(predictions, unfamiliar_because=because))
        audits = self._audits(source, np.concatenate(contents))
        if explains_images:
            explanations = np.array(list(self._image_reasons(source, predictions)), object)

        checked = Checked(source, predictions, audits, [], explanations)
        kept = np.flatnonzero(is_kept)
        for name, rows in batches.items():
            inputs = kept_inputs[np.searchsorted(kept, compared[name])]
            batch = self._with_shift(Batch(name, rows, None), checked, compared[name], inputs)
            checked.batches.append(batch)
        return checked

    def identify(self, source: Source) -> Audits:
        """The rows' keys alone, for which no model is asked."""
        contents: list[np.ndarray] = []
        for _ in self._converted(source, contents):
            pass
        return self._audits(source, np.concatenate(contents))

    def inputs(self, source: Source) -> Iterator[np.ndarray]:
        """Blocks of the inputs as the model takes them."""
        return (inputs for _, _, inputs in self._blocks(source))

    def _audits(self, source: Source, contents: np.ndarray) -> Audits:
        ids = source.rows["id"].to_numpy(object) if source.id_column else None
        audits = Audits.of(contents, ids, self.decider.repeat_share)
        per = self.decider.sampling.per
        return audits.by_case(case_codes(source.rows, per)) if per else audits

    def _image_reasons(self, source: Source, predictions: Predictions) -> Iterator[str]:
        sampling = self.decider.sampling

        def as_inputs(row: int, images: np.ndarray) -> np.ndarray:
            if not self.decider.backbone:
                return images
            repeated = replace(source, rows=source.rows.iloc[[row] * len(images)])
            return next(iter(self._embedding([images], repeated)))

        def ask(inputs: np.ndarray) -> np.ndarray:
            request = Request(inputs, sampling.passes, sampling.seed)
            with self._turn:
                return self._model.probabilities(request)

        images = chain.from_iterable(self._converted(source, None))
        for row, image in enumerate(
            tqdm(images, "explaining", len(source.rows), delay=2, disable=None)
        ):
            answer = predictions.predicted[row]
            yield image_reason(image, answer, partial(as_inputs, row), ask, self.decider.gallery)

    def _scan(
        self, source: Source, blocks: Numbered, is_kept: np.ndarray, explain: bool, progress: bool
    ) -> tuple[Predictions, np.ndarray, np.ndarray | None]:
        """One pass over the inputs: the checked predictions, the kept rows, and explanations."""
        decider = self.decider
        ask = self._ask_model if explain else None
        parts, kept_inputs, explanations = [], [], []
        bar = tqdm(total=len(source.rows), unit="row", delay=2, disable=None) if progress else None
        with nullcontext() if bar is None else bar:
            for number, rows, inputs in blocks:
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
                    is_stack = decider.trained.spec.method == "stack"
                    explanations += decider.explainer.because(
                        ask, asked, part.predicted, decider.trained.layout, is_ensemble=is_stack
                    )
                parts.append(part)
                kept_inputs.append(inputs[is_kept[rows]])
                if bar is not None:
                    bar.update(len(rows))
        explained = np.array(explanations, object) if explain else None
        return Predictions.concatenate(parts), np.concatenate(kept_inputs), explained

    def _converted(self, source: Source, contents: list[np.ndarray] | None) -> Blocks:
        """Blocks of the inputs in the layout of training. Their digests are added to `contents`."""
        for inputs, texts, given in blocks_in(source, self.layout):
            if contents is not None:
                contents.append(self._digester(inputs, texts, given))
            yield inputs

    def _blocks(self, source: Source, contents: list[np.ndarray] | None = None) -> Numbered:
        """For each block: its number, its rows' indices, and its inputs as the model takes them."""
        blocks = self._converted(source, contents)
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

    def _with_shift(
        self, batch: Batch, checked: Checked, rows: np.ndarray, inputs: np.ndarray
    ) -> Batch:
        """The batch with how its `rows` differ from the old, alone or with the recent calls."""
        check, source = self.decider.batch_check, checked.source
        if check is None:
            return batch
        predictions = checked.predictions[rows]
        is_small = len(rows) < SMALL and not source.nature.series
        is_familiar = predictions.is_familiar  # the others are referred, and hold no further row
        may_pool = is_small and is_familiar.any() and check.accuracy_by_confidence
        recent_calls = self._recent if may_pool else None
        if len(rows) > 1 or not recent_calls:
            shift = check([inputs], predictions, _groups(source, rows))
            if shift.shifted:
                return replace(batch, shift=shift, compared=rows, inputs=inputs)
            if shift.verdict is not ShiftVerdict.TOO_FEW or not recent_calls:
                return replace(batch, shift=shift)

        rows = rows[is_familiar]
        are_known_again = source.id_column or self.decider.repeat_share < FEW_REPEATS
        numbers = checked.audits.numbers[rows] if are_known_again else None
        shift = recent_calls.judged(
            lambda recent: check(
                [inputs[is_familiar]],
                predictions[is_familiar],
                None,
                recent.pool(len(rows), numbers),
            )
        )
        if shift.suspects is not None:
            per = self.decider.sampling.per
            cases = case_codes(source.rows, per) if per else np.arange(len(source.rows))
            shift = replace(shift, suspects=np.isin(cases[batch.rows], cases[rows[shift.suspects]]))
        return replace(batch, shift=shift, with_recent=True)

    @cached_property
    def _digester(self) -> Digester:
        return Digester(self.layout)

    @cached_property
    def _model(self) -> LoadedModel:
        return LoadedModel(self.decider.trained, "auto", self._folder)

    @cached_property
    def layout(self) -> Layout:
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
            embedder = Embedder(spec, self.decider.backbone, self.layout, resolve("auto"))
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
                "--explain needs a run of this release on named columns, text, vectors or images. "
                "Nights have none, and older results get it when their config is run again."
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
            request = Request(
                rows.inputs, sampling.passes, sampling.seed, texts=texts, subset=rows.subset
            )
            with self._turn:
                return self._model.probabilities(request)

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


def _general_kind(layout: Layout, data: NewData) -> str:
    """For a public set's model, and for data in memory that the run's own reader does not take."""
    if not isinstance(data, Path) or data.suffix.lower() in (".npz", ".npy"):
        return "table" if layout.features and isinstance(data, pd.DataFrame) else "arrays"
    if layout.features or layout.dtype == "uint8":
        return "table" if layout.features else "images"
    shape = listing(["N", *layout.shape])
    raise InputError(f"This model takes an .npz file with x of shape ({shape}).")
