"""How the rule, the model and the prediction sets fare in each class and in each `by` value."""

import math
from collections import defaultdict

from ambiguity.core.evaluation import InternalValidation
from ambiguity.datasets.dataset import in_natural_order
from ambiguity.decisions.breakdowns import Subgroup
from ambiguity.figures.blocks import NOTHING, Row, TableBlock
from ambiguity.figures.words import (
    exact_percent,
    has_interval,
    percent,
    quoted,
    short,
    whole_percent,
)
from ambiguity.report.studied import Model, Studied

MOST_VALUES = 12  # of each column
LONGEST_VALUE = 40
CLASS = "label"


def subgroup_tables(
    data: Studied, model: Model, rule: InternalValidation, subgroups: list[Subgroup]
) -> list[TableBlock]:
    """A table for each column of these subgroups."""
    by_column = defaultdict(list)
    for each in subgroups:
        by_column[each.column].append(each)
    return [_table(data, model, rule, column, values) for column, values in by_column.items()]


def sets_in_words(data: Studied, rule: InternalValidation) -> str | None:
    if rule.covered is None or rule.set_size is None:
        return None
    among = f"the {data.case}s of each class" if rule.coverage_by_class else f"all {data.case}s"
    aim = f"hold the true class for {exact_percent(rule.coverage)} of {among}"
    if rule.novel >= 1 - rule.coverage:
        promise = (
            f"The sets cannot {aim}, as about {whole_percent(rule.novel)} of new ones will be of "
            "classes that these data lack."
        )
    elif rule.leaks or rule.by_time or (rule.basis == "estimate" and not rule.calibration_needed):
        promise = f"The sets aim to {aim}, but that cannot be promised here."
    elif rule.has_groups:
        promise = (
            f"The sets aim to {aim}. As these come in {data.group}s, that is only approximate, and "
            f"it is not promised for any one {data.group}."
        )
    else:
        promise = f"On new data like these, the sets are promised to {aim}, on average."
    sentences = [
        f"Each {data.case} also gets a prediction set: the classes that are still in question.",
        promise,
        f"Here they held it for {percent(rule.covered)}, with {rule.set_size:.2f} classes on "
        "average.",
    ]
    if rule.covered_referred is not None:
        sentences.append(
            "Nothing is promised for those that go to a person, where they held it for "
            f"{percent(rule.covered_referred)}."
        )
    for other in data.others:
        is_elsewhere = data.model and other.run.run == data.model.run.run
        if is_elsewhere and other.rule and other.rule.covered is not None:
            sentences.append(
                f"On {quoted(other.run.test_set)}, where a shift voids any promise, they held it "
                f"for {percent(other.rule.covered)}."
            )
    return " ".join(sentences)


def _table(
    data: Studied, model: Model, rule: InternalValidation, column: str, values: list[Subgroup]
) -> TableBlock:
    avoidable = _avoidable(model, column)
    columns = ["Class" if column == CLASS else short(column, LONGEST_VALUE)]
    columns += [f"{data.case.capitalize()}s", "Right", "Decided", "Wrong of those"]
    columns += ["Set holds the class", "Set size"]
    if avoidable:
        columns.append("Errors: this model, our best")
    rows = []
    for each in _chosen(values, rule):
        cells = _cells(each)
        if avoidable:
            cells.append(avoidable.get(each.value, NOTHING))
        rows.append(Row(cells, is_marked=each.exceeds(rule.risk)))
    captions = []
    if any(each.accepted and _has_interval(each) for each in values):
        captions.append("Each error rate has its count and its 95% confidence interval.")
    if rule.risk.overall and any(row.is_marked for row in rows):
        captions.append(
            f"A marked row is clearly above the risk of {exact_percent(rule.risk.overall)}."
        )
    if len(values) > MOST_VALUES:
        captions.append(
            f"These are {MOST_VALUES} of {len(values):,}; tables/subgroups.csv has more."
        )
    return TableBlock(" ".join(captions), columns, rows)


def _chosen(values: list[Subgroup], rule: InternalValidation) -> list[Subgroup]:
    """Those above the risk, and then the largest, in the table's order or by number."""
    ranked = sorted(values, key=lambda each: (each.exceeds(rule.risk), each.size), reverse=True)
    kept = {each.value: each for each in ranked[:MOST_VALUES]}
    if all(value.isdecimal() for value in kept):
        return [kept[value] for value in in_natural_order(kept)]
    return [each for each in values if each.value in kept]


def _has_interval(each: Subgroup) -> bool:
    return has_interval(each.accepted_error_low, each.accepted_error_high)


def _cells(each: Subgroup) -> list[str]:
    wrong = NOTHING
    if each.accepted:
        span = f"; {each.accepted_error_low:.1%} to {each.accepted_error_high:.1%}"
        wrong = f"{percent(each.accepted_error)} ({each.missed:,}{span * _has_interval(each)})"
    return [
        short(each.value, LONGEST_VALUE),
        f"{each.size:,}",
        f"{percent(each.accuracy)} ({round(each.accuracy * each.size):,})",
        f"{whole_percent(each.accepted)} ({round(each.accepted * each.size):,})",
        wrong,
        NOTHING if math.isnan(each.covered) else whole_percent(each.covered),
        NOTHING if math.isnan(each.set_size) else f"{each.set_size:.2f}",
    ]


def _avoidable(model: Model, column: str) -> dict[str, str]:
    """By value, the errors of both on the rows that the limit study predicted too."""
    if model.avoidable_errors.empty or model.run.method == "stack":  # which is our best model
        return {}
    rows = model.avoidable_errors[model.avoidable_errors["column"] == column]
    return {row.value: f"{row.errors:,} → {row.stack_errors:,}" for row in rows.itertuples()}
