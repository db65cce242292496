"""All that the result tables say of one data set, gathered for the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from ambiguity.checks import counted
from ambiguity.core.evaluation import SETTING, InternalValidation, Performance, RunSummary
from ambiguity.core.rule import Rule
from ambiguity.datasets.breakdown import as_subgroups, by_columns
from ambiguity.datasets.cases import case_codes
from ambiguity.datasets.dataset import Dataset, Nature, are_train_only
from ambiguity.datasets.findings import BOTH_FIGURES
from ambiguity.datasets.tables.features import columns_of
from ambiguity.decisions.breakdowns import Subgroup
from ambiguity.decisions.pairs import Comparison
from ambiguity.decisions.points import ClassCounts, OperatingPoint, count_by_class
from ambiguity.figures.disclosure import shareable_subgroups
from ambiguity.figures.words import has_interval
from ambiguity.limit.findings import FoundLimit, shares_at_the_limit
from ambiguity.limit.headroom import Headroom
from ambiguity.limit.metrics import IMBALANCED
from ambiguity.methods.agreement import Agreement
from ambiguity.methods.scoring.scores import SCORES
from ambiguity.storage import parse

SPLITS = ["train", "validation", "calibration", "test"]
# The columns of `predictions` that the page reads, besides `p_CLASS`.
# A run without a rule lacks the last four.
PREDICTED = ["id", "group", "label", "split", "predicted", "correct", *SCORES]
PREDICTED += ["unfamiliar_because", "refer", "refer_reason", "prediction_set"]

OWN_COLUMNS = {"label", "split"}  # of `subgroups`, beside those that a study names as `by`

NORMAL = {
    "0",
    "false",
    "no",
    "negative",
    "normal",
    "healthy",
    "well",
    "benign",
    "absent",
    "control",
}

T = TypeVar("T")


@dataclass(frozen=True)
class Model:
    """The run that stands for a data set."""

    run: Performance
    rule: InternalValidation | None
    predictions: pd.DataFrame
    points: list[OperatingPoint] = field(default_factory=list)
    subgroups: list[Subgroup] = field(default_factory=list)  # those that the report may name
    confidential_subgroups: list[Subgroup] = field(default_factory=list)
    headroom: Headroom | None = None
    balanced_headroom: Headroom | None = None  # at its best decision threshold
    avoidable_errors: pd.DataFrame = field(default_factory=pd.DataFrame)
    classes: pd.DataFrame = field(default_factory=pd.DataFrame)
    importance: pd.DataFrame = field(default_factory=pd.DataFrame)
    comparisons: list[Comparison] = field(default_factory=list)  # with each other run
    agreement: Agreement | None = None  # with a rater
    standing: str | None = None  # of that, beside the agreement of two raters
    over_seeds: list[float] = field(default_factory=list)  # its accuracy
    is_out_of_fold: bool = False  # its figures are of training rows too, by cross-validation

    @property
    def costs(self) -> str | None:
        return self.rule.costs if self.rule else None

    @property
    def recalls(self) -> pd.Series:
        return self.predictions.groupby("label")["correct"].mean()

    @property
    def decided(self) -> list[ClassCounts]:
        """What its rule does with each class."""
        return count_by_class(
            self.predictions["label"], self.predictions["correct"], ~self.predictions["refer"]
        )


@dataclass(frozen=True)
class Images:
    """How a data set's images were read, and what else its table has."""

    shape: list[int]  # (channels, height, width)
    crop_mode: str | None  # None where they came as arrays
    kept: list[str]  # the columns that the model sees too
    unused: list[str]
    preprocessing: str  # by a backbone, in words

    @classmethod
    def of(cls, data: Dataset, preprocessing: str) -> "Images":
        kept = (data.layout.beside or {}).get("features", [])
        unused = data.facts.get("unused_columns", [])
        return cls(data.layout.shape, data.facts.get("crop_mode"), kept, unused, preprocessing)


