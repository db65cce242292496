"""With no option, the headline is that of rows which the run never saw."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from ambiguity import SelectiveClassifier, load
from ambiguity.commands import adapt
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.prepare import prepare_in_memory
from ambiguity.datasets.specs import SearchSpec, SettleSpec
from ambiguity.datasets.splits import Provenance
from ambiguity.datasets.tables import table
from ambiguity.datasets.tables.roles import Settings
from ambiguity.decisions.stored import open_run
from ambiguity.workflow.reading import read_config
from benchmarks import planted
from benchmarks.jobs import run_jobs

pytestmark = pytest.mark.filterwarnings("ignore:The (new data have shifted|labels show)")
STACK = {"model": "stack"}
PLAIN = {"probabilities": None}


@pytest.fixture
def problem():
    centres = np.outer([-1, 1], np.full(12, 0.25))
    return planted.Problem(np.random.default_rng(0), 600, centres, shares=np.array([0.6, 0.4]))


def accuracy_on(results, new):
    return (results.predict(new)["predicted"].to_numpy() == new["outcome"].to_numpy()).mean()


def test_hidden_people_are_held_out_unless_the_rows_are_called_independent(clinic, problem):
    frame, person = problem.people()
    frame = frame.assign(code=person * 3)
    new = pd.concat([problem.people()[0] for _ in range(5)])
    results = clinic.study(frame, STACK, **PLAIN)
    run = results.table("uncertainty").iloc[0]
    assert run["accuracy_low"] < accuracy_on(results, new) < run["accuracy_high"] < 0.9
    assert results.table("predictions")["group"].tolist() == frame["code"].astype("str").tolist()
    trusting = clinic.study(frame, STACK, independent=True, **PLAIN)
    assert trusting.table("uncertainty")["accuracy"][0] > 0.9


def test_a_leak_is_not_asked_of_new_rows_unless_it_is_kept(clinic, problem):
    frame = planted.restated(problem)
    results = clinic.study(frame, STACK | {"by": "q7"}, **PLAIN)
    headline = results.table("uncertainty")["accuracy"][0]
    assert accuracy_on(results, problem.plain()) == pytest.approx(headline, abs=0.06)
    assert "q7" in set(results.table("subgroups")["column"])
    assert clinic.study(frame, STACK, keep="Q7", **PLAIN).table("uncertainty")["accuracy"][0] > 0.97


def test_in_time_only_later_rows_count_and_nothing_is_promised(clinic):
    weekly = clinic.patients(1500).assign(week=np.random.default_rng(0).permutation(1500) // 10)
    results = clinic.study(weekly, {"model": "given", "risk": 0.2}, time="Week")
    rows = results.table("predictions")
    first, last = (rows.groupby("split")["week"].agg(end) for end in ("min", "max"))
    assert 100 <= first["calibration"] <= last["calibration"] < first["test"] <= last["test"] == 149
    assert not results.table("uncertainty")["promised"][0]
    later = results.predict(clinic.patients(300, seed=1).assign(week=900))
    assert later["refer"].mean() < 0.5


def test_given_groups_and_a_given_test_set_stay_as_they_are(clinic, problem):
    frame, person = problem.people()
    frame = frame.assign(
        person=person, visit=np.arange(600) // 2, part=["train"] * 500 + ["test"] * 100
    )
    by_visit = clinic.study(frame.drop(columns="part"), STACK, group="visit", **PLAIN)
    assert by_visit.table("predictions")["group"].nunique() == 300
    rows = clinic.study(frame.drop(columns="visit"), STACK, split="part", **PLAIN).table(
        "predictions"
    )
    assert (rows["split"] == "test").tolist() == (frame["part"] == "test").tolist()
    assert rows[:500].groupby(person[:500])["split"].nunique().max() == 1


@pytest.fixture
def speakers(problem):
    """Old rows, further rows of the same numbered speakers, and rows of others."""
    frame, speaker = replace(problem, rows=1200).sites()
    frame = problem.shuffled(frame.assign(nr=speaker))
    others = [problem.sites() for _ in range(5)]
    return frame[:600], frame[600:], pd.concat(new.assign(nr=20 + own) for new, own in others)


@pytest.mark.parametrize("role", [{}, {"ignore": "nr"}], ids=["a feature", "no feature"])
def test_recurring_groups_get_both_figures_and_a_new_one_is_referred(clinic, speakers, role):
    old, known, new = speakers
    results = clinic.study(old, STACK | {"risk": 0.15}, **PLAIN, **role)
    run = results.table("uncertainty").iloc[0]
    (pitfall,) = results.table("pitfalls").itertuples()
    assert (pitfall.column, pitfall.action) == ("nr", "both figures")
    assert pitfall.accuracy_trusting == run["accuracy"]
    assert pitfall.accuracy_guarded == run["new_site_accuracy"] < run["accuracy"] - 0.1
    assert accuracy_on(results, known) == pytest.approx(run["accuracy"], abs=0.05)
    assert run["new_site_accuracy_low"] < accuracy_on(results, new) < run["new_site_accuracy_high"]

    mixed = pd.concat([known.astype({"nr": float}), known[:50].assign(nr=2.5)])
    decided = results.predict(mixed)
    assert decided["refer"][:600].mean() < 0.5
    assert decided["unfamiliar_because"][600:].str.contains("“nr” is new").all()
    assert "8% of the rows are of no known group" in decided.attrs["differences"]
    assert results.predict(new).attrs["verdict"] == "shifted"
    assert results.predict(mixed, ignore_shift=True)["refer"][600:].mean() < 0.5
    if role:
        assert results.predict(known.drop(columns="nr"))["refer"].all()


def test_a_network_is_fitted_again_for_its_figure_on_new_groups(clinic, speakers):
    old, _, new = speakers
    results = clinic.study(old, {"model": "mlp", "dropout": 0.2, "passes": 20}, **PLAIN)
    run = results.table("uncertainty").iloc[0]
    assert run["new_site_accuracy_low"] < accuracy_on(results, new) < run["new_site_accuracy_high"]
    assert run["new_site_accuracy"] < run["accuracy"] - 0.05


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier()], ids=["stack", "wrapped"])
def test_the_estimator_gives_both_figures_and_refers_a_new_group(speakers, estimator, tmp_path):
    old, known, new = (each.drop(columns="ward") for each in speakers)
    with pytest.warns(UserWarning, match="recurring groups"):
        model = SelectiveClassifier(estimator, risk=0.2).fit(
            old.drop(columns="outcome"), old["outcome"]
        )
    if estimator is None:
        model.save(tmp_path / "model")
        model = load(tmp_path / "model")
    accuracy = np.mean(model.decide(new)["predicted"] == new["outcome"])
    assert model.summary_["new_site_accuracy"] == pytest.approx(accuracy, abs=0.1)
    assert model.decide(new)["unfamiliar_because"].str.contains("“nr” is new").all()
    assert model.decide(known)["refer"].mean() < 0.5


def test_unnamed_speakers_in_order_give_the_figure_of_new_ones(clinic, problem):
    results = clinic.study(planted.speakers_in_order(problem), STACK, **PLAIN)
    new = pd.concat([planted.speakers_in_order(problem) for _ in range(5)])
    headline = results.table("uncertainty")["accuracy"][0]
    assert accuracy_on(results, new) == pytest.approx(headline, abs=0.1)


def test_a_column_that_leaks_by_its_gaps_keeps_its_values(clinic):
    """A fifth are dead, which only their gap shows. The others' height tells their class."""

    def plants(size, seed):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(size, 2)).round(2), columns=["rain", "height"])
        is_dead = random.random(size) < 0.2
        outcome = np.select([is_dead, frame["height"] > 0], ["dead", "tall"], "short")
        return frame.assign(height=frame["height"].mask(is_dead), outcome=outcome)

    results = clinic.study(plants(600, 0), STACK, **PLAIN)
    new = plants(2000, 1)
    assert results.table("uncertainty")["accuracy"][0] == pytest.approx(0.8, abs=0.05)
    assert accuracy_on(results, new) == pytest.approx(0.8, abs=0.03)
    assert accuracy_on(results, new.dropna()) > 0.97
    one_gap = new[new["height"].isna()][:1]
    assert results.predict(one_gap)["p_tall"].item() == pytest.approx(
        results.predict(new)["p_tall"][one_gap.index].item(), abs=1e-5
    )


