"""What the logged answers show: of each model's promise, of each held batch, and of each period.

Shifted batches are judged apart from all other decisions, so that neither hides the other's errors.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ambiguity.core.audits import Audits
from ambiguity.core.batches import TRAINING_NOTE, BatchSummary, misses_by_class, with_verdict
from ambiguity.datasets.repeats import equal_beyond_chance
from ambiguity.loop.cases import SELECTED
from ambiguity.loop.log import OWN, Transaction
from ambiguity.methods.referral.random_labels import random_sample
from ambiguity.methods.referral.watching import (
    RULED_OUT_FACTOR,
    Promise,
    Standing,
    Watched,
    standings,
    trial_verdict,
)

FEWEST_ROWS = 30  # of a call that is a period by itself; a day's smaller ones are one together
ESTIMATES = ["estimated_accuracy", "estimated_accuracy_low", "estimated_accuracy_high"]


def with_periods(decisions: pd.DataFrame) -> pd.DataFrame:
    """Logged decisions with their `period`, which counts from 0 in the order of time."""
    is_large = decisions.groupby("call")["key"].transform("size") >= FEWEST_ROWS
    names = decisions["call"].where(is_large, decisions["time"].astype("str").str[:10])
    periods = decisions.groupby([names, "model", "hold"], sort=False, dropna=False).ngroup()
    return decisions.assign(period=pd.factorize(periods)[0])


def are_random(decisions: pd.DataFrame) -> np.ndarray:
    """Which decisions `with_periods` are in their period's random sample. No training row is."""
    rows = decisions.assign(accepted=decisions["is_sure"], is_labelled=decisions["label"].notna())
    rows = rows.reset_index(drop=True)
    is_random = np.zeros(len(rows), bool)
    has_labels = rows.groupby("period")["is_labelled"].transform("any")
    for _, own in rows[has_labels & ~rows["is_training"]].groupby("period"):
        is_random[own.index] = random_sample(own)
    return is_random


def standings_of(log: Transaction, decisions: pd.DataFrame) -> dict[int, Standing]:
    """By period, for one model's decisions in one hold, or in none. Any held back count as made."""
    model, hold = decisions[["model", "hold"]].iloc[0]
    batches, periods = pd.factorize(decisions["period"])
    sample = decisions.assign(batch=batches, accepted=decisions["is_sure"])[are_random(decisions)]
    is_stopped = pd.isna(hold) and log.value(
        "SELECT inherits_a_stop FROM models WHERE model = ?", model
    )
    found = standings(sample, len(periods), watched_by(log, model), is_stopped=bool(is_stopped))
    return {
        period: each._replace(broken_since=periods[each.broken_since]) if each.is_stopped else each
        for period, each in zip(periods, found, strict=True)
    }


def are_outdated(log: Transaction, decisions: pd.DataFrame) -> pd.Series:
    """Which decisions came before a break of some model's promise, and so are of other cases."""
    stopped = log.frame("SELECT model FROM own_models WHERE is_stopped")["model"]
    usual = decisions[decisions["hold"].isna() & decisions["model"].isin(stopped)]
    lasts = (list(standings_of(log, own).values())[-1] for _, own in usual.groupby("model"))
    return decisions["period"] < max((last.broken_since or 0 for last in lasts), default=0)


def watched_by(log: Transaction, model: str) -> Watched:
    return Watched(**json.loads(log.value("SELECT watched FROM models WHERE model = ?", model)))


def judge_model(log: Transaction, model: str) -> None:
    """Record whether a model's rule is stopped, or borne out, so that `predict` need only look."""
    decisions = with_periods(log.decisions("model = ? AND hold IS NULL", model))
    if len(decisions):
        *_, last = standings_of(log, decisions).values()
        log.execute(
            "UPDATE models SET is_stopped = ?, is_borne_out = ? WHERE model = ?",
            (last.is_stopped, last.is_borne_out, model),
        )


