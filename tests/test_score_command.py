import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ambiguity import uncertainty_scores
from ambiguity.cli import main

RNG = np.random.default_rng(0)
SAMPLES, LABELS = RNG.dirichlet(np.ones(3), (40, 10)), RNG.integers(3, size=40)
LINES = "\n".join(map(str, LABELS))


@pytest.fixture(autouse=True)
def _in_a_folder_with_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("s.npy", SAMPLES)


def test_scores_are_those_of_the_library():
    assert main(["score", "s.npy", "--out", "o.csv"]) == 0
    written = pd.read_csv("o.csv", index_col="id").rename_axis(None)
    pd.testing.assert_frame_equal(written, uncertainty_scores(SAMPLES, bins=10))


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        f"\ufeffclass\r\n{LINES}\n\n",
        "\n".join(f"{label:.18e}" for label in LABELS),
        "Truth\n\nid;Label\n" + "\n".join(f"s{i};{label}" for i, label in enumerate(LABELS)),
    ],
    ids=["bare", "named", "savetxt", "table"],
)
def test_labels_however_saved_give_scikit_learns_auroc(tmp_path, text):
    (tmp_path / "y.csv").write_text(text, "utf-8")
    assert main(["score", "s.npy", "--labels", "y.csv", "--out", "o.csv"]) == 0
    mean = SAMPLES.mean(axis=1)
    expected = roc_auc_score(mean.argmax(axis=1) != LABELS, -mean.max(axis=1))
    evaluation = pd.read_csv("o-evaluation.csv", index_col="score")
    assert evaluation["auroc"]["doubt"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("samples", "labels", "out", "message"),
    [
        (np.log(SAMPLES), LABELS, "o.csv", "If they are logits"),
        (SAMPLES[:, 0], LABELS, "o.csv", "shape (N, T, K), got (40, 3)"),
        (np.array([{}]), LABELS, "o.csv", "no whole .npy file of numbers"),
        (SAMPLES, LABELS[1:], "o.csv", "39 labels for 40 samples"),
        (SAMPLES, LABELS + 1, "o.csv", "from 0 to 2, got 3"),
        (SAMPLES, LABELS, "o.xlsx", "no format '.xlsx'"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(tmp_path, capsys, samples, labels, out, message):
    np.save("s.npy", samples)
    np.save("y.npy", labels)
    assert main(["score", "s.npy", "--labels", "y.npy", "--out", out]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("o*"))
