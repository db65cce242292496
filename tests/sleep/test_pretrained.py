"""YASA's opinion, the order of stages, and recordings that are too little of a night."""

from dataclasses import replace
from itertools import product
from unittest.mock import patch

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import cohen_kappa_score, recall_score

from ambiguity.methods.stack.fitting import fit_stack
from ambiguity.methods.stack.model import Stack
from ambiguity.sleep import pretrained
from ambiguity.sleep.extent import extent_of, least_extent, too_little
from ambiguity.sleep.night import unscored_night
from ambiguity.sleep.signals.channels import companions
from ambiguity.sleep.signals.recordings import read_recording
from ambiguity.sleep.simulate import simulate_night
from ambiguity.sleep.stages import STAGES
from tests.sleep.files import noise, write_recording

EEG = simulate_night(20, 0)[1].ravel()


def opinion_of(path, channels):
    recorded = read_recording(write_recording(path, channels), None)
    return pretrained.opinion(unscored_night(recorded), recorded)


def test_the_order_of_stages_gives_the_sum_over_all_hypnograms():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(5), size=3)
    step = pretrained.TRANSITIONS
    assert_allclose(step.sum(axis=1), 1)
    shares = np.linalg.matrix_power(step, 5000)[0]
    expected = np.zeros((3, 5))
    for path in product(range(5), repeat=3):
        prior = shares[path[0]] * step[path[:2]] * (step @ step)[path[1:]]  # an epoch is missing
        expected[range(3), path] += prior * (probabilities / shares)[range(3), path].prod()
    found = pretrained.in_order(probabilities, np.array([0, 30, 90]))
    assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "eog", "emg"),
    [
        (["EOG horizontal", "EMG submental"], ["EOG horizontal"], ["EMG submental"]),
        (["EOG(R)", "EOG(L)", "EMG", "ECG"], ["EOG(L)", "EOG(R)"], ["EMG"]),
        (["EOG E2-M2", "EOG E1-M2", "EMG chin"], ["EOG E1-M2", "EOG E2-M2"], ["EMG chin"]),
        (["Lefteye", "RightEye", "EMG", "Left leg"], ["Lefteye", "RightEye"], ["EMG"]),
        (["EMG Tib-L", "EMG LAT", "Leg1", "E17", "Block"], [], []),
    ],
)
def test_eyes_and_chin_are_found_as_labs_name_them(labels, eog, emg):
    assert companions(["C4", *labels], taken=["C4"]) == {"eog": eog, "emg": emg}


def test_eyes_and_chin_reach_yasa_as_they_do_through_mne(tmp_path):
    import yasa

    others = [("E1-M2", noise(600, seed=1), 100), ("Chin", noise(600, seed=2) / 4, 100)]
    logarithms, reads = opinion_of(tmp_path / "a.edf", [("C4-M1", EEG, 100), *others])
    assert reads == "the EEG and the EOG 'E1-M2' and the EMG 'Chin'"
    raw = mne.io.read_raw(tmp_path / "a.edf", verbose="error")
    with pytest.warns(UserWarning, match="version"):
        theirs = yasa.SleepStaging(raw, "C4-M1", eog_name="E1-M2", emg_name="Chin").predict().proba
    theirs = theirs[["WAKE", *STAGES[1:]]].to_numpy().clip(1e-4)
    both = np.sqrt(theirs * pretrained.in_order(theirs, 30 * np.arange(20)))
    assert_allclose(np.exp(logarithms), both / both.sum(axis=1, keepdims=True), atol=0.01)


def test_a_lead_that_is_off_or_an_envelope_is_done_without(tmp_path):
    off = np.append(noise(60), np.zeros(54_000))
    others = [("LOC", off, 100), ("EMG submental", noise(600, rate=1), 1)]
    found, reads = opinion_of(tmp_path / "a.edf", [("C4-M1", EEG, 100), *others])
    assert reads == "the EEG alone"
    assert_allclose(found, opinion_of(tmp_path / "b.edf", [("C4-M1", EEG, 100)])[0])


@pytest.mark.parametrize(("gain", "unit"), [(1e-2, ""), (300, "adu"), (1e-3, "uV")])
def test_an_uncalibrated_recording_needs_no_scaling(tmp_path, gain, unit):
    usual, _ = opinion_of(tmp_path / "a.edf", [("C4-M1", EEG, 100, "")])
    found, _ = opinion_of(tmp_path / "b.edf", [("C4-M1", gain * EEG, 100, unit)])
    assert_allclose(np.exp(found), np.exp(usual), atol=0.05)


