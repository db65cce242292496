"""`ambiguity.analyze` and `Results`, as a notebook uses them."""

import json

import numpy as np
import pandas as pd
import pytest

import ambiguity


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    chance = rng.beta(0.3, 0.3, 600)
    outcome = pd.Categorical((rng.random(600) < chance).astype(int))
    return pd.DataFrame({"p_1": chance, "outcome": outcome}, index=np.arange(600)[::-1])


@pytest.mark.slow
def test_the_example_notebook_runs_and_is_stored_without_outputs(checkout):
    cells = json.loads((checkout / "examples/notebook.ipynb").read_text("utf-8"))["cells"]
    names = {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        assert (cell["outputs"], cell["execution_count"]) == ([], None)
        exec("".join(cell["source"]), names)
    right = names["decisions"]["predicted"].to_numpy() == names["new"]["diagnosis"].to_numpy()
    assert right.mean() > 0.9


def test_a_data_frame_of_probabilities_gives_results_without_torch(
    scored, capsys, monkeypatch, tmp_path
):
    (tmp_path / "blocked").mkdir()
    (tmp_path / "blocked/torch.py").write_text("raise ImportError('no job may load PyTorch')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "blocked"), prepend=":")
    options = {"label": "outcome", "probabilities": "p_1", "risk": 0.1, "cores": 1}
    results = ambiguity.analyze(scored, **options)

    assert "page" in capsys.readouterr().err
    accuracy = ((scored["p_1"] > 0.5) == scored["outcome"].astype(bool)).mean()
    assert results.table("uncertainty")["accuracy"][0] == accuracy
    assert results.report.is_file()
    assert f"{accuracy:.1%}" in results._repr_html_()
    assert list(results.predict(pd.DataFrame({"p_1": [0.001, 0.5]}))["refer"]) == [False, True]

    ambiguity.analyze(scored.copy(), **options)
    assert "Nothing to be done" in capsys.readouterr().err
    with pytest.raises(ValueError, match="Did you mean 'predictions'"):
        results.table("prediction")


def test_a_frame_that_cannot_be_used_raises_and_writes_nothing(scored, tmp_path):
    with pytest.raises(ValueError, match="Did you mean 'outcome'"):
        ambiguity.analyze(scored, label="outcom")
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="holds no results"):
        ambiguity.Results(tmp_path)


def test_a_run_that_fails_raises_with_its_cause(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/config.yaml").write_text("datasets: [{name: d, kind: digit}]")
    with pytest.raises(ValueError, match="no kind 'digit'"):
        ambiguity.analyze(tmp_path / "results/config.yaml")
