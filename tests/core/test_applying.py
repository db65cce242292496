"""After deployment: harm is told from change, small calls add up, and labels check the promise."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from ambiguity import Results
from ambiguity.cli import main

STACK = {"model": "stack", "risk": 0.1}
PLAIN = {"probabilities": None}
SHIFTED = "ignore:The (new data|recent calls) have shifted"


@pytest.fixture(scope="module")
def folder(clinic):
    return clinic.study(clinic.patients(1500).drop(columns="p_ill"), STACK, **PLAIN).folder


@pytest.fixture
def results(folder):
    return Results(folder)


@pytest.fixture(scope="module")
def new(clinic):
    return clinic.patients(3000, seed=1).drop(columns="p_ill")


def error_of_decided(table, rows):
    return (table["predicted"] != rows["outcome"])[~table["refer"]].mean()


def test_a_column_that_the_model_does_not_use_may_hold_anything(results, new):
    rows = new.drop(columns="outcome")[:500]
    before, after = results.predict(rows), results.predict(rows.assign(age=-999))
    assert (after.attrs["verdict"], after.attrs["unfamiliar"]) == (
        "alike",
        before.attrs["unfamiliar"],
    )
    assert (after["predicted"] == before["predicted"]).mean() > 0.97


def test_a_harder_mix_of_old_kinds_of_case_is_decided_more_cautiously(results, new):
    hard = new[new["weight"].between(65, 75)]
    table = results.predict(hard.drop(columns="outcome"))
    regardless = results.predict(hard.drop(columns="outcome"), ignore_shift=True)
    assert table.attrs["verdict"] == "changed"
    assert error_of_decided(table, hard) < 0.1 < error_of_decided(regardless, hard)
    assert table.attrs["accepted"] > 0.15
    accuracy = (table["predicted"] == hard["outcome"]).mean()
    assert table.attrs["estimated_accuracy"] == pytest.approx(accuracy, abs=0.04)


@pytest.mark.parametrize("factor", [2.2, 0.001])
def test_a_wrong_unit_is_wholly_referred(results, new, factor):
    with pytest.warns(UserWarning, match="shifted: weight"):
        assert results.predict(new.assign(weight=factor * new["weight"]))["refer"].all()


def heavy(new):
    """Each is an ordinary row, but so many of them are not."""
    return new[:40].drop(columns="outcome").assign(weight=93 + np.arange(40) / 100)


@pytest.mark.filterwarnings(SHIFTED)
def test_small_calls_add_up_and_a_repeated_row_counts_once(results, new):
    rows = heavy(new).to_dict("records")
    assert not any(results.predict(rows[0])["refer"].item() for _ in range(30))
    assert [results.predict(row)["refer_reason"].item() for row in rows][-20:] == ["shift"] * 20
    assert results.predict(new[:500])["refer"].mean() < 0.3
    usual = [
        results.predict(new[start : start + 20])["refer"].mean() for start in range(0, 300, 20)
    ]
    assert max(usual[-5:]) < 0.5


def test_the_command_adds_up_too(folder, new, tmp_path, capsys):
    def predict(rows):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        assert (
            main(["predict", str(folder), str(tmp_path / "rows.csv"), f"--out={tmp_path}/p.csv"])
            == 0
        )
        return pd.read_csv(tmp_path / "p.csv")["refer"].all()

    found = [predict(heavy(new)[start : start + 4]) for start in range(0, 40, 4)]
    assert (found[0], found[-1]) == (False, True)
    assert "The recent calls have shifted: weight" in capsys.readouterr().out


def test_rows_in_any_form_get_the_same_answers_quietly_and_from_several_threads(
    results, new, capsys
):
    rows = new[["weight", "age", "city"]][100:108]
    table = results.predict(rows)
    assert table.index.equals(rows.index)
    with ThreadPoolExecutor(4) as pool:
        singles = pd.concat(pool.map(results.predict, rows.to_dict("records")))
    for other in (
        singles,
        results.predict(rows.to_dict("records")),
        results.predict(rows.to_numpy()),
    ):
        np.testing.assert_allclose(other["p_ill"], table["p_ill"], rtol=1e-6)
    assert results.predict(rows.iloc[3])["p_ill"][103] == table["p_ill"][103]
    assert capsys.readouterr() == ("", "")


def test_applying_a_table_needs_no_pytorch_snakemake_or_mne(folder, new, tmp_path):
    new[:5].to_csv(tmp_path / "rows.csv", index=False)
    absent = [
        "torch",
        "snakemake",
        "mne",
        "matplotlib",
        "sklearn",
        "edfio",
        "PIL",
        "jinja2",
        "pooch",
    ]
    program = f"""
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in {absent}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
from ambiguity import Results
from ambiguity.cli import main
Results({str(folder)!r}).predict({{"weight": 70, "age": 30, "city": "Gent"}})
sys.exit(main(["predict", {str(folder)!r}, "rows.csv", "--out", "p.csv"]))
"""
    run = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ,
    )
    assert run.returncode == 0, run.stderr


def test_monitor_finds_the_month_in_which_the_labels_change(results, new, tmp_path):
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(3000) // 25, "D")
    is_flipped = (days.month == 4) & (np.arange(3000) % 4 == 0)
    other = new["outcome"].map({"ill": "Well", "well": "Ill"})
    rows = new.assign(
        month=days.month_name(), day=days, outcome=new["outcome"].mask(is_flipped, other)
    )
    table = results.monitor(rows, out=tmp_path, by="month")
    assert table["batch"].tolist() == ["January", "February", "March", "April"]
    assert "broken" not in table["promise"][:3].tolist()
    assert ("holds" in table["promise"][:3].tolist(), table["promise"][3]) == (True, "broken")
    assert (table["estimated_accuracy"] - table["accuracy"])[:3].abs().max() < 0.04
    page = (tmp_path / "report.html").read_text("utf-8")
    april = table.iloc[3]
    lead, remedy, promise = re.findall(r'<p class="(?:headline|details).*?>(.*)</p>', page)[:3]
    error, checked = april["accepted_error"], april["checked"]
    counts = f"{error:.1%} ({error * checked:.0f} of {checked})"
    assert lead.startswith(f"The promise is broken in April: {counts} of")
    misses = [missed for missed, _ in json.loads(april["missed_by_class"]).values()]
    assert sum(misses) == round(error * checked)
    assert f"All {round(april['accepted'] * april['size'])} automatic decisions" in remedy
    assert promise.startswith("The promise for automatic decisions is at most")

    weeks = results.monitor(
        rows.drop(columns="outcome").sample(frac=1, random_state=0), out=tmp_path, time="day"
    )
    assert weeks["size"].tolist() == [125, *[175] * 16, 75]
    assert weeks["promise"].isna().all()
    (tmp_path / "other").mkdir()
    (tmp_path / "other/report.html").write_text("mine")
    with pytest.raises(ValueError, match="would overwrite"):
        results.monitor(rows, out=tmp_path / "other")


def test_a_patient_who_lacks_a_column_as_some_did_is_no_shift(clinic):
    def visits(count, seed):
        table = clinic.patients(count * 40, seed).assign(patient=np.repeat(np.arange(count), 40))
        return table.assign(weight=table["weight"].mask(table["patient"] % 50 == 0))

    results = clinic.study(visits(100, 0), {"model": "given"}, group="patient")
    assert Results(results.folder).predict(visits(1, 1)).attrs["verdict"] == "alike"
