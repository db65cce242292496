"""The first screen says what the figures support, on results that are made up to test it."""

import math
import re
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ambiguity.core.alternatives import Alternative
from ambiguity.core.evaluation import (
    ExternalValidation,
    InternalValidation,
    Performance,
    RunSummary,
)
from ambiguity.decisions.breakdowns import Subgroup
from ambiguity.decisions.pairs import Comparison
from ambiguity.decisions.points import ClassCounts, OperatingPoint
from ambiguity.figures.words import percent
from ambiguity.limit.findings import FoundLimit
from ambiguity.limit.headroom import Headroom
from ambiguity.methods.referral.cases import Risk
from ambiguity.report.automation import automation, shift_notes
from ambiguity.report.methods import methods
from ambiguity.report.quality import quality
from ambiguity.report.risks import risks
from ambiguity.report.steps import next_steps
from ambiguity.report.studied import Model, Studied


def made(kind, **values):
    """With None for whatever plays no part."""
    return kind(**{each.name: values.get(each.name) for each in fields(kind)})


RUN = made(
    Performance,
    run="d-mlp/seed0",
    name="d-mlp",
    dataset="d",
    test_set="d",
    method="dropout",
    test_size=1000,
    accuracy=0.871,
    accuracy_low=0.849,
    accuracy_high=0.891,
    balanced_accuracy=0.871,
    commonest_share=0.5,
)
RULE = made(
    InternalValidation,
    risk=Risk.of(0.05),
    referral_score="doubt",
    threshold=0.3,
    promised=True,
    basis="held-out",
    protected=["a", "b"],
    unprotected=[],
    calibration_unit="case",
    calibration_size=400,
    referral_test_size=1000,
    accepted=0.6,
    accepted_error=0.03,
    coverage=0.9,
)
LIMIT = made(
    FoundLimit,
    metric="accuracy",
    estimate=0.93,
    low=0.91,
    high=0.96,
    reached=0.921,
    chance=0.5,
    gain=0.0,
    more_data="unlikely",
    leading=True,
    rows=1000,
    labelled_rows=1000,
    groups=0,
)
HEADROOM = made(
    Headroom,
    size=1000,
    accuracy=0.871,
    reached=0.921,
    limit=0.93,
    avoided=0.05,
    avoided_low=0.03,
    headroom=0.059,
    headroom_high=0.08,
)
AT_THE_LIMIT = pd.DataFrame(
    [("a", "a", 0.96), ("a", "b", 0.04), ("b", "a", 0.1), ("b", "b", 0.9)],
    columns=["label", "predicted", "share"],
).assign(metric="accuracy")
AVOIDABLE = pd.DataFrame(
    {"column": "label", "value": ["a", "b"], "errors": [29, 100], "stack_errors": [20, 59]}
)


def predictions(*kinds):
    """Each kind is so many rows with one label, correctness and doubt."""
    rows = [kind for count, *kind in kinds for _ in range(count)]
    table = pd.DataFrame(rows, columns=["label", "correct", "doubt"])
    return table.assign(refer=table["doubt"] > RULE.threshold, group=None)


BALANCED = predictions((471, "a", True, 0.1), (29, "a", False, 0.4), (500, "b", True, 0.2))


def studied(run=None, rule=None, limit=None, headroom=None, **changes):
    model = Model(
        run=replace(RUN, **run or {}),
        rule=replace(RULE, **rule or {}),
        predictions=BALANCED,
        headroom=replace(HEADROOM, **headroom or {}),
        avoidable_errors=AVOIDABLE,
    )
    return Studied(
        name="d",
        sizes=pd.Series({"a": 500, "b": 500}),
        model=replace(model, **changes),
        limits={"accuracy": replace(LIMIT, **limit or {})},
        limit_confusion=AT_THE_LIMIT,
    )


def words(answer):
    return " ".join([answer.headline, *answer.details, *answer.warnings])


