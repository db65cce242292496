"""Each aim goes from the study to `predict`, and what is said of other aims is what they give."""

import json
import shlex

import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import ambiguity
from ambiguity import SelectiveClassifier, storage
from ambiguity.cli import main
from ambiguity.commands import adapt, analyze
from ambiguity.core.alternatives import as_flags, as_settings
from ambiguity.core.evaluation import RunSummary
from ambiguity.decisions.stored import open_run
from ambiguity.workflow.reading import read_config
from tests.core.test_rule import screened

GIVEN = {"model": "given"}
NUMBERS = ["weight", "age"]


def run_of(results):
    return results.table("uncertainty").iloc[0]


def alternatives_of(results):
    (file,) = results.folder.glob("*/score/**/uncertainty.arrow")
    return storage.parse(RunSummary, storage.read_metadata(file)["tested"]).rule.alternatives


@pytest.fixture(scope="module")
def new(clinic):
    return clinic.patients(5000, seed=1)


@pytest.mark.parametrize("further", [{}, {"costs": {"ill": 3}}], ids=["plain", "costs"])
def test_people_get_their_capacity_and_the_rest_keeps_the_stated_bounds(clinic, new, further):
    results = clinic.study(clinic.patients(800), GIVEN | {"capacity": 0.3} | further)
    run, table = run_of(results), results.predict(new)
    missed = (table["predicted"] != new["outcome"]) & ~table["refer"]
    assert table["refer"].mean() == pytest.approx(0.3, abs=0.04)
    assert run["promised"]
    assert missed[~table["refer"]].mean() < run["risk"] < run["accepted_error"] + 0.04
    bounds = open_run(results.folder, None).decider.rule.risk.by_class
    assert all(missed[new["outcome"] == name].mean() < bounds[name] for name in ("ill", "well"))
    assert table.attrs["promise"] == "holds"


def test_a_capacity_gives_a_rule_even_from_three_groups_but_no_promise(clinic):
    table = clinic.patients(300).assign(site=lambda rows: rows.index % 3)
    run = run_of(clinic.study(table, GIVEN | {"capacity": 0.4}, group="site"))
    assert (run["promised"], run["basis"]) == (False, "estimate")
    assert run["accepted"] == pytest.approx(0.6, abs=0.06)


def test_only_the_allowed_answer_is_automatic_and_the_risk_is_about_that_answer(clinic, new):
    study = GIVEN | {"only": "WELL", "risk": 0.1, "test_on": "other"}
    results = clinic.study(clinic.patients(1000), study, new[:500])
    table = results.predict(new)
    accepted = ~table["refer"]
    assert set(table["predicted"][accepted]) == {"well"}
    assert accepted.mean() > 0.3
    assert (new["outcome"][accepted] == "ill").mean() < 0.1
    familiar = table[table["refer_reason"] != "unfamiliar"]
    assert ((familiar["refer_reason"] == "only") == (familiar["predicted"] == "ill")).all()
    assert results.table("predictions").query("predicted == 'ill'")["refer"].all()
    assert results.table("classes")["protected"].all()


def test_where_a_promise_decides_little_each_alternative_is_what_its_run_gives(clinic, tmp_path):
    table = clinic.patients(250)
    table.to_csv(tmp_path / "t.csv", index=False)
    results = clinic.study(table, GIVEN | {"risk": 0.04})
    others = alternatives_of(results)
    assert run_of(results)["accepted"] < 0.5
    assert [as_flags(each.rule.risk) for each in others[:2]] == [
        "--risk 0.04 --on-average",
        "--risk 0.04 --overall-only",
    ]
    assert [each.accepted > 0.5 for each in others] == [True, False, True, True]
    for other in others:
        words = f"analyze {tmp_path}/t.csv --label outcome --out {tmp_path}/out"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(analyze, "run", lambda *_, **__: None)
            assert main(shlex.split(f"{words} {as_flags(other.rule.risk)}")) == 0
        (study,) = read_config(tmp_path / "out/config.yaml")["uncertainty"]
        run = run_of(clinic.study(table, study | GIVEN | {"dataset": "trial"}))
        assert (run["accepted"], run["promised"]) == (other.accepted, other.rule.promised)


