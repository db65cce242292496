import numpy as np

from ambiguity.core.recalibration import Recalibration


def test_costs_cut_an_uncalibrated_score_where_the_true_chance_says():
    rng = np.random.default_rng(0)
    logits = rng.normal(-3, 2, 20_000)
    labels = rng.random(20_000) < 1 / (1 + np.exp(-logits))
    told = 1 / (1 + np.exp(-(logits / 3 + 1)))
    chances = np.c_[1 - told, told]
    fitted = Recalibration.fit(chances, labels.astype(int), [1, 20])
    answers = fitted.cost_weighted(fitted.probabilities(chances)).argmax(axis=1)
    assert np.mean(answers == (logits > np.log(1 / 20))) > 0.98
