"""People's answers: read from their file, recorded, and what they change."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ambiguity import storage
from ambiguity.checks import InputError, counted, listing
from ambiguity.core.answering import STOPPED
from ambiguity.datasets.dataset import OWN_COLUMNS
from ambiguity.datasets.tables.cells import folded
from ambiguity.datasets.tables.classes import new_label_note, new_labels
from ambiguity.datasets.tables.sheets import known_columns, naming, sheet_of
from ambiguity.decisions.stored import FinishedRun
from ambiguity.loop.cases import SELECTED, WAITING, keep_cases
from ambiguity.loop.judging import judge_hold, judge_model
from ambiguity.loop.log import LISTED, OWN, Transaction, as_list, now
from ambiguity.loop.serving import Server
from ambiguity.methods.referral.watching import Promise

LABEL = "label"
DISPUTED = "training "  # before the id of a training row, in the keys of `cases.html`
TRIALS = {
    Promise.HOLDS: "is released: give `predict` its file again. Later batches like it are "
    "decided too",
    Promise.BROKEN: "stays held, as that is more than the risk. `ambiguity adapt` learns from it",
    Promise.TOO_FEW: "stays held, as that does not settle it. Once all its marked rows are "
    "answered, `predict` marks more",
}


@dataclass(frozen=True)
class Recorded:
    answers: int
    lines: list[str]  # for the user
    warnings: list[str]


def label_column(run: FinishedRun) -> str:
    """The name under which answers are expected."""
    name = run.decider.trained.facts.source.get("label") or LABEL
    return LABEL if "*" in name else name


def record_answers(server: Server, data: Path | pd.DataFrame) -> Recorded:
    """Record all the answers in a table, or none if one of them names no single case."""
    assert server.log
    run = server.run
    answers, note = _read(run, data)
    is_disputed = answers["key"].str.startswith(DISPUTED, na=False)
    if not is_disputed.all():
        server.log.check_exists()
    with server.log.transaction(writes=True) as log:
        if is_disputed.any():
            answers.loc[is_disputed, "key"] = _disputed_keys(
                server, log, answers["key"][is_disputed]
            )
        with naming(data if isinstance(data, Path) else Path("answers")):
            labels = _by_key(log, answers)
        before = log.answers(labels.index)
        log.add_columns(
            "answers", {"key": labels.index, "label": labels, "time": [now()] * len(labels)}
        )
        query = f"SELECT DISTINCT model, hold FROM decisions WHERE {OWN} AND key IN {LISTED}"
        touched = log.frame(query, as_list(labels.index))
        for model in touched["model"].unique():
            judge_model(log, model)
        lines = [_counts(log, labels, before), *filter(None, [note])]
        lines += _on_trials(log, touched[touched["model"] == run.model])
        is_stopped, is_borne_out = server.standing(log)
    if is_borne_out:
        lines.append("The audits so far bear the risk out, with 95% confidence.")
    return Recorded(len(labels), lines, [STOPPED] if is_stopped else [])


def _read(run: FinishedRun, data: Path | pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows with an answer, as `key`, `id` and `label`; and a note on odd labels."""
    own, settings = label_column(run), run.decider.trained.facts.source
    sheet = sheet_of(data, expected=[own])
    present = set(map(folded, sheet.names))

    def first_present(*names: str | None) -> str | None:
        return next((name for name in names if name and folded(name) in present), None)

    names = {"label": first_present(own, LABEL), "key": first_present("key")}
    names["id"] = first_present("id", settings.get("id"), settings.get("id_column"))
    if not names["label"] or not (names["key"] or names["id"]):
        raise InputError(
            f"{sheet.path.name}: answers need the column {own!r}, and `key` or `id`. The columns "
            f"are: {listing(sheet.names)}."
        )
    table = known_columns(sheet, names)
    assert table is not None
    table = table.reindex(columns=list(names)).astype("str")
    table = table.apply(
        lambda cells: cells.str.replace(f"^'({storage.FORMULA[1:]})", r"\1", regex=True)
    )
    classes = run.decider.trained.classes
    labels = new_labels(table["label"], classes)
    if labels.isna().all():
        raise InputError(f"{sheet.path.name}: the column {names['label']!r} holds no answer.")
    return table.assign(label=labels)[labels.notna()], new_label_note(
        table["label"], labels, classes
    )