def test_an_operating_point_is_its_run_and_names_the_class_that_it_leaves_unprotected(clinic):
    table = screened(2500)
    points = clinic.study(table, GIVEN).table("operating_points").set_index(["risk", "on_average"])
    for risk, on_average in [(0.01, False), (0.03, False), (0.02, True)]:
        results = clinic.study(table, GIVEN | {"risk": risk, "on_average": on_average})
        point, run = points.loc[risk, on_average], run_of(results)
        columns = ["promised", "threshold", "accepted", "accepted_error"]
        assert point[columns].tolist() == pytest.approx(run[columns].tolist())
        assert run["accepted"] > 0.3
        classes = results.table("classes").set_index("label")
        assert json.loads(point["unprotected"]) == classes.index[~classes["protected"]].tolist()
        assert json.loads(point["exceeding"]) == classes.index[classes["missed"] > risk].tolist()
    assert points["unprotected"][[(0.01, False), (0.03, False)]].tolist() == ['["ill"]', "[]"]


@pytest.mark.parametrize(
    "aim",
    [
        {"capacity": 0.3, "protect_classes": False, "only": ["well"]},
        {"risk": {"ill": 0.1}, "on_average": True},
    ],
    ids=["capacity", "on average"],
)
def test_adapt_keeps_the_aim(clinic, tmp_path, aim):
    old = open_run(clinic.study(clinic.patients(200), GIVEN | aim).folder, None)
    (study,) = read_config(adapt.write_config(old, clinic.patients(60), tmp_path))["uncertainty"]
    assert as_settings(old.decider.rule.risk) == aim
    assert aim.items() <= study.items()
    assert ("risk" in study) == ("risk" in aim)


def test_predict_and_monitor_never_call_a_risk_on_average_a_promise(clinic, new, tmp_path, capsys):
    results = clinic.study(clinic.patients(400), GIVEN | {"on_average": True})
    new[:600].assign(outcome="ill").to_csv(tmp_path / "new.csv", index=False)
    for command, out in [("predict", "decided.csv"), ("monitor", "monitor")]:
        files = [results.folder, tmp_path / "new.csv", "--out", tmp_path / out]
        assert main([command, *map(str, files)]) == 0
        said = capsys.readouterr().out.replace(str(tmp_path), "").lower()
        assert "the risk is exceeded" in said
        assert "promise" not in said


def test_the_estimator_saves_its_aim_with_the_classes_in_their_own_type(clinic, new, tmp_path):
    old = clinic.patients(120)
    model = SelectiveClassifier(capacity=0.6, only=[0])
    model.fit(old[NUMBERS], (old["outcome"] == "ill").astype(int)).save(tmp_path / "model")
    loaded = ambiguity.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    table = loaded.decide(new[NUMBERS][:1000])
    assert set(table["predicted"][~table["refer"]]) == {0}
    assert table["refer"].mean() == pytest.approx(0.6, abs=0.1)
    assert (loaded.summary_["capacity"], loaded.summary_["only"]) == (0.6, '["0"]')


def test_the_estimator_notes_what_other_parameters_would_accept(clinic, new):
    old = clinic.patients(150)
    own = FrozenEstimator(LogisticRegression().fit(new[NUMBERS], new["outcome"]))
    notes = SelectiveClassifier(own).fit(old[NUMBERS], old["outcome"]).notes_
    other = SelectiveClassifier(own, on_average=True).fit(old[NUMBERS], old["outcome"]).summary_
    assert (other["accepted"] > 0.3, other["promised"], other["basis"]) == (True, False, "held-out")
    share = f"{other['accepted']:.0%}"
    assert f"With risk=0.05, on_average=True instead, {share} would be accepted." in notes


@pytest.mark.parametrize(
    ("flags", "parameters", "message"),
    [
        ("--capacity 30", {"capacity": 30}, "capacity must be a number between 0 and 1"),
        ("--capacity 0", {"capacity": 0}, "capacity must be a number between 0 and 1"),
        ("--capacity 0.3 --risk 0.1", {"capacity": 0.3, "risk": 0.1}, "capacity or the risk"),
        ("--capacity 0.3 --on-average", {"capacity": 0.3, "on_average": True}, "or on-average"),
        ("--only wel", {"only": "wel"}, "Did you mean 'well'"),
        ("--only ill --risk ill=0.1", {"only": "ill", "risk": {"ill": 0.1}}, "bounds nothing"),
    ],
)
def test_a_mistaken_aim_is_refused_by_name(clinic, flags, parameters, message, tmp_path, capsys):
    table = clinic.patients(40)
    table.to_csv(tmp_path / "t.csv", index=False)
    words = ["analyze", str(tmp_path / "t.csv"), "--label", "outcome", f"--out={tmp_path / 'out'}"]
    assert main([*words, *flags.split()]) == 1
    assert message in capsys.readouterr().err
    with pytest.raises(ValueError, match=message):
        SelectiveClassifier(LogisticRegression(), **parameters).fit(
            table[NUMBERS], table["outcome"]
        )