@pytest.mark.real_data
def test_the_order_of_stages_keeps_yasa_s_published_level_on_real_nights(real_data, nights):
    scored, found = [], []
    for name, night in nights.items():
        recorded = read_recording(real_data / f"sleep/nights/{name}-PSG.edf", None)
        usable = (night.artefacts == "") & (night.stages != "?")
        found += [STAGES[i] for i in pretrained.opinion(night, recorded)[0][usable].argmax(axis=1)]
        scored += list(night.stages[usable])
    assert cohen_kappa_score(scored, found) > 0.815  # YASA's own, on nights scaled by hand
    assert recall_score(scored, found, labels=["REM"], average=None) > 0.75


def test_each_night_of_a_long_recording_is_found_and_a_doze_is_none():
    asleep = np.repeat(
        [0.1, 0.9, 0.2, 0.9, 0.1, 0.8, 0.1, 0.9], [500, 300, 60, 400, 900, 20, 900, 700]
    )
    assert pretrained.nights_within(asleep) == [slice(380, 1380), slice(2960, 3780)]


def test_yasa_takes_one_thread(tmp_path):
    from lightgbm import Booster

    with patch.object(Booster, "predict", autospec=True, side_effect=Booster.predict) as predict:
        opinion_of(tmp_path / "a.edf", [("C4-M1", EEG, 100)])
    assert {call.kwargs["num_threads"] for call in predict.call_args_list} == {1}


@pytest.mark.slow
@pytest.mark.real_data
def test_hours_of_wake_around_a_night_cost_little(real_data, nights):
    night = nights["ucddb022"]
    recorded = read_recording(real_data / "sleep/nights/ucddb022-PSG.edf", None)
    usable = (night.artefacts == "") & (night.stages != "?")
    wake = night.epochs[usable & (night.stages == "W")]

    def kappa(added):
        half = wake[np.arange(added) % len(wake)]
        epochs = np.vstack([half, night.epochs, half])
        longer = replace(night, epochs=epochs, onsets=30.0 * np.arange(len(epochs)))
        found = np.array(STAGES)[pretrained.opinion(longer, recorded)[0].argmax(axis=1)]
        return cohen_kappa_score(night.stages[usable], found[added:][: len(usable)][usable])

    assert kappa(added=840) > kappa(added=0) - 0.02


@pytest.mark.real_data
def test_clips_and_sleepless_nights_are_too_little_and_real_nights_are_not(nights):
    least = least_extent([extent_of(nights[name]) for name in ("ucddb018", "ucddb022")])
    assert [too_little(extent_of(night), least) for night in nights.values()] == [""] * 3

    def lack(night, stage, count):
        epochs = night.epochs[np.resize(np.flatnonzero(night.stages == stage), count)]
        return too_little(
            extent_of(replace(night, epochs=epochs, onsets=30.0 * np.arange(count))), least
        )

    for name in ("ucddb018", "ucddb022"):
        assert "has 5 minutes of EEG, and it takes 70" in lack(nights[name], "N3", 10)
        assert "sleepless" in lack(nights[name], "W", 900)


def test_a_model_that_has_learnt_from_naps_may_stage_naps():
    least = least_extent([[25, 1.5, 0.9], [30, 1.2, 0.8], [480, 2, 1]])
    assert too_little([20, 1.3, 0.8], least) == ""
    assert too_little([5, 1.3, 0.8], least)


def opinionated(groups, *, is_useful, seed):
    """Each group's own feature tells the class in a way of its own; the second, in all alike."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=100 * groups)
    members = np.arange(groups).repeat(100)
    logit = 2 * (2 * labels - 1 + rng.normal(size=len(labels)))
    logit = logit if is_useful else 3 * rng.normal(size=len(labels))
    own = labels * rng.normal(scale=3, size=groups)[members] if is_useful else 5 * labels
    opinion = -np.logaddexp(0, [logit, -logit]).T
    return np.c_[own + rng.normal(size=len(labels)), opinion], labels, members


@pytest.mark.parametrize("groups", [1, 2])
def test_a_few_subjects_quirks_do_not_lead_the_stack_away_from_a_good_opinion(groups):
    features, labels, members = opinionated(groups, is_useful=True, seed=0)
    stack, _ = fit_stack(features, labels, classes=2, groups=members, opinion={0: 1, 1: 2})
    new, truth, _ = opinionated(40, is_useful=True, seed=1)
    found = Stack.from_arrays(stack.to_arrays()).passes(new).mean(axis=1).argmax(axis=1)
    assert np.mean(found == truth) > np.mean(new[:, 1:].argmax(axis=1) == truth) - 0.01


def test_a_few_subjects_suffice_to_leave_a_useless_opinion():
    features, labels, members = opinionated(3, is_useful=False, seed=0)
    stack, _ = fit_stack(features, labels, classes=2, groups=members, opinion={0: 1, 1: 2})
    new, truth, _ = opinionated(10, is_useful=False, seed=1)
    assert np.mean(stack.passes(new).mean(axis=1).argmax(axis=1) == truth) > 0.95