@dataclass(frozen=True)
class Studied:
    name: str
    sizes: pd.Series  # of each class, in natural order
    groups: int = 0
    nature: Nature = field(default_factory=Nature)
    label: str | None = None  # the column of the classes
    has_features: bool = True
    columns: int | None = None  # of a table: those that are features
    has_opinion: bool = False  # of a pretrained stager
    model: Model | None = None
    others: list[RunSummary] = field(default_factory=list)  # further studies, and further test sets
    limits: dict[str, FoundLimit] = field(default_factory=dict)  # by metric
    limit_confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    limit_notes: list[str] = field(default_factory=list)
    raters: Agreement | None = None
    notes: list[str] = field(default_factory=list)
    pitfalls: list[str] = field(default_factory=list)  # each in words
    leaks: list[str] = field(default_factory=list)  # the columns that were left out as such
    is_by_time: bool = False
    site: str | None = None  # the column in which a few recurring groups were found
    texts: list[str] = field(default_factory=list)  # the columns of free text
    hot_deck: list[str] = field(default_factory=list)  # the columns that are imputed so
    backbone: str | None = None
    images: Images | None = None
    train_only: int = 0  # that are no sample of the cases to come
    earlier_accuracy: float | None = None  # of the model that this one was adapted from
    earlier_accepted: float | None = None  # by its rule; both are of the reported rows
    unread: list[str] = field(default_factory=list)  # columns that no model sees, and that may tell

    @property
    def leading_limit(self) -> FoundLimit | None:
        """Of balanced accuracy where the classes differ in size, and otherwise of accuracy."""
        return next((limit for limit in self.limits.values() if limit.leading), None)

    @property
    def image_backbone(self) -> str | None:
        return self.backbone if self.images else None

    @property
    def is_limit_uncertain(self) -> bool:
        return self.leading_limit is not None and self.leading_limit.more_data == "needed"

    @property
    def is_balanced(self) -> bool:
        """Whether the page goes by balanced accuracy, in which each class counts the same."""
        if self.leading_limit:
            return self.leading_limit.metric == "balanced_accuracy"
        return bool(self.sizes.max() >= IMBALANCED * self.sizes[self.sizes > 0].min())

    @property
    def metric(self) -> str:
        """The name of the scale that the page goes by."""
        return "balanced accuracy" if self.is_balanced else "accuracy"

    @property
    def has_intervals(self) -> bool:
        """Whether the model was tested on more than one group."""
        run = self.model.run if self.model else None
        return run is not None and has_interval(run.accuracy_low, run.accuracy_high)

    @property
    def has_rivals(self) -> bool:
        """Whether another study has a model of the same data."""
        return any(each.run.test_set == self.name for each in self.others)

    @property
    def model_name(self) -> str:
        """What a chart calls the model."""
        return self.model.run.name if self.model and self.has_rivals else "This model"

    def score(self, run: Performance) -> float:
        """In the metric that the page goes by."""
        return run.balanced_accuracy if self.is_balanced else run.accuracy

    @property
    def excess(self) -> float:
        """How far the model lies above the estimated limit, or 0."""
        if not (self.model and self.leading_limit):
            return 0
        return max(0, self.score(self.model.run) - self.leading_limit.estimate)

    @property
    def shares_at_the_limit(self) -> pd.DataFrame | None:
        if not self.leading_limit:
            return None
        return shares_at_the_limit(self.limit_confusion, self.leading_limit.metric)

    def wrongly(self, name: str, count: int) -> str:
        """Errors in one true class; in a clinician's words, if it is clear which is normal."""
        normal = [each for each in self.sizes.index if each.casefold() in NORMAL]
        if len(self.sizes) != 2 or len(normal) != 1:
            return f"{count:,} wrong"
        return counted(count, "false alarm") if name in normal else f"{count:,} missed"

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


