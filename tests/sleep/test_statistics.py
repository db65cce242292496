from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from ambiguity.sleep.pretrained import TRANSITIONS, in_order
from ambiguity.sleep.section import kappa
from ambiguity.sleep.stages import STAGES
from ambiguity.sleep.statistics import sleep_statistics, statistic_ranges

NAMES = ["total_sleep", "latency", "rem_latency", "waso", *STAGES[1:]]


def summed(*stretches, onsets=None):
    stages = np.array([stage for stage, epochs in stretches for _ in range(epochs)])
    return asdict(
        sleep_statistics(17 + 30 * np.arange(len(stages)) if onsets is None else onsets, stages)
    )


def test_a_night_counted_by_hand():
    found = summed(
        ("?", 2),
        ("W", 8),
        ("N1", 4),
        ("N2", 10),
        ("W", 3),
        ("?", 1),
        ("N3", 8),
        ("REM", 6),
        ("W", 8),
    )
    assert found == {
        "time_in_bed": 25,
        "total_sleep": 14,
        "efficiency": 56,
        "latency": 5,
        "rem_latency": 13,
        "waso": 1.5,
        "W": 9.5,
        "N1": 2,
        "N2": 5,
        "N3": 4,
        "NREM": 0,
        "REM": 3,
        "unstaged": 1.5,
    }


def test_a_gap_counts_as_time_but_as_no_stage():
    found = summed(("N2", 2), ("REM", 2), onsets=np.array([0, 30, 600, 630]))
    assert (found["time_in_bed"], found["rem_latency"], found["unstaged"]) == (11, 10, 9)


def test_a_night_without_sleep_has_no_latencies():
    found = summed(("W", 4))
    assert np.isnan([found["latency"], found["rem_latency"], found["waso"]]).all()
    assert found["efficiency"] == 0


def test_a_doubtful_early_rem_epoch_widens_the_range_of_the_latency_and_of_little_else():
    stages = np.repeat(["W", "N2", "REM", "N2", "REM"], [10, 2, 1, 297, 30])
    chances = pd.get_dummies(stages, dtype=float)
    onsets = 30 * np.arange(len(stages))
    assert (statistic_ranges(onsets, chances)["rem_latency"] == 1).all()
    chances.loc[12, ["N2", "REM"]] = [0.4, 0.6]
    ranges = statistic_ranges(onsets, chances)
    assert ranges["rem_latency"].tolist() == [1, 150]
    assert ranges["REM"].tolist() == [15, 15.5]
    assert ranges["total_sleep"].tolist() == [165, 165]
    assert np.isnan(statistic_ranges(onsets[:300], chances[:300]).loc["high", "rem_latency"])


def test_the_ranges_hold_the_truth_where_the_probabilities_are_true_posteriors():
    rng = np.random.default_rng(0)
    onsets = 30 * np.arange(500)
    held, widths = [], []
    for _ in range(6):
        codes = [0]
        for _ in onsets[1:]:
            codes.append(rng.choice(5, p=TRANSITIONS[codes[-1]]))
        evidence = np.exp(1.5 * (1.5 * np.eye(5)[codes] + rng.normal(size=(500, 5))))
        evidence *= np.linalg.matrix_power(TRANSITIONS, 1000)[0]
        chances = in_order(evidence / evidence.sum(axis=1, keepdims=True), onsets)
        ranges = statistic_ranges(onsets, pd.DataFrame(chances, columns=STAGES))
        truth = pd.Series(asdict(sleep_statistics(onsets, np.array(STAGES)[codes])))
        held += [*((ranges.loc["low"] <= truth) & ~(truth > ranges.loc["high"]))[NAMES]]
        widths.append(np.ptp(ranges["total_sleep"]) / truth["time_in_bed"])
    assert np.mean(held) > 0.9
    assert np.mean(widths) < 0.25


@pytest.mark.parametrize("seed", range(3))
def test_kappa_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scored = rng.choice(STAGES[:4], 200)
    predicted = np.where(rng.random(200) < 0.6, scored, rng.choice(STAGES, 200))
    counts = confusion_matrix(scored, predicted)
    assert kappa(counts) == pytest.approx(cohen_kappa_score(scored, predicted))
