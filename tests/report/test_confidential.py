"""The report holds nothing of a single case or person, and cases.html holds all that it lacks."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ambiguity import Results
from tests.pages import all_text, check_confidential

SIZE = 600
WORDS = ["pain", "fever", "cough", "since", "monday", "no", "mild", "severe", "sleeps", "badly"]
TABLE = {"kind": "table", "label": "outcome", "id": "mrn", "probabilities": "p_*"}
TABLE |= {"metadata": ["name", "who", "doctor"], "independent": True}
CONFIG = {
    "datasets": [
        TABLE | {"name": "old", "path": "canaryfile.csv", "raters": "reader_*"},
        TABLE | {"name": "new", "path": "new.csv", "like": "old", "split": {"test": 1}},
    ],
    "uncertainty": {
        "dataset": "old",
        "model": "given",
        "by": ["site", "who", "doctor"],
        "test_on": ["new"],
    },
}


def patients():
    """Each kind of cell that tells of a person has a canary of its own."""
    rng = np.random.default_rng(0)
    dose = rng.normal(0, 6, SIZE).round(2)
    rows = np.arange(SIZE)
    answers = np.where(rng.random((3, SIZE)) < expit(dose), "ill", "well")
    table = {
        "mrn": [f"canaryrecord{row}" for row in rows],
        "name": [f"Canaryname{row}" for row in rows],
        "note": [" ".join([*rng.choice(WORDS, 8), f"canaryword{row}"]) for row in rows],
        "who": [f"canarywho{row // 15}" for row in rows],
        "doctor": rng.choice(["canarydoctor a", "canarydoctor b"], SIZE),
        "site": np.where(rows < 4, "canaryisle", rng.choice(["north", "south"], SIZE)),
        "kin": rng.choice(["Canarykin", "canarykin", "none known"], SIZE),
        "dose": dose,
        "p_ill": expit(dose),
        "p_well": expit(-dose),
        "outcome": answers[0],
        "reader_canaryrater": answers[1],
        "reader_other": answers[2],
    }
    return pd.DataFrame(table)


@pytest.fixture(scope="module")
def study(new_project):
    project = new_project()
    table = patients()
    table.to_csv(project.folder / "canaryfile.csv", index=False)
    new = table.drop(columns=table.filter(like="reader_")).assign(site="canaryelsewhere")
    new.to_csv(project.folder / "new.csv", index=False)
    project.printed = project.run(CONFIG)
    return project


def test_no_cell_of_a_person_is_in_the_report_and_each_is_among_the_cases(study):
    kinds = ["record", "name", "word", "who", "doctor", "isle", "kin", "rater", "file", "elsewhere"]
    canaries = [f"canary{kind}" for kind in kinds]
    check_confidential(study.out, ["canary", *canaries], figures=["agreement-of-each-rater"])


def test_the_report_keeps_large_subgroups_and_says_what_is_among_the_cases(study):
    report = all_text(study.out / "report.html")
    assert '<th scope="row">north</th>' in report
    assert f"the review list has {study.table('review')['id'].nunique()} cases" in report
    assert "subgroups by “site”, “who” and “doctor” that are small" in report
    assert "these data have shifted" in report
    notes = all_text(study.out / "cases.html").partition('id="cases-2"')[0].count('class="warning"')
    assert f'read the {notes} notes on these data in <a href="cases.html">' in report


def test_the_terminal_names_both_pages_and_keeps_the_notes(study):
    *_, cases, report = study.printed.splitlines()
    assert cases.endswith(f"confidential: {study.out / 'cases.html'}")
    assert report == str(Results(study.out).report) == str(study.out / "report.html")
    assert "note: What differs in “new”" in (study.out / "work/answers.txt").read_text("utf-8")


def test_the_page_of_monitor_says_that_it_is_confidential(study, tmp_path):
    Results(study.out).monitor(study.folder / "canaryfile.csv", out=tmp_path, by="doctor")
    above, _, below = all_text(tmp_path / "report.html").partition("this page is confidential")
    assert "canarydoctor" in below
    assert "canarydoctor" not in above


def test_the_manual_s_files_for_a_server_are_enough_to_predict(study, tmp_path):
    for file in [*study.out.glob("runs/**/decider.*"), study.out / "tables/uncertainty.arrow"]:
        copy = tmp_path / file.relative_to(study.out)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(file.read_bytes())
    rows = study.folder / "canaryfile.csv"
    assert Results(tmp_path).predict(rows).equals(Results(study.out).predict(rows))
