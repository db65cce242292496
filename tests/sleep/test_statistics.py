from dataclasses import asdict

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from ambiguity.sleep.section import kappa
from ambiguity.sleep.stages import STAGES
from ambiguity.sleep.timelines import sleep_statistics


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


@pytest.mark.parametrize("seed", range(3))
def test_kappa_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scored = rng.choice(STAGES[:4], 200)
    predicted = np.where(rng.random(200) < 0.6, scored, rng.choice(STAGES, 200))
    counts = confusion_matrix(scored, predicted)
    assert kappa(counts) == pytest.approx(cohen_kappa_score(scored, predicted))