def test_a_given_test_set_keeps_its_rows_and_their_copies_leave_training(clinic, problem):
    frame = problem.plain()
    frame["outcome"] = problem.random.permutation(frame["outcome"].tolist())
    frame = pd.concat([frame.assign(part="train"), frame[:200].assign(part="test")])
    results = clinic.study(frame, STACK, split="part", **PLAIN)
    rows = results.table("predictions")
    tested = rows[rows["split"] == "test"]
    assert (len(rows), len(tested)) == (600, 200)
    assert (tested["id"].astype(int) - tested["copy_of"].astype(int) == 600).all()
    assert tested["correct"].mean() < 0.7
    (pitfall,) = results.table("pitfalls").itertuples()
    assert "200 training rows" in pitfall.note
    assert pitfall.accuracy_trusting > 0.95 > 0.7 > pitfall.accuracy_guarded
    assert Provenance.of(Dataset(results.folder / "datasets/trial.arrow").facts).notes == []
    with pytest.raises(ValueError, match="Every training row"):
        clinic.study(pd.concat([frame[:200], frame[600:]]), STACK, split="part", **PLAIN)


def adapted(results, frame):
    out = results.folder.with_name(f"{results.folder.name}-adapted")
    config = adapt.write_config(open_run(results.folder, None), frame, out)
    return run_jobs(read_config(config), out)


