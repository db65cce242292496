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
        (SAMPLES[:, 0, 0], LABELS, "o.csv", "shape (N, T, K) or (N, K), got (40,)"),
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


@pytest.mark.parametrize("file", ["p.npy", "p.csv"])
def test_probabilities_without_passes_are_scored_from_an_array_or_a_table(file):
    mean, names = SAMPLES.mean(axis=1), np.array(["cat", "ant", "bee"])
    np.save("p.npy", mean)
    table = pd.DataFrame(mean, columns=[f"p_{name}" for name in names])
    table.assign(label=names[LABELS]).to_csv("p.csv", index=False)
    np.save("y.npy", LABELS)
    labels = "y.npy" if file == "p.npy" else "p.csv"
    assert main(["score", file, "--labels", labels, "--out", "o.csv"]) == 0
    written = pd.read_csv("o.csv")
    assert list(written["correct"]) == list(mean.argmax(axis=1) == LABELS)
    np.testing.assert_allclose(written["doubt"], 1 - mean.max(axis=1))
    assert written["bc"].isna().all()


def test_the_evaluation_is_not_written_over_the_labels(tmp_path, capsys):
    (tmp_path / "o-evaluation.csv").write_text(LINES)
    assert main(["score", "s.npy", "--labels", "o-evaluation.csv", "--out", "o.csv"]) == 1
    assert "would overwrite the input" in capsys.readouterr().err
    assert (tmp_path / "o-evaluation.csv").read_text() == LINES