def test_headroom_is_one_sentence():
    assert (
        "Of this model's 12.9 points of error, our best model avoids 5.0; we estimate that about "
        "7.0 lie in the data."
    ) in quality(studied()).details


def test_a_score_a_little_above_the_limit_is_explained_and_no_warning():
    answer = quality(studied(run={"accuracy": 0.94}, headroom={"headroom": -0.01}))
    assert "about the best possible accuracy, which we estimate at 93.0%" in answer.headline
    assert not answer.warnings


def test_a_model_never_stands_above_a_best_possible_that_it_refutes():
    data = studied(run={"accuracy": 0.88}, limit={"estimate": 0.8, "low": 0.49, "high": 0.9})
    answer = quality(data)
    assert answer.headline.endswith("The best possible accuracy is at least the model's.")
    assert "Best possible" not in [mark.label for mark in answer.scales[0].marks]
    assert not any("beats guessing" in step.reason for step in next_steps(data).steps)


def rare_class():
    """A model that ranks perfectly, and calls the rare class only from a probability of a half."""
    chances = pd.Series([0.01] * 940 + [0.3] * 20 + [0.9] * 40)
    labels = pd.Series(["well"] * 940 + ["sick"] * 60)
    rows = pd.DataFrame({"label": labels, "p_sick": chances, "p_well": 1 - chances, "group": None})
    rows = rows.assign(id=rows.index.astype("str"))
    rows = rows.assign(correct=chances != 0.3, doubt=0.5 - (chances - 0.5).abs(), refer=False)
    data = studied(
        run={"accuracy": 0.98, "balanced_accuracy": 5 / 6, "commonest_share": 0.94},
        predictions=rows,
        balanced_headroom=replace(HEADROOM, accuracy=1, avoided=0, headroom=0),
    )
    limit = replace(LIMIT, metric="balanced_accuracy", estimate=0.995, high=1)
    return replace(data, sizes=labels.value_counts(), limits={"balanced_accuracy": limit})


def test_the_class_that_is_found_worst_is_named():
    assert quality(rare_class()).worst == "The class found worst is “sick”, with 40 of 60 (67%)."


def test_with_a_rare_class_all_goes_by_balanced_accuracy_and_the_threshold_comes_first():
    data = rare_class()
    assert quality(data).headline.startswith(
        "The model has a balanced accuracy (the mean over the classes) of 83.3%. The best balanced "
        "accuracy that any model can reach is about 99.5%."
    )
    assert "98.0%" not in quality(data).headline
    assert "is right on 98.0% of cases" in quality(data).plain_accuracy
    cut, model, *_ = next_steps(data).steps
    assert cut.reason.startswith(
        "`--cost sick=16` would take the balanced accuracy from 83.3% to 100%"
    )
    assert model.reason.startswith("At its best decision threshold, this one is within 2 points")
    fates = {each.decided.name: (each.wrongly, each.recall) for each in automation(data).classes}
    assert fates == {"sick": ("20 missed", pytest.approx(2 / 3)), "well": ("0 false alarms", 1)}


@pytest.mark.parametrize(
    ("sharpness", "flipped", "verdict"),
    [(1, 0, "no"), (8, 0, "no"), (1, 0.1, "yes"), (8, 0.1, "yes")],
)
def test_wrong_labels_call_for_a_check_and_overconfidence_does_not(sharpness, flipped, verdict):
    rng = np.random.default_rng(0)
    logits = np.abs(rng.normal(0, 6, 2000))
    correct = (rng.random(2000) < expit(logits)) ^ (rng.random(2000) < flipped)
    rows = pd.DataFrame({"label": "a", "correct": correct, "doubt": expit(-sharpness * logits)})
    assert next_steps(studied(predictions=rows)).steps[-1].verdict == verdict