def test_adapt_finds_groups_in_new_names_as_in_the_old(clinic, problem):
    results = clinic.study(planted.people_in_a_stem(problem), STACK, **PLAIN)
    frame, person = replace(problem, rows=39).people()  # too few for a search of their own
    frame["q7"] = [f"rec_T{each}_{row}" for row, each in enumerate(person)]
    groups = adapted(results, frame).table("predictions")["group"]
    assert groups[600:].tolist() == [f"rec_T{each}" for each in person]
    assert groups[:600].tolist() == results.table("predictions")["group"].tolist()


def test_logged_rows_keep_their_found_groups_although_they_lack_the_column(problem):
    frame, person = problem.people()
    source = table.read_features(Settings(), frame.drop(columns="outcome"), are_needed=True)
    names = pd.Series([f"P{each}" for each in person], dtype="str")
    is_logged = person % 2 == 0
    source.rows = source.rows.assign(label=frame["outcome"], group=names.where(is_logged))
    source.unused = names.mask(is_logged).to_frame("patient")
    settings = {"name": "scans", "earlier": {"group": ["patient", ""]}}
    search = SearchSpec(time=None, independent=False, keep=[])
    data, _ = prepare_in_memory(source, settings, SettleSpec(None, 0, search))
    assert data.rows["group"].tolist() == names.tolist()


def test_adapt_finds_the_groups_of_a_model_that_it_cannot_refit(clinic, problem):
    def scored():
        frame = planted.named_people(problem)
        return frame.assign(p_c1=1 / (1 + np.exp(-frame.filter(like="x").sum(axis=1) / 4)))

    results = clinic.study(scored(), {"model": "given"}, probabilities="p_c1")
    new = scored()
    groups = adapted(results, new).table("predictions")["group"]
    assert groups[-len(new) :].tolist() == new["q7"].tolist()


def test_adapt_searches_its_new_rows_and_counts_none_twice(clinic, problem):
    old = problem.plain()
    results = clinic.study(old, STACK, **PLAIN)
    fresh = replace(problem, rows=3000).plain()
    grown = adapted(results, pd.concat([old, problem.plain()[:100]]))
    run = grown.table("uncertainty").iloc[0]
    assert run["train_size"] == 700
    assert run["accuracy"] == pytest.approx(accuracy_on(grown, fresh), abs=0.05)
    of_people = adapted(results, planted.named_people(problem))
    assert of_people.table("pitfalls")[["kind", "column"]].to_numpy().tolist() == [["group", "q7"]]


def test_adapt_makes_the_groups_of_its_labels_known(clinic, speakers):
    old, known, new = speakers
    results = clinic.study(old, STACK, ignore="nr", **PLAIN)
    later = adapted(results, new[:600][::2])
    because = later.predict(pd.concat([known, new[:600], new[:9].assign(nr=99)]))[
        "unfamiliar_because"
    ]
    assert because.str.contains("“nr” is new").tolist() == [False] * 1200 + [True] * 9


def prepared(frame, split):
    source = table.read_features(table.Settings(), frame.drop(columns="outcome"), are_needed=False)
    source.rows = source.rows.assign(label=frame["outcome"].to_numpy(), split=split)
    search = SearchSpec(time=None, independent=False, keep=[])
    return prepare_in_memory(source, {"name": "trial"}, SettleSpec(None, 0, search))


def test_a_given_test_set_of_new_sites_makes_them_the_group(speakers):
    old = speakers[0].reset_index(drop=True)
    data, pitfalls = prepared(old, np.where(old["nr"] < 2, "test", "train"))
    assert pitfalls[["column", "action"]].to_numpy().tolist() == [["nr", "grouped"]]
    assert data.rows["group"].tolist() == old["nr"].astype("str").tolist()
    assert not Provenance.of(data.facts).leaks


def test_found_people_on_both_sides_of_a_given_split_end_the_promise(problem):
    frame = planted.named_people(problem).reset_index(drop=True)
    provenance = Provenance.of(prepared(frame, ["train", "train", "test"] * 200)[0].facts)
    assert provenance.leaks
    assert "no risk is promised" in provenance.notes[-1]


def test_rows_with_no_plain_feature_are_no_copies_across_a_split(problem):
    days = pd.date_range("2020", periods=600).astype("str")
    frame = problem.shuffled(problem.plain()[["outcome"]].assign(born=days)).reset_index(drop=True)
    data, _ = prepared(frame, ["train", "train", "test"] * 200)
    assert data.rows["split"].notna().all()


def test_a_further_test_set_of_new_groups_is_referred_as_predict_refers_it(speakers, tmp_path):
    old, _, new = speakers
    datasets = []
    for name, frame in {"old": old, "new": new[:300]}.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        datasets.append({"name": name, "kind": "table", "path": f"{name}.csv", "label": "outcome"})
    datasets[1] |= {"like": "old", "split": {"test": 1}}
    study = {"dataset": "old", "test_on": "new", "risk": 0.15} | STACK
    results = run_jobs({"datasets": datasets, "uncertainty": study}, tmp_path)
    there = results.table("uncertainty").iloc[1]
    assert (there["shift"], there["accepted"], there["unfamiliar"]) == ("shifted", 0, 1)
    assert there["accepted_ignoring_shift"] > 0