class ResultTables:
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
    results: ResultTables,
    data: Dataset,
    tested: Sequence[RunSummary],
    predictions: pd.DataFrame | None,
    points: Mapping[str, list[OperatingPoint]],
) -> Studied:
    """`tested` stand for its studies, and `predictions` are the first's. `points` are by run."""
    name = data.name
    counts = results.rows("datasets", dataset=name).set_index("label")
    own = next((each for each in tested if each.run.test_set == name), None)
    limits = records(FoundLimit, results.rows("limit", dataset=name))
    sizes = counts[SPLITS].sum(axis=1)
    only_trains = are_train_only(data.rows) & data.rows["label"].notna()
    if own and own.run.per:  # the limit is that of single rows, which a whole case may well pass
        limits = []
        # A case that only trains may bear the name of a later one.
        cases = [case_codes(data.rows, own.run.per), are_train_only(data.rows)]
        sizes = data.rows["label"].groupby(cases).first().value_counts().reindex(sizes.index)
        only_trains = only_trains.groupby(cases).any()
    return Studied(
        name=name,
        sizes=sizes,
        train_only=int(only_trains.sum()),
        groups=int(counts["groups"].max()) if len(counts) else 0,
        nature=data.nature,
        label=data.settings.get("label"),
        has_features=data.layout.has_features,
        columns=len(columns_of(data.layout)) if data.settings["kind"] == "table" else None,
        has_opinion=bool(data.layout.opinion),
        texts=data.layout.texts,
        hot_deck=list(data.layout.donors),
        backbone=data.settings["backbone"],
        images=Images.of(data, "".join(counts.get("preprocessing", [])[:1]))
        if data.layout.is_image
        else None,
        earlier_accuracy=(data.settings.get("earlier") or {}).get("accuracy"),
        earlier_accepted=(data.settings.get("earlier") or {}).get("accepted"),
        unread=[
            column
            for column in data.facts.get("unread", [])
            if column not in results.values("pitfalls", "column", dataset=name)
        ],
        model=_model(results, data, own, predictions, points)
        if own and predictions is not None
        else None,
        others=[each for each in tested if each is not own],
        limits={limit.metric: limit for limit in limits},
        limit_confusion=results.rows("limit_confusion", dataset=name),
        limit_notes=results.values("limit_notes", "note", dataset=name),
        raters=_agreement(results.rows("raters", dataset=name, kind="all")),
        pitfalls=results.values("pitfalls", "note", dataset=name),
        leaks=results.values("pitfalls", "column", dataset=name, kind="leak"),
        is_by_time="time" in results.values("pitfalls", "kind", dataset=name),
        site=next(
            iter(results.values("pitfalls", "column", dataset=name, action=BOTH_FIGURES)), None
        ),
        notes=results.values("notes", "note", dataset=name),
    )


def _model(
    results: ResultTables,
    data: Dataset,
    own: RunSummary,
    predictions: pd.DataFrame,
    points: Mapping[str, list[OperatingPoint]],
) -> Model:
    run = own.run
    setting = results.rows("uncertainty", run=run.run, test_set=run.dataset)[SETTING]
    as_a_rater = results.rows("raters", dataset=run.dataset, rater=run.run)
    subgroups = records(Subgroup, results.rows("subgroups", run=run.run))
    shareable, confidential = _by_disclosure(subgroups, data, predictions["id"])
    return Model(
        run=run,
        rule=own.rule if isinstance(own.rule, InternalValidation) else None,
        predictions=predictions,
        points=points.get(run.run, []),
        subgroups=shareable,
        confidential_subgroups=confidential,
        headroom=first_record(Headroom, _measured(results.rows("headroom", run=run.run))),
        balanced_headroom=first_record(
            Headroom, _measured(results.rows("balanced_headroom", run=run.run))
        ),
        classes=results.rows("classes", run=run.run),
        importance=results.rows("importance", run=run.run),
        comparisons=records(Comparison, results.rows("comparisons", run=run.run)),
        avoidable_errors=results.rows("avoidable_errors", run=run.run),
        agreement=_agreement(as_a_rater),
        standing=next(filter(pd.notna, as_a_rater.get("standing", [])), None),
        over_seeds=list(results.rows("uncertainty").merge(setting)["accuracy"]),
        is_out_of_fold=bool(run.train_size and (predictions["split"] == "train").any()),
    )


def _by_disclosure(
    subgroups: list[Subgroup], data: Dataset, ids: pd.Series
) -> tuple[list[Subgroup], list[Subgroup]]:
    """Those that the report may name, and the others. `ids` are the rows that they divide."""
    rows = pd.Index(data.rows["id"]).get_indexer(ids)
    columns = by_columns(data, {each.column for each in subgroups} - OWN_COLUMNS)
    allowed = {
        name: shareable_subgroups(name, as_subgroups(values), data.rows["group"].iloc[rows])
        for name, values in columns.iloc[rows].items()
    }
    shareable: list[Subgroup] = []
    confidential: list[Subgroup] = []
    for each in subgroups:
        is_allowed = each.column in OWN_COLUMNS or each.value in allowed.get(each.column, ())
        (shareable if is_allowed else confidential).append(each)
    return shareable, confidential


def _agreement(rows: pd.DataFrame) -> Agreement | None:
    return first_record(Agreement, _measured(rows))


def _measured(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["size"] > 0] if len(rows) else rows


def records(kind: type[T], table: pd.DataFrame) -> list[T]:
    return [parse(kind, row) for row in table.to_dict("records")]


def first_record(kind: type[T], table: pd.DataFrame) -> T | None:
    return next(iter(records(kind, table.head(1))), None)
