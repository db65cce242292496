import pandas as pd

from ambiguity.datasets.dataset import Nature
from ambiguity.decisions.review import review_list
from ambiguity.methods.scoring.scores import SCORES


def test_a_label_on_which_all_raters_agree_is_no_suspect():
    confidence = pd.Series([0.99, 0.6, 0.8, 0.9, 0.95, 0.85])
    label = pd.Series(["a", "a", "a", "a", "b", "b"])
    unanimous = pd.Series([None, "a", "a", "a", "b", "a"], dtype="str")
    correct = label == "b"
    predictions = pd.DataFrame(dict.fromkeys(SCORES, 1 - confidence)).assign(
        dataset="reads",
        run="reads-given",
        id=range(6),
        group=None,
        label=label,
        predicted="b",
        correct=correct,
        label_probability=confidence.where(correct, 1 - confidence),
    )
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
