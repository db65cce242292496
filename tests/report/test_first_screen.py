"""Each figure on the first screen equals its table, in Chromium and in Firefox's print."""

import shutil
import subprocess
from base64 import b64decode, b64encode

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from selenium import webdriver
from selenium.webdriver.common.by import By

from ambiguity.figures.words import percent, whole_percent
from ambiguity.sleep.simulate import simulate_night
from tests.pages import check_confidential
from tests.sleep.files import write_recording

pytestmark = pytest.mark.slow

GIVEN = {"kind": "table", "label": "outcome", "probabilities": "p_sick", "independent": True}
NIGHTS = "nights"
CONFIG = {
    "datasets": [
        GIVEN | {"name": "rare", "path": "rare.csv"},
        GIVEN | {"name": "grouped", "path": "grouped.csv", "group": "person"},
        GIVEN | {"name": "rated", "path": "rated.csv", "raters": "reader_*"},
        # These files hold simulated signals, on which the paper's claim A7 differs.
        {"name": NIGHTS, "kind": "sleep", "path": "nights.csv", "features": "fourier"},
        {"name": "lags", "kind": "sleep", "path": "nights.csv", "features": "autocorrelation"},
    ],
    "uncertainty": [
        {"dataset": ["rare", "grouped", "rated"], "model": "given"},
        {"dataset": NIGHTS, "model": "stack"},
    ],
    "limit": [{"dataset": name} for name in ("rare", NIGHTS, "lags")],
}


@pytest.fixture(scope="module")
def study(new_project):
    rng = np.random.default_rng(0)
    project = new_project()
    for name, bias in {"rare": -7, "grouped": 0, "rated": 0}.items():
        dose = rng.normal(0, 4, 2400).round(2)
        answers = np.where(rng.random((4, len(dose))) < expit(dose + bias), "sick", "well")
        table = pd.DataFrame({"dose": dose, "p_sick": expit(dose + bias), "outcome": answers[0]})
        if name == "grouped":
            table["person"] = np.arange(len(dose)) // 30
        if name == "rated":
            table[["reader_a", "reader_b", "reader_c"]] = answers[1:].T
        table.to_csv(project.folder / f"{name}.csv", index=False)
    for seed in range(3):
        stages, signal = simulate_night(240, seed)
        (project.folder / f"{seed}.txt").write_text("\n".join(stages))
        write_recording(project.folder / f"{seed}.edf", [("EEG C4-M1", signal.ravel(), 100)])
    sheet = [f"{seed}.edf,{seed}.txt,subject {seed}" for seed in range(3)]
    (project.folder / "nights.csv").write_text("\n".join(["recording,hypnogram,subject", *sheet]))
    project.run(CONFIG, "--cores", "2")
    return project


@pytest.fixture
def page(study, browser):
    browser.get((study.out / "report.html").as_uri())
    return browser


def topic(page, name):
    return page.find_element(By.XPATH, f"//article[h2[starts-with(., '{name} ')]]")


def bars(article, title):
    """The figures of the chart whose title begins so, by their labels."""
    path = f".//p[@class='title'][starts-with(., '{title}')]/following-sibling::div[1]/span"
    cells = [each.text for each in article.find_elements(By.XPATH, path)]
    return dict(zip(cells[::3], cells[2::3], strict=True))


def rows(study, table, name):
    return study.table(table).query("dataset == @name")


@pytest.mark.parametrize("name", ["rare", "grouped", "rated", NIGHTS])
def test_the_model_s_and_the_rule_s_figures_are_those_of_the_tables(page, study, name):
    article = topic(page, name)
    run = rows(study, "uncertainty", name).iloc[0]
    predictions = rows(study, "predictions", name)
    span = f"{percent(run['accuracy_low'])} to {percent(run['accuracy_high'])}"
    assert bars(article, "Accuracy, over all")["This model"] == f"{percent(run['accuracy'])} {span}"
    assert f"right on {percent(predictions['correct'].mean())}" in article.text
    if run["accepted"]:
        assert f"{whole_percent(run['accepted'])} of cases can be decided" in article.text
        assert f"{predictions['refer'].sum():,} of the {len(predictions):,} go to" in article.text
        decided = predictions["correct"][~predictions["refer"]]
        wrong = f"{percent(run['accepted_error'])} ({(~decided).sum():,} of {len(decided):,})"
        assert f"{wrong} of the automatic decisions" in article.text
    shown = bars(article, "Each true class")
    for row in rows(study, "classes", name).itertuples():
        words = shown[f"{row.label} ({row.size:,})"]
        assert f"recall {percent(row.sensitivity)} (" in words
        assert words.startswith(f"{round(row.missed * row.size)} " if row.accepted else "none")


