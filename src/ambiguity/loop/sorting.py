"""What `adapt` and `analyze` may do with each labelled row: calibrate on it, or only train on it.

A row that got its label for being referred or selected is a hard one. Figures that rested on such
rows would be too low, and checks that took them for usual would find drift in ordinary cases.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from ambiguity import storage
from ambiguity.checks import InputError, counted
from ambiguity.core.batches import groups_of, labels_of, watched
from ambiguity.core.deciding import Applied
from ambiguity.datasets.dataset import (
    CHOSEN,
    KEY,
    TRAIN_ONLY,
    Source,
)
from ambiguity.datasets.earlier import concatenated, in_layout, with_categories
from ambiguity.datasets.found import Found, are_of_new_sites
from ambiguity.datasets.prepare import prepare_in_memory
from ambiguity.datasets.repeats import Fingerprints, occurrences, repeated_rows
from ambiguity.datasets.specs import SearchSpec, SettleSpec
from ambiguity.decisions.stored import FinishedRun, open_run
from ambiguity.loop.cases import ANSWERED, CASE_COLUMNS, kept_cases
from ambiguity.loop.judging import are_outdated, are_random, with_periods
from ambiguity.loop.log import LogError
from ambiguity.loop.serving import Server, log_of
from ambiguity.methods.referral.random_labels import COMPLETE
from ambiguity.methods.referral.watching import Promise, standings
from ambiguity.methods.shift.batches import HARMFUL
from ambiguity.workflow import paths

FEWEST_ROWS = 20  # random ones, on which a rule for other cases can be set
SIGNIFICANCE = 0.001
# Audits of a twentieth make referrals twenty times as common among the labelled rows as among all.
CHOSEN_ODDS = 10


@dataclass(frozen=True)
class Sample:
    """The new rows that were drawn at random, and how the old model fared on them."""

    is_right: np.ndarray
    accepted: np.ndarray
    differs: bool  # they are unlike the old rows, or break the promise


@dataclass(frozen=True)
class FileRows:
    is_chosen: np.ndarray  # (N,) which rows may only train
    sample: Sample


def sort_file(
    server: Server, source: Source, labels: pd.Series, *, progress: bool = False
) -> FileRows:
    """Tell the random rows of a labelled file from the others, by the log or else by their look."""
    run, applier = server.run, server.applier
    source = source.rereadable()
    old = run.as_source()
    same = repeated_rows(*(Fingerprints.of(each, applier.layout) for each in (old, source)))
    was_chosen = old.rows.reindex(columns=[TRAIN_ONLY])[TRAIN_ONLY].eq(CHOSEN).to_numpy()
    is_old = (same >= 0) & old.rows["label"].notna().to_numpy()[same]

    is_chosen = is_old & was_chosen[same]
    is_logged = np.zeros(len(labels), bool)
    if known := server.recognised(applier.identify(source), labels):
        is_logged = known.is_logged
        is_chosen = np.where(is_logged & (is_chosen | ~is_old), known.is_chosen, is_chosen)
        is_chosen |= known.is_outdated & (was_chosen[same] | ~is_old)
    # A row that only trained so far is as good as new once it turns out to be a random one.
    is_fresh = labels.notna().to_numpy() & (~is_old | was_chosen[same]) & ~is_chosen
    if not is_fresh.any():
        return FileRows(is_chosen, Sample(np.zeros(0, bool), np.zeros(0, bool), differs=False))

    applied = applier.decide(source, _first_apart(is_fresh), progress=progress)
    is_right = applied.predictions.answers() == labels.to_numpy(object, na_value=None)
    has_broken = is_stopped(server)
    is_unknown = is_fresh & ~is_logged
    # Rows on which a stopped rule does well, and which look as ever, are from before its break.
    is_archive = has_broken and not (
        applied.batches[0].is_shifted or _errs(server, applied, is_right, is_unknown)
    )
    is_broken = _breaks_the_promise(server, applied, labels, is_fresh, by_class=False)
    if is_archive or (not is_broken and _look_chosen(server, applied, is_unknown)):
        is_chosen |= is_unknown
        if not (is_fresh := is_fresh & is_logged).any():
            return FileRows(is_chosen, Sample(is_right[:0], is_right[:0], differs=False))
        applied = applier.decide(source, _first_apart(is_fresh))
    shift = applied.batches[0].shift
    has_new_sites = any(are_of_new_sites(applied.predictions.unfamiliar_because[is_fresh]))
    is_of_a_known_class = labels[is_fresh].isin(run.decider.trained.classes).to_numpy()
    was_right = old_outcomes(run).is_right
    differs = any(
        [
            has_broken or has_new_sites or shift is None or shift.differences,
            _breaks_the_promise(server, applied, labels, is_fresh, by_class=True),
            _is_rarer(is_right[is_fresh], was_right),
            _is_rarer(is_of_a_known_class, np.ones(len(was_right), bool)),
        ]
    )
    differs = differs or _hide_groups(run, source, labels, np.flatnonzero(is_fresh))
    return FileRows(
        is_chosen, Sample(is_right[is_fresh], applied.decisions.accepted[is_fresh], differs)
    )


def chosen_rows_in(results: Path, data: Path) -> np.ndarray:
    """Which rows of a file were chosen, as far as the first run in a folder and its log can tell.

    That run cannot have referred data that it cannot read.
    """
    try:
        first = storage.read_table(results / paths.TABLE.format(key="uncertainty"))["run"][0]
        run = open_run(results, first)
        server = Server(run, log_of(run, None), pools=False)
        source = server.applier.read(data, with_labels=True)
        labels = labels_of(source, run.decider.trained.classes)
        if labels is None or source.nature.series:  # a night is scored whole
            return np.zeros(0, bool)
        return sort_file(server, source, labels).is_chosen
    except (InputError, FileNotFoundError) as error:
        if isinstance(error, LogError):
            raise
        return np.zeros(0, bool)


def chosen_rows_file(is_chosen: np.ndarray) -> bytes:
    """The table that a data set's `train_only` names."""
    return storage.csv_bytes(pd.DataFrame({"row": np.flatnonzero(is_chosen) + 1}))