def test_another_study_shares_the_chart_only_if_it_shares_the_rows():
    def beside(size):
        other = RunSummary(replace(RUN, run="x", name="x", test_size=size), None)
        pair = made(Comparison, other="x", size=size, difference=-0.03, low=-0.05, high=-0.01)
        return quality(replace(studied(comparisons=[pair]), others=[other]))

    assert "x" in [mark.label for mark in beside(1000).scales[0].marks]
    assert "x" not in [mark.label for mark in beside(89).scales[0].marks]
    assert beside(89).verdicts == [
        "On the same 89 cases, “d-mlp” is worse than “x”, by 3.0 points of accuracy (95% "
        "confidence interval: 1.0 to 5.0)."
    ]


def test_the_methods_paragraph_names_only_what_ran_and_cites_what_it_names():
    run = {"brier": 0.2, "passes": 100, "dropout": 0.6, "train_size": 700, "folds": 1}
    of = {
        method: methods(data := studied(run=run | {"method": method}), data.model)
        for method in ("stack", "dropout")
    }
    assert "100 passes with dropout" in of["dropout"].paragraph
    assert "dropout" not in of["stack"].paragraph + "".join(of["stack"].references).lower()
    for each in of.values():
        assert "87.1% (95% Clopper–Pearson interval: 84.9% to 89.1%)" in each.paragraph
        years = re.findall(r"\d{4}\)", each.paragraph + each.remark)
        assert len(years) == len(each.references)


def test_a_given_model_far_above_the_limit_is_suspected_of_having_seen_the_rows():
    run = {"accuracy": 0.999, "method": "given"}
    answer = quality(studied(run=run, headroom={"headroom": -0.07, "headroom_high": -0.05}))
    assert "Check that it was not trained on these cases" in answer.warnings[0]


@pytest.mark.parametrize(
    ("changes", "present"),
    [
        (
            {"groups": 3},
            "1,000 cases of 3 groups leave the best possible accuracy anywhere from 60% to 96%",
        ),
        ({"labelled_rows": 9000}, "Raise the limit study's `rows`"),
    ],
)
def test_too_little_data_gives_a_range_and_no_limit(changes, present):
    answer = quality(studied(limit={"more_data": "needed", "low": 0.6} | changes))
    assert "93.0%" not in answer.headline
    assert present in answer.warnings[0]


@pytest.mark.parametrize(
    ("changes", "action", "verdict", "reason"),
    [
        ({}, "Try a better model", "yes", "gains 5.0 points, most in “b”"),
        ({"headroom": {"avoided_low": -0.01}}, "Try a better model", "perhaps", "5.9 points below"),
        ({"headroom": {"avoided": 0, "headroom": 0.01}}, "Try a better model", "no", "within 2"),
        ({}, "Collect more data", "no", "no clear gain"),
        (
            {"limit": {"more_data": "likely", "gain": 0.02}},
            "Collect more data",
            "yes",
            "2.0 points",
        ),
        ({"rule": {"more_needed": 300}}, "Collect more data", "yes", "allow a promise"),
        ({}, "Measure other features", "perhaps", "most of all “b” and “a”"),
        ({"limit": {"more_data": "needed"}}, "Measure other features", "unknown", "too uncertain"),
        (
            {"limit": {"more_data": "needed"}, "headroom": {"avoided": 0}},
            "Try a better model",
            "unknown",
            "too uncertain",
        ),
        ({"limit": {"high": 0.94}}, "Measure other features", "yes", "Even the best model"),
        ({"limit": {"estimate": 0.955}}, "Measure other features", "no", "errs on at most 5%"),
        (
            {"limit": {"low": 0.49}, "run": {"accuracy_low": 0.48}},
            "Measure other features",
            "yes",
            "no learner clearly beats",
        ),
        ({}, "Check the labels", "no", "disputes 0 of the 471 labels"),
        (
            {"rule": {"calibration_needed": 30}},
            "Collect more data",
            "yes",
            "too few for any promise",
        ),
    ],
)
def test_each_step_follows_from_its_rule(changes, action, verdict, reason):
    steps = next_steps(studied(**changes))
    (step,) = (each for each in steps.steps if each.action == action)
    assert step.verdict == verdict
    assert reason in step.reason
    if verdict != "perhaps":
        assert (action.lower() in steps.headline.lower()) == (verdict == "yes")