@dataclass(frozen=True)
class Trial:
    """The random labels of a hold's sure rows."""

    verdict: Promise = Promise.TOO_FEW
    errors: int = 0
    labels: int = 0
    least_probability: float = 0  # of an answer that a release covers


def judge_hold(log: Transaction, hold: str) -> Trial:
    """Its rows are the units, as the question is about these batches and not about their groups.

    A rule may accept doubtful answers only since the old rows had so few errors. So if the errors
    are not gross, the answers that by themselves claim to keep the risk get a trial of their own.
    """
    decisions = with_periods(log.decisions("hold = ?", hold)).assign(group=None)
    if decisions.empty:
        return Trial()
    watched = watched_by(log, decisions["model"][0])
    risk = watched.error
    batches, periods = pd.factorize(decisions["period"])
    sample = decisions.assign(batch=batches)[are_random(decisions)].sort_values(["batch", "draw"])

    def trial(least_probability: float) -> Trial:
        own = sample.assign(
            accepted=sample["is_sure"] & (sample["probability"] >= least_probability)
        )
        is_wrong = (own["label"] != own["predicted"])[own["accepted"]].to_numpy()
        verdict = trial_verdict(is_wrong, risk)
        if standings(own, len(periods), watched)[-1].is_stopped:
            verdict = Promise.BROKEN
        elif verdict is Promise.HOLDS and _misses_a_class(own, watched):
            verdict = Promise.TOO_FEW
        return Trial(verdict, int(is_wrong.sum()), len(is_wrong), least_probability)

    whole = trial(0)
    if whole.verdict is Promise.HOLDS or whole.errors > RULED_OUT_FACTOR * risk * whole.labels:
        return whole
    confident = trial(1 - risk)
    return confident if confident.verdict is Promise.HOLDS else whole


def _misses_a_class(sample: pd.DataFrame, watched: Watched) -> bool:
    """Whether most cases of a bounded class are missed. A trial has too few to show that bound."""
    by_class = misses_by_class(sample).filter(watched.by_class, axis=0)
    return bool((2 * by_class["missed"] > by_class["size"] + sample["label"].isna().sum()).any())


@dataclass(frozen=True, kw_only=True)
class PeriodSummary(BatchSummary):
    """A row of the table `monitor`, from the log."""

    run: str
    model: str  # its digest, since a run keeps its name when it is adapted


def summarise_periods(log: Transaction) -> list[PeriodSummary]:
    decisions = with_periods(log.decisions())
    decisions = decisions.assign(
        accepted=decisions["refer_reason"] == "", is_random=are_random(decisions)
    )
    calls = log.frame("SELECT * FROM calls").set_index("call")
    models = log.frame("SELECT model, run, promised FROM models").set_index("model")
    found: dict[int, Standing] = {}
    for _, own in decisions.groupby(["model", "hold"], dropna=False):
        found |= standings_of(log, own)

    summaries = []
    periods = list(decisions.groupby("period"))
    for (period, own), name in zip(
        periods, _names([own for _, own in periods], calls), strict=True
    ):
        model = own["model"].iloc[0]
        summary = _summary(own, calls, name, models["run"][model])
        is_promised = models["promised"][model] and own["hold"].isna().all()
        standing = found[period] if summary.labelled else None
        summary = replace(summary, promised=bool(is_promised))
        summaries.append(with_verdict(summary, own[own["is_random"]], standing))
    return summaries


def _names(periods: list[pd.DataFrame], calls: pd.DataFrame) -> Iterator[str]:
    """Each period's day, and the file of a single call. Equal names are numbered."""
    counts: dict[str, int] = {}
    for own in periods:
        first = calls.loc[own["call"].iloc[0]]
        name = (
            f"{first['time'][:10]} {first['name'] if own['call'].nunique() == 1 else 'small calls'}"
        )
        counts[name] = counts.get(name, 0) + 1
        yield name.strip() if counts[name] == 1 else f"{name.strip()} ({counts[name]})"


