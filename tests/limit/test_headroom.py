import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ambiguity import storage
from ambiguity.limit import headroom as job
from ambiguity.limit.headroom import KnownLimit, headroom
from ambiguity.limit.specs import ComparedRun, HeadroomSpec
from ambiguity.studies import make_plan

KNOWN = KnownLimit(reached=0.8, estimate=0.85, high=0.92, margin=0.02)


def test_the_interval_is_scipys_paired_t_interval_over_groups():
    random = np.random.default_rng(0)
    groups = np.arange(30).repeat(200)
    model = random.random(6000) < random.uniform(0.5, 0.9, 30)[groups]
    stack = random.random(6000) < 0.8
    found = headroom(model, stack, groups, KNOWN)
    by_group = [right.reshape(30, 200).mean(axis=1) for right in (stack, model)]
    expected = stats.ttest_rel(*by_group).confidence_interval()
    assert (found.avoided_low, found.avoided_high) == pytest.approx(expected, abs=1e-4)
    assert found.headroom_low < found.headroom < found.headroom_high


def test_a_model_above_the_limit_leaves_the_estimate_as_it_is():
    rows = np.arange(100)
    found = headroom(rows < 95, rows < 80, np.zeros(100), KNOWN)
    assert (found.accuracy, found.reached, found.limit) == pytest.approx((0.95, 0.8, 0.85))
    assert found.headroom == pytest.approx(-0.1)
    assert np.isnan([found.headroom_low, found.avoided_high]).all()  # one group


def test_the_job_compares_the_rows_that_both_predicted_by_class_and_column(tmp_path):
    scored = pd.DataFrame({"id": list("abcde"), "label": list("xxyyy"), "age": [1, 1, 2, None, 2]})
    scored = scored.assign(group=pd.Series(dtype="str"), correct=[False, True, False, False, True])
    tables = {
        "first": scored,
        "elsewhere": scored.tail(1),
        "limit": pd.DataFrame({"metric": ["accuracy", "balanced_accuracy"]} | vars(KNOWN)),
        "stack": pd.DataFrame(
            {"id": list("zdcba"), "predicted": list("xxyxx"), "label": list("xyyxx")}
        ),
    }
    tables["stack"] = tables["stack"].assign(p_x=0.5, p_y=0.5)
    for name, table in tables.items():
        storage.write_table(tmp_path / name, table)
    spec = HeadroomSpec("d", [ComparedRun("first", ["age", "absent"]), ComparedRun("other", [])])
    files = [tmp_path / name for name in [*tables, "summary", "balanced", "avoidable"]]
    job.compare_runs(spec, files[:2], *files[2:])
    summary = storage.read_table(tmp_path / "summary")
    assert summary["size"].tolist() == [4, 0]
    assert summary.loc[0, ["accuracy", "reached", "limit"]].tolist() == pytest.approx(
        [0.25, 0.75, 1 - 0.25 * 0.15 / 0.2]
    )
    assert storage.read_table(tmp_path / "avoidable").iloc[:, 2:].to_numpy().tolist() == [
        ["label", "x", 2, 1, 0],
        ["label", "y", 2, 2, 1],
        ["age", "1", 2, 1, 0],
        ["age", "2", 1, 1, 0],
        ["age", "not recorded", 1, 1, 1],
    ]


def test_only_full_runs_on_a_data_set_with_a_limit_study_are_compared(tmp_path):
    config = {
        "datasets": [{"name": name, "kind": "digits"} for name in "abc"],
        "uncertainty": [
            {"dataset": "a", "train_fractions": [0.5, 1], "seeds": [0, 1]},
            {"dataset": "b"},
        ],
        "limit": [{"dataset": "a"}, {"dataset": "c"}],
    }
    jobs = make_plan(config, tmp_path / "config.yaml").jobs["headroom"]
    assert list(jobs) == ["a"]
    assert len(jobs["a"].inputs["predictions"]) == 2