def test_a_rare_class_that_is_mostly_what_is_missed_leads():
    rows = predictions((940, "well", True, 0.1), (35, "sick", True, 0.1), (25, "sick", False, 0.1))
    overall = {"risk": Risk.of(0.05, protects_classes=False), "protected": []}
    answer = automation(studied(rule=overall, predictions=rows))
    assert answer.headline.startswith("25 of the 60 “sick” cases would be missed")
    assert "leave out `--overall-only`" in answer.details[0]
    assert (
        automation(studied()).headline
        == "60% of cases can be decided automatically; 400 of the 1,000 go to a person."
    )


def alternative(risk, accepted, error=None, missed=0):
    return Alternative(
        replace(RULE, risk=risk, promised=not risk.on_average), accepted, error, "b", missed
    )


def test_where_nothing_is_promised_it_says_what_could_be():
    others = [
        alternative(Risk.of(0.05, on_average=True), 0.47, 0.043, 0.06),
        alternative(Risk.of(0.05, protects_classes=False), 0),
        alternative(Risk.of(0.1), 0.55, 0.055),
        alternative(replace(Risk.of(None, capacity=0.3), overall=0.137), 0.7, 0.089, 0.15),
    ]
    rule = {"threshold": -math.inf, "accepted": 0, "more_needed": 1234, "alternatives": others}
    answer = automation(studied(rule=rule))
    assert "although an estimated 47% could be decided" in words(answer)
    assert answer.other_aims == [
        "`--on-average` decides 47%, with no promise; 4.3% of its decisions were wrong, and 6% of "
        "the class “b” missed.",
        "`--overall-only` decides nothing.",
        "`--risk 0.1` decides 55%, and promises at most 10% wrong; 5.5% of its decisions were "
        "wrong, and nothing missed.",
        "`--capacity 0.3` decides 70%, and promises at most 13.7% wrong; 8.9% of its decisions "
        "were wrong, and 15% of the class “b” missed.",
    ]
    assert "a promise takes about 1,200 more labelled cases" in words(answer)
    assert "We promise" not in words(answer)


@pytest.mark.parametrize(("accepted", "cost"), [(0.22, 60), (0.6, 22), (0.8, None)])
def test_a_notable_cost_of_protecting_the_classes_is_told_at_any_share(accepted, cost):
    others = [alternative(Risk.of(0.05, protects_classes=False), 0.82, 0.04, 0.4)]
    answer = automation(studied(rule={"accepted": accepted, "alternatives": others}))
    told = (
        f"costs {cost} points of the share decided: with `--overall-only`, 82% would be decided, "
        "and 40% of the class “b” missed"
    )
    assert (told in words(answer)) == ("more labels can lower" in words(answer)) == bool(cost)
    assert bool(answer.other_aims) == (accepted < 0.5)


def paragraph_of(rule=None, run=None, **changes):
    run = {"brier": 0.2, "method": "given", "folds": 1} | (run or {})
    return methods(data := replace(studied(run=run, rule=rule), **changes), data.model).paragraph


def test_the_methods_paragraph_guarantees_nothing_for_an_unprotected_class_or_an_estimate():
    assert "at most 5% of each class to be decided wrongly" in paragraph_of()
    said = paragraph_of({"protected": ["a"], "unprotected": ["b"]})
    assert "5% of “a” to be decided wrongly. No bound was guaranteed for the misses of “b”." in said
    risk = Risk(None, {"a": 0.02, "b": 0.03})
    assert "3% of “b”" not in paragraph_of({"risk": risk, "protected": ["a"], "unprotected": ["b"]})
    said = paragraph_of({"basis": "estimate", "promised": False, "protected": []})
    assert "as an estimate with no guarantee" in said
    assert "Learn then Test" not in said


