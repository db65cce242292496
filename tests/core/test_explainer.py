"""Which columns matter and why an answer was given, for models whose true reasons are known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from ambiguity.methods.explaining import Background, Rows, reasons

WEIGHTS = np.array([3, -1.5, 0.5, 0, 0])


def two_classes(chances):
    return np.column_stack([1 - chances, chances])


def known_table(size, seed=0):
    """`twin` nearly repeats `dose`, and only `dose` and `site` decide."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(size, 4)).round(3), columns=["dose", "a", "b", "c"])
    table["twin"] = (table["dose"] + rng.normal(0, 0.05, size)).round(3)
    table["site"] = rng.choice(["north", "south"], size)
    chance = expit(3 * table["dose"] + 3 * (table["site"] == "north") - 1.5)
    return table.assign(p_ill=chance, outcome=np.where(rng.random(size) < chance, "ill", "well"))


@pytest.fixture(scope="module", params=["stack", "given"])
def known(request, clinic):
    return clinic.study(
        known_table(600), {"model": request.param}, further=["review"], independent=True
    )


def test_a_linear_model_s_reasons_are_its_largest_terms():
    inputs = np.random.default_rng(0).normal(size=(200, 5))
    rows = Rows(inputs, np.empty((200, 0), object), np.arange(200))
    answers = (inputs @ WEIGHTS > 0).astype(int)
    background = Background.of(inputs, np.arange(5), np.zeros(5, bool), two_classes(answers))
    terms = (inputs - background.values.mean(axis=0)) * WEIGHTS * (2 * answers[:, None] - 1)

    def ask(rows):
        return two_classes(expit(rows.inputs @ WEIGHTS / 2))

    found = list(reasons(ask, rows, answers, background))
    for own, expected in zip(found, terms / 2, strict=True):
        assert [each.column for each in own] == list(np.argsort(-expected)[: len(own)])
        assert_allclose(
            [each.effect for each in own], np.sort(expected)[::-1][: len(own)], atol=0.01
        )
    assert np.mean([len(own) for own in found]) > 1


def test_the_words_named_are_those_that_the_model_reads():
    texts = np.array([["I want a Refund, please refund"], ["refunds are late (a.*)"]], object)

    def ask(rows):
        words = [text.lower().replace(",", "").split() for (text,) in rows.texts]
        return two_classes(expit([3 * ("refund" in own) + ("late" in own) for own in words]))

    rows = Rows(np.zeros((2, 1)), texts, np.arange(2))
    found = reasons(
        ask, rows, np.array([1, 1]), Background(np.arange(0), np.zeros((4, 0)), np.arange(0))
    )
    assert [[each.word for each in own] for own in found] == [["refund"], ["late"]]


def test_importance_finds_the_true_columns_and_loses_no_twin(known):
    table = known.table("importance").set_index("column")
    assert set(table.index[:2]) == {"dose", "twin"}
    assert table.index[2] == "site"
    assert table.loc["twin", "alike"] == "dose"
    assert (table["low"][:3] > 0.02).all()
    assert (table["importance"][3:].abs() < 0.015).all()


def test_predict_and_the_review_list_name_true_reasons_with_their_values(known):
    new = known_table(100, seed=1).drop(columns="outcome")
    because = known.predict(new, explain=True)["because"]
    is_extreme = new["dose"].abs() > 1.5
    for words, row in zip(because[is_extreme], new[is_extreme].itertuples(), strict=True):
        assert words.split("; ")[0] in (f"dose = {row.dose:g}", f"twin = {row.twin:g}")
    assert because.str.count(";").max() <= 2
    listed = known.table("review").query("reason == 'disagrees' and doubt < 0.25")
    assert len(listed) > 10
    assert listed["because"].str.match("dose|twin|site").all()
    assert "because" not in known.predict(new)


def test_no_column_matters_to_labels_that_a_model_can_only_memorise(clinic):
    table = known_table(300).assign(outcome=np.random.default_rng(5).choice(["ill", "well"], 300))
    results = clinic.study(table, {"model": "stack"}, further=["review"], independent=True)
    assert (results.table("importance")["importance"].abs() < 0.02).all()


def test_a_given_model_that_the_columns_do_not_tell_gets_no_invented_reasons(clinic):
    table = known_table(400).drop(columns=["dose", "twin"])
    results = clinic.study(table, {"model": "given"}, further=["review"], independent=True)
    assert results.table("importance").empty
    assert results.table("review")["because"].isna().all()
    with pytest.raises(ValueError, match="cannot ask your own model"):
        results.predict(table, explain=True)
