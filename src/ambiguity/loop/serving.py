"""Deciding with a log: by what people's answers have shown, and with a record of each decision."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress, repeat
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity.core.applying import Applier
from ambiguity.core.audits import AUDIT_SHARE, Audits, checked_audit_share
from ambiguity.core.batches import (
    BatchSummary,
    Origins,
    groups_of,
    labels_of,
    summarise_batches,
    watched,
)
from ambiguity.core.deciding import Applied, Checked, Lessons, decided
from ambiguity.core.recent import Memory, Recent
from ambiguity.datasets.dataset import Source
from ambiguity.decisions.stored import FinishedRun
from ambiguity.loop.cases import AUDIT, forget_cases, keep_cases
from ambiguity.loop.fitted import FittedOn
from ambiguity.loop.holds import Hold, call_name, lessons_for
from ambiguity.loop.judging import ESTIMATES, Recognised, recognise
from ambiguity.loop.log import Log, LogError, Transaction, now
from ambiguity.methods.referral.watching import Watched
from ambiguity.methods.shift.batches import Shift
from ambiguity.workflow import paths


@dataclass(frozen=True)
class Served:
    """One call's decisions."""

    applied: Applied
    summary: BatchSummary
    is_borne_out: bool  # the audits so far show that the rule keeps its risk
    hold: Hold | None  # that its batch goes by, if that has shifted
    problem: LogError | None  # that kept the log from being read


def log_of(run: FinishedRun, path: Path | None) -> Log:
    """By default the one in the results folder."""
    return Log(path or run.results / paths.LOG, run.other_datasets)