def test_the_methods_paragraph_names_the_learners_with_weight_and_the_rows_that_only_train():
    run = {"method": "stack", "learners": "gradient boosting, linear models"}
    said = paragraph_of(run=run, train_only=30)
    assert "any weight were gradient boosting and linear models." in said
    assert "1,000 cases that were held out" in said
    assert "Of these, 30 were no random sample" in said
    assert "n-grams" not in paragraph_of(texts=["note"])


def test_a_single_tested_group_gives_no_interval():
    run = {"accuracy_low": 0.0, "accuracy_high": 1.0}
    answer = quality(studied(run=run))
    assert "a single tested group gives no confidence interval" in answer.headline
    assert answer.scales[0].marks[1].low is None
    assert "to 100%" not in answer.headline + paragraph_of(run=run)


def test_the_errors_that_go_to_a_person_make_up_the_gap_to_the_recall():
    rows = predictions((206, "a", True, 0.1), (6, "a", False, 0.1), (18, "a", False, 0.4))
    (fate,) = automation(studied(predictions=rows)).classes
    assert (fate.wrongly, fate.referred_errors, fate.found) == ("6 wrong", 18, 206)


def test_a_class_without_errors_is_not_among_the_hardest():
    rows = predictions(*[(10, name, True, 0.1) for name in "abcdefg"], (2, "c", False, 0.1))
    answer = automation(studied(predictions=rows))
    assert [each.decided.name for each in answer.classes] == ["c"]
    assert answer.caption.startswith("The hardest 1 of 7 classes")


def test_ties_explain_why_a_capacity_is_not_met():
    rule = {"risk": Risk(0.043, {}, True, capacity=0.3), "accepted": 0.971}
    (warning,) = automation(studied(rule=rule)).warnings
    assert warning.startswith("The capacity is 30%, but 3% go to a person: the model gives many")


def test_steps_that_cannot_be_judged_are_named_with_the_reason():
    steps = next_steps(replace(studied(), limits={}, model=replace(studied().model, headroom=None)))
    assert steps.headline == (
        "There is no sign of a need to check the labels. These results cannot tell whether it "
        "would help to try a better model, collect more data or measure other features."
    )
    assert steps.grounds == [
        "This takes a study of the accuracy limit, which this run lacks and `ambiguity analyze` "
        "makes."
    ]


def test_a_risk_on_average_is_never_called_a_promise():
    rule = {"risk": Risk.of(0.05, on_average=True), "promised": False}
    said = words(automation(studied(rule=rule)))
    assert "at most 5% wrong and at most 5% of each class decided wrongly on average" in said
    assert said.count("promise") == said.count("no promise") == 1
    assert "conformal selection (Jin and Candès 2023), in expectation" in paragraph_of(rule)
    assert "95% confidence" not in said + paragraph_of(rule)


def test_a_capacity_states_its_bounds_and_says_when_it_does_not_suffice():
    risk = Risk(0.043, {"a": 0.031, "b": 0.12}, True, capacity=0.3, only=["a"])
    bounds = "at most 4.3% wrong and at most 3.1% of “a”, 12% of “b” missed"
    answer = automation(studied(rule={"risk": risk, "accepted": 0.7}))
    assert f"At a capacity of 30%, we promise {bounds}" in words(answer)
    assert "Only the answer “a” may be automatic." in words(answer)
    assert bounds in paragraph_of({"risk": risk})
    assert not answer.warnings
    (warning,) = automation(studied(rule={"risk": risk, "threshold": math.inf})).warnings
    assert "capacity of 30% does not suffice" in warning