def _breaks_the_promise(
    server: Server, applied: Applied, labels: pd.Series, rows: np.ndarray, *, by_class: bool
) -> bool:
    """Whether the rule errs too often on those of the rows that it is sure of."""
    rule = server.run.decider.rule
    if rule is None:
        return False
    sample = {
        "batch": 0,
        "group": groups_of(applied.source),
        "accepted": rule.accepts(applied.predictions),
        "predicted": applied.predictions.answers(),
        "label": labels,
    }
    bounds = watched(rule) if by_class else replace(watched(rule), by_class={})
    return standings(pd.DataFrame(sample)[rows], 1, bounds)[0].promise is Promise.BROKEN


def _errs(server: Server, applied: Applied, is_right: np.ndarray, rows: np.ndarray) -> bool:
    """Whether more than the risk of the rule's sure rows are wrong, be it by chance."""
    rule = server.run.decider.rule
    assert rule
    is_sure = rows & rule.accepts(applied.predictions)
    return bool((is_sure & ~is_right).sum() > watched(rule).error * is_sure.sum())


def is_stopped(server: Server) -> bool:
    """Whether the log shows the rule to have broken its promise."""
    if not (server.log and server.log.exists):
        return False
    with server.log.transaction() as log:
        return server.standing(log)[0]


def _hide_groups(run: FinishedRun, source: Source, labels: pd.Series, rows: np.ndarray) -> bool:
    """Whether the search finds groups, copies or an order among some rows that name no groups.

    Images are searched once they are embedded, whatever they are like.
    """
    settings = run.decider.trained.facts.source
    has_groups = pd.notna(groups_of(source)[rows]).any()
    if has_groups or settings.get("independent") or source.layout.is_image:
        return False
    contents = Fingerprints.of(source.at(rows), source.layout).contents
    rows = rows[occurrences(contents) == 0]  # exact copies will be dropped
    own = source.at(rows)
    own.rows = pd.DataFrame({"id": rows.astype(str), "label": labels.to_numpy()[rows]})
    if source.unused is not None:
        own.unused = source.unused.reindex(rows).reset_index(drop=True)
    if source.id_column:
        own.rows["id"], own.id_column = source.rows["id"].to_numpy()[rows], source.id_column
    search = SearchSpec(time=None, independent=False, keep=settings.get("keep", []))
    data, _ = prepare_in_memory(own, {"name": run.dataset_name}, SettleSpec(None, 0, search))
    is_a_new_site = Found.of(data.settings).site not in (None, Found.of(settings).site)
    return is_a_new_site or bool(data.rows["group"].notna().any())


def _first_apart(is_first: np.ndarray) -> dict[str, np.ndarray]:
    """These rows as the first batch, and any others as a second."""
    batches = {"first": np.flatnonzero(is_first), "others": np.flatnonzero(~is_first)}
    return {name: rows for name, rows in batches.items() if len(rows)}


def _look_chosen(server: Server, applied: Applied, rows: np.ndarray) -> bool:
    """Whether rows of the old kind are referred so much more or less often that this chose them."""
    rule, predictions = server.run.decider.rule, applied.predictions[rows]
    if (
        not (rule and rule.accepts_any and rows.any())
        or np.mean(~predictions.is_familiar) > HARMFUL
    ):
        return False
    old = old_outcomes(server.run).accepted
    new = rule.accepts(predictions) & predictions.is_familiar
    old_odds, new_odds = ((each.sum() + 0.5) / ((~each).sum() + 0.5) for each in (old, new))
    is_far = max(old_odds / new_odds, new_odds / old_odds) > CHOSEN_ODDS
    return is_far and (_is_rarer(new, old) or _is_rarer(old, new))


