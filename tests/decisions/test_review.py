import pandas as pd

from ambiguity.datasets.dataset import Nature
from ambiguity.decisions.review import review_list
from ambiguity.methods.scoring.scores import SCORES


def predicted_as(labels, answers, confidence):
    correct = pd.Series(list(labels)) == list(answers)
    return pd.DataFrame(dict.fromkeys(SCORES, 1 - confidence)).assign(
        dataset="reads",
        run="reads-given",
        id=range(len(labels)),
        group=None,
        label=list(labels),
        predicted=list(answers),
        correct=correct,
        label_probability=confidence.where(correct, 1 - confidence),
    )


def test_no_label_is_blamed_in_a_class_that_the_model_cannot_find():
    predictions = predicted_as(
        "a" * 10 + "b" * 10 + "cccc", "a" * 11 + "b" * 9 + "cabb", pd.Series([0.9] * 24)
    )
    assert review_list(predictions, 9, Nature()).query("reason == 'disagrees'")["id"].tolist() == [
        10
    ]


def test_a_label_on_which_all_raters_agree_is_no_suspect():
    confidence = pd.Series([0.99, 0.6, 0.8, 0.9, 0.95, 0.85, 0.9, 0.9, 0.9])
    unanimous = pd.Series([None, *"aaabaaaa"], dtype="str")
    predictions = predicted_as("aaaabbaaa", "bbbbbbaaa", confidence)
    listed = review_list(predictions, 5, Nature(), unanimous)
    by_reason = listed.groupby("reason")["id"].agg(list)
    assert by_reason["disagrees"] == [0]
    assert by_reason["contradicts"] == [3, 5, 2]
    assert review_list(predictions, 5, Nature()).query("reason == 'disagrees'")["id"].tolist() == [
        0,
        3,
        2,
        1,
    ]
