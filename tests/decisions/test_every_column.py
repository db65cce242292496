"""A run learns from text, dates and categories of many values, and from answers alone."""

import numpy as np
import pandas as pd
import pytest

STACK = {"model": "stack"}
PLAIN = {"probabilities": None}
TOPICS = {
    "card": ["card", "lost", "stolen", "pin", "blocked", "wallet"],
    "loan": ["loan", "rate", "interest", "repay", "mortgage", "debt"],
    "travel": ["flight", "abroad", "hotel", "currency", "visa", "trip"],
}
FILLERS = ["please", "help", "my", "with", "today", "need", "about", "the", "question"]


def requests(size, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(TOPICS), size)
    words = [[*rng.choice(TOPICS[label], 2), *rng.choice(FILLERS, 4)] for label in labels]
    return pd.DataFrame(
        {"text": [" ".join(rng.permutation(each)) for each in words], "outcome": labels}
    )


def accuracy(results, new):
    return (results.predict(new)["predicted"] == new["outcome"]).mean()


def test_text_alone_is_learnt_and_other_topics_are_unfamiliar(clinic):
    results = clinic.study(requests(400), STACK, **PLAIN)
    table = results.predict(requests(500, seed=1))
    assert accuracy(results, requests(500, seed=1)) > 0.98
    assert table["refer"].mean() < 0.05
    odd = results.predict(
        pd.DataFrame({"text": ["who won football yesterday", None], "id": [1, 2]})
    )
    assert odd["unfamiliar_because"].tolist() == [
        "the text is unlike any in training",
        "the text is empty; training always had one",
    ]


def test_a_text_that_is_mostly_empty_serves_beside_other_columns(clinic):
    def table(seed):
        rng = np.random.default_rng(seed)
        rows = requests(600, seed)
        has_text = rng.random(600) < 0.3
        level = pd.factorize(rows["outcome"], sort=True)[0] + rng.normal(0, 0.2, 600)
        return rows.assign(text=rows["text"].where(has_text), level=np.where(has_text, 1, level))

    assert accuracy(clinic.study(table(0), STACK, independent=True, **PLAIN), table(1)) > 0.93


def test_a_text_that_only_one_class_has_is_a_leak(clinic):
    table = clinic.patients(500).drop(columns="p_ill")
    leaky = table.assign(cause=requests(500)["text"].where(table["outcome"] == "ill"))
    results = clinic.study(leaky, STACK, **PLAIN)
    assert results.table("uncertainty")["accuracy"][0] < 0.95
    assert accuracy(results, table) > 0.8


@pytest.mark.parametrize("time", [None, "sent"])
def test_the_weekday_is_learnt_and_a_later_year_is_no_shift(clinic, time):
    def orders(year):
        rng = np.random.default_rng(year)
        sent = pd.Timestamp(year, 1, 1) + pd.to_timedelta(rng.integers(300, size=500), "D")
        outcome = np.where((sent.day_of_week >= 5) ^ (rng.random(500) < 0.02), "late", "punctual")
        return pd.DataFrame(
            {"sent": sent.strftime("%d.%m.%Y"), "size": rng.random(500), "outcome": outcome}
        )

    results = clinic.study(orders(2021), STACK, time=time, **PLAIN)
    assert accuracy(results, orders(2023)) > 0.95
    assert "shift" not in set(results.predict(orders(2023))["refer_reason"])


def test_the_time_between_two_dates_is_learnt(clinic):
    def stays(year):
        rng = np.random.default_rng(year)
        came = pd.Timestamp(year, 1, 1) + pd.to_timedelta(rng.integers(300, size=400), "D")
        days = rng.integers(1, 30, 400)
        left = came + pd.to_timedelta(days, "D")
        return pd.DataFrame(
            {"came": came, "left": left, "outcome": days + rng.normal(size=400) > 14}
        )

    assert accuracy(clinic.study(stays(2021), STACK, **PLAIN), stays(2023)) > 0.92


def test_a_category_of_hundreds_of_values_is_used(clinic):
    def table(seed):
        codes = np.random.default_rng(seed).integers(300, size=1500)
        is_flipped = np.random.default_rng(seed + 9).random(1500) < 0.1
        return pd.DataFrame(
            {"item": [f"K{each}" for each in codes], "outcome": (codes % 2 == 0) ^ is_flipped}
        )

    assert accuracy(clinic.study(table(0), STACK, **PLAIN), table(1)) > 0.8


def answered(size, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["yes", "no"], size)
    stars = rng.integers(1, 6, size)
    is_right = rng.random(size) < np.array([0, 0.3, 0.7, 0.9, 0.99, 0.995])[stars]
    said = np.where(is_right == (labels == "yes"), "Yes.", "no")
    said = np.where(np.arange(size) % 50, said, "I cannot say")
    return pd.DataFrame({"outcome": labels, "said": said, "stars": stars})


def test_an_answer_with_a_tied_confidence_on_any_scale_gets_a_rule(clinic):
    keys = PLAIN | {"answer": "said", "confidence": "stars"}
    old, new = answered(2000), answered(3000, seed=1)
    results = clinic.study(old, {"model": "given"}, **keys)
    table = results.predict(new)
    meant = {"Yes.": "yes", "no": "no", "I cannot say": "(no class)"}
    assert table["predicted"].tolist() == new["said"].map(meant).tolist()
    assert (
        results.table("uncertainty")["accuracy"][0]
        == (old["said"].map(meant) == old["outcome"]).mean()
    )
    assert table["refer"][(new["stars"] == 1) | (new["said"] == "I cannot say")].all()
    assert not table["refer"][(new["stars"] >= 4) & (new["said"] != "I cannot say")].any()
    assert (table["predicted"] != new["outcome"])[~table["refer"]].mean() < 0.05

    def stretched(frame):
        return frame.assign(stars=-(10.0 ** -frame["stars"]))

    again = clinic.study(stretched(old), {"model": "given"}, **keys).predict(stretched(new))
    of_the_input = ["key", "audit"]  # which are drawn from the row as it was given
    pd.testing.assert_frame_equal(*(each.drop(columns=of_the_input) for each in (again, table)))
