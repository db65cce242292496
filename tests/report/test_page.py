"""The report and its cases in Chromium: their controls, and how they read without them."""

import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.report.browsing import as_wide_as, find, press, saved_file, shown

MARKUP = "</script><img src=x onerror=alert(1)>"
CLASSES = ["病気", MARKUP]
COLUMN = "<b>dose"
COLUMNS = {"label": "outcome", "probabilities": "p_*"}
CONFIG = {
    "datasets": [{"name": "a <i>trial", "kind": "table", "path": "scored.csv"} | COLUMNS],
    "uncertainty": [{"dataset": "a <i>trial", "model": "given", "by": ["site"]}],
}


@pytest.fixture(scope="module")
def study(new_project):
    rng = np.random.default_rng(0)
    dose = rng.normal(0, 4, 1500).round(2)
    chance = 1 / (1 + np.exp(-dose))
    table = {
        COLUMN: dose,
        "site": rng.choice(["north", "south"], len(dose)),
        "outcome": np.where(rng.random(len(dose)) < chance, *CLASSES),
        f"p_{CLASSES[0]}": chance,
        f"p_{CLASSES[1]}": 1 - chance,
    }
    project = new_project()
    pd.DataFrame(table).to_csv(project.folder / "scored.csv", index=False)
    project.run(CONFIG)
    return project


@pytest.fixture
def page(study, browser):
    browser.get((study.out / "report.html").as_uri())
    return browser


@pytest.fixture
def cases(study, browser):
    browser.get((study.out / "cases.html").as_uri())
    return browser


@pytest.fixture(params=["page", "cases"])
def either(request):
    return request.getfixturevalue(request.param)


def go_to_cases(page):
    page.get(find(page, ".to-review a").get_attribute("href"))


def test_the_first_screen_answers_the_three_questions_and_the_methods_are_folded(page):
    questions = shown(page, "#findings h3")
    assert [question.split()[:2] for question in questions] == [
        ["How", "good"],
        ["What", "can"],
        ["What", "to"],
    ]
    assert find(page, "#findings .steps").rect["y"] < 700
    assert not shown(page, "#uncertainty img")
    page.find_element(By.LINK_TEXT, "Which predictions to trust").send_keys(Keys.ENTER)
    page.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
    assert shown(page, "#uncertainty img")


def test_the_arrow_keys_move_the_risk_and_each_stop_counts_what_its_threshold_misses(page, study):
    predictions = study.table("predictions")
    estimates = study.table("operating_points").query("not promised").sort_values("risk")
    assert find(page, ".risks output").text == "5%"

    slider = find(page, ".risks input")
    slider.send_keys(Keys.HOME)
    for point in estimates.fillna({"accepted_error": 0}).itertuples():
        missed = round(point.accepted * point.accepted_error * len(predictions))
        assert find(page, ".risks output").text == f"{100 * point.risk:g}%"
        (of_all_cases,) = shown(page, ".stop tbody tr:first-child td:last-child")
        assert of_all_cases.endswith(f" {missed} wrong")
        slider.send_keys(Keys.ARROW_RIGHT)


def test_the_confusion_matrix_counts_the_predictions(page, study):
    predictions = study.table("predictions")
    names = [name.rstrip("…") for name in shown(page, ".matrix tbody th")]
    order = [next(label for label in CLASSES if label.startswith(name)) for name in names]
    expected = pd.crosstab(predictions["label"], predictions["predicted"]).loc[order, order]
    assert shown(page, ".matrix small") == [str(count) for count in expected.to_numpy().ravel()]


def test_the_review_list_has_each_rows_own_values_and_sorts_them_as_numbers(cases, study):
    def doses():
        return [float(text) for text in shown(cases, f'.review td[data-name="{COLUMN}"]')]

    rows = [int(text) - 1 for text in shown(cases, '.review td[data-name="Id"]')]
    source = pd.read_csv(study.folder / "scored.csv")[COLUMN][rows]
    assert doses() == list(source)

    header = cases.find_element(By.XPATH, f"//button[text()='{COLUMN}']")
    header.send_keys(Keys.ENTER)
    assert doses() == sorted(source)
    header.send_keys(Keys.ENTER)
    assert doses() == sorted(source, reverse=True)


def test_the_review_list_filters_by_reason_and_by_words(cases, study):
    sites = pd.read_csv(study.folder / "scored.csv")["site"]
    review = study.table("review")
    disputed = review["id"][review["reason"] == "disagrees"]
    listed = review["id"][~review["id"].isin(disputed)]
    expected = [name for name in listed if sites[int(name) - 1] == "south"]

    Select(find(cases, ".review select")).select_by_visible_text("Hard to tell")
    find(cases, ".review input").send_keys("SOUTH")
    assert shown(cases, '.review td[data-name="Id"]') == expected
    assert (
        find(cases, ".review output").text == f"{len(expected)} of {review['id'].nunique()} shown"
    )


def test_the_review_list_takes_a_class_and_several_words_and_goes_back_to_its_ranking(cases):
    ranking = shown(cases, ".review tbody .id")
    Select(find(cases, ".review [name=label]")).select_by_visible_text(CLASSES[0])
    find(cases, ".review input").send_keys("north  hard")
    rows = shown(cases, ".review tbody tr")
    assert rows
    assert all("north" in row and "Hard to tell" in row for row in rows)
    assert set(shown(cases, '.review td[data-name="Label"]')) == {CLASSES[0]}

    find(cases, ".review th.id button").send_keys(Keys.ENTER)
    find(cases, ".review [type=reset]").send_keys(Keys.ENTER)
    assert shown(cases, ".review tbody .id") == ranking