def test_a_rare_class_is_judged_on_the_balanced_scale(page, study):
    article = topic(page, "rare")
    limit = rows(study, "limit", "rare").query("leading").iloc[0]
    model = percent(rows(study, "uncertainty", "rare")["balanced_accuracy"].item())
    shown = bars(article, "Balanced accuracy")
    assert shown["This model"] == model
    assert shown["Best possible"].startswith(percent(limit["estimate"]))
    assert f"any model can reach is about {percent(limit['estimate'])}" in article.text
    recut = percent(rows(study, "balanced_headroom", "rare")["accuracy"].item())
    assert (
        f"balanced accuracy from {model} to {recut}"
        in article.find_element(By.CLASS_NAME, "step").text
    )


def test_agreement_has_a_scale_of_its_own(page, study):
    article = topic(page, "rated")
    agreement = rows(study, "raters", "rated").query("kind == 'all'")["agreement"].item()
    assert bars(article, "Agreement")["Another rater"].startswith(percent(agreement))
    assert set(bars(article, "Accuracy, over all")) == {
        "Guessing the largest class",
        "This model",
    }


def test_the_worst_stage_is_named(page, study):
    worst = rows(study, "classes", NIGHTS).set_index("label")["sensitivity"].idxmin()
    assert f"Its worst stage is {worst}." in topic(page, NIGHTS).text


def test_a_night_s_download_is_the_technician_s_sheet(study):
    sheets = list(study.out.glob("worklists/*/*.csv"))
    cases = (study.out / "cases.html").read_text("utf-8")
    assert sheets
    assert all(b64encode(sheet.read_bytes()).decode() in cases for sheet in sheets)


def test_a_claim_that_differs_is_named_with_its_paper_and_leads_to_its_figure(page, study):
    verdicts = study.table("claims").set_index("claim")["verdict"]
    assert verdicts["A7"] == "differs"
    not_run = (verdicts.filter(like="A") == "not run").sum()
    words = topic(page, "The papers").text
    assert "Metzner et al. (2022)" in words
    assert f"1 differed and {not_run} could not be run" in words
    assert "the accuracy on sleep stages (A7)" in words
    anchor = page.find_element(By.LINK_TEXT, "A7").get_attribute("hash")
    assert "held-out-subject" in page.find_element(By.CSS_SELECTOR, anchor).get_attribute("id")


def test_no_subject_or_recording_is_named_in_the_report_or_its_claims(study):
    check_confidential(study.out, ["subject 0", "subject 2", "0.edf", "nights.csv"])


def printed(page, file):
    file.write_bytes(b64decode(page.print_page()))
    text = subprocess.check_output(["pdftotext", "-layout", file, "-"], text=True)
    return " ".join(text.replace("ﬁ", "fi").split())


@pytest.mark.skipif(
    not all(map(shutil.which, ["firefox", "geckodriver", "pdftotext"])),
    reason="needs Firefox, its driver and pdftotext",
)
def test_firefox_prints_whole_numbers_every_risk_both_reasons_and_the_filter(study, tmp_path):
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as page:
        page.get((study.out / "report.html").as_uri())
        words = printed(page, tmp_path / "report.pdf")
        page.get((study.out / "cases.html").as_uri())
        page.find_element(By.CSS_SELECTOR, ".review input").send_keys("dose")
        cases = printed(page, tmp_path / "cases.pdf")
    assert "This list is filtered by “dose”" in cases
    assert "Label may be wrong" in cases
    assert "Hard to tell" in cases
    assert words.count("30% Could be promised") == 4
    assert words.count("30% On average, with no promise") == 4
    for row in study.table("classes").itertuples():
        assert percent(row.ppv_low) in words or np.isnan(row.ppv)
        assert f"{row.auroc_high:.3f})" in words