def _is_rarer(flags: np.ndarray, others: np.ndarray) -> bool:
    """Whether they are true less often than the others beyond chance, by Fisher's exact test."""
    counts = [[each.sum(), (~each).sum()] for each in (flags, others)]
    return bool(fisher_exact(counts, alternative="less").pvalue < SIGNIFICANCE)


def old_outcomes(run: FinishedRun) -> Sample:
    """How a run fared on the rows that it reports, in no order."""
    rows = np.arange(run.reported["test_size"]) + 0.5
    shares = (np.nan_to_num(run.reported.get(name, 0)) for name in ("accuracy", "accepted"))
    is_right, accepted = (rows < share * len(rows) for share in shares)
    return Sample(is_right, accepted, differs=False)


@dataclass(frozen=True)
class LoggedRows:
    source: Source | None  # the answered cases, in the old layout
    sample: Sample
    notes: list[str]


def sort_log(server: Server, *, only_train: bool) -> LoggedRows:
    """The log's answered cases. Those calibrate that are a random sample of the cases to come."""
    nothing = Sample(np.zeros(0, bool), np.zeros(0, bool), differs=False)
    if not (server.log and server.log.exists):
        return LoggedRows(None, nothing, [])
    with server.log.transaction() as log:
        sources = list(kept_cases(log, ANSWERED))
        decisions = with_periods(log.decisions())
        is_outdated = are_outdated(log, decisions)
        differs, _ = server.standing(log)
    source, notes = _in_old_layout(server, sources)
    if source is None:
        return LoggedRows(None, nothing, notes)

    # An earlier model's periods were sorted when it was adapted, and may be of other cases.
    own = decisions[(decisions["model"] == server.run.model) & ~is_outdated]
    is_sampled = _whole_samples(own, source.rows[KEY])
    is_current = own["hold"].isna()
    if _have_shifted(own) and not only_train:
        if (is_sampled & ~is_current).sum() >= FEWEST_ROWS:
            is_current, differs = ~is_current, True
        else:
            notes.append(
                "The latest cases have shifted, and too few random ones have answers to set a rule "
                "for them, so those only train. Answer more of the cases that `review` shows."
            )
    sample = own[is_sampled & is_current & (not only_train)]
    if differs and len(sample) < FEWEST_ROWS and not only_train:
        raise InputError(
            f"the promise is broken, so the old rows cannot set a new rule, and only "
            f"{counted(len(sample), 'random case')} since then can. Answer more of the cases "
            "that `review` shows, or give `adapt` a file of cases that were labelled at random."
        )
    is_random = source.rows[KEY].isin(sample["key"])
    source.rows[TRAIN_ONLY] = pd.Series(CHOSEN, source.rows.index, dtype="str").mask(is_random)
    is_right = (sample["label"] == sample["predicted"]).to_numpy()
    return LoggedRows(
        source, Sample(is_right, (sample["refer_reason"] == "").to_numpy(), differs), notes
    )


def _have_shifted(decisions: pd.DataFrame) -> bool:
    """Whether the cases to come seem to be shifted: the latest are, and are no mere odd call."""
    usual = decisions["period"][decisions["hold"].isna()]
    latest = decisions["period"] > (usual.max() if len(usual) else -1)
    return bool(latest.any() and not 2 * latest.sum() < usual.value_counts().median())


def _whole_samples(decisions: pd.DataFrame, kept: pd.Series) -> pd.Series:
    """Which decisions are in a random sample whose rows nearly all have an answer and inputs."""
    labels = decisions["label"].where(decisions["key"].isin(kept))
    sample = decisions.assign(label=labels)[are_random(decisions.assign(label=labels))]
    is_whole = sample["label"].notna().groupby(sample["period"]).transform("mean") >= COMPLETE
    return (is_whole & sample["label"].notna()).reindex(decisions.index, fill_value=False)


def _in_old_layout(server: Server, sources: list[Source]) -> tuple[Source | None, list[str]]:
    """The cases as one source. Those that an unlike model read may not fit."""
    old = server.applier.layout
    parts, notes = [], []
    for source in sources:
        try:
            in_layout(source, old)
        except InputError as error:
            notes.append(f"Left out: {counted(len(source.rows), 'answer')} in the log. {error}")
        else:
            parts.append(source)
    if not parts:
        return None, notes
    layout = with_categories(old, parts)
    for part in parts:
        rows = part.rows.drop(columns=CASE_COLUMNS)
        part.rows = rows.assign(id=rows["id"].fillna(rows[KEY]) if part.id_column else rows[KEY])
        part.given = part.given if old.given_classes else None
    parts = [in_layout(part, layout).rereadable() for part in parts]
    source = concatenated(parts, [np.ones(len(part.rows), bool) for part in parts])
    source.rows["id"] = source.rows["id"].mask(
        source.rows["id"].duplicated(keep=False), source.rows[KEY]
    )
    return source, notes
