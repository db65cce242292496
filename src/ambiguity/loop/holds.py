"""Batches that are held for a shift: what their marked rows show, and which others are alike."""

import json
from dataclasses import dataclass, replace

import numpy as np
from safetensors.numpy import load, save

from ambiguity.core.audits import Audits
from ambiguity.core.decider import Decider
from ambiguity.core.deciding import Batch, Checked, Lessons, are_readable, trial_rows
from ambiguity.core.safeguards import BatchCheck
from ambiguity.loop.judging import Trial, judge_hold
from ambiguity.loop.log import Transaction
from ambiguity.methods.referral.watching import Promise
from ambiguity.methods.shift.batches import HARMFUL, Reference
from ambiguity.methods.shift.columns import subsample_pixels
from ambiguity.methods.shift.familiarity import Familiarity
from ambiguity.workflow.digests import digest

SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Hold:
    """A shifted batch, or the recent small calls that differ in the same way."""

    name: str
    sites: set[str]
    covers_unfamiliar: bool  # its trial is of such rows too
    # Some of its rows: the features that the checks look at, and the model's probabilities.
    values: np.ndarray | None = None
    probabilities: np.ndarray | None = None

    @classmethod
    def of(cls, model: str, decider: Decider, checked: Checked, batch: Batch) -> "Hold":
        assert batch.shift
        assert decider.batch_check
        if batch.compared is None or batch.inputs is None:
            columns = sorted(each.column for each in batch.shift.differences)
            return cls(
                digest([model, *columns, batch.shift.directions]), set(), covers_unfamiliar=False
            )
        known = checked.source.known
        sites = set() if known is None or "site" not in known else set(known["site"].dropna())
        is_tried = trial_rows(decider, checked, batch)
        some = np.argsort(checked.audits.draws[batch.compared], kind="stable")[:SAMPLE_ROWS]
        values = subsample_pixels(decider.batch_check.features.values(batch.inputs[some]))
        return cls(
            name=call_name(model, checked.audits),
            sites=sites,
            covers_unfamiliar=bool((is_tried & ~checked.predictions.is_familiar).any()),
            values=values,
            probabilities=checked.predictions.probabilities[batch.compared[some]],
        )

    def keep(self, log: Transaction, model: str) -> None:
        sample = None
        if self.values is not None and self.probabilities is not None:
            arrays = {"values": self.values, "probabilities": self.probabilities}
            sample = save({name: np.ascontiguousarray(each) for name, each in arrays.items()})
        sites = json.dumps(sorted(self.sites))
        covers = self.covers_unfamiliar
        log.add(
            "holds",
            hold=self.name,
            model=model,
            sites=sites,
            covers_unfamiliar=covers,
            sample=sample,
        )

    def is_like(self, earlier: "Hold", check: BatchCheck) -> bool:
        """Whether no test tells it from an earlier one. Being covered by that is not enough."""
        if (
            earlier.probabilities is None
            or self.probabilities is None
            or self.sites - earlier.sites
        ):
            return False
        old = check.reference
        has_inputs = old.inputs is not None
        reference = Reference.fit(
            earlier.values if has_inputs else None,
            earlier.probabilities,
            classes=old.classes,
            names=old.names,
            categories=old.categories,
            importance=old.importance,
        )
        shift = reference.compare(self.values if has_inputs else None, self.probabilities)
        return not shift.differences and shift.harm < HARMFUL


def call_name(model: str, audits: Audits) -> str:
    """The same for the same rows in any order."""
    return digest([model, str(audits.numbers.sum()), str(len(audits.numbers))])


def lessons_for(
    log: Transaction, model: str, decider: Decider, checked: Checked, own: Hold
) -> tuple[Hold, Lessons]:
    """The hold that a call's shifted batch goes by, and what that has shown.

    It is the batch's `own`, unless that shows nothing yet and a released one is like it.
    """
    assert decider.batch_check
    trial = judge_hold(log, own.name)
    if trial.verdict is Promise.TOO_FEW and own.values is not None:
        for name, sites, covers_unfamiliar in log.execute(
            "SELECT hold, sites, covers_unfamiliar FROM holds WHERE model = ? AND sample NOT NULL "
            "AND EXISTS (SELECT 1 FROM decisions JOIN answers USING (key) WHERE hold = holds.hold)",
            (model,),
        ).fetchall():
            if (released := judge_hold(log, name)).verdict is not Promise.HOLDS:
                continue
            sample = load(log.value("SELECT sample FROM holds WHERE hold = ?", name))
            earlier = Hold(name, set(json.loads(sites)), bool(covers_unfamiliar), **sample)
            if own.is_like(earlier, decider.batch_check):
                vouched = _are_like(checked, earlier, decider.batch_check)
                return earlier, _as_lessons(released, vouched)
    is_answered = log.answers(checked.audits.keys).notna().to_numpy()
    vouched = are_readable(checked.source) if own.covers_unfamiliar else None
    return own, replace(_as_lessons(trial, vouched), is_answered=is_answered)


def _as_lessons(trial: Trial, is_vouched: np.ndarray | None) -> Lessons:
    return Lessons(
        trial=trial.verdict, least_probability=trial.least_probability, is_vouched=is_vouched
    )


def _are_like(checked: Checked, earlier: Hold, check: BatchCheck) -> np.ndarray | None:
    """Which rows are familiar among an earlier batch's, if its trial covers unfamiliar ones.

    A text's topic cannot be told from the columns.
    """
    (batch,) = checked.batches
    if not earlier.covers_unfamiliar or checked.source.layout.texts:
        return None
    if earlier.values is None or batch.compared is None or batch.inputs is None:
        return None
    layout = check.features.layout
    familiarity = Familiarity.fit(
        earlier.values, names=layout.features, categories=layout.categories
    )
    is_like = np.zeros(len(batch.rows), bool)
    is_like[batch.compared] = familiarity.reasons(check.features.values(batch.inputs)) == ""
    return is_like
