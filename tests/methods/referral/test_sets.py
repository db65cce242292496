import numpy as np
import pytest

from ambiguity.checks import InputError
from ambiguity.methods.referral.sets import prediction_sets, set_cutoffs
from benchmarks.simulate_sets import draw


@pytest.mark.parametrize("size", [19, 200])
def test_coverage_is_what_the_ranks_give(size):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        calibration, labels = draw(rng, size)
        new, truth = draw(rng, 100)
        sets = prediction_sets(new, calibration=calibration, labels=labels)
        covered.append(sets[np.arange(100), truth].mean())
    assert np.mean(covered) == pytest.approx(np.ceil(0.9 * (size + 1)) / (size + 1), abs=0.01)


def test_by_class_covers_the_rare_class_too():
    rng = np.random.default_rng(0)
    calibration, labels = draw(rng, 20_000)
    new, truth = draw(rng, 20_000)
    overall, by_class = (
        prediction_sets(new, calibration=calibration, labels=labels, by_class=flag)
        for flag in (False, True)
    )
    assert overall[truth == 4, 4].mean() < 0.8
    assert min(by_class[truth == each, each].mean() for each in range(5)) > 0.87


def test_nine_rows_are_the_fewest_that_show_ninety_percent():
    def cutoffs(rows, by_class):
        calibration, labels = np.tile([0.8, 0.2], (rows, 1)), np.zeros(rows, int)
        return set_cutoffs(calibration, labels, coverage=0.9, by_class=by_class).tolist()

    assert [cutoffs(9, False), cutoffs(8, False), cutoffs(9, True)] == [
        [0.8, 0.8],
        [0, 0],
        [0.8, 0],
    ]


def test_a_set_holds_the_predicted_class_and_a_tie_with_the_cutoff():
    sets = prediction_sets([[0.4, 0.6]], calibration=[[0.9, 0.1]] * 20, labels=[0] * 20)
    assert sets.tolist() == [[False, True]]
    sets = prediction_sets([[0.4, 0.6]], calibration=[[0.4, 0.6]] * 20, labels=[0] * 20)
    assert sets.tolist() == [[True, True]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"coverage": 90}, "coverage must be a number between 0 and 1, such as 0.9"),
        ({"labels": [2]}, "class indices from 0 to 1, got 2"),
        ({"labels": [0.5]}, "class indices"),
        ({"labels": ["ill"]}, "labels must hold real numbers"),
        ({"labels": [0, 1]}, "one value for each of 1 calibration rows"),
        ({"calibration": [[2.0, -1.0]]}, "Apply a softmax"),
        ({"calibration": [[0.2, 0.3, 0.5]]}, "the same classes"),
        ({"probabilities": [0.5, 0.5]}, "shape"),
        ({"probabilities": [[np.nan, 1]]}, "finite"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    arguments = {"probabilities": [[0.5, 0.5]], "calibration": [[0.5, 0.5]], "labels": [0]}
    with pytest.raises(InputError, match=message):
        prediction_sets(**arguments | change)