def test_a_stop_of_the_slider_names_the_classes_for_which_its_risk_does_not_hold():
    counts = [ClassCounts("a", 100, 90, 0), ClassCounts("b", 100, 90, 9)]
    points = [
        OperatingPoint(0.01, True, 0.2, counts, unprotected=["b"]),
        OperatingPoint(0.01, False, 0.3, counts, on_average=True, exceeding=["b"]),
        OperatingPoint(0.05, True, 0.3, counts),
    ]
    data = studied(rule={"cutoffs": {}}, points=points)
    stops = risks(data, data.model, data.model.rule).stops
    assert [(choice.title, choice.caution) for stop in stops for choice in stop.choices] == [
        ("Could be promised", "Nothing is promised for “b”."),
        ("On average, with no promise", "More than the risk is missed of “b”."),
        ("The rule in use, promised", ""),
    ]


def test_too_few_groups_are_named_as_the_reason_for_no_promise():
    few = {"calibration_unit": "group", "calibration_size": 12, "calibration_needed": 30}
    answer = automation(studied(rule={"threshold": -math.inf} | few))
    assert "only 12 groups, and even a flawless model needs 30" in answer.details[0]


def test_a_class_that_is_too_small_is_named_and_left_out_of_the_promise():
    assert "and at most 5% of each class decided wrongly" in words(automation(studied()))
    answer = automation(studied(rule={"protected": ["a"], "unprotected": ["b"]}))
    assert "of each protected class decided wrongly" in words(answer)
    assert "Unprotected" in answer.warnings[0]
    assert "“b” (0 wrong of 500)" in answer.warnings[0]


def test_an_estimate_names_the_classes_that_exceed_the_risk():
    rule = {"promised": False, "protected": [], "unprotected": ["a", "b"], "calibration_needed": 30}
    rows = predictions((460, "a", True, 0.1), (40, "a", False, 0.1), (500, "b", True, 0.1))
    assert automation(studied(rule=rule, predictions=rows)).warnings == [
        "More than the risk is decided wrongly of “a” (40 wrong of 500)."
    ]


def test_only_a_subgroup_that_is_clearly_above_the_risk_is_warned_of():
    def site(value, low):
        counts = {"size": 100, "accuracy": 0.8, "accepted": 1, "missed": 20}
        return made(
            Subgroup,
            column="site",
            value=value,
            accepted_error=0.2,
            accepted_error_low=low,
            **counts,
        )

    (warning,) = automation(studied(subgroups=[site("north", 0.12), site("south", 0.04)])).warnings
    assert warning.endswith("are wrong for site “north” (20%).")
    small = [site("isle", 0.12), site("cape", 0.04)]
    (warning,) = automation(studied(confidential_subgroups=small)).warnings
    assert warning.endswith("are wrong for 1 subgroup in cases.html.")


def test_a_lucky_calibration_draw_is_named():
    (warning,) = automation(studied(rule={"empty_draws": 0.67})).warnings
    assert "nothing could be promised 67% of the time" in warning


def test_a_shifted_test_set_loses_the_promise():
    rule = made(
        ExternalValidation, **vars(RULE), shift="shifted", shift_differences="weight is higher"
    )
    other = RunSummary(replace(RUN, test_set="abroad"), rule)
    data = replace(studied(), others=[other])
    (warning,) = automation(data).warnings
    assert "no promise holds and all go to a person." in warning
    assert "weight" not in warning
    assert shift_notes(data) == ["What differs in “abroad”: weight is higher."]


def test_rounding_never_says_all_or_none():
    assert [percent(share) for share in (0, 1e-4, 0.9999, 1)] == [
        "0%",
        "under 0.1%",
        "over 99.9%",
        "100%",
    ]


@pytest.mark.parametrize(
    ("rule", "is_warned"),
    [
        ({"accepted_error": 0.057}, True),
        ({"accepted_error": 0.05}, False),
        ({"accepted_error": 0.057, "promised": False}, False),
        ({"calibration_unit": "group", "accepted_error": 0.06}, True),
    ],
)
def test_more_errors_than_promised_are_warned_of(rule, is_warned):
    warnings = " ".join(automation(studied(rule=rule)).warnings)
    assert ("more errors than the promised 5%" in warnings) == is_warned