def _disputed_keys(server: Server, log: Transaction, keys: pd.Series) -> list[str]:
    """Keep the training rows that `cases.html` names, and return their keys in the log."""
    source = server.run.as_source().rereadable()
    source = replace(source, rows=source.rows.drop(columns=list(OWN_COLUMNS[1:]), errors="ignore"))
    source.id_column = "id"
    ids = keys.str.removeprefix(DISPUTED)
    rows = pd.Index(source.rows["id"]).get_indexer(ids)
    if (rows < 0).any():
        raise InputError(
            f"{server.run.dataset_name} has no row with these ids: {listing(ids[rows < 0])}."
        )
    server.register(log)
    audits = server.applier.identify(source)
    own = np.unique(rows)
    predictions = server.applier.predict(source.at(own))
    reasons, turns = np.full(len(own), SELECTED), np.zeros(len(own))
    keep_cases(log, server.run.model, source, audits, own, predictions, reasons, turns)
    return audits[rows].keys


def _by_key(log: Transaction, answers: pd.DataFrame) -> pd.Series:
    """The labels by the keys of their cases. A row without a key goes by its id."""
    keys = answers["key"].str.lower()
    ids = _as_logged(log, answers["id"][keys.isna()])
    known = pd.concat(
        log.frame(
            f"SELECT key, id FROM {table} WHERE {OWN} AND {name} IN {LISTED}", as_list(wanted)
        )
        for table in ("decisions", "cases")
        for name, wanted in {"key": keys, "id": ids}.items()
    )
    named = known[known["id"].isin(ids)].drop_duplicates()
    if len(shared := named["id"][named["id"].duplicated()].unique()):
        raise InputError(
            f"several logged cases have each of these ids: {listing(shared)}. Give the column "
            "`key` as `predict` wrote it. Nothing is recorded."
        )
    keys = keys.fillna(ids.map(named.set_index("id")["key"]))
    if (is_unknown := ~keys.isin(known["key"])).any():
        unknown = answers["key"].fillna(answers["id"])[is_unknown].fillna("(empty)")
        raise InputError(
            f"the log has no case with these keys or ids: {listing(unknown)}. Nothing is recorded."
        )
    labels = answers.assign(key=keys).drop_duplicates(["key", "label"])
    if len(twice := labels[labels["key"].duplicated()]):
        raise InputError(
            f"these cases have two different answers: {listing(twice['id'].fillna(twice['key']))}. "
            "Nothing is recorded."
        )
    return labels.set_index("key")["label"]


def _as_logged(log: Transaction, ids: pd.Series) -> pd.Series:
    """The ids, with any leading zeros that a spreadsheet has dropped."""
    if ids.empty:
        return ids
    query = f"SELECT id FROM decisions WHERE {OWN} UNION SELECT id FROM cases WHERE {OWN}"
    logged = log.frame(query)["id"].dropna().astype("str")
    numbers = logged[logged.str.fullmatch(r"0+\d+")]
    padded = pd.Series(numbers.to_numpy(), numbers.str.replace(r"^0+(?=\d)", "", regex=True))
    restored = ids.map(padded[~padded.index.duplicated(keep=False)]).astype("str")
    return ids.mask(restored.notna() & ~ids.isin(logged), restored)


def _counts(log: Transaction, labels: pd.Series, before: pd.Series) -> str:
    changed = int((before.notna() & (before != labels)).sum())
    words = f"Recorded {counted(int(before.isna().sum()), 'new answer')}"
    if changed:
        words += f", and replaced {counted(changed, 'earlier one')}"
    waiting = log.value(f"SELECT count(*) FROM cases WHERE {WAITING}")
    words += f". Still waiting: {counted(waiting, 'case')}."
    if unkept := (~labels.index.isin(log.frame("SELECT key FROM cases")["key"])).sum():
        words += (
            f" The log has no inputs for {unkept:,} of the answers, as those rows went to no "
            "person; to learn from them, give `adapt` their file."
        )
    return words


def _on_trials(log: Transaction, decisions: pd.DataFrame) -> Iterator[str]:
    for hold in decisions["hold"].dropna().unique():
        query = "SELECT name FROM calls JOIN decisions USING (call) WHERE hold = ? ORDER BY time"
        trial = judge_hold(log, hold)
        batch = f"the shifted batch {log.value(query, hold)}".strip()
        rows = counted(trial.labels, "random row")
        if trial.least_probability:
            rows += f" whose answers have a probability of at least {trial.least_probability:.0%}"
        subject = "That part of it" if trial.least_probability else "The batch"
        yield (
            f"In {batch}, the model is wrong on {trial.errors:,} of {rows}. "
            f"{subject} {TRIALS[trial.verdict]}."
        )