def test_the_id_stays_in_view_and_the_whole_list_can_be_downloaded(cases, study):
    with as_wide_as(cases, 600):
        before = find(cases, ".review tbody .id").rect["x"]
        assert cases.execute_script(
            "return document.querySelector('.review .scroll').scrollLeft = 300"
        )
        assert find(cases, ".review tbody .id").rect["x"] == pytest.approx(before, abs=1)
    content = b64decode(find(cases, ".downloads a").get_attribute("href").partition(",")[2])
    assert (
        pd.read_csv(BytesIO(content), dtype=str)["id"].tolist()
        == study.table("review")["id"].tolist()
    )


def test_a_link_opens_its_section_at_the_top_each_time_and_the_menu_stays(page):
    for _ in range(2):
        page.find_element(By.LINK_TEXT, "Data and settings").click()
        assert shown(page, "#data pre")
        top, menu = page.execute_script(
            "return ['#data', 'nav'].map(id => document.querySelector(id).getBoundingClientRect())"
        )
        assert menu["top"] == 0
        assert top["top"] == pytest.approx(menu["bottom"], abs=2)
        find(page, "#data summary").click()
    assert "dropout" not in find(page, "#data pre").get_attribute("textContent")
    texts = [
        each.get_attribute("alt") for each in page.find_elements(By.CSS_SELECTOR, ".section img")
    ]
    assert all(text[0].isupper() and len(text.split()) > 5 for text in texts)


def test_the_report_leads_to_the_cases_which_begin_by_saying_that_they_are_confidential(page):
    assert "100 cases" in find(page, ".to-review").text
    find(page, ".to-review a").click()
    assert page.title.startswith("Confidential")
    assert shown(page, "main > :first-child")[0].startswith("This page is confidential.")


def test_users_text_stays_text(page):
    assert shown(page, "#findings h2")[0].startswith("a <i>trial")
    assert MARKUP in shown(page, "#evidence-1 tbody th")
    go_to_cases(page)
    assert shown(page, "h2")[0].endswith("a <i>trial")
    assert MARKUP in shown(page, '.review td[data-name="Label"]')


def test_a_page_has_one_script_and_asks_for_nothing(either):
    assert either.execute_script("return document.scripts.length") == 1
    elsewhere = "img:not([src^='data:']), link, [href^='http']"
    assert not either.find_elements(By.CSS_SELECTOR, elsewhere)
    assert not either.get_log("browser")
    assert not re.search(r"\b1 (rows|cases|labels|errors|notes)", find(either, "main").text)


def without_scripts(page):
    page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    page.refresh()
    page.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def test_without_scripts_the_controls_are_gone_and_the_rule_and_the_list_still_show(page):
    without_scripts(page)
    assert not shown(page, ".control")
    assert shown(page, ".stop thead th")[:2] == ["At a risk of 5%", "The rule in use, promised"]
    assert len(shown(page, ".overview tbody tr")) == 20
    go_to_cases(page)
    without_scripts(page)
    assert not shown(page, ".control")
    assert len(shown(page, ".review tbody tr")) == 100


def printed(page, selector):
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    found = shown(page, selector)
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    return found


def test_print_unfolds_the_methods_and_drops_the_controls(page):
    assert printed(page, "#uncertainty img")
    assert not printed(page, ".control")
    go_to_cases(page)
    assert not printed(page, ".control")
    assert printed(page, ".confidential")
    assert "whole list" in shown(page, ".review figcaption")[0]
    assert "whole list" not in printed(page, ".review figcaption")[0]
    assert printed(page, ".review tbody th") == ["Label may be wrong"] * 10 + ["Hard to tell"] * 10


def test_a_phone_shows_figures_legibly_and_says_which_go_on(page):
    with as_wide_as(page, 375):
        page.execute_script(
            "document.querySelectorAll('details').forEach(each => each.open = true)"
        )
        page.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0], 100))")
        width = page.execute_script("return document.documentElement.scrollWidth")
        cut = page.execute_script("""return [...document.querySelectorAll('.scroll')]
            .filter(each => each.scrollWidth > each.clientWidth + 1)
            .map(each => [each.children[0].tagName, getComputedStyle(each, ':before').content])""")
        scales = page.execute_script(
            "return [...document.images].map(each => each.width / each.getAttribute('width'))"
        )
    assert width == 375
    assert min(scales) > 0.74
    assert {hint for _, hint in cut} == {'"Scroll sideways for more →"'}


def test_the_cases_fit_a_phone(cases):
    with as_wide_as(cases, 375):
        assert cases.execute_script("return document.documentElement.scrollWidth") == 375
        header = find(cases, ".review thead .id")
        assert header.get_property("scrollWidth") <= header.get_property("clientWidth")


def test_disputed_labels_are_answered_blind_and_saved_for_feedback(cases, study, tmp_path):
    source = pd.read_csv(study.folder / "scored.csv")
    first, second = shown(cases, ".review tbody .id")[:2]
    find(cases, ".review input").send_keys("1")  # which is no answer, while the form is closed
    find(cases, ".start-answering").send_keys(Keys.ENTER)
    row = source.iloc[int(first) - 1]
    assert shown(cases, ".case dd") == [f"{row[COLUMN]:g}", row["site"]]
    assert not any(words in find(cases, "dialog").text for words in ["label", "model"])
    assert cases.execute_script("return !!document.elementFromPoint(5, 400).closest('dialog')")

    press(cases, "2")
    assert f"Its label is {row['outcome']}. Label may be wrong" in find(cases, ".verdict").text
    press(cases, "1")
    assert pd.read_csv(BytesIO(saved_file(cases, tmp_path)), dtype=str).to_dict("list") == {
        "key": [f"training {first}", f"training {second}"],
        "id": [first, second],
        "outcome": CLASSES,
    }
    press(cases, Keys.ESCAPE)
    assert not shown(cases, ".answering")
