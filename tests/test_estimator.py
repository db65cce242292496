"""`SelectiveClassifier` is a scikit-learn estimator, and decides as `analyze` and `predict` do."""

import json
import pickle
import subprocess
import sys
import uuid

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import ambiguity
from ambiguity import SelectiveClassifier, referral_threshold
from benchmarks import planted

COLUMNS = ["weight", "age", "city"]


def numbers(size, seed=0, classes=3):
    """The feature of a row's own class is higher, so that about 87% can be told."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=size)
    return rng.normal(size=(size, 4)) + 2 * np.eye(4)[labels], labels


@pytest.fixture(scope="module")
def old(clinic):
    return clinic.patients(600).drop(columns="p_ill")


@pytest.fixture(scope="module")
def new(clinic):
    return clinic.patients(400, seed=1)[COLUMNS].set_axis(range(1000, 1400))


@pytest.fixture(scope="module")
def model(old):
    return SelectiveClassifier(risk=0.1).fit(old[COLUMNS], old["outcome"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [None, LogisticRegression(), LinearSVC()], ids=repr)
def test_it_passes_scikit_learns_checks(estimator):
    results = check_estimator(SelectiveClassifier(estimator))
    assert sum(each["status"] == "passed" for each in results) > 45


@pytest.mark.parametrize("has_groups", [False, True])
def test_it_decides_as_analyze_and_predict_do(clinic, old, new, has_groups):
    groups = {"group": "patient"} if has_groups else {}
    table = old.assign(patient=old.index // 3) if has_groups else old
    results = clinic.study(table, {"model": "stack", "risk": 0.1}, probabilities=None, **groups)
    model = SelectiveClassifier(risk=0.1).fit(old[COLUMNS], old["outcome"], table.get("patient"))
    ours, theirs = model.decide(new), results.predict(new)
    pd.testing.assert_frame_equal(ours, theirs)
    assert ours.attrs == theirs.attrs
    assert 0.5 < (~ours["refer"]).mean() < 1

    row = results.table("uncertainty").iloc[0]
    assert set(model.summary_) == set(row.index)
    figures = ["accuracy", "accuracy_low", "accepted", "accepted_error", "covered", "threshold"]
    assert [model.summary_[name] for name in figures] == pytest.approx(list(row[figures]))
    assert model.summary_["calibration_size"] == (200 if has_groups else 600)
    assert list(model.predict(new)) == list(ours["predicted"])
    np.testing.assert_allclose(model.predict_proba(new), ours[["p_ill", "p_well"]], atol=1e-6)


def test_a_frozen_estimator_keeps_its_answers_and_all_rows_calibrate_it():
    own = LogisticRegression().fit(*numbers(200, seed=1))
    coefficients = own.coef_.copy()
    x, y = numbers(1500)
    model = SelectiveClassifier(FrozenEstimator(own), risk=0.1, protect_classes=False)
    summary = model.fit(x, y).summary_
    assert (own.coef_ == coefficients).all()
    assert (summary["basis"], summary["calibration_size"]) == ("held-out", 1500)
    assert summary["accuracy"] == own.score(x, y)
    fresh, _ = numbers(100, seed=2)
    np.testing.assert_allclose(model.predict_proba(fresh), own.predict_proba(fresh))
    with pytest.raises(ValueError, match="frozen estimator lacks: 3"):
        clone(model).fit(*numbers(100, classes=4))


def test_the_threshold_of_a_frozen_estimator_is_that_of_its_own_scores():
    words = np.array(["good fine", "bad poor", "good poor", "fine bad good", "bad"])
    rng = np.random.default_rng(0)
    kinds = rng.integers(5, size=1500)
    texts, y = words[kinds].tolist(), rng.random(1500) < np.array([1, 0, 0.5, 0.7, 0.02])[kinds]
    own = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts[:500], y[:500])
    model = SelectiveClassifier(FrozenEstimator(own), protect_classes=False)
    model.fit(texts[500:], y[500:])
    assert model.summary_["referral_score"] == "doubt"
    doubt = 1 - own.predict_proba(texts[500:]).max(axis=1)
    expected = referral_threshold(doubt, own.predict(texts[500:]) == y[500:], risk=0.05)
    assert model.summary_["threshold"] == pytest.approx(expected)
    assert model.decide(words.tolist())["refer"].tolist() == [False, False, True, True, False]


def test_an_estimator_that_memorises_its_rows_is_judged_out_of_fold_and_by_group():
    x, y = numbers(300)
    groups = np.arange(300).repeat(4)
    noisy = x[groups] + np.random.default_rng(0).normal(0, 0.01, (1200, 4))
    model = SelectiveClassifier(KNeighborsClassifier(1)).fit(noisy, y[groups], groups)
    summary = model.summary_
    assert summary["accuracy_low"] < model.score(*numbers(5000, seed=1)) < summary["accuracy_high"]
    assert summary["accuracy_high"] < 0.9


def test_hidden_people_are_found_as_analyze_finds_them():
    centres = np.outer([-1, 1], np.full(12, 0.25))
    problem = planted.Problem(np.random.default_rng(0), 600, centres, shares=np.array([0.6, 0.4]))
    frame, person = problem.people()
    x = frame.drop(columns="outcome").assign(code=person * 3)
    with pytest.warns(UserWarning, match="groups by “code”"):
        model = SelectiveClassifier().fit(x, frame["outcome"])
    assert model.summary_["calibration_unit"] == "group"
    assert model.summary_["accuracy"] < 0.9
    assert any("groups by" in note for note in model.notes_)


@pytest.mark.parametrize(
    "estimator",
    [LinearSVC(), VotingClassifier([("a", LogisticRegression()), ("b", LinearSVC())])],
    ids=["margins", "answers"],
)
def test_an_estimator_without_probabilities_gets_calibrated_ones(estimator):
    model = SelectiveClassifier(estimator, risk=0.2).fit(*numbers(1500))
    x, y = numbers(5000, seed=1)
    table = model.decide(x)
    assert 1 - table["doubt"].mean() == pytest.approx(model.score(x, y), abs=0.03)
    assert (~table["refer"]).mean() == pytest.approx(model.summary_["accepted"], abs=0.03)
    assert (~table["refer"]).mean() > 0.8


@pytest.mark.parametrize(
    "classes", [[2, 10, -1], [1.0, 2.0, 3.0], [False, True], ["10", "2", "b"]], ids=str
)
def test_labels_come_back_in_their_type_also_for_risks_costs_and_sets(classes):
    x, codes = numbers(600, classes=len(classes))
    y = np.array(classes)[codes]
    aims = {"risk": {classes[0]: 0.1}, "costs": {classes[1]: 2}}
    model = SelectiveClassifier(LogisticRegression(), **aims).fit(x, y)
    table = model.decide(x)
    assert model.predict(x).dtype == y.dtype
    assert (table["predicted"] == model.predict(x)).all()
    assert (table["predicted"] == y).mean() > 0.8
    assert (model.classes_[model.predict_proba(x).argmax(axis=1)] == y).mean() > 0.8
    sets = table["prediction_set"].map(json.loads)
    assert all(answer in own for answer, own in zip(table["predicted"], sets, strict=True))


def test_a_decision_and_its_attributes_are_json():
    x, y = numbers(300)
    table = SelectiveClassifier(LogisticRegression()).fit(x, y).decide(x[:1])
    sent = json.dumps({"rows": table.to_dict("records"), "about": table.attrs}, allow_nan=False)
    received = json.loads(sent)
    assert (received["rows"][0]["bc"], received["about"]["accuracy"]) == (None, None)
    assert received["rows"][0]["predicted"] in (0, 1, 2)


def test_it_works_in_a_pipeline_and_in_cross_validation():
    x, y = make_classification(300, 6, class_sep=1.5, random_state=0)
    forest = RandomForestClassifier(10, random_state=0)
    pipeline = make_pipeline(StandardScaler(), SelectiveClassifier(forest))
    groups = np.arange(300) // 2
    options = {"groups": groups, "params": {"selectiveclassifier__groups": groups}}
    scores = cross_val_score(pipeline, x, y, cv=GroupKFold(3), **options)
    plain = cross_val_score(forest, x, y, cv=GroupKFold(3), groups=groups)
    np.testing.assert_allclose(scores, plain, atol=0.02)
    assert scores.mean() > 0.8


def test_pickle_joblib_and_its_own_file_keep_every_decision(model, new, tmp_path):
    joblib.dump(model, tmp_path / "model.joblib")
    model.save(tmp_path / "model.safetensors")
    for copy in (
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "model.joblib"),
        ambiguity.load(tmp_path / "model.safetensors"),
    ):
        pd.testing.assert_frame_equal(copy.decide(new), model.decide(new))
        assert list(copy.predict(new)) == list(model.predict(new))
        assert copy.get_params() == model.get_params()
        assert copy.summary_ == pytest.approx(model.summary_, nan_ok=True)


def test_its_file_keeps_integer_classes_and_a_risk_by_class(tmp_path):
    x, codes = numbers(200)
    y = np.array([10, 2, 33], np.int32)[codes]
    model = SelectiveClassifier(risk={np.int32(2): 0.2}).fit(x, y)
    model.save(tmp_path / "model")
    loaded = ambiguity.load(tmp_path / "model")
    assert (loaded.risk, loaded.predict(x).dtype) == ({2: 0.2}, np.int32)
    np.testing.assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))


def test_what_cannot_be_saved_or_loaded_is_refused_by_name(tmp_path):
    with pytest.raises(NotFittedError):
        SelectiveClassifier().save(tmp_path / "model")
    with pytest.raises(ValueError, match="wraps a LogisticRegression"):
        SelectiveClassifier(LogisticRegression()).fit(*numbers(100)).save(tmp_path / "model")
    (tmp_path / "pickled").write_bytes(pickle.dumps([1]))
    with pytest.raises(ValueError, match="not a whole safetensors file"):
        ambiguity.load(tmp_path / "pickled")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": 5}, "between 0 and 1"),
        ({"risk": {7: 0.1}}, "no class .* '7'"),
        ({"costs": {0: -1}}, "must be positive"),
    ],
)
def test_a_mistaken_aim_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        SelectiveClassifier(LogisticRegression(), **options).fit(*numbers(100))


def test_a_broken_row_is_referred_for_a_users_own_estimator_too():
    x, y = numbers(600)
    model = SelectiveClassifier(LogisticRegression(), risk=0.2).fit(x, y)
    fresh, _ = numbers(300, seed=1)
    fresh[:5, 3] = 1000  # a column that tells nothing, and that the model is not shielded from
    table = model.decide(fresh)
    assert (table["refer_reason"][:5] == "unfamiliar").all()
    assert table["refer"][5:].mean() < 0.2


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, lambda x: x.astype(object)], ids=["list", "objects"]
)
def test_rows_in_any_form_are_checked(form):
    x, y = numbers(400)
    model = SelectiveClassifier(LogisticRegression(), risk=0.2).fit(form(x), y)
    fresh, _ = numbers(300, seed=1)
    assert model.decide(form(fresh))["refer"].mean() < 0.3
    with pytest.warns(UserWarning, match="have shifted"):
        assert model.decide(form(fresh + np.array([50, 0, 0, 0])))["refer"].all()


def test_an_array_has_the_columns_of_the_frame_whatever_those_are_called():
    x, y = numbers(200)
    frame = pd.DataFrame(x, columns=[3, 2, 1, 0])
    model = SelectiveClassifier().fit(frame, pd.Series(y, dtype="Int64"))
    np.testing.assert_array_equal(model.predict_proba(x), model.predict_proba(frame))
    assert model.predict(x).dtype == np.int64


@pytest.mark.parametrize("classes", [3, 4])
def test_margins_between_pairs_of_classes_are_not_taken_for_the_classes(classes):
    model = SelectiveClassifier(SVC(decision_function_shape="ovo")).fit(*numbers(400, 0, classes))
    x, y = numbers(1000, 1, classes)
    assert model.score(x, y) == pytest.approx(model.estimator_.score(x, y), abs=0.005)


def test_a_classifiers_own_decision_threshold_stands():
    own = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    model = SelectiveClassifier(own, risk=0.2).fit(*numbers(600, classes=2))
    x, y = numbers(4000, seed=1, classes=2)
    assert (model.decide(x)["predicted"] == model.estimator_.predict(x)).all()
    assert (model.predict(x) != model.predict_proba(x).argmax(axis=1)).mean() > 0.1
    assert model.summary_["accuracy"] == pytest.approx(model.score(x, y), abs=0.04)


def test_a_leak_is_named_even_where_it_cannot_be_left_out():
    x, y = numbers(400, classes=2)
    frame = pd.DataFrame(x).add_prefix("x").assign(result=y * 2.0)
    with pytest.warns(UserWarning, match="leak into “result”"):
        model = SelectiveClassifier(LogisticRegression()).fit(frame, y)
    assert (model.decide(frame[:50].assign(result=[99.0] + [0.0, 2.0] * 24 + [0.0]))["refer"])[0]


def test_a_class_of_one_row_and_groups_of_any_type_are_taken():
    x, _ = numbers(60)
    groups = [uuid.UUID(int=row // 2) for row in range(60)]
    model = SelectiveClassifier(LogisticRegression()).fit(x, np.arange(60) == 0, groups)
    assert (model.summary_["calibration_size"], model.summary_["accepted"]) == (30, 0)
    assert "refers them all" in model.notes_[-1]


def test_it_needs_no_pytorch_or_snakemake(tmp_path):
    program = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "snakemake", "matplotlib", "mne", "jinja2"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
from sklearn.datasets import load_wine
import ambiguity
x, y = load_wine(return_X_y=True, as_frame=True)
model = ambiguity.SelectiveClassifier().fit(x, y)
assert (model.decide(x)["predicted"] == y).mean() > 0.9
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    assert not list(tmp_path.iterdir())


def test_a_column_that_only_the_users_pipeline_understands_is_not_refused():
    random = np.random.default_rng(0)
    dose = random.integers(0, 40, 2500)
    X = pd.DataFrame({"dose": dose.astype(str), "noise": random.normal(size=2500)})
    X.loc[:4, "dose"] = "trace"
    y = dose + 6 * random.normal(size=2500) > 20

    def as_numbers(frame):
        return frame.apply(pd.to_numeric, errors="coerce").fillna(0)

    own = make_pipeline(FunctionTransformer(as_numbers), LogisticRegression())
    decisions = SelectiveClassifier(own, risk=0.1).fit(X[:2000], y[:2000]).decide(X[2000:])
    assert decisions["refer"].mean() < 0.5
    assert (decisions["predicted"] == y[2000:]).mean() > 0.8


@pytest.mark.parametrize("own", [None, LogisticRegression()], ids=["stack", "own"])
def test_decide_finds_columns_by_name_in_any_form_of_rows(own):
    X, y = make_classification(300, 4, flip_y=0.1, random_state=0)
    X = pd.DataFrame(X, columns=list("abcd"))
    model = SelectiveClassifier(own, risk=0.2).fit(X, y)
    expected = model.predict_proba(X[:3])[:, 1]
    shuffled = X[:3][list("dbca")].assign(remark="fine")
    for rows in (shuffled, shuffled.to_dict("records"), shuffled.to_dict("list")):
        assert model.decide(rows)["p_1"].to_numpy() == pytest.approx(expected, abs=1e-6)
    for row in (shuffled.iloc[2], shuffled.iloc[2].to_dict()):
        assert model.decide(row)["p_1"].item() == pytest.approx(expected[2], abs=1e-6)
    with pytest.raises(ValueError, match="lack columns that the model needs: 'c'"):
        model.decide(X.drop(columns="c"))