class Server:
    """A finished run at work, with or without a log. Several threads may share it."""

    def __init__(self, run: FinishedRun, log: Log | None, *, pools: bool = True) -> None:
        """Unless it `pools` them, it judges no small call with others, and keeps no counts."""
        self.run = run
        self.log = log
        recent: Memory | None = None
        if pools:
            recent = _LoggedRecent(log, run.model) if log else Recent()
        self.applier = Applier(run.decider, recent=recent, folder=run.factory_folder())

    def decide(
        self,
        source: Source,
        *,
        audit: float = AUDIT_SHARE,
        ignore_shift: bool = False,
        explain: bool = False,
        progress: bool = False,
    ) -> Served:
        """Decide the rows as one batch. The decisions count once they are passed to `record`."""
        audit = checked_audit_share(audit)
        decider = self.run.decider
        source = source.rereadable() if self.log else source
        checked = self.applier.check(source, explain=explain, progress=progress)
        hold, lessons, is_borne_out, problem = None, Lessons(), False, None
        if self.log:
            try:
                with self.log.transaction() as log:
                    hold, lessons, is_borne_out = self._recalled(log, checked)
            except LogError as error:
                problem = error
        applied = decided(decider, checked, audit=audit, ignore_shift=ignore_shift, lessons=lessons)
        (summary,) = summarise_batches(decider, applied, self.origins(applied, by_the_log=False))
        return Served(applied, summary, is_borne_out, hold, problem)

    def record(self, served: Served, name: str) -> list[str]:
        """Log a call under the `name` of its file, and return a note if that cannot be done."""
        problem = served.problem
        if self.log and not problem:
            try:
                with self.log.transaction(writes=True) as log:
                    self._record(log, served.applied, served.summary, name, served.hold)
            except LogError as error:
                problem = error
        return [f"These decisions are not logged, as {problem}"] if problem else []

    def origins(self, checked: Checked, *, by_the_log: bool = True) -> Origins | None:
        """How rows that came with labels got them. It is None if none did."""
        decider = self.run.decider
        labels = labels_of(checked.source, decider.trained.classes)
        if labels is None or labels.isna().all():
            return None
        is_training = self.fitted_on.includes(checked.audits)
        if not (by_the_log and (known := self.recognised(checked.audits, labels))):
            return Origins(is_training, *np.zeros((2, len(labels)), bool))
        return Origins(
            is_training, known.is_chosen, known.is_audit, known.unlabelled, known.reasons
        )

    def recognised(self, audits: Audits, labels: pd.Series) -> Recognised | None:
        """What the log, if there is one, knows of some labelled rows."""
        if not (self.log and self.log.exists):
            return None
        with self.log.transaction() as log:
            return recognise(log, self.run.model, audits, labels)

    def register(self, log: Transaction) -> FittedOn:
        """Enter the model unless the log has it, and return the rows that it was fitted on."""
        run, rule = self.run, self.run.decider.rule
        stored = log.value("SELECT fitted_on FROM models WHERE model = ?", run.model)
        if stored is not None:
            return FittedOn.from_bytes(stored)
        is_stopped, _ = self.standing(log)
        log.add(
            "models",
            model=run.model,
            run=run.key,
            dataset=run.dataset_name,
            promised=bool(rule and rule.promised and rule.accepts_any),
            watched=json.dumps(asdict(watched(rule) if rule else Watched(None, {}))),
            fitted_on=self.fitted_on.to_bytes(),
            inherits_a_stop=is_stopped,
            is_stopped=is_stopped,
        )
        return self.fitted_on

    def standing(self, log: Transaction) -> tuple[bool, bool]:
        """Whether the rule is stopped, and whether the audits bear it out.

        A new rule starts stopped if it was set on the same rows as one that the audits have broken.
        """
        query = "SELECT is_stopped, is_borne_out FROM models WHERE model = ?"
        if known := log.execute(query, (self.run.model,)).fetchone():
            return bool(known[0]), bool(known[1])
        stopped = log.execute("SELECT fitted_on FROM own_models WHERE is_stopped").fetchall()
        earlier = (FittedOn.from_bytes(stored) for (stored,) in stopped)
        return any(self.fitted_on.calibrates_as(each) for each in earlier), False

    @cached_property
    def fitted_on(self) -> FittedOn:
        return FittedOn.of(self.run, self.applier)

    def _recalled(self, log: Transaction, checked: Checked) -> tuple[Hold | None, Lessons, bool]:
        model, decider = self.run.model, self.run.decider
        is_stopped, is_borne_out = self.standing(log)
        (batch,) = checked.batches
        if not batch.is_shifted:
            return None, Lessons(is_stopped), is_borne_out
        hold, lessons = lessons_for(
            log, model, decider, checked, Hold.of(model, decider, checked, batch)
        )
        return hold, replace(lessons, is_stopped=is_stopped), False

    def _record(
        self,
        log: Transaction,
        applied: Applied,
        summary: BatchSummary,
        name: str,
        hold: Hold | None,
    ) -> None:
        model, audits, source = self.run.model, applied.audits, applied.source
        is_training = self.register(log).includes(audits)
        call = call_name(model, audits)
        figures = {each: getattr(summary, each) for each in ["verdict", "differences", *ESTIMATES]}
        log.add("calls", call=call, model=model, time=now(), name=name, **figures)
        holds: list[str | None] = [None] * len(is_training)
        if hold:
            hold.keep(log, model)
            shift = applied.batches[0].shift
            is_held = (
                np.ones(len(holds), bool) if not shift or shift.suspects is None else shift.suspects
            )
            holds = [hold.name if own else None for own in is_held]
        keys, reasons = audits.keys, applied.decisions.reasons
        columns = {
            "key": keys,
            "model": repeat(model),
            "call": repeat(call),
            "id": source.rows["id"].to_numpy(object, na_value=None),
            "group": groups_of(source),
            "content": audits.contents.tolist(),
            "predicted": applied.predictions.answers().tolist(),
            "probability": applied.predictions.confidence.tolist(),
            "refer_reason": reasons.tolist(),
            "is_sure": applied.is_sure.tolist(),
            "audit": audits.is_marked.tolist(),
            "chance": audits.chances.tolist(),
            "draw": audits.draws.tolist(),
            "is_training": is_training.tolist(),
            "hold": holds,
        }
        log.add_columns("decisions", columns)

        goes_to_people = audits.is_marked | ~applied.decisions.accepted
        rows = np.flatnonzero(goes_to_people)
        # A held batch waits for its marked rows. The others come by their draws, so that the
        # random sample is answered first.
        is_urgent = audits.is_marked & ~applied.decisions.accepted
        why, turns = np.where(reasons == "", AUDIT, reasons), audits.draws - is_urgent
        predictions = applied.predictions[rows]
        keep_cases(log, model, source, audits, rows, predictions, why[rows], turns[rows])
        forget_cases(log, list(compress(keys, ~goes_to_people)))


class _LoggedRecent:
    """The recent small calls of all processes or, where the log cannot be used, of this one."""

    def __init__(self, log: Log, model: str) -> None:
        self._log = log
        self._model = model
        self._own = Recent()

    def judged(self, judge: Callable[[Recent], Shift]) -> Shift:
        try:
            with self._log.transaction(writes=True) as log:
                stored = log.value("SELECT counts FROM recent WHERE model = ?", self._model)
                recent = Recent.from_bytes(stored) if stored else Recent()
                shift = judge(recent)
                log.add("recent", model=self._model, counts=recent.to_bytes())
        except LogError:
            return self._own.judged(judge)
        return shift
