"""Signals from the user's files and arrays to decisions, limits and explanations."""

import numpy as np
import pandas as pd
import pytest

import ambiguity
from ambiguity import SelectiveClassifier, accuracy_limit, analyze
from ambiguity.datasets import npz
from ambiguity.datasets.prepare import prepare_in_memory
from ambiguity.datasets.specs import SearchSpec, SettleSpec
from ambiguity.limit.study import limit_study
from tests.methods.signals.test_readings import windows


def bursts(size, seed):
    """One of two pitches at any phase, within steps 24 to 47 of the second of two channels."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(size, 2, 64)), rng.integers(2, size=size)
    phases = np.array([0.6, 1.4])[y, None] * np.arange(24) + rng.uniform(0, 7, (size, 1))
    x[:, 1, 24:48] += 3 * np.sin(phases)
    return x, y


@pytest.fixture(scope="module")
def model():
    return SelectiveClassifier().fit(*bursts(150, seed=0))


def test_the_estimator_learns_a_pitch_and_is_stored_whole(model, tmp_path):
    x, y = bursts(200, seed=1)
    decided = model.decide(x)
    assert np.mean(decided["predicted"] == y) > 0.97
    assert decided["refer"].mean() < 0.1
    model.save(tmp_path / "model")
    assert np.array_equal(
        ambiguity.load(tmp_path / "model").predict_proba(x), model.predict_proba(x)
    )


@pytest.mark.parametrize("fault", [0, 1000, np.nan])
def test_a_channel_that_is_dead_in_another_unit_or_missing_is_named(model, fault):
    x, _ = bursts(5, seed=2)
    x[0, 1] *= fault
    because = model.decide(x)["unfamiliar_because"].fillna("")
    assert "channel 1" in because[0]
    assert (because[1:] == "").all()


def test_new_rows_of_another_shape_are_refused(model):
    with pytest.raises(ValueError, match="shape"):
        model.decide(bursts(5, seed=2)[0][:, :, :60])


def test_a_key_or_a_backbone_settles_that_an_array_holds_images(tmp_path):
    x, y = bursts(20, seed=0)
    np.savez(tmp_path / "a.npz", x=x, y=y)
    layout = npz.read(npz.Settings(), tmp_path / "a.npz").layout
    assert not layout.is_image
    assert np.array_equal(layout.traces(x), x)
    for settings in (npz.Settings(signal=False), npz.Settings(backbone="resnet18")):
        assert npz.read(settings, tmp_path / "a.npz").layout.is_image


def prepared(x, y, **columns):
    source = npz.from_features(x)
    source.rows = source.rows.assign(label=y.astype(str), **columns)
    search = SearchSpec(time=None, independent=False, keep=[])
    return prepare_in_memory(source, {"name": "a"}, SettleSpec(None, 0, search))


def test_overlapping_windows_stay_together():
    order = np.random.default_rng(0).permutation(160)
    x = np.vstack([windows(8, 24, seed) for seed in range(20)])[order]
    data, pitfalls = prepared(x, order // 8 % 2)
    assert pitfalls["kind"].tolist() == ["copies"]
    assert (data.rows.groupby(order // 8)["group"].nunique() == 1).all()


def test_only_the_windows_that_overlap_a_test_set_leave_training():
    x = np.vstack([windows(20, 48, seed) for seed in range(4)])
    splits = np.tile(np.repeat(["train", "test"], [15, 5]), 4)
    data, _ = prepared(x, np.arange(80) // 20 % 2, split=splits)
    assert np.flatnonzero(data.rows["label"].isna()).tolist() == [14, 34, 54, 74]


@pytest.mark.slow
def test_the_limit_depends_on_the_reading():
    x, y = bursts(100, seed=0)
    x = np.array([np.roll(each, shift, axis=1) for shift, each in enumerate(x)])
    places = np.arange(128).reshape(2, 64)
    study = limit_study(x, y, signal=places, classifiers=["naive-bayes"])
    reached = study.readings.query("metric == 'accuracy'").set_index("reading")["reached"]
    assert reached.drop("as it is").min() > 0.95 > reached["as it is"]
    assert accuracy_limit(x, y).reached == study.limits["reached"][0] > 0.95


@pytest.mark.slow
def test_a_table_s_signal_is_used_beside_its_columns_drawn_and_explained_by_its_stretch(tmp_path):
    def table(size, seed):
        x, pitch = bursts(size, seed)
        age = np.random.default_rng(seed + 9).uniform(20, 80, size)
        steps = pd.DataFrame(x[:, 1].cumsum(axis=1)).add_prefix("t")
        return steps.assign(age=age, outcome=np.where(age > 60, 2, pitch))

    results = analyze(table(200, 0), label="outcome", out=tmp_path)
    new = table(100, 1)
    decided = results.predict(new, explain=True)
    assert np.mean(decided["predicted"] == new["outcome"]) > 0.9
    leading = decided["because"].str.split(";").str[0]
    assert leading[new["outcome"] == 2].str.startswith("age").mean() > 0.8
    named = decided["because"][new["outcome"] < 2].str.extract(r"t(\d+) to")[0].dropna().astype(int)
    assert named.between(24, 47).mean() > 0.7
    assert "random convolutions" in (tmp_path / "report.html").read_text()
    assert '<td class="picture"><img src="data:image/png' in (tmp_path / "cases.html").read_text()
