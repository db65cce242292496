"""The limit and synthetic studies, from a config to the report."""

import html

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from ambiguity.studies import make_plan

PATIENTS, VISITS = 150, 6
CONFIG = {
    "datasets": [
        {"name": "trial", "kind": "table", "path": "trial.csv", "label": "y", "group": "patient"}
    ],
    "limit": [{"dataset": "trial", "classifiers": ["naive-bayes"], "priors": "flat", "rows": 600}],
    "synthetic": [
        {"kind": "gaussian", "distances": [3, 0], "size": 1000, "classifiers": "gaussian-bayes"},
        {"kind": "transforms", "size": 4000, "classifiers": "gaussian-bayes"},
        {"kind": "dsc", "separations": 0.1, "size": 1000, "repeats": 3},
    ],
}


@pytest.fixture(scope="module")
def finished(new_project):
    """A fifth of the patients are ill, with a marker 2 standard deviations higher. One is odd."""
    project, random = new_project(), np.random.default_rng(0)
    patient = np.arange(PATIENTS).repeat(VISITS)
    ill, rows = patient % 5 == 0, len(patient)
    table = {
        "patient": patient,
        "marker": random.normal(2.0 * ill).round(3),
        "age": np.where(random.random(rows) < 0.2, np.nan, random.integers(20, 80, rows)),
        "site": random.choice(["north", "south"], rows),
        "y": np.select([ill, patient == 1], ["<ill $x$>", "odd"], "well"),
    }
    pd.DataFrame(table).to_csv(project.folder / "trial.csv", index=False)
    project.run(CONFIG)
    return project


def test_the_interval_holds_the_closed_form_of_the_leading_metric(finished):
    limit = finished.table("limit").set_index("metric")
    assert limit.leading.to_dict() == {"accuracy": False, "balanced_accuracy": True, "auroc": False}
    assert limit.low["balanced_accuracy"] < stats.norm.cdf(1) < limit.high["balanced_accuracy"]
    assert limit.estimate["auroc"] == pytest.approx(stats.norm.cdf(2**0.5), abs=0.04)


def test_out_of_fold_probabilities_give_the_score_reached_and_keep_groups_whole(finished):
    rows, limit = finished.table("limit_predictions"), finished.table("limit")
    assert len(rows) == pytest.approx(600, abs=10)
    assert (rows.groupby("group").fold.nunique() == 1).all()
    flagged = rows["p_<ill $x$>"] > (rows.label != "well").mean()
    reached = balanced_accuracy_score(rows.label != "well", flagged)
    assert [(rows.predicted == rows.label).mean(), reached] == pytest.approx(
        list(limit.reached[:2])
    )


def test_each_patient_is_scored_and_the_pooled_score_weighs_classes_alike(finished):
    scores = finished.table("classifiers")
    assert scores.group.is_unique
    assert set(scores.group) == set(finished.table("limit_predictions").group)
    right = (scores.accuracy * scores["size"]).groupby(scores.group.astype(int) % 5 == 0).sum()
    recalls = right / scores["size"].groupby(scores.group.astype(int) % 5 == 0).sum()
    assert scores.pooled_balanced_accuracy[0] == pytest.approx(recalls.mean())
    assert recalls.min() > 0.75  # flat priors favour neither class


def test_the_first_screen_has_the_limit_the_overlap_and_what_was_left_out(finished):
    page = (finished.out / "report.html").read_text("utf-8")
    assert "<ill" not in page
    first = html.unescape(page.split("</section>")[0])
    estimate = finished.table("limit").estimate[1]
    balanced = first.split("Balanced accuracy")[1]
    assert f"{estimate:.1%}" in balanced
    assert "50.0%" in balanced  # guessing, among the two classes that are left
    assert "of the 900 cases, and no proof" in first
    assert "of “<ill $x$>”" in first or "for “<ill $x$>”" in first
    assert "in one group only: odd." in first


def test_synthetic_classifiers_come_near_their_exact_limits_and_are_drawn(finished):
    for name, count in [("gaussian", 2), ("transforms", 4), ("dsc", 3)]:
        rows = finished.table(name).query("classifier == 'gaussian-bayes'")
        assert len(rows) == count
        assert rows.accuracy.to_numpy() == pytest.approx(rows.limit.to_numpy(), abs=0.09)
    dsc = finished.table("dsc")
    assert dsc.limit.equals(dsc.limit_absolute)
    assert dsc.limit_clip.mean() > dsc.limit.mean() + 0.05
    drawn = {path.stem for path in (finished.out / "figures").glob("synthetic-*.png")}
    wanted = ["gaussian", "transforms", "dsc-model", "dsc-accuracy", "dsc-repairs"]
    assert drawn == {f"synthetic-{name}" for name in wanted}


def cells(folder, *grids):
    plan = make_plan({"synthetic": [{"kind": "dsc"} | grid for grid in grids]}, folder / "c.yaml")
    return {key: job.spec for key, job in plan.jobs["dsc"].items()}


def test_adding_or_reordering_grid_values_leaves_the_other_cells_jobs_as_they_were(tmp_path):
    before = cells(tmp_path, {"correlations": [0, 1], "classifiers": ["perceptron", "naive-bayes"]})
    after = cells(
        tmp_path, {"correlations": [1.0, 0.5, 0.0], "classifiers": ["naive-bayes", "perceptron"]}
    )
    assert (len(before), len(after)) == (2, 3)
    assert before.items() < after.items()


def test_a_cell_that_two_grids_share_runs_once_for_both(tmp_path):
    grids = (
        {"repeats": 7, "classifiers": "naive-bayes"},
        {"repeats": 2, "classifiers": "perceptron"},
    )
    (cell,) = cells(tmp_path, *grids).values()
    assert (cell["repeats"], cell["classifiers"]) == (7, ["perceptron", "naive-bayes"])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"synthetic": [{"kind": "dcs"}]}, "no kind 'dcs'"),
        ({"synthetic": [{"kind": "dsc", "correlations": [3]}]}, r"synthetic\[0\].correlations"),
        ({"synthetic": [{"kind": "gaussian"}] * 2 + [{"kind": "gaussian", "size": 50}]}, "already"),
        ({"limit": [{"dataset": "d", "classifiers": ["naive_bayes"]}]}, "mean 'naive-bayes'"),
        ({"limit": [{"dataset": "d"}, {"dataset": "d", "priors": "flat"}]}, "already has"),
    ],
)
def test_a_bad_study_is_refused_before_any_job(tmp_path, config, message):
    with pytest.raises(ValueError, match=message):
        make_plan({"datasets": [{"name": "d", "kind": "digits"}]} | config, tmp_path / "c.yaml")
