"""`per`: several rows are one case, with one label and one decision."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ambiguity import Results
from ambiguity.checks import InputError
from ambiguity.commands.drafting import Options, draft_config
from ambiguity.core.cases import CasePooling
from ambiguity.core.predictions import Predictions
from ambiguity.datasets.cases import case_codes, kept_whole, with_cases
from ambiguity.datasets.dataset import Layout, Source
from ambiguity.methods.scoring.condensed import condense


def source_of(**columns):
    rows = pd.DataFrame(columns).assign(id=lambda rows: rows.index.astype("str"))
    return Source(rows, np.empty((len(rows), 0)), Layout.without_features())


@pytest.mark.parametrize("correlation", [0, 1])
def test_independent_rows_follow_bayes_rule_and_copies_add_nothing(correlation):
    passes = np.random.default_rng(0).dirichlet([1, 1, 1], size=(5, 30))
    passes[3] = passes[0]
    rows = Predictions.from_samples(condense(passes), "abc", bins=10)
    rows.unfamiliar_because[3] = "far"
    codes = case_codes(pd.DataFrame({"lesion": ["y", None, "x", "y", None]}), "lesion")
    priors = [0.2, 0.3, 0.5]
    cases = CasePooling("lesion", correlation, priors).pooled(rows, codes)
    expected = passes.mean(axis=1)[[0, 1, 2, 4]]
    if not correlation:
        posterior = expected[0] ** 2 / priors
        expected[0] = posterior / posterior.sum()
    np.testing.assert_allclose(cases.probabilities, expected, atol=1e-6)
    np.testing.assert_array_equal(cases.predicted, expected.argmax(axis=1))
    np.testing.assert_allclose(cases.scores["doubt"], 1 - expected.max(axis=1), atol=1e-6)
    assert cases.scores["bc"][0] == pytest.approx(rows.scores["bc"][0])
    assert cases.unfamiliar_because.tolist() == ["far", "", "", ""]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": list("aba"), "Lesion": [1, 1, 2]}, "one label, but .* have several: 1"),
        ({"label": list("aab"), "Lesion": [1, 1, 2], "group": list("pqq")}, "in one group"),
        ({"label": list("aab"), "lesions": [1, 1, 2]}, "Did you mean 'lesions'"),
    ],
)
def test_cases_that_cannot_be_one_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        kept_whole(with_cases(source_of(**columns), "lesion", {"kind": "table"}), "lesion")


def test_no_split_divides_a_case_and_a_given_group_stays():
    source = source_of(label=list("aabb"), lesion=list("xxyy"), group=["p", None, None, None])
    whole = kept_whole(with_cases(source, "lesion", {"kind": "table"}), "lesion")
    assert whole.rows["group"].tolist() == ["p", "p", "lesion y", "lesion y"]


def lesions(count, seed):
    """One to five noisy looks at each, in no order, with a model's probability for each look."""
    random = np.random.default_rng(seed)
    lesion = random.permutation(np.repeat(np.arange(count), random.integers(1, 6, count)))
    is_ill = random.integers(2, size=count)[lesion]
    look = 2 * is_ill - 1 + 1.3 * random.normal(size=len(lesion))
    columns = {"lesion": lesion, "look": look, "p_ill": expit(2 * look / 1.3**2)}
    return pd.DataFrame(columns).assign(dx=np.where(is_ill, "ill", "well"))


@pytest.mark.parametrize("are_copies", [False, True])
def test_the_correlation_within_cases_is_found(are_copies):
    table = lesions(2000, seed=0)
    chances = table.groupby("lesion")["p_ill"].transform("first") if are_copies else table["p_ill"]
    passes = np.column_stack([chances, 1 - chances])[:, None]
    rows = Predictions.from_samples(condense(passes), ["ill", "well"], 1).labelled(table["dx"])
    found = CasePooling.fit(rows, SimpleNamespace(rows=table), "lesion")
    assert found.correlation == pytest.approx(float(are_copies), abs=0.11)


@pytest.mark.slow
def test_the_figures_for_cases_hold_on_fresh_ones(project):
    fresh = lesions(3000, seed=1)
    fresh.to_csv(project.folder / "fresh.csv", index=False)
    lesions(1500, seed=0).to_csv(project.folder / "old.csv", index=False)
    options = {"label": "dx", "per": "lesion", "probabilities": ["p_ill"], "cost": {"ill": 1.5}}
    draft = draft_config(
        project.folder / "old.csv", Options(**options, test=project.folder / "fresh.csv")
    )
    project.run(draft.text, "tables/uncertainty.arrow")
    results = Results(project.out)
    own, external = results.table("uncertainty").itertuples()
    assert (own.test_size, external.test_size) == (1500, 3000)

    decided = fresh[["dx"]].join(results.predict(fresh.drop(columns="dx")))
    assert decided.groupby("lesion")[["predicted", "refer", "audit"]].nunique().max(axis=None) == 1
    cases = decided.drop_duplicates("lesion")
    assert cases["audit"][~cases["refer"]].mean() == pytest.approx(0.05, abs=0.015)
    is_right = cases["predicted"] == cases["dx"]
    assert is_right.mean() == pytest.approx(external.accuracy)
    assert (~cases["refer"]).mean() == pytest.approx(external.accepted, abs=0.005)
    assert is_right.mean() == pytest.approx(own.accuracy, abs=0.03)
    assert is_right.mean() > 0.85  # a single look gives 0.78
    assert (~cases["refer"]).mean() == pytest.approx(own.accepted, abs=0.05)
    assert own.accepted > 0.4
    assert is_right[~cases["refer"]].mean() > 0.95
    with pytest.raises(InputError, match="no column 'lesion'"):
        results.predict(fresh.drop(columns="lesion"))
