"""The page on which a person answers cases, in Chromium: by keyboard, by touch, and its file."""

import time
from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys

from ambiguity import storage
from ambiguity.datasets.dataset import Dataset, Layout, Source
from ambiguity.report.answering import Case, disputed_labels, review_page, shown_inputs
from tests.report.browsing import as_wide_as, find, press, saved_file, shown

MARKUP = "</template></script><img src=x onerror=alert(1)>\"'"
MANY = [f"{verb} {noun}" for verb in ("lost", "find", "card") for noun in range(60)]
MANY += ["card", "Café"]


def case(name, **changed):
    usual = {"key": f"key {name}", "id": str(name), "predicted": "well", "probability": 0.87}
    return Case(**usual | {"reason": "A random audit.", "values": {"age": f"4{name}"}} | changed)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. Those of one test share their title."""

    def opened(cases=None, classes=("ill", "well"), **options):
        cases = [case(name) for name in range(4)] if cases is None else cases
        options = {"title": str(tmp_path), "label_column": "outcome"} | options
        (tmp_path / "page.html").write_text(review_page(cases, classes, **options), "utf-8")
        browser.get("about:blank")
        browser.get((tmp_path / "page.html").as_uri())
        return browser

    yield opened
    assert not [entry for entry in browser.get_log("browser") if "beforeunload" not in str(entry)]


def answers(page, folder):
    table = pd.read_csv(BytesIO(saved_file(page, folder)), dtype=str, keep_default_na=False)
    return dict(zip(table["id"], table["outcome"], strict=True))


def position(page):
    return find(page, ".position").text


def warns_on_closing(page):
    script = "return !dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    return page.execute_script(script)


def tap(page, selector):
    script = "const box = arguments[0].getBoundingClientRect(); return [box.x + 9, box.y + 9]"
    x, y = page.execute_script(script, find(page, selector))
    for kind, points in [("touchStart", [{"x": x, "y": y}]), ("touchEnd", [])]:
        page.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    time.sleep(0.1)


def test_the_model_s_answer_and_the_reason_show_only_once_the_person_has_answered(visit):
    page = visit()
    before = find(page, "main").text
    assert "This page is confidential" in before
    assert shown(page, ".case dd") == ["40"]
    assert not any(word in before for word in ["87%", "audit", "model"])
    press(page, "1")
    assert find(page, ".verdict").text == (
        "Before, to case 1 (0), you said ill. The model said well (87%). A random audit."
    )
    press(page, Keys.RIGHT, Keys.LEFT)
    assert position(page) == "Case 2 of 4"
    assert "87%" not in find(page, "body").text


def test_digits_skip_back_and_undo_give_the_file_that_was_meant(visit, tmp_path):
    page = visit(more=1200)
    press(page, "1", Keys.RIGHT, "7", "2", Keys.LEFT, "1")
    assert position(page) == "Case 4 of 4"
    press(page, "z", holding=Keys.CONTROL)
    assert (position(page), shown(page, ".is-given")) == ("Case 3 of 4", ["2well"])
    press(page, Keys.RIGHT, "2", "1")
    assert "skipped 1 of 4" in find(page, ".end").text
    assert "1,200 more cases wait" in find(page, ".end").text
    assert warns_on_closing(page)
    assert answers(page, tmp_path) == {"0": "ill", "2": "well", "3": "well"}
    assert not warns_on_closing(page)

    find(page, "[name=skipped]").click()
    press(page, "1")
    assert find(page, ".tally").text == "4 answered, 1 not saved"
    assert answers(page, tmp_path) == {"0": "ill", "1": "ill", "2": "well", "3": "well"}


def test_a_class_that_is_a_digit_has_that_key(visit, tmp_path):
    page = visit(classes=["-1", "0", "1"])
    press(page, "1", "0", "2", "/", "10", Keys.ENTER, Keys.ENTER)
    assert answers(page, tmp_path) == {"0": "1", "1": "0", "2": "-1", "3": "10"}


def test_typing_finds_one_of_many_classes_and_a_new_one_takes_a_second_enter(visit, tmp_path):
    page = visit([case(name) for name in range(8)], MANY, class_names={"lost 7": "tabby cat"})
    press(page, Keys.ENTER, "CARD", Keys.ENTER, "59 fi", Keys.ENTER, "cafe", Keys.ENTER)
    press(page, "lost 1", Keys.DOWN, Keys.DOWN, Keys.UP, Keys.ENTER, "tabby", Keys.ENTER)
    press(page, "slip", Keys.ENTER)
    assert shown(page, ".options button") == ["New class “slip”"]
    press(page, Keys.ESCAPE, "other", Keys.ENTER, Keys.ENTER, "oth", Keys.ENTER)
    expected = ["card", "find 59", "Café", "lost 10", "lost 7", "other", "other"]
    assert list(answers(page, tmp_path).values()) == expected


def test_a_held_key_and_a_double_click_answer_one_case_each(visit):
    page = visit()
    for repeats in (False, True, True):
        event = {"type": "keyDown", "key": "1", "autoRepeat": repeats}
        page.execute_cdp_cmd("Input.dispatchKeyEvent", event)
    ActionChains(page, duration=0).double_click(find(page, ".options button")).perform()
    assert position(page) == "Case 3 of 4"


def test_it_keeps_its_place_and_a_newer_page_keeps_the_unsaved_answers(visit, tmp_path):
    press(visit(), "1", Keys.RIGHT, "2")
    page = visit()
    assert position(page) == "Case 4 of 4"
    assert find(visit(title="another"), ".tally").text == "0 answered"

    page = visit([case(2), case(9), case(1)])
    assert position(page) == "Case 2 of 3"
    assert answers(page, tmp_path) == answers(page, tmp_path) == {"2": "well", "0": "ill"}
    assert answers(visit([case(2)]), tmp_path) == {"2": "well"}


def test_two_open_pages_lose_none_of_each_other_s_answers(visit, tmp_path):
    page = visit()
    first = page.current_window_handle
    page.switch_to.new_window()
    press(visit(), Keys.RIGHT, "2")
    page.close()
    page.switch_to.window(first)
    press(page, "1")
    assert answers(page, tmp_path) == {"0": "ill", "1": "well"}


@pytest.mark.parametrize(
    "refusal",
    [
        "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException() }})",
        "Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') }",
    ],
)
def test_where_storage_is_refused_it_says_so_and_still_saves(visit, browser, tmp_path, refusal):
    assert not shown(visit(), ".no-storage")
    added = browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": refusal})
    page = visit()
    browser.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", added)
    assert "Save them before you close it" in find(page, ".no-storage").text
    press(page, "21")
    assert answers(page, tmp_path) == {"0": "well", "1": "ill"}


@pytest.mark.parametrize("column", [f"={MARKUP}", "id", "key"])
def test_users_text_stays_text_and_the_file_is_as_the_package_writes_it(visit, tmp_path, column):
    names = [MARKUP, "=1+1", "-3", " @a", "two\r\nlines, 病気", "\t007", "__proto__"]
    words = {"values": {MARKUP: MARKUP}, "texts": {MARKUP: MARKUP}, "reason": MARKUP}
    cases = [case(name, key=name, predicted=MARKUP, **words) for name in names]
    page = visit(cases, names, title=f"{MARKUP}{tmp_path}", label_column=column)
    assert shown(page, ".case :is(h4, .text, dt, dd)") == [MARKUP] * 4
    press(page, "7654321")
    assert find(page, ".verdict").text.count(MARKUP) == 3
    assert page.execute_script("return [document.scripts.length, document.images.length]") == [1, 0]
    naming = {name: names for name in ("key", "id") if name != column}
    expected = storage.csv_bytes(pd.DataFrame(naming | {column: names[::-1]}))
    assert saved_file(page, tmp_path) == expected


def test_on_a_phone_every_kind_of_case_fits_and_is_answered_by_touch(visit, browser, tmp_path):
    rng = np.random.default_rng(0)
    cases = [
        case(0, values={f"column {index}": "x" * 90 for index in range(200)}),
        case(1, texts={"note": "word " * 2000}),
        case(2, image=rng.integers(256, size=(3, 300, 900), dtype=np.uint8)),
        case(3, trace=rng.normal(size=(6, 3000))),
    ]
    with as_wide_as(browser, 375):
        page = visit(cases)
        for index, selector in enumerate(["dd", ".text", "img", "svg + small"]):
            assert len(shown(page, f".case {selector}")) == [200, 1, 1, 6][index]
            assert page.execute_script("return document.documentElement.scrollWidth") == 375
            tap(page, f".options button:nth-child({1 + index % 2})")
        tap(page, "[name=undo]")
    assert answers(page, tmp_path) == {"0": "ill", "1": "well", "2": "ill"}


def test_an_8_bit_image_keeps_its_pixels_and_floats_get_full_contrast(visit):
    grey = np.arange(100, 112, dtype=np.uint8).reshape(1, 3, 4)
    page = visit([case(0, image=grey), case(1, image=np.array([[[-2, 0, 2, np.nan]]]))])
    for expected in [grey[0], [[0, 127, 255, 0]]]:
        content = b64decode(find(page, ".case img").get_attribute("src").partition(",")[2])
        assert np.array_equal(Image.open(BytesIO(content)).convert("L"), expected)
        press(page, Keys.RIGHT)


def test_a_page_without_cases_says_so(visit):
    assert "No case waits" in find(visit([]), ".end").text


def test_a_table_s_inputs_are_shown_as_they_were_written_without_what_is_derived():
    layout = Layout(
        [9],
        "float64",
        ["dose", "count", "ward", "seen", "seen (hour)", "note", "log p", "height", "vector"],
        categories={"ward": ["a", "b"]},
        units={"dose": "mg"},
        dates={"seen": ["seen", ""], "seen (hour)": ["seen", "hour"]},
        texts=["note"],
        opinion={"ill": "log p"},
        donors={"height": [170]},
        embedded=1,
    )
    inputs = np.array([[0.1, 123456789, 1, 86400, 0, 2, -1, 170, 0.5], [np.nan] * 9])
    full, empty = shown_inputs(layout, inputs, pd.DataFrame({"note": ["so ill", ""]}, [7, 3]))
    values = {"dose": "0.1 mg", "count": "123456789", "ward": "b", "seen": "1970-01-02"}
    values["height"] = "170 (or missing)"
    assert full == {"values": values, "texts": {"note": "so ill"}, "image": None, "trace": None}
    assert empty["values"] == dict.fromkeys(values, "–")


def test_a_wide_table_is_cut_and_says_so():
    layout = Layout([5000], "float64", [f"gene {index}" for index in range(5000)])
    values = shown_inputs(layout, np.ones((1, 5000)), None)[0]["values"]
    assert list(values.items())[199:] == [("gene 199", "1"), ("…", "and 4,800 more columns")]


def test_an_array_is_shown_by_its_shape():
    def first(*shape):
        inputs = np.full((2, *shape), 0.1, np.float32)
        return shown_inputs(Layout(list(shape), "float32"), inputs, None)[0]

    assert first(2)["values"] == {"x[0]": "0.1", "x[1]": "0.1"}
    assert first(512)["values"] == {}
    assert first(3, 8, 8)["image"].shape == (3, 8, 8)


def disputed(layout, inputs, excerpts=None):
    rows = pd.DataFrame({"id": ["cat/1", "dog/2"], "label": ["cat", "dog"], "ward": ["a", "b"]})
    data = Dataset.in_memory(Source(rows, inputs, layout), {"name": "pets"})
    reasons = ["ambiguous", "ambiguous", "disagrees"]
    listed = pd.DataFrame({"id": ["cat/1", "dog/2", "dog/2"], "reason": reasons, "rank": [1, 2, 1]})
    return disputed_labels(
        listed, rows.assign(predicted="cat", doubt=0.4), data, pd.DataFrame(excerpts)
    )


def test_a_disputed_case_comes_once_and_an_image_s_path_does_not_give_its_label_away():
    first, second = disputed(Layout([3, 4, 4], "uint8"), np.zeros((2, 3, 4, 4))).cards
    assert (first.label, first.reason) == ("dog", "Label may be wrong; Hard to tell")
    assert (second.label, second.reason) == ("cat", "Hard to tell")
    assert first.picture
    assert first.hides_id


def test_disputed_cases_without_features_show_their_ids_metadata_and_any_eeg():
    excerpts = [{"id": "dog/2", "eeg": np.array([0.0, 50, -25]), "unit": "µV"}]
    first, second = disputed(Layout.without_features(), np.empty((2, 0)), excerpts).cards
    assert ([each.span for each in first.traces], second.traces) == (["75 µV"], [])
    assert (first.id, first.hides_id, first.values) == ("dog/2", False, {"ward": "b"})