def _summary(own: pd.DataFrame, calls: pd.DataFrame, name: str, run: str) -> PeriodSummary:
    """Its accuracy weighs the sure rows and the others by their numbers, not by their labels'."""
    of_rows = calls.loc[own["call"]]
    last = of_rows.iloc[-1]
    is_training = own["is_training"] & own["label"].notna()
    fresh = own[~own["is_training"]]
    labelled = fresh.dropna(subset="label")
    telling = labelled[labelled["is_random"] | ~labelled["is_sure"]]
    accuracies = (telling["label"] == telling["predicted"]).groupby(telling["is_sure"]).mean()
    accuracy = (fresh["is_sure"].value_counts(normalize=True) * accuracies).sum(skipna=False)
    return PeriodSummary(
        batch=name,
        size=len(own),
        verdict=last["verdict"] if pd.notna(last["verdict"]) else None,
        differences=last["differences"],
        accepted=float(own["accepted"].mean()),
        unfamiliar=float((own["refer_reason"] == "unfamiliar").mean()),
        **of_rows[ESTIMATES].astype(float).mean().to_dict(),
        labelled=len(labelled),
        audited=int(labelled["audit"].sum()),
        accuracy=float(accuracy) if len(labelled) else np.nan,
        label_note=TRAINING_NOTE if is_training.any() else "",
        run=run,
        model=own["model"].iloc[0],
    )


@dataclass(frozen=True)
class Recognised:
    """What the log knows of the rows of a labelled file."""

    is_logged: np.ndarray  # (N,)
    is_chosen: np.ndarray  # (N,) it is logged, and not in a random sample
    is_outdated: np.ndarray  # (N,) it came before a break of the promise
    is_audit: np.ndarray  # (N,)
    reasons: np.ndarray  # (N,) the `refer_reason` that the model gave it, or None
    unlabelled: int  # referred rows that are in those samples, but not in the file


def recognise(log: Transaction, model: str, audits: Audits, labels: pd.Series) -> Recognised:
    """A row counts in the first period that had it. The file's labels stand for the answers."""
    decisions = with_periods(log.decisions())
    outdated = are_outdated(log, decisions)
    selected = log.frame(f"SELECT key, content FROM cases WHERE {OWN} AND reason = ?", SELECTED)
    keys = _logged_keys(audits, pd.concat([decisions[["key", "content"]], selected]))
    in_file = pd.Series(labels.to_numpy(object), keys)
    decisions["label"] = decisions["key"].map(in_file[~in_file.index.duplicated()])
    decisions["is_random"] = are_random(decisions)
    decisions["is_outdated"] = outdated
    fresh = decisions[~decisions["is_training"]]
    first = fresh.drop_duplicates("key").set_index("key")
    is_logged = keys.isin(first.index).to_numpy()
    is_random = keys.isin(first.index[first["is_random"]]).to_numpy()
    is_selected = keys.isin(selected["key"]).to_numpy()
    own = decisions[decisions["model"] == model].set_index("key")["refer_reason"]
    return Recognised(
        is_logged=is_logged | is_selected,
        is_chosen=(is_logged | is_selected) & ~is_random,
        is_outdated=keys.isin(first.index[first["is_outdated"]]).to_numpy(),
        is_audit=keys.isin(first.index[first["audit"]]).to_numpy(),
        reasons=keys.map(own).to_numpy(object, na_value=None),
        unlabelled=int((first["is_random"] & ~first.index.isin(keys)).sum()),
    )


def _logged_keys(audits: Audits, logged: pd.DataFrame) -> pd.Series:
    """The rows' keys. One that has lost or changed its id gets the key that its content has."""
    keys = pd.Series(audits.keys)
    logged = logged.drop_duplicates("key")
    others = np.flatnonzero(~keys.isin(logged["key"]))
    contents = logged["content"].to_numpy(np.int64)
    others = others[equal_beyond_chance(contents, audits.contents[others])]
    by_content = pd.Series(logged["key"].to_numpy(), contents).groupby(level=0).last()
    keys[others] = by_content[audits.contents[others]].to_numpy()
    return keys
