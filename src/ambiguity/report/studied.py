"""All that the result tables say of one data set, gathered for the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from ambiguity.checks import counted
from ambiguity.datasets.dataset import Dataset, Nature
from ambiguity.decisions.outcomes import SETTING, JudgedAtHome, Performance, Subgroup, Tested
from ambiguity.decisions.points import Decided, Point, Tally
from ambiguity.decisions.rule import Rule
from ambiguity.limit.findings import FoundLimit, shares_at_the_limit
from ambiguity.limit.headroom import Headroom
from ambiguity.methods.agreement import Agreement
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.storage import parse

SPLITS = ["train", "validation", "calibration", "test"]
# The columns of `predictions` that the page reads. A run without a rule lacks the last four.
PREDICTED = ["id", "label", "predicted", "correct", *SCORES]
PREDICTED += ["unfamiliar_because", "refer", "refer_reason", "prediction_set"]

T = TypeVar("T")


@dataclass(frozen=True)
class Model:
    """The run that stands for a data set."""

    run: Performance
    rule: JudgedAtHome | None
    predictions: pd.DataFrame
    points: list[Point] = field(default_factory=list)
    subgroups: list[Subgroup] = field(default_factory=list)
    headroom: Headroom | None = None
    avoidable_errors: pd.DataFrame = field(default_factory=pd.DataFrame)
    agreement: Agreement | None = None  # with a rater
    standing: str | None = None  # of that, beside the agreement of two raters
    over_seeds: list[float] = field(default_factory=list)  # its accuracy

    @property
    def costs(self) -> str | None:
        return self.rule.costs if self.rule else None

    @property
    def decided(self) -> list[Decided]:
        """What its rule does with each class."""
        return Tally(self.predictions)(~self.predictions["refer"])


@dataclass(frozen=True)
class Studied:
    name: str
    sizes: pd.Series  # of each class, in natural order
    groups: int = 0
    nature: Nature = field(default_factory=Nature)
    model: Model | None = None
    others: list[Tested] = field(default_factory=list)  # further studies, and further test sets
    limits: dict[str, FoundLimit] = field(default_factory=dict)  # by metric
    limit_confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    limit_notes: list[str] = field(default_factory=list)
    raters: Agreement | None = None
    notes: list[str] = field(default_factory=list)
    pitfalls: list[str] = field(default_factory=list)  # each in words
    is_by_time: bool = False
    texts: list[str] = field(default_factory=list)  # the columns of free text
    backbone: str | None = None
    earlier_rows: int = 0  # of the data set that this one was adapted from
    earlier_accuracy: float | None = None  # of that one's model, on the new rows
    unread: list[str] = field(default_factory=list)  # columns that no model sees, and that may tell

    @property
    def leading_limit(self) -> FoundLimit | None:
        """Of balanced accuracy where the classes differ in size, and otherwise of accuracy."""
        return next((limit for limit in self.limits.values() if limit.leading), None)

    @property
    def is_limit_uncertain(self) -> bool:
        return self.leading_limit is not None and self.leading_limit.more_data == "needed"

    @property
    def shares_at_the_limit(self) -> pd.DataFrame | None:
        """A model names the likeliest class, so its match is the limit of plain accuracy."""
        if not self.leading_limit:
            return None
        metric = "accuracy" if self.model else self.leading_limit.metric
        return shares_at_the_limit(self.limit_confusion, metric)

    @property
    def case(self) -> str:
        """What a row is called."""
        return self.nature.case

    @property
    def group(self) -> str:
        return self.nature.group

    def unit(self, rule: Rule) -> str:
        """What the rule's promise counts."""
        return self.group if rule.has_groups else self.case

    def cases(self, count: int) -> str:
        return counted(count, self.case)


class Results:
    """The tables by name. One that no study wrote has no rows."""

    def __init__(self, tables: Mapping[str, pd.DataFrame]) -> None:
        self._tables = tables

    def rows(self, table: str, **wanted: Any) -> pd.DataFrame:
        rows = self._tables.get(table, pd.DataFrame(columns=list(wanted)))
        for column, value in wanted.items():
            rows = rows[rows[column] == value]
        return rows

    def values(self, table: str, column: str, **wanted: Any) -> list[Any]:
        return list(self.rows(table, **wanted).get(column, []))


def gather(
    results: Results,
    data: Dataset,
    tested: Sequence[Tested],
    predictions: pd.DataFrame | None,
    points: Mapping[str, list[Point]],
) -> Studied:
    """`tested` stand for its studies, and `predictions` are the first's. `points` are by run."""
    name = data.name
    counts = results.rows("datasets", dataset=name).set_index("label")
    own = next((each for each in tested if each.run.test_set == name), None)
    limits = records(FoundLimit, results.rows("limit", dataset=name))
    return Studied(
        name=name,
        sizes=counts[SPLITS].sum(axis=1),
        earlier_rows=data.facts.get("splits", {}).get("earlier_rows", 0),
        groups=int(counts["groups"].max()) if len(counts) else 0,
        nature=data.nature,
        texts=data.layout.texts,
        backbone=data.settings["backbone"],
        earlier_accuracy=(data.settings.get("earlier") or {}).get("accuracy"),
        unread=[
            column
            for column in data.facts.get("unread", [])
            if column not in results.values("pitfalls", "column", dataset=name)
        ],
        model=_model(results, own, predictions, points)
        if own and predictions is not None
        else None,
        others=[each for each in tested if each is not own],
        limits={limit.metric: limit for limit in limits},
        limit_confusion=results.rows("limit_confusion", dataset=name),
        limit_notes=results.values("limit_notes", "note", dataset=name),
        raters=_agreement(results.rows("raters", dataset=name, kind="all")),
        pitfalls=results.values("pitfalls", "note", dataset=name),
        is_by_time="time" in results.values("pitfalls", "kind", dataset=name),
        notes=results.values("notes", "note", dataset=name),
    )


def _model(
    results: Results, own: Tested, predictions: pd.DataFrame, points: Mapping[str, list[Point]]
) -> Model:
    run = own.run
    setting = results.rows("uncertainty", run=run.run, test_set=run.dataset)[SETTING]
    as_a_rater = results.rows("raters", dataset=run.dataset, rater=run.run)
    return Model(
        run=run,
        rule=own.rule if isinstance(own.rule, JudgedAtHome) else None,
        predictions=predictions,
        points=points.get(run.run, []),
        subgroups=records(Subgroup, results.rows("subgroups", run=run.run)),
        headroom=first_record(Headroom, _measured(results.rows("headroom", run=run.run))),
        avoidable_errors=results.rows("avoidable_errors", run=run.run),
        agreement=_agreement(as_a_rater),
        standing=next(filter(pd.notna, as_a_rater.get("standing", [])), None),
        over_seeds=list(results.rows("uncertainty").merge(setting)["accuracy"]),
    )


def _agreement(rows: pd.DataFrame) -> Agreement | None:
    return first_record(Agreement, _measured(rows))


def _measured(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["size"] > 0] if len(rows) else rows


def records(kind: type[T], table: pd.DataFrame) -> list[T]:
    return [parse(kind, row) for row in table.to_dict("records")]


def first_record(kind: type[T], table: pd.DataFrame) -> T | None:
    return next(iter(records(kind, table.head(1))), None)
